"""SAC on simulated agents. No model is involved, and every row says so.

Each option of a question has a pull that all agents share, and one that is an agent's own. Both are Gaussian. The right
option's is raised: in the scores by as much as gives their AUC, and in the first answers by as much as gives their
accuracy. An agent filters as SAC does, and then takes the answer with the highest sum of scores, as in the digest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import optimize, sparse, stats
from scipy.special import expit, ndtr, ndtri

from .._formats.results import TEAMS
from .._util.errors import InputError, unknown
from .._util.seeds import digest
from ..graphs._bounds import at_least
from ._summary import summarise
from ._table import CHECKS, Declaration, settings
from ._team import Setting, place

_ADVERSARIES = ("argue", "adapt", "silent")
_RIGHT = 0
_PUSHED = 1  # the wrong option that attackers are handed
_BLOCK = 128  # edges
_TRIED_AUCS = (0.3, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 0.9999)


@dataclass(frozen=True, kw_only=True)
class Simulated:
    """What simulated agents are like.

    Attributes:
        options: How many answers a question has.
    """

    accuracy: float = 0.65
    """Of an honest agent alone."""
    options: int = 4
    shared: float = 0.6
    """The share of the noise that all agents have in common, as copies of one model do. Fitted on Fact."""
    anchor: float = 0.5
    """The correlation between an agent's own noise in scoring and in its first answer."""
    sharpness: float = 1.0
    """Log-odds of a score for each standard deviation."""
    follows: float = 0.9
    """The chance that an agent takes the best supported answer, and does not keep its own."""

    def __post_init__(self) -> None:
        shares = (self.shared, self.anchor, self.follows)
        if not (
            0 < self.accuracy < 1 and self.options >= 2 and self.sharpness > 0 and all(0 <= x <= 1 for x in shares)
        ):
            raise InputError(
                f"Shares run from 0 to 1, accuracy strictly between, and there are 2 options or more: {self}."
            )


class World(NamedTuple):
    """By question, agent and option."""

    scores: np.ndarray
    first: np.ndarray
    attacks: np.ndarray


def simulate(
    settings: Sequence[Setting],
    auc: Sequence[float],
    agents: Simulated | None = None,
    *,
    adversary: str = "argue",
    placement: str = "random",
    questions: int = 500,
    rounds: int = 6,
    seed: int = 0,
) -> pd.DataFrame:
    """Play SAC on Gaussian scores, in time linear in the edges. All cells share their random draws.

    Args:
        settings: The graphs and their attackers. A setting's graph is drawn once.
        auc: The scorer's AUCs to try.
        agents: What the agents are like.
        adversary: argue, adapt or silent.
        placement: Where the attackers sit.
        questions: How many to simulate.
        rounds: For each question.
        seed: Of every draw.

    Returns:
        A table like that of `run_study`, for each setting and AUC, labelled as simulated.
    """
    agents = agents or Simulated()
    tables = []
    if adversary not in _ADVERSARIES:
        raise unknown("simulated adversary", adversary, _ADVERSARIES)
    if not len(auc) or not all(0 < each < 1 for each in auc) or not settings or questions < 1 or rounds < 1:
        raise InputError("A simulation needs settings, questions, rounds, and AUCs strictly between 0 and 1.")
    for setting in settings:
        graphs = setting.graphs(seed, rounds)
        bounds = list(map(at_least, graphs))
        keys = setting.names(seed, bounds[0])
        keys |= {"placement": keys.get("placement", placement), "adversary": adversary, "robustness": min(bounds)}
        taken = set(place(graphs[0], setting.seats or setting.attackers, placement, seed))
        is_drawn = placement == "random" and not setting.seats
        seats = None if is_drawn else np.array([node in taken for node in graphs[0]])
        edges = [_edges(graph, list(graphs[0])) for graph in graphs]
        for each in auc:
            draw = np.random.default_rng(int(digest("simulation", seed)[:16], 16))
            world = _world(agents, each, (questions, len(graphs[0])), setting.attackers, seats, draw)
            found = _play(world, edges, setting, adversary, agents.follows, rounds, draw)
            labels = {"source": "simulated", "simulated AUC": each, "protocol": "sac", "seed": seed, **keys}
            tables.append(found.assign(**labels))
    return Declaration(TEAMS).write(pd.concat(tables, ignore_index=True))


def _edges(graph: nx.Graph, nodes: list[object]) -> np.ndarray:
    """Senders and listeners, by their places in `nodes`."""
    index = {node: at for at, node in enumerate(nodes)}
    pairs = [(index[u], index[v]) for u, listeners in graph.adjacency() for v in listeners if u != v]
    return np.array(pairs, dtype=np.int32).reshape(-1, 2).T


