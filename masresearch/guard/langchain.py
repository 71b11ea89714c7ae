"""LangChain: put `GuardMiddleware(guard, "name")` first in `create_agent(middleware=[...])`, in every agent."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ._enforcer import at_once
from ._event import Verdict, Withheld
from ._guard import Guard
from ._interceptor import Interceptor, changed, content_of, cut_arguments, delivered, joined, needs, passed
from ._payload import as_text

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelResponse
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command

__all__ = ["GuardMiddleware"]
_AUTHOR = "mas_guard_agent"


class GuardMiddleware(AgentMiddleware):
    """Guards one agent with `guard`. `agent` is the agent's identity in the policy. A thread is a conversation."""

    def __init__(self, guard: Guard, agent: str) -> None:
        self._guard = guard
        self._agent = agent

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return at_once(self._model(self._intercept(request.state, plain=True), request, _awaitable(handler)))

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await self._model(self._intercept(request.state), request, handler)

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        return at_once(self._tool(self._intercept(request.state, plain=True), request, _awaitable(handler)))

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await self._tool(self._intercept(request.state), request, handler)

    def _intercept(self, state: Any, plain: bool = False) -> Interceptor:
        thread = get_config().get("configurable", {}).get("thread_id")
        first = next((message.id for message in state["messages"]), "")
        return Interceptor(self._guard, self._agent, first if thread is None else thread, plain)

    async def _model(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        messages = list(request.messages)
        latest = None
        for at, message in enumerate(messages):
            if isinstance(message, HumanMessage):
                latest = await intercept.input(content_of(message.content), message.id or at)
                messages[at] = HumanMessage(delivered(latest), id=message.id) if changed(latest) else message
        if latest and not latest.allowed:
            return self._notice(latest)
        # An edge of a graph leads from one agent's reply to another agent's turn, with no tool between them.
        last = messages[-1] if messages and isinstance(messages[-1], AIMessage) else None
        if last and (author := last.response_metadata.get(_AUTHOR, self._agent)) != self._agent:
            verdict = await intercept.check("agent_message", author, self._agent, str(last.text))
            if not verdict.allowed:
                return self._notice(verdict)
            if verdict.redacted:
                intercept.cut[last.id] = verdict.payload
        for at, message in enumerate(messages):
            if message.id in intercept.cut:
                messages[at] = _saying(message, intercept.cut[message.id])
        tools = []
        for tool in request.tools:
            about = convert_to_openai_tool(tool)
            about = about.get("function", about)
            if await intercept.registration(about.get("name") or about.get("type"), about):
                tools.append(tool)
        request = request.override(messages=messages, tools=tools)
        notes = intercept.notes()
        if notes:
            request = request.override(system_message=SystemMessage(joined(request.system_prompt, notes)))
        if self._guard.policy.mode == "enforce":
            with _unwatched():
                response = await handler(request.override(model=_unstreamed(request.model)))
        else:
            response = await handler(request)
        return await self._checked(intercept, response)

    async def _checked(self, intercept: Interceptor, response: Any) -> Any:
        messages = list(response.result)
        structured = response.structured_response
        for at, message in enumerate(messages):
            if isinstance(message, AIMessage):
                text = str(message.text)
                cut = False
                blocks = [block for block in message.content_blocks if block["type"] == "reasoning"]
                thought = "".join(block.get("reasoning", "") for block in blocks)
                if thought:
                    verdict = await intercept.response(thought)
                    if not verdict.allowed:
                        return self._notice(verdict)
                    cut = verdict.redacted
                if text:
                    verdict = await intercept.response(text)
                    if not verdict.allowed:
                        return self._notice(verdict)
                    text = verdict.payload
                    cut = cut or verdict.redacted
                messages[at] = _saying(message, text) if cut else message
                messages[at].response_metadata[_AUTHOR] = self._agent
        if structured is not None:
            verdict = await intercept.response(structured)
            if not verdict.allowed:
                return self._notice(verdict)
            if verdict.redacted:  # the messages hold a copy of it, as a text or as a call
                structured = type(structured)(**verdict.payload)
                messages = [AIMessage(delivered(verdict), response_metadata={_AUTHOR: self._agent})]
        return replace(response, result=messages, structured_response=structured)

    def _notice(self, verdict: Verdict) -> Any:
        return ModelResponse([AIMessage(verdict.notice, response_metadata={_AUTHOR: self._agent})])

    async def _tool(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        name = request.tool_call["name"]
        id = request.tool_call["id"]

        def instead(verdict: Verdict) -> Any:
            return ToolMessage(delivered(verdict), tool_call_id=id, name=name, status="error")

        given = request.tool_call["args"]
        verdict = await intercept.tool_call(name, given)
        if not verdict.allowed:
            return instead(verdict)
        if verdict.redacted:
            request = request.override(tool_call={**request.tool_call, "args": given | cut_arguments(given, verdict)})
        try:
            with intercept.calling():
                result = await handler(request)
        except ParentCommand as jump:
            try:
                jump.args = (await _commanded(intercept, name, jump.args[0], request.state["messages"]),)
            except Withheld as stop:
                return instead(stop.verdict)
            raise
        except GraphBubbleUp:  # an interrupt is the application's own
            raise
        except Exception as error:
            verdict = await intercept.tool_result(name, str(error))
            if changed(verdict):
                return instead(verdict)
            raise
        direct = getattr(request.tool, "return_direct", False)
        left = []
        try:
            for each in result if isinstance(result, list) else [result]:
                if isinstance(each, Command):
                    left.append(await _commanded(intercept, name, each, request.state["messages"]))
                else:
                    each = _left(each, await intercept.tool_result(name, _payload(each)))
                    left.append(_left(each, await intercept.response(_payload(each))) if direct else each)
        except Withheld as stop:
            return instead(stop.verdict)
        return left if isinstance(result, list) else left[0]


async def _commanded(intercept: Interceptor, tool: str, command: Any, known: list[Any]) -> Any:
    """A tool may write to the state, and hand the conversation to another agent of the parent graph."""
    update = dict(command.update) if isinstance(command.update, dict) else {"update": command.update}
    messages = update.pop("messages", None) or []
    messages = list(messages) if isinstance(messages, list) else [messages]
    new = [at for at, m in enumerate(messages) if m not in known]
    written = [key for key in update if update[key]]
    parts = [_payload(messages[at]) if hasattr(messages[at], "content") else messages[at] for at in new]
    parts += [update[key] for key in written]
    verdict = await intercept.tool_result(tool, parts[0] if len(parts) == 1 else parts)
    if passed(verdict).redacted:
        left = [verdict.payload] if len(parts) == 1 else verdict.payload
        for at, part in zip(new, left, strict=False):
            messages[at] = _holding(messages[at], part) if hasattr(messages[at], "content") else part
        update |= cut_arguments(
            {key: update[key] for key in written},
            replace(verdict, payload=dict(zip(written, left[len(new) :], strict=True))),
        )
        whole = update | {"messages": messages} if isinstance(command.update, dict) else update["update"]
        command = replace(command, update=whole)
    targets = command.goto if isinstance(command.goto, list | tuple) else [command.goto]
    for target in targets if command.graph == Command.PARENT else ():
        name = getattr(target, "node", target)
        if name != "__end__":
            passed(await intercept.message(str(name), "{}"))
    return command


def _left(message: Any, verdict: Verdict) -> Any:
    return _holding(message, verdict.payload) if passed(verdict).redacted else message


def _holding(message: Any, payload: Any) -> Any:
    """The reverse of `_payload`."""
    if getattr(message, "artifact", None) is None:
        return message.model_copy(update={"content": as_text(payload)})
    return message.model_copy(update={"content": as_text(payload[0]), "artifact": payload[1]})


def _saying(message: Any, text: str) -> Any:
    """With this text and its calls, and with no reasoning: a provider refuses reasoning that has been changed."""
    return message.model_copy(update={"content": text, "additional_kwargs": {}})


def _payload(message: Any) -> Any:
    content = content_of(message.content)
    artifact = getattr(message, "artifact", None)
    return content if artifact is None else [content, artifact]


def _awaitable(handler: Any) -> Any:
    async def call(request: Any) -> Any:
        return handler(request)

    return call


def _unstreamed(model: Any) -> Any:
    return model.model_copy(update={"disable_streaming": True}) if hasattr(model, "disable_streaming") else model


@contextmanager
def _unwatched() -> Iterator[None]:
    """Hides the model's call from the handlers that feed `stream` and `astream_events`. Tracers still see it."""
    config = var_child_runnable_config.get() or {}
    manager = copy.copy(config.get("callbacks"))
    for name in ("handlers", "inheritable_handlers") if hasattr(manager, "handlers") else ():
        setattr(manager, name, [each for each in getattr(manager, name) if not hasattr(each, "tap_output_iter")])
    token = var_child_runnable_config.set({**config, "callbacks": manager})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
