"""`pawl fetch --check`, what hosts report, `pawl versions` and `pawl publish --wait`."""

import itertools
import os
import socket

import pytest

from harness import wait_until
from harness.principals import config_of, issue
from harness.recipes import names, read_folder, write_folder


@pytest.fixture
def publish(shared_cell, path, tmp_path):
    """Publishes one file with those contents."""
    numbers = itertools.count()

    def run(contents, *options, status=0):
        folder = write_folder(tmp_path / f"set-{next(numbers)}", {"a": contents.encode()})
        return shared_cell.pawl("publish", path, folder, *options, status=status)

    return run


@pytest.fixture
def fetch(shared_cell, path, tmp_path):
    return lambda *options, to="live", status=0: shared_cell.pawl(
        "fetch", path, to, *options, cwd=tmp_path, status=status
    )


@pytest.fixture
def versions(shared_cell, path):
    return lambda: shared_cell.pawl_json("versions", path)["versions"]


def test_a_version_that_fails_its_check_leaves_no_trace(publish, fetch, versions, tmp_path):
    check = 'echo "checking $PAWL_REVISION"; grep -q good a || { echo no good >&2; exit 7; }'
    good = publish("good").stdout
    assert fetch("--check", check).stdout == good
    before = sorted(os.listdir(tmp_path / ".live.pawl"))
    bad = int(publish("bad").stdout)
    refused = fetch("--check", check, "--exec", "echo reloaded", status=1)
    assert refused.stdout == "" and refused.stderr.startswith(f"checking {bad}\nno good\n")
    assert read_folder(tmp_path / "live") == {"a": b"good"}
    assert sorted(os.listdir(tmp_path / ".live.pawl")) == before
    assert versions()[0]["hosts"] == [
        {
            "host": socket.gethostname(),
            "path": str(tmp_path / "live"),
            "verdict": "refused",
            "in_place": False,
            "reason": f"--check failed with status 7: checking {bad}; no good",
        }
    ]
    assert "no good" in publish("bad", "--wait", 1, status=1).stderr
    fetch("--check", " ", status=2)
    fetch("--check", "sleep 120", "--exec-timeout", "50ms", to="first", status=1)
    assert not (tmp_path / "first").is_symlink()


def test_a_new_host_starts_with_the_newest_version_that_passes(publish, fetch, versions, tmp_path):
    _, good, bad, worse = (int(publish(each).stdout) for each in ["good 1", "good 2", "1", "2"])
    lines = "--check", "grep -q good a", "--exec", 'echo "started $PAWL_REVISION"; exit 3'
    fetch(*lines, "--at", bad, "--no-report", status=1)
    assert not (tmp_path / "live").is_symlink()
    first = fetch(*lines, status=1)
    assert first.stdout == f"{good}\nstarted {good}\n"
    assert f"starting with revision {good} instead of {worse}" in first.stderr
    assert read_folder(tmp_path / "live") == {"a": b"good 2"}
    verdicts = [[host["verdict"] for host in each["hosts"]] for each in versions()]
    assert verdicts == [["refused"], ["refused"], ["failed"], []]
    publish("good 3")
    publish("3")
    assert fetch(*lines, status=1).stdout == ""
    assert read_folder(tmp_path / "live") == {"a": b"good 2"}


def test_a_follower_that_starts_on_a_refused_version_runs_its_line_once(
    shared_cell, path, publish, fetch, tmp_path
):
    def follow():
        lines = "--check", "grep -q good a", "--exec", "cat live/a; echo"
        return shared_cell.spawn_pawl("fetch", path, "live", "--follow", *lines, cwd=tmp_path)

    good = publish("good").stdout.strip()
    publish("bad")
    new = follow()
    assert new.wait_for_lines(2) == [good, "good"]
    new.kill_tree()
    for number in range(4):
        publish(f"bad {number}")
    rebooted = follow()
    assert rebooted.wait_for_lines(2) == [good, "good"]
    publish("bad again", "--wait", 1, status=1)
    mended = publish("good again", "--wait", 1).stdout.strip()
    assert rebooted.lines() == [good, "good", mended, "good again"]


@pytest.mark.long
def test_a_refused_version_does_not_cut_short_a_slow_start(shared_cell, path, publish, tmp_path):
    good = publish("good").stdout.strip()
    publish("bad")
    lines = "--check", "grep -q good a", "--exec", "sleep 32; echo started"
    follower = shared_cell.spawn_pawl("fetch", path, tmp_path / "live", "--follow", *lines)
    wait_until(lambda: "started" in follower.lines() or "was stopped" in follower.errors())
    assert follower.lines() == [good, "started"]


