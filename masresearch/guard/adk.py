"""Google's Agent Development Kit: put `GuardPlugin(guard)` first among an app's or a runner's plugins."""

from contextlib import ExitStack
from typing import Any

from .._util.seeds import digest
from ._event import Verdict
from ._guard import Guard
from ._interceptor import Interceptor, needs
from ._memory import CONVERSATIONS, Recent

with needs("adk"):
    from google.adk.models import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.genai import types

__all__ = ["GuardPlugin"]
_TRANSFER = "transfer_to_agent"


class GuardPlugin(BasePlugin):
    """Guards every agent of a run, by its name. A session is a conversation."""

    def __init__(self, guard: Guard) -> None:
        super().__init__("mas_guard")
        self._guard = guard
        self._refused: Recent[str] = Recent(CONVERSATIONS)  # by invocation
        self._notices: Recent[bool] = Recent(CONVERSATIONS)
        self._running: Recent[ExitStack] = Recent(CONVERSATIONS)  # by tool call

    def _intercept(self, run: Any, agent: str = "") -> Interceptor:
        plugins = run.plugin_manager.plugins
        if plugins[0] is not self:  # a plugin that returns a value skips all later ones
            plugins.insert(0, plugins.pop(plugins.index(self)))
        name = agent or getattr(run.agent, "name", run.app_name)
        return Interceptor(self._guard, name, f"{run.app_name}/{run.user_id}/{run.session.id}")

    def _notice(self, text: str) -> Any:
        """The guard's own words, which are not judged again when they pass as an event."""
        self._notices.put(text, True)
        return _content("model", text)

    async def on_user_message_callback(self, *, invocation_context: Any, user_message: Any) -> Any:
        """This keeps the text out of the session. Only `before_run_callback` can stop the run."""
        run = invocation_context
        verdict = await self._intercept(run).input(_payload(user_message), run.invocation_id)
        return None if verdict.allowed else _content("user", self._refused.put(run.invocation_id, verdict.notice))

    async def before_run_callback(self, *, invocation_context: Any) -> Any:
        notice = self._refused.pop(invocation_context.invocation_id)
        return self._notice(notice) if notice else None

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> Any:
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        # After a transfer, another agent's contract applies to the same turn.
        if (
            run.user_content
            and not (verdict := await intercept.input(_payload(run.user_content), run.invocation_id)).allowed
        ):
            return LlmResponse(content=self._notice(verdict.notice))
        groups = []
        for group in llm_request.config.tools or ():
            if declared := getattr(group, "function_declarations", None):
                about = ((d, d.model_dump(mode="json", exclude_none=True)) for d in declared)
                kept = [d for d, text in about if d.name == _TRANSFER or await intercept.registration(d.name, text)]
                if kept:
                    groups.append(group.model_copy(update={"function_declarations": kept}))
            else:
                groups.append(group)
        llm_request.config.tools = groups or None
        if notes := intercept.notes():
            llm_request.append_instructions([notes])
        return None

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> Any:
        """Here, and not only on the event, so that no `output_key` or next node gets the text either."""
        if llm_response.partial or not (text := _text(llm_response.content)):
            return None
        run = callback_context._invocation_context
        verdict = await self._said(self._intercept(run, callback_context.agent_name), run, text, again=True)
        return None if verdict.allowed else llm_response.model_copy(update={"content": self._notice(verdict.notice)})

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> Any:
        """The last gate before the caller. It also meets text from callbacks, and from agents with no model."""
        if not (text := _text(event.content)) or (event.author == "user" and not event.partial):
            return None
        if event.partial:  # the whole follows in an event of its own
            return (
                event.model_copy(update={"content": _content("model", "")})
                if self._guard.policy.mode == "enforce"
                else None
            )
        if self._notices.get(text):
            return None
        verdict = await self._said(self._intercept(invocation_context, event.author), invocation_context, text)
        return None if verdict.allowed else event.model_copy(update={"content": self._notice(verdict.notice)})

    async def _said(self, intercept: Interceptor, run: Any, text: str, again: bool = False) -> Verdict:
        seen, key = self._guard._state(intercept.conversation).seen, (run.invocation_id, intercept.agent, digest(text))
        known = seen.pop(key)
        verdict = known if known and not again else await intercept.response(text)
        return seen.put(key, verdict) if again else verdict

    async def before_tool_callback(self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any) -> Any:
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        if tool.name == _TRANSFER:
            verdict = await intercept.message(str(tool_args.get("agent_name") or "nobody"), "{}")
        else:
            verdict = await intercept.tool_call(tool.name, tool_args)
        if not verdict.allowed:
            return {"error": verdict.notice}
        if getattr(tool, "include_plugins", True) is False:  # an agent as a tool would run with no guard
            tool.include_plugins = True
        if tool.name != _TRANSFER:
            self._running.put(id(tool_context), ExitStack()).enter_context(intercept.calling())
        return None

    async def on_tool_error_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, error: Exception) -> Any:
        if running := self._running.get(id(tool_context)):
            running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        verdict = await intercept.tool_result(tool.name, str(error))
        return None if verdict.allowed else {"error": verdict.notice}

    async def after_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any) -> Any:
        if not (running := self._running.pop(id(tool_context))):
            return None  # it never ran
        running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        payload = result["result"] if isinstance(result, dict) and set(result) == {"result"} else result
        verdict = await intercept.tool_result(tool.name, payload)
        if verdict.allowed and tool_context.actions.skip_summarization:  # it goes to the caller as it is
            verdict = await intercept.response(payload)
        return None if verdict.allowed else {"error": verdict.notice}


def _content(role: str, text: str) -> Any:
    return types.Content(role=role, parts=[types.Part(text=text)])


def _text(content: Any) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or ())


def _payload(content: Any) -> Any:
    """A user's turn: its text, and any tool's response or text file that it carries."""
    parts = content.parts or ()
    others = [part.function_response.response for part in parts if part.function_response]
    others += [
        p.inline_data.data for p in parts if p.inline_data and (p.inline_data.mime_type or "").startswith("text/")
    ]
    return [_text(content), *others] if others else _text(content)
