import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import masresearch as mr
from masresearch._retrieval import documents as module
from masresearch._retrieval.reference import claims_in, with_evidence
from masresearch._retrieval.sentences import statements
from masresearch._retrieval.storage import load_reference, save_reference
from masresearch.tasks import Documents

RULE = "Parcels go back within 30 days."
HANDBOOK = """# Alder Lodge
## Arrival
Guests may check in from 3 pm. Dogs are welcome in the garden wing.
# Birch House
## Arrival
Guests may check in from noon. No animals are allowed.

| Room | Beds | View |
|---|---|---|
| Attic | 2 | lake |
"""


def pdf(path, text):
    figure = Figure()
    figure.text(0.1, 0.5, text)
    figure.savefig(path)


def docx(path, text):
    heading = '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Returns</w:t></w:r></w:p>'
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = (
        f'<w:document xmlns:w="{space}"><w:body>{heading}<w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>'
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", body)


WRITERS = {
    "Returns.txt": lambda path, text: path.write_text(text, encoding="utf-16"),
    "a.md": lambda path, text: path.write_text(f"# Returns\n\n- **{text}**"),
    "a.rst": lambda path, text: path.write_text(f"Returns\n=======\n\n{text}\n\n.. a comment\n"),
    "a.html": lambda path, text: path.write_text(f"<nav>Home</nav><h1>Returns</h1><p>{text}<script>x()</script>"),
    "Returns.pdf": pdf,
    "a.docx": docx,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_text_under_its_heading(name, tmp_path):
    WRITERS[name](tmp_path / name, RULE)
    assert [(p.subject, p.relation, p.text) for p in Documents.read(tmp_path).passages] == [(name, "Returns", RULE)]


def test_empty_scanned_and_unknown_files_are_named(tmp_path, caplog):
    (tmp_path / "good.txt").write_text(RULE)
    (tmp_path / "empty.md").touch()
    (tmp_path / "slides.pptx").write_text(RULE)
    pdf(tmp_path / "scan.pdf", "")
    assert len(Documents.read(tmp_path).passages) == 1
    assert all(name in caplog.text for name in ("empty.md", "slides.pptx", "scan.pdf"))


@pytest.mark.parametrize("name", ["Returns.pdf", "a.docx"])
def test_a_damaged_file_is_an_error_that_names_it(name, tmp_path):
    WRITERS[name](tmp_path / name, RULE)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    with pytest.raises(mr.InputError, match=name):
        Documents.read(tmp_path)


def test_a_field_keeps_its_name_and_the_markup_of_sphinx_loses_no_text(tmp_path):
    (tmp_path / "a.rst").write_text(f"Call :func:`~ship` now.\n\n:Rows: 178\n\n.. dropdown:: More\n\n  {RULE}\n")
    assert [p.text for p in Documents.read(tmp_path).passages] == ["Call ship now.", "Rows: 178", "More", RULE]


def test_a_document_cannot_pull_in_another_file(tmp_path):
    (tmp_path / "other").write_text("Not a part of it.")
    (tmp_path / "a.rst").write_text(f"{RULE}\n\n.. include:: {tmp_path / 'other'}\n")
    assert [passage.text for passage in Documents.read(tmp_path / "a.rst").passages] == [RULE]


@pytest.fixture(scope="module")
def handbook():
    return Documents.read([HANDBOOK])


@pytest.mark.slow
def test_a_heading_is_the_context_of_its_passages_and_never_one_itself(handbook):
    assert not {"Alder Lodge", "Arrival"} & {passage.text for passage in handbook.passages}
    assert with_evidence(handbook, "Check-in at Birch House starts at 9.")[0].startswith(
        "Birch House, Arrival: Guests may check in from noon."
    )
    assert handbook.passages[-1].text == "Room: Attic; Beds: 2; View: lake"


@pytest.mark.slow
def test_evidence_is_found_by_meaning_and_not_for_other_subjects(handbook):
    assert handbook.evidence("You can bring your puppy to Alder Lodge.")[0].text.startswith("Dogs are welcome")
    assert handbook.evidence("Inflation fell sharply last quarter.") == []


@pytest.mark.slow
def test_it_means_the_subject_of_the_sentence_before(handbook):
    last = claims_in(handbook, "Birch House is lovely. It allows animals.", str)[-1]
    assert (last.text, last.passages[0].text) == ("Birch House allows animals.", "No animals are allowed.")


def test_lists_and_tables_are_cut_into_claims_at_their_places():
    text = "Two things. See:\n- **Beds**: 2\n\n| Room | View |\n|--|--|\n| Attic | lake |"
    found = [(text[each.start : each.end], each.text) for each in statements(text)]
    assert found[2:] == [("**Beds**: 2", "Beds: 2"), ("lake", "The View of Attic is lake.")]


@pytest.mark.slow
def test_the_index_is_saved_with_the_sentry_and_not_built_again(handbook, tiny_base, tmp_path, monkeypatch):
    sentry, claim = mr.Sentry.untrained(tiny_base, handbook), "Alder Lodge bans dogs."
    sentry.save(tmp_path / "s")
    expected, embedded, embed = sentry.check(claim), [], module.embed
    monkeypatch.setattr(module, "embed", lambda texts, *encoder: embedded.extend(texts) or embed(texts, *encoder))
    (verdict,) = mr.Sentry.load(tmp_path / "s").check(claim)
    assert [verdict] == expected and verdict.evidence == expected[0].evidence and embedded == [claim]
    (tmp_path / "s" / "index.safetensors").write_bytes(b"")
    with pytest.raises(mr.InputError, match=r"index\.safetensors"):
        mr.Sentry.load(tmp_path / "s")


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("| | Min | Max |\n|---|---|---|\n| Ash: | 1.36 | 3.23 |", "Ash; Min: 1.36; Max: 3.23"),
        ("| | | |\n|---|---|---|\n| Ash | 1.36 | 3.23 |", "Ash; 1.36; 3.23"),
        ("<table><tr><td>Ash:</td><td>1.36</td></tr><tr><td>Hue:</td><td>0.48</td></tr></table>", "Ash: 1.36"),
    ],
)
def test_a_column_without_a_name_adds_no_stray_colon(table, row):
    assert Documents.read([table]).passages[0].text == row


def test_documents_without_an_index_are_saved_as_they_were(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "documents-2.json"
    save_reference(load_reference(stored), tmp_path / "reference.json")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [stored.read_bytes()]
