"""Google's Agent Development Kit: put `GuardPlugin(guard)` first among an app's or a runner's plugins."""

import re
from contextlib import ExitStack, suppress
from typing import Any

from .._util.seeds import digest
from ._adapter import Interceptor, changed, free_text, needs, redacted_arguments, refuse, replacement, require_allowed
from ._event import Verdict, Withheld
from ._guard import Guard
from ._history import CALL, REPLY, RESULT, THOUGHT, TURN, UNKNOWN, History, Piece
from ._memory import CONVERSATIONS, Recent

with needs("adk"):
    from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
    from google.adk.plugins import BasePlugin
    from google.genai import types

__all__ = ["GuardPlugin"]
_TRANSFER = "transfer_to_agent"
_ARTIFACTS = "load_artifacts"
_TEXT_TYPES = re.compile(r"^text/|json|xml$|yaml")
_KNOWN = {"text", "thought", "thought_signature", "function_call", "function_response", "inline_data", "file_data"}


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
        history = History(self._intercept(run))
        with suppress(Withheld):  # a stored session may be new to the guard, and came before this turn
            await history.read([pieces for _, _, pieces in _stored(run)])
        try:
            (verdicts,) = await history.read([_pieces(user_message, TURN)], run.invocation_id)
            left = _left_of(user_message, TURN, verdicts)
        except Withheld as stop:
            self._refused.put(run.invocation_id, stop.verdict.notice)
            left = _content("user", stop.verdict.notice)
        history.add(*_pieces(left, TURN))
        return None if left is user_message else left

    async def before_run_callback(self, *, invocation_context: Any) -> Any:
        if invocation_context.live_request_queue is not None:
            refuse(self._guard, "a live run", "Use run_async.")
        notice = self._refused.pop(invocation_context.invocation_id)
        return self._notice(notice) if notice else None

    async def before_agent_callback(self, *, agent: Any, callback_context: Any) -> Any:
        """An agent reads what those before it have said, whether a workflow or a transfer has brought it in."""
        run = callback_context._invocation_context
        if isinstance(agent, SequentialAgent | LoopAgent | ParallelAgent):
            return None
        if getattr(agent, "code_executor", None) or getattr(run.run_config, "support_cfc", False):
            refuse(self._guard, f"the code executor of {agent.name}", "Run the code in a function tool.")
        try:
            await self._check_messages(run, agent.name)
            await self._check_history(run, agent.name)
        except Withheld as stop:
            return self._notice(stop.verdict.notice)
        return None

    async def _check_messages(self, run: Any, agent: str) -> None:
        for event in _latest_events(run):
            intercept = self._intercept(run, event.author)
            checked_transfer = (run.invocation_id, event.author, _TRANSFER, agent)
            if event.author == agent or intercept.seen.pop(checked_transfer):
                continue
            verdict = require_allowed(await intercept.message(agent, _text(event.content) or "{}"))
            if verdict.redacted:
                History(intercept).add(Piece(REPLY, verdict.payload))
                _show(run, event, _with_text(event.content, verdict.payload))

    async def _check_history(self, run: Any, agent: str) -> None:
        history = History(self._intercept(run, agent))
        stored = _stored(run)
        found = await history.read([pieces for _, _, pieces in stored])
        for (event, kind, _), verdicts in zip(stored, found, strict=True):
            _show(run, event, _left_of(event.content, kind, verdicts))
        if run.user_content and all(run.user_content != event.content for event in run.session.events):
            (verdicts,) = await history.read([_pieces(run.user_content, TURN)])  # a task that another agent has set
            run.user_content = _left_of(run.user_content, TURN, verdicts)

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> Any:
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        contents = llm_request.contents
        for at in _artifacts(contents):
            verdict = await intercept.tool_result(_ARTIFACTS, _said(contents[at]))
            if changed(verdict):
                contents[at] = _content("user", replacement(verdict))
        llm_request.config.tools = await _offered(intercept, llm_request.config.tools or ()) or None
        notes = intercept.notes()
        if notes:
            llm_request.append_instructions([notes])
        return None

    async def after_model_callback(self, *, callback_context: Any, llm_response: Any) -> Any:
        """The text is judged here, before it is an event, so that no `output_key` or next node gets it either."""
        if llm_response.partial or not llm_response.content:
            return None
        run = callback_context._invocation_context
        intercept = self._intercept(run, callback_context.agent_name)
        if llm_response.grounding_metadata or _unknown(llm_response.content):
            refuse(self._guard, f"a tool that the provider ran for {intercept.agent}", "Use a function tool.")
        left = await self._checked_reply(intercept, llm_response.content)
        intercept.seen.put(_key(run, intercept, left), True)  # it will come again as an event
        return None if left is llm_response.content else llm_response.model_copy(update={"content": left})

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> Any:
        """The last gate before the caller and the session. It also meets what callbacks have written or changed."""
        if not event.content:
            return None
        if event.partial:  # it is blanked, since the whole text follows in an event of its own
            has_text = any(part.text for part in event.content.parts or ())
            if self._guard.policy.mode != "enforce" or not has_text:
                return None
            return event.model_copy(update={"content": _content("model", "")})
        is_users = event.author == "user"
        intercept = self._intercept(invocation_context, "" if is_users else event.author)
        history = History(intercept)
        left = event.content
        is_checked = intercept.seen.pop(_key(invocation_context, intercept, left))
        if not (is_users or is_checked or self._notices.get(_text(left))):
            left = await self._checked_reply(intercept, left)
        history.add(*(piece for piece in _pieces(left, REPLY) if piece.kind != RESULT and not is_users))
        kind = THOUGHT if is_users else REPLY
        (verdicts,) = await history.read([_pieces(left, kind)])
        left = _left_of(left, kind, verdicts)
        history.add(*_pieces(left, kind))
        return None if left is event.content else event.model_copy(update={"content": left})

    async def _checked_reply(self, intercept: Interceptor, content: Any) -> Any:
        if not await intercept.may_think(_thought(content)):
            content = _with_parts(content, [part for part in content.parts if not (part.thought and part.text)])
        if not _text(content):
            return content
        verdict = await intercept.response(_text(content))
        if not verdict.allowed:
            return self._notice(verdict.notice)
        return _with_text(content, verdict.payload) if verdict.redacted else content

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
            return _delivered(intercept, tool, {"error": verdict.notice})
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
        return _delivered(intercept, tool, {"error": replacement(verdict)}) if changed(verdict) else None

    async def after_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any) -> Any:
        running = self._running.pop(id(tool_context))
        if not running:
            return None  # it never ran
        running.close()
        intercept = self._intercept(tool_context._invocation_context, tool_context.agent_name)
        final = bool(tool_context.actions.skip_summarization)
        verdict = await intercept.tool_result(tool.name, _unwrapped(result), final)
        if not verdict.allowed:
            return _delivered(intercept, tool, {"error": verdict.notice})
        if verdict.redacted:
            return _delivered(intercept, tool, _wrapped(verdict.payload))
        _delivered(intercept, tool, result)
        return None


