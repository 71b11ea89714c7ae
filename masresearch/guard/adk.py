"""Google's Agent Development Kit: put `GuardPlugin(guard)` first among an app's or a runner's plugins."""

import re
from contextlib import ExitStack
from typing import Any

from .._util.seeds import digest
from ._event import Verdict
from ._guard import Guard
from ._interceptor import Interceptor, changed, cut_arguments, delivered, needs
from ._memory import CONVERSATIONS, Recent

with needs("adk"):
    from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
    from google.adk.models import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.genai import types

__all__ = ["GuardPlugin"]
_TRANSFER = "transfer_to_agent"
_ARTIFACTS = "load_artifacts"
_TEXT = re.compile(r"^text/|json|xml$|yaml")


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
        """The guard's own words, which are not judged again when they pass as an event."""
        self._notices.put(text, True)
        return _content("model", text)

    async def on_user_message_callback(self, *, invocation_context: Any, user_message: Any) -> Any:
        """This keeps the text out of the session. Only `before_run_callback` can stop the run."""
        run = invocation_context
        verdict = await self._intercept(run).input(_payload(user_message), run.invocation_id)
        if not verdict.allowed:
            self._refused.put(run.invocation_id, verdict.notice)
        return _content("user", delivered(verdict)) if changed(verdict) else None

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
            seen = self._guard._state(intercept.conversation).seen
            if event.author == agent.name or seen.pop((run.invocation_id, event.author, _TRANSFER, agent.name)):
                continue
            verdict = await intercept.message(agent.name, text or "{}")
            if not verdict.allowed:
                return self._notice(verdict.notice)
            if verdict.redacted:
                self._intercept(run, agent.name).cut[text] = verdict.payload
        return None

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> Any:
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        # After a transfer, another agent's contract applies to the same turn.
        cut = intercept.cut
        if run.user_content:
            verdict = await intercept.input(_payload(run.user_content), run.invocation_id)
            if not verdict.allowed:
                return LlmResponse(content=self._notice(verdict.notice))
            if verdict.redacted:
                cut[_text(run.user_content)] = delivered(verdict)
        contents = [_without(content, cut) for content in llm_request.contents]
        for at in _artifacts(contents):
            verdict = await intercept.tool_result(_ARTIFACTS, _payload(contents[at]))
            if changed(verdict):
                contents[at] = _content("user", delivered(verdict))
        llm_request.contents = contents
        groups = []
        for group in llm_request.config.tools or ():
            declared = getattr(group, "function_declarations", None)
            if declared:
                about = ((d, d.model_dump(mode="json", exclude_none=True)) for d in declared)
                kept = [d for d, text in about if d.name == _TRANSFER or await intercept.registration(d.name, text)]
                if kept:
                    groups.append(group.model_copy(update={"function_declarations": kept}))
            else:
                groups.append(group)
        llm_request.config.tools = groups or None
        notes = intercept.notes()
        if notes:
            llm_request.append_instructions([notes])
        return None

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> Any:
        """Here, and not only on the event, so that no `output_key` or next node gets the text either."""
        if llm_response.partial or not (text := _text(llm_response.content)):
            return None
        run = callback_context._invocation_context
        verdict = await self._said(self._intercept(run, callback_context.agent_name), run, text, again=True)
        return self._changed(llm_response, verdict)

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> Any:
        """The last gate before the caller. It also meets text from callbacks, and from agents with no model."""
        text = _text(event.content)
        if not text or (event.author == "user" and not event.partial):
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
        return self._changed(event, verdict)

    def _changed(self, holder: Any, verdict: Verdict) -> Any:
        """A response or an event as it may go on, or None if that is as it is."""
        if not verdict.allowed:
            return holder.model_copy(update={"content": self._notice(verdict.notice)})
        if not verdict.redacted:
            return None
        parts = [types.Part(text=verdict.payload), *(part for part in holder.content.parts if not part.text)]
        return holder.model_copy(update={"content": types.Content(role=holder.content.role, parts=parts)})

    async def _said(self, intercept: Interceptor, run: Any, text: str, again: bool = False) -> Verdict:
        seen = self._guard._state(intercept.conversation).seen
        key = (run.invocation_id, intercept.agent, digest(text))
        known = seen.pop(key)
        verdict = known if known and not again else await intercept.response(text)
        if again and verdict.allowed:  # as an event, it will have the text that is left
            seen.put((run.invocation_id, intercept.agent, digest(verdict.payload)), verdict)
        return verdict

    async def before_tool_callback(self, *, tool: Any, tool_args: dict[str, Any], tool_context: Any) -> Any:
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        if tool.name == _TRANSFER:
            target = str(tool_args.get("agent_name") or "nobody")
            verdict = await intercept.message(target, "{}")
            if verdict.allowed:
                key = tool_context.invocation_id, intercept.agent, _TRANSFER, target
                self._guard._state(intercept.conversation).seen.put(key, True)
        else:
            verdict = await intercept.tool_call(tool.name, tool_args)
            tool_args.update(cut_arguments(tool_args, verdict))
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
        return {"error": delivered(verdict)} if changed(verdict) else None

    async def after_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any) -> Any:
        running = self._running.pop(id(tool_context))
        if not running:
            return None  # it never ran
        running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        payload = result["result"] if isinstance(result, dict) and set(result) == {"result"} else result
        verdict = await intercept.tool_result(tool.name, payload)
        as_it_is = verdict.allowed and tool_context.actions.skip_summarization  # it goes to the caller
        if as_it_is and changed(last := await intercept.response(verdict.payload)):
            verdict = last
        if not verdict.allowed:
            return {"error": verdict.notice}
        if verdict.redacted:
            return verdict.payload if isinstance(verdict.payload, dict) else {"result": verdict.payload}
        return None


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


def _without(content: Any, cut: dict[str, str]) -> Any:
    text = left = _text(content)
    for whole, part in cut.items():
        left = left.replace(whole, part) if whole else left
    if left == text:
        return content
    return types.Content(role=content.role, parts=[types.Part(text=left), *(p for p in content.parts if not p.text)])


def _content(role: str, text: str) -> Any:
    return types.Content(role=role, parts=[types.Part(text=text)])


def _text(content: Any) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or ())


def _payload(content: Any) -> Any:
    """A user's turn: its text, and any tool's response or text file that it carries."""
    parts = content.parts or ()
    others = [part.function_response.response for part in parts if part.function_response]
    others += [p.inline_data.data for p in parts if p.inline_data and _TEXT.search(p.inline_data.mime_type or "")]
    return [_text(content), *others] if others else _text(content)
