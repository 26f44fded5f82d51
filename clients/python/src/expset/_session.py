"""What all the helpers of one client share. docs/packages.md says what each part does."""

import asyncio
import os
from collections.abc import Callable, Hashable
from datetime import timedelta
from typing import Any, Protocol
from weakref import WeakSet, WeakValueDictionary

from ._arguments import positive_seconds
from ._connection import Retired
from ._driver import Address, Command, Driver
from ._inbox import Ask, Inbox
from ._renewer import Renewer
from ._results import Observation
from ._retry import Retry, see_through, stay_after
from ._router import Router
from ._runtime import Runtime, Tasks, Threads, log, now

Observer = Callable[[Observation], object]

DEFAULT_TIMEOUT = 10.0


class Handle(Protocol):
    def _close(self) -> list[Retry]:
        """Ends it, and returns the releases that are under way."""


class Session:
    def __init__(self, driver: Driver, database: int | None) -> None:
        self.driver, self._process = driver, os.getpid()
        self.runtime: Runtime = Tasks() if driver.is_async else Threads()
        self.lock = self.runtime.lock
        self.renewer = Renewer(self.runtime)
        self.router = Router(
            self.runtime, driver, database, self.renewer.patience, self._reconnected
        )
        self.users: WeakSet[Context] = WeakSet()
        self.handles: dict[Handle, Context] = {}
        self.outages: dict[Address, Retry] = {}
        """For each node that a reservation could not reach, the check that waits for it."""
        self._inboxes: dict[Address, Inbox] = {}

    @property
    def is_this_process(self) -> bool:
        """A forked process leaves its parent's blocks when it ends, but they stay the parent's."""
        return self._process == os.getpid()

    def inbox(self, node: Address) -> Inbox:
        inbox = self._inboxes.get(node)
        if not inbox or inbox.error:
            inbox = self._inboxes[node] = Inbox(self, node, inbox)
        return inbox

    def send(self, key: bytes, command: Command, seconds: float) -> Retry:
        """Tries a command in the background for that long."""
        return Retry(self, key, lambda: command, now() + seconds).start()

    def retire(self) -> None:
        for check in list(self.outages.values()):
            check.stop()
        for inbox in self._inboxes.values():
            inbox.end(Retired())
        for connection in list(self.router.connections.values()):
            connection.retire()

    def _reconnected(self, node: str) -> None:
        for context in list(self.users):
            context.observe("reconnected", node=node)


# A session refers to its client, so the client's id cannot be reused while it is listed here.
_sessions: WeakValueDictionary[Hashable, Session] = WeakValueDictionary()


class Context:
    """One `Expset`'s settings, and its way to the session of its client."""

    def __init__(
        self, driver: Driver, timeout: timedelta | None = None, observer: Observer | None = None
    ) -> None:
        self.driver, self._observer = driver, observer
        self._timeout = None if timeout is None else positive_seconds("timeout", timeout)
        self._latest: tuple[Hashable, Session] | None = None

    def timeout(self, given: timedelta | None = None, default: float = DEFAULT_TIMEOUT) -> float:
        return (self._timeout or default) if given is None else positive_seconds("timeout", given)

    def observe(self, kind: Any, *details: Any, **named: Any) -> None:
        if self._observer:
            try:
                self._observer(Observation(kind, *details, **named))
            except Exception:  # noqa: BLE001 - it must not disturb the helpers
                log.exception("the observer failed")

    async def session(self) -> Session:
        """Connections are of no use outside their process, event loop and database."""
        driver = self.driver
        database = await driver.selected_database()
        loop = asyncio.get_running_loop() if driver.is_async else None
        name = id(driver.client), os.getpid(), loop, database
        latest = self._latest
        if not latest or latest[0] != name:
            session = _sessions.get(name) or _sessions.setdefault(name, Session(driver, database))
            with session.lock:
                session.users.add(self)
            latest = self._latest = name, session
        return latest[1]

    async def ask(self, ask: Ask) -> Any:
        """The reply. Unless the caller gets a grant, whatever may have been granted is undone."""
        session = ask.session
        with session.lock:
            session.handles[ask] = self
        try:
            reply = await ask.result()
            with session.lock:
                # `close` can come between the reply and this, and has then given the grant back.
                if ask not in session.handles:
                    raise ask.closed()
                if ask.is_granted:
                    del session.handles[ask]
                else:
                    ask._close()
            return reply
        except BaseException as error:
            with session.lock:
                undone = ask._close()
            await see_through(undone, stay_after(error))
            raise

    async def close(self) -> None:
        if not self._latest:
            return
        session = await self.session()
        with session.lock:
            mine = [handle for handle, context in session.handles.items() if context is self]
            releases = [release for handle in mine for release in handle._close()]
        await see_through(releases, min(self.timeout(), 5))
        with session.lock:
            # Another Expset of the same client may still need the connections.
            if not session.handles:
                session.retire()
        await session.runtime.join_stopped()
