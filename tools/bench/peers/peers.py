"""Runs pawl-bench's workloads on a peer, and gives results with the same fields.

A generator takes MODE HOST:PORT,... SESSIONS DEPTH WARMUP SECONDS NODES. It prints "start" and
"end" around what it measures, and its result as lines of JSON.
"""

import json
import resource
import signal
import statistics
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

from clusters import CLIENT, HOST, Cluster

Result = dict[str, Any]
NODES = 1024
MANY_NODES = 100_000


class Load(NamedTuple):
    mode: str
    sessions: int
    depth: int  # Requests in flight in each session.
    nodes: int = NODES


LOADS = {
    "write": Load("write", 16, 64),
    "write-serial": Load("write", 1, 1),
    "read": Load("read", 16, 64),
    "lock": Load("lock", 64, 1),
    "lock-serial": Load("lock", 1, 1),
    "handoff": Load("handoff", 64, 1),
}
FAULTS = {"failover-kill": signal.SIGKILL, "failover-stop": signal.SIGSTOP}
# These come last, so that the others run on a small tree.
LARGE_LOADS = {"write-large": Load("write", 16, 64, MANY_NODES)}
WORKLOADS = ["idle", *LOADS, *FAULTS, *LARGE_LOADS]
GATEWAY_WORKLOADS = ["idle", "write", "read", "lock"]
HTTP_WORKLOADS = ["write", "read", "lock"]


def resident_mib(cluster: Cluster) -> int:
    files = (Path(f"/proc/{process.pid}/statm") for process in cluster.processes.values())
    return round(
        sum(int(file.read_text().split()[1]) for file in files) * resource.getpagesize() / 2**20
    )


def generate(
    cluster: Cluster,
    replicas: list[int],
    load: Load,
    warmup: float = 0,
    seconds: float = 0,
    on_start: Callable[[], None] = lambda: None,
) -> Result:
    hosts = ",".join(f"{HOST}:{CLIENT + number}" for number in replicas)
    command = [*cluster.generator(load.mode, load.depth), load.mode, hosts]
    command += map(str, (load.sessions, load.depth, warmup, seconds, load.nodes))
    result: Result = {}
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=log, text=True
    ) as generator:
        watchdog = threading.Timer(warmup + seconds + 60, generator.kill)
        watchdog.start()
        try:
            for line in generator.stdout or ():
                if line == "start\n":
                    on_start()
                elif line == "end\n":
                    result["rss_mib"] = resident_mib(cluster)
                else:
                    result |= json.loads(line)
            if generator.wait() != 0:
                log.seek(0)
                raise RuntimeError(f"{cluster.name}'s {load.mode} failed: {log.read()[-2000:]}")
        finally:
            watchdog.cancel()
            generator.kill()
    return result


def measure_load(cluster: Cluster, load: Load, seconds: float, trials: int) -> Result:
    """The trial with the median rate. Only the first needs the whole warm-up."""
    warmups = [cluster.warmup_seconds] + [2] * (trials - 1)
    runs = [generate(cluster, cluster.await_order(), load, each, seconds) for each in warmups]
    rates = [run["ops_per_s"] for run in runs]
    return runs[rates.index(statistics.median_high(rates))] | {"trials_ops_per_s": rates}


def fail_over(cluster: Cluster, fault: signal.Signals) -> float:
    leader, *followers = cluster.await_order()
    process = cluster.processes[leader]
    result = generate(
        cluster, followers, Load("failover", 1, 1), 1, 40, lambda: process.send_signal(fault)
    )
    cluster.stop([leader])
    cluster.start([leader])
    return float(result["gap_ms"])


def measure(
    cluster: Cluster, workloads: list[str], seconds: float, trials: int
) -> Iterator[Result]:
    try:
        cluster.start()
        generate(cluster, cluster.await_order(), Load("create", 1, 1))
        for name in workloads:
            if name in LOADS:
                result = measure_load(cluster, LOADS[name], seconds, trials)
            elif name in LARGE_LOADS:
                load = LARGE_LOADS[name]
                generate(cluster, cluster.await_order(), Load("create", 1, 1, load.nodes))
                result = measure_load(cluster, load, seconds, trials)
            elif name in FAULTS:
                gaps = [fail_over(cluster, FAULTS[name]) for _ in range(trials)]
                result = {"gap_ms": statistics.median_high(gaps), "gaps_ms": gaps}
            else:
                idle = generate(cluster, cluster.await_order(), Load("hold", 0, 0), 2, seconds)
                result = {"rss_mib": idle["rss_mib"]}
            yield {"workload": name, **result}
    finally:
        cluster.stop()
