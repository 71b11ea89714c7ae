"""The OpenAI Agents SDK: `protect(agent, guard)`.

The SDK's own guardrails see only a run's first input and last output, and race the model. So the model of each
turn is wrapped, and each tool gets a pair of guardrails, those from MCP servers too.
"""

import copy
import json
from collections.abc import AsyncIterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from .._util.errors import InputError
from ._adapter import Interceptor, changed, content_of, free_text, needs, paragraphs, refuse, replacement
from ._event import Verdict, Withheld
from ._guard import Guard
from ._history import CALL, REPLY, RESULT, THOUGHT, TURN, UNKNOWN, History, Piece, conversation_of
from ._payload import arguments

with needs("openai-agents"):
    import agents
    from agents.run_internal import run_loop
    from openai.types import responses

__all__ = ["protect"]


@dataclass
class _Run:
    id: str = field(default_factory=lambda: uuid4().hex)
    conversation: str = ""

    def intercept(self, agent: Any, config: Any, history: Sequence[Sequence[Piece]] = ()) -> Interceptor:
        if not self.conversation:
            group = getattr(config, "group_id", None) or getattr(agents.get_current_trace(), "group_id", None)
            self.conversation = group or conversation_of(agent._guard, history)
        return Interceptor(agent._guard, agent.name, self.conversation)


_RUN: ContextVar[_Run] = ContextVar("run")
_RUNS = WeakKeyDictionary[Any, _Run]()
_sdk_model = run_loop.get_model
_OPAQUE = ("id", "call_id", "type", "status", "encrypted_content", "provider_data")
_OWN_HISTORY = "Pass a session, or the last result's to_input_list()."
_NO_ID = "__fake_id__"  # tells the SDK that no server holds a message
_MODEL_ARGUMENTS = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")


def protect(agent: Any, guard: Guard, provider: Any = None) -> Any:
    """Guard this agent in place, with all that it hands off to or uses as tools. Their names are their identities.

    Args:
        agent: The first agent of a run.
        guard: The guard.
        provider: Resolves models that agents give by name, in place of `RunConfig.model_provider`.

    Returns:
        The same agent.
    """
    if not isinstance(agent, agents.Agent):
        raise InputError(f"The guard cannot check a {type(agent).__name__}. It protects only an Agent.")
    run_loop.get_model = _model_of_turn
    if getattr(agent, "_guard", guard) is not guard:
        raise InputError(f"{agent.name} is already protected by another guard.")
    if not hasattr(agent, "_guard"):
        # It gets a subclass, since `clone` keeps only an agent's class and fields.
        agent.__class__ = _guarded_class(agent.__class__, guard, provider)
        _protect_targets(agent, guard, provider)
    return agent


def _model_of_turn(agent: Any, config: Any) -> Any:
    """Stands in for the SDK's choice of a model, the one place that sees a run's own model as well as the agent's."""
    if not hasattr(agent, "_guard"):
        return _sdk_model(agent, config)
    if agent._provider:
        config = replace(config, model_provider=agent._provider)
    return _GuardedModel(_sdk_model(agent, config), agent, config)


def _protect_targets(agent: Any, guard: Guard, provider: Any) -> None:
    """Guard the targets of its hand-offs now, since a resumed run may start at any of them."""
    for target in agent.handoffs:
        if isinstance(target, agents.Agent):
            protect(target, guard, provider)
        elif not hasattr(target.on_invoke_handoff, "_guard"):
            target.on_invoke_handoff = _protecting(target.on_invoke_handoff, guard, provider)
            known = target._agent_ref and target._agent_ref()
            if known:
                protect(known, guard, provider)


@cache
def _guarded_class(kind: Any, guard: Guard, provider: Any) -> type:
    async def get_all_tools(self: Any, context: Any) -> list[Any]:
        """The SDK calls this before each turn, so it also meets what was added since."""
        run = _RUNS.setdefault(context, _Run())
        _RUN.set(run)
        _protect_targets(self, guard, provider)
        return [_guarded_tool(tool, self, run) for tool in await kind.get_all_tools(self, context)]

    return type(kind.__name__, (kind,), {"_guard": guard, "_provider": provider, "get_all_tools": get_all_tools})


def _protecting(hand_off: Any, guard: Guard, provider: Any) -> Any:
    async def invoke(context: Any, given: str) -> Any:
        return protect(await hand_off(context, given), guard, provider)

    invoke._guard = guard  # type: ignore[attr-defined]
    return invoke


