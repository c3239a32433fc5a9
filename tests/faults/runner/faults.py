"""The faults. Each is a generator that does its harm, yields, and undoes it.

`replicas` are those that it may harm, in the order of preference; the master is often the first.
"""

import signal

from harness.cell import host_and_port

from . import disks
from .checks import Violation
from .stage import ROLES


def _stop(stage, numbers, how=signal.SIGKILL):
    stage.stop_replicas(*numbers, how=how)
    yield numbers
    stage.start_replicas(*numbers)


def kill_one(stage, replicas, _):
    return _stop(stage, replicas[:1])


def kill_two(stage, replicas, _):
    return _stop(stage, replicas[:2])


def kill_all(stage, replicas, _):
    return _stop(stage, replicas)


def stop_cleanly(stage, replicas, _):
    return _stop(stage, replicas[:1], signal.SIGTERM)


def pause(stage, replicas, random):
    numbers = replicas[: random.choice([1, 1, 2, 5])]
    stage.cell.pause(*numbers)
    yield numbers
    stage.cell.resume(*numbers)


def _cut(stage, side, other_side):
    cell = stage.cell
    for sources, targets in (side, other_side), (other_side, side):
        addresses = [host_and_port(cell.addresses[number]) for number in targets]
        for number in sources:
            cell.proxy.cut(cell.replicas[number].pid, addresses)
    yield side
    cell.heal()


def isolate(stage, replicas, random):
    """One or two replicas lose the others. Clients still reach them."""
    side = replicas[: random.choice([1, 1, 2])]
    return _cut(stage, side, set(stage.cell.addresses) - set(side))


def cut_some_links(stage, replicas, random):
    return _cut(stage, replicas[:1], replicas[1 : random.randint(2, 4)])


def _disk_fault(stage, number, fault):
    stage.may_exit.add(number)
    disks.spoil(stage.cell, number, fault)
    yield [number]
    process = stage.cell.replicas[number]
    if process.poll() is None:  # It has had nothing to write, or has not filled its disk.
        stage.stop_replicas(number)
    elif process.returncode != 1 or str(disks.data_folder(stage.cell, number)) not in (
        process.errors().splitlines()[-1]
    ):
        raise Violation(
            f'on "{fault}", replica {number} should exit 1 and name its folder; it exited '
            f"{process.returncode}:\n{process.errors()[-4000:]}"
        )
    disks.mend(stage.cell, number)
    stage.start_replicas(number)


def fail_writes(stage, replicas, _):
    return _disk_fault(stage, replicas[0], "write-error")


def fail_syncs(stage, replicas, _):
    return _disk_fault(stage, replicas[0], "sync-error")


def fill_disk(stage, replicas, random):
    return _disk_fault(stage, replicas[0], f"full {random.randrange(8000)}")


def stall_disk(stage, replicas, _):
    disks.spoil(stage.cell, replicas[0], "stall")
    yield replicas[:1]
    disks.mend(stage.cell, replicas[0])


def _holder(stage, random):
    lockers = [place for place, role in enumerate(ROLES) if role == "locker"]
    random.shuffle(lockers)
    return max(lockers, key=stage.holds_a_lock)


def _kill_client(stage, place):
    stage.stop_client(place)
    stage.start_client(place)
    yield []


def _pause_client(stage, place):
    stage.clients[place].send_signal(signal.SIGSTOP)
    yield []
    stage.clients[place].send_signal(signal.SIGCONT)


def _cut_off_client(stage, place):
    stage.cell.cut_off(stage.clients[place])
    yield []
    stage.cell.heal()


def kill_holder(stage, _, random):
    return _kill_client(stage, _holder(stage, random))


def pause_holder(stage, _, random):
    return _pause_client(stage, _holder(stage, random))


def cut_off_holder(stage, _, random):
    return _cut_off_client(stage, _holder(stage, random))


def cut_off_cached_readers(stage, *_):
    for place, role in enumerate(ROLES):
        if role == "cached-reader":
            stage.cell.cut_off(stage.clients[place])
    yield []
    stage.cell.heal()


def kill_client(stage, _, random):
    return _kill_client(stage, random.randrange(len(ROLES)))


def pause_client(stage, _, random):
    return _pause_client(stage, random.randrange(len(ROLES)))


def cut_off_client(stage, _, random):
    return _cut_off_client(stage, random.randrange(len(ROLES)))


OF_REPLICAS = [
    kill_one,
    kill_two,
    kill_all,
    stop_cleanly,
    pause,
    isolate,
    cut_some_links,
    fail_writes,
    fail_syncs,
    fill_disk,
    stall_disk,
]
OF_CLIENTS = [
    kill_holder,
    pause_holder,
    cut_off_holder,
    cut_off_cached_readers,
    kill_client,
    pause_client,
    cut_off_client,
]
