"""The Model Context Protocol: `GuardedClient(client, guard, "name")` in place of a `Client` or a `ClientSession`."""

import base64
from typing import Any
from urllib.parse import quote, unquote

from ._adapter import ClientWrapper, Interceptor, changed, needs, replacement, require_allowed
from ._event import Verdict, Withheld
from ._payload import Payload, as_text, is_media

with needs("mcp"):
    from mcp import MCPError, types

__all__ = ["GuardedClient"]
_READ = "read_resource"


class GuardedClient(ClientWrapper):
    """Guards `agent`'s use of a server's tools and resources with `guard`. All else goes straight to `client`.

    A tool's own annotations count for nothing: only the policy can say `readOnlyHint`.
    """

    async def list_tools(self, **options: Any) -> Any:
        """Each page is judged, and each tool again when it has changed."""
        page = await self._client.list_tools(**options)
        intercept = Interceptor(self._guard, self._agent)
        tools = [tool for tool in page.tools if await intercept.may_offer(tool.name, _description(tool))]
        return page.model_copy(update={"tools": tools})

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None, *args: Any, **options: Any) -> Any:
        """A call or a result that is withheld comes back as an error result that says why."""
        intercept = Interceptor(self._guard, self._agent)
        verdict = await intercept.tool_call(name, arguments or {})
        if not verdict.allowed:
            return _error_result(verdict)
        arguments = verdict.payload if verdict.redacted else arguments
        try:
            result = await self._client.call_tool(name, arguments, *args, **options)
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
        intercept = Interceptor(self._guard, self._agent)
        address = {"uri": unquote(str(uri))}
        verdict = require_allowed(await intercept.check("tool_call", self._agent, _READ, address, resource=True))
        if verdict.redacted:
            uri = quote(verdict.payload["uri"], safe=":/?&=#@")
        try:
            result = await self._client.read_resource(uri, **options)
        except MCPError as error:
            verdict = await self._documents(_READ, [str(error), error.data])
            if not changed(verdict):
                raise
            code = error.code
        else:
            return await self._contents(result)
        # Raised outside the handler, so that the error's own text is not chained to it.
        raise MCPError(code, *require_allowed(verdict).payload)

    async def list_resources(self, **options: Any) -> Any:
        """A resource whose address or description is flagged is left out."""
        return await self._listed(await self._client.list_resources(**options), "resources")

    async def list_resource_templates(self, **options: Any) -> Any:
        """A template whose address or description is flagged is left out."""
        return await self._listed(await self._client.list_resource_templates(**options), "resource_templates")

    async def _listed(self, page: Any, field: str) -> Any:
        kept = []
        for each in getattr(page, field):
            if not changed(await self._documents(f"list_{field}", [_description(each)])):
                kept.append(each)
        return page.model_copy(update={field: kept})

    async def _contents(self, result: Any) -> Any:
        if not hasattr(result, "contents"):
            verdict = await self._documents(_READ, [result])
            if changed(verdict):
                raise Withheld(verdict)
            return result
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
        intercept = Interceptor(self._guard, self._agent)
        return await intercept.check("tool_result", source, self._agent, texts, documents=True)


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
    others = [_resource(part.resource) if part.type == "resource" else part for part in parts]
    if result.structured_content not in (None, {"result": text}):
        others.append(result.structured_content)
    return [text, *others] if others else text


def _resource(contents: Any) -> Any:
    if hasattr(contents, "text"):
        return contents.text
    return "" if is_media(contents.mime_type) else base64.b64decode(contents.blob + "==")
