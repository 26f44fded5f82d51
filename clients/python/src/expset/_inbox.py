"""One RECEIVE loop for each node, which hands messages to watches and waits."""

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import redis

from ._connection import IDLE_SECONDS, Retired
from ._driver import Address, Command
from ._errors import explained, from_text
from ._replies import NEVER_EXPIRES
from ._retry import BACKGROUND_SECONDS, Retry
from ._runtime import log, now

if TYPE_CHECKING:
    from ._session import Session

Topic = tuple[bytes, ...]
"""What a message is about: a watched key, or the start of an `acquire` or `mallow` message."""

TOPIC_LENGTHS = {b"acquire": 4, b"mallow": 3}
RECEIVE_SECONDS, PATIENCE, LONGEST_PATIENCE = b"2", 5.0, 60.0
SHORTEST_WAIT, LONGEST_WAIT = 0.001, 1e8
WAITING = b"WAITING"


class Inbox:
    """Once it has ended, it stays so. Its listeners then try again, and so open the next."""

    def __init__(self, session: "Session", node: Address, last: "Inbox | None") -> None:
        self.name: bytes | None = None
        self.error: Exception | None = None
        self._session, self._node = session, node
        self._listeners: dict[Topic, list[Listener]] = {}
        self._used_at = now()
        # Silence again and again may be a snapshot that takes this long to arrive.
        self._patience: float = PATIENCE
        if last and last.name and isinstance(last.error, redis.TimeoutError):
            self._patience = min(last._patience * 2, LONGEST_PATIENCE)
        self._connection = session.router.connection(node, "inbox", lambda: self._patience)
        self._connection.send(self)

    def join(self, listener: "Listener") -> None:
        self._listeners.setdefault(listener.topic, []).append(listener)

    def leave(self, listener: "Listener") -> None:
        topic, self._used_at = listener.topic, now()
        if self.error:
            return
        self._listeners[topic].remove(listener)
        if not self._listeners[topic]:
            del self._listeners[topic]
            if len(topic) == 1 and self.name:
                self._session.runtime.later(0, _Unwatch(self, topic[0]).start)

    def end(self, error: Exception) -> None:
        if self.error:
            return
        self.error = error
        self._connection.close(error)
        listeners, self._listeners = self._everyone(), {}
        if listeners and self.name and not self._session.runtime.is_ending:
            log.warning("%d watches and waits will be sent again: %s", len(listeners), error)
        for listener in listeners:
            listener.interrupt(error)

    def _everyone(self) -> list["Listener"]:
        return [listener for group in self._listeners.values() for listener in group]

    def commands(self) -> Sequence[Command]:
        if self.name:
            return [(b"EXPSET.RECEIVE", self.name, b"WAIT", RECEIVE_SECONDS)]
        return [(b"EXPSET.INBOX",)]

    def answered(self, replies: list[Any]) -> None:
        (reply,) = replies
        if isinstance(reply, Exception):
            return self.end(explained(reply, self.commands()[0][0]))
        if not self._listeners and now() - self._used_at > IDLE_SECONDS:
            return self.end(Retired())
        self._connection.send(self)
        if not self.name:
            self.name = reply
            for listener in self._everyone():
                listener.proceed()
            return
        self._patience = PATIENCE
        for message in reply:
            length = TOPIC_LENGTHS.get(message[0])
            topic = tuple(message[:length] if length else message[1:2])
            for listener in tuple(self._listeners.get(topic, ())):
                listener.receive(message)


class _Unwatch:
    """Is sent once. A copy that came late could end a newer watch of the key."""

    def __init__(self, inbox: Inbox, key: bytes) -> None:
        self._inbox, self._key = inbox, key

    def start(self) -> None:
        if self.commands():
            self._inbox._session.router.connection(self._inbox._node).send(self)

    def commands(self) -> Sequence[Command]:
        inbox = self._inbox
        if inbox.error or not inbox.name or (self._key,) in inbox._listeners:
            return ()
        return [(b"EXPSET.UNWATCH", self._key, inbox.name)]

    def answered(self, replies: list[Any]) -> None:
        if isinstance(replies[0], Exception) and not isinstance(replies[0], redis.ResponseError):
            self._inbox.end(replies[0])


class Listener(Retry):
    """A command that names an inbox, and is sent again if what it began there ends."""

    topic: Topic = ()
    _inbox: Inbox | None = None
    _is_standing = False
    """Whether no try is under way, and the next step is the inbox's."""
    _interruption: Exception | None = None

    def receive(self, message: list[Any]) -> None:
        raise NotImplementedError

    def stop(self, error: Exception | None = None) -> None:
        self._move_to(None)
        super().stop(error)

    def proceed(self) -> None:
        self._is_standing = False
        super()._send()

    def interrupt(self, error: Exception) -> None:
        if self._is_standing:
            self._is_standing = False
            self._failed(error)
        else:
            self._interruption = error

    def _move_to(self, inbox: Inbox | None) -> None:
        if inbox is not self._inbox:
            if self._inbox:
                self._inbox.leave(self)
            if inbox:
                inbox.join(self)
            self._inbox = inbox

    def _send(self) -> None:
        # It joins first, since a message can come before the reply to the command that caused it.
        inbox, self._interruption = self._session.inbox(self._node), None
        self._move_to(inbox)
        self._is_standing = True
        if inbox.name:
            self.proceed()

    def _stand(self) -> None:
        self._is_standing = True
        if self._interruption:
            self.interrupt(self._interruption)

    def _failed(self, error: Exception) -> None:
        if self._inbox and str(error).startswith("NOINBOX"):
            self._inbox.end(error)
        super()._failed(error)