def _guarded_tool(tool: Any, agent: Any, run: _Run) -> Any:
    if not isinstance(tool, agents.FunctionTool):
        refuse(agent._guard, f"{type(tool).__name__} of {agent.name}", "Make it a function tool.")
        return tool
    if tool._agent_instance is not None:
        protect(tool._agent_instance, agent._guard, agent._provider)
    tool = copy.copy(tool)
    invoke = tool.on_invoke_tool
    output = agents.ToolGuardrailFunctionOutput
    redacted_calls = dict[str, str]()  # what is left of the arguments, by the call's id

    async def before(data: Any) -> Any:
        intercept = run.intercept(agent, data.context.run_config)
        verdict = await intercept.tool_call(tool.name, arguments(data.context.tool_arguments or "{}"))
        if verdict.redacted:
            redacted_calls[data.context.tool_call_id] = replacement(verdict)
        return output.allow() if verdict.allowed else instead(intercept, verdict)

    async def during(context: Any, given: str) -> Any:
        with run.intercept(agent, getattr(context, "run_config", None)).calling():
            return await invoke(context, redacted_calls.pop(context.tool_call_id, given))

    async def after(data: Any) -> Any:
        intercept = run.intercept(agent, data.context.run_config)
        final = agent.tool_use_behavior != "run_llm_again"  # then the result may become the agent's response
        verdict = await intercept.tool_result(tool.name, _unwrapped(data.output), final)
        if changed(verdict):
            return instead(intercept, verdict)
        call = responses.ResponseFunctionToolCall(type="function_call", call_id="", name=tool.name, arguments="")
        item = agents.ItemHelpers.tool_call_output_item(call, data.output)
        History(intercept).add(Piece(RESULT, content_of(item["output"]), tool.name))
        return output.allow()

    def instead(intercept: Interceptor, verdict: Verdict) -> Any:
        History(intercept).add(Piece(RESULT, replacement(verdict), tool.name))
        return output.reject_content(replacement(verdict))

    tool.on_invoke_tool = during
    tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), agents.ToolInputGuardrail(before)]
    tool.tool_output_guardrails = [agents.ToolOutputGuardrail(after), *(tool.tool_output_guardrails or ())]
    return tool


def _unwrapped(output: Any) -> Any:
    """The text of content as the SDK passes it on from MCP. Any other dictionary is checked whole."""
    parts = output if isinstance(output, list) else [output]
    keys_of_content = ({"type", "text"}, {"type", "image_url"})
    is_content = parts and all(isinstance(part, dict) and set(part) in keys_of_content for part in parts)
    return content_of(parts) if is_content else output


