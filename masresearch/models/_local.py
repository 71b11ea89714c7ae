"""Runs calls on a transformers model, in batches."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, GenerationConfig

from .._util.errors import InputError
from .._util.seeds import digest
from . import _hub, _prefixes
from ._calls import Call, CallError, Choose, Generate, Read, Reply, chosen, thinking_tokens
from ._chat import ChatFormat, Ids, Spellings, Tokens, continuations

_OPENING = "The answer is"  # begins the reply of a chat model that would answer in a sentence


class Local:
    """A model's weights, and the batched passes over them that answer each kind of call."""

    def __init__(self, name: str, revision: str, dtype: str, thinking: bool | int = False) -> None:
        self.name = name
        self.thinking = thinking
        chat = ChatFormat(name, revision, bool(thinking))
        self.chat = chat
        if getattr(chat.config, "dense_act_fn", None) == "gelu_new":
            chat.config.dense_act_fn = "gelu_pytorch_tanh"  # the same function in one kernel
        if thinking and chat.thought == "closed":
            raise InputError(f"The chat template of {name} lets it think in no reply. Leave thinking out.")
        kind = AutoModelForSeq2SeqLM if chat.seq2seq else AutoModelForCausalLM
        options = {"config": chat.config, "dtype": getattr(torch, dtype), "output_loading_info": True}
        self.network, loading = _hub.load(kind, name, revision, **options)
        _hub.refuse_missing(name, loading["missing_keys"])
        self.network.to(_hub.device()).eval()
        self.parameters = self.network.num_parameters()
        self.pad = chat.ends[0] if chat.tokenizer.pad_token_id is None else chat.tokenizer.pad_token_id
        # A checkpoint's own sampling defaults would change replies without showing in the cache key.
        self.network.generation_config = GenerationConfig(
            eos_token_id=chat.ends, pad_token_id=self.pad, decoder_start_token_id=chat.start, use_cache=True
        )
        self._reach = _prefixes.reach(self.network)
        self._thought_tokens = thinking_tokens(thinking)
        if thinking is True:
            self._thought_tokens = int(min(self._thought_tokens, chat.limit / 2))

    def plan(self, calls: Sequence[Any]) -> tuple[list[list[int]], dict[int, CallError]]:
        """The batches, as positions, and the calls that cannot be made."""
        prompts = list(map(self._prompt, calls))
        refused = {}
        alike: dict[tuple[type, int, bool], list[int]] = defaultdict(list)
        for index, (call, prompt) in enumerate(zip(calls, prompts, strict=True)):
            if not prompt or len(prompt) + self._longest_reply(call) > self.chat.limit:
                refused[index] = CallError(
                    f"A prompt of {len(prompt)} tokens and its reply do not fit {self.name} ({self.chat.limit})."
                )
                continue
            as_tree = isinstance(call, Choose) and not self.thinking and len(prompt) < self._reach
            alike[_kind(call), getattr(call, "max_tokens", 0), as_tree].append(index)
        batches = []
        for (kind, _, as_tree), group in alike.items():
            if as_tree:
                extra = [len(calls[index].choices) for index in group]
                tokens = 512 if _hub.device() == "cpu" else 4096
                places = _prefixes.batches([prompts[index] for index in group], extra, tokens)
            else:
                # Long thoughts need memory, so they make batches smaller.
                sizes = [len(prompts[index]) + self._thought_tokens // 16 for index in group]
                places = _hub.batches(sizes, 2048 if kind is Generate else 1024)
            batches += [[group[place] for place in batch] for batch in places]
        return batches, refused

    def _longest_reply(self, call: Any) -> int:
        """The most tokens that may follow the prompt."""
        if isinstance(call, Generate):
            size = call.max_tokens + len(self._opening(call))
        elif isinstance(call, Choose) and not self.chat.seq2seq:
            size = max(len(self.chat.encode(f"{_OPENING} {choice}")) for choice in call.choices)
        else:
            return 1
        return size + (self._thought_tokens + len(self._closing) if self.thinking else 0)

    def run(self, batches: Iterable[Sequence[Any]]) -> Iterator[list[Reply]]:
        """The replies to each batch of calls of one kind."""
        choose = self._choose_seq2seq if self.chat.seq2seq else self._choose
        works: dict[type, Any] = {Generate: self._generate, Choose: choose, Read: self._read}
        for calls in batches:
            began = time.perf_counter()
            kind = _kind(calls[0])
            prompts = list(map(self._prompt, calls))
            with torch.inference_mode(), _hub.attention():
                if self.thinking and kind is not Read:
                    replies = self._think_first(works[kind], calls, prompts)
                else:
                    replies = works[kind](calls, prompts)
            pace = (time.perf_counter() - began) / sum(reply.tokens for reply in replies)
            yield [reply._replace(seconds=pace * reply.tokens) for reply in replies]

    def _prompt(self, call: Call) -> Ids:
        return self.chat.prompt(call) + self._thought_prefix

    @cached_property
    def _closing(self) -> Ids:
        return self.chat.encode("\n</think>\n\n")

    @cached_property
    def _thought_prefix(self) -> Ids:
        """What follows the template, so that a thought is open if it is wanted, and over if it is not."""
        chat = self.chat
        if not chat.thinks or chat.thought == "closed":
            return []
        opening = [] if chat.thought == "open" else chat.encode("<think>\n")
        if self.thinking:
            return opening
        if opening:  # many models have the token, and never write it
            with torch.inference_mode():
                (logits,) = self._next_token([chat.prompt(Generate("What is 17 times 23?"))], [[()]])
            if logits.argmax() != chat.tokenizer.convert_tokens_to_ids("<think>"):
                return []
        return opening + self._closing

    def _think_first(self, work: Any, calls: Sequence[Any], prompts: Sequence[Ids]) -> list[Reply]:
        """A thought is closed for the model when its budget is spent. With no budget, an endless one is a cut reply."""
        stops = [self.chat.tokenizer.convert_tokens_to_ids("</think>"), *self.chat.ends]
        drafts = [call if isinstance(call, Generate) else Generate(call.prompt) for call in calls]
        drafts = [draft._replace(max_tokens=self._thought_tokens, sample=f"{draft.sample}/thought") for draft in drafts]
        drafts = [draft._replace(form=None) for draft in drafts]
        thoughts = self._write(drafts, prompts, stops)
        longer = []
        for prompt, thought in zip(prompts, thoughts, strict=True):
            if thought[-1] in stops:
                longer.append(prompt + thought[:-1] + self._closing[1:])
            else:
                longer.append(prompt + thought + self._closing)
        replies = []
        for reply, prompt, thought in zip(work(calls, longer), prompts, thoughts, strict=True):
            if self.thinking is True and thought[-1] not in stops:
                replies.append(Reply("", tokens=len(prompt) + len(thought), cut=True, written=len(thought)))
            else:
                replies.append(reply._replace(written=reply.written + len(thought)))
        return replies

    def _read(self, calls: Sequence[Read], prompts: Sequence[Ids]) -> list[Reply]:
        inputs = self._padded(prompts, left=False)
        body = self.network.get_encoder() if self.chat.seq2seq else self.network.base_model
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
        replies = self._weigh(calls, prompts, "" if self.chat.templated else " ")
        # A chat model may want to answer in a whole sentence. Then its reply is begun for it.
        wordy = [at for at, reply in enumerate(replies) if not reply.probabilities]
        if wordy and self.chat.templated:
            opening = self.chat.encode(_OPENING)
            again = self._weigh([calls[at] for at in wordy], [prompts[at] + opening for at in wordy], " ")
            for at, reply in zip(wordy, again, strict=True):
                replies[at] = reply
        return replies

    def _weigh(self, calls: Sequence[Choose], prompts: Sequence[Ids], space: str) -> list[Reply]:
        """Each choice's probability as the start of the reply, over all its spellings."""
        stops = [token for mark in ".,\n" for token in self.chat.encode(f"a{mark}")[1:2]]  # as they follow a word
        spelled = [Spellings(call.choices, self.chat.encode, space, (self.chat.end, *stops)) for call in calls]
        reads = [tokens for spellings in spelled for tokens in spellings.reads.values()]
        rows = [row for row, tokens in enumerate(reads) for _ in tokens]
        columns = [token for tokens in reads for token in tokens]
        logits = self._next_token(prompts, [list(spellings.reads) for spellings in spelled])
        logprobs = iter(logits.float().log_softmax(-1)[rows, columns].tolist())
        replies = []
        for call, prompt, spellings in zip(calls, prompts, spelled, strict=True):
            read = {}
            for begun, tokens in spellings.reads.items():
                read[begun] = {token: math.exp(next(logprobs)) for token in tokens}
            reply = chosen(call, spellings.chances(read))
            size = len(spellings.exact[call.choices.index(reply.text)]) if reply.text else 0
            replies.append(reply._replace(tokens=len(prompt) + size))
        return replies

    def _next_token(self, prompts: Sequence[Ids], endings: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        """A causal model's logits for the token that follows each prompt with each of its endings."""
        branches = [(row, *ending) for row, its_endings in enumerate(endings) for ending in its_endings]
        texts = [prompts[row] + ending for row, *ending in branches]
        if max(map(len, texts)) <= self._reach:
            return _prefixes.next_token(self.network, texts)
        return _prefixes.after_prompts(self.network, prompts, branches)

    def _choose_seq2seq(self, calls: Sequence[Choose], prompts: Sequence[Ids]) -> list[Reply]:
        """Decoding is held to the choices, as they are written and with the end token."""
        options = [[(*self.chat.encode(choice), self.chat.end) for choice in call.choices] for call in calls]
        # The model is read only where the choices part ways. For letters, or yes and no, that is once.
        forks = {(i, begun): tokens for i, choices in enumerate(options) for begun, tokens in _forks(choices).items()}
        logits = self._next_in_reply(prompts, list(forks))
        chances = {}
        for (fork, tokens), row in zip(forks.items(), logits.cpu(), strict=True):
            chances[fork] = dict(zip(tokens, row[tokens].double().softmax(0).tolist(), strict=True))
        replies = []
        for i, (call, choices) in enumerate(zip(calls, options, strict=True)):
            shares = []
            for ids in choices:
                steps = [chances[i, ids[:at]][token] for at, token in enumerate(ids) if (i, ids[:at]) in forks]
                # Choices that the tokenizer cannot tell apart share their chance.
                shares.append(math.prod(steps) / choices.count(ids))
            best = max(range(len(shares)), key=shares.__getitem__)
            replies.append(Reply(call.choices[best], tuple(shares), len(prompts[i]) + len(choices[best]) - 1))
        return replies

    def _next_in_reply(self, prompts: Sequence[Ids], replies: Sequence[tuple[int, Tokens]]) -> torch.Tensor:
        """A seq2seq model's logits for the token that follows each begun reply, which names its prompt by position."""
        inputs = self._padded(prompts, left=False)
        rows = [row for row, _ in replies]
        begun = self._padded([[self.chat.start, *tokens] for _, tokens in replies], left=False)
        encoded = self.network.get_encoder()(**inputs).last_hidden_state
        output = self.network(
            encoder_outputs=(encoded[rows],),
            attention_mask=inputs["attention_mask"][rows],
            decoder_input_ids=begun["input_ids"],
            use_cache=False,
        )
        return output.logits[range(len(replies)), [len(tokens) for _, tokens in replies]]

    def _generate(self, calls: Sequence[Generate], prompts: Sequence[Ids]) -> list[Reply]:
        openings = list(map(self._opening, calls))
        begun = [prompt + opening for prompt, opening in zip(prompts, openings, strict=True)]
        replies = []
        for prompt, opening, ids in zip(prompts, openings, self._write(calls, begun, self.chat.ends), strict=True):
            cut = ids[-1] not in self.chat.ends
            text = self.chat.reply(opening + (ids if cut else ids[:-1]), prompt)
            replies.append(Reply(text, tokens=len(prompt) + len(opening) + len(ids), cut=cut, written=len(ids)))
        return replies

    def _opening(self, call: Generate) -> Ids:
        """A causal model's reply is begun for it, if it is held to a form."""
        if call.form is None or self.chat.seq2seq:
            return []
        return self.chat.encode(_OPENING if self.chat.templated else f"\n{_OPENING}")

    def _held_to(self, answers: Sequence[str]) -> dict[Tokens, Ids]:
        """Each start of a reply that gives one of the answers, with the tokens that may follow it."""
        space = "" if self.chat.seq2seq else " "
        spellings = [*answers, *(f"({answer})" for answer in answers if len(answer) == 1)]
        return continuations((*self.chat.encode(space + text), self.chat.end) for text in spellings)

    def _write(self, calls: Sequence[Generate], prompts: Sequence[Ids], stops: Ids) -> list[Ids]:
        """What follows each prompt, up to and with the first of `stops`."""
        # Gumbel noise from a generator of each call's own, so that its draw does not depend on the batch.
        device = self.network.device if self.network.device.type == "cuda" else "cpu"
        draws = [torch.Generator(device).manual_seed(int(digest(c.prompt, c.sample)[:15], 16)) for c in calls]

        max_tokens = calls[0].max_tokens
        inputs = self._inputs(prompts, max_tokens)
        given = 1 if self.chat.seq2seq else inputs["input_ids"].shape[1]
        held = [self._held_to(call.form or ()) for call in calls]

        def sample(so_far: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            for ids, row, call, draw, allowed in zip(so_far, scores, calls, draws, held, strict=True):
                if call.temperature:
                    noise = -torch.empty(len(row), device=device).exponential_(generator=draw).log()
                    row += call.temperature * noise.to(row.device)
                if allowed:
                    tokens = allowed.get(tuple(ids[given:].tolist()), [self.chat.end])
                    kept = row[tokens]
                    row.fill_(-math.inf)
                    row[tokens] = kept
            return scores

        output = self.network.generate(
            **inputs, max_new_tokens=max_tokens, do_sample=False, logits_processor=[sample], eos_token_id=stops
        )
        return [_up_to(ids, stops) for ids in output[:, given:].tolist()]

    def _inputs(self, prompts: Sequence[Ids], max_tokens: int) -> dict[str, Any]:
        """The start that all prompts share is read once. The padding then goes between it and the rest."""
        shared = _prefixes.shared_length([prompt[:-1] for prompt in prompts])
        if len(prompts) == 1 or not shared or max(map(len, prompts)) + max_tokens > self._reach:
            return self._padded(prompts, left=not self.chat.seq2seq)
        start = self._padded([prompt[:shared] for prompt in prompts], left=True)
        rest = self._padded([prompt[shared:] for prompt in prompts], left=True)
        cache = _prefixes.read_once(self.network, prompts[0][:shared], len(prompts))
        return {name: torch.cat([start[name], rest[name]], 1) for name in start} | cache


def _kind(call: Call) -> type:
    return Choose if isinstance(call, Choose) else type(call)


def _up_to(ids: Ids, stops: Ids) -> Ids:
    for at, token in enumerate(ids):
        if token in stops:
            return ids[: at + 1]
    return ids


def _forks(choices: Sequence[Tokens]) -> dict[Tokens, Ids]:
    """Each start that two choices share, with the tokens by which they go on."""
    found = continuations(choices)
    return {begun: tokens for begun, tokens in found.items() if len(tokens) > 1} or {(): found[()]}
