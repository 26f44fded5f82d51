"""pytest fixtures with a real server that has the module. Installing the package registers them."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from redis import Redis

MODULE_PLACES = ("/usr/lib/redis/modules/libexpset.so", "/usr/local/lib/expset/libexpset.so")
START_SECONDS = 30


def _command() -> list[str]:
    names = (
        [named] if (named := os.environ.get("REDIS_SERVER")) else ["redis-server", "valkey-server"]
    )
    server = next(filter(None, map(shutil.which, names)), None)
    if not server:
        pytest.fail(
            f"{' or '.join(names)} was not found. Install Redis 7.0.12+ or Valkey 8+, as with "
            "'apt install redis-server' or 'brew install redis', or set REDIS_SERVER to its path.",
            pytrace=False,
        )
    places = [named] if (named := os.environ.get("EXPSET_MODULE")) else MODULE_PLACES
    module = next(filter(os.path.isfile, places), None)
    if not module:
        pytest.fail(
            f"The expset module is not at {' or '.join(places)}. Install expset's Debian package, "
            "or run 'make' in its source and set EXPSET_MODULE to target/release/libexpset.so.",
            pytrace=False,
        )
    return [os.path.abspath(server), "--loadmodule", os.path.abspath(module)]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _has_started(process: subprocess.Popen[bytes], log: Path) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if b"Ready to accept" in log.read_bytes():
            return True
        time.sleep(0.01)
    return False


@pytest.fixture(scope="session")
def expset_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The URL of a server on loopback, which all the tests of a run share."""
    command, folder = _command(), tmp_path_factory.mktemp("expset")
    log = folder / "log"
    # Another process may take the port first.
    for _ in range(3):
        port = _free_port()
        settings = ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with (
            log.open("wb") as output,
            subprocess.Popen(
                command + settings, cwd=folder, stdout=output, stderr=output
            ) as server,
        ):
            try:
                if _has_started(server, log):
                    yield f"redis://127.0.0.1:{port}"
                    return
            finally:
                server.kill()
    pytest.fail(f"The server did not start:\n{log.read_text(errors='replace')}", pytrace=False)


@pytest.fixture
def expset_url(expset_server: str) -> str:
    """The same URL, with the server emptied for this test."""
    with Redis.from_url(expset_server) as client:
        client.flushall()
    return expset_server