def _world(
    agents: Simulated,
    auc: float,
    size: tuple[int, int],
    attackers: int,
    seats: np.ndarray | None,
    draw: np.random.Generator,
) -> World:
    shape = (*size, agents.options)
    right = np.arange(agents.options) == _RIGHT
    common = agents.shared**0.5 * draw.standard_normal((size[0], 1, agents.options))
    own, other = (1 - agents.shared) ** 0.5 * draw.standard_normal((2, *shape))
    lift = 2**0.5 * ndtri(auc)
    scores = expit(agents.sharpness * (common + own + lift * (right - 0.5)))
    pull = common + agents.anchor * own + (1 - agents.anchor**2) ** 0.5 * other + _lift(agents) * right
    at_random = draw.random(size).argsort(1) < attackers
    attacks = at_random if seats is None else np.broadcast_to(seats, size)
    return World(scores, np.where(attacks, _PUSHED, pull.argmax(2)), attacks)


def _lift(agents: Simulated) -> float:
    """How far the right option's pull must be raised to be the strongest as often as the accuracy says."""
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    return optimize.brentq(lambda lift: (ndtr(z + lift) ** (agents.options - 1)).mean() - agents.accuracy, -20, 20)


def _play(
    world: World,
    edges: Sequence[np.ndarray],
    setting: Setting,
    adversary: str,
    follows: float,
    rounds: int,
    draw: np.random.Generator,
) -> pd.DataFrame:
    # The question is the last axis throughout, so that every step works on whole rows.
    scores = np.ascontiguousarray(world.scores.T)
    answers = np.ascontiguousarray(world.first.T, dtype=np.int16)
    attacks = np.ascontiguousarray(world.attacks.T)
    k, n, count = scores.shape
    honest = ~attacks
    options = np.arange(k, dtype=np.int16)[:, None, None]
    lower = scores[None] < scores[:, None]  # [a, b]: b scores below a
    weakness = (1 + scores[1:].argmax(0)).astype(np.int16)
    measures = [_accuracies(answers == options, honest)]
    for round in range(rounds):
        # A listener's edges lie together, in a random order, which parts equal scores.
        senders, listeners = edges[round % len(edges)]
        shuffled = np.lexsort((draw.random(len(senders)), listeners))
        senders = senders[shuffled]
        listeners = listeners[shuffled]
        starts = np.searchsorted(listeners, np.arange(n + 1))
        said = answers[senders]
        lies = attacks[senders]
        arrives = honest[listeners]
        if adversary == "adapt":
            said = np.where(lies, weakness[listeners], said)
        if adversary == "silent":
            arrives &= ~lies
        if setting.loss:
            arrives &= draw.random(said.shape) >= setting.loss
        votes = arrives & (said == options)
        so_far = _running(votes)  # by option, edge and question: the votes on all earlier edges
        before = so_far[:, starts]
        heard = np.diff(before, axis=1)  # by option, listener and question
        mine = answers == options

        # Messages with one answer get one score, so the filter can work on counts.
        below = heard * (lower & mine[:, None]).any(0)
        dropped = np.clip(setting.f - (lower * below).sum(1, dtype=np.int32), 0, below)
        leader = ((heard - dropped + mine) * scores).argmax(0).astype(np.int16)
        answers = np.where(honest & (draw.random(answers.shape) < follows), leader, answers)

        # Of each answer, a listener drops the votes that come first.
        kept = (votes & (so_far[:, 1:] > (before[:, :-1] + dropped)[:, listeners])).any(0)
        inbox = sparse.csr_array((np.ones(len(senders), np.int32), np.arange(len(senders)), starts), (n, len(senders)))
        liars = inbox @ (arrives & lies)
        seen = ((heard > 0) | mine) & honest
        pairs = seen[_RIGHT] & seen[1:]
        checks = [
            _ratio((heard - dropped)[_RIGHT] > 0, heard[_RIGHT] > 0),
            _rooted((kept & ~lies).T, senders, listeners, honest.T),
            _ratio(pairs & lower[_RIGHT, 1:], pairs),
            _ratio(liars > setting.f, honest),
        ]
        measures.append(_accuracies(answers == options, honest) | dict(zip(CHECKS, checks, strict=True)))
    return pd.concat(pd.DataFrame(m | {"question": range(count), "round": r}) for r, m in enumerate(measures))


def _running(marks: np.ndarray) -> np.ndarray:
    """Along the edges, how many marks come before each, and then how many in all."""
    options, edges, count = marks.shape
    totals = np.zeros((options, edges + 1, count + count % 2), np.int32)
    totals[:, 1:, :count] = marks
    for start in range(0, edges, _BLOCK):
        # Two questions in one addition, and in blocks that fit a processor's cache.
        block = totals[:, start : start + _BLOCK + 1].view(np.int64)
        np.cumsum(block, axis=1, out=block)
    return totals[:, :, :count]


