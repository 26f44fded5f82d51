"""A typed client for expset, on top of your own redis-py client."""

from ._budgets import Budget
from ._client import AsyncExpset, Expset
from ._errors import (
    HoldLostError,
    HoldRefusedError,
    ModuleNotLoadedError,
    NotReplicatedError,
    UnavailableError,
)
from ._hold import AsyncHold, Hold
from ._lease import AsyncLease, Lease
from ._modes import Pending
from ._pipeline import AsyncQueue, Queue
from ._reserve import AsyncReservation, Reservation
from ._results import (
    FOREVER,
    NEVER,
    Admission,
    Change,
    Entry,
    Info,
    Message,
    Observation,
    Page,
    Rule,
    Snapshot,
    Usage,
    Verdict,
    Waiter,
)
from ._watch import AsyncWatch, Watch

__all__ = [
    "FOREVER",
    "NEVER",
    "Admission",
    "AsyncExpset",
    "AsyncHold",
    "AsyncLease",
    "AsyncQueue",
    "AsyncReservation",
    "AsyncWatch",
    "Budget",
    "Change",
    "Entry",
    "Expset",
    "Hold",
    "HoldLostError",
    "HoldRefusedError",
    "Info",
    "Lease",
    "Message",
    "ModuleNotLoadedError",
    "NotReplicatedError",
    "Observation",
    "Page",
    "Pending",
    "Queue",
    "Reservation",
    "Rule",
    "Snapshot",
    "UnavailableError",
    "Usage",
    "Verdict",
    "Waiter",
    "Watch",
]
