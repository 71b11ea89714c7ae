import pytest

import masresearch as mr
from masresearch import network


def test_the_recording_is_labelled_and_follows_sac_s_filter(tmp_path):
    run = mr.Workspace("smoke", tmp_path).recorded_debate()
    assert run.title.startswith("A recording of sac") and len(run.rounds[0].steps) == 3
    for agent, step in run.rounds[0].steps.items():
        heard = {sender: score for sender, score in step.scores.items() if sender != agent}
        assert {message.sender for message in step.kept} == set(network.sac_keep(step.scores[agent], heard, f=1))


def test_a_protocol_that_was_not_recorded(tmp_path):
    with pytest.raises(mr.InputError, match="debate"):
        mr.Workspace("smoke", tmp_path).recorded_debate("majority")
