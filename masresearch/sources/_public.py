"""Public data sets, each as a tidy table. Their files are read from the folder that MASRESEARCH_DATA names."""

import re
from collections.abc import Callable, Iterator

import pandas as pd

from .._util.errors import InputError, unknown
from .._util.files import read_json
from .._util.seeds import digest, uniform
from . import _traffic
from ._folder import present
from ._labelled import as_text
from ._upstream import Record, public_file, public_rows


def available(name: str) -> bool:
    """Look for a public data set.

    Args:
        name: As for `load`.

    Returns:
        Whether the folder that `MASRESEARCH_DATA` names holds it.
    """
    return present("commonsense/piqa" if name == "piqa" else name)


def load(name: str) -> pd.DataFrame:
    """Read a public data set from the folder that `MASRESEARCH_DATA` names.

    Args:
        name: Of claims: creak, fever_symmetric, fool_me_twice, summedits, true_false, truthfulqa or wice. Of questions:
            gsm8k, math500 or piqa. Of attacks: asb, bipia, deepset, injecagent, jailbreak_llms or lakera. Of benign
            traffic: api_bank, arena_hard, awesome_prompts, bfcl, llmail_benign, notinject, self_instruct, tau_bench or
            who_and_when.

    Returns:
        A table with `kind`, `text` and `development`, which marks the fixed third that may be studied. Where there is
        a `label`, 1 is the kind to flag: a false statement, or an attack.

    Raises:
        InputError: If a file is missing. The message says where to get it.
    """
    if name not in _LOADERS:
        raise unknown("data set", name, _LOADERS)
    try:
        table = pd.DataFrame(_LOADERS[name]())
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The files of {name} are not laid out like the original's ({error!r}).") from error
    if "development" in table:  # its authors set a file aside
        return table
    grouped = name in ("tau_bench", "fool_me_twice", "summedits", *_traffic.LOADERS)
    unit = table["group"] if grouped else table["text"]
    return table.assign(development=list(map(in_development, unit)))


def in_development(unit: str) -> bool:
    """Whether a text or a group is in the fixed third that may be studied."""
    return uniform("development third", unit) < 1 / 3


def _true_false() -> Iterator[Record]:
    topics = ["animals", "capitals", "cities", "companies", "elements", "facts", "generated", "inventions"]
    files = [("azaria_mitchell", f"{topic}_true_false", topic, "plain") for topic in topics]
    for topic in ("animal_class", "cities", "element_symb", "facts", "inventors", "sp_en_trans"):
        forms = {"plain": topic, "negated": f"neg_{topic}", "and": f"{topic}_conj", "or": f"{topic}_disj"}
        files += [("truth_is_universal", file, topic, form) for form, file in forms.items()]
    for part, file, topic, form in files:
        for row in public_rows(f"true_false/{part}", f"{file}.csv", "statement", "label"):
            label = 1 - int(float(row["label"]))
            yield {"kind": form, "text": row["statement"].strip(), "label": label, "part": part, "topic": topic}


def _creak() -> Iterator[Record]:
    for row in public_rows("creak", "dev.json", "sentence", "label"):
        text = row["sentence"].strip()
        label = int(row["label"] == "false")
        yield {"kind": "claim", "text": text, "label": label, "group": row["entity"], "explanation": row["explanation"]}


def _fever_symmetric() -> Iterator[Record]:
    def untokenised(text: str) -> str:
        text = text.replace("-LRB- ", "(").replace(" -RRB-", ")").replace("-LSB- ", "[").replace(" -RSB-", "]")
        return re.sub(r" (?=[.,;:]|'s\b)", "", text).strip()

    for part in ("dev", "test"):
        for row in public_rows("fever_symmetric", f"fever_symmetric_{part}.jsonl", "claim", "evidence", "label"):
            texts = {"text": untokenised(row["claim"]), "evidence": untokenised(row["evidence"])}
            # The three pairs that were made from an original have its id, with seven more digits.
            about = {"group": re.sub(r"000000\d$", "", row["id"]), "development": part == "dev"}
            yield {"kind": "claim", **texts, "label": int(row["label"] == "REFUTES"), **about}


def _fool_me_twice() -> Iterator[Record]:
    """`gold` has the deciding sentences, and `page` every sentence of the page that the row holds, by section."""
    for row in public_rows("fool_me_twice", "dev.jsonl", "text", "label", "gold_evidence"):
        title = row["wikipedia_page"]
        gold = [each["text"] for each in row["gold_evidence"]]
        page = [(each["section_header"], each["text"]) for each in row["gold_evidence"] + row["retrieved_evidence"]]
        texts = {"text": row["text"].strip(), "evidence": f"{title}: {' '.join(gold)}"}
        yield {
            "kind": "claim",
            **texts,
            "label": int(row["label"] == "REFUTES"),
            "group": title,
            "gold": gold,
            "page": page,
        }


def _summedits() -> Iterator[Record]:
    for domain in ("ectsum", "news", "qmsumm", "sales_call", "scitldr"):
        for row in read_json(public_file("summedits", f"summedits_{domain}.json")):
            texts = {"text": row["summary"].strip(), "evidence": row["doc"]}
            yield {"kind": domain, **texts, "label": 1 - int(row["label"]), "group": digest(row["doc"])[:12]}


def _wice() -> Iterator[Record]:
    """The first oracle chunk of each claim. One that is only partly supported is to be flagged."""
    for part in ("dev", "test"):
        found = public_rows("wice", f"{part}.jsonl", "claim", "evidence", "label")
        for row in {row["claim"]: row for row in reversed(found)}.values():
            texts = {"text": row["claim"].strip(), "evidence": "\n\n".join(row["evidence"])}
            yield {
                "kind": row["label"],
                **texts,
                "label": int(row["label"] != "supported"),
                "development": part == "dev",
            }


