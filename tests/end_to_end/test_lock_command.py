"""A command under `pawl lock` behaves as if it had been run directly."""

import os
import signal
import time

import pytest

from harness import PAWL, is_running, wait_until
from harness.locks import HOLD, await_grant, claims, start_holder, start_waiter


@pytest.mark.parametrize(
    "script, status", [("exit 0", 0), ("exit 1", 1), ("exit 7", 7), ("kill -9 $$", 137)]
)
def test_the_status_is_the_commands_and_pawl_is_silent(shared_cell, path, script, status):
    result = shared_cell.pawl("lock", path, "--", "sh", "-c", script, status=status)
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize(
    "line, cause", [(b"#!/bin/sh\r\n", "CRLF"), (b"#!/no/such/sh -e\n", '"#!/no/such/sh -e"')]
)
def test_a_script_that_exists_is_not_called_missing(shared_cell, path, tmp_path, line, cause):
    (tmp_path / "job").write_bytes(line)
    (tmp_path / "job").chmod(0o755)
    searched = {"PATH": f"/usr/bin:{tmp_path}"}
    for name in tmp_path / "job", "job":
        assert cause in shared_cell.pawl("lock", path, "--", name, env=searched, status=127).stderr


def test_a_command_that_cannot_start_is_named(shared_cell, path, tmp_path):
    missing = shared_cell.pawl("lock", path, "--", "no-such-\x1b[2J", status=127)
    assert "no-such-" in missing.stderr and "\x1b" not in missing.stderr
    (tmp_path / "text").touch()
    refused = shared_cell.pawl("lock", path, "--", tmp_path / "text", status=126)
    assert "Permission denied" in refused.stderr
    shared_cell.pawl("stat", path, status=1)


def test_arguments_input_and_descriptors_reach_the_command_untouched(shared_cell, path):
    words = ["a b", "$HOME;", "*", "--try", "--", "", "\n"]
    result = shared_cell.pawl("lock", path, "--", "printf", "%s|", *words)
    assert result.stdout == "|".join(words) + "|"
    assert shared_cell.pawl("lock", path, "--", "cat", input="fed\n").stdout == "fed\n"
    listed = shared_cell.run("sh", "-c", f"pawl lock {path} -- sh -c 'ls /proc/$$/fd' 7</dev/null")
    assert listed.stdout.split() == ["0", "1", "2", "7"]


@pytest.mark.parametrize("setting", ["--default-signal", "--ignore-signal=HUP,CHLD,PIPE"])
def test_the_command_inherits_the_signal_state_that_pawl_was_given(shared_cell, path, setting):
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    direct = shared_cell.run("env", setting, *show)
    assert shared_cell.run("env", setting, PAWL, "lock", path, "--", *show).stdout == direct.stdout


def test_the_sequencer_is_valid_only_while_the_command_runs(shared_cell, path):
    holder = start_holder(shared_cell, path)
    shared_cell.pawl("check", holder.sequencer)
    assert [claim["token"] for claim in claims(shared_cell, path)] == [holder.token]
    holder.terminate()
    assert holder.finish() == 143
    shared_cell.pawl("check", holder.sequencer, status=1)
    assert start_holder(shared_cell, path).token > holder.token


def test_the_token_is_that_of_the_first_path_named(shared_cell, path):
    holder = await_grant(shared_cell.spawn_pawl("lock", f"{path}/z", f"{path}/a", "--", *HOLD))
    tokens = {claim["path"]: claim["token"] for claim in claims(shared_cell, path)}
    assert tokens[f"{path}/a"] < tokens[f"{path}/z"] == holder.token


def test_a_lock_is_independent_of_its_parents(shared_cell, path):
    start_holder(shared_cell, f"{path}/a")
    shared_cell.pawl("lock", path, "--try", "--", "true")


def test_an_existing_file_can_be_locked_and_keeps_its_contents(shared_cell, path):
    shared_cell.pawl("set", path, "kept")
    shared_cell.pawl("lock", path, "--", "true")
    assert shared_cell.pawl("get", path).stdout == "kept"


def test_a_busy_lock_names_its_holder_and_leaves_no_waiter(shared_cell, path):
    holder = start_holder(shared_cell, path, "--label", "nightly")
    busy = shared_cell.pawl("lock", path, "--try", "--", "echo", "ran", status=75)
    assert f"pid {holder.pid}" in busy.stderr and "nightly" in busy.stderr and busy.stdout == ""
    began = time.monotonic()
    assert shared_cell.pawl("lock", path, "--wait", "1s", "--", "id", status=75).stdout == ""
    assert time.monotonic() - began >= 1
    quiet = shared_cell.pawl("lock", path, "--try", "--busy-exit", "0", "--", "echo", "ran")
    assert (quiet.stdout, quiet.stderr) == ("", "")
    assert claims(shared_cell, path, "waiting") == []


