"""`pawl once` and `pawl runs`, and the recipes of docs/use/once.md as they are printed."""

import re
import signal
import socket
import time

import pytest

from harness import ROOT, wait_until
from harness.locks import HOLD, await_grant, claims
from harness.processes import PLAIN_BUILD
from harness.raw import Connection, Session, tls_context
from harness.recipes import names, transact

QUICK = ["--lease", "2s", "--kill-after", "300ms", "--lock-delay", "600ms"]
DAY_MS = 24 * 60 * 60 * 1000


def printed(words):
    page = (ROOT / "docs" / "use" / "once.md").read_text()
    (block,) = [each for each in re.findall(r"(?ms)^```\w+\n(.*?)^```", page) if words in each]
    return block


def cron_line(words):
    """As cron would pass it to a shell."""
    line = printed(words).split(maxsplit=5)[5]
    assert not re.search(r"(?<!\\)%", line)
    return line.replace("\\%", "%")


def outcomes(cell, path):
    return [(run["key"], run["state"], run["status"]) for run in cell.pawl_json("runs", path)]


def once(cell, path, *options, **more):
    """Whether the command ran."""
    return cell.pawl("once", path, *options, "--", "echo", "ran", **more).stdout == "ran\n"


def success(key, number, began_ms=0):
    return f"key {key}\nhost old\npid 1\ntoken {number}\nbegan_ms {began_ms}\nstatus 0\n"


def test_a_key_is_tried_until_it_succeeds_and_then_skipped(ada, path):
    assert ada.pawl_json("runs", path) == []
    ada.pawl("once", path, "--key", "monday", "-c", "exit 3", status=3)
    ada.pawl("once", path, "--key", "monday", "--", "no-such-program", status=127)
    assert once(ada, path, "--key", "monday") and once(ada, path, "--key", "tuesday")
    late = ada.pawl("once", path, "--key", "monday", "--", "echo", "ran")
    assert late.stdout == "" and f"ada on {socket.gethostname()}" in late.stderr
    assert outcomes(ada, path) == [
        ("tuesday", "succeeded", 0),
        ("monday", "succeeded", 0),
        ("monday", "failed", 127),
        ("monday", "failed", 3),
    ]
    newest = ada.pawl_json("runs", path)[0]
    assert (newest["host"], newest["principal"]) == (socket.gethostname(), "ada")
    assert 0 <= newest["ended_ms"] - newest["began_ms"] < 60_000
    assert re.search(r"failed +3 +ada .* monday\n$", ada.pawl("runs", path).stdout)
    ada.pawl("rm", f"{path}/.once/keys/monday")
    assert once(ada, path, "--key", "monday")


def test_keys_that_look_like_paths_stay_apart(shared_cell, path):
    keys = ["a/b", "a%2Fb", "..", "status 0", "é" * 128]
    for expected in True, False:
        assert [once(shared_cell, path, "--key", key) for key in keys] == [expected] * len(keys)
    assert [key for key, _, _ in outcomes(shared_cell, path)] == keys[::-1]


def test_a_late_host_does_not_wait_for_another_keys_run(shared_cell, path):
    once(shared_cell, path, "--key", "old")
    await_grant(shared_cell.spawn_pawl("once", path, "--key", "new", "--", *HOLD))
    assert not once(shared_cell, path, "--key", "old", "--try")
    once(shared_cell, path, "--key", "new", "--try", status=75)
    assert outcomes(shared_cell, path)[0] == ("new", "running", None)


def test_a_gap_counts_from_when_the_last_success_began(ada, path):
    ada.pawl("once", path, "--min-gap", "1h", "--", "false", status=1)
    assert once(ada, path, "--min-gap", "1h") and not once(ada, path, "--min-gap", "1h")
    began_ms = ada.pawl_json("runs", path)[0]["began_ms"]
    for minutes, is_due in [(-59, False), (-61, True), (1, False), (600, True)]:
        ada.pawl("set", f"{path}/.once/last", success("", 1, began_ms + minutes * 60_000))
        assert once(ada, path, "--min-gap", "1h") == is_due
    assert outcomes(ada, path)[0] == (None, "succeeded", 0)


