"""One run: a cell, its clients, episodes of faults, and then the checks."""

import collections
import time
from random import Random

from harness import Cell, wait_until

from . import checks, faults
from .stage import ROLES, Stage

# A short log and a short fuse make snapshots, saves and stalled masters common.
SETTINGS = {
    "log_keep": "16KiB",
    "log_retain": "64KiB",
    "log_replay": "64KiB",
    "history_size": "1MiB",
    "disk_stall": "1s",
}


def deal(kinds, random):
    """Every kind once before any comes again, so that a short run has variety too."""
    while True:
        yield from random.sample(kinds, len(kinds))


def episode(stage, kinds, random, tally):
    """Faults that overlap. No two touch the same replica."""
    replicas = random.sample(list(stage.cell.addresses), len(stage.cell.addresses))
    if random.random() < 0.7:
        master = stage.cell.status().get("master")
        replicas.sort(key=lambda number: number != master)
    begun = []
    for kind in kinds:
        own_random = Random(random.random())
        if replicas or kind in faults.OF_CLIENTS:
            begun.append(kind(stage, replicas, own_random))
            harmed = next(begun[-1])
            replicas = [number for number in replicas if number not in harmed]
            stage.note(f"{kind.__name__} {harmed or ''}")
            tally[kind.__name__] += 1
        stage.let_pass(random.uniform(0, 0.5))
    # Some end within a lease, some outlast it, and a few outlast the grace as well.
    stage.let_pass(random.choice([0.1, 0.5, 1, 1, 2.5, 2.5, 3, 6.5]))
    for fault in reversed(begun):
        next(fault, None)
    stage.note("mended")
    stage.let_pass(random.uniform(0.3, 2.5))


def inflict(stage, seconds, tally):
    random = Random(stage.seed)
    of_replicas = deal(faults.OF_REPLICAS, random)
    of_clients = deal(faults.OF_CLIENTS, random)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        replica_faults = [next(of_replicas) for _ in range(random.choice([0, 1, 1, 1, 2, 2]))]
        episode(stage, [next(of_clients), *replica_faults], random, tally)


def await_progress(stage):
    """Each client, from now on, has something succeed."""
    successes = " return ok", " ok ", " saw ", " until "
    sizes = {each: each.reports.stat().st_size for each in stage.clients.values()}

    def has_worked(client):
        stage.check_alive()
        news = client.reports.read_text()[sizes[client] :]
        if client.reports.suffix == ".cached-reader":
            return news.count(" return ") > news.count(" return void")
        return any(word in news for word in successes)

    for client in sizes:
        wait_until(lambda: has_worked(client), f"progress by {client.title}")


def run(folder, seed, seconds):
    """Returns the counts of faults and of what was checked; raises an AssertionError otherwise."""
    inflicted = collections.Counter()
    with Cell(folder, settings=SETTINGS, proxied=True) as cell:
        stage = Stage(cell, folder, seed)
        try:
            cell.init()
            stage.start_replicas(*cell.addresses)
            cell.wait_until_whole()
            for directory in "/registers", "/set", "/locks":
                cell.pawl("mkdir", directory)
            for place in range(len(ROLES)):
                stage.start_client(place)
            await_progress(stage)
            inflict(stage, seconds, inflicted)
            cell.wait_until_whole()
            await_progress(stage)
            for place in range(len(ROLES)):
                stage.stop_client(place)
            present = cell.pawl("ls", "/set").stdout.split()
            cell.pawl("cell", "verify", "--timeout", "50s")
            stage.check_alive()
        finally:
            stage.keep_logs()
    checked = checks.check_all(folder, present)
    logs = "".join(log.read_text() for log in folder.glob("replica-*.log"))
    checked["snapshots installed"] = logs.count("installed a snapshot")
    return inflicted, checked
