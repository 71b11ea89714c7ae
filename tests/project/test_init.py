import pytest

import masresearch as mr
from masresearch._project.init import init
from masresearch._project.reproduce import _find


def test_init_keeps_edits_and_the_copies_are_the_ones_in_use(tmp_path, monkeypatch, command):
    assert command("init", tmp_path).returncode == 0
    recipe = tmp_path / "training" / "fact.yaml"
    edited = recipe.read_text().replace("epochs: 1", "epochs: 7")
    recipe.write_text(edited)
    (tmp_path / "notebooks" / "01_tour.ipynb").unlink()
    assert init(tmp_path) == [recipe] and recipe.read_text() == edited
    assert mr.Workspace("quick").profile.sentry.epochs != 7
    monkeypatch.chdir(tmp_path / "notebooks")
    assert mr.Workspace("quick").profile.sentry.epochs == 7
    assert _find("tour") == tmp_path / "notebooks" / "01_tour.ipynb"


def test_a_folder_that_cannot_be_made_is_named(tmp_path, command):
    (tmp_path / "file").touch()
    done = command("init", tmp_path / "file")
    assert done.returncode == 2 and "Cannot write in" in done.stderr


def test_a_number_that_two_notebooks_share_is_refused(tmp_path, monkeypatch):
    init(tmp_path)
    (tmp_path / "notebooks" / "03_sentries.ipynb").touch()  # left from before the notebooks were renumbered
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mr.InputError, match="03_fact or 03_sentries"):
        _find("3")
    assert _find("03_fact").name == "03_fact.ipynb"
