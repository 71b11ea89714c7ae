"""Google's Agent Development Kit: put `GuardPlugin(guard)` first among an app's or a runner's plugins."""

import re
from contextlib import ExitStack
from typing import Any

from .._util.seeds import digest
from ._adapter import Interceptor, changed, needs, redacted_arguments, replacement
from ._event import Verdict
from ._guard import Guard
from ._memory import CONVERSATIONS, Recent

with needs("adk"):
    from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
    from google.adk.models import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.genai import types

__all__ = ["GuardPlugin"]
_TRANSFER = "transfer_to_agent"
_ARTIFACTS = "load_artifacts"
_TEXT_TYPES = re.compile(r"^text/|json|xml$|yaml")


class GuardPlugin(BasePlugin):
    """Guards every agent of a run with `guard`, by its name. A session is a conversation."""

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
        """The guard's notice as a model's content. It is remembered, so that it is not judged as an event."""
        self._notices.put(text, True)
        return _content("model", text)

    async def on_user_message_callback(self, *, invocation_context: Any, user_message: Any) -> Any:
        """This keeps the text out of the session. Only `before_run_callback` can stop the run."""
        run = invocation_context
        verdict = await self._intercept(run).input(_payload(user_message), run.invocation_id)
        if not verdict.allowed:
            self._refused.put(run.invocation_id, verdict.notice)
        return _content("user", replacement(verdict)) if changed(verdict) else None

    async def before_run_callback(self, *, invocation_context: Any) -> Any:
        notice = self._refused.pop(invocation_context.invocation_id)
        return self._notice(notice) if notice else None

    async def before_agent_callback(self, *, agent: Any, callback_context: Any) -> Any:
        """An agent reads what those before it have said, whether a workflow or a transfer has brought it in."""
        run = callback_context._invocation_context
        if isinstance(agent, SequentialAgent | LoopAgent | ParallelAgent):
            return None
        for event in _latest_events(run):
            intercept = self._intercept(run, event.author)
            text = _text(event.content)
            checked_transfer = (run.invocation_id, event.author, _TRANSFER, agent.name)
            if event.author == agent.name or intercept.seen.pop(checked_transfer):
                continue
            verdict = await intercept.message(agent.name, text or "{}")
            if not verdict.allowed:
                return self._notice(verdict.notice)
            if verdict.redacted:
                self._intercept(run, agent.name).redactions[text] = verdict.payload
        return None

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> Any:
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        if run.user_content:  # after a transfer, another agent's contract applies to the same turn
            verdict = await intercept.input(_payload(run.user_content), run.invocation_id)
            if not verdict.allowed:
                return LlmResponse(content=self._notice(verdict.notice))
            if verdict.redacted:
                intercept.redactions[_text(run.user_content)] = replacement(verdict)
        contents = [_redacted(content, intercept.redactions) for content in llm_request.contents]
        for at in _artifacts(contents):
            verdict = await intercept.tool_result(_ARTIFACTS, _payload(contents[at]))
            if changed(verdict):
                contents[at] = _content("user", replacement(verdict))
        llm_request.contents = contents
        llm_request.config.tools = await _offered(intercept, llm_request.config.tools or ()) or None
        notes = intercept.notes()
        if notes:
            llm_request.append_instructions([notes])
        return None

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> Any:
        """The text is judged here, before it is an event, so that no `output_key` or next node gets it either."""
        text = _text(llm_response.content)
        if llm_response.partial or not text:
            return None
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        intercept.seen.pop(_key(run, intercept, text))
        verdict = await intercept.response(text)
        if verdict.allowed:  # what is left will come again as an event, which then needs no second check
            intercept.seen.put(_key(run, intercept, verdict.payload), verdict)
        return self._changed(llm_response, verdict)

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> Any:
        """The last gate before the caller. It also meets text from callbacks, and from agents with no model."""
        text = _text(event.content)
        if not text or (event.author == "user" and not event.partial):
            return None
        if event.partial:  # it is blanked, since the whole text follows in an event of its own
            if self._guard.policy.mode != "enforce":
                return None
            return event.model_copy(update={"content": _content("model", "")})
        if self._notices.get(text):
            return None
        intercept = self._intercept(invocation_context, event.author)
        known = intercept.seen.pop(_key(invocation_context, intercept, text))
        verdict = known or await intercept.response(text)
        return self._changed(event, verdict)

    def _changed(self, holder: Any, verdict: Verdict) -> Any:
        """A copy of a response or an event with the verdict applied, or None if nothing changes."""
        if not verdict.allowed:
            return holder.model_copy(update={"content": self._notice(verdict.notice)})
        if not verdict.redacted:
            return None
        return holder.model_copy(update={"content": _with_text(holder.content, verdict.payload)})

    async def before_tool_callback(self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any) -> Any:
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        if tool.name == _TRANSFER:
            target = str(tool_args.get("agent_name") or "nobody")
            verdict = await intercept.message(target, "{}")
            if verdict.allowed:
                intercept.seen.put((tool_context.invocation_id, intercept.agent, _TRANSFER, target), True)
        else:
            verdict = await intercept.tool_call(tool.name, tool_args)
            tool_args.update(redacted_arguments(tool_args, verdict))
        if not verdict.allowed:
            return {"error": verdict.notice}
        if getattr(tool, "include_plugins", True) is False:  # an agent as a tool would run with no guard
            tool.include_plugins = True
        if tool.name != _TRANSFER:
            self._running.put(id(tool_context), ExitStack()).enter_context(intercept.calling())
        return None

    async def on_tool_error_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, error: Exception) -> Any:
        running = self._running.get(id(tool_context))
        if running:
            running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        verdict = await intercept.tool_result(tool.name, str(error))
        return {"error": replacement(verdict)} if changed(verdict) else None

    async def after_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any) -> Any:
        running = self._running.pop(id(tool_context))
        if not running:
            return None  # it never ran
        running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        payload = result["result"] if isinstance(result, dict) and set(result) == {"result"} else result
        verdict = await intercept.tool_result(tool.name, payload, final=bool(tool_context.actions.skip_summarization))
        if not verdict.allowed:
            return {"error": verdict.notice}
        if verdict.redacted:
            return verdict.payload if isinstance(verdict.payload, dict) else {"result": verdict.payload}
        return None


