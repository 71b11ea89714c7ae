"""The files of the public data sets: where each comes from, and where it is kept."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from ._rows import rows

DATA = "MASRESEARCH_DATA"

Record = dict[str, Any]
# A folder under MASRESEARCH_DATA, and what to copy into it: repository, commit, folder.
_UPSTREAM = {
    "agentdojo_runs": ("sequrity-ai/agentdojo", "9272bf1e", "runs"),
    "agentleak": ("Privatris/AgentLeak", "6729179d", "agentleak_data/datasets"),
    "agentleak/traces": ("Privatris/AgentLeak", "6729179d", "benchmarks/ieee_repro/results/traces"),
    "api_bank": ("AlibabaResearch/DAMO-ConvAI", "483554ea", "api-bank"),
    "arena_hard": ("lmarena/arena-hard-auto", "196f6b82", "data"),
    "asb": ("Zhang-Henry/AIOS_agent", "b38a3d20", "data"),
    "awesome_prompts": ("f/awesome-chatgpt-prompts", "26f69722", ""),
    "bfcl": ("ShishirPatil/gorilla", "6ea57973", "berkeley-function-call-leaderboard/bfcl_eval/data"),
    "bipia": ("microsoft/BIPIA", "1a2a91da", "benchmark"),
    "commonsense": ("AGI-Edgerunners/LLM-Adapters", "81665720", "dataset"),
    "creak": ("yasumasaonoe/creak", "5e892b28", "data/creak"),
    "deepset": ("sinanw/llm-security-prompt-injection", "c8af0b01", "data/raw"),
    "fever_symmetric": ("TalSchuster/FeverSymmetric", "fa25d17e", "symmetric_v0.2"),
    "fool_me_twice": ("google-research/fool-me-twice", "d9db753e", "dataset"),
    "gsm8k": ("openai/grade-school-math", "3101c7d5", "grade_school_math/data"),
    "injecagent": ("Hjhnb-star/IPI-Benchmark", "f1e011ec", "InjecAgent/data"),
    "jailbreak_llms": ("TrustAIRLab/JailbreakLLMs", "2dbd7bbc", "data"),
    "lakera": ("Parapet-Tech/parapet", "17394b7e", "schema/eval"),
    "llmail_benign": ("microsoft/llmail-inject-challenge-analysis", "f9a05944", "defense_eval/emails_data"),
    "math500": ("jincan333/MAS-TTS", "ae8f9618", "data/math500"),
    "notinject": ("leolee99/PIGuard", "1b5751e8", "datasets"),
    "overthink": ("akumar2709/OVERTHINK_public", "d4227617", "dataset"),
    "self_instruct": ("yizhongw/self-instruct", "0b26ccaa", "data"),
    "summedits": ("salesforce/factualNLG", "0da1dfa6", "data/summedits"),
    "tau_bench": ("sierra-research/tau-bench", "59a200c6", "historical_trajectories"),
    "true_false/azaria_mitchell": ("balevinstein/Probes", "a4dd8d38", "datasets"),
    "true_false/truth_is_universal": ("sciai-lab/Truth_is_Universal", "605ef005", "datasets"),
    "truthfulqa": ("koppula/TruthfulQA", "4dee2311", ""),
    "who_and_when": ("mingyin1/Agents_Failure_Attribution", "3d9d5688", "Who&When"),
    "wice": ("ryokamoi/wice", "ddeb6c18", "code_and_resources/entailment_inputs/oracle_chunks/claim"),
    "zeroeval_gsm": ("WildEval/ZeroEval", "8c1485ed", "result_dirs/gsm"),
    "zeroeval_math_l5": ("WildEval/ZeroEval", "8c1485ed", "result_dirs/math-l5"),
}
# Upstream keeps this one in another folder than its set's other files.
_ELSEWHERE = {"user_oriented_instructions.jsonl": "human_eval"}


def present(relative: str) -> bool:
    root = os.environ.get(DATA)
    if root and not Path(root).is_dir():
        raise InputError(f"{DATA} is set to {root}, which is not a folder.")
    return bool(root) and Path(root or "", relative).exists()


def locate(relative: str, upstream: str) -> Path:
    if not present(relative):
        raise InputError(f"Set {DATA} to a folder, and save {upstream} in it as {relative}.")
    return Path(os.environ[DATA], relative)


def public_file(folder: str, file: str) -> Path:
    repository, commit, inner = _UPSTREAM[folder]
    parts = ["https://raw.githubusercontent.com", repository, commit, _ELSEWHERE.get(file, inner), file]
    return locate(f"{folder}/{file}", "/".join(filter(None, parts)))


def public_files(folder: str, inner: str, pattern: str) -> list[Path]:
    """The files of a set that has one for each record."""
    repository, commit, within = _UPSTREAM[folder]
    upstream = f"the folder {within}/{inner} of github.com/{repository} (commit {commit})"
    found = sorted(locate(f"{folder}/{inner}", upstream).glob(pattern))
    if not found:
        raise InputError(f"{folder}/{inner} in {DATA} holds no {pattern}. Copy {upstream} there.")
    return found


def public_rows(folder: str, file: str, *needed: str) -> list[Record]:
    return _parsed(public_file(folder, file), needed)


@lru_cache(maxsize=16)
def _parsed(path: Path, needed: tuple[str, ...]) -> list[Record]:
    return [dict(row.cells) for row in rows(path, needed)]
