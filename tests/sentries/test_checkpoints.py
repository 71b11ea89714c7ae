"""A sentry never scores with weights that its checkpoint should have had."""

import json
import shutil

import pytest

import masresearch as mr


@pytest.fixture
def folder(tiny_base, tmp_path):
    return shutil.copytree(tiny_base, tmp_path / "base")


def test_weights_under_other_names_are_refused(folder):
    from safetensors.torch import load, save_file

    path = folder / "model.safetensors"
    save_file({f"module.{name}": weights for name, weights in load(path.read_bytes()).items()}, path)
    with pytest.raises(mr.InputError, match="would run on random ones"):
        mr.Sentry.untrained(str(folder)).check("Ship it.")


def test_a_classifier_without_its_head_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"architectures": ["BertForSequenceClassification"]}))
    with pytest.raises(mr.InputError, match=r"such as classifier\.bias"):
        mr.Sentry.untrained(str(folder)).check("Ship it.")
