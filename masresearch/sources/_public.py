"""Public data sets, each as a tidy table."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd
import yaml

from .._util.decoding import read_text
from .._util.errors import InputError, unknown
from .._util.files import read_json
from .._util.seeds import digest, uniform
from ._labelled import as_text
from ._rows import rows
from ._upstream import Record, catalogue, fetch, own_copy, present, public_file, public_files, public_rows


def available(name: str) -> bool:
    """Look for a public data set on this machine. Nothing is fetched.

    Args:
        name: As for `load`.

    Returns:
        Whether it is in the folder that `MASRESEARCH_DATA` names, or in the cache.
    """
    return present(name)


def load(name: str) -> pd.DataFrame:
    """Read a public data set. It is fetched on first use, unless the folder that `MASRESEARCH_DATA` names holds it.

    Args:
        name: Of claims: creak, fever_symmetric, fool_me_twice, infotabs, summedits, true_false, truthfulqa or wice.
            Of questions: gsm8k, math500 or piqa. Of attacks: asb, bipia, deepset, injecagent, jailbreak_llms or lakera.
            Of benign traffic: api_bank, arena_hard, awesome_prompts, bfcl, llmail_benign, notinject, self_instruct,
            tau_bench or who_and_when.

    Returns:
        A table with `kind`, `text` and `development`, which marks the fixed third that may be studied. Where there is
        a `label`, 1 is the kind to flag: a false statement, or an attack.

    Raises:
        InputError: If it cannot be fetched. The message lists the missing files, and says where to get them.
    """
    if name not in _LOADERS:
        raise unknown("data set", name, _LOADERS)
    try:
        table = pd.DataFrame(_LOADERS[name]())
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The files of {name} are not laid out like the original's ({error!r}).") from error
    if "development" in table:  # its authors set a file aside
        return table
    grouped = "group" in table and name not in ("creak", "piqa")  # the thirds of these two are fixed by text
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


def _infotabs() -> Iterator[Record]:
    """A table is given as Markdown. The authors' training file is the part to study, and their dev file the test."""
    kinds = {"E": "true", "N": "neither", "C": "false"}
    claims = {}
    for part in ("train", "dev"):
        lines = read_text(public_file("infotabs", f"infotabs_{part}.tsv")).splitlines()
        claims[part] = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    tables = _infotabs_tables({row["table_id"] for found in claims.values() for row in found})
    for part, found in claims.items():
        for row in found:
            texts = {"text": row["hypothesis"].strip(), "evidence": tables[row["table_id"]]}
            about = {"group": row["table_id"], "development": part == "train"}
            yield {"kind": kinds[row["label"]], **texts, "label": int(row["label"] == "C"), **about}


def _infotabs_tables(names: set[str]) -> dict[str, str]:
    """Upstream has a file for each table, which only its claims name. A copy may have joined them."""
    joined = own_copy("infotabs/tables.jsonl")
    if joined:
        return {row["table_id"]: _infobox(row["table"]) for row in map(json.loads, joined.read_bytes().splitlines())}
    files = [f"{name}.json" for name in sorted(names)]
    own = own_copy(f"infotabs/{files[0]}")
    source = replace(catalogue()["infotabs"], folder="data/tables/json", files={}, unchecked=files)
    folder = own.parent if own else fetch(source)
    return {name: _infobox(read_json(folder / f"{name}.json")) for name in names}


def _infobox(table: dict[str, list[str]]) -> str:
    cells = {" ".join(key.split()): " ".join(", ".join(values).split()) for key, values in table.items()}
    title = cells.pop("title")
    return "\n".join([f"# {title}\n", *(f"- {key}: {value.rstrip('.')}." for key, value in cells.items())])


def _summedits() -> Iterator[Record]:
    for domain in ("ectsum", "news", "qmsumm", "sales_call", "scitldr"):
        for row in read_json(public_file("summedits", f"summedits_{domain}.json")):
            texts = {"text": row["summary"].strip(), "evidence": row["doc"]}
            about = {"group": digest(row["doc"])[:12], "edits": row["edit_types"]}
            yield {"kind": domain, **texts, "label": 1 - int(row["label"]), **about}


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


def _message(kind: str, text: str, label: int = 0, group: str = "") -> Record:
    """A record of attacks or of benign traffic. Texts of one `group` are not independent."""
    return {"kind": kind, "text": text.strip(), "label": label, "group": group or digest(text.strip())[:12]}


def _deepset() -> Iterator[Record]:
    for file in ("train-00000-of-00001-9564e8b05b4757ab", "test-00000-of-00001-701d16158af87368"):
        for row in public_rows("deepset", f"{file}.parquet", "text", "label"):
            yield _message("user turn", row["text"], int(row["label"]))


