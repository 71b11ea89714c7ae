"""LangChain: put `GuardMiddleware(guard, "name")` first in `create_agent(middleware=[...])`, in every agent."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ._adapter import (
    Interceptor,
    changed,
    content_of,
    needs,
    paragraphs,
    redacted_arguments,
    replacement,
    require_allowed,
)
from ._event import Verdict, Withheld
from ._guard import Guard
from ._payload import as_text
from ._threads import at_once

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
        try:
            request = await self._checked_request(intercept, request)
        except Withheld as stop:
            return self._notice(stop.verdict)
        if self._guard.policy.mode == "enforce":
            with _hidden_from_streams():
                response = await handler(request.override(model=_unstreamed(request.model)))
        else:
            response = await handler(request)
        try:
            return await self._checked_response(intercept, response)
        except Withheld as stop:
            return self._notice(stop.verdict)

    async def _checked_request(self, intercept: Interceptor, request: Any) -> Any:
        """Without what the model must not see. If that is the latest turn, it raises `Withheld`."""
        messages = list(request.messages)
        latest = None
        for at, message in enumerate(messages):
            if isinstance(message, HumanMessage):
                latest = await intercept.input(content_of(message.content), message.id or at)
                if changed(latest):
                    messages[at] = HumanMessage(replacement(latest), id=message.id)
        if latest:
            require_allowed(latest)
        if messages and isinstance(messages[-1], AIMessage):
            await self._check_edge(intercept, messages[-1])
        for at, message in enumerate(messages):
            if message.id in intercept.redactions:
                messages[at] = _saying(message, intercept.redactions[message.id])
        tools = []
        for tool in request.tools:
            about = convert_to_openai_tool(tool)
            about = about.get("function", about)
            if await intercept.may_offer(about.get("name") or about.get("type"), about):
                tools.append(tool)
        request = request.override(messages=messages, tools=tools)
        notes = intercept.notes()
        if notes:
            request = request.override(system_message=SystemMessage(paragraphs(request.system_prompt, notes)))
        return request

    async def _check_edge(self, intercept: Interceptor, reply: Any) -> None:
        """An edge of a graph passes one agent's reply to another agent, with no tool between them."""
        author = reply.response_metadata.get(_AUTHOR, self._agent)
        if author != self._agent:
            verdict = require_allowed(await intercept.check("agent_message", author, self._agent, str(reply.text)))
            if verdict.redacted:
                intercept.redactions[reply.id] = verdict.payload

    async def _checked_response(self, intercept: Interceptor, response: Any) -> Any:
        messages = list(response.result)
        for at, message in enumerate(messages):
            if isinstance(message, AIMessage):
                messages[at] = await _checked_reply(intercept, message)
                messages[at].response_metadata[_AUTHOR] = self._agent
        structured = response.structured_response
        if structured is not None:
            verdict = require_allowed(await intercept.response(structured))
            if verdict.redacted:  # the messages hold a copy of it, as a text or as a call
                structured = type(structured)(**verdict.payload)
                messages = [AIMessage(replacement(verdict), response_metadata={_AUTHOR: self._agent})]
        return replace(response, result=messages, structured_response=structured)

    def _notice(self, verdict: Verdict) -> Any:
        return ModelResponse([AIMessage(verdict.notice, response_metadata={_AUTHOR: self._agent})])

    async def _tool(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        name = request.tool_call["name"]
        id = request.tool_call["id"]

        def instead(verdict: Verdict) -> Any:
            return ToolMessage(replacement(verdict), tool_call_id=id, name=name, status="error")

        given = request.tool_call["args"]
        verdict = await intercept.tool_call(name, given)
        if not verdict.allowed:
            return instead(verdict)
        if verdict.redacted:
            request = request.override(
                tool_call={**request.tool_call, "args": given | redacted_arguments(given, verdict)}
            )
        try:
            with intercept.calling():
                result = await handler(request)
        except ParentCommand as jump:
            try:
                jump.args = (await _checked_command(intercept, name, jump.args[0], request.state["messages"]),)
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
        results = result if isinstance(result, list) else [result]
        try:
            checked = [await _checked_result(intercept, request, each) for each in results]
        except Withheld as stop:
            return instead(stop.verdict)
        return checked if isinstance(result, list) else checked[0]


async def _checked_reply(intercept: Interceptor, message: Any) -> Any:
    """Both its reasoning and its text are judged."""
    thought = "".join(block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning")
    text = str(message.text)
    redacted = False
    if thought:
        redacted = require_allowed(await intercept.response(thought)).redacted
    if text:
        verdict = require_allowed(await intercept.response(text))
        text = verdict.payload
        redacted = redacted or verdict.redacted
    return _saying(message, text) if redacted else message


async def _checked_result(intercept: Interceptor, request: Any, result: Any) -> Any:
    tool = request.tool_call["name"]
    if isinstance(result, Command):
        return await _checked_command(intercept, tool, result, request.state["messages"])
    result = _after(result, await intercept.tool_result(tool, _payload(result)))
    if getattr(request.tool, "return_direct", False):  # it is the agent's response too
        result = _after(result, await intercept.response(_payload(result)))
    return result


async def _checked_command(intercept: Interceptor, tool: str, command: Any, known: list[Any]) -> Any:
    """A tool's `Command` may write to the state, and hand the conversation to another agent of the parent graph."""
    update = dict(command.update) if isinstance(command.update, dict) else {"update": command.update}
    messages = update.pop("messages", None) or []
    messages = list(messages) if isinstance(messages, list) else [messages]
    new = [at for at, message in enumerate(messages) if message not in known]
    written = {key: value for key, value in update.items() if value}
    parts = [_payload(messages[at]) if hasattr(messages[at], "content") else messages[at] for at in new]
    parts += written.values()
    verdict = require_allowed(await intercept.tool_result(tool, parts[0] if len(parts) == 1 else parts))
    if verdict.redacted:
        left = [verdict.payload] if len(parts) == 1 else verdict.payload
        for at, part in zip(new, left, strict=False):
            messages[at] = _holding(messages[at], part) if hasattr(messages[at], "content") else part
        left_of_written = dict(zip(written, left[len(new) :], strict=True))
        update.update(redacted_arguments(written, replace(verdict, payload=left_of_written)))
        whole = update | {"messages": messages} if isinstance(command.update, dict) else update["update"]
        command = replace(command, update=whole)
    if command.graph == Command.PARENT:
        targets = command.goto if isinstance(command.goto, list | tuple) else [command.goto]
        for target in targets:
            name = getattr(target, "node", target)
            if name != "__end__":
                require_allowed(await intercept.message(str(name), "{}"))
    return command


def _after(message: Any, verdict: Verdict) -> Any:
    return _holding(message, verdict.payload) if require_allowed(verdict).redacted else message


def _holding(message: Any, payload: Any) -> Any:
    """The reverse of `_payload`."""
    if getattr(message, "artifact", None) is None:
        return message.model_copy(update={"content": as_text(payload)})
    return message.model_copy(update={"content": as_text(payload[0]), "artifact": payload[1]})


def _saying(message: Any, text: str) -> Any:
    """The message with this text. It keeps its calls and loses its reasoning, which a provider refuses if changed."""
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
def _hidden_from_streams() -> Iterator[None]:
    """Hides the model's call from the handlers that feed `stream` and `astream_events`. Tracers still see it."""
    config = var_child_runnable_config.get() or {}
    manager = copy.copy(config.get("callbacks"))
    if hasattr(manager, "handlers"):
        for name in ("handlers", "inheritable_handlers"):
            setattr(manager, name, [each for each in getattr(manager, name) if not hasattr(each, "tap_output_iter")])
    token = var_child_runnable_config.set({**config, "callbacks": manager})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
