"""The decorators for plain functions. A generator is run to its end and checked whole, before anything is yielded."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from ._enforcer import Enforcer, at_once
from ._event import Verdict, Withheld
from ._interceptor import Interceptor, joined


def as_tool(guard: Enforcer, agent: str, name: str, function: Callable[..., Any]) -> Any:
    name, signature = name or function.__name__, inspect.signature(function)

    async def guarded(plain: bool, run: Any, args: Any, options: Any) -> Any:
        intercept, bound = Interceptor(guard, agent, plain=plain), signature.bind(*args, **options)
        bound.apply_defaults()
        await intercept.registration(name, {"name": name, "description": function.__doc__ or ""})
        _passed(
            await intercept.tool_call(
                name, {key: value for key, value in bound.arguments.items() if key not in ("self", "cls")}
            )
        )
        try:
            with intercept.calling():
                result = await run(args, options)
        except Withheld:
            raise
        except Exception as error:
            if not (verdict := await intercept.tool_result(name, str(error))).allowed:
                failure = Withheld(verdict)
            else:
                raise
        else:
            _passed(await intercept.tool_result(name, _whole(result)))
            return joined(result, intercept.notes()) if isinstance(result, str) else result
        raise failure  # outside the handler, so that the error's text is not chained to it

    return _wrapped(function, guarded)


def as_agent(guard: Enforcer, name: str, function: Callable[..., Any]) -> Any:
    signature = inspect.signature(function)

    async def guarded(plain: bool, run: Any, args: Any, options: Any) -> Any:
        intercept, bound = Interceptor(guard, name, plain=plain), signature.bind(*args, **options)
        given = {key: value for key, value in bound.arguments.items() if key not in ("self", "cls")}
        first = next(iter(given), "")
        _passed(await intercept.input(given[first] if len(given) == 1 else given))
        if isinstance(given.get(first), str):
            bound.arguments[first] = joined(given[first], intercept.notes())
        with intercept.calling():
            reply = await run(bound.args, bound.kwargs)
        _passed(await intercept.response(_whole(reply)))
        return reply

    return _wrapped(function, guarded)


class _Chunks(list[Any]):
    pass


def _whole(result: Any) -> Any:
    if isinstance(result, _Chunks):
        if all(isinstance(chunk, bytes) for chunk in result):
            return b"".join(result)
        return "".join(result) if all(isinstance(chunk, str) for chunk in result) else list(result)
    return result


def _passed(verdict: Verdict) -> None:
    if not verdict.allowed:
        raise Withheld(verdict)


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
