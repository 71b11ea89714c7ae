"""A budget in money."""

import pytest

import masresearch as mr
from masresearch.models import Budget, Generate, OutOfBudget, Served


def test_calls_stop_when_the_money_is_spent_and_cached_ones_are_free(server, tmp_path):
    budget = Budget(money=0.25)
    model = Served("m", server.url, price=10_000, concurrency=1, cache=tmp_path / "calls.sqlite", budget=budget)
    for prompt in "aabbc":  # ten tokens, and so 0.1, for each new one
        model.run([Generate(prompt)])
    with pytest.raises(OutOfBudget, match=r"cost 0\.3"):
        model.run([Generate("d")])
    assert len(server.requests) == 3 and budget.money == pytest.approx(0.3)


def test_a_study_keeps_to_its_money_and_needs_a_price(server, boxes):
    def run(**price):
        team = {"strong": Served("m", server.url, logprobs=False, concurrency=1, **price)}
        study = {"teams": {"t": team}, "tasks": boxes, "topologies": "complete", "protocols": "sac"}
        return mr.run_study(study, budget={"money": 0.05})

    server.reply = lambda body: server.completion("A")
    with pytest.raises(mr.InputError, match="needs the `price` of m"):
        run()
    assert not server.requests
    assert not run(price=10_000).attrs["complete"] and len(server.requests) == 1
