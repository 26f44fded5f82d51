"""What the launcher and the conformance programs share: how they start, and how they end."""

import asyncio
import resource
import signal
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn

from .waiting import Failure


def run(main: Coroutine[Any, Any, None]) -> NoReturn:
    # The relay has two sockets for each connection of a hundred clients.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))
    # As after Ctrl-C, the servers and drivers are stopped on the way out.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        asyncio.run(main)
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
