import csv
import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from datasets import ClassLabel, Dataset

from masresearch import InputError
from masresearch.sources import Columns, read_table
from masresearch.sources._labelled import MAX_CHARACTERS, stream

CASES = Path(__file__).parents[1] / "cases" / "tables"
TEXTS = ["NA", "null", 'She said "no"; then, yes.', "Café – two\nlines", "007", "=1+1"]
LABELS = [1, 0, 0, 1, 0, 1]
CLEAN = pd.DataFrame({"text": TEXTS, "label": LABELS})


def delimited(header=("text", "label"), labels=("0", "1"), above="", encoding="utf-8", **dialect):
    text = io.StringIO()
    rows = [(text, labels[label]) for text, label in zip(TEXTS, LABELS, strict=True)]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows[:3], ("", ""), (), *rows[3:]])
    return (above + text.getvalue()).encode(encoding)


SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";", labels=("0,0", "1,0")),
    "tabs.tsv": delimited(delimiter="\t"),
    "bom.csv": delimited(encoding="utf-8-sig"),
    "unicode text.txt": delimited(encoding="utf-16", delimiter="\t", lineterminator="\r\n"),
    "windows.csv": delimited(encoding="cp1252", lineterminator="\r\n"),
    "title.csv": delimited(above="Exported messages, March\n\n"),
    "excel hint.csv": delimited(above="sep=;\n", delimiter=";"),
    "header.csv": delimited(header=("Text", " LABEL ")),
    "floats.csv": delimited(labels=("0.0", "1.0")),
    "booleans.csv": delimited(labels=("false", "TRUE")),
    "words.csv": delimited(labels=("no", "Yes ")),
    "packed.csv.gz": gzip.compress(delimited()),
    "lines.jsonl": CLEAN.to_json(orient="records", lines=True).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"rows": CLEAN.to_dict("records")}).encode("utf-16"),
    **{f"{way}.json": CLEAN.to_json(orient=way).encode() for way in ("records", "columns", "split", "index", "table")},
    "table.parquet": CLEAN.astype({"label": bool}).to_parquet(),
}


def same(table):
    return (list(table.text), list(table.label)) == (TEXTS, LABELS)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert same(read_table(tmp_path / name))


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Our messages"]}).to_excel(book, sheet_name="Cover")
        CLEAN.to_excel(book, sheet_name="Rows", startrow=2, startcol=1, index=False)
        book.sheets["Rows"]["A1"] = "Messages"
        book.sheets["Rows"]["B9"].data_type = "s"  # typed as text, not as a formula
    assert same(read_table(tmp_path / "t.xlsx"))


def test_tables_in_memory():
    assert same(read_table(CLEAN)) and same(read_table(Dataset.from_pandas(CLEAN)))
    named = Dataset.from_pandas(CLEAN).cast_column("label", ClassLabel(names=["ham", "spam"]))
    assert same(read_table(named, Columns(flag="Spam")))
    with pytest.raises(InputError, match="--flag"):
        read_table(named)


