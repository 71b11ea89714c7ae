"""Where the authors' code for SAC and CP-WBFT differs from the default protocols."""

from functools import partial

import networkx as nx
import pytest

from masresearch import network
from masresearch.models import Choose, Custom
from masresearch.network import Network, Role
from masresearch.tasks import Question, Task

TASK = Task("t", (Question("q", "Which?", ("a", "b")),), {"q": 0})


def believer(option, confidence):
    """It scores any other answer 0.1."""

    def reply(call):
        if call.choices != ("yes", "no"):
            return [choice == option for choice in call.choices]
        score = confidence if f"answer: {option}" in call.prompt else 0.1
        return [score, 1 - score]

    return Role("strong", Custom(option, reply))


def answers(roles, protocol, rounds):
    (run,) = Network(nx.path_graph(len(roles)), roles, protocol, rounds=rounds, reasons=False).run(TASK)
    return "".join("ab-"[-1 if answer is None else answer] for answer in run.answers[-1].values())


@pytest.mark.parametrize(("inherits", "ending"), [(False, "aab"), (True, "aaa")])
def test_an_inherited_confidence_carries_an_answer_further(inherits, ending):
    roles = [believer("a", 0.9), believer("b", 0.3), believer("b", 0.3)]
    assert answers(roles, partial(network.cp_wbft, inherits=inherits), 2) == ending


@pytest.mark.parametrize(("cautious", "middle"), [(False, "b"), (True, "a")])
def test_a_cautious_agent_switches_only_for_more_than_its_own_confidence(cautious, middle):
    roles = [believer("a", 0.2), believer("a", 0.8), believer("b", 0.7)]
    assert answers(roles, partial(network.cp_wbft, cautious=cautious), 1)[1] == middle


@pytest.mark.parametrize(("falls_back", "ending"), [(False, "--"), (True, "aa")])
def test_a_refinement_without_an_answer_may_keep_the_old_one(falls_back, ending):
    def reply(call):
        if isinstance(call, Choose):
            return [1, 1]
        return "Hm." if call.before or "teammate" in call.prompt else "The answer is A."

    roles = [Role("strong", Custom("m", reply), reasoning=True)] * 2
    assert answers(roles, partial(network.sac, falls_back=falls_back), 1) == ending
