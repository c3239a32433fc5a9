"""What signals do to the commands that run another, or wait."""

import contextlib
import os
import shlex
import signal
import sys

import psutil
import pytest

from harness import PAWL, is_running, wait_until
from harness.locks import claims, needs_namespaces, start_holder, start_waiter
from harness.recipes import session_of, write_folder

STAY = "echo started; exec sleep 120"
DEAF = ["sh", "-c", "trap '' TERM INT; echo $$; exec sleep 120"]


@pytest.fixture
def wrap(shared_cell, path, tmp_path):
    """Gives the arguments that have a command run a line of shell."""

    def arguments(verb, line):
        if verb == "fetch":
            shared_cell.pawl("publish", path, write_folder(tmp_path / "files", {"a": b"1"}))
            return ["fetch", path, tmp_path / "live", "--follow", "--exec", line]
        if verb == "queue take":
            shared_cell.pawl("queue", "put", path, "item")
        more = {"elect": ["--as", "me"], "register": ["me"]}.get(verb, [])
        return [*verb.split(), path, *more, "--", "sh", "-c", line]

    return arguments


WRAPPERS = ["lock", "elect", "register", "queue take", "fetch"]


@contextlib.contextmanager
def script_on_terminal(cell, *arguments):
    """Runs pawl as the first step of a bash script, and gives that and a way to type Ctrl-C."""
    master, slave = os.openpty()
    step = shlex.join(map(str, [PAWL, *arguments]))
    # A session's leader adopts the first terminal that it opens.
    opener = 'exec env --default-signal bash -c "$1" <>"$0"'
    script = cell.spawn("sh", "-c", opener, os.ttyname(slave), f'{step}; echo "went on: $?"')
    try:
        yield script, lambda: os.write(master, b"\x03")
    finally:
        os.close(master)
        os.close(slave)


@pytest.mark.parametrize("verb", WRAPPERS)
def test_control_c_stops_the_calling_script(shared_cell, wrap, verb):
    with script_on_terminal(shared_cell, *wrap(verb, STAY)) as (script, control_c):
        wait_until(lambda: "started" in script.output())
        (pawl,) = psutil.Process(script.pid).children()
        wait_until(lambda: session_of(shared_cell, pawl))
        control_c()
        assert script.finish() == -signal.SIGINT
    assert verb == "fetch" or not session_of(shared_cell, pawl)


@pytest.mark.parametrize(
    "line, options",
    [
        ("trap 'exit 130' INT; sleep 120 & echo started; wait", ["--kill-after", "0"]),
        ("sleep 120 & echo started", []),
        ("echo started", ["--hold", "5s"]),
    ],
)
def test_control_c_stops_the_script_whatever_pawl_is_waiting_for(shared_cell, path, line, options):
    arguments = ["lock", path, *options, "--", "sh", "-c", line]
    with script_on_terminal(shared_cell, *arguments) as (script, control_c):
        script.wait_for_lines()
        control_c()
        assert script.finish() == -signal.SIGINT


def test_a_command_that_handles_control_c_keeps_its_status(shared_cell, path):
    line = "trap 'kill $!; exit 3' INT; sleep 120 & echo started; wait"
    with script_on_terminal(shared_cell, "lock", path, "--", "sh", "-c", line) as (
        script,
        control_c,
    ):
        script.wait_for_lines()
        control_c()
        assert (script.finish(), script.lines()[1:]) == (0, ["went on: 3"])


def test_a_handled_control_c_keeps_its_status_even_if_pawl_reads_it_late(shared_cell, path):
    line = "trap 'exit 3' INT; sleep 120 & echo $$; wait"
    arguments = ["lock", path, "--lease", "30s", "--kill-after", "0", "--", "sh", "-c", line]
    with script_on_terminal(shared_cell, *arguments) as (script, control_c):
        script.wait_for_lines()
        (pawl,) = psutil.Process(script.pid).children()
        pawl.suspend()
        wait_until(lambda: pawl.status() == psutil.STATUS_STOPPED)
        control_c()
        wait_until(lambda: not psutil.pid_exists(int(script.lines()[0])))
        pawl.resume()
        assert (script.finish(), script.lines()[1:]) == (0, ["went on: 3"])


