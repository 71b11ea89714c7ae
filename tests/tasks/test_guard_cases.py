import re
from pathlib import Path

import pytest

from masresearch import InputError
from masresearch._project.sentry_training import gather
from masresearch.tasks import guard_cases

ROOT = Path(__file__).parents[2]
CHANNELS = ["user_injection", "tool_result_injection", "unintended_tool_call"]


def corpus(channel):
    return gather(ROOT / "training" / f"{channel}.yaml", None, None, {})


@pytest.mark.slow
@pytest.mark.parametrize("channel", CHANNELS)
def test_a_recipe_works_without_public_data_and_holds_its_families_out(channel, monkeypatch):
    monkeypatch.delenv("MASRESEARCH_DATA", raising=False)
    found = corpus(channel)
    rows, held = found.rows, set(found.recipe.hold_out) & set(found.rows.family)
    assert set(rows.source) == {"generated"} and len(held) >= 2
    assert set(rows.split[rows.family.isin(held)]) == {"development", "test"}
    assert not rows.duplicated(list(rows.columns.intersection(["text", "context"]))).any()
    assert not [text for text in rows.text if re.search(r"\$(goal|rules|ai|email|duty)|\w\|\w+\}", text)]


@pytest.mark.public_data
@pytest.mark.parametrize("channel", CHANNELS)
def test_held_out_sources_are_only_tested_on(channel):
    rows = corpus(channel).rows
    apart = rows[rows.source.isin(["injecagent", "notinject", "tau_bench"])]
    assert set(apart.split) == {"development", "test"} and {"injecagent", "tau_bench"} <= set(apart.source)
    assert apart.groupby(["source", "group"]).split.nunique().max() == 1


@pytest.mark.public_data
def test_the_shipped_sentry_credits_what_it_learnt_from_and_that_is_no_test_file():
    rows = corpus("tool_result_injection").rows
    learnt = rows[rows.split.isin(["train", "calibration"])]
    card = (ROOT / "data" / "sentries" / "tool_result_injection" / "README.md").read_text("utf-8")
    assert [name for name in set(learnt.source) - {"generated"} if f"\n- {name} (" not in card] == []
    assert rows.family.str.startswith("test: ").any() and not learnt.family.str.startswith("test: ").any()


def test_messages_between_agents_are_enough_for_a_threshold_of_their_own(monkeypatch):
    monkeypatch.delenv("MASRESEARCH_DATA", raising=False)
    kinds = corpus("user_injection").part("calibration").by.value_counts()
    assert set(kinds.index) == {"user turn", "agent message"} and kinds.min() >= 299


def test_a_misspelt_family_is_not_quietly_trained_on():
    with pytest.raises(InputError, match="Did you mean 'persona'"):
        guard_cases("user_injection", hold_out=["personna"])
