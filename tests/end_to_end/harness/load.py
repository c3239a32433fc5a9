"""Clients that keep a cell busy while a test operates it, and must notice nothing."""

from .locks import HOLD, await_grant, claims
from .waiting import wait_until

# Prints each number once it has been acknowledged, and stops at the first error.
WRITER = "n=0; while n=$((n + 1)); pawl set /count $n --timeout 60s; do echo $n; sleep 0.05; done"


class Load:
    """A writer, and a holder and a waiter for each of several locks."""

    def __init__(self, cell, locks):
        self.cell = cell
        self.holders = [await_grant(each) for each in self._ask_for(locks)]
        self.waiters = self._ask_for(locks)
        wait_until(lambda: len(claims(cell, "/locks", "waiting")) == locks)
        self.writer = cell.spawn("sh", "-c", WRITER)
        self.keep_going()

    def _ask_for(self, locks):
        return [self.cell.spawn_pawl("lock", f"/locks/{n}", "--", *HOLD) for n in range(locks)]

    def keep_going(self):
        """Waits for two more writes."""
        target = len(self.writer.lines()) + 2
        wait_until(lambda: len(self.writer.lines()) >= target or self.writer.poll() is not None)
        for client in self.writer, *self.holders, *self.waiters:
            assert (client.poll(), client.errors()) == (None, "")

    def finish(self):
        """Checks that nothing was lost, and that each lock passes on to its waiter."""
        self.keep_going()
        written = len(self.writer.lines())
        assert int(self.cell.pawl("get", "/count").stdout) >= written
        self.writer.kill_tree()
        for holder, waiter in zip(self.holders, self.waiters):
            self.cell.pawl("check", holder.sequencer)
            assert waiter.output() == ""
            holder.terminate()
            assert await_grant(waiter).token > holder.token
