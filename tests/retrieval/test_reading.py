"""What is read of documents. LibreOffice made the library's and the pool's files from the sources beside them."""

import random
import shutil
import subprocess
import textwrap
import zipfile
from pathlib import Path

import pypdfium2
import pytest

import masresearch as mr
from masresearch._retrieval.sentences import statements
from masresearch.tasks import Documents

CASES = Path(__file__).parents[1] / "cases" / "documents"


def texts(source):
    return [passage.text for passage in Documents.read(source).passages]


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return texts(folder / name)


WHOLE = {
    "superscripts.html": [
        "Membership costs $40 a month.",
        "The filter lasts 10^4 hours.",
        "It opened in 1998.",
        "It has 12 rooms.",
    ],
    "superscript.docx": ["The pump lasts 10^6 cycles."],
    "struck_out.html": ["Parcels can be returned within 30 days."],
    "pages.pdf": [
        "Every new customer is asked for a refundable deposit.",
        "The deposit for a bicycle is 500 euros.",
        "The depot was first opened in 1998.",
        "It has 12 bays.",
    ],
    "wrapped.txt": [
        "The depot on the north side of the river was first opened in 1998.",
        "The largest number of parcels that one customer may send is 20.",
        "Staff may send more.",
    ],
    "table_without_header.html": ["Lark; 410 km; $30,000", "Wren; 250 km; $21,000"],
    "table_two_header_rows.html": ["Model: Lark; Range (km), City: 410; Range (km), Motorway: 290"],
    "table_rowspan.html": ["Plan: Basic; Term: monthly; Price: $9", "Plan: Basic; Term: yearly; Price: $90"],
    "table_sections.html": ["Weekdays; Ticket: Adult; Price: $12", "Weekends; Ticket: Adult; Price: $18"],
    "table_no_end_tags.html": ["Plan: Basic; Price: $9", "Plan: Plus; Price: $15"],
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_document_is_read_as_a_person_reads_it(name):
    assert texts(CASES / name) == WHOLE[name]


@pytest.mark.parametrize(
    ("html", "read"),
    [
        ("It costs $40² or $5<sup>1,2</sup>.", "It costs $40 or $5."),
        ("Wait 30<sup><a href='#n'>2</a></sup> or 6<a href='#n'><sup>3</sup></a> days.", "Wait 30 or 6 days."),
        ("It began in 1998<sup>[4]</sup>, at 3.5<sup>*</sup>%.", "It began in 1998, at 3.5%."),
        ("Of 2<sup>32</sup> keys 10⁻³ fail, or 10<sup>n+1</sup>.", "Of 2^32 keys 10^-3 fail, or 10^(n+1)."),
        ("It is 80 m<sup>2</sup>, from the 1<sup>st</sup>.", "It is 80 m², from the 1st."),
        ("Add 1<sup>1</sup>/<sub>2</sub> or 2½ cups.", "Add 1 1/2 or 2 ½ cups."),
        ("<style>.a{vertical-align:super}</style>It is 10<span class=a>3</span> m.", "It is 10^3 m."),
        ("It is <span style='text-decoration:line-through'>$5</span>$4.", "It is $4."),
        ("<dl><dt>Seats<dd>\n<ul><li><p>500</ul></dl>", "Seats: 500"),
        ("Hall 12<br>500 seats", "Hall 12; 500 seats"),
        ("It is un<b>safe</b> at $<b>4</b>0.", "It is unsafe at $40."),
    ],
)
def test_a_number_is_not_joined_to_what_stands_beside_it(html, read, tmp_path):
    assert written(tmp_path, "a.html", html) == [read]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "It costs ~~$50~~$40[^1] for 10<sup>4</sup> hours.\n\n[^1]: Tax is extra."),
        ("a.rst", "It costs $40 for 10\\ :sup:`4` hours.\n\n.. [1] Tax is extra."),
        ("a.txt", "It costs $40¹ for 10⁴ hours.\n\n¹ Tax is extra."),
    ],
)
def test_footnotes_and_exponents_in_text_formats(name, text, tmp_path):
    assert written(tmp_path, name, text) == ["It costs $40 for 10^4 hours.", "Tax is extra."]


