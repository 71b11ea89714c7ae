"""The Model Context Protocol: `GuardedClient(client, guard, "name")` in place of a `Client` or a `ClientSession`."""

import base64
from typing import Any

from ._event import Verdict, Withheld
from ._guard import Guard
from ._interceptor import Interceptor, Wrapper, needs

with needs("mcp"):
    from mcp import MCPError, types

__all__ = ["GuardedClient"]


class GuardedClient(Wrapper):
    """Guards `agent`'s use of a server's tools and resources. All else goes straight to `client`.

    A tool's own annotations count for nothing: only the policy can say `readOnlyHint`.
    """

    def __init__(self, client: Any, guard: Guard, agent: str) -> None:
        self._client, self._guard, self._agent = client, guard, agent

    async def list_tools(self, **options: Any) -> Any:
        """Each page is judged, and each tool again when it has changed."""
        page, intercept = await self._client.list_tools(**options), Interceptor(self._guard, self._agent)
        about = ((tool, tool.model_dump(mode="json", exclude_none=True, exclude={"icons"})) for tool in page.tools)
        return page.model_copy(
            update={"tools": [tool for tool, text in about if await intercept.registration(tool.name, text)]}
        )

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None, *args: Any, **options: Any) -> Any:
        """What is withheld comes back as an error result that says why."""
        intercept = Interceptor(self._guard, self._agent)
        if not (verdict := await intercept.tool_call(name, arguments or {})).allowed:
            return _withheld(verdict)
        try:
            result = await self._client.call_tool(name, arguments, *args, **options)
        except MCPError as error:
            if not (verdict := await intercept.tool_result(name, [str(error), error.data])).allowed:
                return _withheld(verdict)
            raise
        if not (verdict := await intercept.tool_result(name, _payload(result))).allowed:
            return _withheld(verdict)
        if isinstance(result, types.CallToolResult) and (notes := intercept.notes()):
            return result.model_copy(update={"content": [*result.content, types.TextContent(text=notes)]})
        return result

    async def read_resource(self, uri: str, **options: Any) -> Any:
        """Its contents are retrieved documents. What is withheld raises `Withheld`."""
        result, intercept = await self._client.read_resource(uri, **options), Interceptor(self._guard, self._agent)
        texts = [_resource(each) for each in result.contents] if hasattr(result, "contents") else [result]
        if not (
            verdict := await intercept.check("tool_result", "read_resource", self._agent, texts, documents=True)
        ).allowed:
            raise Withheld(verdict)
        return result


def _withheld(verdict: Verdict) -> Any:
    return types.CallToolResult(content=[types.TextContent(text=verdict.notice)], is_error=True)


def _payload(result: Any) -> Any:
    """All but the bytes of pictures and sounds. Text is joined, as a model would be shown it."""
    if not isinstance(result, types.CallToolResult):
        return result
    text = "".join(part.text for part in result.content if part.type == "text")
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