def _is_grant(reply: Any) -> bool:
    return bool(reply[0] if isinstance(reply, list) else reply)


def _may_pass_later(reply: Any) -> bool:
    return not _is_grant(reply) and (reply is None or reply[1] != NEVER_EXPIRES)


class Ask(Listener):
    """Asks for a lease or a budget, and waits in line for it until `wait_until`."""

    def __init__(
        self, session: "Session", topic: Topic, command: Command, timeout: float, wait_until: float
    ) -> None:
        super().__init__(session, topic[1], lambda: command, now() + timeout)
        self.session, self.topic = session, topic
        self.granted_at = 0.0
        """No later than the server's grant."""
        self._timeout, self._wait_until = timeout, wait_until
        self._first_sent: tuple[Inbox | None, float] = None, 0.0
        self._is_in_line = False
        self._budget_keys = command[2 : 2 + int(command[1])] if topic[0] == b"mallow" else ()

    @property
    def is_uncertain(self) -> bool:
        return self._is_in_line or super().is_uncertain

    @property
    def is_granted(self) -> bool:
        return _is_grant(self.reply)

    def start(self) -> Self:
        """A timer checks that it got in line in time, so that its caller sleeps until the end.

        Thousands of threads that wake together fight for the GIL, and stall the whole process.
        """
        unless_ended, first_deadline = weakref.ref(self), self.until

        def check() -> None:
            if (ask := unless_ended()) and ask.until == first_deadline:
                ask.give_up()

        if self._may_wait():
            self._session.runtime.later(min(self._timeout, LONGEST_WAIT), check)
        return super().start()

    def closed(self) -> RuntimeError:
        key = self._session.driver.decode(self.key)
        return RuntimeError(f"the Expset was closed during a call for {key!r}")

    def _close(self) -> list[Retry]:
        """Ends a call that no hold owns, and gives back whatever it may have been granted."""
        session = self._session
        self.stop(self.closed())
        if not (session.handles.pop(self, None) and (self.is_uncertain or self.is_granted)):
            return []
        refunds: list[Command] = [
            (b"EXPSET.SETTLE", key, self.topic[2], b"0") for key in self._budget_keys
        ]
        undoing = refunds or [(b"EXPSET.RELEASE", *self.topic[1:])]
        return [session.send(command[1], command, BACKGROUND_SECONDS) for command in undoing]

    def _last_deadline(self) -> float:
        return max(self.until, self._wait_until + self._timeout)

    def _may_wait(self) -> bool:
        return self._wait_until - now() >= SHORTEST_WAIT

    def _send(self) -> None:
        if self._may_wait() and not self._asked:
            return super()._send()
        self._move_to(None)
        self.proceed()

    def _commands(self) -> list[Command]:
        command, inbox = self._build(), self._inbox
        if not (inbox and inbox.name):
            return [command]
        if self._first_sent[0] is not inbox:
            self._first_sent = inbox, self.sent_at
        left = max(self._wait_until - self.sent_at, SHORTEST_WAIT)
        waiting = b"WAIT", b"inf" if left > LONGEST_WAIT else b"%.3f" % left, b"INBOX", inbox.name
        # MALLOW's options come between its keys and its clauses.
        place = 2 + len(self._budget_keys) if self._budget_keys else len(command)
        return [command[:place] + waiting + command[place:]]

    def _succeeded(self, replies: list[Any]) -> None:
        reply, self.granted_at = replies[-1], self.sent_at
        if reply == WAITING:
            self.until, self._failures, self.error = self._last_deadline(), 0, None
            self._is_in_line = True
            self._stand()
        elif self._asked and self._may_wait() and _may_pass_later(reply):
            # Nothing can wait on a slot that is being imported.
            self.until, self._asked = self._last_deadline(), None
            self._try_later()
        else:
            super()._succeeded(replies)

    def receive(self, message: list[Any]) -> None:
        *_, reply, waited_ms = message
        inbox, sent_at = self._first_sent
        if inbox is not self._inbox:
            return
        # Only a try that is still under way can change the outcome.
        self._is_in_line = False
        if isinstance(reply, bytes):
            return self.interrupt(from_text(reply))
        self.reply, self.granted_at = reply, sent_at + waited_ms / 1000
        self.stop()

    def interrupt(self, error: Exception) -> None:
        # An inbox that seems to have ended may live on at the server, and be granted.
        self._lost_a_reply |= self._is_in_line
        super().interrupt(error)