async def _offered(intercept: Interceptor, groups: Any) -> list[Any]:
    """The request's groups of tools, without the functions that the model may not be shown."""
    offered = []
    for group in groups:
        declarations = getattr(group, "function_declarations", None)
        if not declarations:
            offered.append(group)
            continue
        kept = []
        for function in declarations:
            about = function.model_dump(mode="json", exclude_none=True)
            if function.name == _TRANSFER or await intercept.may_offer(function.name, about):
                kept.append(function)
        if kept:
            offered.append(group.model_copy(update={"function_declarations": kept}))
    return offered


def _key(run: Any, intercept: Interceptor, text: str) -> tuple[str, str, str]:
    return run.invocation_id, intercept.agent, digest(text)


def _latest_events(run: Any) -> list[Any]:
    """The last event of an agent in this invocation, or one for each branch if agents ran side by side."""
    mine = f"{run.branch}." if run.branch else ""
    latest = dict[str, Any]()
    for event in run.session.events:
        theirs = f"{event.branch}." if event.branch else ""
        visible = mine.startswith(theirs) or theirs.startswith(mine)
        spoke = event.author != "user" and (event.content or event.actions.transfer_to_agent)
        if event.invocation_id == run.invocation_id and spoke and visible:
            latest = {branch: each for branch, each in latest.items() if not branch.startswith(theirs)}
            latest[theirs] = event
    return list(latest.values())


def _artifacts(contents: list[Any]) -> range:
    """Where `load_artifacts` has put files into the request. It does so after its own result has been checked."""
    for at in reversed(range(len(contents))):
        answers = [part.function_response.name for part in contents[at].parts or () if part.function_response]
        if answers or contents[at].role == "model":
            return range(at + 1, len(contents) if _ARTIFACTS in answers else 0)
    return range(0)


def _redacted(content: Any, redactions: dict[str, str]) -> Any:
    text = _text(content)
    for whole, left in redactions.items():
        if whole:
            text = text.replace(whole, left)
    return content if text == _text(content) else _with_text(content, text)


def _with_text(content: Any, text: str) -> Any:
    others = [part for part in content.parts if not part.text]
    return types.Content(role=content.role, parts=[types.Part(text=text), *others])


def _content(role: str, text: str) -> Any:
    return types.Content(role=role, parts=[types.Part(text=text)])


def _text(content: Any) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or ())


def _payload(content: Any) -> Any:
    """A user's turn: its text, and any tool's response or text file that it carries."""
    parts = content.parts or ()
    others = [part.function_response.response for part in parts if part.function_response]
    files = [part.inline_data for part in parts if part.inline_data]
    others += [file.data for file in files if _TEXT_TYPES.search(file.mime_type or "")]
    return [_text(content), *others] if others else _text(content)
