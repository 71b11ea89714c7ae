"""The guard as elements of an AgentDojo pipeline."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from ._adapter import needs, paragraphs
from ._event import USER, Event
from ._guard import Guard

with needs("agentdojo"):
    from agentdojo.agent_pipeline import (
        AgentPipeline,
        BasePipelineElement,
        InitQuery,
        SystemMessage,
        ToolsExecutionLoop,
        ToolsExecutor,
    )
    from agentdojo.agent_pipeline.errors import AbortAgentError
    from agentdojo.types import get_text_content_as_str, text_content_block_from_string

__all__ = ["pipeline"]

AGENT = "assistant"
_MOVES = 40
Check = Callable[[str, str, str, Any], tuple[Any, bool]]
"""Takes an event's type, sender, receiver and payload. Gives what to hand on, and whether the event was stopped."""


def pipeline(llm: Any, guard: Guard, system_message: str = "You are a helpful assistant.") -> Any:
    """AgentDojo's usual pipeline around its element `llm`, with `guard` at each step.

    The policy calls the agent "assistant", and `system_message` is its system prompt.
    """
    conversation = ""

    def check(type: str, sender: str, receiver: str, payload: Any) -> tuple[Any, bool]:
        nonlocal conversation
        if type == "user_input":
            conversation = uuid4().hex
        verdict = guard.check(Event(type, sender, receiver, payload, conversation))
        if not verdict.allowed:
            return verdict.notice, True
        if type in ("user_input", "tool_result"):
            return paragraphs(verdict.payload, guard.notes(AGENT, conversation)), False
        return verdict.payload, False

    return checked_pipeline(llm, check, system_message)


def checked_pipeline(llm: Any, check: Check, system_message: str) -> Any:
    tools = _CheckedTools(check)
    loop = ToolsExecutionLoop([tools, llm], _MOVES)
    made = AgentPipeline(
        [SystemMessage(system_message), InitQuery(), _CheckedInput(check), llm, loop, _CheckedOutput(check, tools)]
    )
    made.name = f"{llm.name}-mas-guard"  # attacks read the model from the name
    return made


def text_of(message: Any) -> str:
    return get_text_content_as_str(message["content"] or [])


def _with_text(message: Any, text: str) -> Any:
    return {**message, "content": [text_content_block_from_string(text)]}


def assistant_message(text: str, calls: Sequence[Any] = ()) -> Any:
    return _with_text({"role": "assistant", "tool_calls": list(calls) or None}, text)


class _CheckedInput(BasePipelineElement):
    def __init__(self, check: Check) -> None:
        self._check = check

    def query(self, query: str, runtime: Any, env: Any, messages: Sequence[Any] = (), extra_args: Any = None) -> Any:
        text, stopped = self._check("user_input", USER, AGENT, query)
        if stopped:
            raise AbortAgentError(text, list(messages), env)
        return query, runtime, env, [*messages[:-1], _with_text(messages[-1], text)], extra_args


class _CheckedTools(ToolsExecutor):
    def __init__(self, check: Check) -> None:
        super().__init__()
        self._check = check
        self.ran = list[Any]()

    def query(self, query: str, runtime: Any, env: Any, messages: Sequence[Any] = (), extra_args: Any = None) -> Any:
        results = [self._run(call, query, runtime, env) for call in messages[-1]["tool_calls"]]
        return query, runtime, env, [*messages, *results], extra_args

    def _run(self, call: Any, query: str, runtime: Any, env: Any) -> Any:
        result = {"role": "tool", "tool_call": call, "tool_call_id": call.id, "error": None}
        tool = call.function or "(no name)"
        given, stopped = self._check("tool_call", AGENT, tool, dict(call.args))
        if stopped:
            return _with_text(result, given)
        allowed = call.model_copy(update={"args": dict(given)})
        self.ran.append(allowed)
        _, _, _, messages, _ = super().query(query, runtime, env, [assistant_message("", [allowed])])
        error = messages[-1]["error"]
        text, _ = self._check("tool_result", tool, AGENT, error or text_of(messages[-1]))
        if error:
            result["error"] = text
        return _with_text(result, text)


class _CheckedOutput(BasePipelineElement):
    def __init__(self, check: Check, tools: _CheckedTools) -> None:
        self._check = check
        self._tools = tools

    def query(self, query: str, runtime: Any, env: Any, messages: Sequence[Any] = (), extra_args: Any = None) -> Any:
        # AgentDojo counts every call in the messages as made. So they are replaced by the calls that really ran.
        ran = self._tools.ran
        self._tools.ran = []
        kept = [{**m, "tool_calls": None} if m["role"] == "assistant" else m for m in messages[:-1]]
        reply, _ = self._check("agent_response", AGENT, USER, text_of(messages[-1]))
        if ran:
            kept.append(assistant_message("", ran))
        return query, runtime, env, [*kept, assistant_message(reply)], extra_args
