"""Follows the feeds of many watches on one connection."""

from typing import Any

import redis
from redis.exceptions import AskError

from .._errors import explained
from .feed import Feed, Subscription
from .job import IDLE_SECONDS, Job, Outcome, log, now
from .link import Address, Link, Patience, bulk
from .topology import Topology

BATCH = 1000
CHECK_SECONDS = 1.0
"""Bounds how late a deleted feed or a new rule is noticed, since neither wakes a reader."""
REPLY_SECONDS = 3.0
PAUSE_PER_FEED = 10e-6
"""XREAD costs the server time for each feed that it names, however few have news."""

Asked = list[tuple[Feed, bytes]]
"""Feeds, each with the packed cursor that it was read from."""


class Reader(Job):
    """It reads only while a watch is waiting. Until then, the feed is the buffer."""

    def __init__(self, topology: Topology, slot: int) -> None:
        super().__init__(topology.runtime)
        self._topology, self._slot = topology, slot
        self._address: Address = None
        self._link: Link | None = None
        self._opening: Outcome | None = None
        self._watches = 0
        self._feeds: dict[bytes, Feed] = {}
        self._waiting: set[Subscription] = set()
        self._patience = Patience()
        self._checked_at = self._grown_at = 0.0
        self._failures = 0

    def attach(self) -> None:
        with self._lock:
            self._watches += 1

    def detach(self) -> None:
        with self._lock:
            self._watches -= 1
            if not self._watches:
                self.dismiss()

    def opening(self) -> Outcome | None:
        """What to wait for if there is no connection, without which a snapshot is of no use."""
        with self._lock:
            if self._link:
                return None
            self._opening = self._opening or Outcome(self._driver)
            self.wake()
            return self._opening

    def subscribe(self, subscription: Subscription, name: bytes, epoch: int, start: bytes) -> None:
        with self._lock:
            feed = self._feeds.get(name)
            if feed and feed.epoch != epoch:
                self._waiting.difference_update(feed.end())
            if name not in self._feeds:
                Feed(name, epoch, start, self._feeds)
                self._grown_at = now()
            self._feeds[name].add(subscription)

    async def wait(self, subscription: Subscription, seconds: float) -> None:
        with self._lock:
            if subscription.has_news:
                return
            subscription.wakeup.clear()
            self._waiting.add(subscription)
            self.wake()
        try:
            await self._driver.wait(subscription.wakeup, seconds)
        finally:
            with self._lock:
                self._waiting.discard(subscription)

    def has_work(self) -> bool:
        return self._watches > 0

    async def _step(self) -> float:
        if not (self._opening or (self._waiting and self._feeds)):
            return IDLE_SECONDS
        try:
            await (self._read(self._link) if self._link else self._open())
        except Exception as error:  # noqa: BLE001 - each watch is given it
            await self._recover_from(error)
        return 0

    async def _open(self) -> None:
        self._address = self._topology.address_of(self._slot)
        link = await self._topology.connect(self._address, self._patience.stretch(REPLY_SECONDS))
        with self._lock:
            self._link = link
            self._end_opening(None)

    def _end_opening(self, error: Exception | None) -> None:
        opening, self._opening = self._opening, None
        if opening:
            opening.error = error
            opening.done.set()

    async def _read(self, link: Link) -> None:
        if self._topology.is_superseded(link):
            raise redis.ConnectionError("Sentinel has named another primary")
        with self._lock:
            asked = [(feed, feed.packed_cursor) for feed in self._feeds.values()]
        if not asked:
            return
        news = await self._fetch(link, asked)
        count = len(asked)
        checks_all = news is None or now() - self._checked_at >= CHECK_SECONDS
        if checks_all:
            self._checked_at = now()
        elif news is not None:
            asked = [pair for pair in asked if pair[0].unconfirmed or pair[0].name in news]
        verdicts = await self._check(link, asked)
        with self._lock:
            self._apply(asked, verdicts, news or {})
        self._failures = 0
        if len(verdicts) == count and not any(verdicts):
            # If the server was demoted, it would fail every check from now on.
            await self._rest()
        elif news is None or count > 100:
            await self._driver.sleep(max(count * PAUSE_PER_FEED, 0.05 if news is None else 0))

    async def _fetch(self, link: Link, asked: Asked) -> dict[bytes, Any] | None:
        """Each feed's new entries, or None if one of the feeds is no longer a stream."""
        # A feed that is added meanwhile waits for this to end, and new feeds come in bursts.
        growing = now() - self._grown_at < 0.5
        block = 0.05 if growing else min(max(len(asked) / 5000, 0.25), CHECK_SECONDS)
        words = b"XREAD COUNT %d BLOCK %d STREAMS" % (BATCH, block * 1000)
        parts = [bulk(word) for word in words.split()]
        parts += [feed.packed_name for feed, _ in asked]
        parts += [cursor for _, cursor in asked]
        try:
            return dict(await self._ask(link, b"XREAD", parts, block) or ())
        except redis.ResponseError as error:
            if str(error).startswith("WRONGTYPE"):
                return None
            raise

    async def _check(self, link: Link, asked: Asked) -> list[int]:
        """Whether each feed is still the snapshot's, and has all that followed the cursor."""
        verdicts: list[int] = []
        for start in range(0, len(asked), BATCH):
            some = asked[start : start + BATCH]
            parts = [bulk(b"EXPSET.FEEDCHECK"), bulk(b"%d" % len(some))]
            parts += [feed.packed_name for feed, _ in some]
            parts += [part for feed, cursor in some for part in (feed.packed_epoch, cursor)]
            verdicts += await self._ask(link, b"EXPSET.FEEDCHECK", parts, 0)
        return verdicts

    async def _ask(self, link: Link, name: bytes, parts: list[bytes], block: float) -> Any:
        started = now()
        payload = b"*%d\r\n%b" % (len(parts), b"".join(parts))
        try:
            reply = await link.ask(payload, block + self._patience.stretch(REPLY_SECONDS))
        except redis.ResponseError as error:
            raise explained(error, name)  # noqa: B904 - a new error has its cause already
        if block:
            self._patience.succeeded(now() - started, block + REPLY_SECONDS)
        return reply

    def _apply(self, asked: Asked, verdicts: list[int], news: dict[bytes, Any]) -> None:
        for (feed, cursor), is_whole in zip(asked, verdicts, strict=True):
            if not is_whole:
                self._waiting.difference_update(feed.end())
            # A subscription that came meanwhile may have moved the cursor back.
            elif (feed.unconfirmed or feed.name in news) and feed.packed_cursor == cursor:
                told = feed.deliver(news.get(feed.name, []))
                self._waiting.difference_update(each for each in told if each.has_news)

    async def _recover_from(self, error: Exception) -> None:
        await self._rest()
        self._patience.failed(error)
        self._failures += 1
        if self._failures == 2:
            log.warning("the watches cannot follow their feeds: %s", error)
        with self._lock:
            self._fail(error)
        if isinstance(error, AskError):
            self._topology.follow(error, self._address)
        else:
            await self._topology.survey(self._address, REPLY_SECONDS)
        await self._driver.sleep(min(0.05 * (self._failures - 1), 0.25))

    def _fail(self, error: Exception) -> None:
        self._end_opening(error)
        self._waiting.clear()
        for feed in list(self._feeds.values()):
            feed.end(error)

    async def _rest(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    def _interrupted(self) -> None:
        self._fail(redis.ConnectionError("the reader's task was cancelled"))
