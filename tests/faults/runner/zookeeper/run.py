"""Episodes of faults, each checked as it ends."""

import collections
import contextlib
import time
from random import Random

from harness import Cell, wait_until

from ..run import deal
from . import checks, faults
from .stage import Stage

TIMEOUT_S = 6
# By then the cell has ended a session that nobody renews.
PAST_EXPIRY_S = TIMEOUT_S + 2


@contextlib.contextmanager
def contention(folder):
    """A Stage on which six contenders are taking turns. It leaves all output in the folder."""
    with Cell(folder, proxied=True) as cell:
        try:
            cell.init()
            cell.start_all()
            stage = Stage(cell, TIMEOUT_S)
            for _ in range(6):
                stage.add_contender()
            stage.await_turns()
            yield stage
        finally:
            for number, each in enumerate(cell.servers.started + cell.clients.started):
                (folder / f"{number}.log").write_text(
                    f"{each.title}\n{each.errors()}{each.output()}"
                )


def episode(stage, kinds, seconds, apart_s=0):
    """Faults that overlap for so long. If that is past a session's timeout, the contenders must be
    taking turns again before the faults end. Returns how many connections they lost."""
    began = time.monotonic()
    with contextlib.ExitStack() as harms:
        for kind in kinds:
            harms.enter_context(kind(stage))
            time.sleep(apart_s)
        time.sleep(seconds)
        if seconds > stage.timeout_s:
            stage.await_turns()
    stage.cell.wait_until_whole()
    for gateway in stage.gateways:
        wait_until(gateway.is_ready, "a gateway to serve again")
    stage.await_turns()
    if all(kind in faults.OF_MASTERS for kind in kinds):
        checks.check_connections(stage.reports(), began)
    return checks.count(stage.reports(), "SUSPENDED", began)


def run(folder, seed, seconds):
    """Returns the counts of faults and of what was checked; raises an AssertionError otherwise."""
    random = Random(seed)
    decks = [deal(faults.OF_GATEWAYS, random), deal(faults.OF_MASTERS, random)]
    inflicted, checked = collections.Counter(), collections.Counter()
    with contention(folder) as stage, open(folder / "schedule.log", "w", 1) as schedule:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            kinds = [next(deck) for deck in random.sample(decks, random.choice([1, 2]))]
            names = [kind.__name__ for kind in kinds]
            lasting, apart = random.choice([0.1, 1, 3, PAST_EXPIRY_S]), random.uniform(0, 2)
            print(time.monotonic(), *names, f"{apart:.1f} s apart, {lasting} s", file=schedule)
            checked["connections lost with a gateway"] += episode(stage, kinds, lasting, apart)
            inflicted.update(names)
        checked["turns at the lock"] = checks.count(stage.reports(), "held")
    return inflicted, checked
