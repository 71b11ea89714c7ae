"""How a local model is spoken to: its chat template, its special tokens, and the ways it may spell a choice."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from jinja2 import TemplateError
from transformers import AutoConfig, AutoTokenizer, GenerationConfig

from .._util.errors import InputError
from .._util.speech import holds_thought, spoken
from . import _hub
from ._calls import Call, turns

Ids = list[int]
Tokens = tuple[int, ...]
Turn = dict[str, str]
_TODAY = datetime(2025, 7, 1)  # for templates that tell the date, so that a prompt is the same on every day
_SEAM = "\ud800"  # no text holds it, as `turns` replaces half of a surrogate pair
_MARK = "Zebrafish"  # a text that is easy to find again in a rendered template
_END = -1  # stands for whatever ends a choice
_ALWAYS_READ = 2  # tokens. One is too few: the "The" of "The Nile" also begins "The answer is".


def with_fixed_date(template: str) -> str:
    """The template, with a macro that hides transformers' `strftime_now`, since that reads the clock."""
    if "strftime_now" not in template:
        return template
    codes = {f"%{code}": _TODAY.strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"} | {"%-d": "1", "%F": "2025-07-01"}
    filled = "".join(f" | replace('{code}', '{text}')" for code, text in codes.items())
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro %}\n" + template


