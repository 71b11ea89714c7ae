"""A table's cells are read as a person sees them, whoever wrote the file."""

import csv
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masresearch import InputError
from masresearch.sources._labelled import as_text
from masresearch.sources._rows import rows
from masresearch.sources._values import as_meant

CASES = Path(__file__).parents[1] / "cases" / "facts"


def read(source, needed=()):
    return [{name: as_text(cell) for name, cell in row.cells.items()} for row in as_meant(rows(source, needed))]


def text(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    return read(tmp_path / "t.csv")


def workbook(path, cells, merged=(), formats=()):
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    for each in merged:
        book.active.merge_cells(each)
    for place, format in formats:
        book.active[place].number_format = format
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("unnamed_column.csv", {"name": "Birch", "price": "107", "colour": "blue"}),
        ("two_header_rows.xlsx", {"name": "Birch", "price 2023": "107", "price 2024": "307", "colour": "blue"}),
        ("percent_and_merged.xlsx", {"name": "Birch Saver", "interest rate": "3.0%", "fee": "$13", "branch": "Leeds"}),
        (
            "spaced_thousands.csv",
            {"name": "Bravo", "city": "Rome", "price": "1511.5", "weight_kg": "1.375", "launched": "2024-02-04"},
        ),
    ],
)
def test_the_cases(name, second):
    assert read(CASES / name)[1] == second


BODY = "Alder,100,300,red\nBirch,107,307,blue\nCedar,114,314,red\n"


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("name,price,,colour\n,2023,2024,\n", "name|price 2023|price 2024|colour"),
        ("Our trees\n\nname,price,price,look\n,low,high,colour\n", "name|price low|price high|look colour"),
        (",price,,look\nname,low,high,colour\n", "name|price low|price high|look colour"),
        (",price,price,look\n,low,high,colour\nname,,,\n", "name|price low|price high|look colour"),
        ("name,price,weight,colour\n,EUR,kg,\n", "name|price EUR|weight kg|colour"),
        ("name,price,weight_kg,colour\n,$,kg,-\n", "name|price $|weight_kg|colour"),
        ("Exported,2024-05-01,by Bo,\nname,2023,2024,colour\n", "name|2023|2024|colour"),
        ("Trees,Trees,Trees,Trees\nname,low,high,colour\n", "name|low|high|colour"),
        ('Trees, March\nname,"price\n(low)",,colour\n', "name|price\n(low)|colour"),
        ("name,Unnamed: 1,,colour\n", "name|colour"),
    ],
)
def test_a_header_of_one_row_or_more(tmp_path, header, names):
    found = text(tmp_path, header + BODY)
    assert "|".join(found[0]) == names and [row["name"] for row in found] == ["Alder", "Birch", "Cedar"]


