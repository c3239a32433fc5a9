"""The C recipes write only for a session that still has its locks."""

import subprocess

import pytest

from harness import program


@pytest.mark.parametrize(
    "style, statuses",
    [
        ("connected", ["session_evicted"] * 2),
        ("told", ["session_evicted"] * 4 + ["ok", "session_expired"]),
    ],
)
def test_an_agent_writes_nothing_for_a_former_holder(make_cell, style, statuses):
    cell = make_cell(replicas=1)
    holder = cell.spawn(program("former_holder"), style, stdin=subprocess.PIPE)
    cell.pawl("evict", holder.wait_for_lines()[0])
    holder.stdin.close()
    assert (holder.finish(), holder.lines()[1:]) == (0, statuses)
    assert cell.pawl("queue", "take", "/queue", "--try").stdout == "a"
    cell.pawl("queue", "take", "/queue", "--try", status=75)
    cell.pawl("stat", "/config", status=1)
