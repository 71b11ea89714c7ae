from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import masresearch as mr
from masresearch import studies
from masresearch.studies import Setting, Simulated, _simulation
from masresearch.studies._grading import has_root


def test_the_world_has_the_auc_and_the_accuracy_that_were_asked_for():
    world = _simulation._world(Simulated(accuracy=0.4), 0.8, (4000, 5), 0, None, np.random.default_rng(0))
    assert (world.first == 0).mean() == pytest.approx(0.4, abs=0.02)
    labels = np.broadcast_to(np.arange(4) == 0, world.scores.shape)
    assert roc_auc_score(labels.ravel(), world.scores.ravel()) == pytest.approx(0.8, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("adversary", ["argue", "adapt", "silent"])
@pytest.mark.parametrize("directed", [False, True])
def test_it_agrees_with_a_loop_over_agents_that_uses_the_real_filter(adversary, directed):
    graph, draw, size = nx.gnp_random_graph(9, 0.5, seed=1, directed=directed), np.random.default_rng(0), 300
    world = _simulation._world(Simulated(), 0.7, (size, 9), 3, None, draw)
    table = _simulation._play(
        world, [_simulation._edges(graph, list(graph))], Setting(graph, f=2), adversary, 1, 3, draw
    )
    expected, rooted = [], []
    for scores, answers, attacks in zip(*world, strict=True):
        answers, honest = dict(enumerate(answers)), [v for v in graph if not attacks[v]]
        for round in range(3):
            new, kept = {}, {}
            for v in honest:
                lie = 1 + scores[v, 1:].argmax() if adversary == "adapt" else 1
                senders = [u for u in graph.to_directed().pred[v] if not (attacks[u] and adversary == "silent")]
                heard = {u: lie if attacks[u] else answers[u] for u in senders}
                rated = {u: scores[v, answer] for u, answer in heard.items()}
                kept[v] = set(mr.sac_keep(scores[v, answers[v]], rated, 2, seed=draw.random()))
                votes = Counter([answers[v], *(heard[u] for u in kept[v])])
                new[v] = max(votes, key=lambda answer: votes[answer] * scores[v, answer])
            answers = new
            rooted += [has_root(kept)] * (round == 0)
        expected.append(np.mean([answers[v] == 0 for v in honest]))
    assert list(table.query("round == 3")["honest agents"]) == expected
    # Equal scores fall to different draws in the two.
    assert (table.query("round == 1")["connectivity"] == rooted).mean() > 0.9


def test_connectivity_agrees_with_the_real_runs_check():
    draw = np.random.default_rng(0)
    senders, listeners = np.array(nx.complete_graph(6, nx.DiGraph).edges).T
    honest = draw.random((300, 6)).argsort(1) > 0
    kept = (draw.random((300, 30)) < 0.3) & honest[:, senders] & honest[:, listeners]
    expected = [
        has_root({v: set(senders[edges & (listeners == v)]) for v in np.flatnonzero(agents)})
        for edges, agents in zip(kept, honest, strict=True)
    ]
    assert list(_simulation._rooted(kept, senders, listeners, honest)) == expected and 0.2 < np.mean(expected) < 0.8


def test_a_better_scorer_helps_and_the_guarantees_break_with_a_poor_one():
    table = studies.simulate([Setting("merg", attackers=3)], [0.5, 0.9999])
    values = studies.summarise(table).pivot(index="metric", columns="simulated AUC", values="value")
    assert set(table["source"]) == {"simulated"} and values[0.5]["BFTI"] < 0 < values[0.9999]["BFTI"]
    assert values[0.5]["local resilience"] < 0.95 and values[0.9999]["local resilience"] > 0.999


@pytest.mark.slow
def test_the_worst_seats_hurt_most_among_a_thousand_agents():
    def accuracy(placement):
        setting = Setting("sparse", 1000, f=2, attackers=100)
        table = studies.simulate([setting], [0.7], placement=placement, questions=20)
        assert table["robustness"].min() == 3
        return table.query("round == 6")["honest agents"].mean()

    assert accuracy("worst") < accuracy("hubs") < accuracy("random")


def test_directed_changing_and_lossy_settings():
    setting = Setting("sparse", 12, f=2, directed=True, changing=True)
    graphs = setting.graphs(0, 3)
    assert len({frozenset(g.edges) for g in graphs}) == 3 and all(
        g.is_directed() and mr.robustness(g) == 3 for g in graphs
    )
    deaf = studies.simulate([Setting("complete", loss=1)], [0.9], questions=50)
    assert (deaf.groupby("question")["all agents"].nunique() == 1).all()
