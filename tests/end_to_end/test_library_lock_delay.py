"""A lock whose holder dies is kept from others for a while, unless the holder asked otherwise."""

import subprocess

from harness import program, wait_until
from harness.locks import claims, start_holder, start_waiter


def test_the_library_has_the_commands_lock_delay_by_default(make_cell):
    cell = make_cell(replicas=1)
    with cell.spawn(program("hold_locks"), 1, 2000, stdin=subprocess.PIPE) as holder:
        holder.wait_for_lines()
        holder.kill_tree()
    (delay,) = wait_until(lambda: claims(cell, "/held/0", "delayed"))
    assert 0 < delay["delay_left_ms"] <= 6_200


def test_a_lock_delay_of_zero_is_none(shared_cell, path):
    holder = start_holder(shared_cell, path, "--lease", "2s", "--lock-delay", "0")
    waiter = start_waiter(shared_cell, path, command=["true"])
    holder.kill_tree()

    def has_passed_on():
        assert claims(shared_cell, path, "delayed") == []
        return waiter.poll() == 0

    wait_until(has_passed_on)
