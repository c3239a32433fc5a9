"""Tells whether the machine was quiet during a comparison, and how long its disk takes to sync.

Five replicas and their load share a few cores, so anything else that runs changes the ratios.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

SYNCS = 500
BLOCK = bytes(4096)
MOST_OTHER_WORK = 0.10
MOST_STOLEN = 0.03
MOST_SYNC_SPREAD = 2.0


class Ticks(NamedTuple):
    total: int
    idle: int
    stolen: int  # By the host of a virtual machine, for its other guests.


class Look(NamedTuple):
    ticks: Ticks
    other_work: float  # The share of the cores that was in use while we did nothing.
    sync_ms: float


def read_ticks() -> Ticks:
    fields = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return Ticks(sum(fields), fields[3] + fields[4], fields[7])


def time_sync(folder: str) -> float:
    """The median for a write over existing bytes, which is the cheapest kind."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(BLOCK * SYNCS)
        os.fsync(file.fileno())
        times = []
        for index in range(SYNCS):
            began = time.perf_counter()
            os.pwrite(file.fileno(), BLOCK, index * len(BLOCK))
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def look(folder: str) -> Look:
    """Call it between two systems, while none of ours runs."""
    sync_ms = time_sync(folder)
    before = read_ticks()
    time.sleep(2)
    after = read_ticks()
    return Look(after, 1 - (after.idle - before.idle) / (after.total - before.total), sync_ms)


def summarize(looks: list[Look]) -> dict[str, Any]:
    stolen = [
        (later.ticks.stolen - earlier.ticks.stolen) / (later.ticks.total - earlier.ticks.total)
        for earlier, later in zip(looks, looks[1:])
    ]
    return {
        "syncs_ms": [round(each.sync_ms, 3) for each in looks],
        "other_work": round(max(each.other_work for each in looks), 3),
        "stolen": round(max(stolen, default=0), 3),
    }


def disturbances(summary: dict[str, Any]) -> list[str]:
    fastest, slowest = min(summary["syncs_ms"]), max(summary["syncs_ms"])
    found = []
    if summary["other_work"] > MOST_OTHER_WORK:
        found.append(f"other programs used up to {summary['other_work']:.0%} of its cores")
    if summary["stolen"] > MOST_STOLEN:
        found.append(f"its host took up to {summary['stolen']:.0%} of its time")
    if slowest > MOST_SYNC_SPREAD * fastest:
        found.append(f"a sync took from {fastest:.2g} to {slowest:.2g} ms")
    return found


def verdict(summary: dict[str, Any]) -> str:
    sync = f"A bare sync took {statistics.median(summary['syncs_ms']):.2g} ms."
    if found := disturbances(summary):
        return f"{sync} **The machine was busy, so these figures are not reliable:** " + (
            "; ".join(found) + "."
        )
    return f"{sync} The machine was quiet."
