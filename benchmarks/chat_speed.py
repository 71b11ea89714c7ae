"""A chat model's speed on the calls of a SAC study, on one thread. llama.cpp's programs must be on the PATH.

Each side answers the same calls, a question at a time, and the figure is the ratio of processor times.
"""

import os
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch
from _common import main
from serve import quantised, served
from speed import compared

import masresearch as mr
from masresearch import models, network, studies
from masresearch.models import _hub
from masresearch.models._local import Local

GRANITE = "ibm-granite/granite-4.0-350m"
QUESTIONS = 4
PORT = 8394


class Recording(models.Model):
    """Keeps the calls that reach it, in the groups in which they came."""

    def __init__(self) -> None:
        super().__init__(GRANITE)
        self.groups: list[list[Any]] = []

    def _answer(self, calls: Sequence[Any]) -> Any:
        self.groups.append(list(calls))
        return super()._answer(calls)


class Unshared(Local):
    """Plain batches, with a row for each prompt and each start of a spelling."""

    def _next_token(self, prompts: Sequence[list[int]], endings: Sequence[Sequence[tuple[int, ...]]]) -> torch.Tensor:
        texts = [[*prompt, *ending] for prompt, its in zip(prompts, endings, strict=True) for ending in its]
        found = {}
        for batch in _hub.batches(list(map(len, texts)), 1024):
            inputs = self._padded([texts[at] for at in batch], left=True)
            positions = (inputs["attention_mask"].cumsum(1) - 1).clamp(0)
            logits = self.network(**inputs, position_ids=positions, logits_to_keep=1, use_cache=False).logits
            found.update(zip(batch, logits[:, -1], strict=True))
        return torch.stack([found[at] for at in range(len(texts))])


class Plain(models.Model):
    @cached_property
    def _local(self) -> Local:
        return Unshared(self.name, self.revision, self._dtype)


def calls_by_question(work: mr.Workspace) -> list[list[list[Any]]]:
    task = work.fact.task(QUESTIONS, split="development")
    model = Recording()
    team = studies.Team(network.Role("strong", model, knows=0.7), network.Role("weak", model, knows=0.3))
    graph = mr.topology("complete", 5)
    sac = network.Network(graph, team.seat(graph, attackers=1), network.sac, f=1, rounds=3)
    found = []
    for question in task.questions:
        model.groups = []
        sac.run(task.only([question]))
        found.append(model.groups)
    return found


def clock() -> float:
    """Processor seconds, with those of the servers."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def replay(model: Any, groups: list[list[Any]]) -> tuple[float, list[str]]:
    """The time that it takes, and what it chooses."""
    began = clock()
    answered = [pair for calls in groups for pair in zip(calls, model.run(calls), strict=True)]
    return clock() - began, [reply.text for call, reply in answered if isinstance(call, models.Choose)]


def speed(work: mr.Workspace) -> pd.DataFrame:
    """granite-4.0-350m on the calls of a SAC study, beside plain transformers and llama.cpp's server."""
    questions = calls_by_question(work)
    sides = {
        "ours": models.Model(GRANITE),
        "transformers, a row for each spelling": Plain(GRANITE),
        "llama.cpp's server, 8 bits": models.Served(GRANITE, f"http://127.0.0.1:{PORT}/v1", timeout=1800),
    }
    with served(quantised(GRANITE, work.folder / "runs" / "gguf", "Q8_0"), PORT, threads=1, slots=4):
        for side in sides.values():
            side.run([models.Generate("Hello.", 4)])  # loads the weights
        turns = [{name: replay(side, groups) for name, side in sides.items()} for groups in questions]
    times = {name: np.array([turn[name][0] for turn in turns]) for name in sides}
    choices = {name: np.array([choice for turn in turns for choice in turn[name][1]]) for name in sides}
    rows = []
    for peer in list(sides)[1:]:
        same = f"{(choices[peer] == choices['ours']).sum()} of {len(choices['ours'])}"
        rows.append(compared("a question", peer, times["ours"], times[peer]) | {"same choices": same})
    return pd.DataFrame(rows).drop(columns="work")


if __name__ == "__main__":
    os.environ.update(CUDA_VISIBLE_DEVICES="", TOKENIZERS_PARALLELISM="false", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    main(__doc__, speed)
