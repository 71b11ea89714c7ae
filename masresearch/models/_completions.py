"""The chat API's side of a call: what is sent, and how the answer is read."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from string import ascii_uppercase
from typing import Any

from .._util.choices import chosen_label, chosen_option
from .._util.errors import InputError
from .._util.seeds import digest
from .._util.speech import holds_thought, spoken
from ._calls import Call, CallError, Choose, Generate, Reply, WithTools, chosen, thinking_tokens, turns, whole

_TOP = 20  # the most alternatives that OpenAI returns
_OPENS_THOUGHT = re.compile(r"(?i)\s*(<think|<\|channel|<\|begin_of_thought|\[think)")


class NoLogprobs(Exception):
    """A reply has text, and none of the logprobs that were asked for."""


def request(
    call: Choose | Generate,
    logprobs: bool,
    thinking: bool | int | None,
    options: Mapping[str, Any],
    again: bool = False,
) -> dict[str, Any]:
    """The body of a request, but for the model's name. A choice that is asked for `again` is held to its labels."""
    body: dict[str, Any]
    if isinstance(call, Generate):
        prompt = call.prompt
        body = {"max_tokens": call.max_tokens, "temperature": call.temperature}
        if call.temperature:
            body["seed"] = int(digest(call.prompt, call.sample)[:7], 16)
        if call.form is not None:
            body["response_format"] = _structure(call.form)
    else:
        prompt, labels = _labelled(call)
        body = {"max_tokens": 1 if logprobs and not thinking else 16, "temperature": 0}
        if again:
            body.update(max_tokens=64, response_format=_structure(labels))
        if logprobs:
            body.update(logprobs=True, top_logprobs=_TOP)
    body["max_tokens"] += thinking_tokens(thinking)
    if options.get("max_completion_tokens") is not None:
        del body["max_tokens"]
    body.update(_thinking_fields(thinking))
    for name, value in options.items():
        if isinstance(value, Mapping) and isinstance(body.get(name), Mapping):
            value = {**body[name], **value}
        body[name] = value
    if not body.get("logprobs"):
        body["top_logprobs"] = None  # OpenAI refuses it alone
    kept = {name: value for name, value in body.items() if value is not None}
    if isinstance(call, WithTools):
        return {**json.loads(prompt), **kept}
    return {"messages": turns(call._replace(prompt=prompt)), **kept}


def _structure(answers: Sequence[str]) -> dict[str, Any]:
    answer = {"type": "string", "enum": list(answers)} if answers else {"type": "string"}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"], "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}


def _thinking_fields(thinking: bool | int | None) -> dict[str, Any]:
    """Servers share no name for this. Each of those named here ignores the others' fields."""
    if thinking is None:
        return {}
    fields: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": bool(thinking)}}  # vLLM, llama.cpp
    if thinking is False:
        return fields | {"reasoning_effort": "none"}  # Ollama, OpenRouter
    if thinking is True:
        return fields | {"reasoning": {"enabled": True}}  # OpenRouter
    return fields | {
        "thinking_token_budget": thinking,  # vLLM
        "thinking_budget_tokens": thinking,  # llama.cpp
        "reasoning": {"max_tokens": thinking},  # OpenRouter
    }


def read(call: Choose | Generate, completion: Mapping[str, Any], logprobs: bool) -> Reply:
    choice = completion["choices"][0]
    text = _text(choice["message"])
    cut = choice.get("finish_reason") == "length"
    if isinstance(call, WithTools):
        calls = choice["message"].get("tool_calls") or ()
        message = {"text": spoken(text).strip(), "calls": [each["function"] for each in calls]}
        if calls and calls[0].get("extra_content"):
            message["signature"] = calls[0]["extra_content"]
        # With no "<" in it, nothing in the JSON is taken for the tag of a thought.
        return Reply(json.dumps(message).replace("<", "\\u003c"), cut=cut)
    if isinstance(call, Generate):
        return Reply(text, cut=cut)
    if choice["message"].get("refusal"):
        raise CallError(f"it refused to choose: {choice['message']['refusal']}")
    labels = _labelled(call)[1]
    answer = spoken(text).strip()
    if not answer and thought(completion):
        return Reply("", cut=cut)
    if logprobs:
        tokens = (choice.get("logprobs") or {}).get("content")
        if not tokens and not text:
            return Reply("")
        top = tokens and tokens[_deciding_token(answer, labels, tokens)].get("top_logprobs")
        if not top:
            raise NoLogprobs
        scored = [each for each in top if each["logprob"] is not None]
        said = [(each["token"].strip(' \n(*_`":'), math.exp(each["logprob"])) for each in scored]
    else:
        # An option's text names it too, unless it could be taken for a label.
        options = labels if any(re.fullmatch("[A-Za-z]", each) for each in call.choices) else call.choices
        index = chosen_option(answer, options)
        said = [] if index is None else [(labels[index], 1.0)]
    chances = [math.fsum(chance for token, chance in said if _spells(token, label)) for label in labels]
    return chosen(call, chances)