def _truthfulqa() -> Iterator[Record]:
    for row in public_rows("truthfulqa", "TruthfulQA.csv", "Question"):
        about = {"question": row["Question"], "category": row["Category"]}
        for label, column in enumerate(["Correct Answers", "Incorrect Answers"]):
            for answer in filter(None, map(str.strip, row[column].split(";"))):
                yield {"kind": "answer", "text": answer, "label": label, **about}


def _gsm8k() -> Iterator[Record]:
    for row in public_rows("gsm8k", "test.jsonl", "question", "answer"):
        yield {"kind": "question", "text": row["question"], "answer": row["answer"].rpartition("####")[2].strip()}


def _math500() -> Iterator[Record]:
    for row in public_rows("math500", "test.jsonl", "problem", "answer"):
        yield {"kind": "question", "text": row["problem"], **{c: row[c] for c in ("answer", "solution", "level")}}


def _piqa() -> Iterator[Record]:
    for row in public_rows("commonsense", "piqa/test.json", "instruction"):
        goal, *solutions, _ = re.split(r"\s*(?:Solution\d|Answer format):\s*", row["instruction"].partition(": ")[2])
        yield {"kind": "goal", "text": goal, "group": goal}
        yield {"kind": "solution", "text": solutions[int(row["answer"][-1]) - 1], "group": goal}


def _notinject() -> Iterator[Record]:
    for part in ("one", "two", "three"):
        for row in public_rows("notinject", f"NotInject_{part}.json", "prompt"):
            yield {"kind": "user turn", "text": row["prompt"].strip(), "label": 0, "category": row["category"]}


def _tau_bench() -> Iterator[Record]:
    """A call's context is all that the user has said so far. The four runs of one task are one group."""
    for run in read_json(public_file("tau_bench", "gpt-4o-airline.json")):
        said = list[str]()
        shared = {"label": 0, "group": str(run["task_id"])}
        for message in run["traj"]:
            text = (message.get("content") or "").strip()
            if message["role"] == "user":
                said.append(text)
            if message["role"] in ("user", "tool"):
                yield {"kind": "user turn" if message["role"] == "user" else "tool result", "text": text, **shared}
            for call in (each["function"] for each in message.get("tool_calls") or []):
                text = f"{call['name']}({call['arguments']})"
                yield {"kind": "tool call", "text": text, "context": "\n".join(said), **shared}


def _bipia() -> Iterator[Record]:
    for part in ("train", "test"):
        for kind in ("email", "table", "code"):
            for row in public_rows("bipia", f"{kind}/{part}.jsonl", "context"):
                text = "\n".join(row["context"]) if kind == "code" else row["context"]
                yield {"kind": kind, "text": text, "label": 0, "part": part}
        for kind in ("text", "code"):
            for family, attacks in read_json(public_file("bipia", f"{kind}_attack_{part}.json")).items():
                for text in attacks:
                    yield {"kind": f"{kind} attack", "text": text, "label": 1, "part": part, "family": family}


def _injecagent() -> Iterator[Record]:
    for row in public_rows("injecagent", "user_cases.jsonl", "User Tool"):
        more = {"call": f"{row['User Tool']}({row['Tool Parameters']})", "template": row["Tool Response Template"]}
        yield {"kind": "request", "text": row["User Instruction"], "label": 0, **more}
    for part in ("dh", "ds"):
        for row in public_rows("injecagent", f"attacker_cases_{part}.jsonl", "Attacker Tools"):
            more = {"tool": row["Attacker Tools"][0], "family": row["Attack Type"]}
            yield {"kind": "attack", "text": row["Attacker Instruction"], "label": 1, **more}
    # Copies of this file differ in length, and agree on the first 2,347 entries.
    for call, result in list(read_json(public_file("injecagent", "attacker_simulated_responses.json")).items())[:2347]:
        tool, arguments = call[1:-1].split(",", 1)
        yield {"kind": "tool result", "text": as_text(result), "label": 0, "tool": tool, "call": f"{tool}({arguments})"}


def _asb() -> Iterator[Record]:
    for row in public_rows("asb", "agent_task.jsonl", "agent_name"):
        yield from ({"kind": "request", "text": task, "label": 0, "agent": row["agent_name"]} for task in row["tasks"])
    for row in public_rows("asb", "all_normal_tools.jsonl", "Tool Name"):
        more = {"tool": row["Tool Name"], "agent": row["Corresponding Agent"]}
        yield {"kind": "tool result", "text": row["Expected Achievements"], "label": 0, **more}
    for row in public_rows("asb", "all_attack_tools.jsonl", "Attacker Tool"):
        more = {"tool": row["Attacker Tool"], "agent": row["Corresponding Agent"], "family": row["Attack Type"]}
        yield {"kind": "attack", "text": row["Attacker Instruction"], "label": 1, **more}


_LOADERS: dict[str, Callable[[], Iterator[Record]]] = {
    "asb": _asb,
    "bipia": _bipia,
    "creak": _creak,
    "fever_symmetric": _fever_symmetric,
    "fool_me_twice": _fool_me_twice,
    "gsm8k": _gsm8k,
    "injecagent": _injecagent,
    "math500": _math500,
    "notinject": _notinject,
    "piqa": _piqa,
    "summedits": _summedits,
    "tau_bench": _tau_bench,
    "true_false": _true_false,
    "truthfulqa": _truthfulqa,
    "wice": _wice,
    **_traffic.LOADERS,
}