def test_other_column_names_and_a_reversed_label():
    table = pd.DataFrame({"Message": TEXTS, "is ok": [1 - label for label in LABELS], "chat": [7, 7.0, "7", 8, 8, 8]})
    read = read_table(table, Columns(text="message", label="is_ok", flag=0, group="Chat"))
    assert same(read) and list(read.group) == ["7"] * 3 + ["8"] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,label\na,1\nb,\n", "line 3: the label is empty"),
        ("text,label\na,spam\nb,ham\n", "line 2: cannot tell whether to flag .*--flag"),
        ("text,label\na,1\nb,2\n", "line 3: cannot tell"),
        ("txet,label\na,1\n", "Did you mean 'txet'"),
        ('text,label\n"a,1\nb,0\n', "line 2: a quoted cell is not closed"),
        ("text,label\na, and more,1\n", "line 2: there are more cells"),
        ("text,Text,label\na,b,1\n", "two columns are called"),
        ("text,label\n", "no rows"),
        ("", "no rows"),
        ('{"text": "a", "label": 1}\n{"text": "b", "lab', "record 2: not valid JSON"),
        (f"text,label\n{'a' * (MAX_CHARACTERS + 1)},1\n", "line 2: .* the limit is 1,000,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_its_row(tmp_path, content, cause):
    (tmp_path / "t").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("今天天气很好", "gbk"),
        ("Доброе утро", "cp1251"),
        ("Hello", "utf-16-le"),
        ("おはようございます。注文はどこですか。", "shift_jis"),
        ("Καλημέρα κόσμε", "cp1253"),
    ],
)
def test_other_encodings_are_read(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(f"text,label\n{text},1\n".encode(encoding))
    assert list(read_table(tmp_path / "t.csv").text) == [text]


@pytest.mark.parametrize("plain_rows", [0, 500])
@pytest.mark.parametrize(
    ("text", "encoding"), [("今天天气很好", "gbk"), ("Доброе утро", "cp1251"), ("おはようございます", "shift_jis")]
)
def test_a_guess_at_an_encoding_is_never_silent(tmp_path, caplog, text, encoding, plain_rows):
    (tmp_path / "t.csv").write_bytes(("text,label\n" + "all is well,0\n" * plain_rows + f"{text},1\n").encode(encoding))
    read_table(tmp_path / "t.csv")
    assert "t.csv is read as" in caplog.text and "save it as UTF-8" in caplog.text


@pytest.mark.parametrize("rows", [1, 10, 200])
@pytest.mark.parametrize("value", ["{}°C", "{} °C", "{} µm", "{} m²", "£{}", "Café {}", "Zürich {}"])
def test_a_western_file_with_one_odd_sign(tmp_path, value, rows):
    texts = [value.format(number) for number in range(rows)]
    lines = ["name,text,note", *(f"pump,{text},in stock" for text in texts)]
    (tmp_path / "t.csv").write_bytes("\n".join(lines).encode("cp1252"))
    assert list(read_table(tmp_path / "t.csv", labelled=False).text) == texts


def test_ascii_that_seems_binary_is_read_with_a_byte_order_mark(tmp_path):
    coloured = "\x1b[32mok\x1b[0m"
    (tmp_path / "t.csv").write_text(f"text,label\n{coloured},0\n")
    with pytest.raises(InputError, match=r"control characters.*byte-order mark"):
        read_table(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text(f"text,label\n{coloured},0\n", "utf-8-sig")
    assert list(read_table(tmp_path / "t.csv").text) == [coloured]


def test_a_long_file_that_starts_in_ascii_goes_on_in_utf_8(tmp_path):
    start = b"text,label\n" + (b"a" * 100_000 + b",0\n") * 11
    (tmp_path / "t.csv").write_bytes(start + "Café,1\n".encode())
    assert read_table(tmp_path / "t.csv").text.iloc[-1] == "Café"
    (tmp_path / "t.csv").write_bytes(start + "Café,1\n".encode("cp1252"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("text", ["i\u200bg\u200bn\u200bo\u200br\u200be", "Іgnоrе аll", "x²+y²≤π·∑", "ééééé", "😀😀"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_odd_unicode_stays_as_it_is(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_text(f"text,label\n{text},1\n", encoding)
    assert list(read_table(tmp_path / "t.csv").text) == [text]


@pytest.mark.parametrize("shift", range(3))
def test_a_character_across_the_end_of_the_sample(tmp_path, shift):
    texts = ["x" * shift + "天气" * 100_000, "天气" * 100_000]
    (tmp_path / "t.csv").write_text("\n".join(["text", *texts]), "utf-8")
    assert list(read_table(tmp_path / "t.csv", labelled=False).text) == texts


@pytest.mark.parametrize(("name", "encoding"), [("gbk.csv", "gbk"), ("cp1251.csv", "cp1251")])
def test_the_cases_in_other_encodings(name, encoding):
    assert list(read_table(CASES / name).text) == list(pd.read_csv(CASES / name, encoding=encoding).text)


def test_a_damaged_archive_is_refused():
    with pytest.raises(InputError, match="damaged"):
        read_table(CASES / "damaged.csv.gz")


def test_labels_as_numpy_writes_them():
    labels = ["1.000000000000000000e+00", "0E+00"]
    assert list(read_table([{"text": "a", "label": label} for label in labels]).label) == [1, 0]


def test_stray_quotes_join_no_rows():
    assert list(read_table(CASES / "stray_quotes.tsv").text) == ['"Hello there', "second row", 'he is 6 ft 2"', "last"]


@pytest.mark.parametrize("name", ["stray_quotes_blank_line.tsv", "stray_quotes_short_row.tsv"])
def test_stray_quotes_around_a_blank_line_or_a_short_row(name):
    assert list(read_table(CASES.parent / "labelled" / name).label) == [1, 0, 0, 1]


def test_stray_quotes_among_labels_that_are_words(tmp_path):
    (tmp_path / "t.tsv").write_text('label\ttext\nham\tHi\nspam\tWin\nham\t"Oh\nspam\t5" nails\n')
    assert list(read_table(tmp_path / "t.tsv", Columns(flag="spam")).label) == [0, 1, 0, 1]
    (tmp_path / "t.tsv").write_text('label\ttext\nham\t"Oh\nspam\t5"\n')
    with pytest.raises(InputError, match=r"line 2: .* Cannot tell if the quotes are stray"):
        read_table(tmp_path / "t.tsv", Columns(flag="spam"))


def test_a_quoted_cell_whose_lines_are_rows_is_announced(tmp_path, caplog):
    (tmp_path / "t.csv").write_text('text,label\n"Well, hello\nand goodbye",1\n"Dear Bo,\nsee you",0\n')
    assert len(read_table(tmp_path / "t.csv")) == 2 and not caplog.text
    assert len(read_table(CASES.parent / "labelled" / "stray_quotes.csv")) == 2
    assert "line 2: a quoted cell runs over 3 lines" in caplog.text


def test_a_merged_cell_holds_for_each_of_its_rows():
    table = read_table(CASES.parent / "labelled" / "merged_groups.xlsx", Columns(group="chat"))
    assert list(table.group) == ["c1", "c1", "c2", "c2"]


def test_bytes_in_a_cell_are_decoded_like_a_file():
    for encoding in ("utf-8", "gbk"):
        assert list(read_table([{"text": "今天天气很好".encode(encoding), "label": 1}]).text) == ["今天天气很好"]
    with pytest.raises(InputError, match="UTF-8"):
        read_table([{"text": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "label": 1}])


def test_windows_1252_is_announced(tmp_path, caplog):
    (tmp_path / "t.csv").write_bytes(SAVED["windows.csv"])
    assert same(read_table(tmp_path / "t.csv")) and "read as Windows-1252" in caplog.text


@pytest.mark.parametrize("kind", ["csv", "jsonl", "json"])
def test_streaming_holds_little_of_the_file(tmp_path, kind):
    table, path = pd.DataFrame({"text": [f"{i} " + "word " * 1000 for i in range(4000)]}), tmp_path / f"t.{kind}"
    path.write_text(table.to_csv() if kind == "csv" else table.to_json(orient="records", lines=kind == "jsonl"))
    tracemalloc.start()
    try:
        assert sum(1 for _ in stream(path, Columns())) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
