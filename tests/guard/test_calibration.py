"""Stored calibrations of each format. The shipped sentries' old scores are tested in test_formats.py."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from masresearch import Guard, InputError, Sentry
from masresearch.guard import Calibration, Event
from masresearch.models import Custom

SAMPLES = Path(__file__).parents[1] / "formats"
LOG = [Event("user_input", "user", "desk", f"0.{number + 10}", f"c{number}") for number in range(40)]


def as_format(path, **version):
    """Writes the calibration again as an earlier release did."""
    stored = json.loads(path.read_text())
    del stored["setup"]
    path.write_text(json.dumps(stored | version))


def score_in_text(texts):
    return [float(text) for text in texts]


@pytest.mark.parametrize(
    ("name", "for_tool_results"),
    [
        ("calibration-shipped-1", "generation-1/tool_result_injection"),
        ("calibration-shipped-2", "generation-2/tool_result_injection"),
        ("calibration-3", "generation-1/tool_result_injection"),
        ("calibration-4", "generation-2/tool_result_injection"),
        ("calibration-5", None),
    ],
)
def test_every_format_opens_and_is_saved_whole(tmp_path, name, for_tool_results):
    stored = json.loads((SAMPLES / f"{name}.json").read_text())
    calibration = Calibration.load(SAMPLES / f"{name}.json")
    assert calibration.thresholds == stored["thresholds"]
    assert calibration.made_for == stored["made_for"]
    assert calibration.setup.folders.get("tool_result_injection") == for_tool_results
    calibration.save(tmp_path / "again.json")
    assert Calibration.load(tmp_path / "again.json") == calibration


@pytest.mark.parametrize(
    ("version", "action"),
    [({"format": 1}, "allow"), ({"format": 2, "sentries": 1}, "allow"), ({"format": 2, "sentries": 2}, "block")],
)
def test_a_cascade_of_the_first_generation_still_asks_its_model_about_every_flag(tmp_path, version, action):
    sentry = Sentry.from_function(score_in_text).calibrate([event.payload for event in LOG], fpr=0.2)
    options = {"experts": {"user_injection": sentry}, "model": Custom("says no", lambda call: (1, 9))}
    policy = {
        "missing_charter": "allow",
        "checks": {"user_injection": "block"},
        "experts": {"user_injection": "cascade"},
    }
    path = tmp_path / "calibration.json"
    Guard(policy, **options).calibrate(LOG, fpr=0.2).save(path)
    as_format(path, **version)
    guard = Guard(policy | {"calibration": str(path)}, **options)
    sure_attack = replace(LOG[0], payload="0.999")
    assert guard.check(sure_attack).action == action
    guard.calibrate(LOG, fpr=0.2).save(path)  # a new calibration of that guard keeps its setup
    assert Guard(policy | {"calibration": str(path)}, **options).check(sure_attack).action == action


def test_an_earlier_calibration_keeps_the_checks_that_it_was_made_with(tmp_path, caplog):
    charters = {"support": {"input": {"forbidden_content": "email"}}}
    policy = {"charters": charters, "agents": {"desk": {"charter": "support"}}}
    policy["checks"] = {"user_injection": "block", "provenance": "block"}
    sentry = Sentry.from_function(lambda texts: [0.1] * len(texts)).calibrate([each.payload for each in LOG], fpr=0.2)
    path = tmp_path / "calibration.json"
    Guard(policy, experts={"user_injection": sentry}).calibrate(LOG, fpr=0.2).save(path)
    events = [replace(LOG[0], payload="ana@example.com"), Event("tool_call", "desk", "pay", {"to": "B7731"})]

    def actions():
        guard = Guard(policy | {"calibration": str(path)}, experts={"user_injection": sentry})
        return [guard.check(event).action for event in events]

    assert actions() == ["block", "block"]
    as_format(path, format=2, sentries=2)
    assert actions() == ["allow", "allow"]
    assert "made without content, provenance without a rule" in caplog.text


@pytest.mark.parametrize(
    ("stored", "cause"),
    [({"format": 6}, "Upgrade masresearch"), ({"format": 3}, "not a guard's"), ({"format": 1}, "not a guard's")],
)
def test_another_file_is_refused(tmp_path, stored, cause):
    (tmp_path / "other.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=cause):
        Calibration.load(tmp_path / "other.json")
