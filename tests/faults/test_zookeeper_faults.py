"""ZooKeeper's clients while gateways and masters are harmed, and proof that the checks can fail."""

import contextlib
import signal
import time

import pytest

from harness import wait_until
from harness import zookeeper as zk
from runner.checks import Violation
from runner.zookeeper import checks, faults
from runner.zookeeper.run import PAST_EXPIRY_S, contention, episode, run
from runner.zookeeper.stage import Stage, reports

# For a busy machine, on top of the timeout, the lease's margin and the last renewal's delay.
SLACK_S = 4


@pytest.fixture
def stage(tmp_path):
    with contention(tmp_path) as made:
        yield made


@pytest.mark.parametrize("kind", [faults.pause_gateway, faults.cut_off_gateway])
def test_sessions_and_their_lock_outlive_a_killed_gateway_and_a_silent_one(stage, kind):
    assert episode(stage, [faults.kill_gateway], 0) > 0
    assert episode(stage, [kind], PAST_EXPIRY_S) > 0


def test_a_change_of_master_costs_no_connection(stage):
    for kind in faults.kill_master, faults.pause_master, faults.cut_off_master:
        master, began = stage.cell.master(), time.monotonic()
        with kind(stage):
            stage.cell.master(other_than=master)
            stage.await_turns()
        stage.cell.wait_until_whole()
        stage.await_turns()
        checks.check_connections(stage.reports(), began)


@pytest.mark.long
def test_a_long_run_of_mixed_faults_breaks_no_promise(tmp_path):
    inflicted, checked = run(tmp_path, seed=1, seconds=240)
    assert len(inflicted) == len(faults.OF_GATEWAYS + faults.OF_MASTERS)
    assert all(checked.values())


def when(contender, word):
    return wait_until(
        lambda: next((time for time, said in reports(contender) if said == word), None), word
    )


def holder_and_waiter(cell):
    """Each has a gateway of its own. The holder keeps the lock, and only pings."""
    stage = Stage(cell, timeout_s=4)
    holder = stage.add_contender(turn_s=3600, gateways=1)
    when(holder, "held")
    waiter = stage.add_contender(gateways=1)
    when(waiter, "CONNECTED")
    return stage, holder, waiter


def test_a_frozen_holder_loses_the_lock_on_time(make_cell):
    stage, holder, waiter = holder_and_waiter(make_cell(replicas=3))
    frozen = time.monotonic()
    holder.send_signal(signal.SIGSTOP)
    # Its last ping may have been a third of the timeout before.
    assert stage.timeout_s * 2 / 3 < when(waiter, "held") - frozen < stage.timeout_s + 2 + SLACK_S
    holder.send_signal(signal.SIGCONT)
    when(holder, "LOST")
    with pytest.raises(Violation, match="expired"):
        checks.check_sessions(stage.reports())
    with pytest.raises(Violation, match="overlap"):
        checks.check_turns(stage.reports())


def test_a_holder_whose_gateway_is_cut_off_learns_of_it_before_it_expires(make_cell):
    stage, holder, waiter = holder_and_waiter(make_cell(replicas=3, proxied=True))
    gateway = stage.gateways[0]
    busy = zk.Link(gateway.address, timeout_ms=stage.timeout_s * 1000)
    busy.call(zk.create("/busy", flags=zk.EPHEMERAL))
    observer = zk.Link(stage.gateways[2].address)

    stage.cell.cut_off(gateway.process)
    deadline = time.monotonic() + stage.timeout_s + SLACK_S
    while busy.call(zk.PING) is None:  # It gives up only when it is told to.
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert observer.call(zk.exists("/busy")).owner == busy.session
    assert when(holder, "SUSPENDED") < when(waiter, "held")
    wait_until(lambda: observer.call(zk.exists("/busy")) == zk.Error.NO_NODE)

    stage.cell.heal()
    when(holder, "LOST")


@pytest.mark.long
def test_a_lost_connection_and_an_expiry_are_noticed(stage):
    began = time.monotonic()
    episode(stage, [faults.kill_gateway], 0)
    with pytest.raises(Violation, match="connection"):
        checks.check_connections(stage.reports(), began)

    @contextlib.contextmanager
    def kill_every_gateway(_):
        for gateway in stage.gateways:
            gateway.kill()
        time.sleep(PAST_EXPIRY_S + SLACK_S)
        for gateway in stage.gateways:
            gateway.start()
        yield

    with pytest.raises(Violation, match="expired"):
        episode(stage, [kill_every_gateway], 0)


@pytest.mark.long
def test_a_write_during_anothers_turn_is_noticed(stage):
    intruder = zk.Link(stage.gateways[0].address)
    wait_until(
        lambda: intruder.call(zk.put("/turns")) and checks.count(stage.reports(), "conflict")
    )
    with pytest.raises(Violation, match="another wrote"):
        stage.check()
