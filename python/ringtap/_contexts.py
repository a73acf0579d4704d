"""What follows a thread or a task of asyncio: its experiment, and a context around a whole call."""

import contextlib
import contextvars
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from . import _native

Function = TypeVar("Function", bound=Callable[..., Any])

current_experiment: contextvars.ContextVar[int] = contextvars.ContextVar("ringtap.experiment")
_outer_experiments: contextvars.ContextVar[tuple[int, ...]] = contextvars.ContextVar(
    "ringtap.outer", default=()
)


class experiment:
    """In its `with` block, or in a function that it decorates, the events of this thread or task belong to
    another experiment."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._identifier = _native.intern_experiment(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return experiment, (self._name,)

    def __enter__(self) -> None:
        _outer_experiments.set((*_outer_experiments.get(), _native.context_experiment()))
        current_experiment.set(self._identifier)

    def __exit__(self, *_: object) -> None:
        *further, outer = _outer_experiments.get() or (0,)
        _outer_experiments.set(tuple(further))
        current_experiment.set(outer)

    def __call__(self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator shares its caller's experiment: put the `with` block around its use")
        return decorate(lambda: self, function)


def scope_named(name: str) -> Any:
    """For pickle, which cannot name a native function."""
    return _native.scope(name)


def decorate(make: Callable[[], contextlib.AbstractContextManager[Any]], function: Function) -> Function:
    """Each call gets a new context, which lasts until a coroutine or a generator has finished."""

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with make():
            return function(*arguments, **keywords)

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with make():
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with make():
            return (yield from function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with make():
            inner = function(*arguments, **keywords)
            advance, given = inner.asend, None
            while True:  # there is no `yield from` for these
                try:
                    item = await advance(given)
                except StopAsyncIteration:
                    return
                try:
                    advance, given = inner.asend, (yield item)
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    advance, given = inner.athrow, error

    wrappers: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
        (inspect.iscoroutinefunction, coroutine),
        (inspect.isgeneratorfunction, generator),
        (inspect.isasyncgenfunction, async_generator),
    ]
    wrapper = next((wrapper for fits, wrapper in wrappers if fits(function)), plain)
    return cast(Function, functools.wraps(function)(wrapper))
