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


class Pending(Generic[Result]):
    """The result of a command that was queued on a pipeline."""

    _outcome: Result | Exception

    def _resolve(self, outcome: Result | Exception) -> None:
        self._outcome = outcome

    @property
    def result(self) -> Result:
        """Raises the command's error, if it had one."""
        if not hasattr(self, "_outcome"):
            raise RuntimeError("there is no result until the queue's execute() or read() succeeds")
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def __bool__(self) -> bool:
        raise TypeError("a queued command is neither true nor false: test its .result")


class Queuing:
    """Marks a class whose `operation` methods return a `Pending` result."""

    def _queue(self, method: Coroutine[Any, Any, Result]) -> Pending[Result]:
        raise NotImplementedError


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

        @wraps(method)
        def queuing(queue: Queuing, /, *args: Any, **kwargs: Any) -> Pending[Result]:
            return queue._queue(method(queue, *args, **kwargs))

        self._awaiting = method
        self._queuing = queuing
        self._blocking = blocking

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[Parameters, Result]: ...
    @overload
    def __get__(
        self, instance: Awaiting, owner: type
    ) -> Callable[Parameters, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, instance: Queuing, owner: type) -> Callable[Parameters, Pending[Result]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        method: Callable[..., Any] = self._awaiting
        if issubclass(owner, Blocking):
            method = self._blocking
        elif issubclass(owner, Queuing):
            method = self._queuing
        return method if instance is None else MethodType(method, instance)
