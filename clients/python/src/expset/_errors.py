"""The package's own errors, and what redis-py's mean."""

from redis import exceptions

NEW_COMMANDS = {b"EXPSET.ACQUIRE", b"EXPSET.SETTLE", b"EXPSET.MALLOW", b"EXPSET.FEEDCHECK"}
NEW_OPTIONS = {"invalid limit 'ID'": "ID", "syntax error at 'WITHEPOCH'": "WITHEPOCH"}
"""What 0.2.0 says to each option that it does not have."""


class ModuleNotLoadedError(exceptions.ResponseError):
    """The server has no expset module, or one too old for the command."""


class NoFeedError(exceptions.RedisError):
    """No rule gives the key a feed, so it cannot be watched."""


class HoldRefusedError(exceptions.RedisError):
    """The member is taken, or the set is full. The block did not run."""


class HoldLostError(exceptions.RedisError):
    """The hold ended before its block did."""


def version_needed(name: bytes) -> tuple[int, int]:
    return (0, 3) if name in NEW_COMMANDS else (0, 2)


def is_unknown_command(error: BaseException) -> bool:
    if isinstance(error, ModuleNotLoadedError):
        return error.__cause__ is not None and is_unknown_command(error.__cause__)
    # A cluster client looks the command up itself, and has its own words for not finding it.
    text = str(error)
    return isinstance(error, exceptions.RedisError) and (
        text.startswith("unknown command") or text.partition(" ")[2].startswith("command doesn't")
    )


def explained(error: Exception, command: bytes) -> Exception:
    """The error, or a better one if a newer module or a wider ACL would mend it."""
    name, text = command.decode(), str(error)
    load = "or later, with 'loadmodule /path/to/libexpset.so' in redis.conf"
    better: Exception
    if is_unknown_command(error) and name.startswith("EXPSET."):
        major, minor = version_needed(command)
        better = ModuleNotLoadedError(
            f"the server does not know {name}: load expset {major}.{minor}.0 {load}"
        )
    elif option := NEW_OPTIONS.get(text.partition(":")[0]):
        better = ModuleNotLoadedError(
            f"the server does not know {name} with {option}: load expset 0.3.0 {load}"
        )
    elif isinstance(error, exceptions.NoPermissionError) and f"'{name.lower()}'" in text.lower():
        better = exceptions.NoPermissionError(f"{text}: add +{name.lower()} to the user's ACL")
    else:
        return error
    better.__cause__ = error
    return better


def is_transient(error: BaseException) -> bool:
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
    ) or str(error).startswith(("UNBLOCKED", "BUSY", "NOREPLICAS", "MISCONF"))


def is_verdict_on_key(error: Exception) -> bool:
    """Whether the module looked at the key and refused, as when another type has replaced it."""
    return type(error) is exceptions.ResponseError and not (
        is_transient(error) or is_unknown_command(error)
    )
