"""Measures Pawl and whichever of ZooKeeper and etcd are installed, one after the other.

It prints a JSON line for each result, and then rewrites the tables in docs/operate/performance.md
and the chart beside it. It takes about twenty-five minutes, in which nothing else should run; it
says so if something did.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import machine
import peers
import report
from clusters import Cluster, Etcd, EtcdJson, Gateways, HttpGateways, ZooKeeper

DOCS = Path(__file__).resolve().parents[3] / "docs" / "operate"
PEERS: list[type[Cluster]] = [ZooKeeper, Etcd]
MACHINE = "machine"


def pawl_version(options: argparse.Namespace) -> str:
    return subprocess.check_output([options.bench, "--version"], text=True).split()[-1]


def disk_folder() -> str:
    """The same as pawl-bench's, which refuses one that is only memory."""
    return os.environ.get("TMPDIR", "/var/tmp")


def run_bench(arguments: list[str], options: argparse.Namespace) -> Iterator[peers.Result]:
    command = [options.bench, *arguments]
    command += ["--seconds", str(options.seconds), "--trials", str(options.trials)]
    # After a flood of writes the cell saves its history, which would count against the next.
    command += ["--warmup", "5"]
    system = f"Pawl {pawl_version(options)}"
    for line in subprocess.check_output(command, text=True).splitlines():
        yield json.loads(line) | {"system": system}


def measure_pawl(options: argparse.Namespace) -> Iterator[peers.Result]:
    if small := [name for name in options.workloads if name not in peers.LARGE_LOADS]:
        yield from run_bench(small, options)
    for name, load in peers.LARGE_LOADS.items():
        if name in options.workloads:
            for result in run_bench([load.mode, "--nodes", str(load.nodes)], options):
                yield result | {"workload": name}


def measure_cluster(
    make: Callable[[], Cluster], version: str, workloads: list[str], options: argparse.Namespace
) -> Iterator[peers.Result]:
    with tempfile.TemporaryDirectory(dir=disk_folder()) as folder, contextlib.chdir(folder):
        cluster = make()
        for result in peers.measure(cluster, workloads, options.seconds, options.trials):
            yield {"system": f"{cluster.name} {version}", **result}


def each_over_http(options: argparse.Namespace) -> Iterator[Iterator[peers.Result]]:
    make = functools.partial(HttpGateways, Path(options.bench).parent)
    workloads = [each for each in options.workloads if each in peers.HTTP_WORKLOADS]
    yield measure_cluster(make, pawl_version(options), workloads, options)
    if version := EtcdJson.version():
        yield measure_cluster(EtcdJson, version, workloads, options)
    else:
        print(f"To measure {EtcdJson.name}, install {EtcdJson.packages[0]}", file=sys.stderr)


def each_system(options: argparse.Namespace) -> Iterator[Iterator[peers.Result]]:
    if options.http:
        yield from each_over_http(options)
        return
    if not options.gateway:
        yield measure_pawl(options)
    # The gateways need ZooKeeper's client library, for its load generator.
    if (options.gateway or options.is_whole) and ZooKeeper.version():
        make = functools.partial(Gateways, Path(options.bench).parent)
        workloads = [each for each in options.workloads if each in peers.GATEWAY_WORKLOADS]
        yield measure_cluster(make, pawl_version(options), workloads, options)
    wanted: list[type[Cluster]] = [ZooKeeper] if options.gateway else PEERS
    for peer in wanted:
        if version := peer.version():
            yield measure_cluster(peer, version, options.workloads, options)
        else:
            print(f"To measure {peer.name}, install {' '.join(peer.packages)}", file=sys.stderr)
    if options.is_whole and not options.gateway:
        yield from each_over_http(options)


def measure_all(options: argparse.Namespace) -> Iterator[peers.Result]:
    looks = [machine.look(disk_folder())]
    if found := machine.disturbances(machine.summarize(looks)):
        print(f"The machine is busy: {found[0]}. Stop them, and start again", file=sys.stderr)
    for results in each_system(options):
        yield from results
        looks.append(machine.look(disk_folder()))
    yield {"system": MACHINE, "workload": MACHINE, **machine.summarize(looks)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/compare", description=__doc__)
    parser.add_argument("bench", help=argparse.SUPPRESS)
    parser.add_argument(
        "workloads", metavar="WORKLOAD", nargs="*", help="only these; the docs are then left alone"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument(
        "--http",
        action="store_true",
        help="only Pawl's HTTP gateways and etcd's JSON gateway, in under three minutes",
    )
    only.add_argument(
        "--gateway",
        action="store_true",
        help="only Pawl's ZooKeeper gateways and ZooKeeper, under ZooKeeper's loads",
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
    known = peers.GATEWAY_WORKLOADS if options.gateway else peers.WORKLOADS
    known = peers.HTTP_WORKLOADS if options.http else known
    if not set(options.workloads) <= set(known):
        parser.error("a WORKLOAD is one of: " + " ".join(known))
    options.is_whole = not options.workloads
    options.workloads = [each for each in known if options.is_whole or each in options.workloads]
    return options


def show_table(marker: str, table: str, options: argparse.Namespace) -> None:
    print(table, file=sys.stderr)
    if options.is_whole:
        page = DOCS / "performance.md"
        place = rf"(?s)(?<=<!-- {marker} -->\n).*(?=<!-- end of {marker} -->)"
        page.write_text(re.sub(place, lambda _: table, page.read_text()))


def publish(results: report.Results, options: argparse.Namespace) -> None:
    verdict = f"\n{machine.verdict(results.pop(MACHINE)[MACHINE])}\n"
    gateways = {name: each for name, each in results.items() if name.startswith(Gateways.name)}
    over_http = HttpGateways.name, EtcdJson.name
    http = {name: each for name, each in results.items() if name.startswith(over_http)}
    others = {name: each for name, each in results.items() if name not in gateways | http}
    if any(name.startswith("Pawl ") for name in others):
        show_table("table", report.table(others) + verdict, options)
        if options.is_whole:
            (DOCS / "performance.svg").write_text(report.chart(others))
    if gateways:
        rival = {name: each for name, each in others.items() if name.startswith(ZooKeeper.name)}
        table = report.table(gateways | rival, report.GATEWAY_ROWS)
        show_table("gateway table", table + verdict * options.gateway, options)
    if http:
        table = report.table(http, report.HTTP_ROWS)
        show_table("http table", table + verdict * options.http, options)


def main() -> None:
    options = parse_options()
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    results: report.Results = {}
    saved = options.saved and map(json.loads, options.saved.read_text().splitlines())
    for result in saved or measure_all(options):
        print(json.dumps(result, separators=(",", ":")), flush=True)
        results.setdefault(result["system"], {})[result["workload"]] = result
    if MACHINE not in results or len(results) == 1:
        raise RuntimeError("nothing was measured, or the saved lines are not those of a whole run")
    publish(results, options)


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"tools/compare: {error}")