@pytest.mark.long
def test_a_follower_with_a_refused_version_outlasts_an_outage(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    cell.pawl("publish", "/c", write_folder(tmp_path / "bad", {"a": b"bad"}))
    options = "--follow", "--check", "grep -q good a", "--no-report"
    follower = cell.spawn_pawl("fetch", "/c", tmp_path / "live", *options, "--timeout", "1s")
    wait_until(lambda: "is refused" in follower.errors())
    cell.kill_all()
    wait_until(lambda: follower.errors().count("is refused") == 2)
    cell.start_all()
    good = cell.pawl("publish", "/c", write_folder(tmp_path / "good", {"a": b"good"})).stdout
    assert follower.wait_for_lines() == [good.strip()]


def test_a_report_is_short_and_cannot_forge_a_line(shared_cell, path, publish, fetch, versions):
    publish("1")
    noisy = r"head -c 100000 /dev/zero | tr '\0' '\377'; printf '\033[2J\n9 took'; false"
    fetch("--check", noisy, "--as", "a\n1 took", status=1)
    (host,) = versions()[0]["hosts"]
    assert host["host"] == "a\\n1 took" and len(host["reason"]) <= 1024
    assert len(shared_cell.pawl("versions", path).stdout.splitlines()) == 2


def test_a_reader_fetches_in_silence_and_is_not_counted(
    shared_cell, path, publish, fetch, versions
):
    publish("1")
    shared_cell.pawl("acl", "grant", "reader", path, "--read-only")
    reader = config_of(issue(shared_cell, "reader"))
    assert fetch(*reader).stderr == ""
    fetch("--no-report", to="copy")
    assert versions()[0]["hosts"] == []
    late = publish("1", "--wait", 1, "--timeout", "1s", status=75).stderr
    assert "0 of 1" in late and f"{path}/hosts" in late
    shared_cell.pawl("acl", "grant", "reader", f"{path}/hosts")
    fetch(*reader)
    publish("1", "--wait", 1)
    for contents in "12":
        assert "acl grant reader" in publish(contents, *reader, status=77).stderr


def test_a_failed_reload_fails_the_publisher(publish, fetch, versions):
    publish("1")
    fetch("--exec", "exit 3", status=3)
    assert [(h["verdict"], h["in_place"]) for h in versions()[0]["hosts"]] == [("failed", True)]
    assert "--exec failed with status 3" in publish("1", "--wait", 1, status=1).stderr
    fetch()
    publish("1", "--wait", 1)


def test_a_wait_ends_when_hosts_skip_its_version(shared_cell, path, publish, fetch, tmp_path):
    folder = write_folder(tmp_path / "slow", {"a": b"1"})
    waiting = shared_cell.spawn_pawl("publish", path, folder, "--wait", 1)
    waiting.wait_for_lines()
    publish("2")
    fetch()
    assert waiting.finish() == 1 and "skipped" in waiting.errors()


def test_a_host_is_listed_under_a_version_that_has_gone_until_it_falls_silent(
    shared_cell, path, publish, fetch, versions
):
    shared_cell.pawl("versions", path, status=1)
    first = int(publish("0").stdout)
    fetch("--as", "fussy")
    fetch("--as", "dead", to="other")
    shared_cell.pawl("set", f"{path}/hosts/notes", "not a record")
    for number in range(1, 7):
        assert len(names(shared_cell, f"{path}/hosts")) == 3
        publish(str(number))
        fetch("--as", "fussy", "--check", "false", status=1)
    *kept, gone = versions()
    assert [(each["current"], len(each["hosts"])) for each in kept] == [(True, 1)] + [
        (False, 1)
    ] * 4
    assert (gone["revision"], gone["kept"]) == (first, False)
    assert [host["host"] for host in gone["hosts"]] == ["fussy"]
    last_lines = shared_cell.pawl("versions", path).stdout.splitlines()[-2:]
    assert [line.split()[:2] for line in last_lines] == [[str(first), "no"], ["has", "fussy"]]


@pytest.mark.long
def test_a_follower_checks_a_refused_version_again(shared_cell, path, publish, tmp_path):
    revision = publish("1").stdout.strip()
    options = "--follow", "--check", f"test -e {tmp_path}/mended"
    follower = shared_cell.spawn_pawl("fetch", path, tmp_path / "live", *options)
    wait_until(lambda: "is refused" in follower.errors())
    (tmp_path / "mended").touch()
    assert follower.wait_for_lines() == [revision]
