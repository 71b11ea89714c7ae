"""The OpenAI Agents SDK: `protect(agent, guard)`.

The SDK's own guardrails see only a run's first input and last output, and race the model. So each agent's model is
wrapped, and each tool gets a pair of guardrails, those from MCP servers too.
"""

import copy
import uuid
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast
from weakref import WeakKeyDictionary

from .._util.errors import InputError
from ._adapter import Interceptor, changed, content_of, needs, paragraphs, replacement
from ._event import Verdict, Withheld
from ._guard import Guard
from ._payload import arguments

with needs("openai-agents"):
    import agents
    from openai.types import responses

__all__ = ["protect"]


@dataclass
class _AgentTurn:
    intercept: Interceptor
    checked: bool = False
    """Whether the turn's request went through the guarded model."""


_TURN: ContextVar[_AgentTurn] = ContextVar("turn")
_RUNS: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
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
    if getattr(agent, "_guard", guard) is not guard:
        raise InputError(f"{agent.name} is already protected by another guard.")
    if not hasattr(agent, "_guard"):
        # It gets a subclass, since `clone` keeps only an agent's class and fields.
        agent.__class__ = _guarded_class(agent.__class__, guard, provider or agents.MultiProvider())
        _protect_targets(agent, guard, provider)
    return agent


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
        group = getattr(agents.get_current_trace(), "group_id", None)
        intercept = Interceptor(guard, self.name, group or _RUNS.setdefault(context, uuid.uuid4().hex))
        _TURN.set(_AgentTurn(intercept))
        if not isinstance(self.model, _GuardedModel):
            self.model = _GuardedModel(self.model, provider)
        if not isinstance(self.hooks, _Hooks):
            self.hooks = _Hooks(self.hooks or agents.AgentHooks())
        _protect_targets(self, guard, provider)
        final = self.tool_use_behavior != "run_llm_again"
        return [_guarded_tool(tool, intercept, provider, final) for tool in await kind.get_all_tools(self, context)]

    return type(kind.__name__, (kind,), {"_guard": guard, "get_all_tools": get_all_tools})


def _protecting(hand_off: Any, guard: Guard, provider: Any) -> Any:
    async def invoke(context: Any, given: str) -> Any:
        return protect(await hand_off(context, given), guard, provider)

    invoke._guard = guard  # type: ignore[attr-defined]
    return invoke


def _guarded_tool(tool: Any, intercept: Interceptor, provider: Any, final: bool) -> Any:
    """With `final`, the result may become the agent's response without a further turn."""
    if not isinstance(tool, agents.FunctionTool):
        if intercept.guard.policy.mode == "enforce":
            raise InputError(
                f"The guard cannot check {type(tool).__name__} of {intercept.agent}. Make it a function tool."
            )
        return tool
    if tool._agent_instance is not None:
        protect(tool._agent_instance, cast(Guard, intercept.guard), provider)
    tool = copy.copy(tool)
    invoke = tool.on_invoke_tool
    output = agents.ToolGuardrailFunctionOutput
    redacted_calls = dict[str, str]()  # what is left of the arguments, by the call's id

    async def before(data: Any) -> Any:
        verdict = await intercept.tool_call(tool.name, arguments(data.context.tool_arguments or "{}"))
        if verdict.redacted:
            redacted_calls[data.context.tool_call_id] = replacement(verdict)
        return output.allow() if verdict.allowed else output.reject_content(verdict.notice)

    async def during(context: Any, given: str) -> Any:
        with intercept.calling():
            return await invoke(context, redacted_calls.pop(context.tool_call_id, given))

    async def after(data: Any) -> Any:
        verdict = await intercept.tool_result(tool.name, _unwrapped(data.output), final)
        return output.reject_content(replacement(verdict)) if changed(verdict) else output.allow()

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


class _Hooks(agents.AgentHooks):
    """Passes everything on, and notices when `RunConfig.model` has gone around the wrapped model."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        for name in dir(agents.AgentHooks):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(inner, name))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if not _TURN.get().checked:
            raise InputError("RunConfig.model goes around the guard. Set the model on each agent instead.")
        await self._inner.on_llm_end(context, agent, response)


class _GuardedModel(agents.Model):
    def __init__(self, model: Any, provider: Any) -> None:
        self._inner = model if isinstance(model, agents.Model) else provider.get_model(model)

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
        request = _ModelCall(args, options)
        refusal = await request.refusal()
        if refusal:
            return agents.ModelResponse(refusal, agents.Usage(), None)
        response = await self._inner.get_response(*request.given.values(), **request.options)
        stand_in = await request.stand_in(response.output)
        return replace(response, output=stand_in) if stand_in else response

    async def stream_response(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        """Nothing is passed on until all has come: a secret may be split over any two chunks."""
        request = _ModelCall(args, options)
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

    def __init__(self, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.options = dict(zip(_MODEL_ARGUMENTS, args, strict=False)) | options
        self.given = {name: self.options.pop(name) for name in _MODEL_ARGUMENTS}
        turn = _TURN.get()
        turn.checked = True
        self._intercept = turn.intercept

    async def refusal(self) -> list[Any]:
        """Take out what the model must not see. If that is the latest turn, give a notice in place of its reply."""
        intercept = self._intercept
        given = self.given
        latest = None
        is_text = isinstance(given["input"], str)
        items = [{"role": "user", "content": given["input"]}] if is_text else list(given["input"])
        for at, item in enumerate(items):
            if item.get("role") == "user":
                latest = await intercept.input(content_of(item["content"]), at)
                if changed(latest):
                    items[at] = {"role": "user", "content": replacement(latest)}
        if latest and not latest.allowed:
            return self._notice(latest)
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
        left = list(output)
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
        return [] if left == list(output) else left

    def _notice(self, verdict: Verdict) -> list[Any]:
        schema = self.given["output_schema"]
        if schema and not schema.is_plain_text():
            raise Withheld(verdict)
        return [_message(verdict.notice)]


def _text(output: list[Any]) -> str:
    parts = [part for item in output if item.type == "message" for part in item.content]
    return "".join(getattr(part, "text", None) or getattr(part, "refusal", "") for part in parts)


def _message(text: str) -> Any:
    content = [responses.ResponseOutputText(type="output_text", text=text, annotations=[])]
    return responses.ResponseOutputMessage(
        id=_NO_ID, type="message", role="assistant", status="completed", content=content
    )
