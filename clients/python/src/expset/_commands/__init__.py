"""A typed method for each command."""

from .._results import Text
from .inbox import InboxCommands
from .inspection import Inspection
from .reads import Reads
from .writes import Writes


class Commands(Writes[Text], Reads[Text], Inspection[Text], InboxCommands[Text]):
    pass
