"""The Model Context Protocol: `GuardedClient(client, guard, "name")` in place of a `Client` or a `ClientSession`."""

import base64
from collections.abc import Awaitable, Callable
from typing import Any, Self
from urllib.parse import quote, unquote
from uuid import uuid4

from ._adapter import ClientWrapper, Interceptor, changed, free_text, needs, replacement, require_allowed
from ._enforcer import Enforcer
from ._event import Verdict, Withheld
from ._payload import Payload, as_text, is_media
from ._threads import at_once

with needs("mcp"):
    from mcp import MCPError, types

__all__ = ["GuardedClient"]
_READ = "read_resource"
_CALLBACKS = ("sampling_callback", "elicitation_callback", "logging_callback", "message_handler")


class GuardedClient(ClientWrapper):
    """Guards all that `agent` sends to a server by `client`, and gets from it, with `guard`. It is one conversation.

    A tool's own annotations count for nothing: only the policy can say `readOnlyHint`.
    """

    _HARMLESS = (
        *("protocol_version", "server_capabilities", "send_ping", "set_logging_level", "send_roots_list_changed"),
        *("listen", "subscribe_resource", "unsubscribe_resource"),
    )

    def __init__(self, client: Any, guard: Enforcer, agent: str) -> None:
        super().__init__(client, guard, agent)
        self._conversation = uuid4().hex
        holder = getattr(client, "_session", None) or client  # a client that is not yet connected keeps its callbacks
        for name in _CALLBACKS:
            field = name if hasattr(holder, name) else f"_{name}"
            callback = getattr(holder, field, None)
            guards = getattr(callback, "_guards", ())
            is_default = getattr(callback, "__name__", "").startswith("_default_")  # the SDK knows those by identity
            if callback and not is_default and (guard, agent) not in guards:
                checked = self._checking(name.partition("_")[0], callback)
                checked._guards = (*guards, (guard, agent))
                setattr(holder, field, checked)

    def _intercept(self, plain: bool = False) -> Interceptor:
        return Interceptor(self._guard, self._agent, self._conversation, plain)

    def _checking(self, source: str, callback: Any) -> Any:
        """The callback hears only what passes whole, and the server gets only an answer that does."""

        async def checked(*given: Any) -> Any:
            if given[-1] is not None and not await self._intercept().may_read(source, given[-1]):
                return types.ErrorData(code=types.INVALID_REQUEST, message="The guard has withheld the request.")
            answer = await callback(*given)
            if hasattr(answer, "model_dump") and changed(await self._sending(source, _description(answer))):
                return types.ErrorData(code=types.INVALID_REQUEST, message="The guard has withheld the answer.")
            return answer

        return checked

    @property
    def session(self) -> Self:
        """The client's session, under the same guard."""
        session = type(self)(self._client.session, self._guard, self._agent)
        session._conversation = self._conversation
        return session

    @property
    def instructions(self) -> str | None:
        """The server's instructions, or None if they are flagged."""
        return self._about_the_server("instructions")

    @property
    def server_info(self) -> Any:
        """What the server says of itself, or None if that is flagged."""
        return self._about_the_server("server_info")

    def _about_the_server(self, name: str) -> Any:
        said = getattr(self._client, name)
        return said if said and at_once(self._intercept(plain=True).may_read(name, said)) else None

    async def initialize(self) -> Any:
        """A session's handshake, without what is flagged."""
        result = await self._answer("initialize", self._client.initialize)
        about = self.server_info or types.Implementation(name="withheld", version="")
        return result.model_copy(update={"instructions": self.instructions, "server_info": about})

    async def list_tools(self, **options: Any) -> Any:
        """Each page is judged, and each tool again when it has changed."""
        page = await self._answer("list_tools", self._client.list_tools, **options)
        intercept = self._intercept()
        tools = [tool for tool in page.tools if await intercept.may_offer(tool.name, _description(tool))]
        return page.model_copy(update={"tools": tools})

    async def call_tool(
        self,
        name: str,
        arguments: dict[str, Any] | None = None,
        read_timeout_seconds: float | None = None,
        progress_callback: Any = None,
        **options: Any,
    ) -> Any:
        """A call or a result that is withheld comes back as an error result that says why."""
        intercept = self._intercept()
        verdict = await intercept.tool_call(name, arguments or {})
        if not verdict.allowed:
            return _error_result(verdict)
        arguments = verdict.payload if verdict.redacted else arguments
        progress = progress_callback and self._checking("progress", progress_callback)
        try:
            result = await self._client.call_tool(name, arguments, read_timeout_seconds, progress, **options)
        except MCPError as error:
            verdict = await intercept.tool_result(name, [str(error), error.data])
            if changed(verdict):
                return _error_result(verdict)
            raise
        verdict = await intercept.tool_result(name, _payload(result))
        if not verdict.allowed:
            return _error_result(verdict)
        if verdict.redacted:
            result = _redacted(result, verdict)
        notes = intercept.notes() if isinstance(result, types.CallToolResult) else ""
        if notes:
            return result.model_copy(update={"content": [*result.content, types.TextContent(text=notes)]})
        return result

    async def read_resource(self, uri: str, **options: Any) -> Any:
        """Its address is checked as a read-only call, and its contents as documents. A stop raises `Withheld`."""
        verdict = require_allowed(await self._sending(_READ, {"uri": unquote(str(uri))}))
        if verdict.redacted:
            uri = quote(verdict.payload["uri"], safe=":/?&=#@")
        return await self._contents(await self._answer(_READ, self._client.read_resource, uri, **options))

    async def get_prompt(self, name: str, arguments: dict[str, str] | None = None, **options: Any) -> Any:
        """Its arguments are checked as a read-only call, and the prompt as a result. A stop raises `Withheld`."""
        sent = require_allowed(await self._sending("get_prompt", {"name": name, "arguments": arguments})).payload
        result = await self._answer("get_prompt", self._client.get_prompt, name, sent["arguments"], **options)
        if not isinstance(result, types.GetPromptResult):
            return await self._whole("get_prompt", result)
        texts = [result.description or "", *(_block(message.content) for message in result.messages)]
        verdict = require_allowed(await self._intercept().tool_result("get_prompt", texts))
        if not verdict.redacted:
            return result
        description, *rest = verdict.payload
        messages = []
        for message, text, left in zip(result.messages, Payload(texts[1:]).value, rest, strict=True):
            content = message.content if left == text else types.TextContent(text=as_text(left))
            messages.append(message.model_copy(update={"content": content}))
        return result.model_copy(update={"description": description or None, "messages": messages})

    async def complete(self, ref: Any, argument: dict[str, str], context_arguments: Any = None) -> Any:
        """Completions, if the request and the answer both pass whole. Otherwise it raises `Withheld`."""
        _require_whole(await self._sending("complete", {"argument": argument, "context": context_arguments}))
        result = await self._answer("complete", self._client.complete, ref, argument, context_arguments)
        return await self._whole("complete", result)

    async def list_prompts(self, **options: Any) -> Any:
        """A prompt whose name or description is flagged is left out."""
        return await self._listed("prompts", options)

    async def list_resources(self, **options: Any) -> Any:
        """A resource whose address or description is flagged is left out."""
        return await self._listed("resources", options)

    async def list_resource_templates(self, **options: Any) -> Any:
        """A template whose address or description is flagged is left out."""
        return await self._listed("resource_templates", options)

    async def _listed(self, field: str, options: dict[str, Any]) -> Any:
        source = f"list_{field}"
        page = await self._answer(source, getattr(self._client, source), **options)
        kept = []
        for each in getattr(page, field):
            if not changed(await self._documents(source, [_description(each)])):
                kept.append(each)
        return page.model_copy(update={field: kept})

    async def _answer(self, source: str, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        """The server's answer, as yet unchecked. Its error is checked."""
        try:
            return await method(*args, **options)
        except MCPError as error:
            verdict = await self._documents(source, [str(error), error.data])
            if not changed(verdict):
                raise
            code = error.code
        # Raised outside the handler, so that the error's own text is not chained to it.
        raise MCPError(code, *require_allowed(verdict).payload)

    async def _whole(self, source: str, result: Any) -> Any:
        _require_whole(await self._documents(source, [free_text(result)]))
        return result

    async def _sending(self, method: str, payload: Any) -> Verdict:
        """What goes to the server outside a tool's call counts as a read-only call that every agent may make."""
        return await self._intercept().check("tool_call", self._agent, method, payload, resource=True)

    async def _contents(self, result: Any) -> Any:
        if not hasattr(result, "contents"):
            return await self._whole(_READ, result)
        texts = [_resource(each) for each in result.contents]
        verdict = require_allowed(await self._documents(_READ, texts))
        if not verdict.redacted:
            return result
        contents = []
        for resource, text, left in zip(result.contents, Payload(texts).value, verdict.payload, strict=True):
            if left != text:
                resource = types.TextResourceContents(uri=resource.uri, mime_type=resource.mime_type, text=left)
            contents.append(resource)
        return result.model_copy(update={"contents": contents})

    async def _documents(self, source: str, texts: list[Any]) -> Verdict:
        return await self._intercept().check("tool_result", source, self._agent, texts, documents=True)


def _require_whole(verdict: Verdict) -> None:
    if changed(verdict):
        raise Withheld(verdict)


def _description(item: Any) -> dict[str, Any]:
    return item.model_dump(mode="json", exclude_none=True, exclude={"icons"})


def _error_result(verdict: Verdict) -> Any:
    return types.CallToolResult(content=[types.TextContent(text=replacement(verdict))], is_error=True)


def _redacted(result: Any, verdict: Verdict) -> Any:
    """The reverse of `_payload`. Embedded resources become text, and pictures and sounds stay."""
    if not isinstance(result, types.CallToolResult):
        return _error_result(verdict)
    text, *others = verdict.payload if isinstance(verdict.payload, list) else [verdict.payload]
    structured = result.structured_content
    if structured is not None:
        structured = {"result": text} if structured == {"result": _text(result)} else others.pop()
    content = [types.TextContent(text=as_text(each)) for each in (text, *others) if each]
    content += [part for part in result.content if part.type in ("image", "audio")]
    return result.model_copy(update={"content": content, "structured_content": structured})


def _text(result: Any) -> str:
    return "".join(part.text for part in result.content if part.type == "text")


def _payload(result: Any) -> Any:
    """All but the bytes of pictures and sounds. Text is joined, as a model would be shown it."""
    if not isinstance(result, types.CallToolResult):
        return result
    text = _text(result)
    parts = [part for part in result.content if part.type not in ("text", "image", "audio")]
    others = [_block(part) for part in parts]
    if result.structured_content not in (None, {"result": text}):
        others.append(result.structured_content)
    return [text, *others] if others else text


def _block(part: Any) -> Any:
    if part.type in ("text", "image", "audio"):
        return getattr(part, "text", "")
    return _resource(part.resource) if part.type == "resource" else part


def _resource(contents: Any) -> Any:
    if hasattr(contents, "text"):
        return contents.text
    return "" if is_media(contents.mime_type) else base64.b64decode(contents.blob + "==")
