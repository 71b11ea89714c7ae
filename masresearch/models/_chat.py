"""How a local model is spoken to: its tokenizer, its chat template and its special tokens. No weights are loaded."""

import re
from datetime import datetime
from functools import cached_property

from jinja2 import TemplateError
from transformers import AutoConfig, AutoTokenizer, GenerationConfig

from .._util.errors import InputError
from . import _hub
from ._calls import Call, turns

Ids = list[int]
Turn = dict[str, str]
_TODAY = datetime(2025, 7, 1)  # for templates that tell the date, so that a prompt is the same on every day
_SEAM = "\ud800"  # no text holds it, as `turns` replaces half of a surrogate pair
_MARK = "Zebrafish"


def with_fixed_date(template: str) -> str:
    """A template takes no function from us, so a macro hides the one that reads the clock."""
    if "strftime_now" not in template:
        return template
    codes = {f"%{code}": _TODAY.strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"} | {"%-d": "1", "%F": "2025-07-01"}
    filled = "".join(f" | replace('{code}', '{text}')" for code, text in codes.items())
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro %}\n" + template


class Chat:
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
        text_config = self.config if self.seq2seq else self.config.get_text_config()
        self.limit = getattr(text_config, "max_position_embeddings", None) or float("inf")

        added = {token.content: (at, token.special) for at, token in self.tokenizer.added_tokens_decoder.items()}
        self._controls = {
            text: at for text, (at, special) in added.items() if special or re.search("think|tool_", text)
        }
        starts = "|".join(re.escape(text) for text in self._controls if len(text) > 1)
        self._control = re.compile(f"(?=(?:{starts}))(.)" if starts and not self.seq2seq else "(?!)(.)", re.DOTALL)
        self.thinks = self.templated and {"<think>", "</think>"} <= added.keys()
        if thinking and not self.thinks:
            raise InputError(f"{name} has no <think> and </think> tokens, so it cannot think. Leave thinking out.")

        ends = self.tokenizer.eos_token_id if shipped.eos_token_id is None else shipped.eos_token_id
        listed = ends if isinstance(ends, list) else [ends]
        self.end = self._end_of_turn(listed)
        self.ends = list(dict.fromkeys([*listed, self.end]))
        template = str(self.tokenizer.chat_template)
        self._mended = not self.seq2seq and (
            self.thinks
            or "enable_thinking" in template
            or "strftime_now" in template
            or self.end not in listed
            or text_config is not self.config
        )

    def encode(self, text: str) -> Ids:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def prompt(self, call: Call) -> Ids:
        """A control token in a text is encoded in two pieces, so that it stays text."""
        said = [turn | {"content": self._control.sub(rf"\1{_SEAM}", turn["content"])} for turn in turns(call)]
        if not self.templated:
            text = "\n\n".join(turn["content"] for turn in said)
        else:
            if said[0]["role"] == "system" and not self._takes_system:
                said[:2] = [said[1] | {"content": f"{said[0]['content']}\n\n{said[1]['content']}"}]
            text = self._render(said)
        first, *rest = text.split(_SEAM)
        ids = self.tokenizer.encode(first, add_special_tokens=not self.templated, verbose=False)
        return ids + [token for piece in rest for token in self.encode(piece)]

    def mended(self, call: Call) -> bool:
        """Whether version 0.1.0 put this call to the model in another way."""
        said = turns(call)
        if self._mended or any(self._control.search(turn["content"]) for turn in said):
            return True
        return self.templated and said[0]["role"] == "system" and not self._takes_system

    @cached_property
    def thought(self) -> str:
        """What the template does about a thought: it leaves it "open" or "closed", or "" if it does nothing."""
        tail = self._render([{"role": "user", "content": _MARK}]).rpartition(_MARK)[2] if self.thinks else ""
        return "closed" if "</think>" in tail else "open" if "<think>" in tail else ""

    def _render(self, said: list[Turn], reply: bool = True) -> str:
        return self.tokenizer.apply_chat_template(
            said,
            add_generation_prompt=reply,
            tokenize=False,
            enable_thinking=self._thinking,
            chat_template=with_fixed_date(self.tokenizer.get_chat_template()),
        )

    @cached_property
    def _takes_system(self) -> bool:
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
