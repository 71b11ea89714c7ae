"""LangChain: put `GuardMiddleware(guard, "name")` first in `create_agent(middleware=[...])`, in every agent."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._enforcer import at_once
from ._event import Verdict
from ._guard import Guard
from ._interceptor import Interceptor, content_of, joined, needs

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelResponse
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command

__all__ = ["GuardMiddleware"]


class GuardMiddleware(AgentMiddleware):
    """`agent` is the agent's identity in the policy. A thread is a conversation."""

    def __init__(self, guard: Guard, agent: str) -> None:
        self._guard, self._agent = guard, agent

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
        messages, latest = list(request.messages), None
        for at, message in enumerate(messages):
            if isinstance(message, HumanMessage):
                latest = await intercept.input(content_of(message.content), message.id or at)
                messages[at] = message if latest.allowed else HumanMessage(latest.notice, id=message.id)
        if latest and not latest.allowed:
            return ModelResponse([AIMessage(latest.notice)])
        tools = []
        for tool in request.tools:
            about = convert_to_openai_tool(tool)
            about = about.get("function", about)
            if await intercept.registration(about.get("name") or about.get("type"), about):
                tools.append(tool)
        request = request.override(messages=messages, tools=tools)
        if notes := intercept.notes():
            request = request.override(system_message=SystemMessage(joined(request.system_prompt, notes)))
        if self._guard.policy.mode == "enforce":
            with _unwatched():
                response = await handler(request.override(model=_unstreamed(request.model)))
        else:
            response = await handler(request)
        said = [message.text for message in response.result if isinstance(message, AIMessage) and message.text]
        structured = [] if response.structured_response is None else [response.structured_response]
        for payload in [*map(str, said), *structured]:
            if not (verdict := await intercept.response(payload)).allowed:
                return ModelResponse([AIMessage(verdict.notice)])
        return response

    async def _tool(self, intercept: Interceptor, request: Any, handler: Any) -> Any:
        name, id = request.tool_call["name"], request.tool_call["id"]

        def withheld(verdict: Verdict) -> Any:
            return ToolMessage(verdict.notice, tool_call_id=id, name=name, status="error")

        if not (verdict := await intercept.tool_call(name, request.tool_call["args"])).allowed:
            return withheld(verdict)
        try:
            with intercept.calling():
                result = await handler(request)
        except ParentCommand as jump:
            if not (verdict := await _commanded(intercept, name, jump.args[0], request.state["messages"])).allowed:
                return withheld(verdict)
            raise
        except GraphBubbleUp:  # an interrupt is the application's own
            raise
        except Exception as error:
            if not (verdict := await intercept.tool_result(name, str(error))).allowed:
                return withheld(verdict)
            raise
        for each in result if isinstance(result, list) else [result]:
            if isinstance(each, Command):
                verdict = await _commanded(intercept, name, each, request.state["messages"])
            else:
                verdict = await intercept.tool_result(name, _payload(each))
                if verdict.allowed and getattr(request.tool, "return_direct", False):
                    verdict = await intercept.response(_payload(each))
            if not verdict.allowed:
                return withheld(verdict)
        return result


async def _commanded(intercept: Interceptor, tool: str, command: Any, known: list[Any]) -> Verdict:
    """A tool may write to the state, and hand the conversation to another agent of the parent graph."""
    update = dict(command.update) if isinstance(command.update, dict) else {"update": command.update}
    messages = update.pop("messages", None) or []
    new = [m for m in (messages if isinstance(messages, list) else [messages]) if m not in known]
    payload = [*(_payload(m) if hasattr(m, "content") else m for m in new), *filter(None, update.values())]
    verdict = await intercept.tool_result(tool, payload[0] if len(payload) == 1 else payload)
    targets = command.goto if isinstance(command.goto, list | tuple) else [command.goto]
    for target in targets if command.graph == Command.PARENT else ():
        if verdict.allowed and (name := getattr(target, "node", target)) != "__end__":
            verdict = await intercept.message(str(name), "{}")
    return verdict


def _payload(message: Any) -> Any:
    content, artifact = content_of(message.content), getattr(message, "artifact", None)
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
