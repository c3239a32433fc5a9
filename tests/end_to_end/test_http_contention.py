"""Locks over HTTP are the cell's own, whatever becomes of gateways and masters."""

import concurrent.futures
import http.client
import itertools
import threading
import time

import pytest

from harness import wait_until
from harness.http_client import Http
from harness.http_gateway import HttpGateway
from harness.locks import await_grant, start_waiter
from harness.waiting import PATIENCE_S

LOCK, QUEUE = "/primary", "/done"
FAULTS = 12
# Holds the lock through `pawl lock` again and again, until the second file exists.
NATIVE = """
while [ ! -e "$2" ]; do
    pawl lock "$0" -- sh -c '
        echo "enter $PAWL_TOKEN native" >>"$0"; sleep 0.02; echo "leave $PAWL_TOKEN native" >>"$0"
    ' "$1" || exit
done
"""


class Contender:
    """Sends each request to the next gateway, and repeats it until one gives a definite answer."""

    def __init__(self, gateways, journal):
        self.callers = itertools.cycle([Http(gateway) for gateway in gateways])
        self.journal = journal
        self.repeats = 0
        self.session = self.ask("POST", "/v1/sessions", {"lease": "12s"}).json["session"]

    def ask(self, method, target, body=None, headers=None, statuses=(200,)):
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            try:
                answer = next(self.callers).request(method, target, body, headers, status=None)
                if answer.status < 500:
                    assert answer.status in statuses, f"{method} {target}: {answer}"
                    return answer
            except (OSError, http.client.HTTPException):
                pass
            self.repeats += 1
        raise AssertionError(f"no gateway answered {method} {target}")

    def note(self, word, token):
        with self.journal.open("a") as file:
            file.write(f"{word} {token} http\n")

    def hold_once(self):
        own = {"Pawl-Session": self.session}
        sent = time.monotonic()
        lease_ms = self.ask("PUT", f"/v1/sessions/{self.session}").json["lease_ms"]
        grant = self.ask("POST", f"/v1/locks{LOCK}?wait=2s", None, own, (200, 409))
        if grant.status != 200:
            return
        token = grant.json["token"]
        assert time.monotonic() < sent + lease_ms * 0.98 / 1000, "the lease ran out"
        self.note("enter", token)
        # The second stands for a retry after a lost answer.
        keyed = {**own, "Idempotency-Key": f"put-{token}"}
        puts = [self.ask("POST", f"/v1/queues{QUEUE}", str(token), keyed).json for _ in range(2)]
        assert puts[0] == puts[1]
        self.note("leave", token)
        keyed = {**own, "Idempotency-Key": f"release-{token}"}
        self.ask("DELETE", f"/v1/locks{LOCK}?token={token}", None, keyed)

    def run(self, stop):
        while not stop.is_set():
            self.hold_once()


@pytest.mark.long
def test_http_and_native_holders_never_overlap_and_retries_take_effect_once(cell, tmp_path):
    gateways = [HttpGateway(cell).start() for _ in range(3)]
    journal, stop_file, stop = tmp_path / "journal", tmp_path / "stop", threading.Event()
    journal.touch()
    natives = [cell.spawn("sh", "-c", NATIVE, LOCK, journal, stop_file) for _ in range(2)]
    contenders = [Contender(gateways, journal) for _ in range(4)]

    def await_turns_of_both_kinds(runs):
        start = len(journal.read_text())

        def both_have_held():
            for run in runs:
                assert not run.done(), run.result()
            assert [native.poll() for native in natives] == [None, None]
            recent = journal.read_text()[start:]
            return recent.count("native") >= 4 and recent.count("http") >= 8

        wait_until(both_have_held)

    with concurrent.futures.ThreadPoolExecutor(len(contenders)) as threads:
        runs = [threads.submit(contender.run, stop) for contender in contenders]
        try:
            for fault in range(FAULTS):
                await_turns_of_both_kinds(runs)
                # In turn: a gateway, the master, and both at once.
                gateway = gateways[fault // 3 % 3] if fault % 3 != 1 else None
                master = cell.master() if fault % 3 != 0 else None
                if master:
                    cell.kill(master)
                if gateway:
                    gateway.kill()
                await_turns_of_both_kinds(runs)
                if gateway:
                    gateway.start()
                cell.start_all()
        finally:
            stop.set()
            stop_file.touch()
    for run in runs:
        run.result()
    assert [native.finish() for native in natives] == [0, 0]

    lines = [line.split() for line in journal.read_text().splitlines()]
    holds = [(int(token), kind) for _, token, kind in lines[::2]]
    assert lines == [
        [word, str(token), kind] for token, kind in holds for word in ("enter", "leave")
    ]
    tokens = [token for token, _ in holds]
    assert tokens == sorted(set(tokens))
    web = Http(gateways[0])
    items = [line.rpartition("/")[2] for line in cell.pawl("ls", f"{QUEUE}/items").stdout.split()]
    values = [web.get(f"/v1/nodes{QUEUE}/items/{item}").json["value"] for item in items]
    assert values == [str(token) for token, kind in holds if kind == "http"]
    assert all(contender.repeats > 0 for contender in contenders)
    print(f"{len(holds)} holds, {len(values)} of them over HTTP, through {FAULTS} faults")


def test_a_caller_that_stops_renewing_loses_its_lock_when_its_lease_ends(shared_cell, path):
    """Its gateway lives, and it goes on making other requests."""
    web = Http(HttpGateway(shared_cell).start())
    session = web.post("/v1/sessions", {"lease": "2s"}).json["session"]
    own = {"Pawl-Session": session}
    web.post(f"/v1/locks{path}?lock_delay=0s", headers=own)
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        queued = thread.submit(start_waiter, shared_cell, path)
        while True:
            sent = time.monotonic()
            lease_s = web.put(f"/v1/sessions/{session}").json["lease_ms"] / 1000
            answered = time.monotonic()
            if concurrent.futures.wait([queued], 0.1).done:
                break

    def has_lost_it():
        asked = time.monotonic()
        status = web.post(f"/v1/locks{path}?lock_delay=0s", headers=own, status=None).status
        assert status == 410 or (status == 200 and asked < answered + 2 * lease_s)
        return status == 410

    wait_until(has_lost_it)
    assert time.monotonic() >= sent + lease_s * 0.98
    await_grant(queued.result())