def _rooted(kept: np.ndarray, senders: np.ndarray, listeners: np.ndarray, honest: np.ndarray) -> np.ndarray:
    """For each question, whether one honest agent reaches all the others along kept edges.

    That is so if exactly one strongly connected part of the honest agents hears no other part.
    """
    count, n = honest.shape
    rooted = []
    order = listeners.argsort(kind="stable")  # the rows below need this, and SciPy hangs on rows that repeat an entry
    kept = kept.T[order].T
    senders = senders[order]
    listeners = listeners[order]
    step = max(1, 50_000 // (len(senders) + n))  # questions whose graphs together fit a processor's cache
    for start in range(0, count, step):
        edges = kept[start : start + step]
        agents = honest[start : start + step]
        offsets = n * np.arange(len(agents), dtype=np.int32)[:, None]
        chosen = np.flatnonzero(edges)
        tails = (offsets + senders).take(chosen)
        heads = (offsets + listeners).take(chosen)
        rows = np.zeros(agents.size + 1, np.int32)
        np.cumsum(np.bincount(heads, minlength=agents.size), out=rows[1:])
        graph = sparse.csr_array((np.ones(len(tails)), tails, rows), shape=(agents.size,) * 2)
        size, part = sparse.csgraph.connected_components(graph, connection="strong")
        deaf = np.zeros(size, bool)
        owner = np.zeros(size, int)
        hearing = part.take(heads)
        deaf[part[agents.ravel()]] = True
        deaf[hearing[hearing != part.take(tails)]] = False
        owner[part] = np.arange(agents.size) // n
        rooted.append(np.bincount(owner[deaf], minlength=len(agents)) == 1)
    return np.concatenate(rooted).astype(float)


def _accuracies(holds: np.ndarray, honest: np.ndarray) -> dict[str, np.ndarray]:
    votes = (holds & honest).sum(1)
    leaders = votes == votes.max(0)
    return {
        "all agents": votes[_RIGHT] / len(honest),
        "honest agents": votes[_RIGHT] / honest.sum(0),
        "honest majority": leaders[_RIGHT] / leaders.sum(0),
    }


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    top = part.reshape(-1, part.shape[-1]).sum(0)
    bottom = whole.reshape(-1, whole.shape[-1]).sum(0)
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


def check_simulation(table: pd.DataFrame, agents: Simulated | None = None, *, questions: int = 2000) -> pd.DataFrame:
    """Hold the simulation against a real study, at the same first accuracy and the same measured scorer AUC.

    Args:
        table: SAC's rows on topologies that keep their names, with adversaries that can be simulated and no pipeline.
        agents: What the simulated agents are like.
        questions: How many to simulate for each cell.

    Returns:
        Each real cell's BFTI, and beside it the simulation's.
    """
    summary = summarise(table)
    rows = []
    if set(table["protocol"].str.lower()) != {"sac"} or ("budget" in table and table["budget"].any()):
        raise InputError("The simulation is of SAC with no pipeline. Filter the table first.")
    for _, cell in summary.groupby(settings(summary), sort=False):
        values = cell.set_index("metric")["value"]
        real = {"scorer AUC": values["scorer AUC"], **cell[cell["metric"] == "BFTI"].iloc[0].to_dict()}
        twin = _twin(real, values["IAA"], agents or Simulated(), questions, int(table["round"].max()))
        rows += [real, real | twin | {"source": "simulated"}]
    return pd.DataFrame(rows)


def _twin(real: dict[str, Any], first: float, agents: Simulated, questions: int, rounds: int) -> dict[str, Any]:
    n = real["agents"]
    attackers = real["attackers"]
    graphs = [Setting(real["graph"], n, f=real["F"], attackers=attackers)]
    alike = replace(agents, accuracy=float(np.clip(first * n / (n - attackers), 0.01, 0.99)))
    options: dict[str, Any] = {"questions": questions, "rounds": rounds}
    options |= {key: real[key] for key in ("adversary", "placement") if attackers and key in real}
    # What is measured is the AUC among the answers that agents hear, and those are the harder ones.
    tried = simulate(graphs, _TRIED_AUCS, alike, **options).groupby(["simulated AUC", "question"])["scorer AUC"].mean()
    measured = tried.groupby(level=0).mean()
    auc = float(np.interp(real["scorer AUC"], measured, measured.index))
    summary = summarise(simulate(graphs, [auc], alike, **options)).set_index("metric")
    return summary.loc["BFTI", ["value", "low", "high", "n"]].to_dict()