class _GuardedModel(agents.Model):
    def __init__(self, inner: Any, agent: Any, config: Any) -> None:
        self._inner = inner
        self._turn = (agent, config, _RUN.get())

    def get_default_model_settings(self) -> Any:
        return self._inner.get_default_model_settings()

    def get_retry_advice(self, request: Any) -> Any:
        return self._inner.get_retry_advice(request)

    def _get_request_settings(self, *args: Any, **options: Any) -> Any:
        return self._inner._get_request_settings(*args, **options)

    async def _cleanup_on_run_end(self, owner: object) -> None:
        await self._inner._cleanup_on_run_end(owner)

    async def close(self) -> None:
        await self._inner.close()

    async def get_response(self, *args: Any, **options: Any) -> Any:
        request = _ModelCall(*self._turn, args, options)
        refusal = await request.refusal()
        if refusal:
            return agents.ModelResponse(refusal, agents.Usage(), None)
        response = await self._inner.get_response(*request.given.values(), **request.options)
        stand_in = await request.stand_in(response.output)
        return replace(response, output=stand_in) if stand_in else response

    async def stream_response(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        """Nothing is passed on until all has come: a secret may be split over any two chunks."""
        request = _ModelCall(*self._turn, args, options)
        whole = responses.Response.model_construct(id=_NO_ID, output=[], usage=None, status="completed")
        stand_in = await request.refusal()
        if not stand_in:
            events = [event async for event in self._inner.stream_response(*request.given.values(), **request.options)]
            ends = [event for event in events if event.type == "response.completed"]
            if not ends:
                raise agents.ModelBehaviorError("The model's stream ended with no whole response to check.")
            whole = ends[-1].response
            items = whole.output or [event.item for event in events if event.type == "response.output_item.done"]
            stand_in = await request.stand_in(items)
            if not stand_in:
                for event in events:
                    yield event
                return
        for at, item in enumerate(stand_in):
            if item.type == "message":
                place = {"item_id": item.id, "output_index": at, "content_index": 0, "sequence_number": 0}
                yield responses.ResponseTextDeltaEvent(
                    type="response.output_text.delta", delta=_text([item]), logprobs=[], **place
                )
        whole = whole.model_copy(update={"output": stand_in})
        yield responses.ResponseCompletedEvent.model_construct(
            type="response.completed", response=whole, sequence_number=1
        )


class _ModelCall:
    """One call of a model: what may go in, and what may come out."""

    def __init__(self, agent: Any, config: Any, run: _Run, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.options = dict(zip(_MODEL_ARGUMENTS, args, strict=False)) | options
        self.given = {name: self.options.pop(name) for name in _MODEL_ARGUMENTS}
        given = self.given["input"]
        self._items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
        self._pieces = _pieces(self._items)
        self._run = run
        self._intercept = run.intercept(agent, config, self._pieces)
        self._history = History(self._intercept)

    async def refusal(self) -> list[Any]:
        """Take out what the model must not see. If that is the latest turn, give a notice in place of its reply."""
        intercept = self._intercept
        given = self.given
        is_referred_to = any(set(item) <= {"id", "type"} for item in self._items)
        if is_referred_to or self.options.get("previous_response_id") or self.options.get("conversation_id"):
            refuse(intercept.guard, "a history that the model's server keeps", _OWN_HISTORY)
        try:
            verdicts = await self._history.read(self._pieces, self._run.id)
        except Withheld as stop:
            return self._delivered(self._notice(stop.verdict))
        items = [_left_of(item, found) for item, found in zip(self._items, verdicts, strict=True)]
        offered = []
        for tool in given["tools"]:
            about = {key: getattr(tool, key, None) for key in ("name", "description", "params_json_schema")}
            if await intercept.may_offer(tool.name, about):
                offered.append(tool)
        given.update(
            input=items,
            tools=offered,
            system_instructions=paragraphs(given["system_instructions"], intercept.notes()) or None,
        )
        return []

    async def stand_in(self, output: list[Any]) -> list[Any]:
        """What takes the place of the model's output, if anything must."""
        left = self._delivered(await self._checked(output))
        return [] if left == list(output) else left

    def _delivered(self, output: list[Any]) -> list[Any]:
        pieces = _pieces([item.model_dump(exclude_unset=True) for item in output])
        self._history.add(*(piece for item in pieces for piece in item))
        if all(item.type != "function_call" for item in output):
            self._history.ends_with([*self._pieces, *pieces])
        return output

    async def _checked(self, output: list[Any]) -> list[Any]:
        left = []
        for item in output:
            if item.type != "function_call" and item.type.endswith("_call"):
                refuse(self._intercept.guard, f"a {item.type}, which the provider ran", "Use a function tool.")
            if item.type in ("message", "function_call") or await self._intercept.may_think(_rest(item.model_dump())):
                left.append(item)
            elif item.type == "reasoning":  # a call that follows needs it, if only by its id
                left.append(item.model_copy(update={"summary": [], "content": None}))
        text = _text(output)
        if text:
            verdict = await self._intercept.response(text)
            if not verdict.allowed:
                return self._notice(verdict)
            if verdict.redacted:
                left = [_message(verdict.payload), *(item for item in left if item.type == "function_call")]
        targets = {each.tool_name: each.agent_name for each in self.given["handoffs"]}
        for at, call in enumerate(left):
            if call.type == "function_call" and call.name in targets:
                verdict = await self._intercept.message(targets[call.name], call.arguments or "{}")
                if not verdict.allowed:
                    return self._notice(verdict)
                if verdict.redacted:
                    left[at] = call.model_copy(update={"arguments": verdict.payload})
                answer = json.dumps({"assistant": targets[call.name]})  # the SDK's own words
                self._history.add(Piece(RESULT, answer, call.name), for_anyone=True)
        return left if left or not output else [_message("")]

    def _notice(self, verdict: Verdict) -> list[Any]:
        schema = self.given["output_schema"]
        if schema and not schema.is_plain_text():
            raise Withheld(verdict)
        return [_message(verdict.notice)]


def _pieces(items: list[Any]) -> list[list[Piece]]:
    """The piece of each item of a history. An item of any other kind is read whole, as a tool's result."""
    tools = {item.get("call_id"): item["name"] for item in items if item.get("type") == "function_call"}

    def pieces(item: Any) -> list[Piece]:
        kind = item.get("type") or "message"
        if kind == "message" and item.get("role") in ("system", "developer"):
            return []
        if kind == "message" and item.get("role") in ("user", "assistant"):
            return [Piece(TURN if item["role"] == "user" else REPLY, content_of(item["content"]))]
        if kind == "function_call":
            return [Piece(CALL, arguments(item.get("arguments") or "{}"), item["name"] or UNKNOWN)]
        if kind == "function_call_output":
            return [Piece(RESULT, content_of(item["output"]), tools.get(item.get("call_id")) or UNKNOWN)]
        return [Piece(THOUGHT if kind == "reasoning" else RESULT, _rest(item))] if _rest(item) else []

    return [pieces(item) for item in items]


def _rest(item: dict[str, Any]) -> Any:
    """All that a model can read of an item that is no message and no function's."""
    rest = [content_of(value) for key, value in item.items() if value and key not in _OPAQUE]
    return free_text(rest)


def _left_of(item: Any, verdicts: list[Verdict]) -> Any:
    """What the model is shown of an item. Calls, results and reasoning keep their places, as they need each other."""
    if not any(map(changed, verdicts)):
        return item
    text = replacement(verdicts[0])
    kind = item.get("type")
    if kind == "function_call":
        return {**item, "arguments": json.dumps({"withheld": text})}
    if kind == "function_call_output":
        return {**item, "output": text}
    if kind == "reasoning":
        return {key: item[key] for key in _OPAQUE if key in item} | {"summary": []}
    return {"role": "user" if item.get("role") == "user" else "assistant", "content": text}


def _text(output: list[Any]) -> str:
    parts = [part for item in output if item.type == "message" for part in item.content]
    return "".join(getattr(part, "text", None) or getattr(part, "refusal", "") for part in parts)


def _message(text: str) -> Any:
    content = [responses.ResponseOutputText(type="output_text", text=text, annotations=[])]
    return responses.ResponseOutputMessage(
        id=_NO_ID, type="message", role="assistant", status="completed", content=content
    )
