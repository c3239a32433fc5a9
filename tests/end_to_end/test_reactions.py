"""--exec on `watch`, `members` and `leader`, and `register --health`."""

import json
import signal

import pytest

from harness import is_running, wait_until
from harness.recipes import STAY

# Prints its input, and then keeps running for as long as the file `hold` is locked.
HELD = 'mkdir running || echo overlap; echo "<$(cat)>"; flock hold true; rmdir running'


@pytest.mark.parametrize("command, node", [("watch", "/a"), ("members", "")])
def test_changes_during_a_run_make_one_more_run_on_the_latest(ada, path, tmp_path, command, node):
    holder = ada.spawn("flock", "hold", "sh", "-c", "echo; exec sleep 120", cwd=tmp_path)
    holder.wait_for_lines()
    follower = ada.spawn_pawl(command, path + node, "--exec", HELD, cwd=tmp_path)
    follower.wait_for_lines()
    for value in range(5):
        ada.pawl("set", f"{path}/a", value)
    assert follower.lines() == ["<>"]
    holder.kill_tree()
    wait_until(lambda: follower.lines()[-1] == "<4>")
    # The last changes may reach the follower only after the next run has begun.
    assert "overlap" not in follower.lines() and "<0>" not in follower.lines()


def test_watch_gives_the_exact_contents_or_the_whole_tree(ada, path, tmp_path):
    contents = b"\0\xff\n\x1b"
    ada.pawl("set", f"{path}/a", "-", input=contents)
    single = ada.spawn_pawl("watch", f"{path}/a", "--exec", "cat > state; echo", cwd=tmp_path)
    line = 'tr "\\n" ,; echo "$PAWL_REVISION"'
    tree = ada.spawn_pawl("watch", path, "--recursive", "--json", "--exec", line)
    single.wait_for_lines()
    assert (tmp_path / "state").read_bytes() == contents
    revision = ada.pawl_json("set", "-p", f"{path}/d/b", "x")["revision"]
    ada.pawl("rm", f"{path}/a")
    single.wait_for_lines(2)
    assert (tmp_path / "state").read_bytes() == b""

    def state():
        return json.loads(f"[{tree.wait_for_lines()[-1]}]")

    wait_until(
        lambda: [node["path"] for node in state()[:-1]] == [path, f"{path}/d", f"{path}/d/b"]
    )
    assert state()[-1] > revision


def test_leader_and_watch_end_on_the_latest_through_a_fail_over(make_cell):
    cell = make_cell(replicas=3)
    leader = cell.spawn_pawl("leader", "/primary", "--exec", "cat")
    watcher = cell.spawn_pawl("watch", "/motd", "--exec", "cat; echo")
    assert leader.wait_for_lines() == watcher.wait_for_lines() == [""]
    first = cell.spawn_pawl("elect", "/primary", "--as", "one", "--", *STAY)
    assert leader.wait_for_lines(2) == ["", "one"]
    cell.spawn_pawl("elect", "/primary", "--as", "two", "--", *STAY)
    cell.kill(cell.master())
    first.terminate()
    cell.pawl("set", "/motd", "hello")
    wait_until(lambda: leader.lines()[-1] == "two")
    assert watcher.wait_for_lines(2) == ["", "hello"]


def test_a_line_that_fails_is_run_again(ada, path, tmp_path):
    ada.pawl("set", f"{path}/a", "x")
    line = "[ -e failed ] || { touch failed; exit 3; }; cat"
    follower = ada.spawn_pawl("members", path, "--exec", line, cwd=tmp_path)
    assert follower.wait_for_lines() == ["x"]
    assert "--exec failed with status 3" in follower.errors()


@pytest.mark.parametrize(
    "options", [["--exec-timeout", "500ms"], pytest.param([], marks=pytest.mark.long)]
)
def test_a_hung_line_does_not_hold_the_latest_state_back(ada, path, options):
    line = "grep . || { echo hung; exec sleep 120; }"
    follower = ada.spawn_pawl("watch", f"{path}/a", "--exec", line, *options)
    follower.wait_for_lines()
    ada.pawl("set", f"{path}/a", "new")
    wait_until(lambda: follower.lines()[-1] == "new")
    assert "--exec was stopped" in follower.errors()


@pytest.mark.parametrize("line", ["echo $$", "echo $$; exec sleep 120"])
def test_sigterm_ends_the_line_and_the_follower(ada, path, line):
    follower = ada.spawn_pawl("leader", path, "--exec", line)
    pid = int(follower.wait_for_lines()[0])
    follower.terminate()
    assert follower.finish() == -signal.SIGTERM
    wait_until(lambda: not is_running(pid))


def test_a_follower_that_is_refused_runs_nothing(ada, path):
    for command in "watch", "members", "leader":
        assert ada.pawl(command, "/elsewhere", "--exec", "echo ran", status=77).stdout == ""
        ada.pawl(command, path, "--exec", "", status=2)
    ada.pawl("watch", path, "--exec", "true", "--from", 1, status=2)


@pytest.mark.parametrize("ready", [[], ["--ready", "true"]])
def test_a_value_is_listed_only_while_it_is_healthy(ada, path, tmp_path, ready):
    health = ["--health", "echo >> probes; test -e well", "--probe-every", "30ms", *ready]
    member = ada.spawn_pawl("register", path, "a", *health, "--", *STAY, cwd=tmp_path)
    wait_until(lambda: (tmp_path / "probes").exists() and (tmp_path / "probes").stat().st_size > 1)
    follower = ada.spawn_pawl("members", path, "--exec", "xargs")
    assert follower.wait_for_lines() == [""]
    for count, change in enumerate([(tmp_path / "well").touch, (tmp_path / "well").unlink] * 2):
        change()
        follower.wait_for_lines(count + 2)
    assert follower.lines() == ["", "a", "", "a", ""]
    member.terminate()
    assert member.finish() == 128 + signal.SIGTERM


@pytest.mark.long
def test_a_health_check_that_never_passes_is_reported(ada, path):
    member = ada.spawn_pawl("register", path, "a", "--health", "no-such-program", "--", *STAY)
    wait_until(lambda: f"a is not listed in {path} yet: --health" in member.errors())