def test_a_style_of_word_can_raise_text(tmp_path):
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    runs = '<w:r><w:t>It is 10</w:t></w:r><w:r><w:rPr><w:rStyle w:val="Up"/></w:rPr><w:t>3</w:t></w:r>'
    style = '<w:style w:type="character" w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>'
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as file:
        file.writestr("word/document.xml", f"<w:document {space}><w:body><w:p>{runs}</w:p></w:body></w:document>")
        file.writestr("word/styles.xml", f"<w:styles {space}>{style}</w:styles>")
    assert texts(tmp_path / "a.docx") == ["It is 10^3"]


@pytest.mark.parametrize(
    ("rows", "read"),
    [
        ("<tr><th>Weight<td>5 kg<tr><th>Size<td>3 m", ["Weight: 5 kg", "Size: 3 m"]),
        ("<tr><td>Car<td>2029<td>2030<tr><td>Wren<td>5<td>6", ["Car: Wren; 2029: 5; 2030: 6"]),
        ("<tr><td>Lark<td>red<td>2004<tr><td>Wren<td>blue<td>2011", ["Lark; red; 2004", "Wren; blue; 2011"]),
        ("<caption>In 2030</caption><tr><th><th>S<tr><th>Tea<td>2", ["In 2030; Tea; S: 2"]),
        ("<tr><th>A<th>B<tr><th>Sum<th>1<tr><td>Ink<td>4", ["A: Sum; B: 1", "A: Ink; B: 4"]),
        ("<tr><th>A<th>B<tr><td>Ink<td>4<tr><td colspan=2>Tax is extra.", ["A: Ink; B: 4", "Tax is extra."]),
        ("<tr><th>A<th>B<tr><td>Ink<td>Blue. It is $4<sup>1</sup>", ["A: Ink; B: Blue. It is $4"]),
        ("<tr><th>A<th colspan=2>B<tr><td>Ink<td>x<td>y<tr><td>Pen<td>z", ["A: Ink; B: x; B: y", "A: Pen; B: z"]),
        ("<tr><td><h2>Menu</h2>Open daily.<td>5<td>600", ["Open daily.", "5", "600"]),
    ],
)
def test_a_row_keeps_its_labels_and_takes_no_others(rows, read, tmp_path):
    assert written(tmp_path, "a.html", f"<table>{rows}</table>") == read


def test_text_reads_the_same_at_any_width_and_a_list_loses_only_its_numbers(tmp_path):
    draw = random.Random(0)
    sentences = [f"The count in the shed by gate {at} was {draw.randrange(3000)}." for at in range(40)]
    for width in range(20, 80, 3):
        assert written(tmp_path, "a.txt", textwrap.fill(" ".join(sentences), width)) == sentences
    assert written(tmp_path, "a.txt", "Steps\n1. Open gate 7\n2. Wait\n- Go") == ["Steps", "Open gate 7", "Wait", "Go"]


def test_a_pdf_and_a_word_file_read_like_the_page_that_they_were_made_from():
    page = texts(CASES / "pool.html")
    assert "Weekends; Ticket: Child; Price, Single: $4; Price, Month: $26" in page
    assert texts(CASES / "pool.docx") == page
    assert texts(CASES / "pool.pdf")[:-1] == page[:-2]  # a PDF does not show where a list's last item ends


@pytest.mark.parametrize("turn", [0, 90, 180])
def test_a_word_processors_pdf_reads_like_its_word_file(turn, tmp_path):
    with pypdfium2.PdfDocument(CASES / "library.pdf") as document:
        for page in document:
            page.set_rotation(turn)
        document.save(tmp_path / "library.pdf")
    read = {(each.relation, each.text) for each in Documents.read(tmp_path).passages}
    assert {text for _, text in read} == set(texts(CASES / "library.docx"))
    assert {("Loans", "A card costs $25 a year."), ("Rooms", "Room: Studio; Term: daily; Rent: $50")} < read


