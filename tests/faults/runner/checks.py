"""Judges the clients' reports, which client.c describes. Each check returns what it counted."""

import collections
import itertools
import json
import math
import subprocess
import sys
from dataclasses import dataclass

from harness import ROOT


class Violation(AssertionError):
    pass


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)


def read_reports(folder, *roles):
    """For each client in those roles, its (time, word, details...)."""
    clients = {}
    for file in itertools.chain(*(folder.glob(f"clients/*.{role}") for role in roles)):
        lines = map(str.split, file.read_text().split("\n")[:-1])
        clients[int(file.stem)] = [(int(time), *rest) for time, *rest in lines]
    return clients


def register_histories(clients):
    histories = collections.defaultdict(list)
    for client, reports in clients.items():
        for time, word, *details in reports:
            if word == "call":
                register, kind, *values = details
                argument, expected = [*map(int, values), None, None][:2]
                operation = {"client": client, "op": kind, "arg": argument, "expect": expected}
                operation |= {"call": time, "return": None, "result": "unknown"}
                histories[register].append(operation)
            elif word == "return" and details != ["unknown"]:
                (result,) = details
                operation["return"] = time
                operation["result"] = (
                    result if result in ("ok", "fail", "void") else json.loads(result)
                )
    # A void change is left out, so a read that shows its value has no explanation.
    return {
        register: [
            each
            for each in sorted(history, key=lambda each: each["call"])
            if each["result"] != "void" and (each["op"], each["result"]) != ("read", "unknown")
        ]
        for register, history in histories.items()
    }


def check_registers(clients, folder):
    counts = collections.Counter()
    folder.mkdir(exist_ok=True)
    for register, history in sorted(register_histories(clients).items()):
        file = folder / f"{register}.jsonl"
        file.write_text("".join(json.dumps(each) + "\n" for each in history))
        verdict = subprocess.run(
            [sys.executable, ROOT / "tools" / "check-history", file], capture_output=True, text=True
        )
        require(verdict.returncode == 0, verdict.stdout + verdict.stderr)
        counts["histories"] += 1
        counts.update(f"register {each['op']} operations" for each in history)
        counts["unknown outcomes"] += sum(each["result"] == "unknown" for each in history)
    return counts


def acknowledged_appends(appenders):
    """Their names, by revision."""
    return {
        int(report[4]): report[2]
        for report in itertools.chain(*appenders.values())
        if report[1] == "appended" and report[3] == "ok"
    }


def check_appends(appenders, present):
    present = set(present)
    possible = set()
    acknowledged = 0
    for reports in appenders.values():
        last_revision = 0
        for _, word, *details in reports:
            if word == "append":
                possible.add(details[0])
            elif word == "appended" and details[1] == "void":
                possible.remove(details[0])
            elif word == "appended" and details[1] == "ok":
                name, _, revision = details
                require(name in present, f"the acknowledged write /set/{name} is lost")
                require(int(revision) > last_revision, f"/set/{name} was applied out of order")
                last_revision = int(revision)
                acknowledged += 1
    require(present <= possible, f"refused writes took effect: {sorted(present - possible)}")
    return {"acknowledged unique writes": acknowledged}


def check_watches(watchers, acknowledged):
    events = 0
    for client, reports in watchers.items():
        last = None
        for _, word, *details in reports:
            if word == "behind":
                last = None
            elif word == "saw":
                name, revision = details[0], int(details[1])
                who = f"watcher {client}, at revision {revision},"
                require(acknowledged.get(revision, name) == name, f"{who} saw the wrong change")
                if last is not None:
                    require(revision > last, f"{who} had already seen {last}")
                    missed = acknowledged.keys() & range(last + 1, revision)
                    require(not missed, f"{who} had missed {sorted(missed)}")
                last = revision
                events += 1
    return {"watch events": events}


@dataclass
class Tenure:
    """From `granted` to `end`, the client had the cell's word that the lock was its own."""

    client: int
    path: str
    mode: str
    limit: int
    asked: int
    granted: int
    token: int
    promised: int = 0
    released: float = math.inf

    @property
    def end(self):
        return min(self.promised, self.released)


def tenures_of(lockers):
    tenures = []
    for client, reports in lockers.items():
        for time, word, *details in reports:
            if word == "ask":
                asked = details[0], details[1], int(details[2]), time
            elif word == "granted":
                tenures.append(Tenure(client, *asked, time, int(details[0])))
            elif word == "until":
                tenures[-1].promised = int(details[0])
            elif word == "release":
                tenures[-1].released = time
    return sorted(tenures, key=lambda each: each.granted)


def check_tokens(tenures):
    """Across all locks, a grant asked for after another was known has the larger token."""
    require(len({each.token for each in tenures}) == len(tenures), "a token was granted twice")
    known = collections.deque(tenures)
    highest = 0
    for tenure in sorted(tenures, key=lambda each: each.asked):
        while known[0].granted < tenure.asked:
            highest = max(highest, known.popleft().token)
        require(tenure.token > highest, f"the token fell from {highest}: {tenure}")


def check_holders(tenures):
    holders = collections.defaultdict(list)
    highest = collections.defaultdict(int)  # By path and mode.
    for tenure in (each for each in tenures if each.granted < each.end):
        path = tenure.path
        together = [each for each in holders[path] if each.end > tenure.granted] + [tenure]
        holders[path] = together
        exclusive = any(each.mode == "exclusive" for each in together)
        room = 1 if exclusive else tenure.limit or math.inf
        require(len(together) <= room, f"holders overlap: {together}")
        rivals = ["exclusive", "shared"] if tenure.mode == "exclusive" else ["exclusive"]
        fence = max(highest[path, mode] for mode in rivals)
        require(tenure.token > fence, f"the token fell from {fence}: {tenure}")
        highest[path, tenure.mode] = max(highest[path, tenure.mode], tenure.token)


def check_locks(lockers):
    tenures = tenures_of(lockers)
    check_tokens(tenures)
    check_holders(tenures)
    counts = collections.Counter(f"grants of {each.path}" for each in tenures)
    counts["grants that outlived a lease"] = sum(each.promised < each.released for each in tenures)
    return counts


def check_all(folder, present):
    """`present` has the names under /set at the end."""
    appenders = read_reports(folder, "appender")
    return {
        **check_registers(read_reports(folder, "writer", "cached-reader"), folder / "histories"),
        **check_appends(appenders, present),
        **check_watches(read_reports(folder, "watcher"), acknowledged_appends(appenders)),
        **check_locks(read_reports(folder, "locker")),
    }
