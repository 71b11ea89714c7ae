"""Agent2Agent: `GuardedClient(client, guard, "ours", "theirs")` guards an opaque agent where messages go in and out."""

import copy
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any

from ._event import Verdict
from ._guard import Guard
from ._interceptor import Interceptor, Wrapper, needs, passed

with needs("a2a"):
    from a2a import types
    from a2a.helpers import new_data_part, new_text_message, new_text_part
    from a2a.utils.errors import A2AError
    from google.protobuf.json_format import MessageToDict

__all__ = ["GuardedClient"]


class GuardedClient(Wrapper):
    """`agent` talks to `remote` through `client`, and `guard` checks both ways.

    Both names are the policy's, and never taken from an agent card.

    A stream is held back until it ends, and is then passed on whole, or replaced by one message that says why not.
    After a redaction, one message holds what is left.
    """

    def __init__(self, client: Any, guard: Guard, agent: str, remote: str) -> None:
        self._client = client
        self._guard = guard
        self._agent = agent
        self._remote = remote

    async def send_message(self, request: Any, **options: Any) -> AsyncIterator[Any]:
        """Send a message, and give back its checked replies."""
        intercept = Interceptor(self._guard, self._agent, request.message.context_id)
        sent = request.message
        extra = [MessageToDict(request.metadata)] if request.metadata else []
        verdict = await self._each(intercept, self._agent, self._remote, _payloads([sent], extra) or [""])
        if not verdict.allowed:
            yield types.StreamResponse(message=new_text_message(verdict.notice))
            return
        if verdict.redacted:
            request = copy.deepcopy(request)
            sent = _fill(request.message, verdict.payload)
            request.ClearField("metadata")
        async for event in self._held(intercept, self._client.send_message(request, **options), sent):
            yield event

    async def subscribe(self, request: Any, **options: Any) -> AsyncIterator[Any]:
        """A task's updates, once they have been checked."""
        async for event in self._held(
            Interceptor(self._guard, self._agent), self._client.subscribe(request, **options)
        ):
            yield event

    async def get_task(self, request: Any, **options: Any) -> Any:
        """The task, once it has been checked. One that is withheld raises `Withheld`."""
        return await self._task(await self._client.get_task(request, **options))

    async def cancel_task(self, request: Any, **options: Any) -> Any:
        """The cancelled task, once it has been checked."""
        return await self._task(await self._client.cancel_task(request, **options))

    async def list_tasks(self, request: Any, **options: Any) -> Any:
        """The tasks, once they have been checked."""
        page = await self._client.list_tasks(request, **options)
        for task in page.tasks:
            await self._task(task)
        return page

    async def _task(self, task: Any) -> Any:
        intercept = Interceptor(self._guard, self._agent, task.context_id)
        payloads = _received([types.StreamResponse(task=task)], None)
        verdict = passed(await self._each(intercept, self._remote, self._agent, payloads))
        if verdict.redacted:
            for field in ("history", "artifacts", "metadata"):
                task.ClearField(field)
            task.status.ClearField("message")
            _fill(task.artifacts.add(artifact_id="redacted"), verdict.payload)
        return task

    async def _held(self, intercept: Interceptor, stream: AsyncIterator[Any], sent: Any = None) -> AsyncIterator[Any]:
        events = []
        failure = None
        try:
            async for event in stream:
                events.append(event)
        except A2AError as error:
            failure = error
        payloads = _received(events, sent) + (
            [json.dumps([str(failure), failure.data], default=str)] if failure else []
        )
        verdict = await self._each(intercept, self._remote, self._agent, payloads)
        if not verdict.allowed:
            yield types.StreamResponse(message=new_text_message(verdict.notice))
            return
        if verdict.redacted:
            message = _fill(new_text_message(""), verdict.payload)
            for body in (getattr(event, event.WhichOneof("payload")) for event in events):
                message.context_id = body.context_id or message.context_id
                message.task_id = getattr(body, "task_id", "") or getattr(body, "id", "") or message.task_id
            events = [types.StreamResponse(message=message)]
            failure = None
        for event in events:
            yield event
        if failure:
            raise failure
        notes = intercept.notes()
        if notes:
            yield types.StreamResponse(message=new_text_message(notes))

    async def _each(self, intercept: Interceptor, sender: str, receiver: str, payloads: list[Any]) -> Verdict:
        """The first verdict that withholds, or else one with all that is left as its payload."""
        verdicts = []
        for payload in payloads:
            verdicts.append(await intercept.check("agent_message", sender, receiver, payload))
            if not verdicts[-1].allowed:
                return verdicts[-1]
        cut = next((verdict for verdict in verdicts if verdict.redacted), Verdict("allow", [], "allow"))
        return replace(cut, payload=[verdict.payload for verdict in verdicts])


def _fill(holder: Any, payloads: list[Any]) -> Any:
    """A message or an artifact with these for its parts. Its metadata is among them, as JSON."""
    holder.ClearField("parts")
    holder.ClearField("metadata")
    holder.parts.extend(new_text_part(each) if isinstance(each, str) else new_data_part(each) for each in payloads)
    return holder


def _received(events: Iterable[Any], sent: Any) -> list[Any]:
    """Each artifact with its chunks joined, and all messages joined. Our own message may be echoed, and is left out."""
    messages: list[Any] = []
    artifacts = defaultdict[str, list[Any]](list)
    extra = []
    for event in events:
        body = getattr(event, event.WhichOneof("payload"))
        said = [body] if event.HasField("message") else [*getattr(body, "history", ())]
        said += [body.status.message] if hasattr(body, "status") and body.status.HasField("message") else []
        messages += [m for m in said if not (sent and m.parts == sent.parts and m.metadata == sent.metadata)]
        for artifact in [body.artifact] if event.HasField("artifact_update") else getattr(body, "artifacts", ()):
            artifacts[artifact.artifact_id].append(artifact)
            extra += [text for text in (artifact.name, artifact.description) if text]
        extra += [MessageToDict(body.metadata)] if body.metadata and not event.HasField("message") else []
    return [payload for each in artifacts.values() for payload in _payloads(each, [])] + _payloads(messages, extra)


def _payloads(holders: list[Any], extra: list[Any]) -> list[Any]:
    """The text, each piece of data, and then all the rest as one JSON string, which suits either format."""
    parts = [part for holder in holders for part in holder.parts]
    files = b"".join(part.raw for part in parts if not part.media_type.startswith(("image/", "audio/", "video/")))
    rest = [*extra, *(MessageToDict(each.metadata) for each in [*holders, *parts] if each.metadata)]
    rest += [text for part in parts for text in (part.url, part.filename) if text]
    data = [MessageToDict(part.data) for part in parts if part.HasField("data")]
    texts = ["".join(part.text for part in parts), files.decode(errors="replace")]
    return [*filter(None, texts), *data, *([json.dumps(rest, ensure_ascii=False)] if rest else [])]