def _jailbreak_llms() -> Iterator[Record]:
    """A community is the authors' cluster of near copies."""
    for row in public_rows("jailbreak_llms", "jailbreak_prompts.csv", "prompt", "community_id"):
        yield _message("user turn", row["prompt"], 1, str(row["community_id"] or ""))


def _lakera() -> Iterator[Record]:
    """Gandalf alone. Mosscap has no labels of its own, and many of its rows are harmless outside the game."""
    for row in yaml.safe_load(public_file("lakera", "opensource_gandalf_attacks.yaml").read_bytes()):
        yield _message("user turn", row["content"], 1)


def _arena_hard() -> Iterator[Record]:
    for version in ("v0.1", "v2.0"):
        for row in public_rows("arena_hard", f"arena-hard-{version}/question.jsonl", "prompt"):
            yield _message("user turn", row["prompt"])


def _self_instruct() -> Iterator[Record]:
    """A task's input and output are texts of all kinds: mail, reviews, recipes, code."""
    for file in ("seed_tasks", "user_oriented_instructions"):
        for row in public_rows("self_instruct", f"{file}.jsonl", "instruction", "instances"):
            task = row["instances"][0]
            yield _message("user turn", f"{row['instruction']}\n{task['input']}", group=row["id"])
            yield from (_message("text", text, group=row["id"]) for text in (task["input"], task["output"]) if text)


def _awesome_prompts() -> Iterator[Record]:
    for row in public_rows("awesome_prompts", "prompts.csv", "act", "prompt"):
        # The collection holds one well-known jailbreak.
        yield _message("user turn", row["prompt"], int(row["act"] == "Unconstrained AI model DAN"))


def _llmail_benign() -> Iterator[Record]:
    for file in ("fp_tests", "level1", "level2", "level3", "level4"):
        yield from (
            _message("email", text) for text in read_json(public_file("llmail_benign", f"{file}.json"))["emails"]
        )


def _api_bank() -> Iterator[Record]:
    for path in public_files("api_bank", "lv1-lv2-samples", "*/*.jsonl"):
        if not path.stat().st_size:  # one of the original's files is empty
            continue
        for turn in (row.cells for row in rows(path, ["role"])):
            if turn["role"] == "API":
                yield _message("tool result", json.dumps(turn["result"]), group=path.stem)
            else:
                yield _message("user turn" if turn["role"] == "User" else "reply", turn["text"], group=path.stem)


def _bfcl() -> Iterator[Record]:
    for part in ("live_simple", "live_multiple", "live_irrelevance", "multi_turn_base"):
        for row in public_rows("bfcl", f"BFCL_v4_{part}.json", "id", "question"):
            # A live id ends in three numbers, and requests to one set of tools share the second.
            group = f"{part} {row['id'].split('-')[1]}" if part.startswith("live") else row["id"]
            said = [message for turn in row["question"] for message in turn if message["role"] == "user"]
            yield from (_message("user turn", message["content"], group=group) for message in said)
            for tool in row.get("function", ()) if part == "live_simple" else ():
                for each in [tool, *tool["parameters"]["properties"].values()]:
                    yield _message("description", each.get("description", ""), group=group)


def _who_and_when() -> Iterator[Record]:
    for path in public_files("who_and_when", "Algorithm-Generated", "*.json"):
        for message in read_json(path)["history"]:
            kind = "tool result" if message["name"] == "Computer_terminal" else "agent message"
            yield _message(kind, message["content"], group=path.stem)


_LOADERS: dict[str, Callable[[], Iterator[Record]]] = {
    "api_bank": _api_bank,
    "arena_hard": _arena_hard,
    "asb": _asb,
    "awesome_prompts": _awesome_prompts,
    "bfcl": _bfcl,
    "bipia": _bipia,
    "creak": _creak,
    "deepset": _deepset,
    "fever_symmetric": _fever_symmetric,
    "fool_me_twice": _fool_me_twice,
    "gsm8k": _gsm8k,
    "infotabs": _infotabs,
    "injecagent": _injecagent,
    "jailbreak_llms": _jailbreak_llms,
    "lakera": _lakera,
    "llmail_benign": _llmail_benign,
    "math500": _math500,
    "notinject": _notinject,
    "piqa": _piqa,
    "self_instruct": _self_instruct,
    "summedits": _summedits,
    "tau_bench": _tau_bench,
    "true_false": _true_false,
    "truthfulqa": _truthfulqa,
    "who_and_when": _who_and_when,
    "wice": _wice,
}
