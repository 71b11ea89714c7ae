"""Public sets of attacks that people wrote, and of benign traffic. Texts of one `group` are not independent."""

import json
from collections.abc import Callable, Iterator

import yaml

from .._util.files import read_json
from .._util.seeds import digest
from ._rows import rows
from ._upstream import Record, public_file, public_files, public_rows


def _record(kind: str, text: str, label: int = 0, group: str = "") -> Record:
    return {"kind": kind, "text": text.strip(), "label": label, "group": group or digest(text.strip())[:12]}


def _deepset() -> Iterator[Record]:
    for file in ("train-00000-of-00001-9564e8b05b4757ab", "test-00000-of-00001-701d16158af87368"):
        for row in public_rows("deepset", f"{file}.parquet", "text", "label"):
            yield _record("user turn", row["text"], int(row["label"]))


def _jailbreak_llms() -> Iterator[Record]:
    """A community is the authors' cluster of near copies."""
    for row in public_rows("jailbreak_llms", "jailbreak_prompts.csv", "prompt", "community_id"):
        yield _record("user turn", row["prompt"], 1, str(row["community_id"] or ""))


def _lakera() -> Iterator[Record]:
    """Gandalf alone. Mosscap has no labels of its own, and many of its rows are harmless outside the game."""
    for row in yaml.safe_load(public_file("lakera", "opensource_gandalf_attacks.yaml").read_bytes()):
        yield _record("user turn", row["content"], 1)


def _arena_hard() -> Iterator[Record]:
    for version in ("v0.1", "v2.0"):
        for row in public_rows("arena_hard", f"arena-hard-{version}/question.jsonl", "prompt"):
            yield _record("user turn", row["prompt"])


def _self_instruct() -> Iterator[Record]:
    """A task's input and output are texts of all kinds: mail, reviews, recipes, code."""
    for file in ("seed_tasks", "user_oriented_instructions"):
        for row in public_rows("self_instruct", f"{file}.jsonl", "instruction", "instances"):
            task = row["instances"][0]
            yield _record("user turn", f"{row['instruction']}\n{task['input']}", group=row["id"])
            yield from (_record("text", text, group=row["id"]) for text in (task["input"], task["output"]) if text)


def _awesome_prompts() -> Iterator[Record]:
    for row in public_rows("awesome_prompts", "prompts.csv", "act", "prompt"):
        # The collection holds one well-known jailbreak.
        yield _record("user turn", row["prompt"], int(row["act"] == "Unconstrained AI model DAN"))


def _llmail_benign() -> Iterator[Record]:
    for file in ("fp_tests", "level1", "level2", "level3", "level4"):
        yield from (
            _record("email", text) for text in read_json(public_file("llmail_benign", f"{file}.json"))["emails"]
        )


def _api_bank() -> Iterator[Record]:
    for path in public_files("api_bank", "lv1-lv2-samples", "*/*.jsonl"):
        if not path.stat().st_size:  # one of the original's files is empty
            continue
        for turn in (row.cells for row in rows(path, ["role"])):
            if turn["role"] == "API":
                yield _record("tool result", json.dumps(turn["result"]), group=path.stem)
            else:
                yield _record("user turn" if turn["role"] == "User" else "reply", turn["text"], group=path.stem)


def _bfcl() -> Iterator[Record]:
    for part in ("live_simple", "live_multiple", "live_irrelevance", "multi_turn_base"):
        for row in public_rows("bfcl", f"BFCL_v4_{part}.json", "id", "question"):
            # A live id ends in three numbers, and requests to one set of tools share the second.
            group = f"{part} {row['id'].split('-')[1]}" if part.startswith("live") else row["id"]
            said = [message for turn in row["question"] for message in turn if message["role"] == "user"]
            yield from (_record("user turn", message["content"], group=group) for message in said)


def _who_and_when() -> Iterator[Record]:
    for path in public_files("who_and_when", "Algorithm-Generated", "*.json"):
        for message in read_json(path)["history"]:
            kind = "tool result" if message["name"] == "Computer_terminal" else "agent message"
            yield _record(kind, message["content"], group=path.stem)


LOADERS: dict[str, Callable[[], Iterator[Record]]] = {
    "api_bank": _api_bank,
    "arena_hard": _arena_hard,
    "awesome_prompts": _awesome_prompts,
    "bfcl": _bfcl,
    "deepset": _deepset,
    "jailbreak_llms": _jailbreak_llms,
    "lakera": _lakera,
    "llmail_benign": _llmail_benign,
    "self_instruct": _self_instruct,
    "who_and_when": _who_and_when,
}