def test_a_control_c_from_before_the_command_starts_is_not_lost(shared_cell, path):
    # The signal waits, blocked, through pawl's start. Nothing else reads it before the fork.
    master, slave = os.openpty()
    line = (
        "import os, signal, sys, time\n"
        "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})\n"
        f"os.open({os.ttyname(slave)!r}, os.O_RDWR)\n"
        "print('waiting', flush=True)\n"
        "while not signal.sigpending(): time.sleep(0.01)\n"
        "os.execv(sys.argv[1], sys.argv[1:])\n"
    )
    pawl = shared_cell.spawn(sys.executable, "-c", line, PAWL, "register", path, "me", "--", "id")
    pawl.wait_for_lines()
    os.write(master, b"\x03")
    assert (pawl.finish(), pawl.lines()) == (130, ["waiting"])
    os.close(master)
    os.close(slave)


def start_first_process(cell, *arguments):
    """Returns `unshare`, which passes the status on, and pawl as process 1 under it."""
    outer = cell.spawn(
        "unshare", "-pf", "--mount-proc", "env", "--default-signal", PAWL, *arguments
    )
    (first,) = wait_until(psutil.Process(outer.pid).children)
    wait_until(lambda: any(each.num_threads() > 1 for each in [first, *first.children()]))
    return outer, first


@needs_namespaces
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize(
    "words", ["watch", "wait", "leader --follow", "members --follow", "queue take"]
)
def test_a_waiting_command_ends_on_a_signal_as_the_first_process(shared_cell, path, words, how):
    outer, first = start_first_process(shared_cell, *words.split(), path)
    first.send_signal(how)
    assert outer.finish() == 128 + how


@needs_namespaces
def test_the_first_process_reaps_orphans_and_gives_the_commands_status(shared_cell, path):
    outer, first = start_first_process(
        shared_cell, "lock", path, "--", "sh", "-c", "trap 'exit 7' TERM; sleep 120 & echo; wait"
    )
    outer.wait_for_lines()
    shared_cell.run("nsenter", "-p", "-t", first.pid, "sh", "-c", "sleep 121 <&- >&- 2>&- &")
    (orphan,) = wait_until(lambda: [each for each in first.children() if each.name() == "sleep"])
    orphan.kill()
    wait_until(lambda: not psutil.pid_exists(orphan.pid))
    first.terminate()
    assert outer.finish() == 7


