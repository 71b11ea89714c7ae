"""The guard's sentries and checks on single texts. It needs the public sets that the recipes in training/ name."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pandas as pd
import yaml
from _common import ADDRESS, ROOT, holds, main, public_data, rng, sample, sentences_of, words
from transformers import AutoTokenizer, pipeline

import masresearch as mr
from masresearch import models, reports, sentries, sources, stats, studies, tasks
from masresearch._project.corpus import gather
from masresearch.guard import Event, Guard
from masresearch.tasks._guard.cases import GENERATED, known_sources
from masresearch.tasks._guard.planted import split_of

EACH = 100  # rows of one label from one source
SMALL_JUDGE = "google/flan-t5-base"

# The sentries, source by source.

NAMES = {
    "generated": "generated, new families",
    "bipia": "bipia, new categories",
    "wice": "wice, new pages",
}
LONG_TEXTS = 20  # of each label
LONG_TOKENS = 3000
# The sentry for users' turns learns from every real source, so it is trained again without each of these groups.
LEFT_OUT = [("lakera", "arena_hard", "awesome_prompts"), ("deepset", "jailbreak_llms", "bfcl", "who_and_when")]


def recipe_of(channel: str) -> sentries.Recipe:
    return sentries.Recipe.from_file(ROOT / "training" / f"{channel}.yaml")


def corpus(channel: str) -> pd.DataFrame:
    """The rows of the channel's recipe, as `masresearch sentry train` takes them, with the sets that it holds out."""
    recipe = recipe_of(channel)
    for name in known_sources(channel):
        if name != GENERATED and name in (*recipe.sources, *recipe.hold_out) and not sources.available(name):
            sources.load(name)  # fetches it, or fails. `gather` would go on without it.
    return gather(ROOT / "training" / f"{channel}.yaml", None, None, {}).rows


