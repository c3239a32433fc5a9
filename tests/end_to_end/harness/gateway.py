"""ZooKeeper gateways of a cell.

    gateway = Gateway(cell, "--root", path, "--min-session-timeout", "2s").start()
    KazooClient(gateway.address)
"""

import re
import signal
import socket
from pathlib import Path

from .cell import host_and_port
from .monitoring import fetch, samples
from .processes import BUILD
from .waiting import PATIENCE_S, wait_until

GATEWAY = BUILD / "bin" / "pawl-gateway"


def free_port():
    """For a program that must listen on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Gateway:
    """One gateway, which keeps its addresses over restarts. It is among the cell's clients, so it
    is killed with them, and acts as `admin` unless the options have --config."""

    protocol = "zookeeper"

    def __init__(self, cell, *options, address=None):
        self.cell = cell
        self.options = options
        self.address = address or cell.new_address()
        self.metrics_address = cell.new_address()
        self.process = None

    def spawn(self, **options):
        """Starts it without waiting. Options are those of Processes.spawn."""
        addresses = "--listen", self.address, "--metrics", self.metrics_address
        self.process = self.cell.spawn(GATEWAY, self.protocol, *addresses, *self.options, **options)
        return self

    def start(self, **options):
        """Starts it, and waits until it serves."""
        self.spawn(**options)
        wait_until(self.is_ready, "the gateway to serve")
        return self

    def is_ready(self):
        assert self.process.poll() is None, f"the gateway has exited: {self.log()}"
        return fetch(self.metrics_address, "/readyz")[0] == 200

    def kill(self, how=signal.SIGKILL):
        """Returns its exit status."""
        self.process.send_signal(how)
        return self.process.finish()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def dial(self, source="127.0.0.1"):
        """A socket to it, from that loopback address."""
        return socket.create_connection(host_and_port(self.address), PATIENCE_S, (source, 0))

    def log(self):
        """What it has logged since its last start."""
        return self.process.errors()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log(), f"the gateway to log {text!r}")

    def metrics(self):
        return samples(self.metrics_address)

    def peak_bytes(self):
        """The most memory that it has had resident."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
