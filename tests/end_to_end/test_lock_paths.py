"""What is stored on the path of a lock outlasts the lock."""

import pytest


def test_a_counter_under_its_own_lock_counts(shared_cell, path):
    step = 'n=$(pawl get "$0"); pawl set "$0" $((n + 1))'
    for _ in range(3):
        shared_cell.pawl("lock", path, "--", "sh", "-c", step, path)
    assert shared_cell.pawl("get", path).stdout == "3"


@pytest.mark.parametrize(
    "line",
    [
        'pawl mkdir "$0"',
        'pawl mkdir -p "$0"',
        'pawl acl set "$0" --read admin',
        'pawl set "$0/child" v && pawl rm "$0/child"',
        'pawl queue put "$0" item',
    ],
)
def test_the_path_stays_after(shared_cell, path, line):
    shared_cell.pawl("lock", f"{path}/a/b", "--", "sh", "-c", line, f"{path}/a")
    for kept in path, f"{path}/a":
        assert shared_cell.pawl_json("stat", kept)["lifetime"] == "permanent"
    shared_cell.pawl("stat", f"{path}/a/b", status=1)


def test_locks_and_elections_leave_nothing_behind(shared_cell, path):
    shared_cell.pawl("lock", f"{path}/orders/17", "--", "true")
    shared_cell.pawl("elect", f"{path}/leader", "--as", "me", "--ready", "true", "--", "true")
    shared_cell.pawl("stat", path, status=1)
