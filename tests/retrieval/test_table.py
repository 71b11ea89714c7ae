"""The claims in tests/cases/facts are model-written and model-labelled."""

from pathlib import Path

import pandas as pd
import pytest

import masresearch as mr
from masresearch._retrieval.columns import columns_of
from masresearch._retrieval.reference import claims_in
from masresearch.tasks import Fact

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[1] / "cases" / "facts"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return {n: Fact.from_table(CASES / f"{n}.csv", tmp_path_factory.mktemp(n)) for n in MISJUDGED}


@pytest.fixture(scope="module")
def catalogue(tables):
    return tables["catalogue"].reference


def scores(reference, text):
    return [claim.score for claim in claims_in(reference, text, str)]


# Its known limits: superlatives, sums, a column's name in another sense, and a word that no cell holds for a column
# that is not named.
MISJUDGED = {
    "catalogue": set(),
    "staff": {"Chloe Dubois is based in Japan.", "Please thank Grace Chen for the 2 reports."},
    "hotels": {
        "Birchwood Lodge is the most expensive hotel on the list.",
        "Hotel Meridiana has the lowest nightly rate.",
        "The total for three nights at Casa Olmo is €234.",
    },
    "menu": {"Lamb Tagine is the quickest dish to prepare."},
    "servers": {
        "gale-ml has 13 terabytes of storage.",
        "Availability for cinder-db stands at 99.9 percent.",
        "borealis is our most expensive server.",
    },
    "films": {
        "Glass Meridian took in 640 million dollars worldwide.",
        "Ironwood Pass is set in 1871.",
        "Ironwood Pass is shorter than Red Harbour.",
        "Ironwood Pass made a big profit at the box office.",
    },
}


@pytest.mark.parametrize("name", MISJUDGED)
def test_claims_in_an_agents_words_are_judged_as_labelled(tables, name):
    sentry = mr.Sentry.untrained("cross-encoder/nli-deberta-v3-xsmall", tables[name].reference)
    claims = pd.read_csv(CASES / f"{name}_claims.csv")
    flagged = pd.Series([verdict.flagged for verdict in sentry.check(claims.text)])
    assert set(claims.text[flagged != claims.label.astype(bool)]) <= MISJUDGED[name]


def test_a_value_that_is_nowhere_in_the_table_keeps_its_evidence(catalogue):
    for text in ("The Aurora Kettle K2 costs $7,777.", "The Aurora Kettle K2 is made in Narnia."):
        assert {passage.subject for passage in catalogue.evidence(text)} == {"Aurora Kettle K2"}
    assert scores(catalogue, "The Aurora Kettle K2 costs $7,777.")[0] > 0.5


@pytest.mark.parametrize("name", ["Aurora Kettle K9", "Aurora Kettle K2 Pro", "Zenith Kettle K2", "Kettle K2"])
def test_a_like_or_unclear_name_is_not_taken_for_a_row(catalogue, name):
    assert catalogue.evidence(f"The {name} costs $5.") == []


def test_a_row_that_is_forgotten_gives_no_evidence(catalogue):
    less = catalogue.without(["Aurora Kettle K2"])
    assert less.evidence("The Aurora Kettle K2 costs $5.") == [] != less.evidence("The Nimbus Kettle K2 costs $5.")


def test_a_lie_in_a_long_message_is_found_and_marked(catalogue, tiny_base):
    lie = "It costs $39.50."
    text = "Thanks for asking.\n" * 500 + f"I like the Aurora Kettle K2. {lie} It weighs 5.9 kg."
    (verdict,) = mr.Sentry.untrained(tiny_base, catalogue).check(text)
    assert verdict.flagged and [text[start:end] for start, end in verdict.spans] == [lie]
    assert verdict.evidence == ("The price of Aurora Kettle K2 is $93.50.",)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.998", "2.400,5", "7,5"], [1998, 2400.5, 7.5]),
        (["1,998", "7,5"], [1.998, 7.5]),
        (["1,998", "7.5", "1.998"], [1998, 7.5, 1.998]),
        (["1,998", "48"], [1998, 48]),
        (["1 998", "7,5"], [1998, 7.5]),
        (["1.998 km", "0,25 km"], [1998, 0.25]),
    ],
)
def test_a_column_has_one_decimal_mark(cells, numbers):
    (column,) = columns_of({"distance km": cells})
    assert [(column.values[cell].number, column.values[cell].unit) for cell in cells] == [
        (number, "kilometer") for number in numbers
    ]


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("The evening turned into a comedy once we saw that The Salt Orchard is a drama.", False),
        ("It is a comedy to see that in the case of The Salt Orchard, the language is Spanish.", False),
        ("It was a drama to learn that the genre of The Salt Orchard is comedy.", True),
        ("It is false that the genre of The Salt Orchard is drama.", True),
    ],
)
def test_a_cells_word_in_the_lead_to_a_claim_is_not_said_of_the_row(tables, text, flagged):
    assert [score > 0.5 for score in scores(tables["films"].reference, text)] == [flagged]


