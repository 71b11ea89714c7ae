"""The decorators for plain functions. A generator is run to its end and checked whole, before anything is yielded."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from ._enforcer import Enforcer, at_once
from ._event import Verdict, Withheld
from ._interceptor import Interceptor, changed, cut_arguments, delivered, joined, passed


def as_tool(guard: Enforcer, agent: str, name: str, function: Callable[..., Any]) -> Any:
    name = name or function.__name__
    signature = inspect.signature(function)

    async def guarded(plain: bool, run: Any, args: Any, options: Any) -> Any:
        intercept = Interceptor(guard, agent, plain=plain)
        bound = signature.bind(*args, **options)
        bound.apply_defaults()
        await intercept.registration(name, {"name": name, "description": function.__doc__ or ""})
        given = _named(bound)
        bound.arguments.update(cut_arguments(given, passed(await intercept.tool_call(name, given))))
        try:
            with intercept.calling():
                result = await run(bound.args, bound.kwargs)
        except Withheld:
            raise
        except Exception as error:
            verdict = await intercept.tool_result(name, str(error))
            if not changed(verdict):
                raise
            kind = type(error).__name__
        else:
            result = _left(result, await intercept.tool_result(name, _whole(result)))
            return joined(result, intercept.notes()) if isinstance(result, str) else result
        # Outside the handler, so that the error's text is not chained to it.
        raise RuntimeError(f"{kind}: {delivered(verdict)}") if verdict.allowed else Withheld(verdict)

    return _wrapped(function, guarded)


def as_agent(guard: Enforcer, name: str, function: Callable[..., Any]) -> Any:
    signature = inspect.signature(function)

    async def guarded(plain: bool, run: Any, args: Any, options: Any) -> Any:
        intercept = Interceptor(guard, name, plain=plain)
        bound = signature.bind(*args, **options)
        given = _named(bound)
        first = next(iter(given), "")
        if len(given) == 1:
            bound.arguments[first] = _left(given[first], await intercept.input(given[first]))
        else:
            bound.arguments.update(cut_arguments(given, passed(await intercept.input(given))))
        if isinstance(given.get(first), str):
            bound.arguments[first] = joined(bound.arguments[first], intercept.notes())
        with intercept.calling():
            reply = await run(bound.args, bound.kwargs)
        return _left(reply, await intercept.response(_whole(reply)))

    return _wrapped(function, guarded)


class _Chunks(list[Any]):
    pass


def _whole(result: Any) -> Any:
    if isinstance(result, _Chunks):
        if all(isinstance(chunk, bytes) for chunk in result):
            return b"".join(result)
        return "".join(result) if all(isinstance(chunk, str) for chunk in result) else list(result)
    return result


def _named(bound: inspect.BoundArguments) -> dict[str, Any]:
    return {key: value for key, value in bound.arguments.items() if key not in ("self", "cls")}


def _left(given: Any, verdict: Verdict) -> Any:
    """What goes on. Bytes stay bytes, and a stream stays a stream."""
    if not passed(verdict).redacted:
        return given
    left = verdict.payload.encode() if isinstance(_whole(given), bytes) else verdict.payload
    if isinstance(given, _Chunks):
        return _Chunks(left if isinstance(left, list) else [left])
    return left


def _wrapped(function: Callable[..., Any], guarded: Any) -> Any:
    async def run(args: Any, options: Any) -> Any:
        result = function(*args, **options)
        if inspect.isawaitable(result):
            result = await result
        if hasattr(result, "__anext__"):
            return _Chunks([chunk async for chunk in result])
        return _Chunks(result) if isinstance(result, Iterator) else result

    def plain(*args: Any, **options: Any) -> Any:
        result = at_once(guarded(True, run, args, options))
        return iter(result) if isinstance(result, _Chunks) else result

    async def awaited(*args: Any, **options: Any) -> Any:
        result = await guarded(False, run, args, options)
        return iter(result) if isinstance(result, _Chunks) else result

    async def streamed(*args: Any, **options: Any) -> Any:
        for chunk in await guarded(False, run, args, options):
            yield chunk

    if inspect.isasyncgenfunction(function):
        return wraps(function)(streamed)
    return wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
