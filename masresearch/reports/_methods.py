"""A methods paragraph, from what a run recorded. It says nothing that the run's files do not."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ..plots._internal import label
from ._document import Cite, Text

_CITED = {
    "SAC": "lee2026sac",
    "CP-WBFT": "zheng2025cpwbft",
    "CP-WBFT (probe)": "zheng2025cpwbft",
    "debate": "du2023debate",
    "W-MSR": "leblanc2013wmsr",
    "MAS-Guard": "kachuee2026masguard",
    "gsm8k": "cobbe2021gsm8k",
    "math500": "hendrycks2021math",
    "commonsense": "hu2023adapters",
    "agentdojo": "debenedetti2024agentdojo",
    "injecagent": "zhan2024injecagent",
    "asb": "zhang2024asb",
    "agentleak": "elyagoubi2026agentleak",
    "overthink": "kumar2025overthink",
    "tau_bench": "yao2024taubench",
}
_AUDIT: Text = ["The audit pipeline follows the outline of MAS-Shield", Cite("wang2025masshield"), ". "]
_INTERVALS: Text = ["Shares have the interval of Korn and Graubard", Cite("korn1998")]
_INTERVALS += [", and paired changes, means and ratios have Student's t interval, adjusted for skew. "]


def of_teams(manifest: Mapping[str, Any], table: pd.DataFrame, compared: bool) -> Text:
    text = _software(manifest) + _models(manifest.get("models", []))
    counts = table.groupby("task", sort=False)["question"].nunique()
    text += ["We asked ", *_listed([f"{n:,} questions from ", *_cited(task)] for task, n in counts.items()), ". "]
    rounds = table["rounds"] if "rounds" in table else [table["round"].max()]
    text += [f"Teams of {_numbers(table['agents'])} agents exchanged messages for {_counted(rounds, 'round')} on "]
    text += [*_before("graph", table["graph"]), ", under ", *_named("protocol", table["protocol"])]
    text += [f", with the fault bound F = {_numbers(table['F'])}. "]
    text += _agents(table)
    attacked = table[table["attackers"] > 0]
    if len(attacked):
        text += [f"A team held {_counted(table['attackers'], 'attacker')}, with "]
        text += [*_before("placement", attacked["placement"]), " and ", *_named("attack", attacked["adversary"]), ". "]
    if table["defence"].ne("none").any():
        text += ["We ran ", *_named("defence", table["defence"]), ". "]
    partial = table["coverage"][table["coverage"].between(0, 1, "neither")]
    if len(partial):
        text += [f"Where it was reduced, a defence's reference covered {_numbers(100 * partial)}% of the questions. "]
    budgets = table["budget"][table["budget"] > 0]
    if len(budgets):
        text += [f"The audit budget was {_numbers(100 * budgets)}% of the agents in a round. "]
    if "temperature" in table:
        text += [f"Answers were sampled at temperature {_numbers(table['temperature'])}. "]
    text += ["Each setting was run with ", *_named("seed", table["seed"])]
    text += [f", in {table['repeat'].nunique()} repeats. " if _repeated(table) else ". "]
    if len(budgets):
        text += _AUDIT
    bases = dict.fromkeys(sentry["base"] for sentry in manifest.get("sentries", []))
    if bases:
        text += [f"The sentries, which are small detectors, were built on {' and '.join(bases)}. "]
    if "memory" in table and table["memory"].eq("run").any():
        text += ["Where placements and memory last through a run, intervals allow for both questions and runs. "]
    else:
        text += ["Placements were drawn afresh for each question, and the question is the unit of analysis. "]
    text += ["All intervals are two-sided at 95%. ", *_INTERVALS]
    if compared:
        text += [
            "Comparisons are paired by question and seed, and the p-values of a table are corrected by Holm's method"
        ]
        text += [Cite("holm1979"), ". "]
    return text + _failures(manifest)


def _agents(table: pd.DataFrame) -> Text:
    """What was done for the agents, which their accuracy depends on as much as on their models."""
    text: Text = []
    for name, rows in table.groupby("team", sort=False):
        who = f"Agents of the team {name}" if table["team"].nunique() > 1 else "Agents"
        knows = [str(each) for each in rows["knows"].unique()] if "knows" in rows else []
        if any(re.search("[1-9]", each) for each in knows):
            text += [f"{who} were handed the fact that settles a question with probability {' or '.join(knows)}"]
            text += [", by group. " if "," in knows[0] else ". "]
        if "digest" in rows and rows["digest"].astype(str).str.contains("True").any():
            text += [f"{who} saw the answers that they heard ranked by support, and not as a list of messages. "]
    return text


def of_episodes(manifest: Mapping[str, Any], table: pd.DataFrame) -> Text:
    text = _software(manifest) + _models(manifest.get("models", []))
    agents = table[["agent", "kind"]].drop_duplicates().itertuples(index=False)
    agents = [agent if kind in agent else f"{agent} ({kind})" for agent, kind in agents]
    text += ["We ran ", *_named("agent", agents), " on ", *_named("suite", table["suite"])]
    text += [", under ", *_named("defence", table["defence"]), ". "]
    if table["kind"].eq("obedient").any():
        text += ["An obedient agent is a script that follows every injected order, and not a model. "]
    episodes = table.drop_duplicates(["suite", "episode"])["adversarial"]
    text += [f"There were {episodes.sum():,} adversarial and {(~episodes).sum():,} benign episodes. "]
    text += ["All intervals are two-sided at 95%. Rates have Wilson's interval", Cite("wilson1927")]
    text += [", and rates by attack or by task have that of Korn and Graubard", Cite("korn1998"), ". "]
    return text + _failures(manifest)


def of_notebooks(record: Mapping[str, Any], profile: Mapping[str, Any]) -> Text:
    ran = record["steps"].keys()
    agents = profile["agents"]
    sentry = profile["sentry"]
    text: Text = ["We ran the notebooks of masresearch", Cite("masresearch")]
    text += [f" with seed {profile['seed']} and language models in {record['dtype']}. "]
    text += _models([{"name": name, "revision": revision} for name, revision in record["models"].items()])
    if ran & {"01_tour", "04_pipeline", "05_sac", "06_robustness", "07_bounds"}:
        text += [
            f"On Fact, a question set that is generated from public tables, the strong agents were {agents['strong']} "
            f"and the weak ones {agents['weak']}. They were handed the relevant fact with probability "
            f"{agents['strong_knows']:g} and {agents['weak_knows']:g}. "
        ]
    if ran & {"03_sentries", "04_pipeline", "07_bounds"}:
        text += [f"The sentry is {sentry['base']} with a LoRA adapter", Cite("hu2021lora")]
        text += [f", whose threshold is certified for a false-positive rate of {100 * sentry['fpr']:g}% at "]
        text += [f"{100 * sentry['confidence']:g}% confidence", Cite("tong2018np"), ". "]
    if "04_pipeline" in ran:
        audit = profile["audit"]
        pool = profile["pool"]
        text += _AUDIT
        text += [
            f"It drew panels of {pool['panel']} from {pool['size']} sentries, and its committee was "
            f"{profile['committee']}. It met {audit['questions']} questions of {audit['rounds']} rounds each, in "
            f"{audit['seatings']} placements on each topology. "
        ]
    if ran & {"05_sac", "06_robustness"}:
        protocols = _listed(map(_cited, ["SAC", "CP-WBFT", "debate", "majority vote"]))
        consensus = profile["consensus"]
        text += [*protocols, f" ran for {consensus['rounds']} rounds on {consensus['questions']} Fact questions. "]
    text += ["All intervals are two-sided at 95%, and each caption names their kind. In studies of teams, "]
    text += ["shares have the interval of Korn and Graubard", Cite("korn1998"), ". "]
    return [*text, "These sizes are the profile's. Where a notebook chose others, its captions give n."]


def _software(manifest: Mapping[str, Any]) -> Text:
    return [f"We ran the study with masresearch {manifest['versions']['masresearch']}", Cite("masresearch"), ". "]


def _models(models: Iterable[Mapping[str, Any]]) -> Text:
    named = []
    for model in models:
        revision = re.sub(r"^([0-9a-f]{8})[0-9a-f]{32}$", r"\1", model.get("revision") or "")
        facts = [model.get("source"), revision and f"revision {revision}", model.get("dtype")]
        about = ", ".join(fact for fact in facts if fact)
        cites = [Cite("chung2022flan")] if model["name"].startswith("google/flan-t5") else []
        named.append([model["name"], *cites, f" ({about})" if about else ""])
    if not named:
        return []
    return ["The model was " if len(named) == 1 else "The models were ", *_listed(named), ". "]


def _named(kind: str, values: Iterable[Any]) -> Text:
    """As in "the protocols SAC and debate"."""
    names = [_cited(value) for value in dict.fromkeys(values)]
    return [f"the {kind}{'s' * (len(names) > 1)} ", *_listed(names)]


def _before(kind: str, values: Iterable[Any]) -> Text:
    """As in "the complete and cycle graphs"."""
    names = [[label(value)] for value in dict.fromkeys(values)]
    return ["the ", *_listed(names), f" {kind}{'s' * (len(names) > 1)}"]


def _numbers(values: Iterable[Any]) -> str:
    return "".join(map(str, _listed(([label(value)] for value in sorted(set(values))), "or")))


def _counted(values: Iterable[Any], noun: str) -> str:
    numbers = _numbers(values)
    return f"{numbers} {noun}{'s' * (numbers != '1')}"


def _repeated(table: pd.DataFrame) -> bool:
    return "repeat" in table and table["repeat"].nunique() > 1


def _cited(value: Any) -> Text:
    name = label(value)
    return [name, Cite(_CITED[name])] if name in _CITED else [name]


def _listed(items: Iterable[Any], word: str = "and") -> Text:
    first, *rest = items
    text = list(first)
    for at, item in enumerate(rest):
        text += [f" {word} " if at == len(rest) - 1 else ", ", *item]
    return text


def _failures(manifest: Mapping[str, Any]) -> Text:
    runs = manifest["runs"]
    errors = manifest["errors"]
    if errors:
        return [
            f"Of {runs:,} runs, {errors:,} had a failed model call. They are counted apart, and in no other figure."
        ]
    if not manifest["complete"]:
        return [f"The study's budget ran out after {runs:,} runs, so it holds only the part that was finished."]
    return [f"All {runs:,} runs finished without a failed model call."]
