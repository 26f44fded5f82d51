"""Real servers on loopback. `make clients` names the server and the module."""

import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

from redis import Redis

RULES = "fed:* FEED feed:{fed:*}; shared:* FEED feed:{} STREAM left:{} LINK geo:*"
LISTENING = re.compile("Ready to accept|Sentinel ID")


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return outcome


class Server:
    def __init__(self, config="", *, module=True, sentinel=False):
        self._folder = tempfile.TemporaryDirectory()
        self._flags = ["--sentinel"] if sentinel else []
        if not sentinel:
            config += '\nsave ""\nrepl-diskless-sync-delay 0'
        if module and not sentinel:
            config += f'\nloadmodule "{os.environ["EXPSET_MODULE"]}"\nexpset.rules "{RULES}"'
        self._log = Path(self._folder.name, "log")
        for _ in range(5):
            # Below the ports of the module's own tests. If one is taken, the server exits.
            self.port, self.bus_port = random.sample(range(10_000, 20_000), 2)
            Path(self._folder.name, "conf").write_text(
                f"bind 127.0.0.1\nport {self.port}\ncluster-port {self.bus_port}\n"
                f"logfile log\n{config}\n"
            )
            if self.start():
                self.admin = Redis("127.0.0.1", self.port, protocol=2, decode_responses=True)
                return
        raise RuntimeError(self._log.read_text())

    def start(self):
        self._log.write_text("")
        command = [os.environ["REDIS_SERVER"], "./conf", *self._flags]
        self.process = subprocess.Popen(command, cwd=self._folder.name)
        until(lambda: LISTENING.search(self._log.read_text()) or self.process.poll() is not None)
        return self.process.poll() is None

    def run(self, *command):
        return self.admin.execute_command(*command)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        log = self._log.read_text()
        self._folder.cleanup()
        assert "BUG REPORT" not in log, log


def await_replica(primary):
    until(lambda: "online" in str(primary.admin.info("replication").get("slave0")))
    primary.run("INCR", "{b}:replicated")
    until(lambda: primary.run("WAIT", 1, 100))


def start_cluster(start):
    """Two primaries, and a replica of the first, which has the slot of the tag {b}."""
    nodes = first, second, replica = [start("cluster-enabled yes\nhz 100") for _ in range(3)]
    # With equal epochs, the replica's claim after a takeover can lose to its dead primary's.
    for epoch, node in enumerate(nodes, 1):
        node.run("CLUSTER", "SET-CONFIG-EPOCH", epoch)
    first.run("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    second.run("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    for node, other in [(first, second), (replica, first), (replica, second)]:
        node.run("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
    first_id = first.run("CLUSTER", "MYID")
    until(lambda: first_id in replica.run("CLUSTER", "NODES"))
    replica.run("CLUSTER", "REPLICATE", first_id)
    until(lambda: all("cluster_state:ok" in node.run("CLUSTER", "INFO") for node in nodes))
    # Gossip says that a node is a replica before the node itself says of whom.
    until(lambda: all(f"slave {first_id}" in node.run("CLUSTER", "NODES") for node in nodes))
    await_replica(first)
    return nodes
