"""Agent2Agent: `GuardedClient(client, guard, "ours", "theirs")` guards an opaque agent where messages go in and out."""

import copy
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any

from ._adapter import ClientWrapper, Interceptor, aliases, changed, free_text, needs, refuse, require_allowed
from ._event import Verdict, Withheld
from ._guard import Guard
from ._payload import is_media

with needs("a2a"):
    from a2a import types
    from a2a.helpers import new_data_part, new_text_message, new_text_part
    from a2a.utils.errors import A2AError
    from google.protobuf.json_format import MessageToDict

__all__ = ["GuardedClient"]


class GuardedClient(ClientWrapper):
    """`agent` talks to `remote` through `client`, and `guard` checks both ways.

    Both names are those in the policy. They are never taken from an agent card.

    A stream is held back until it ends, and is then passed on whole, or replaced by one message that says why not.
    After a redaction, one message holds what is left.
    """

    _HARMLESS = ("close", "add_interceptor", "delete_task_push_notification_config")

    def __init__(self, client: Any, guard: Guard, agent: str, remote: str) -> None:
        super().__init__(client, guard, agent)
        self._remote = remote

    def _intercept(self, *ids: str) -> Interceptor:
        """The conversation that a context's or a task's id belongs to. A server gives these out only with its reply."""
        known = (aliases(self._guard).get((self._remote, id)) for id in ids if id)
        return Interceptor(self._guard, self._agent, next(filter(None, [*known, *ids]), ""))

    async def send_message(self, request: Any, **options: Any) -> AsyncIterator[Any]:
        """Send a message, and give back its checked replies."""
        pushed = getattr(getattr(self._client, "_config", None), "push_notification_config", None)
        if pushed or request.configuration.HasField("task_push_notification_config"):
            refuse(self._guard, "push notifications", "Use subscribe or get_task.")
        sent = request.message
        intercept = self._intercept(sent.context_id, sent.task_id)
        extra = [MessageToDict(request.metadata)] if request.metadata else []
        verdict = await _check_each(intercept, self._agent, self._remote, _payloads([sent], extra) or [""])
        if not verdict.allowed:
            yield _saying(verdict.notice)
            return
        if verdict.redacted:
            request = copy.deepcopy(request)
            sent = _fill(request.message, verdict.payload)
            request.ClearField("metadata")
        async for event in self._checked_stream(intercept, self._client.send_message(request, **options), sent):
            yield event

    async def subscribe(self, request: Any, **options: Any) -> AsyncIterator[Any]:
        """A task's updates, once they have been checked."""
        intercept = self._intercept(request.id)
        async for event in self._checked_stream(intercept, self._client.subscribe(request, **options)):
            yield event

    async def get_task(self, request: Any, **options: Any) -> Any:
        """The task, once it has been checked. One that is withheld raises `Withheld`."""
        return await self._checked_task(await self._client.get_task(request, **options))

    async def cancel_task(self, request: Any, **options: Any) -> Any:
        """The cancelled task, once it has been checked."""
        return await self._checked_task(await self._client.cancel_task(request, **options))

    async def list_tasks(self, request: Any, **options: Any) -> Any:
        """The tasks, once they have been checked."""
        page = await self._client.list_tasks(request, **options)
        for task in page.tasks:
            await self._checked_task(task)
        return page

    async def get_extended_agent_card(self, request: Any, **options: Any) -> Any:
        """The card, if it passes whole. Otherwise it raises `Withheld`."""
        card = await self._client.get_extended_agent_card(request, **options)
        verdict = await self._intercept().tool_result("agent_card", free_text(MessageToDict(card)))
        if changed(verdict):
            raise Withheld(verdict)
        return card

    async def _checked_task(self, task: Any) -> Any:
        intercept = self._intercept(task.context_id, task.id)
        payloads = _received([types.StreamResponse(task=task)], None)
        verdict = require_allowed(await _check_each(intercept, self._remote, self._agent, payloads))
        if verdict.redacted:
            for field in ("history", "artifacts", "metadata"):
                task.ClearField(field)
            task.status.ClearField("message")
            _fill(task.artifacts.add(artifact_id="redacted"), verdict.payload)
        return task

    async def _checked_stream(
        self, intercept: Interceptor, stream: AsyncIterator[Any], sent: Any = None
    ) -> AsyncIterator[Any]:
        events = []
        failure = None
        try:
            async for event in stream:
                events.append(event)
        except A2AError as error:
            failure = error
        for body in map(_body, events):
            for id in filter(None, (body.context_id, _task_id(body))):
                aliases(self._guard).put((self._remote, id), intercept.conversation, keep=True)
        payloads = _received(events, sent)
        if failure:
            payloads.append(json.dumps([str(failure), failure.data], default=str))
        verdict = await _check_each(intercept, self._remote, self._agent, payloads)
        if not verdict.allowed:
            yield _saying(verdict.notice)
            return
        if verdict.redacted:
            message = _fill(new_text_message(""), verdict.payload)
            for body in map(_body, events):
                message.context_id = body.context_id or message.context_id
                message.task_id = _task_id(body) or message.task_id
            events = [types.StreamResponse(message=message)]
            failure = None
        for event in events:
            yield event
        if failure:
            raise failure
        notes = intercept.notes()
        if notes:
            yield _saying(notes)


