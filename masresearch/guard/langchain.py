"""LangChain: put `GuardMiddleware(guard, "name")` first in `create_agent(middleware=[...])`, in every agent."""

import copy
import inspect
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._util.seeds import digest
from ._adapter import (
    Interceptor,
    aliases,
    changed,
    content_of,
    free_text,
    hash_of,
    needs,
    paragraphs,
    redacted_arguments,
    refuse,
    replacement,
    require_allowed,
)
from ._event import Verdict, Withheld
from ._guard import Guard
from ._history import CALL, REPLY, RESULT, THOUGHT, TURN, UNKNOWN, History, Piece, conversation_of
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
_PARENT_STREAM = "__pregel_stream"  # through it, a graph that runs in a tool writes to its caller's stream
_OPAQUE = ("type", "id", "index", "extras")
_SEEN_ELSEWHERE = ("text", "tool_call", "invalid_tool_call", "image", "audio", "video")


class GuardMiddleware(AgentMiddleware):
    """Guards one agent with `guard`. `agent` is the agent's identity in the policy."""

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
        return Interceptor(self._guard, self._agent, self._run_of(state) if thread is None else thread, plain)

    def _run_of(self, state: Any) -> str:
        """A run with no thread is known by its input. The first message would not do, as all users may share it."""
        messages = state["messages"]
        given = max((at for at, message in enumerate(messages, 1) if _is_turn(message)), default=1)
        pieces = _pieces(messages[:given])
        run = digest([(message.id, hash_of(its)) for message, its in zip(messages, pieces, strict=False)])
        known = aliases(self._guard)
        return known.get(run) or known.put(run, conversation_of(self._guard, pieces), keep=True)

    async def _model(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        try:
            response = await self._answer(intercept, await self._checked_request(intercept, request), handler)
        except Withheld as stop:
            response = ModelResponse([AIMessage(stop.verdict.notice, response_metadata={_AUTHOR: self._agent})])
        history = History(intercept)
        history.add(*(piece for message in _pieces(response.result) for piece in message))
        if not any(getattr(message, "tool_calls", None) for message in response.result[-1:]):
            history.ends_with(_pieces([*request.messages, *response.result]))
        return response

    async def _answer(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        if self._guard.policy.mode == "enforce":
            token = var_child_runnable_config.set(_without_streams(var_child_runnable_config.get() or {}))
            try:
                response = await handler(request.override(model=_unstreamed(request.model)))
            finally:
                var_child_runnable_config.reset(token)
        else:
            response = await handler(request)
        return await self._checked_response(intercept, response)

    async def _checked_request(self, intercept: Interceptor, request: Any) -> Any:
        """Without what the model must not see. If that is the latest turn, it raises `Withheld`."""
        messages = list(request.messages)
        if messages and isinstance(messages[-1], AIMessage):
            await self._check_edge(intercept, messages[-1])
        for at, message in enumerate(messages):
            left = intercept.seen.get(("edge", self._agent, message.id))
            if left:
                messages[at] = _saying(message, left)
        verdicts = await History(intercept).read(_pieces(messages), messages[-1].id if messages else None)
        messages = [_left_of(message, found) for message, found in zip(messages, verdicts, strict=True)]
        tools = []
        for tool in request.tools:
            if isinstance(tool, dict):
                refuse(self._guard, f"a tool that the provider runs for {self._agent}", "Make it a function tool.")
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
                intercept.seen.put(("edge", self._agent, reply.id), verdict.payload)
                History(intercept).add(Piece(REPLY, verdict.payload))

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

    async def _tool(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        """The caller's streams are told of the tool's start and its checked result, and of nothing in between."""
        history = History(intercept)
        messages = request.state["messages"]
        asked = max((at for at, message in enumerate(messages) if getattr(message, "tool_calls", None)), default=0)
        with suppress(Withheld):  # a run that is resumed in another process starts here
            await history.read(_pieces(messages[:asked]))
        call = request.tool_call
        config = request.runtime.config
        started = None
        if self._guard.policy.mode == "enforce":
            streams = _with_handlers(config.get("callbacks"), that_stream=True)
            config.update(_without_streams(config))
            if getattr(streams, "handlers", None):
                about = {"name": call["name"], "inputs": call["args"], "tool_call_id": call["id"]}
                started = await _done(streams.on_tool_start({"name": call["name"]}, str(call["args"]), **about))
        try:
            result = await self._checked_tool(intercept, request, handler)
        except Exception as error:
            if started:
                await _done(started.on_tool_error(error))
            raise
        for each in result if isinstance(result, list) else [result]:
            if isinstance(each, ToolMessage):
                history.add(Piece(RESULT, content_of(each.content), call["name"]))
        if started:
            await _done(started.on_tool_end(result))
        return result

    async def _checked_tool(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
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


def _is_turn(message: Any) -> bool:
    """LangChain's own summary of a history is a human's message too, but the user has not said it."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def _pieces(messages: list[Any]) -> list[list[Piece]]:
    """The pieces of each message of a history. A message of any other kind is read whole, as a tool's result."""
    tools = {call["id"]: call["name"] for message in messages for call in _calls(message)}

    def pieces(message: Any) -> list[Piece]:
        if isinstance(message, SystemMessage):
            return []
        if not isinstance(message, AIMessage):
            tool = tools.get(getattr(message, "tool_call_id", None)) or UNKNOWN
            return [Piece(TURN if _is_turn(message) else RESULT, content_of(message.content), tool)]
        said = [Piece(THOUGHT, _thought(message)), Piece(REPLY, str(message.text))]
        calls = [Piece(CALL, call["args"], call["name"] or UNKNOWN) for call in _calls(message)]
        author = message.response_metadata.get(_AUTHOR) or message.name or ""
        return [piece._replace(author=author) for piece in [*(each for each in said if each.payload), *calls]]

    return [pieces(message) for message in messages]


def _calls(message: Any) -> list[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []


def _thought(message: Any) -> Any:
    """All that a model's message holds beside its text, its calls and its media."""
    blocks = [block for block in message.content_blocks if block["type"] not in _SEEN_ELSEWHERE]
    return free_text([value for block in blocks for key, value in block.items() if value and key not in _OPAQUE])


def _left_of(message: Any, verdicts: list[Verdict]) -> Any:
    """What the model is shown of a message. A call and its result keep their places, since each needs the other."""
    if not any(map(changed, verdicts)):
        return message
    if not isinstance(message, AIMessage):
        return message.model_copy(update={"content": replacement(verdicts[0])})
    said = verdicts[: len(verdicts) - len(_calls(message))]
    text = said[-1].notice if message.text and changed(said[-1]) else str(message.text)
    calls = [
        {**call, "args": {"withheld": verdict.notice}} if changed(verdict) else call
        for call, verdict in zip(message.tool_calls, verdicts[len(said) :], strict=False)
    ]
    return _saying(message, text).model_copy(update={"tool_calls": calls, "invalid_tool_calls": []})


async def _checked_reply(intercept: Interceptor, message: Any) -> Any:
    if any(block["type"].startswith("server_tool") for block in message.content_blocks):
        refuse(intercept.guard, f"a tool that the provider ran for {intercept.agent}", "Make it a function tool.")
    text = str(message.text)
    if not await intercept.may_think(_thought(message)):
        message = _saying(message, text)
    if text:
        verdict = require_allowed(await intercept.response(text))
        if verdict.redacted:
            return _saying(message, verdict.payload)
    return message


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
    for at in new:
        if isinstance(messages[at], ToolMessage):
            History(intercept).add(Piece(RESULT, content_of(messages[at].content), tool))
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


async def _done(outcome: Any) -> Any:
    return await outcome if inspect.isawaitable(outcome) else outcome


def _without_streams(config: Any) -> Any:
    """Hides what runs under this config from `stream` and `astream_events`. Tracers still see it."""
    settings = {key: value for key, value in config.get("configurable", {}).items() if key != _PARENT_STREAM}
    return {**config, "configurable": settings, "callbacks": _with_handlers(config.get("callbacks"), that_stream=False)}


def _with_handlers(manager: Any, that_stream: bool) -> Any:
    manager = copy.copy(manager)
    if hasattr(manager, "handlers"):
        for name in ("handlers", "inheritable_handlers"):
            kept = [each for each in getattr(manager, name) if hasattr(each, "tap_output_iter") == that_stream]
            setattr(manager, name, kept)
    return manager
