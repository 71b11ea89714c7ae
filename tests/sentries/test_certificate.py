"""Calibration and shift, on a scripted scorer: a text's score is a hash of it."""

import pandas as pd
import pytest

import masresearch as mr
from masresearch import studies
from masresearch._util.seeds import rng, uniform
from masresearch.sentries import Monitor

WORDS = "please change my flight to the next day and add one bag thanks".split()  # noqa: SIM905


def hashed(texts):
    return [uniform(("", text)) * (1 if text.startswith("{") else 0.5) for text in texts]


BARE = mr.Sentry.from_function(hashed)


def turns(n, seed=0):
    draw = rng(seed)
    return [" ".join(draw.choices(WORDS, k=draw.randint(5, 12))) for _ in range(n)]


def records(n):
    return [f'{{"id": {10_000 + i}, "status": "ok"}}' for i in range(n)]


def test_copies_and_the_rows_of_one_group_count_once():
    texts = turns(900)
    assert BARE.calibrate(texts, group=[i // 3 for i in range(900)]).certificate.n == 300
    for rows, group in [(texts[:200] + [text.upper() for text in texts[:200]], None), (texts, list(range(90)) * 10)]:
        with pytest.raises(mr.InputError, match="at least 299"):
            BARE.calibrate(rows, group=group)


def test_each_kind_gets_a_threshold_of_its_own(tmp_path):
    by = ["turn"] * 3000 + ["record"] * 300 + ["rare"] * 5
    BARE.calibrate([*turns(3000), *records(300), *turns(5, 1)], by=by).save(tmp_path)
    sentry = mr.Sentry.load(tmp_path, function=hashed)
    new = records(3300)[300:]
    assert sentry.thresholds.keys() == {"turn", "record"}
    assert sentry.thresholds["turn"][0] < 0.5 < sentry.threshold < sentry.thresholds["record"][0]
    common, own = (sum(v.flagged for v in sentry.check(new, by=kind)) / 3000 for kind in (None, "record"))
    assert own <= 0.01 < common
    table = pd.DataFrame({"text": new[:60]})
    assert studies.evaluate(sentry, table).shift.shifted
    assert "the kind 'turn'" in str(studies.evaluate(sentry, table.assign(by="turn")).shift)
    assert not studies.evaluate(sentry, table.assign(by="record")).shift.shifted


def test_a_monitor_is_quiet_until_the_channel_changes_and_then_says_so_once(caplog):
    monitor = Monitor(BARE.calibrate(turns(400)))
    assert monitor.shift.state == "too few texts"
    monitor.check(turns(2000, 1))
    assert monitor.shift.state == "no shift found" and not caplog.messages
    monitor.check(records(200))
    assert monitor.shift.shifted
    (message,) = caplog.messages
    assert message.startswith("The certificate no longer applies")


def test_one_text_sent_again_and_again_is_no_shift():
    monitor = Monitor(BARE.calibrate(turns(400)))
    monitor.check(turns(100, 1) + records(1) * 500)
    assert not monitor.shift.shifted


def test_evaluation_leaves_out_calibration_rows_and_compares_only_benign_ones():
    sentry = BARE.calibrate(turns(400))
    table = pd.DataFrame({"text": [*turns(400)[:50], *turns(200, 1), *records(300)], "label": [0] * 250 + [1] * 300})
    evaluation = studies.evaluate(sentry, table)
    assert (evaluation.seen, evaluation.shift.state) == (50, "no shift found")
    assert studies.evaluate(sentry, table.assign(label=0)).shift.shifted
