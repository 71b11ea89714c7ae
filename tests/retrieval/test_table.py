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


def test_a_threshold_that_silences_the_comparison_of_values_is_announced(catalogue, caplog):
    sentry = mr.Sentry.untrained("cross-encoder/nli-deberta-v3-xsmall", catalogue)
    sentry.calibrate([f"The price of the Aurora Kettle K2 is ${7000 + n}." for n in range(20)], fpr=0.2)
    assert "20 benign texts seem to contradict the table" in caplog.text
