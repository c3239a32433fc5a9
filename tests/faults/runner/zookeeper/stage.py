"""The gateways and contenders of a run."""

import sys
import time
from pathlib import Path

import psutil

from harness import wait_until
from harness.gateway import Gateway

from ..checks import require
from . import checks

CONTENDER = Path(__file__).with_name("contender.py")


def reports(contender):
    return [(float(time), word) for time, word in map(str.split, contender.lines())]


class Stage:
    def __init__(self, cell, timeout_s):
        self.cell = cell
        self.timeout_s = timeout_s
        self.gateways = [Gateway(cell).start() for _ in range(3)]
        self.contenders = []

    def add_contender(self, turn_s=0.05, gateways=3):
        """Each begins at the gateway after that of the one before."""
        addresses = [self.gateways[(len(self.contenders) + n) % 3].address for n in range(gateways)]
        self.contenders.append(
            self.cell.spawn(sys.executable, CONTENDER, ",".join(addresses), self.timeout_s, turn_s)
        )
        return self.contenders[-1]

    def reports(self):
        return [reports(each) for each in self.contenders]

    def busiest_gateway(self):
        def clients(gateway):
            sockets = psutil.Process(gateway.process.pid).connections()
            return sum("%s:%d" % each.laddr == gateway.address for each in sockets)

        return max(self.gateways, key=clients)

    def check(self):
        said = self.reports()
        checks.check_sessions(said)
        checks.check_turns(said)
        for each in self.contenders:
            require(each.poll() is None, f"a contender ended:\n{each.errors()[-4000:]}")

    def await_turns(self):
        """Until every contender has had the lock again."""
        since = time.monotonic()

        def all_have_held():
            self.check()
            return all(checks.count([each], "held", since) for each in self.reports())

        wait_until(all_have_held, "every contender to get the lock")