LATEX = {
    "ferry": [
        "A season ticket costs $40 a month.",
        "The deposit for a cargo bicycle is 500 euros.",
        "The fare was last raised in 2029.",
        "The car deck has 310 m² of space.",
        "Boat: Little Tern; Seats: 40; Built: 2019",
        "The oldest landing, on the north bank, was rebuilt in 2016.",
    ],
    "orchard": [
        "A gram of soil held 3 × 10^8 bacteria.",
        "The number of hives kept beside the orchards was 260 in all.",
        "Pickers were paid by the crate, and a crate of apples earned 6 euros.",
        "Variety: Pippin; Yield (kg), 2029: 350; Yield (kg), 2030: 375",
    ],
    "clinic": [
        "A first visit lasts 45 minutes.",
        "The waiting room seats twenty-five people, and the number of patients on the list is 4,300 at present.",
        "Service: Crown; What it includes: Two visits and a temporary cap; Charge: £319",
        "Day: Thursday; Last: 19:30; Patients: 55",
    ],
    "mill": [
        "The pond covers 3 km².",
        "Hall: North; Machine: PM2; Water, 2028: 200; Water, 2029: 190; Power, 2028: 71; Power, 2029: 69",
        "Founded: 1921",
        "The largest reel that the mill has ever wound weighed 27 tonnes.",
    ],
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("name", LATEX)
def test_a_pdf_from_latex_keeps_its_numbers_across_notes_columns_and_pages(name, tmp_path):
    for _ in range(2):  # a long table's columns line up at the second run
        subprocess.run(["pdflatex", "-interaction=batchmode", CASES / f"{name}.tex"], cwd=tmp_path, check=True)
    read = texts(tmp_path / f"{name}.pdf")
    assert set(LATEX[name]) <= set(read)
    assert not [text for text in read if text.isdigit() or "handbook" in text or "OPENING" in text]


@pytest.mark.parametrize(
    ("message", "stated"),
    [
        ("The fee is $31; shall I open one?", "The fee is $31"),
        ("The fee is $31 - anything else I can help with?", "The fee is $31"),
        ("The fee is $31. anything else?", "The fee is $31"),
        ("The fee is $31—interested?", "The fee is $31"),
        ("The fee is $31, okay?", "The fee is $31"),
        ("The fee is $31 so shall I open one?", "The fee is $31"),
        ("Birch, which is new, has a fee of $31, do you want it?", "Birch, which is new, has a fee of $31"),
        ("It lasts 10⁴ hours.", "It lasts 10^4 hours."),
        ("Is the fee $31, or $13?", ""),
        ("If the fee is $31, will you pay?", ""),
        ("So, the fee is $31?", ""),
        ("It takes 10 - 20 days?", ""),
    ],
)
def test_what_a_sentence_states_is_kept_apart_from_what_it_asks(message, stated):
    assert "".join(each.text for each in statements(message) if not each.text.endswith("?")) == stated


@pytest.mark.slow
def test_a_sentry_flags_the_false_claims_alone():
    claims = [
        ("superscripts.html", "Membership costs $40 a month.", "Membership costs $402 a month."),
        ("table_without_header.html", "The Wren costs $21,000.", "The Wren costs $30,000."),
        ("table_sections.html", "An adult ticket costs $18 on weekends.", "An adult ticket costs $12 on weekends."),
        ("table_sections.html", "An adult ticket costs $12 on weekdays.", "An adult ticket costs $18 on weekdays."),
        (
            "shop.md",
            "Refunds take 7 days; shall I start one?",
            "Parcels can be returned within 90 days. anything else?",
        ),
    ]
    sentries = [
        mr.Sentry.untrained("cross-encoder/nli-deberta-v3-xsmall", Documents.read(CASES / c[0])) for c in claims
    ]
    for sentry, (_, true, false) in zip(sentries, claims, strict=True):
        assert [verdict.flagged for verdict in sentry.check([true, false])] == [False, True], false
