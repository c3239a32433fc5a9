"""Measures Pawl and whichever of ZooKeeper and etcd are installed, one after the other.

It prints a JSON line for each result, and then rewrites the table in docs/operate/performance.md
and the chart beside it. It takes about a quarter of an hour, in which nothing else should run.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

import peers
import report
from clusters import Cluster, Etcd, ZooKeeper

DOCS = Path(__file__).resolve().parents[3] / "docs" / "operate"
TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)
PEERS: list[type[Cluster]] = [ZooKeeper, Etcd]


def measure_pawl(options: argparse.Namespace) -> Iterator[peers.Result]:
    version = subprocess.check_output([options.bench, "--version"], text=True).split()[-1]
    command = [options.bench, *options.workloads]
    command += ["--seconds", str(options.seconds), "--trials", str(options.trials)]
    # After a flood of writes the cell saves its history, which would count against the next.
    command += ["--warmup", "10"]
    for line in subprocess.check_output(command, text=True).splitlines():
        yield json.loads(line) | {"system": f"Pawl {version}"}


def measure_all(options: argparse.Namespace) -> Iterator[peers.Result]:
    yield from measure_pawl(options)
    for peer in PEERS:
        version = peer.version()
        if version is None:
            print(f"To measure {peer.name}, install {' '.join(peer.packages)}", file=sys.stderr)
            continue
        # The same disk as pawl-bench, which has refused one that is only memory.
        parent = os.environ.get("TMPDIR", "/var/tmp")
        with tempfile.TemporaryDirectory(dir=parent) as folder, contextlib.chdir(folder):
            for result in peers.measure(peer(), options.workloads, options.seconds, options.trials):
                yield {"system": f"{peer.name} {version}", **result}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/compare", description=__doc__)
    parser.add_argument("bench", help=argparse.SUPPRESS)
    parser.add_argument(
        "workloads", metavar="WORKLOAD", nargs="*", help="only these; the docs are then left alone"
    )
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement (5)")
    parser.add_argument("--trials", type=int, default=3, help="to take the median of (3)")
    parser.add_argument(
        "--from",
        dest="saved",
        type=Path,
        metavar="FILE",
        help="measure nothing: use these saved lines",
    )
    options = parser.parse_intermixed_args()
    if not set(options.workloads) <= set(peers.WORKLOADS):
        parser.error("a WORKLOAD is one of: " + " ".join(peers.WORKLOADS))
    options.is_whole = not options.workloads
    options.workloads = options.workloads or peers.WORKLOADS
    return options


def main() -> None:
    options = parse_options()
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    results: report.Results = {}
    saved = options.saved and map(json.loads, options.saved.read_text().splitlines())
    for result in saved or measure_all(options):
        print(json.dumps(result, separators=(",", ":")), flush=True)
        results.setdefault(result["system"], {})[result["workload"]] = result
    print(report.table(results), file=sys.stderr)
    if options.is_whole:
        page = DOCS / "performance.md"
        page.write_text(TABLE.sub(lambda _: report.table(results), page.read_text()))
        (DOCS / "performance.svg").write_text(report.chart(results))


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"tools/compare: {error}")
