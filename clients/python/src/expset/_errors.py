"""The package's own errors, and better words for some of redis-py's."""

from redis import exceptions


class ModuleNotLoadedError(exceptions.ResponseError):
    """The server does not know the command."""


class HoldRefusedError(Exception):
    """The member is taken, or the set is full. No RedisError, so that it is no outage."""


class HoldLostError(exceptions.RedisError):
    """The hold ended before its block did."""


class NotReplicatedError(exceptions.RedisError):
    """Too few replicas had the grant in time, so it was released."""


class UnavailableError(exceptions.ConnectionError):
    """The server could not be reached within `timeout`. The cause is the last failure."""


def explained(error: Exception, command: bytes) -> Exception:
    """The error, or a better one if the module or a wider ACL would mend it."""
    name, text = command.decode(), str(error)
    better: Exception
    # A cluster client looks the command up itself, and has its own words for not finding it.
    if name.startswith("EXPSET.") and (
        text.startswith("unknown command") or text.partition(" ")[2].startswith("command doesn't")
    ):
        better = ModuleNotLoadedError(
            f"the server does not know {name}: load expset 0.4.0 or later, "
            "with 'loadmodule /path/to/libexpset.so' in redis.conf"
        )
    elif isinstance(error, exceptions.NoPermissionError) and f"'{name.lower()}'" in text.lower():
        better = exceptions.NoPermissionError(f"{text}: add +{name.lower()} to the user's ACL")
    else:
        return error
    better.__cause__ = error
    return better


def from_text(text: bytes) -> Exception:
    """An error that came in a message, as redis-py would have raised it."""
    whole = text.decode(errors="replace")
    code, _, rest = whole.partition(" ")
    kinds = {"NOPERM": exceptions.NoPermissionError, "OOM": exceptions.OutOfMemoryError}
    return kinds[code](rest) if code in kinds else exceptions.ResponseError(whole)


def is_demotion(error: object) -> bool:
    """Whether the node says that it is no longer a primary."""
    return isinstance(error, exceptions.ResponseError) and (
        isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError)
        or str(error).startswith(("READONLY", "MASTERDOWN", "UNBLOCKED"))
    )
