"""What the commands return."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, Literal, TypeVar

Text = TypeVar("Text", str, bytes)
"""How members, values and keys come back: as str, or from a binary client as bytes."""

Item = TypeVar("Item")

FOREVER = timedelta.max
"""The ttl of a member that never expires."""

NEVER = datetime.max.replace(tzinfo=UTC)
"""The deadline of a member that never expires."""


@dataclass(frozen=True)
class Entry(Generic[Text]):
    """A member, or a holder. What was not asked for is None."""

    member: Text
    value: Text | None = None
    ttl: timedelta | None = None
    time: datetime | None = None
    """The deadline, or in a window set when the member was last seen."""


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One step of a scan. It can be empty before the end."""

    cursor: str | None
    """What to pass to the next call, or None at the end."""
    items: list[Item]


@dataclass(frozen=True)
class Verdict:
    """A rate limit's answer. It is true if the call is allowed."""

    allowed: bool
    remaining: int
    retry_after: timedelta
    reset_after: timedelta

    def __bool__(self) -> bool:
        return self.allowed


@dataclass(frozen=True)
class Usage:
    """One limit of a budget, after a call."""

    key: str | bytes
    limit: int
    window: timedelta
    used: int
    retry_after: timedelta
    """How long this limit alone would keep the call waiting."""
    next_after: timedelta
    """Until its oldest call ages out."""
    reset_after: timedelta
    """Until its newest call ages out."""

    @property
    def remaining(self) -> int:
        return max(self.limit - self.used, 0)


@dataclass(frozen=True)
class Admission:
    """The answer of several budgets. It is true if the call is allowed."""

    allowed: bool
    retry_after: timedelta
    limits: list[Usage]

    def __bool__(self) -> bool:
        return self.allowed


@dataclass(frozen=True)
class Info:
    source: str
    kind: str
    unit: str
    window: timedelta
    live: int
    expired: int
    persistent: int
    next_expiry: timedelta


@dataclass(frozen=True)
class Rule(Generic[Text]):
    number: int
    rule: Text
    stream: Text | None
    feed: Text | None
    links: list[Text]


@dataclass(frozen=True)
class Snapshot(Generic[Text]):
    id: str
    """The feed goes on after this entry."""
    members: dict[Text, Text | None]
    """Each member's value, if values were asked for and it has one."""
    epoch: int | None = None
    """What `feedcheck` needs, if it was asked for."""


@dataclass(frozen=True)
class Change(Generic[Text]):
    """What a watch reports. One that a new snapshot revealed has no reason and no time."""

    event: Literal["joined", "updated", "left"]
    member: Text
    value: Text | None = None
    reason: str | None = None
    """Why the member left: "expired", "removed" or "trimmed"."""
    at: datetime | None = None


@dataclass(frozen=True)
class Waiter(Generic[Text]):
    """A call that waits on a key. What does not apply to its command is None."""

    command: str
    """Either "acquire" or "mallow"."""
    member: Text | None
    holder: Text | None
    value: Text | None
    maxcard: int | None
    id: Text | None
    amount: int | None
    waited: timedelta
    remaining: timedelta


@dataclass(frozen=True)
class Message(Generic[Text]):
    """What `receive` gives. What does not apply to its kind is None."""

    kind: str
    key: Text
    members: dict[Text, Text | None] | None = None
    member: Text | None = None
    value: Text | None = None
    at: datetime | None = None
    holder: Text | None = None
    token: int | None = None
    id: Text | None = None
    allowed: bool | None = None
    retry_after: timedelta | None = None
    waited: timedelta | None = None
    error: str | None = None


@dataclass(frozen=True)
class Observation:
    """What the observer is told. What does not apply to its kind is None."""

    kind: Literal["granted", "refused", "unavailable", "lost", "reconnected", "snapshot"]
    helper: Literal["hold", "lock", "semaphore", "reserve", "watch"] | None = None
    key: str | bytes | None = None
    member: str | bytes | None = None
    waited: timedelta | None = None
    node: str | None = None
    error: BaseException | None = None
