"""The typed commands, queued on the user's own pipeline or transaction."""

from collections.abc import Coroutine, Generator
from typing import Any

import redis
from redis.client import NEVER_DECODE

from ._commands import Commands
from ._driver import Command
from ._errors import explained
from ._modes import Pending, Queuing, finish
from ._results import Text
from ._session import Context

NOT_QUEUED = "after watch(), call multi() first. Until then, read with Expset"


class _Reply:
    """Suspends a command's method until the pipeline has run."""

    def __init__(self, command: Command) -> None:
        self._command = command

    def __await__(self) -> Generator[Command, Any, Any]:
        return (yield self._command)


class BaseQueue(Commands[Text], Queuing):
    def __init__(self, context: Context, binary: bool, pipeline: Any) -> None:
        super().__init__(context, binary)
        is_async = self._driver.is_async
        if not hasattr(pipeline, "execute") or hasattr(pipeline, "__aenter__") != is_async:
            raise TypeError(f"on() takes what the client's pipeline() returns: got {pipeline!r}")
        self._pipeline = pipeline
        self._queued: dict[int, tuple[Command, Coroutine[Any, Any, Any], Pending[Any]]] = {}

    async def _dispatch(self, command: Command, node: Any = None) -> Any:
        return await _Reply(command)

    async def _send_waiting(self, *_: Any, **__: Any) -> Any:
        raise ValueError("nothing can wait in a pipeline or a transaction")

    async def _primaries(self) -> list[Any]:
        if self._driver.is_cluster:
            raise TypeError("a command without a key cannot be queued on a cluster's pipeline")
        return [None]

    def _queue(self, method: Coroutine[Any, Any, Any]) -> Pending[Any]:
        command: Command = method.send(None)
        if getattr(self._pipeline, "watching", False) and not self._pipeline.explicit_transaction:
            raise RuntimeError(NOT_QUEUED)
        index = len(self._pipeline)
        name, options = command[0].decode(), {NEVER_DECODE: True}
        returned = self._pipeline.execute_command(name, *command[1:], **options)
        pending: Pending[Any] = Pending()
        # A cluster's pipeline does not say beforehand that it runs commands at once.
        if len(self._pipeline) == index:
            if self._driver.is_async:
                returned.close()
                raise RuntimeError(NOT_QUEUED)
            pending._resolve(self._typed(method, returned))
            return pending
        # What is left from a run that the user made, or from a reset, has no reply to come.
        while self._queued and next(reversed(self._queued)) >= index:
            self._queued.popitem()
        self._queued[index] = command, method, pending
        return pending

    def read(self, replies: list[Any]) -> list[Any]:
        """Takes what the pipeline's own `execute` returned, and gives it with typed results."""
        queued, self._queued = self._queued, {}
        if queued and max(queued) >= len(replies):
            raise ValueError("these are not the replies to the commands that were queued")
        results = list(replies)
        for index, (command, method, pending) in queued.items():
            if isinstance(results[index], Exception):
                results[index] = explained(results[index], command[0])
            else:
                results[index] = self._typed(method, results[index])
            pending._resolve(results[index])
        return results

    def _typed(self, method: Coroutine[Any, Any, Any], reply: Any) -> Any:
        try:
            method.send(self._undecoded(reply))
        except StopIteration as stop:
            return stop.value

    def _undecoded(self, reply: Any) -> Any:
        """With `decode_responses`, a transaction decodes its replies whatever it is told."""
        if isinstance(reply, str):
            return self._driver.encode(reply)
        if isinstance(reply, dict):
            return {self._undecoded(name): self._undecoded(item) for name, item in reply.items()}
        return [self._undecoded(item) for item in reply] if isinstance(reply, list | set) else reply

    async def _execute(self, raise_on_error: bool) -> list[Any]:
        try:
            replies = await self._driver.result(self._pipeline.execute(raise_on_error=False))
        except BaseException as error:
            queued, self._queued = self._queued, {}
            if isinstance(error, redis.ResponseError):
                raise self._explained(error, [command for command, *_ in queued.values()])  # noqa: B904
            raise
        results = self.read(replies)
        for result in results:
            if raise_on_error and isinstance(result, Exception):
                raise result
        return results

    def _explained(self, error: redis.ResponseError, commands: list[Command]) -> Exception:
        """For a transaction that was refused whole, whose error quotes the command at fault."""
        cause = type(error)(str(error).rpartition("caused error: ")[2].removeprefix("('"))
        for command in commands:
            if command[0].decode().lower() in str(cause).lower():
                better = explained(cause, command[0])
                return error if better is cause else better
        return error


class Queue(BaseQueue[Text]):
    """Each command is queued on the pipeline, and returns a `Pending` result."""

    def execute(self, raise_on_error: bool = True) -> list[Any]:
        """Runs the pipeline. Returns all its results, with typed ones for expset's commands."""
        return finish(self._execute(raise_on_error))


class AsyncQueue(BaseQueue[Text]):
    """The same as `Queue`. Only `execute` is awaited."""

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        return await self._execute(raise_on_error)