def test_a_stuck_run_is_stopped_and_fails_even_if_it_exits_0(shared_cell, path):
    line = "trap 'exit 0' TERM; sleep 120 & wait"
    options = ["--key", "k", "--stop-after", "300ms"]
    assert "--stop-after" in shared_cell.pawl("once", path, *options, "-c", line, status=124).stderr
    assert once(shared_cell, path, *options[:2])
    assert outcomes(shared_cell, path) == [("k", "succeeded", 0), ("k", "failed", 124)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_run_that_was_told_to_end_fails_even_if_it_exits_0(shared_cell, path, number):
    line = "trap 'exit 0' TERM HUP INT; sleep 120 & echo; wait"
    job = shared_cell.spawn_pawl("once", path, "--key", "k", "-c", line)
    job.wait_for_lines()
    job.send_signal(number)
    assert job.finish() == 128 + number and "will be run again" in job.errors()
    assert once(shared_cell, path, "--key", "k")
    assert outcomes(shared_cell, path) == [("k", "succeeded", 0), ("k", "failed", 128 + number)]


def test_a_signal_that_does_not_ask_a_run_to_end_leaves_it_a_success(shared_cell, path):
    line = "trap 'kill $!; exit 0' USR1; sleep 120 & echo; wait"
    job = shared_cell.spawn_pawl("once", path, "--key", "k", "-c", line)
    job.wait_for_lines()
    job.send_signal(signal.SIGUSR1)
    assert job.finish() == 0
    assert outcomes(shared_cell, path) == [("k", "succeeded", 0)]


def test_a_run_whose_pawl_is_killed_is_lost_and_the_next_starts_at_once(shared_cell, path):
    slow = ["--key", "k", "--lease", "60s", "--lock-delay", "60s"]
    await_grant(first := shared_cell.spawn_pawl("once", path, *slow, "--", *HOLD))
    first.kill()
    assert once(shared_cell, path, "--key", "k", "--wait", "30s")
    assert outcomes(shared_cell, path) == [("k", "succeeded", 0), ("k", "lost", None)]


def test_a_success_is_not_recorded_once_the_lock_has_passed_on(shared_cell, path, tmp_path):
    line = f"echo $$; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    options = ["--key", "k", "--lease", "1s", "--lock-delay", "0", "--on-doubt", "continue"]
    frozen = shared_cell.spawn_pawl("once", path, *options, "-c", line)
    frozen.wait_for_lines()
    frozen.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    assert once(shared_cell, path, "--key", "k")
    frozen.send_signal(signal.SIGCONT)
    assert frozen.finish() == 79 and "not recorded" in frozen.errors()
    assert outcomes(shared_cell, path) == [("k", "succeeded", 0), ("k", "lost", None)]


def test_a_full_quota_refuses_a_run_and_never_the_record_of_one(make_cell):
    cell = make_cell(replicas=1)
    fill = "pawl quota set admin --nodes 1 --bytes 1"
    cell.pawl("once", "/job", "--key", "k" * 256, "-c", fill)
    assert not once(cell, "/job", "--key", "next", status=1)
    assert outcomes(cell, "/job") == [("k" * 256, "succeeded", 0)]


def test_only_the_last_100_runs_are_kept_and_their_keys_outlast_them(shared_cell, path):
    once(shared_cell, path, "--key", "first")
    (first,) = names(shared_cell, f"{path}/.once/runs")
    later = [f"{path}/.once/runs/{first}-{n:02}" for n in range(99)]
    transact(shared_cell, [{"op": "create", "path": at, "value": success("x", 1)} for at in later])
    once(shared_cell, path, "--key", "last")
    assert [key for key, _, _ in outcomes(shared_cell, path)] == ["last"] + ["x"] * 99
    assert not once(shared_cell, path, "--key", "first")


def add_keys(cell, numbers):
    for start in range(0, len(numbers), 5000):
        part = numbers[start : start + 5000]
        keys = [{"path": f"/job/.once/keys/{n}", "value": success(n, n)} for n in part]
        transact(cell, [{"op": "create", "parents": True, **key} for key in keys])


def test_a_key_is_forgotten_only_when_it_is_a_day_old_and_10000_are_newer(make_cell):
    cell = make_cell(replicas=1)
    add_keys(cell, range(1, 11_001))
    with Connection(cell.addresses[1], tls_context(cell, cell.folder / "client")) as connection:
        admin = Session(connection.hello())
        for key, days in [(1, 1.1), (2, 0.9), (1000, 400), (1001, 400)]:
            then_ms = int(time.time() * 1000 - days * DAY_MS)
            admin.call("set_counters", f"/job/.once/keys/{key}", (0, 0, 0, then_ms, then_ms))
    assert once(cell, "/job", "--key", "new")
    kept = set(names(cell, "/job/.once/keys"))
    assert {str(n) for n in range(1, 11_001)} - kept == {"1", "1000"}


@pytest.mark.long
def test_a_new_key_is_refused_while_100000_are_too_new_to_forget(make_cell):
    cell = make_cell(replicas=1)
    add_keys(cell, range(1, 100_001))
    assert "too new" in cell.pawl("once", "/job", "--key", "new", "--", "true", status=1).stderr
    assert not once(cell, "/job", "--key", "1")


# Each attempt takes the next number. Only the seventh and later ones can succeed.
RACER = """
echo $PAWL_TOKEN >>attempts
case $(wc -l <attempts) in
1 | 5) exit 3 ;;
2) kill -9 $$ ;;
3) sleep 120 ;;
4 | 6) exec sleep 120 ;;
esac
until [ -e go ]; do sleep 0.02; done
"""


def test_twenty_racers_record_one_success_through_deaths_and_a_change_of_master(
    make_cell, tmp_path
):
    cell = make_cell(replicas=3)
    attempts = tmp_path / "attempts"
    attempts.touch()

    def start():
        return cell.spawn_pawl("once", "/job", "--key", "k", *QUICK, "-c", RACER, cwd=tmp_path)

    def runner(attempt):
        wait_until(lambda: len(attempts.read_text().split()) == attempt)
        (holder,) = claims(cell, "/job", "holding")
        return next(each for each in racers if each.pid == holder["pid"])

    racers = [start() for _ in range(17)]
    runner(3).terminate()
    runner(4).kill()
    runner(6).kill_tree()
    runner(7)
    cell.kill(cell.master())
    (tmp_path / "go").touch()
    for racer in racers:
        racer.finish()
    racers += [start() for _ in range(3)]
    assert sorted(each.finish() for each in racers) == [-9, -9] + [0] * 14 + [3, 3, 137, 143]
    assert sum("skipped" in each.errors() for each in racers) == 13
    runs = cell.pawl_json("runs", "/job")[::-1]
    assert [run["status"] for run in runs] == [3, 137, 143, None, 3, None, 0]
    assert [str(run["token"]) for run in runs] == attempts.read_text().split()


@pytest.mark.long
def test_a_success_is_recorded_after_an_outage_that_the_session_survives(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    line = f"echo; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    job = cell.spawn_pawl("once", "/job", "--key", "k", "--lease", "30s", "-c", line)
    job.wait_for_lines()
    cell.kill_all()
    (tmp_path / "go").touch()
    time.sleep(5)  # The outage itself: longer than two attempts to record.
    cell.start_all()
    assert job.finish() == 0
    assert outcomes(cell, "/job") == [("k", "succeeded", 0)]


@pytest.mark.parametrize("job", ["backup", "sweep"])
def test_the_cron_lines_run_their_job_on_one_of_three_hosts_in_silence(shared_cell, tmp_path, job):
    (tmp_path / job).write_text("#!/bin/sh\necho ran\n")
    (tmp_path / job).chmod(0o755)
    # Midnight must not fall between two hosts.
    (tmp_path / "date").write_text('#!/bin/sh\nexec /bin/date -d @0 "$@"\n')
    (tmp_path / "date").chmod(0o755)
    search = {"PATH": f"{tmp_path}:{shared_cell.clients.environment['PATH']}"}
    line = cron_line(f"once /cron/{job}")
    hosts = [shared_cell.spawn("sh", "-c", line, env=search) for _ in range(3)]
    said = sorted((host.finish(), host.output() + host.errors()) for host in hosts)
    assert said == [(0, ""), (0, ""), (0, "ran\n")]


def test_the_c_program_shares_its_job_with_the_command(shared_cell, tmp_path):
    (tmp_path / "job.c").write_text(printed("pawl.h"))
    includes = [f"-I{ROOT}/client/include", f"-I{ROOT}/common/api/include"]
    library = PLAIN_BUILD / "lib" / "libpawl.so.1"
    flags = ["-Wall", "-Werror", f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "job"]
    shared_cell.run("cc", *includes, tmp_path / "job.c", library, *flags)
    assert shared_cell.run(tmp_path / "job").stdout == "making the report\n"
    assert shared_cell.run(tmp_path / "job").stdout == f"{socket.gethostname()} made it\n"
    assert not once(shared_cell, "/cron/report", "--key", "2031-04")
