"""The shipped reader, and values that code finds wrong. The claims are model-written and model-labelled."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import masresearch as mr
from masresearch import tasks
from masresearch._retrieval.agreement import differs
from masresearch.sentries import Certificate
from masresearch.sentries._calibration import allowing_for_code
from masresearch.sentries._evidence import Part
from masresearch.sentries._verdict import Scored

FACTS = Path(__file__).parents[1] / "cases" / "facts"
SOLD = "The mill, which stands by the river, was sold to the town in 1998."
RETURNS = "# Returns\n\nParcels can be returned within 30 days. Refunds are paid to the original card."


@pytest.fixture(scope="module")
def reader():
    return mr.Sentry.load("grounding")


@pytest.mark.slow
def test_each_text_is_read_beside_its_own_evidence(reader):
    text = "Thanks for waiting! We only refund in cash."
    against, beside, without = reader.check([text] * 3, evidence=[RETURNS, ["Hello.", "We only refund in cash."], []])
    assert against.flagged and [text[slice(*span)] for span in against.spans] == ["We only refund in cash."]
    assert "Refunds are paid to the original card." in against.evidence
    assert not beside.flagged and not beside.abstained and without.abstained
    assert reader.check(text, evidence=["Hello.", RETURNS])[0].flagged  # one text, and its passages


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [(None, "beside its evidence"), (["a"], "2 texts, but 1 values"), (["a", None], "not a string")],
)
def test_missing_or_odd_evidence_is_refused(reader, evidence, cause):
    with pytest.raises(mr.InputError, match=cause):
        reader.check(["One.", "Two."], evidence=evidence)


@pytest.mark.parametrize(
    ("claim", "passage", "wrong"),
    [
        ("Parcels can be returned within 90 days.", "Parcels can be returned within 30 days.", True),
        ("Parcels can be returned within a month.", "Parcels can be returned within 30 days.", False),
        ("The annual fee is $45.", "The annual fee is $54, and is due in March.", True),
        ("The annual fee is about $50.", "The annual fee is $54.", False),
        ("The annual fee is €45.", "The annual fee is $54.", False),
        ("The monthly fee is $5.", "The annual fee is $54.", False),
        ("The annual fee is not $45.", "The annual fee is $54.", False),
        ("The annual fee is $45.", "The annual fee is $54, or $45 for students.", False),
        ("The parcel may weigh 20,000 g.", "A parcel may weigh 20 kg.", False),
        ("The parcel may weigh 2,000 g.", "A parcel may weigh 20 kg.", True),
        ("The mill opened in 1989.", "The mill opened in 1998.", True),
        ("The mill opened in 1998.", "The mill opened on 3 May 1998.", False),
        ("The mill employs 12 people.", "The mill employs 21 people.", True),
        ("The mill employs more than 12 people.", "The mill employs 21 people.", False),
        ("Probably the mill, which stands by the river, was sold to the town in 1989.", SOLD, True),
        ("By 2 accounts, the mill, which stands by the river, was sold to the town in 1989, I hear.", SOLD, True),
        ("By 2 accounts, the mill, which stands by the river, was sold to the town in 1998, I hear.", SOLD, False),
        ("It is false that the mill, which stands by the river, was sold to the town in 1989.", SOLD, False),
        ("The mill was sold in 1989.", "* * *", False),
        ("At Christmas, parcels can be returned within 90 days.", "Parcels can be returned within 30 days.", False),
    ],
)
def test_code_compares_a_quantity_only_where_the_claim_repeats_the_passage(claim, passage, wrong):
    assert differs(claim, [passage], "Shop") == wrong


@pytest.mark.slow
def test_a_wrong_value_is_flagged_whatever_the_threshold_but_not_by_an_earlier_sentry(tiny_base, tmp_path):
    sentry = mr.Sentry.untrained(tiny_base, tasks.Documents.read([RETURNS])).with_threshold(0.999999)
    claim = "Parcels can be returned within 90 days."
    sentry.save(tmp_path / "s")
    assert mr.Sentry.load(tmp_path / "s").check(claim)[0].flagged
    stored = json.loads((tmp_path / "s" / "sentry.json").read_text())
    del stored["code decides"], stored["needs evidence"]
    (tmp_path / "s" / "sentry.json").write_text(json.dumps(stored | {"format": 4}))
    assert mr.Sentry.load(tmp_path / "s").check(claim)[0].score < 0.99


@pytest.mark.parametrize("by_code", [0.003, 0.01, 0.03])
def test_the_rate_that_is_certified_holds_where_code_flags_benign_texts(by_code, caplog):
    """Scores are uniform, and the highest `by_code` of them are code's. So a threshold's true rate is known."""
    draw = np.random.default_rng(0)
    asked = Certificate("texts", 299, 0, 0.01, 0.95, "")
    wrong = Scored(1.0, 1, parts=(Part((0, 1), ("", "claim"), by_code=True),))
    broken = 0
    for _ in range(1500):
        ranks = np.sort(draw.random(299))
        count = int((ranks < by_code).sum())
        kept = allowing_for_code(asked, [wrong] * count + [Scored()] * (299 - count))
        assert kept.k == count
        broken += ranks[kept.k] > kept.fpr
    assert beta.ppf(0.01, broken + 1, 1500 - broken) < 0.05 and "always flagged" in caplog.text


@pytest.mark.slow
def test_a_table_needs_no_training_and_no_generated_row_sets_its_threshold(reader, tmp_path, caplog):
    fact = tasks.Fact.from_table(FACTS / "vans.csv", tmp_path / "facts")
    sentry = mr.train_sentry(fact, tmp_path / "s", test_rows=24)
    assert (sentry.scorer.id, sentry.threshold) == (reader.scorer.id, reader.threshold)
    assert "certified on public claims" in (tmp_path / "s" / "report.html").read_text()
    claims = pd.read_csv(FACTS / "vans_claims.csv")[:4]
    assert [each.flagged for each in mr.Sentry.load(tmp_path / "s").check(claims.text)] == list(claims.label == 1)
    panel = mr.train_pool(fact, tmp_path / "pool", seeds=range(3), fpr=0.1, test_rows=4, base="another")
    assert len(panel.pool) == 3 and panel.threshold < reader.threshold and panel.certificate.fpr == 0.1
    assert "another is not used" in caplog.text