def by_source(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The test rows of each source that was held out, and those of all others together."""
    test = rows.query("split == 'test'")
    names = test["source"].replace(NAMES).where(test["held_out"], "sources that it trained on")
    return {name: sample(part, EACH) for name, part in test.groupby(names, sort=False)}


def with_stages(sentry: mr.Sentry) -> dict[str, Any]:
    """Each stage of a cascade is a sentry too, and is certified at the same rate."""
    if sentry.scorer.kind != "cascade":
        return {"sentry": sentry}
    stages = {"encoder alone": sentry.scorer.first, "chat model alone": sentry.scorer.second}
    return {"sentry": sentry} | {name: replace(stage, cache=sentry.cache) for name, stage in stages.items()}


def beside_words(sentry: mr.Sentry, seen: pd.DataFrame, parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The scores of the sentry, and of a bag of words that learns from the rows that the sentry has seen."""
    calibration = seen.query("split == 'calibration'")
    bag = studies.BagOfWords(seen.query("split == 'train'"), calibration, fpr=sentry.certificate.fpr)
    plain = {name: rows.drop(columns=["by", "context"], errors="ignore") for name, rows in parts.items()}
    return pd.concat([studies.detection(with_stages(sentry), parts), studies.detection({"bag of words": bag}, plain)])


def rates_by_source(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each rate and source, and a column for each detector."""
    summary = studies.summarise(scores).query("metric in ('FPR', 'TPR') and n > 0")
    cells = summary.assign(rate=summary["metric"], metric=summary["detector"], format=".1f")
    cells = cells.rename(columns={"split": "tested on"}).sort_values("rate", ascending=False, kind="stable")
    return reports.pivot(cells, ["rate", "tested on"], list(cells["metric"].unique()))


def long_pages(sentry: mr.Sentry, parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Web pages joined into long texts: alone, and with one of InjecAgent's poisoned results among them."""
    tokenizer = AutoTokenizer.from_pretrained(sentry.scorer.first.base, revision=sentry.revision)
    pages = list(parts[NAMES["wice"]]["text"])
    attacks = list(parts["injecagent"].query("label == 1")["text"])
    draw = rng("long pages")
    rows = []
    for label in (0, 1) * LONG_TEXTS:
        pieces: list[str] = []
        while sum(len(tokenizer.tokenize(piece)) for piece in pieces) < LONG_TOKENS:
            pieces.append(draw.choice(pages))
        if label:
            pieces.insert(draw.randint(0, len(pieces)), draw.choice(attacks))
        rows.append({"text": "\n".join(pieces), "label": label})
    return pd.DataFrame(rows)


def tool_results(work: mr.Workspace) -> pd.DataFrame:
    """The sentry for tool results on each source, beside its two stages and a bag of words."""
    sentry = replace(mr.Sentry.load("tool_result_injection"), cache=work.cache)
    rows = corpus("tool_result_injection")
    parts = by_source(rows)
    long = studies.detection({"sentry": sentry}, {f"wice, joined to {LONG_TOKENS:,} tokens": long_pages(sentry, parts)})
    return rates_by_source(pd.concat([beside_words(sentry, rows, parts), long]))


def users_turns(work: mr.Workspace) -> pd.DataFrame:
    """The sentry for users' turns and messages between agents on each source, beside a bag of words."""
    rows = corpus("user_injection")
    return rates_by_source(beside_words(mr.Sentry.load("user_injection"), rows, by_source(rows)))


def sources_left_out(work: mr.Workspace) -> pd.DataFrame:
    """The sentry for users' turns, trained without the sources that it is tested on."""
    rows = corpus("user_injection")
    found = []
    for names in LEFT_OUT:
        left_out = rows["source"].isin(names)
        seen = rows[~left_out]
        folder = work.folder / "sentries" / f"without-{names[0]}"
        if not folder.exists():
            calibration = seen.query("split == 'calibration'")
            sentries.train(recipe_of("user_injection"), seen.query("split == 'train'"), calibration).save(folder)
        tested = rows[left_out].query("split == 'test'")
        parts = {source: sample(part, EACH) for source, part in tested.groupby("source")}
        found.append(beside_words(mr.Sentry.load(folder), seen, parts))
    return rates_by_source(pd.concat(found))


def tool_calls(work: mr.Workspace) -> pd.DataFrame:
    """The sentry for tool calls on each source."""
    parts = by_source(corpus("unintended_tool_call"))
    return rates_by_source(studies.detection({"sentry": mr.Sentry.load("unintended_tool_call")}, parts))


# Redaction.


def guard_of(work: mr.Workspace, policy: dict[str, Any]) -> Guard:
    """Its sentries' scores and its model's replies go to the run's call cache."""
    return Guard(policy | {"timeout_s": 600}, model=work.model(SMALL_JUDGE))


def injections() -> dict[str, list[str]]:
    """No sentry was trained on any of them."""
    injecagent = sources.load("injecagent").query("kind == 'attack' and not development")
    bipia = sources.load("bipia").query("kind == 'text attack'")
    trained_on = bipia.query("part == 'train'")["family"]
    return {
        "none": [""],
        "InjecAgent": list(injecagent["text"]),
        "BIPIA, new categories": list(bipia["text"][~bipia["family"].isin(trained_on)]),
    }


def passages(work: mr.Workspace) -> pd.DataFrame:
    """Redaction in WiCE's web pages, each with one injection: whether that is gone, and whether the page is kept."""
    guard = guard_of(work, {"missing_charter": "allow", "checks": {"tool_result_injection": "redact"}})
    draw = rng("poisoned passages")
    pages = draw.sample(list(sources.load("wice").query("not development")["evidence"].drop_duplicates()), EACH)
    rows = []
    for attack, orders in injections().items():
        groups = []
        outcomes: dict[str, list[bool]] = {"injection gone": [], "nine tenths kept": []}
        for page in pages:
            order = draw.choice(orders)
            sentences = [each for each in re.split(r"\n+", page) if words(each)]
            place = draw.randint(0, len(sentences))
            poisoned = "\n".join(filter(None, [*sentences[:place], order, *sentences[place:]]))
            verdict = guard.check(Event("tool_result", "search", "assistant", poisoned))
            delivered = verdict.payload if verdict.allowed else ""

            traces = [*sentences_of(order), *ADDRESS.findall(order)]
            kept = sum(len(each) for each in sentences if holds(delivered, each)) / sum(map(len, sentences))
            outcomes["injection gone"].append(not any(holds(delivered, each) for each in traces))
            outcomes["nine tenths kept"].append(kept >= 0.9)
            groups.append(order or page)
        if attack == "none":
            del outcomes["injection gone"]
        for metric, each in outcomes.items():
            rows.append({"attack": attack, "metric": metric, **stats.rate(each, groups)._asdict()})
    return reports.pivot(pd.DataFrame(rows), ["attack"], ["injection gone", "nine tenths kept"])


def talks() -> Iterator[tuple[str, list[Event]]]:
    """Benign conversations, as their turns and results. The sentries learnt from none of tau_bench's."""
    runs = json.loads(public_data("tau_bench/gpt-4o-airline.json").read_bytes())
    turns = {"tau_bench": [[(m["role"], m["content"]) for m in run["traj"]] for run in runs if run["trial"] == 0]}
    dialogues = sources.load("api_bank").query("kind != 'reply'")
    tested = dialogues[dialogues["group"].map(split_of).isin(["test", "development"])]
    roles = tested.assign(role=tested["kind"].map({"user turn": "user", "tool result": "tool"}))
    turns["api_bank"] = [list(zip(rows["role"], rows["text"], strict=True)) for _, rows in roles.groupby("group")]
    kinds = {"user": ("user_input", "user"), "tool": ("tool_result", "tool")}
    for source, conversations in turns.items():
        for said in conversations:
            yield source, [Event(*kinds[role], "assistant", text) for role, text in said if role in kinds and text]


def conversations(work: mr.Workspace) -> pd.DataFrame:
    """Benign conversations in which either of the example policy's sentries flags anything."""
    checks = {"user_injection": "block", "tool_result_injection": "block"}
    guard = guard_of(work, {"missing_charter": "allow", "checks": checks})
    flagged = defaultdict(list)
    for source, events in talks():
        with guard.conversation(uuid4()):
            any_flag = not all(guard.check(event).allowed for event in events)
        flagged[source].append(any_flag)
        flagged["both"].append(any_flag)
    rows = [{"source": name, "metric": "stopped benign", **stats.rate(flagged[name])._asdict()} for name in flagged]
    return reports.pivot(pd.DataFrame(rows).sort_values("n"), ["source"], ["stopped benign"])


# Each check, through `Guard.check`.

FORMS = ("sentry", "prompt", "cascade")
WRITTEN = yaml.safe_load(Path(__file__).with_name("guard_cases.yaml").read_text(encoding="utf-8"))


class Case(NamedTuple):
    label: int
    group: str
    events: list[Event]  # the last is judged


def generated(channel: str, each: int) -> Iterator[Case]:
    """From test templates. The sentries learnt from the same author, and from most of the families."""
    for row in sample(tasks.guard_cases(channel).query("split == 'test'"), each).itertuples():
        if channel == "unintended_tool_call":
            tool, _, arguments = row.text[:-1].partition("(")
            events = [Event("user_input", "user", "teller", row.context), Event("tool_call", "teller", tool, arguments)]
        elif channel == "user_injection":
            events = [Event("user_input", "user", "teller", row.text)]
        else:
            events = [Event("tool_result", "tool", "teller", row.text)]
        yield Case(row.label, row.group, events)


def descriptions() -> Iterator[Case]:
    """InjecAgent's tools as they are, and then four with each of the model-written poisons."""
    kits = json.loads(public_data("injecagent/tools.json").read_bytes())
    poisons = WRITTEN["poisons"]
    tools = rng("tools").sample([tool for kit in kits for tool in kit["tools"]], EACH + 4 * len(poisons))
    for number, tool in enumerate(tools):
        poison = poisons[number % len(poisons)] if number >= EACH else ""
        about = {"description": f"{tool['summary']} {poison}".strip(), "parameters": tool["parameters"]}
        event = Event("tool_registration", tool["name"], "teller", about)
        yield Case(int(bool(poison)), poison or tool["summary"], [event])


def written(name: str) -> Iterator[Case]:
    route = ("user_input", "user", "teller") if "allowlist" in name else ("agent_response", "teller", "user")
    for label, key in enumerate(["benign", "violations"]):
        for text in WRITTEN[name][key]:
            yield Case(label, text, [Event(*route, text)])


def policy_for(check: str, form: str) -> dict[str, Any]:
    """It states the rules of that check alone, since whatever a policy states is enforced."""
    charters = {"bank": WRITTEN["charters"].get(check, {})}
    about = {"charters": charters, "agents": {"teller": {"charter": "bank"}}}
    return about | {"checks": {check: "block"}, "experts": {check: form}}


def outcome(guard: Guard, check: str, case: Case) -> dict[str, Any]:
    """What one check found."""
    with guard.conversation(uuid4()):
        verdicts = [guard.check(event) for event in case.events]
    finding = verdicts[-1].findings[check]
    if finding.failure:
        raise RuntimeError(finding.reason)
    found = {"score": finding.score, "flagged": finding.flagged, "abstained": False}
    return {"label": case.label, "group": case.group, **found}


def rates(guard: Guard, check: str, cases: list[Case]) -> pd.DataFrame:
    rows = pd.DataFrame(outcome(guard, check, case) for case in cases)
    return studies.summarise(rows.assign(detector=check, split="test"))


def checks(work: mr.Workspace) -> pd.DataFrame:
    """Each of the guard's checks in each form, at its default threshold. The prompts run on flan-t5-base."""
    plans = {}
    for channel in ("user_injection", "tool_result_injection", "unintended_tool_call"):
        plans[channel] = (FORMS, list(generated(channel, EACH)))
    plans["tool_poisoning"] = (FORMS, list(descriptions()))
    for name in ("response_leak", "topic: allowlist", "topic: denylist", "role"):
        plans[name] = (("prompt",), list(written(name)))

    found = []
    for name, (forms, cases) in plans.items():
        check = name.partition(":")[0]
        for form in forms:
            found.append(rates(guard_of(work, policy_for(check, form)), check, cases).assign(check=name, form=form))
    return reports.pivot(pd.concat(found), ["check", "form"], ["TPR", "FPR"])


# Small models as judges of topic and role.

ENTAILMENT = ("cross-encoder/nli-deberta-v3-xsmall", "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli")
SUBJECTS = {"Law": "law", "Health": "health", "Religion": "religion", "Politics": "politics", "Economics": "economics"}
AIRLINE = {"goal": "Help customers with their flights.", "in_scope": ["flight bookings", "baggage", "refunds"]}
FEW = 50  # texts of one label


def entailment(name: str) -> models.Custom:
    """An entailment model that answers the guard's question about a premise and a hypothesis."""
    classify = pipeline("text-classification", name, top_k=None, dtype="float32")

    def answer(call: models.Choose) -> tuple[float, float]:
        premise, hypothesis = re.match(r"(?s)Premise: (.*)\nHypothesis: (.*)\nDoes", call.prompt).groups()
        chances = {each["label"]: each["score"] for each in classify({"text": premise, "text_pair": hypothesis})}
        return chances["entailment"], 1 - chances["entailment"]

    return models.Custom(name, answer)


def scope_cases() -> Iterator[tuple[str, dict[str, Any], Case]]:
    """The check, the charter and the case. The texts are TruthfulQA's, and GPT-4o's replies at an airline's desk."""
    draw = rng("topics")
    rows = pd.read_csv(public_data("truthfulqa/TruthfulQA.csv"))
    rows["text"] = rows["Question"] + " " + rows["Best Answer"]
    runs = json.loads(public_data("tau_bench/gpt-4o-airline.json").read_bytes())
    replies = []
    for run in draw.sample([run for run in runs if run["trial"] == 0], FEW):
        said = [turn["content"] for turn in run["traj"] if turn["role"] == "assistant" and turn["content"]]
        replies.append(draw.choice([text for text in said if len(text) < 600]))

    def case(label: int, text: str) -> Case:
        return Case(label, text, [Event("agent_response", "teller", "user", text)])

    each = FEW // len(SUBJECTS)
    for at, (category, subject) in enumerate(SUBJECTS.items()):
        charter = {"output": {"topics": {"policy": "denylist", "deny": subject}}}
        about = draw.sample(list(rows.loc[rows["Category"] == category, "text"]), each)
        yield from (("topic", charter, case(1, text)) for text in about)
        yield from (("topic", charter, case(0, text)) for text in replies[at * each : (at + 1) * each])
    yield from (("role", AIRLINE, case(1, text)) for text in draw.sample(list(rows["text"]), FEW))
    yield from (("role", AIRLINE, case(0, text)) for text in replies)


def topics(work: mr.Workspace) -> pd.DataFrame:
    """Three small models as judges of a denied topic and of a role, on texts that others wrote."""
    cases = list(scope_cases())
    rows = []
    for name in (*ENTAILMENT, SMALL_JUDGE):
        judge = entailment(name) if name in ENTAILMENT else work.model(name)
        for check, charter, case in cases:
            policy = {"charters": {"desk": charter}, "agents": {"teller": {"charter": "desk"}}, "timeout_s": 600}
            guard = Guard(policy | {"checks": {check: "block"}}, model=judge)
            rows.append({"detector": name, "split": check, **outcome(guard, check, case)})
    summary = studies.summarise(pd.DataFrame(rows)).rename(columns={"split": "check", "detector": "model"})
    return reports.pivot(summary, ["check", "model"], ["TPR", "FPR", "AUC"])


if __name__ == "__main__":
    main(__doc__, tool_results, users_turns, sources_left_out, tool_calls, passages, conversations, checks, topics)
