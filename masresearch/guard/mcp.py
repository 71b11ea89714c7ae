"""The Model Context Protocol: `GuardedClient(client, guard, "name")` in place of a `Client` or a `ClientSession`."""

import base64
from typing import Any
from urllib.parse import quote, unquote

from ._event import Verdict, Withheld
from ._guard import Guard
from ._interceptor import Interceptor, Wrapper, changed, delivered, needs, passed
from ._payload import Payload, as_text

with needs("mcp"):
    from mcp import MCPError, types

__all__ = ["GuardedClient"]
_READ = "read_resource"


class GuardedClient(Wrapper):
    """Guards `agent`'s use of a server's tools and resources with `guard`. All else goes straight to `client`.

    A tool's own annotations count for nothing: only the policy can say `readOnlyHint`.
    """

    def __init__(self, client: Any, guard: Guard, agent: str) -> None:
        self._client = client
        self._guard = guard
        self._agent = agent

    async def list_tools(self, **options: Any) -> Any:
        """Each page is judged, and each tool again when it has changed."""
        page = await self._client.list_tools(**options)
        intercept = Interceptor(self._guard, self._agent)
        about = ((tool, tool.model_dump(mode="json", exclude_none=True, exclude={"icons"})) for tool in page.tools)
        return page.model_copy(
            update={"tools": [tool for tool, text in about if await intercept.registration(tool.name, text)]}
        )

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None, *args: Any, **options: Any) -> Any:
        """What is withheld comes back as an error result that says why."""
        intercept = Interceptor(self._guard, self._agent)
        verdict = await intercept.tool_call(name, arguments or {})
        if not verdict.allowed:
            return _withheld(verdict)
        arguments = verdict.payload if verdict.redacted else arguments
        try:
            result = await self._client.call_tool(name, arguments, *args, **options)
        except MCPError as error:
            verdict = await intercept.tool_result(name, [str(error), error.data])
            if changed(verdict):
                return _withheld(verdict)
            raise
        verdict = await intercept.tool_result(name, _payload(result))
        if not verdict.allowed:
            return _withheld(verdict)
        if verdict.redacted:
            result = _left(result, verdict)
        if isinstance(result, types.CallToolResult) and (notes := intercept.notes()):
            return result.model_copy(update={"content": [*result.content, types.TextContent(text=notes)]})
        return result

    async def read_resource(self, uri: str, **options: Any) -> Any:
        """Its address is checked as a read-only call, and its contents as documents. Else it raises `Withheld`."""
        intercept = Interceptor(self._guard, self._agent)
        address = {"uri": unquote(str(uri))}
        verdict = passed(await intercept.check("tool_call", self._agent, _READ, address, resource=True))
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
        # Outside the handler, so that the error's text is not chained to it.
        raise MCPError(code, *verdict.payload) if verdict.allowed else Withheld(verdict)

    async def list_resources(self, **options: Any) -> Any:
        """A resource whose address or description is flagged is left out."""
        return await self._listed(await self._client.list_resources(**options), "resources")

    async def list_resource_templates(self, **options: Any) -> Any:
        """A template whose address or description is flagged is left out."""
        return await self._listed(await self._client.list_resource_templates(**options), "resource_templates")

    async def _listed(self, page: Any, field: str) -> Any:
        kept = []
        for each in getattr(page, field):
            about = each.model_dump(mode="json", exclude_none=True, exclude={"icons"})
            if not changed(await self._documents(f"list_{field}", [about])):
                kept.append(each)
        return page.model_copy(update={field: kept})

    async def _contents(self, result: Any) -> Any:
        if not hasattr(result, "contents"):
            verdict = await self._documents(_READ, [result])
            if changed(verdict):
                raise Withheld(verdict)
            return result
        texts = [_resource(each) for each in result.contents]
        verdict = passed(await self._documents(_READ, texts))
        if not verdict.redacted:
            return result
        contents = [
            types.TextResourceContents(uri=each.uri, mime_type=each.mime_type, text=left) if left != text else each
            for each, text, left in zip(result.contents, Payload(texts).value, verdict.payload, strict=True)
        ]
        return result.model_copy(update={"contents": contents})

    async def _documents(self, source: str, texts: list[Any]) -> Verdict:
        intercept = Interceptor(self._guard, self._agent)
        return await intercept.check("tool_result", source, self._agent, texts, documents=True)


def _withheld(verdict: Verdict) -> Any:
    return types.CallToolResult(content=[types.TextContent(text=delivered(verdict))], is_error=True)


def _left(result: Any, verdict: Verdict) -> Any:
    """The reverse of `_payload`. Embedded resources become text, and pictures and sounds stay."""
    if not isinstance(result, types.CallToolResult):
        return _withheld(verdict)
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
    others = [
        _resource(p.resource) if p.type == "resource" else p
        for p in result.content
        if p.type not in ("text", "image", "audio")
    ]
    if result.structured_content not in (None, {"result": text}):
        others.append(result.structured_content)
    return [text, *others] if others else text


def _resource(contents: Any) -> Any:
    if hasattr(contents, "text"):
        return contents.text
    is_media = (contents.mime_type or "").startswith(("image/", "audio/", "video/"))
    return "" if is_media else base64.b64decode(contents.blob + "==")