def test_a_column_without_a_name_is_announced(tmp_path, caplog):
    assert len(text(tmp_path, "name,town,,colour\nAlder,Ayr,a,red\nBirch,Ely,b,blue\nCedar,Rye,c,red\n")) == 3
    assert caplog.text.count("column 3 has no name") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BODY, "line 1 looks like the rows below it"),
        ("Our trees\nAlder,red\nBirch,blue\nCedar,red\n", "line 2 looks like the rows below it"),
        ("name,,town\nAlder,a,Ayr\nBirch,b,Ely\n", "line 1: cannot tell if this or the next row is the header"),
        ("name,low,high,\n" + BODY, "line 2: .* Give every column a name"),
        ("name;weight\nAlder;1,125\nBirch;2\n", "line 2: cannot tell if 1,125 is 1125"),
        ("name;sold\nAlder;12.000\nBirch;2\n", "line 2: cannot tell if 12.000 is 12000"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        text(tmp_path, content)


@pytest.mark.parametrize(
    ("value", "format", "shown"),
    [
        (0.125, "0%", "13%"),
        (-0.0312, "0.00%;[Red]-0.00%", "-3.12%"),
        (3, '0"%"', "3%"),
        (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1234.5"),
        (1234.5, "#,##0.00\\ [$€-407]", "1234.5 €"),
        (5.9, '0.0 "kg"', "5.9 kg"),
        (7, "000", "007"),
        (0.125, "0.00", "0.125"),
        (2_500_000, '0.0,,"M"', "2500000"),
        (0.1 + 0.2, "General", "0.3"),
        (datetime(2021, 3, 4, 9, 30), "dd/mm/yy", "2021-03-04"),
        (datetime(2021, 3, 4, 9, 30), "m/d/yy h:mm", "2021-03-04 09:30"),
        (date(2021, 3, 1), "mmm-yy", "March 2021"),
        (date(2021, 3, 4), "d-mmm", "4 March"),
        (time(14, 30), "h:mm AM/PM", "14:30"),
        (timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
        ("#DIV/0!", "General", ""),
        ("two_x000D_\nlines", "@", "two\r\nlines"),
    ],
)
def test_a_sheets_number_formats(tmp_path, value, format, shown):
    path = workbook(tmp_path / "t.xlsx", [("name", "value"), ("Alder", value)], formats=[("B2", format)])
    assert read(path) == [{"name": "Alder", "value": shown}]


def test_headings_that_are_merged_across_a_table_are_no_values(tmp_path):
    cells = [[None, "Trees"], [None, "name", "low", "high"], [None, "Tall"], [None, "Alder", 1], [None, "Birch", 2, 3]]
    found = read(workbook(tmp_path / "t.xlsx", cells, ["B1:D1", "B3:D3", "C4:D4"]))
    assert [list(row.values()) for row in found] == [["Tall", "", ""], ["Alder", "1", "1"], ["Birch", "2", "3"]]


def test_a_sheet_of_notes_is_no_second_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Our trees"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"name": ["Alder"], "price": [1]}).to_excel(book, sheet_name="Trees", index=False)
    assert read(tmp_path / "t.xlsx") == [{"name": "Alder", "price": "1"}]


def test_a_formula_without_a_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="cell B2: the formula has never been calculated"):
        read(workbook(tmp_path / "t.xlsx", [("name", "value"), ("Alder", "=1+1")]))


def test_errors_and_serial_dates_in_a_text(tmp_path, caplog):
    found = text(tmp_path, "name,share,startDate,launched,sold to date\nA,#DIV/0!,45294,45295.0,45294\nB,#WERT!,,,\n")
    assert list(found[0].values()) == ["A", "", "2024-01-03", "2024-01-04", "45294"] and not found[1]["share"]
    assert "#DIV/0! in 'share' counts as empty" in caplog.text and "read as the date 2024-01-03" in caplog.text


WORDS = ["NA", "null", "007", "x", "1", "Zoë", "a b", ",", ";", "|", '"', "'", "\n", "\t", "#", "{", "=", "\\"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map("".join).filter(lambda each: each.strip())
numbers = st.builds(lambda whole, places: whole / 10**places, st.integers(-99_999, 9_999_999), st.integers(0, 4))
COLUMNS = {
    "remark": texts.map(lambda each: f"w{each}w"),
    "town": st.sampled_from(["Ayr", "São Paulo", "NA", "", "=A1"]),
    "count": st.integers(0, 3000),
    "weight": numbers,
    "start date": st.dates(date(1975, 1, 1), date(2060, 1, 1)).map(pd.Timestamp),
}


@st.composite
def tables(draw):
    size = draw(st.integers(2, 6))
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, unique=True))
    cells = {name: draw(st.lists(COLUMNS[name], min_size=size, max_size=size)) for name in names}
    return pd.DataFrame({"name": ["Alder", "Birch", "Cedar", "Dunlin", "Egret", "Fulmar"][:size], **cells})


def options(**choices):
    return st.fixed_dictionaries({name: st.sampled_from(each) for name, each in choices.items()})


BOTH = [False, True]
DIALECTS = [{}, {"sep": "\t"}, {"sep": "|"}, {"sep": ";"}, {"sep": ";", "decimal": ","}]
WAYS = {
    "t.csv": st.builds(
        dict.__or__,
        st.sampled_from(DIALECTS),
        options(
            index=BOTH,
            quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC],
            encoding=["utf-8", "utf-8-sig", "utf-16"],
            lineterminator=["\n", "\r\n"],
        ),
    ),
    "t.xlsx": options(index=BOTH, startrow=[0, 2], startcol=[0, 1]),
    "t.json": options(orient=["records", "columns", "split", "index", "table"], indent=[None, 2], force_ascii=BOTH),
    "t.jsonl": options(orient=["records"], lines=[True], date_format=["iso", "epoch"]),
    "t.parquet": options(index=[None, False], compression=["snappy", "zstd", None]),
}
METHODS = {"xlsx": "to_excel", "jsonl": "to_json"}


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("name", WAYS)
@settings(max_examples=40)
@given(table=tables(), needed=st.sampled_from([(), ("name",)]), data=st.data())
def test_a_written_table_reads_back_the_same_or_is_refused(tmp_path_factory, name, table, needed, data):
    path = tmp_path_factory.getbasetemp() / name
    kind = path.suffix[1:]
    getattr(table, METHODS.get(kind, f"to_{kind}"))(path, **data.draw(WAYS[name]))
    try:
        found = read(path, needed)
    except InputError as error:
        assert any(cause in str(error) for cause in ("three decimals", "never been calculated", "quotes are stray"))
        return
    assert len(found) == len(table)
    for row, written in zip(found, table.to_dict("records"), strict=True):
        assert row.keys() - {"index"} == written.keys()
        for column, value in written.items():
            assert type(value)(row[column]) == value


@settings(max_examples=20)
@given(table=tables(), index=st.booleans(), name=st.sampled_from(["two.csv", "two.xlsx"]))
def test_a_written_header_of_two_rows_keeps_both(tmp_path_factory, table, index, name):
    path = tmp_path_factory.getbasetemp() / name
    wide = pd.DataFrame({("price", "2023"): table.index + 10, ("price", "2024"): table.index + 20})
    wide = wide.set_axis(pd.Index(table["name"], name="name" if index else None))
    wide.to_csv(path) if name == "two.csv" else wide.to_excel(path)
    found = list(rows(path, []))
    assert [row.get("name") or row.key for row in found] == list(table["name"])
    assert [as_text(row.get("price 2024")) for row in found] == [str(20 + at) for at in table.index]