def _delivered(intercept: Interceptor, tool: Any, result: Any) -> Any:
    History(intercept).add(Piece(RESULT, _unwrapped(result), tool.name))
    return result


def _unwrapped(result: Any) -> Any:
    return result["result"] if isinstance(result, dict) and set(result) == {"result"} else result


def _wrapped(payload: Any) -> dict[str, Any]:
    return payload if isinstance(payload, dict) else {"result": payload}


async def _offered(intercept: Interceptor, groups: Any) -> list[Any]:
    """The request's groups of tools, without the functions that the model may not be shown."""
    offered = []
    for group in groups:
        declarations = getattr(group, "function_declarations", None)
        if not declarations or len(group.model_dump(exclude_none=True)) > 1:
            refuse(intercept.guard, f"a tool that the provider runs for {intercept.agent}", "Use a function tool.")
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


def _key(run: Any, intercept: Interceptor, content: Any) -> tuple[str, str, str]:
    return run.invocation_id, intercept.agent, digest(_thought(content), _text(content))


def _is_visible(event: Any, run: Any) -> bool:
    mine = _branch(run)
    return mine.startswith(_branch(event)) or _branch(event).startswith(mine)


def _branch(holder: Any) -> str:
    return f"{holder.branch}." if holder.branch else ""


def _latest_events(run: Any) -> list[Any]:
    """The last event of an agent in this invocation, or one for each branch if agents ran side by side."""
    latest = dict[str, Any]()
    for event in run.session.events:
        theirs = _branch(event)
        spoke = event.author != "user" and (event.content or event.actions.transfer_to_agent)
        if event.invocation_id == run.invocation_id and spoke and _is_visible(event, run):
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


def _stored(run: Any) -> list[tuple[Any, str, list[Piece]]]:
    """The session's events that the run's agent can see, each with the kind of its text and its pieces."""
    events = [event for event in run.session.events if event.content and _is_visible(event, run)]
    said = {_text(event.content) for event in events if not _is_node_input(event)}
    stored = []
    for event in events:
        kind = _kind(event, said)
        stored.append((event, kind, [piece._replace(author=event.author) for piece in _pieces(event.content, kind)]))
    return stored