class ChatFormat:
    """A model's tokenizer and chat template. No weights are loaded."""

    def __init__(self, name: str, revision: str, thinking: bool = False) -> None:
        self.name = name
        self._thinking = thinking
        self.config = _hub.load(AutoConfig, name, revision)
        self.tokenizer = _hub.load(AutoTokenizer, name, revision)
        try:
            shipped = _hub.load(GenerationConfig, name, revision)
        except InputError:
            shipped = GenerationConfig.from_model_config(self.config)
        self.seq2seq = self.config.is_encoder_decoder
        self.start = shipped.decoder_start_token_id
        self.templated = bool(self.tokenizer.chat_template)
        self.template = str(self.tokenizer.chat_template)
        text_config = self.config if self.seq2seq else self.config.get_text_config()
        self.multimodal = text_config is not self.config
        self.limit = getattr(text_config, "max_position_embeddings", None) or float("inf")

        added = self.tokenizer.added_tokens_decoder
        self._controls = {
            token.content: at for at, token in added.items() if token.special or re.search("think|tool_", token.content)
        }
        starts = "|".join(re.escape(text) for text in self._controls if len(text) > 1)
        if self.seq2seq or not starts:
            starts = "(?!)"  # matches nothing
        self.control = re.compile(f"(?=(?:{starts}))(.)", re.DOTALL)
        """Finds the first character of a control token."""
        self.thinks = self.templated and {"<think>", "</think>"} <= self._controls.keys()
        self._special = [token.content for token in added.values() if token.special]
        self._layout = getattr(self.tokenizer, "response_template", None)
        tags = (text for text in self._special if holds_thought(text) or "channel" in text)
        self.marks_thoughts = not self.seq2seq and bool(self._layout or any(tags))
        """Whether a thought is known by special tokens, which plain decoding would drop."""
        if thinking and not self.thinks:
            raise InputError(f"{name} has no <think> and </think> tokens, so it cannot think. Leave thinking out.")

        ends = self.tokenizer.eos_token_id if shipped.eos_token_id is None else shipped.eos_token_id
        self.listed_ends = ends if isinstance(ends, list) else [ends]
        self.end = self._end_of_turn(self.listed_ends)
        self.ends = list(dict.fromkeys([*self.listed_ends, self.end]))

    def encode(self, text: str) -> Ids:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def prompt(self, call: Call) -> Ids:
        """A control token in a text is encoded in two pieces, so that it stays text."""
        said = [turn | {"content": self.control.sub(rf"\1{_SEAM}", turn["content"])} for turn in turns(call)]
        if not self.templated:
            text = "\n\n".join(turn["content"] for turn in said)
        else:
            if said[0]["role"] == "system" and not self.takes_system:
                said[:2] = [said[1] | {"content": f"{said[0]['content']}\n\n{said[1]['content']}"}]
            text = self._render(said)
        first, *rest = text.split(_SEAM)
        ids = self.tokenizer.encode(first, add_special_tokens=not self.templated, verbose=False)
        return ids + [token for piece in rest for token in self.encode(piece)]

    def reply(self, ids: Ids, prompt: Ids) -> str:
        """The text of what the model wrote, without any thought that the tokenizer marks."""
        if not self.marks_thoughts:
            return self.tokenizer.decode(ids, skip_special_tokens=True).strip()
        if self._layout:
            # An agent's tool calls are read from its text, so they stay in it.
            fields = {name: field for name, field in self._layout["fields"].items() if name != "tool_calls"}
            parsed = self.tokenizer.parse_response(ids, self._layout | {"fields": fields}, prefix=prompt)
            text = parsed.get("content") or ""
        else:
            text = spoken(self.tokenizer.decode(ids))
        return re.sub("|".join(map(re.escape, self._special)), "", text).strip()

    @cached_property
    def thought(self) -> str:
        """What the template does about a thought: it leaves it "open" or "closed", or "" if it does nothing."""
        tail = self._render([{"role": "user", "content": _MARK}]).rpartition(_MARK)[2] if self.thinks else ""
        if "</think>" in tail:
            return "closed"
        return "open" if "<think>" in tail else ""

    def _render(self, said: list[Turn], reply: bool = True) -> str:
        return self.tokenizer.apply_chat_template(
            said,
            add_generation_prompt=reply,
            tokenize=False,
            enable_thinking=self._thinking,
            chat_template=with_fixed_date(self.tokenizer.get_chat_template()),
        )

    @cached_property
    def takes_system(self) -> bool:
        """Some templates refuse a system turn, and some drop it."""
        try:
            text = self._render([{"role": "system", "content": _MARK}, {"role": "user", "content": "Hello"}])
        except TemplateError:
            return False
        return _MARK in text and "Hello" in text

    def _end_of_turn(self, listed: Ids) -> int:
        """The token with which the template ends a reply."""
        if not self.templated:
            return listed[0]
        text = self._render([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": _MARK}], False)
        after = self.encode(text.partition(_MARK)[2])
        return next((token for token in after if token in listed or token in self._controls.values()), listed[0])


class Spellings:
    """The ways in which a causal model may write each choice, and the probability that it gives to them.

    A spelling is read at its first tokens, and wherever it parts from another. The rest is taken to follow.
    `space` goes before a choice. `ends` are the tokens that may end one, which tell "12" from "121".
    """

    def __init__(self, choices: Sequence[str], encode: Callable[[str], Ids], space: str, ends: Tokens) -> None:
        self.exact = [tuple(encode(space + choice)) for choice in choices]
        self._spellings = []
        for choice, exact in zip(choices, self.exact, strict=True):
            others = set(_other_spellings(choice, encode, space)) - set(self.exact)
            self._spellings.append([(*ids, _END) for ids in [exact, *sorted(others)]])
        self._owners = Counter(ids for spellings in self._spellings for ids in spellings)
        self._next = continuations(self._owners)
        self._ends = set(ends)
        self.reads: dict[Tokens, Ids] = {}
        """Each begun reply after which the model is read, with the tokens whose probability is needed."""
        for begun, tokens in self._next.items():
            if len(tokens) > 1 or (len(begun) < _ALWAYS_READ and tokens != [_END]):
                self.reads[begun] = sorted({*tokens, *ends} - {_END})

    def chances(self, read: Mapping[Tokens, Mapping[int, float]]) -> list[float]:
        """The probability of each choice, from those of the tokens in `reads`."""

        def of_token(begun: Tokens, token: int) -> float:
            if begun not in self.reads:
                return 1.0
            if token == _END:
                return math.fsum(read[begun][end] for end in self._ends.difference(self._next[begun]))
            return read[begun][token]

        def of_spelling(ids: Tokens) -> float:
            chance = math.prod(of_token(ids[:at], token) for at, token in enumerate(ids))
            return chance / self._owners[ids]  # choices that the tokenizer cannot tell apart share it

        return [math.fsum(map(of_spelling, spellings)) for spellings in self._spellings]


def _other_spellings(choice: str, encode: Callable[[str], Ids], space: str) -> Iterable[Tokens]:
    if len(choice) == 1:  # "a" is no spelling of the letter A
        capital = choice
        cases = {choice}
        marks = ["**", "("]
    else:
        capital = choice[0].upper() + choice[1:]
        cases = {choice, capital, choice.lower(), choice.upper()}
        marks = ["**"]
    yield tuple(encode(space + capital))
    for case in cases:
        for ids in (encode(case), encode(" " + case)):
            if len(ids) == 1:
                yield tuple(ids)
    if not space:  # some tokenizers put a space before a text, and a model writes none after a line break
        lead = encode("\n")
        ids = encode("\n" + capital)
        if ids[: len(lead)] == lead and ids[len(lead) :]:
            yield tuple(ids[len(lead) :])
    for mark in marks:
        ids = encode(space + mark + capital)
        if len(ids) <= _ALWAYS_READ:
            yield tuple(ids)


def continuations(spellings: Iterable[Tokens]) -> dict[Tokens, list[int]]:
    """Each start of a spelling, with the tokens by which spellings go on from it."""
    found: dict[Tokens, set[int]] = defaultdict(set)
    for ids in spellings:
        for at, token in enumerate(ids):
            found[ids[:at]].add(token)
    return {begun: sorted(tokens) for begun, tokens in found.items()}
