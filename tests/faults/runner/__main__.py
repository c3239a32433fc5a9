"""Drives five real replicas and their clients through faults, and checks what the clients saw."""

import argparse
import random
import shutil
import sys
import tempfile
from pathlib import Path

from .run import run
from .zookeeper.run import run as run_zookeeper


def main():
    parser = argparse.ArgumentParser(prog="tools/faults", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long (60)")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="of the schedule"
    )
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    parser.add_argument(
        "--zookeeper", action="store_true", help="harm gateways and masters under kazoo's lock"
    )
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="pawl-faults-"))
    print(f"seed {options.seed}, {options.seconds:g} s, logs in {folder}", flush=True)
    try:
        chosen = run_zookeeper if options.zookeeper else run
        inflicted, checked = chosen(folder, options.seed, options.seconds)
    except AssertionError as violation:
        sys.exit(f"FAILED: {violation}\nThe logs, the schedule and the data are in {folder}")
    for title, counts in (f"{inflicted.total()} faults", inflicted), ("checked", checked):
        print(
            f"{title}:", *(f"{count:9} {name}" for name, count in sorted(counts.items())), sep="\n"
        )
    print("passed")
    if not options.keep:
        shutil.rmtree(folder)


main()