def _is_node_input(event: Any) -> bool:
    """A workflow hands a node its input as an event of the user's, though the node before it may have written it."""
    return event.author == "user" and bool(event.node_info.path)


def _kind(event: Any, said: set[str]) -> str:
    """What an event's text counts as. A node's input is a copy of what was `said`, or else comes from code."""
    if _is_node_input(event):
        return THOUGHT if _text(event.content) in said else RESULT
    return TURN if event.author == "user" else REPLY


def _show(run: Any, event: Any, content: Any) -> None:
    """Agents see the event with this content until the invocation ends. The stored session keeps its own."""
    if content is event.content:
        return
    if run.user_content == event.content:
        run.user_content = content
    if _is_node_input(event):  # it is never stored
        event.content = content
    else:
        copy = event.model_copy(update={"content": content})
        run.session.events[:] = [copy if each is event else each for each in run.session.events]


def _placed(content: Any, kind: str) -> list[tuple[Piece, list[Any]]]:
    """A content's pieces, each with the parts that it stands for. Its text is of this `kind`."""
    parts = content.parts or ()
    placed = []
    for part in parts:
        if part.function_response and part.function_response.response not in (None, {"result": None}):
            answer = part.function_response
            placed.append((Piece(RESULT, _unwrapped(answer.response), answer.name or UNKNOWN), [part]))
    if _unknown(content):
        placed.append((Piece(RESULT, free_text([_rest(part) for part in _unknown(content)])), _unknown(content)))
    if _thought(content):
        placed.append((Piece(THOUGHT, _thought(content)), [part for part in parts if part.thought and part.text]))
    if _said(content):
        spoken = [part for part in parts if (part.text and not part.thought) or _is_text_file(part)]
        placed.append((Piece(kind, _said(content)), spoken))
    for part in parts:
        call = part.function_call
        if call and not str(call.name).startswith("adk_request_"):  # those ask the application, and no model reads them
            placed.append((Piece(CALL, call.args or {}, call.name or UNKNOWN), [part]))
    return placed


def _pieces(content: Any, kind: str) -> list[Piece]:
    return [piece for piece, _ in _placed(content, kind)]


def _left_of(content: Any, kind: str, verdicts: list[Verdict]) -> Any:
    """What a model is shown of a content. A call and its result keep their places, since each needs the other."""
    if not any(map(changed, verdicts)):
        return content
    stand_ins = dict[int, Any]()  # by the id of a part
    for (_, parts), verdict in zip(_placed(content, kind), verdicts, strict=True):
        if changed(verdict):
            stand_ins |= dict.fromkeys(map(id, parts))
            stand_ins[id(parts[0])] = _stand_in(parts[0], verdict)
    left = [stand_ins.get(id(part), part) for part in content.parts]
    return _with_parts(content, [part for part in left if part])


def _stand_in(part: Any, verdict: Verdict) -> Any:
    if part.function_call:
        call = part.function_call.model_copy(update={"args": {"withheld": verdict.notice}})
        return types.Part(function_call=call, thought_signature=part.thought_signature)
    if part.function_response:
        left = _wrapped(verdict.payload) if verdict.allowed else {"error": verdict.notice}
        return types.Part(function_response=part.function_response.model_copy(update={"response": left}))
    return None if part.thought else types.Part(text=replacement(verdict))


def _with_text(content: Any, text: str) -> Any:
    """The content with this answer. Its thoughts stay apart."""
    thoughts = [part for part in content.parts if part.text and part.thought]
    return _with_parts(content, [*thoughts, types.Part(text=text), *(part for part in content.parts if not part.text)])


def _with_parts(content: Any, parts: list[Any]) -> Any:
    return types.Content(role=content.role, parts=parts or [types.Part(text="")])


def _content(role: str, text: str) -> Any:
    return types.Content(role=role, parts=[types.Part(text=text)])


def _text(content: Any) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or () if not part.thought)


def _thought(content: Any) -> str:
    return "".join(part.text or "" for part in content.parts or () if part.thought)


def _said(content: Any) -> Any:
    """Its text, and any text files that it carries."""
    files = [part.inline_data.data for part in content.parts or () if _is_text_file(part)]
    return [_text(content), *files] if files else _text(content)


def _is_text_file(part: Any) -> bool:
    return bool(part.inline_data and _TEXT_TYPES.search(part.inline_data.mime_type or ""))


def _unknown(content: Any) -> list[Any]:
    """The parts of any other kind, such as code that a server has run."""
    return [part for part in content.parts or () if _rest(part)]


def _rest(part: Any) -> dict[str, Any]:
    fields = part.model_dump(mode="json", exclude_none=True, exclude=_KNOWN)
    return {key: value for key, value in fields.items() if not key.endswith("_metadata") and "media" not in key}
