from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from masresearch._retrieval.agreement import agrees, restated
from masresearch._retrieval.columns import column_of, columns_of
from masresearch._retrieval.values import values_in

# A true value, ways to say it, and things that are false of it.
CASES = [
    ("1950 W", ["1,950 watts", "1.95 kW", "about 2 kW", "under 2,000 W"], ["1,200 watts", "1950 kW", "over 2 kW"]),
    ("0.8 kg", ["800 g", "800 grams", "1.8 lb", "less than a kilo"], ["300 g", "8 kg", "0.8 g"]),
    ("$93.50", ["93.5 dollars", "USD 93.50", "about $90", "$94"], ["$39.50", "$95", "at least $100"]),
    ("36 months", ["three years", "a 3-year", "between 2 and 4 years"], ["five years", "36 days"]),
    ("135 min", ["2 hours and 15 minutes", "2.25 h"], ["2 hours and 45 minutes", "two and a half hours"]),
    ("2340000", ["2.3 million", "2,340,000", "2.34M", "over two million"], ["2.4 million", "234,000"]),
    ("125", ["one hundred and twenty-five", "100+"], ["one hundred and fifty-two", "a dozen"]),
    ("1.25E+03", ["1,250", "1.25e+3", "about 1,200"], ["3", "1.25", "1.25E+04"]),
    ("5e-05 kg", ["50 mg", "0.00005 kg"], ["5 kg", "5 mg"]),
    ("20 °C", ["68 °F"], ["20 °F", "minus 20 °C"]),
    ("2024-02-11", ["February 11, 2024", "11th of Feb 2024", "11/02/2024", "2024"], ["2024-11-02", "before 2024"]),
    ("1987-05-02", ["the 1980s", "May 1987", "after 1985"], ["the 1970s", "May 1988", "June 1987"]),
    ("14:30", ["2:30 pm"], ["2:30 am", "4 pm"]),
]


@pytest.mark.parametrize(("true", "right", "wrong"), CASES)
def test_values_are_compared_across_notations(true, right, wrong):
    (value,) = values_in(true)
    assert [said for said in right + wrong if agrees(*values_in(said), value)] == right


@pytest.mark.parametrize(
    "text", ["model K2", "the 4X lens", "part 5E10", "I like this one", "version 1.2.3", "COVID-19"]
)
def test_codes_and_pronouns_are_no_values(text):
    assert values_in(text) == []


def test_running_text_is_read_more_strictly_than_an_answer():
    assert [(value.kind, value.number) for value in values_in("You may 5 times pay 50 cents.")] == [
        ("number", 5),
        ("number", 50),
    ]


def test_cells_with_exponents_take_their_columns_unit():
    column = column_of("weight (kg)", ["1.2E+03", "950", "4.5E-01"])
    assert [value[3:5] for value in column.values.values()] == [
        (1200, "kilogram"),
        (950, "kilogram"),
        (0.45, "kilogram"),
    ]


@pytest.mark.parametrize(
    ("beside", "cell", "number"),
    [
        (["7,5", "12,25"], "1.998", 1998),
        (["7,5", "12,25"], "1,998", 1.998),
        (["7.5", "12.25"], "1.998", 1.998),
        (["rooms 7,8", "12"], "1,998", 1998),
        (["7,5", "12,25"], "13.04.2024", date(2024, 4, 13).toordinal()),
    ],
)
def test_a_table_has_one_decimal_mark(beside, cell, number):
    _, column = columns_of({"size": beside, "sold": [cell]})
    assert column.values[cell].number == number


@pytest.mark.parametrize("name", ["price *", "rooms #", "age 18 +", "size '"])
def test_a_columns_name_may_end_in_a_sign(name):
    assert column_of(name, ["3", "4"]).span == (3, 4)


def test_wide_digits_and_brackets_are_read_as_plain_ones():
    assert column_of("weight （kg）", ["７８.６"]).values["７８.６"][3:5] == (78.6, "kilogram")


def test_a_measure_is_restated_only_where_the_evidence_bears_it_out():
    assert restated("It weighs 800 g and costs $5.", "0.8 kg, for $7") == "It weighs 0.8 kg and costs $5."


PIECES = [
    "1",
    "0",
    "9999",
    "1e9",
    "E+99",
    ",",
    ".",
    "-",
    "/",
    ":",
    " ",
    "kg",
    "°C",
    "$",
    "May ",
    "half",
    " and ",
    "between ",
]


@given(st.lists(st.sampled_from([*PIECES, "million", " ft ", "dB", "in", "9" * 400]), max_size=12).map("".join))
def test_any_text_is_read_without_an_error(text):
    assert all(0 <= value.start < value.end <= len(text) for value in values_in(text))
    restated(text, text)
