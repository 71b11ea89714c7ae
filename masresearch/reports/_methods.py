"""A methods paragraph, from what a run recorded. Its sentences are in templates/*.txt."""

import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import pandas as pd

from ..plots._style import label
from ._templates import FOLDER, render

Paragraph = list[tuple[str, str]]
"""Pieces of plain text, each with the key in references.bib that is cited after it, or with ""."""

_CITATION = re.compile(r"\0(\w+)\0")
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


def teams_paragraph(manifest: Mapping[str, Any], table: pd.DataFrame, compared: bool) -> Paragraph:
    questions = table.groupby("task", sort=False)["question"].nunique()
    return _paragraph(
        "teams.txt",
        manifest=manifest,
        table=table,
        compared=compared,
        asked=[f"{count:,} questions from {_cited(task)}" for task, count in questions.items()],
        rounds=table["rounds"] if "rounds" in table else [table["round"].max()],
        teams=[_help_given(name, rows) for name, rows in table.groupby("team", sort=False)],
    )


def _help_given(team: object, rows: pd.DataFrame) -> dict[str, Any]:
    """What was done for a team's agents. Their accuracy depends on it as much as on their models."""
    chances = [str(each) for each in rows["knows"].unique()] if "knows" in rows else []
    above_zero = any(re.search("[1-9]", each) for each in chances)
    digest = "digest" in rows and rows["digest"].astype(str).str.contains("True").any()
    return {"name": team, "knows": chances if above_zero else [], "digest": digest}


def episodes_paragraph(manifest: Mapping[str, Any], table: pd.DataFrame) -> Paragraph:
    agents = table[["agent", "kind"]].drop_duplicates().itertuples(index=False)
    adversarial = table.drop_duplicates(["suite", "episode"])["adversarial"]
    return _paragraph(
        "episodes.txt",
        manifest=manifest,
        table=table,
        agents=[agent if kind in agent else f"{agent} ({kind})" for agent, kind in agents],
        adversarial=adversarial.sum(),
        benign=(~adversarial).sum(),
    )


def notebooks_paragraph(record: Mapping[str, Any], profile: Mapping[str, Any]) -> Paragraph:
    notebooks = {stem.partition("_")[2] for stem in record["steps"]}  # without their numbers
    return _paragraph(
        "notebooks.txt",
        profile=profile,
        dtype=record["dtype"],
        used=[{"name": name, "revision": revision} for name, revision in record["models"].items()],
        ran=lambda *names: not notebooks.isdisjoint(names),
    )


def references(paragraph: Paragraph) -> dict[str, str]:
    """The BibTeX of what a paragraph cites, in its order."""
    entries = (FOLDER / "references.bib").read_text("utf-8").strip().split("\n\n")
    known = {re.split("[{,]", entry)[1]: entry for entry in entries}
    return {key: known[key] for _, key in paragraph if key in known}


def _paragraph(template: str, **facts: Any) -> Paragraph:
    phrases = {"cite": _cite, "joined": _joined, "named": _named, "before": _before}
    phrases.update(numbers=_numbers, counted=_counted, models=_models)
    text = " ".join(render(template, **phrases, **facts).split())
    pieces = _CITATION.split(text)
    return list(zip_longest(pieces[::2], pieces[1::2], fillvalue=""))


def _cite(key: str) -> str:
    return f"\0{key}\0"


def _cited(value: object) -> str:
    name = label(value)
    return name + _cite(_CITED[name]) if name in _CITED else name


def _joined(values: Iterable[Any], word: str = "and") -> str:
    """As in "a, b and c", each with its citation."""
    *first, last = map(_cited, values)
    return f"{', '.join(first)} {word} {last}" if first else last


def _named(kind: str, values: Iterable[Any]) -> str:
    """As in "the protocols SAC and debate"."""
    names = list(dict.fromkeys(values))
    return f"the {_plural(kind, len(names) > 1)} {_joined(names)}"


def _before(kind: str, values: Iterable[Any]) -> str:
    """As in "the complete and cycle graphs"."""
    names = list(dict.fromkeys(values))
    return f"the {_joined(names)} {_plural(kind, len(names) > 1)}"


def _numbers(values: Iterable[Any]) -> str:
    """As in "1, 2 or 4"."""
    return _joined(sorted(set(values)), "or")


def _counted(values: Iterable[Any], noun: str) -> str:
    """As in "1 or 2 rounds"."""
    numbers = _numbers(values)
    return f"{numbers} {_plural(noun, numbers != '1')}"


def _plural(noun: str, several: bool) -> str:
    return f"{noun}s" if several else noun


def _models(models: Iterable[Mapping[str, Any]]) -> str:
    names = []
    for model in models:
        name = model["name"]
        if name.startswith("google/flan-t5"):
            name += _cite("chung2022flan")
        revision = re.sub(r"^([0-9a-f]{8})[0-9a-f]{32}$", r"\1", model.get("revision") or "")
        facts = [model.get("source"), revision and f"revision {revision}", model.get("dtype")]
        about = ", ".join(fact for fact in facts if fact)
        names.append(f"{name} ({about})" if about else name)
    if not names:
        return ""
    return f"The model was {names[0]}." if len(names) == 1 else f"The models were {_joined(names)}."
