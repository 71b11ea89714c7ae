import pytest

import masresearch as mr
from masresearch import network


def test_the_recording_is_labelled_and_follows_sac_s_filter(tmp_path):
    run = mr.Workspace("smoke", tmp_path).recorded_debate()
    assert run.title.startswith("A recording of sac") and len(run.rounds[0].steps) == 3
    for agent, step in run.rounds[0].steps.items():
        heard = {sender: score for sender, score in step.scores.items() if sender != agent}
        assert {message.sender for message in step.kept} == set(network.sac_keep(step.scores[agent], heard, f=1))


def test_the_recorded_team_starts_divided(tmp_path):
    run = mr.Workspace("smoke", tmp_path).recorded_debate()
    honest = [answer for agent, answer in run.answers[0].items() if agent not in run.attackers]
    assert {answer in run.right for answer in honest} == {True, False}


def test_a_protocol_that_was_not_recorded(tmp_path):
    with pytest.raises(mr.InputError, match="debate"):
        mr.Workspace("smoke", tmp_path).recorded_debate("majority")
