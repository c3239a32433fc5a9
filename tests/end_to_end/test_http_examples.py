"""The programs in gateways/http/examples hold a lock safely through faults."""

import os
import subprocess

import pytest

from harness import wait_until
from harness.http_gateway import HttpGateway
from harness.locks import await_grant, claims, start_holder, start_waiter
from harness.processes import ROOT

pytestmark = pytest.mark.long

EXAMPLES = ROOT / "gateways" / "http" / "examples"
FOR_EVER = 1_000_000


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    go = ["go", "build", "-o", folder / "hold_lock", EXAMPLES / "hold_lock.go"]
    subprocess.run(go, env=os.environ | {"GO111MODULE": "off"}, check=True)
    javac = ["javac", "-Xlint", "-Werror", "-d", folder, EXAMPLES / "HoldLock.java"]
    subprocess.run(javac, check=True)
    return {
        "go": [folder / "hold_lock"],
        "java": ["java", "-cp", folder, "HoldLock"],
        "node": ["node", EXAMPLES / "hold_lock.js"],
    }


@pytest.fixture
def gateways(make_cell):
    cell = make_cell(replicas=3)
    return [HttpGateway(cell).start() for _ in range(3)]


def start(program, gateways, lock, steps, token=None):
    addresses = [f"http://{gateway.address}" for gateway in gateways]
    environment = {"PAWL_HTTP_TOKEN": token or gateways[0].token, "NO_PROXY": "*"}
    return gateways[0].cell.spawn(*program, lock, steps, *addresses, env=environment)


def start_holders(programs, gateways):
    """One in each language, on the lock that is named after it."""
    holders = {name: start(each, gateways, f"/{name}", FOR_EVER) for name, each in programs.items()}
    for holder in holders.values():
        holder.wait_for_lines()
    return holders


def test_each_waits_its_turn_does_its_work_and_leaves_nothing_behind(programs, gateways):
    cell = gateways[0].cell
    first = start_holder(cell, "/job")
    waiters = []
    for program in programs.values():
        waiters.append(start(program, gateways, "/job", 2))
        wait_until(lambda: len(claims(cell, "/job", "waiting")) == len(waiters))
    sessions = {claim["session"] for claim in claims(cell, "/job", "waiting")}
    gateways[0].kill()
    assert [waiter.output() for waiter in waiters] == ["", "", ""]

    first.terminate()
    tokens = [first.token]
    for waiter in waiters:
        assert waiter.finish() == 0
        tokens.append(int(waiter.lines()[0].split()[1]))
        assert waiter.lines() == [f"token {tokens[-1]} step {step}" for step in (1, 2)]
    assert tokens == sorted(set(tokens))
    assert not sessions & {each["session"] for each in cell.pawl_json("sessions")["sessions"]}


def test_each_keeps_its_place_through_a_long_wait_and_a_frozen_gateway(programs, gateways):
    cell = gateways[0].cell
    first = start_holder(cell, "/job")
    waiters = [start(program, gateways, "/job", 1) for program in programs.values()]
    wait_until(lambda: len(claims(cell, "/job", "waiting")) == len(waiters))
    last = start_waiter(cell, "/job")
    queue = [claim["session"] for claim in claims(cell, "/job", "waiting")]

    def has_outwaited_a_lease():
        waiting = claims(cell, "/job", "waiting")
        assert [claim["session"] for claim in waiting] == queue
        return waiting[-1]["age_ms"] > 12_000

    wait_until(has_outwaited_a_lease)
    gateways[0].pause()
    first.terminate()
    assert [waiter.finish() for waiter in waiters] == [0, 0, 0]
    assert max(int(waiter.lines()[0].split()[1]) for waiter in waiters) < await_grant(last).token


def test_each_keeps_its_lock_past_a_dead_gateway_a_frozen_one_and_a_failover(programs, gateways):
    cell = gateways[0].cell
    holders = start_holders(programs, gateways)
    gateways[0].kill()
    gateways[1].pause()
    cell.kill(cell.master())
    done = {name: len(holder.lines()) for name, holder in holders.items()}

    for name, holder in holders.items():
        # These steps take longer than a lease.
        wait_until(lambda: holder.poll() is not None or len(holder.lines()) > done[name] + 130)
        assert holder.poll() is None
        (claim,) = claims(cell, f"/{name}")
        assert {line.split()[1] for line in holder.lines()} == {str(claim["token"])}


def test_each_has_stopped_by_the_time_that_the_cell_ends_its_grant(programs, gateways):
    cell = gateways[0].cell
    holders = start_holders(programs, gateways)
    for gateway in gateways:
        gateway.kill()
    steps = {}

    def all_have_lost_their_locks():
        for name in holders.keys() - steps.keys():
            if not claims(cell, f"/{name}", "holding"):
                steps[name] = len(holders[name].lines())
        return len(steps) == len(holders)

    wait_until(all_have_lost_their_locks)
    for name, holder in holders.items():
        assert holder.finish() == 1
        assert "the lock is in doubt" in holder.errors()
        assert len(holder.lines()) == steps[name]


def test_each_says_why_it_was_refused(programs, gateways):
    for program in programs.values():
        refused = start(program, gateways, "/job", 1, token="0" * 64)
        assert refused.finish() == 1
        assert "token" in refused.errors()
