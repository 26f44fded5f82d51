"""What all the holds, watches and reservations of one client share.

A *job* is a thread or a task that runs only while it has work. There are three kinds:

- The `Clock` does what is due: renewals, the loss of a hold at its deadline, retries. It never
  touches the network, so nothing that the network does can make it late.
- A `Lane` owns a connection to one node, and sends what it is given in pipelined batches, in order.
  Holds, snapshots and budgets each have lanes of their own, so that none delays another.
- A `Reader` owns a connection on which it follows the feeds of many watches.

None of them uses the client's pool. One lock guards all their state. It is never held across an
`await`, and callbacks run under it.
"""

from collections.abc import Hashable
from typing import Any
from weakref import WeakValueDictionary

from .._driver import Driver
from .clock import Clock
from .heartbeat import Heartbeat
from .job import Runtime
from .lane import Lanes
from .reader import Reader
from .topology import Topology


class Session:
    def __init__(self, driver: Driver[Any], database: int | None) -> None:
        self.runtime = Runtime(driver)
        self.lock = self.runtime.lock
        self._topology = Topology(self.runtime, database)
        clock = Clock(self.runtime)
        self.heartbeat = Heartbeat(self._topology, clock)
        self.snapshots = Lanes(self._topology, clock)
        self.budgets = Lanes(self._topology, clock)
        self._readers: WeakValueDictionary[int, Reader] = WeakValueDictionary()

    def slot_of(self, key: bytes) -> int:
        return self._topology.slot_of(key)

    def reader_for(self, key: bytes) -> Reader:
        """One XREAD can name the feeds of only one slot."""
        slot = self.slot_of(key)
        with self.lock:
            reader = self._readers.get(slot)
            if reader is None:
                reader = self._readers[slot] = Reader(self._topology, slot)
            return reader


# A session refers to its client, so the client's id cannot be reused while it is listed here.
_sessions: WeakValueDictionary[Hashable, Session] = WeakValueDictionary()


class Sessions:
    """Finds the client's session, which all its `Expset` objects share."""

    def __init__(self, driver: Driver[Any]) -> None:
        self.driver = driver
        self.latest: Session | None = None

    async def current(self) -> Session:
        driver = self.driver
        if driver.is_cluster and not driver.client.get_nodes():
            await driver.discover_nodes()
        database = await driver.selected_database()
        name = id(driver.client), driver.home(), database
        self.latest = _sessions.get(name) or _sessions.setdefault(name, Session(driver, database))
        return self.latest