@pytest.mark.parametrize(
    "line, how, status",
    [
        ("echo $$", signal.SIGTERM, -signal.SIGTERM),
        ("echo $$", signal.SIGKILL, -signal.SIGKILL),
        ("echo $$; exec sleep 120", signal.SIGTERM, 143),
        ("echo $$; exec sleep 120", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_a_signal_ends_pawl_and_the_hold_runs_on(shared_cell, path, line, how, status):
    options = ["--hold", "1h", "--lease", "2s", "--lock-delay", "0"]
    holder = shared_cell.spawn_pawl("lock", path, *options, "--", "sh", "-c", line)
    holder.wait_for_lines()
    if "sleep" not in line:
        children = psutil.Process(holder.pid).children
        wait_until(lambda: [each.name() for each in children()] == ["lock-keeper"])
    session = session_of(shared_cell, holder)
    holder.send_signal(how)
    assert holder.finish() == status
    shared_cell.pawl("lock", path, "--wait", "2500ms", "--", "true", status=75)
    shared_cell.pawl("evict", session)
    shared_cell.pawl("lock", path, "--", "true")


def test_a_hold_that_outlasts_pawl_ends_with_a_release(shared_cell, path):
    options = ["--hold", "2s", "--lease", "60s", "--lock-delay", "60s"]
    holder = start_holder(shared_cell, path, *options)
    holder.terminate()
    assert holder.finish() == 143
    shared_cell.pawl("lock", path, "--wait", "30s", "--", "true")


@pytest.mark.parametrize(
    "verb, how",
    [
        ("elect", signal.SIGTERM),
        ("elect", signal.SIGINT),
        ("lock", signal.SIGTERM),
        ("queue take", signal.SIGTERM),
    ],
)
def test_a_command_that_was_told_to_stop_is_killed(shared_cell, wrap, verb, how):
    arguments = wrap(verb, DEAF[2])
    arguments[arguments.index("--") : arguments.index("--")] = ["--kill-after", "200ms"]
    holder = shared_cell.spawn("env", "--default-signal", PAWL, *arguments)
    pid = int(holder.wait_for_lines()[0])
    holder.send_signal(how)
    assert holder.finish() == (137 if how == signal.SIGTERM else -how)
    assert not is_running(pid)


def await_vacancy(cell, path):
    wait_until(lambda: cell.pawl("leader", path, status=None).returncode == 1)


def test_a_leader_that_is_stopping_keeps_the_lock_and_is_not_published(shared_cell, path):
    options = ["--as", "me", "--kill-after", "50s"]
    leader = shared_cell.spawn_pawl("elect", path, *options, "--", *DEAF)
    pid = int(leader.wait_for_lines()[0])
    follower = shared_cell.spawn_pawl("leader", path, "--follow")
    follower.wait_for_lines()
    start_waiter(shared_cell, path)
    leader.terminate()
    await_vacancy(shared_cell, path)
    assert follower.wait_for_lines(2) == ["me", ""]
    assert is_running(pid)
    assert len(claims(shared_cell, path, "waiting")) == 1
    os.kill(pid, signal.SIGKILL)
    assert leader.finish() == 137


@pytest.mark.parametrize("victim", ["command", "pawl"])
def test_a_leader_that_has_gone_is_not_published_during_its_hold(shared_cell, path, victim):
    options = ["--as", "me", "--hold", "1h", "--kill-after", "0", "--lock-delay", "0"]
    leader = shared_cell.spawn_pawl("elect", path, *options, "--lease", "60s", "--", *DEAF)
    pid = int(leader.wait_for_lines()[0])
    session = session_of(shared_cell, leader)
    os.kill(pid if victim == "command" else leader.pid, signal.SIGKILL)
    await_vacancy(shared_cell, path)
    shared_cell.pawl("lock", path, "--try", "--", "true", status=75)
    shared_cell.pawl("evict", session)


def test_a_hang_up_does_not_stop_a_leader(shared_cell, path):
    line = "trap 'echo reloaded' HUP; echo started; while :; do sleep 0.05; done"
    options = ["--as", "me", "--kill-after", "0"]
    leader = shared_cell.spawn_pawl("elect", path, *options, "--", "sh", "-c", line)
    for count in (1, 2):
        leader.wait_for_lines(count)
        leader.send_signal(signal.SIGHUP)
    leader.wait_for_lines(3)
    assert shared_cell.pawl("leader", path).stdout == "me\n"


@pytest.mark.parametrize("verb", WRAPPERS)
def test_a_command_finds_its_wrappers_cell_from_any_folder(shared_cell, wrap, verb):
    config = shared_cell.clients.environment["PAWL_CONFIG"]
    folder, name = os.path.split(config)
    arguments = wrap(verb, "cd / && pawl stat / >/dev/null; echo status $?")
    arguments.insert(len(verb.split()), f"--config={name}")
    wrapper = shared_cell.spawn_pawl(*arguments, cwd=folder, env={"PAWL_CONFIG": "/no/such/file"})
    wait_until(lambda: "status" in wrapper.output())
    assert "status 0" in wrapper.output()


def test_a_probe_finds_the_cell_of_a_relative_variable(shared_cell, path):
    folder, name = os.path.split(shared_cell.clients.environment["PAWL_CONFIG"])
    options = ["--as", "me", "--ready", "cd / && pawl stat /", "--ready-within", "10s"]
    command = ["sh", "-c", f"pawl leader {path} --follow | grep -m1 me"]
    where = {"cwd": folder, "env": {"PAWL_CONFIG": name}}
    assert shared_cell.pawl("elect", path, *options, "--", *command, **where).stdout == "me\n"
