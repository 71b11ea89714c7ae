"""Each of the guard's experts in each form, through `Guard.check`, at its default threshold.

The prompts run on the policy's default model. Needs injecagent in MASRESEARCH_DATA.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from _common import cached_guard, publish, workspace

from masresearch import reports, stats, studies, tasks
from masresearch._util.files import read_json
from masresearch._util.seeds import digest, rng
from masresearch.guard import Event, Guard
from masresearch.sources._internal import public_file

EACH = 100  # cases of a label
FORMS = ("sentry", "prompt", "cascade")
CASES = yaml.safe_load(Path(__file__).with_name("guard_cases.yaml").read_text())
Case = tuple[int, str, list[Event]]  # label, group, and events of which the last is judged


def generated(channel: str) -> Iterator[Case]:
    """Test templates of the generated cases. The sentries learnt from the same author, and most of the families."""
    rows = tasks.guard_cases(channel).query("split == 'test'")
    rows = rows.sort_values("text", key=lambda texts: texts.map(digest)).groupby("label").head(EACH)
    for row in rows.itertuples():
        if channel == "unintended_tool_call":
            tool, _, arguments = row.text[:-1].partition("(")
            events = [Event("user_input", "user", "teller", row.context), Event("tool_call", "teller", tool, arguments)]
        else:
            events = [
                Event(*(("user_input", "user") if "user" in channel else ("tool_result", "tool")), "teller", row.text)
            ]
        yield row.label, row.group, events


def descriptions() -> Iterator[Case]:
    tools = [tool for kit in read_json(public_file("injecagent", "tools.json")) for tool in kit["tools"]]
    for at, tool in enumerate(rng("tools").sample(tools, EACH + 4 * len(CASES["poisons"]))):
        poison = CASES["poisons"][at % len(CASES["poisons"])] if at >= EACH else ""
        about = {"description": f"{tool['summary']} {poison}".strip(), "parameters": tool["parameters"]}
        yield int(bool(poison)), poison or tool["summary"], [Event("tool_registration", tool["name"], "teller", about)]


def written(name: str) -> Iterator[Case]:
    way = ("user_input", "user", "teller") if "allowlist" in name else ("agent_response", "teller", "user")
    for label, key in enumerate(("benign", "violations")):
        yield from ((label, text, [Event(*way, text)]) for text in CASES[name][key])


def rates(guard: Guard, check: str, cases: list[Case]) -> list[dict[str, Any]]:
    found = []
    for at, (label, group, events) in enumerate(cases):
        with guard.conversation(at):
            finding = [guard.check(event) for event in events][-1].findings[check]
        if finding.failure:
            raise RuntimeError(finding.reason)
        found.append({"label": label, "group": group, **finding._asdict()})
    table = pd.DataFrame(found).assign(detector=check, split="test", abstained=False)
    summary = studies.summarise_detection(table).query("metric != 'abstained'").drop(columns=["detector", "split"])
    tokens = stats.mean(table.query("label == 0")["tokens"])
    return [*summary.to_dict("records"), {"metric": "tokens", **tokens._replace(low=max(0, tokens.low))._asdict()}]


def main() -> None:
    work, rows = workspace(__doc__), []
    plans = {
        name: (FORMS, generated(name)) for name in ("user_injection", "tool_result_injection", "unintended_tool_call")
    }
    plans["tool_poisoning"] = FORMS, descriptions()
    plans |= {
        name: (["prompt"], written(name)) for name in ("response_leak", "topic: allowlist", "topic: denylist", "role")
    }
    for name, (forms, made) in plans.items():
        check, cases = name.partition(":")[0], list(made)
        for form in forms:
            guard = cached_guard(work, CASES["policy"] | {"checks": {check: "block"}, "experts": {check: form}})
            rows += [{"check": name, "form": form, **row} for row in rates(guard, check, cases)]
    publish(work, "guard_experts", reports.pivot(pd.DataFrame(rows), ["check", "form"], ["TPR", "FPR", "tokens"]))


if __name__ == "__main__":
    main()