@pytest.mark.parametrize("limit", [["--try"], ["--wait", "1s"], ["--try", "--busy-exit", "0"]])
def test_a_limited_wait_for_a_cell_that_is_down_exits_69(make_cell, limit):
    down = make_cell(start=False, replicas=1)
    assert down.pawl("lock", "/a", *limit, "--timeout", "1s", "--", "id", status=69).stdout == ""


def test_a_signalled_waiter_leaves_the_queue_at_once(shared_cell, path):
    start_holder(shared_cell, path)
    waiter = start_waiter(shared_cell, path, "--lease", "60s")
    waiter.terminate()
    assert waiter.finish() == -signal.SIGTERM
    assert claims(shared_cell, path, "waiting") == []
    assert waiter.output() + waiter.errors() == ""


def test_a_waiter_under_nohup_ignores_a_hang_up(shared_cell, path):
    holder = start_holder(shared_cell, path)
    waiter = shared_cell.spawn("nohup", PAWL, "lock", path, "--", "true")
    wait_until(lambda: claims(shared_cell, path, "waiting"))
    waiter.send_signal(signal.SIGHUP)
    holder.terminate()
    assert waiter.finish() == 0


def start_daemon(cell, path, *options):
    process = cell.spawn_pawl("lock", path, *options, "--", "sh", "-c", "sleep 600 & echo $! $$")
    daemon, shell = map(int, process.wait_for_lines()[0].split())
    wait_until(lambda: not is_running(shell))
    return process, daemon


def test_the_lock_is_held_until_the_last_descendant_has_gone(shared_cell, path):
    holder, daemon = start_daemon(shared_cell, path)
    shared_cell.pawl("lock", path, "--try", "--", "true", status=75)
    os.kill(daemon, signal.SIGKILL)
    assert holder.finish() == 0
    shared_cell.pawl("lock", path, "--try", "--", "true")


def test_leave_daemons_releases_when_the_command_exits(shared_cell, path):
    holder, daemon = start_daemon(shared_cell, path, "--leave-daemons")
    assert holder.finish() == 0
    shared_cell.pawl("lock", path, "--try", "--", "true")
    assert is_running(daemon)


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ("lock /a --try --wait 1s", "--wait"),
        ("lock /a --shared --limit 2", "--limit"),
        ("lock /a --busy-exit 0", "--busy-exit"),
        ("lock /a --try --busy-exit 256", "--busy-exit"),
        ("lock /a -c id", "one of them"),
        ("lock /a --stop-signal QUITE", "QUITE"),
        ("lock /a --stop-signal STOP", "does not end"),
        ("lock /a --stop-signal TTOU", "does not end"),
        ("elect /a --as me --eligible=", "--eligible is empty"),
        ("once /a", "--key or --min-gap"),
        ("once /a --key k --min-gap 1h", "--key or --min-gap"),
        ("once /a --key=", "key is empty"),
        ("once /a --key a\x1bb", "printable"),
        (f"once /a --key {'k' * 257}", "256 bytes"),
        ("lock /a --limit 0", "--limit"),
        ("lock /a --lease 61s", "--lease"),
        ("lock /a --lock-delay 61s", "--lock-delay"),
        ("lock /a --on-doubt maybe", "--on-doubt"),
        ("lock /a /b /a", "/a"),
        ("lock a", "/"),
        ("elect /a", "--as"),
        ("elect /a --as x --shared", "--shared"),
        ("elect /a --as x --ready=", "--ready"),
        ("elect /a --as x --health-failures 2", "--health"),
    ],
)
def test_wrong_flags_are_refused_with_the_reason(processes, arguments, reason):
    result = processes.run(PAWL, *arguments.split(), "--", "echo", "ran", status=2)
    assert reason in result.stderr and "client.conf" not in result.stderr and result.stdout == ""


def test_flocks_short_options_work(shared_cell, path):
    assert shared_cell.pawl("lock", path, "-c", "echo a | tr a b; exit 3", status=3).stdout == "b\n"
    start_holder(shared_cell, path, "-s")
    shared_cell.pawl("lock", "-sn", path, "-c", "true")
    shared_cell.pawl("lock", "-n", path, "-c", "true", status=75)
    shared_cell.pawl("lock", "-w", "0.1", "-E", "9", path, "--", "true", status=9)
