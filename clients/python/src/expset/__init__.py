"""A typed client for expset, on top of your own redis-py client."""

from ._budgets import Budget
from ._client import AsyncExpset, Expset
from ._errors import HoldLostError, HoldRefusedError, ModuleNotLoadedError, NoFeedError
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
    Page,
    Rule,
    Snapshot,
    Usage,
    Verdict,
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
    "ModuleNotLoadedError",
    "NoFeedError",
    "Page",
    "Pending",
    "Queue",
    "Reservation",
    "Rule",
    "Snapshot",
    "Usage",
    "Verdict",
    "Watch",
]
