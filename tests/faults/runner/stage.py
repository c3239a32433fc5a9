"""The processes of a run. Each leaves its output in the run's folder."""

import itertools
import signal
import time

from harness import program

from . import disks
from .checks import Violation

ROLES = ["writer"] * 3 + ["cached-reader"] * 2 + ["appender", "watcher"] + ["locker"] * 4


class Stage:
    def __init__(self, cell, folder, seed):
        self.cell = cell
        self.folder = folder
        self.seed = seed
        self.clients = {}  # By place in ROLES.
        self.may_exit = set()  # Replicas.
        self._numbers = itertools.count(1)
        (folder / "clients").mkdir()

    def note(self, text):
        """Adds to the schedule, on the clock of the clients' reports."""
        with open(self.folder / "schedule.log", "a") as log:
            print(time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000, text, file=log)

    def start_replicas(self, *numbers):
        for number in numbers:
            if old := self.cell.replicas.pop(number, None):
                self._keep_log(number, old)
                self.cell.servers.started.remove(old)
                old.forget()
        disks.start_replicas(self.cell, *numbers)
        self.may_exit -= set(numbers)

    def stop_replicas(self, *numbers, how=signal.SIGKILL):
        self.check_alive()
        self.may_exit |= set(numbers)
        self.cell.kill(*numbers, how=how)

    def keep_logs(self):
        for number, process in self.cell.replicas.items():
            self._keep_log(number, process)

    def _keep_log(self, number, process):
        with open(self.folder / f"replica-{number}.log", "a") as log:
            log.write(process.errors())

    def start_client(self, place):
        number = next(self._numbers)
        role = ROLES[place]
        reports = self.folder / "clients" / f"{number}.{role}"
        with open(reports, "w") as output:
            arguments = program("fault-client"), role, number, self.seed + number
            self.clients[place] = self.cell.spawn(*arguments, stdout=output)
        self.clients[place].reports = reports

    def stop_client(self, place):
        self.check_alive()
        process = self.clients.pop(place)
        process.kill()
        process.finish()
        self.cell.clients.started.remove(process)
        process.forget()

    def holds_a_lock(self, place):
        with open(self.clients[place].reports, "rb") as reports:
            reports.seek(max(0, reports.seek(0, 2) - 64))
            return reports.read().split()[-2:-1] == [b"until"]

    def check_alive(self):
        replicas = [each for key, each in self.cell.replicas.items() if key not in self.may_exit]
        for process in [*replicas, *self.clients.values()]:
            if process.poll() is not None:
                raise Violation(
                    f"{process.title} ended unasked, with status {process.returncode}:\n"
                    + process.errors()[-4000:]
                )

    def let_pass(self, seconds):
        time.sleep(seconds)
        self.check_alive()