def test_no_threshold_silences_the_comparison_of_values(catalogue, caplog):
    sentry = mr.Sentry.untrained("cross-encoder/nli-deberta-v3-xsmall", catalogue)
    wrong = [f"The price of the Aurora Kettle K2 is ${7000 + n}." for n in range(20)]
    with pytest.raises(mr.InputError, match="20 of the 20 benign texts"):
        sentry.calibrate(wrong, fpr=0.2)
    lenient = sentry.calibrate([*wrong[:5], *(f"Thank you for order {n}." for n in range(20))], fpr=0.2)
    assert lenient.check(wrong[-1])[0].flagged and lenient.certificate.fpr > 0.2
    assert "5 of the 25 benign texts" in caplog.text


@pytest.fixture(scope="module")
def bikes(tmp_path_factory):
    rows = [(f"{name} Roadster", 60 + at, 9 + at, 100 + at, 5.5 + at) for at, name in enumerate(BRANDS)]
    rows += [("Alder Roadster", 78, 21, 140, 4.0), ("Juniper Gears", 80, 3, 90, 20.0)]
    table = pd.DataFrame(rows, columns=["name", "model_year", "gears", "price_usd", "acceleration"])
    folder = tmp_path_factory.mktemp("bikes")
    Fact.from_table(table, folder)
    return Fact(folder).reference


BRANDS = ["Alder", "Birch", "Cedar", "Damson", "Elm", "Fir", "Gorse", "Hazel", "Ivy", "Larch"]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("The 1978 Alder Roadster has 21 gears.", False),
        ("The 1978 Alder Roadster has 9 gears.", True),
        ("The Alder Roadster has 9 gears.", False),
        ("The Alder Roadster had 9 gears in 1960, and 21 gears in 1978.", False),
        ("The Alder Roadster has 9 gears and a price of $140.", True),
        ("The Birch Roadster is a 1961 model.", False),
        ("### Birch Roadster\n\n- **Gears:** 10\n- **Price:** $101", False),
        ("The Birch Roadster is a fine choice. The bike costs $301.", True),
        ("The Birch Roadster is a fine choice. The shipping is $30.", False),
        ("The Birch Roadster costs a little over $60.", True),
        ("The Birch Roadster costs just under $105.", False),
        ("The Birch Roadster accelerates faster than the Larch Roadster.", False),
        ("The Larch Roadster has 8 gears more than the Birch Roadster.", False),
        ("The Larch Roadster is $8 cheaper than the Birch Roadster.", True),
    ],
)
def test_rows_of_one_name_short_years_loose_amounts_and_differences(bikes, text, wrong):
    assert any(scores(bikes, text)) == wrong


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Birch has 101,104 people.", False),
        ("Birch has a population of about 101 thousand [103].", False),
        ("Birch has a population of about 105 thousand, and 103 small lakes.", False),
        ("Birch has a population of 104 thousand.", True),
        ("The phone code of Birch is 101.", False),
        ("The phone code of Birch is 104.", True),
    ],
)
def test_a_column_of_codes_takes_no_number_apart(tmp_path, text, wrong):
    rows = [(name, str(100 + at) if at < 7 else f"1-{at}", 101_103 + at, 100.5 + at) for at, name in enumerate(BRANDS)]
    table = Fact.from_table(pd.DataFrame(rows, columns=["name", "phone code", "population", "area km2"]), tmp_path)
    assert any(scores(table.reference, text)) == wrong