async def _check_each(intercept: Interceptor, sender: str, receiver: str, payloads: list[Any]) -> Verdict:
    """The first verdict that withholds. Otherwise a verdict whose payload lists what is left of each."""
    verdicts = []
    for payload in payloads:
        verdict = await intercept.check("agent_message", sender, receiver, payload)
        if not verdict.allowed:
            return verdict
        verdicts.append(verdict)
    overall = next((verdict for verdict in verdicts if verdict.redacted), Verdict("allow", [], "allow"))
    return replace(overall, payload=[verdict.payload for verdict in verdicts])


def _saying(text: str) -> Any:
    return types.StreamResponse(message=new_text_message(text))


def _body(event: Any) -> Any:
    return getattr(event, event.WhichOneof("payload"))


def _task_id(body: Any) -> str:
    return getattr(body, "task_id", "") or getattr(body, "id", "")


def _fill(holder: Any, payloads: list[Any]) -> Any:
    """Make the payloads the parts of a message or an artifact. Its metadata is cleared, as it is among them."""
    holder.ClearField("parts")
    holder.ClearField("metadata")
    holder.parts.extend(new_text_part(each) if isinstance(each, str) else new_data_part(each) for each in payloads)
    return holder


def _received(events: Iterable[Any], sent: Any) -> list[Any]:
    """The payloads of a stream: each artifact with its chunks joined, and then all the messages joined."""
    messages = []
    chunks = defaultdict[str, list[Any]](list)  # by artifact
    extra = []
    for event in events:
        body = _body(event)
        if event.HasField("message"):
            messages.append(body)
            continue
        messages += getattr(body, "history", ())
        if hasattr(body, "status") and body.status.HasField("message"):
            messages.append(body.status.message)
        artifacts = [body.artifact] if event.HasField("artifact_update") else getattr(body, "artifacts", ())
        for artifact in artifacts:
            chunks[artifact.artifact_id].append(artifact)
            extra += [text for text in (artifact.name, artifact.description) if text]
        if body.metadata:
            extra.append(MessageToDict(body.metadata))
    if sent:  # the server may echo our own message, which has been checked
        messages = [each for each in messages if each.parts != sent.parts or each.metadata != sent.metadata]
    of_artifacts = [payload for artifact in chunks.values() for payload in _payloads(artifact, [])]
    return of_artifacts + _payloads(messages, extra)


def _payloads(holders: list[Any], extra: list[Any]) -> list[Any]:
    """The payloads of messages or artifacts: their text, their files, each piece of data, and all the rest.

    The rest is one JSON string, which suits a contract of either format.
    """
    parts = [part for holder in holders for part in holder.parts]
    text = "".join(part.text for part in parts)
    files = b"".join(part.raw for part in parts if not is_media(part.media_type)).decode(errors="replace")
    payloads: list[Any] = [each for each in (text, files) if each]
    payloads += [MessageToDict(part.data) for part in parts if part.HasField("data")]
    metadata = [MessageToDict(each.metadata) for each in [*holders, *parts] if each.metadata]
    names = [name for part in parts for name in (part.url, part.filename) if name]
    rest = [*extra, *metadata, *names]
    if rest:
        payloads.append(json.dumps(rest, ensure_ascii=False))
    return payloads
