"""One real server on loopback, which keeps nothing."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .certificate import Certificate
from .resp import HOST, Connection
from .waiting import Failure, until

ROOT = Path(__file__).resolve().parents[2]
MODULE = Path(os.environ.get("EXPSET_MODULE", ROOT / "target/release/libexpset.so")).absolute()
PROGRAM = shutil.which(os.environ.get("REDIS_SERVER", "redis-server"))

_LISTENING = re.compile("Ready to accept|Sentinel ID")


@dataclass(frozen=True)
class Settings:
    password: str | None = None
    certificate: Certificate | None = None
    """With one, the servers speak only TLS."""
    module: bool = True
    rules: str = ""
    config: str = ""

    @property
    def sentinel_password(self) -> str | None:
        # Another one, so that a client which mixes the two up is found out.
        return self.password and f"sentinel-{self.password}"


class Server:
    port: int
    bus_port: int
    admin: Connection

    def __init__(self, settings: Settings, config: str = "", *, sentinel: bool = False) -> None:
        self._settings, self._config, self._sentinel = settings, config, sentinel
        self._password = settings.sentinel_password if sentinel else settings.password
        self._tls = settings.certificate.for_clients() if settings.certificate else None
        self._folder = Path(tempfile.mkdtemp(prefix="expset-server-"))
        self._log = self._folder / "log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def connect(self) -> Connection:
        return Connection(self.port, self._password, self._tls)

    async def start(self) -> None:
        for _ in range(5):
            # Below the ports of the module's own tests. If one is taken, the server exits.
            self.port, self.bus_port = random.sample(range(10_000, 20_000), 2)
            self.admin = self.connect()
            if await self._launch():
                return
        raise Failure(f"the server did not start:\n{self._log.read_text()}")

    async def restart(self) -> None:
        self.kill()
        if not await self._launch():
            raise Failure(f"the server did not start again:\n{self._log.read_text()}")

    def _config_lines(self) -> list[str]:
        settings = self._settings
        lines = [f"bind {HOST}", f"port {self.port}", f"cluster-port {self.bus_port}"]
        if self._password:
            lines.append(f'requirepass "{self._password}"')
        if certificate := settings.certificate:
            lines += ["port 0", f"tls-port {self.port}", "tls-auth-clients optional"]
            lines += [f'tls-{name}-file "{certificate.path}"' for name in ("cert", "ca-cert")]
            lines += [f'tls-key-file "{certificate.key}"', "tls-replication yes", "tls-cluster yes"]
        if self._sentinel:
            return [*lines, self._config]
        lines += ['save ""', "repl-diskless-sync-delay 0", "enable-debug-command yes"]
        if self._password:
            lines.append(f'masterauth "{self._password}"')
        if settings.module:
            lines += [f'loadmodule "{MODULE}"', f'expset.rules "{settings.rules}"']
        return [*lines, self._config, settings.config]

    async def _launch(self) -> bool:
        self._spawn()

        async def settled() -> object:
            return _LISTENING.search(self._log.read_text()) or not self.alive

        await until("a server to start", settled)
        return self.alive

    def _spawn(self) -> None:
        if PROGRAM is None:
            raise Failure("there is no redis-server: install one, or name it in REDIS_SERVER")
        (self._folder / "conf").write_text("\n".join(self._config_lines()) + "\n")
        command = [os.path.abspath(PROGRAM), "./conf", *(["--sentinel"] if self._sentinel else [])]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    async def info(self, section: str) -> dict[str, str]:
        text = await self.admin.send("INFO", section)
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    def freeze(self) -> None:
        """The kernel still accepts connections and data, and nothing answers."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)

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
