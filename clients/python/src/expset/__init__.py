"""A typed client for expset, on top of your own redis-py client."""

from ._client import AsyncExpset, Expset
from ._errors import HoldLostError, HoldRefusedError, ModuleNotLoadedError, NoFeedError
from ._hold import AsyncHold, Hold
from ._results import FOREVER, NEVER, Change, Entry, Info, Page, Rule, Snapshot, Verdict
from ._watch import AsyncWatch, Watch

__all__ = [
    "FOREVER",
    "NEVER",
    "AsyncExpset",
    "AsyncHold",
    "AsyncWatch",
    "Change",
    "Entry",
    "Expset",
    "Hold",
    "HoldLostError",
    "HoldRefusedError",
    "Info",
    "ModuleNotLoadedError",
    "NoFeedError",
    "Page",
    "Rule",
    "Snapshot",
    "Verdict",
    "Watch",
]
