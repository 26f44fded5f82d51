"""Lets one piece of code serve both blocking and asyncio clients.

All logic is written as coroutines. With a blocking client nothing that they await ever suspends,
so `finish` runs one to its end in a single step, without an event loop.
"""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast, overload

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Blocking:
    """Marks a class whose `operation` methods return their result."""


class Awaiting:
    """Marks a class whose `operation` methods return a coroutine."""


def finish(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(Result, stop.value)
    raise RuntimeError("a blocking client's call was suspended")


class operation(Generic[Parameters, Result]):
    """Decorates an `async def` method, which then blocks in a `Blocking` subclass."""

    def __init__(
        self, method: Callable[Concatenate[Any, Parameters], Coroutine[Any, Any, Result]]
    ) -> None:
        @wraps(method)
        def blocking(*args: Any, **kwargs: Any) -> Result:
            return finish(method(*args, **kwargs))

        self._awaiting = method
        self._blocking = blocking

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[Parameters, Result]: ...
    @overload
    def __get__(
        self, instance: Awaiting, owner: type
    ) -> Callable[Parameters, Coroutine[Any, Any, Result]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        method = self._blocking if issubclass(owner, Blocking) else self._awaiting
        return method if instance is None else MethodType(method, instance)
