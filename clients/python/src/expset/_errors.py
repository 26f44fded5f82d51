"""The package's own errors, and which of redis-py's are worth another try."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import exceptions


class ModuleNotLoadedError(exceptions.ResponseError):
    """The server has no expset module, or one too old for the command."""


class NoFeedError(exceptions.RedisError):
    """No rule gives the key a feed, so it cannot be watched."""


class HoldRefusedError(exceptions.RedisError):
    """The member is taken, or the set is full. The block did not run."""


class HoldLostError(exceptions.RedisError):
    """The hold ended before its block did."""


@contextmanager
def explaining_missing_module(command: str) -> Iterator[None]:
    try:
        yield
    except exceptions.RedisError as error:
        # A cluster client looks the command up itself, and has its own words for not finding it.
        if str(error).startswith(("unknown command", f"{command} command doesn't exist")):
            raise ModuleNotLoadedError(
                f"the server does not know {command}: "
                "load expset 0.2.0 or later, with 'loadmodule /path/to/libexpset.so' in redis.conf"
            ) from error
        raise


def is_transient(error: Exception) -> bool:
    """Whether a restart, a failover or a slot migration explains the error."""
    if isinstance(error, exceptions.AuthenticationError):
        return False
    return isinstance(
        error,
        exceptions.ConnectionError
        | exceptions.TimeoutError
        | exceptions.ReadOnlyError
        | exceptions.OutOfMemoryError
        | exceptions.AskError
        | exceptions.TryAgainError
        | exceptions.ClusterError
        | exceptions.RedisClusterException,
    ) or str(error).startswith(("UNBLOCKED", "BUSY", "NOREPLICAS"))