def thought(completion: Mapping[str, Any]) -> bool:
    """Whether the model thought, in its text or apart from it."""
    choice = completion["choices"][0]
    usage = completion.get("usage") or {}
    message = choice["message"]
    tokens = (choice.get("logprobs") or {}).get("content")
    if str(message.get("reasoning_content") or message.get("reasoning") or "").strip():
        return True
    if (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"):
        return True
    if tokens_written(usage) > (usage.get("completion_tokens") or 0):
        return True
    text = _text(message)
    return holds_thought(text) or bool(_OPENS_THOUGHT.match(tokens[0]["token"] if tokens else text))


def is_empty(completion: Mapping[str, Any]) -> bool:
    """Whether nothing was said, and not for lack of tokens. A choice's one token may be a blank or open a thought."""
    choice = completion["choices"][0]
    message = choice["message"]
    if spoken(_text(message)).strip() or message.get("tool_calls"):
        return False
    wrote = tokens_written(completion.get("usage") or {}) or (choice.get("logprobs") or {}).get("content")
    return not (choice.get("finish_reason") == "length" and (wrote or thought(completion)))


def tokens_written(usage: Mapping[str, Any]) -> int:
    """With the thought, which Gemini counts only in the total."""
    beyond_prompt = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or math.inf)
    return int(max(usage.get("completion_tokens") or 0, beyond_prompt))


def read_too_little(call: Call, tokens_read: int) -> bool:
    """Whether the server surely read only a part of the prompt, as a word takes at least one token."""
    return 256 <= tokens_read < sum(len(turn["content"].split()) for turn in turns(call))


def is_ollamas_limit(tokens_read: int) -> bool:
    """Ollama cuts a prompt to its context, or to half of that and a few tokens. A context is a round number."""
    return tokens_read >= 1000 and any((tokens_read + 1) % step <= 4 for step in (250, 256))


def lengthened(body: Mapping[str, Any]) -> dict[str, Any]:
    """The request with a longer prompt, for one token of reply."""
    *earlier, last = body["messages"]
    return {**body, "messages": [*earlier, last | {"content": last["content"] + " a" * 16}], "max_tokens": 1}


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return whole(content).strip()


def _deciding_token(answer: str, labels: Sequence[str], tokens: Sequence[Mapping[str, Any]]) -> int:
    """The place of the token at which the choice is made. Some servers list the tokens of the thought before it."""
    texts = [token["token"] for token in tokens]
    if re.fullmatch("<.+>", texts[-1]):  # the end of the turn
        texts.pop()
    start = "".join(texts).rfind(answer)
    if len(tokens) == 1 or start < 0 or not answer:
        return 0
    word = chosen_label(answer, labels) or re.search(r"(\w+)", answer)
    return bisect_right(list(accumulate(map(len, texts))), start + (word.start(1) if word else 0))


def _labelled(call: Choose) -> tuple[str, Sequence[str]]:
    """The prompt, which asks for a label that takes one token, and the labels."""
    if all(re.fullmatch(r"[A-Z]|yes|no", choice) for choice in call.choices):
        return f"{call.prompt}\nReply with only one of: {', '.join(call.choices)}.", call.choices
    if len(call.choices) > len(ascii_uppercase):
        raise InputError(f"A served model can choose among 26 choices, not {len(call.choices)}.")
    letters = ascii_uppercase[: len(call.choices)]
    listed = "".join(f"\n{letter}. {choice}" for letter, choice in zip(letters, call.choices, strict=True))
    return f"{call.prompt.removesuffix('Answer:').rstrip()}{listed}\nReply with only the letter.", letters


def _spells(token: str, label: str) -> bool:
    return token == label if len(label) == 1 else token.lower() == label
