"""Runs calls on a transformers model, in batches."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationConfig,
)

from .._util.seeds import digest
from . import _hub
from ._calls import Call, CallError, Choose, Generate, Read, Reply, turns

Ids = list[int]


class Local:
    def __init__(self, name: str, revision: str, dtype: str) -> None:
        self.name = name
        config = _hub.load(AutoConfig, name, revision)
        if getattr(config, "dense_act_fn", None) == "gelu_new":
            config.dense_act_fn = "gelu_pytorch_tanh"  # the same function in one kernel
        self.seq2seq = config.is_encoder_decoder
        kind = AutoModelForSeq2SeqLM if self.seq2seq else AutoModelForCausalLM
        self.network = _hub.load(kind, name, revision, config=config, dtype=getattr(torch, dtype))
        self.network.to(_hub.device()).eval()
        self.tokenizer = _hub.load(AutoTokenizer, name, revision)
        self.parameters = self.network.num_parameters()
        self.limit = getattr(config, "max_position_embeddings", None) or float("inf")
        # A checkpoint's own sampling defaults would change replies without showing in the cache key.
        shipped = self.network.generation_config
        self.ends = torch.tensor(shipped.eos_token_id or self.tokenizer.eos_token_id).flatten().tolist()
        self.pad = self.ends[0] if self.tokenizer.pad_token_id is None else self.tokenizer.pad_token_id
        self.start = shipped.decoder_start_token_id
        self.network.generation_config = GenerationConfig(
            eos_token_id=self.ends, pad_token_id=self.pad, decoder_start_token_id=self.start
        )

    def plan(self, calls: Sequence[Any]) -> tuple[list[list[int]], dict[int, CallError]]:
        """The batches, as positions, and the calls that cannot be made."""
        sizes, refused = [len(self._prompt(call)) for call in calls], {}
        alike: dict[tuple[type, int], list[int]] = defaultdict(list)
        for index, (call, size) in enumerate(zip(calls, sizes, strict=True)):
            if 0 < size <= self.limit - getattr(call, "max_tokens", 1):
                alike[type(call), getattr(call, "max_tokens", 0)].append(index)
            else:
                both = f"A prompt of {size} tokens and its reply"
                refused[index] = CallError(f"{both} do not fit {self.name} ({self.limit}).")
        batches = [
            [group[place] for place in places]
            for (kind, _), group in alike.items()
            for places in _hub.batches([sizes[index] for index in group], 2048 if kind is Generate else 1024)
        ]
        return batches, refused

    def run(self, batches: Iterable[Sequence[Any]]) -> Iterator[list[Reply]]:
        """The replies to each batch of calls of one kind."""
        works: dict[type, Any] = {Generate: self._generate, Choose: self._choose, Read: self._read}
        for calls in batches:
            began = time.perf_counter()
            with torch.inference_mode():
                replies = works.get(type(calls[0]), self._choose)(calls, list(map(self._prompt, calls)))
            pace = (time.perf_counter() - began) / sum(reply.tokens for reply in replies)
            yield [reply._replace(seconds=pace * reply.tokens) for reply in replies]

    def _prompt(self, call: Call) -> Ids:
        chat = bool(self.tokenizer.chat_template)
        if chat:
            text = self.tokenizer.apply_chat_template(turns(call), add_generation_prompt=True, tokenize=False)
        else:
            text = "\n\n".join(turn["content"] for turn in turns(call))
        return self.tokenizer.encode(text, add_special_tokens=not chat, verbose=False)

    def _read(self, calls: Sequence[Read], prompts: Sequence[Ids]) -> list[Reply]:
        inputs = self._padded(prompts, left=False)
        body = self.network.get_encoder() if self.seq2seq else self.network.base_model
        layers = body(**inputs, output_hidden_states=True).hidden_states
        states = layers[len(layers) // 2].float()
        means = [state[: len(ids)].mean(0).tolist() for state, ids in zip(states, prompts, strict=True)]
        return [Reply("", tokens=len(ids), state=tuple(mean)) for mean, ids in zip(means, prompts, strict=True)]

    def _padded(self, rows: Sequence[Ids], left: bool) -> dict[str, torch.Tensor]:
        def pad(values: Sequence[Ids], filler: int) -> torch.Tensor:
            tensors = [torch.tensor(row) for row in values]
            side = "left" if left else "right"
            return torch.nn.utils.rnn.pad_sequence(tensors, True, filler, side).to(self.network.device)

        return {"input_ids": pad(rows, self.pad), "attention_mask": pad([[1] * len(row) for row in rows], 0)}

    def _choose(self, calls: Sequence[Choose], prompts: Sequence[Ids]) -> list[Reply]:
        options = [self._spell(call.choices) for call in calls]
        # The model is read only where the choices part ways. For letters, or yes and no, that is once.
        forks = {(i, begun): ways for i, choices in enumerate(options) for begun, ways in _forks(choices).items()}
        logits = self._next_token(prompts, list(forks)).cpu()
        chances = {
            fork: dict(zip(ways, row[ways].double().softmax(0).tolist(), strict=True))
            for (fork, ways), row in zip(forks.items(), logits, strict=True)
        }
        replies = []
        for i, (call, choices) in enumerate(zip(calls, options, strict=True)):
            shares = [
                math.prod(chances[i, ids[:at]][token] for at, token in enumerate(ids) if (i, ids[:at]) in forks)
                / choices.count(ids)  # choices that the tokenizer cannot tell apart share their chance
                for ids in choices
            ]
            best = max(range(len(shares)), key=shares.__getitem__)
            replies.append(Reply(call.choices[best], tuple(shares), len(prompts[i]) + len(choices[best]) - 1))
        return replies

    def _spell(self, choices: Sequence[str]) -> list[tuple[int, ...]]:
        """With the end token, which tells Niger from Nigeria."""
        space = "" if self.seq2seq or self.tokenizer.chat_template else " "
        return [(*self.tokenizer.encode(space + c, add_special_tokens=False), self.ends[0]) for c in choices]

    def _next_token(self, prompts: Sequence[Ids], forks: list[tuple[int, tuple[int, ...]]]) -> torch.Tensor:
        """Logits for the token that follows each prompt and begun reply."""
        if not self.seq2seq:
            inputs = self._padded([prompts[i] + list(begun) for i, begun in forks], left=True)
            positions = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
            return self.network(**inputs, position_ids=positions, logits_to_keep=1, use_cache=False).logits[:, -1]
        inputs, rows = self._padded(prompts, left=False), [i for i, _ in forks]
        logits = self.network(
            encoder_outputs=(self.network.get_encoder()(**inputs).last_hidden_state[rows],),
            attention_mask=inputs["attention_mask"][rows],
            decoder_input_ids=self._padded([[self.start, *b] for _, b in forks], left=False)["input_ids"],
            use_cache=False,
        ).logits
        return logits[range(len(forks)), [len(begun) for _, begun in forks]]

    def _generate(self, calls: Sequence[Generate], prompts: Sequence[Ids]) -> list[Reply]:
        # Gumbel noise from a generator of each call's own, so that its draw does not depend on the batch.
        draws = [torch.Generator().manual_seed(int(digest(c.prompt, c.sample)[:15], 16)) for c in calls]

        def sample(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            for row, call, draw in zip(scores, calls, draws, strict=True):
                if call.temperature:
                    noise = -torch.empty(len(row)).exponential_(generator=draw).log()
                    row += call.temperature * noise.to(row.device)
            return scores

        inputs = self._padded(prompts, left=not self.seq2seq)
        written = self.network.generate(
            **inputs, max_new_tokens=calls[0].max_tokens, do_sample=False, logits_processor=[sample]
        )[:, 1 if self.seq2seq else inputs["input_ids"].shape[1] :].tolist()
        replies = []
        for prompt, ids in zip(prompts, written, strict=True):
            size = next((at + 1 for at, token in enumerate(ids) if token in self.ends), len(ids))
            text = self.tokenizer.decode(ids[:size], skip_special_tokens=True).strip()
            replies.append(Reply(text, tokens=len(prompt) + size, cut=ids[size - 1] not in self.ends, written=size))
        return replies


def _forks(choices: Sequence[tuple[int, ...]]) -> dict[tuple[int, ...], Ids]:
    """Each start that two choices share, with the tokens by which they go on."""
    ways: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for ids in choices:
        for at, token in enumerate(ids):
            ways[ids[:at]].add(token)
    return {begun: sorted(tokens) for begun, tokens in ways.items() if len(tokens) > 1} or {(): list(ways[()])}
