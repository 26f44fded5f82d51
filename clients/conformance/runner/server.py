"""One real server on loopback, which keeps nothing."""

import os
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .resp import HOST, Connection, ServerError
from .waiting import Failure, until

ROOT = Path(__file__).resolve().parents[3]
MODULE = Path(os.environ.get("EXPSET_MODULE", ROOT / "target/release/libexpset.so")).absolute()
PROGRAM = shutil.which(os.environ.get("REDIS_SERVER", "redis-server"))
RULES = "room:* FEED feed:{room:*}; hall:* FEED feed:{}"

_LISTENING = re.compile("Ready to accept|Sentinel ID")
_DATA_CONFIG = f"""
save ""
repl-diskless-sync-delay 0
enable-module-command yes
loadmodule "{MODULE}"
expset.rules "{RULES}"
"""


class Server:
    port: int
    bus_port: int
    admin: Connection

    def __init__(self, config: str = "", *, sentinel: bool = False) -> None:
        self._config = config if sentinel else _DATA_CONFIG + config
        self._flags = ["--sentinel"] if sentinel else []
        self._folder = Path(tempfile.mkdtemp(prefix="expset-conformance-"))
        self._log = self._folder / "log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    async def start(self) -> None:
        for _ in range(5):
            # Below the ports of the module's own tests. If one is taken, the server exits.
            self.port, self.bus_port = random.sample(range(10_000, 20_000), 2)
            self.admin = Connection(self.port)
            if await self._launch():
                return
        raise Failure(f"the server did not start:\n{self._log.read_text()}")

    async def restart(self) -> None:
        self.kill()
        if not await self._launch():
            raise Failure(f"the server did not start again:\n{self._log.read_text()}")

    def _spawn(self) -> None:
        if PROGRAM is None:
            raise Failure("there is no redis-server: install one, or name it in REDIS_SERVER")
        (self._folder / "conf").write_text(
            f"bind {HOST}\nport {self.port}\ncluster-port {self.bus_port}\n{self._config}\n"
        )
        with self._log.open("w") as log:
            command = [os.path.abspath(PROGRAM), "./conf", *self._flags]
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    async def _launch(self) -> bool:
        self._spawn()

        async def settled() -> object:
            return _LISTENING.search(self._log.read_text()) or not self.alive

        await until("a server to start", settled)
        return self.alive

    async def info(self, section: str) -> dict[str, str]:
        text = await self.admin.send("INFO", section)
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    async def unload(self) -> None:
        """The first half of an in-place upgrade. It leaves the connections to the module."""
        await self.admin.send("CONFIG", "SET", "expset.active-expire", "no")
        await self.admin.send("CONFIG", "SET", "expset.blocking", "no")

        async def unloaded() -> object:
            try:
                return await self.admin.send("MODULE", "UNLOAD", "expset")
            except ServerError:  # A timer is pending.
                return False

        await until("the module to unload", unloaded)

    async def load(self) -> None:
        await self.admin.send("MODULE", "LOADEX", MODULE, "CONFIG", "expset.rules", RULES)

    def kill(self) -> None:
        if self._process:
            self.admin.close()
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        self.kill()
        log = self._log.read_text(errors="replace") if self._log.exists() else ""
        shutil.rmtree(self._folder)
        if "BUG REPORT" in log:
            raise Failure(f"a server crashed:\n{log}")
