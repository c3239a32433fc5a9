"""The programs in client/examples, and the shell examples of the recipes' pages."""

import re
import signal
import subprocess

import pytest

from harness import BUILD, ROOT, wait_until
from harness.recipes import names, session_of, watch_count, write_folder

EXAMPLES = BUILD / "examples"
PAGES = ["recipes", "rollouts", "discovery", "barriers"]


@pytest.fixture
def cell(make_cell):
    return make_cell(replicas=1)


def test_the_fenced_write_writes(cell):
    assert "token" in cell.run(EXAMPLES / "fenced_write", "done").stdout
    assert cell.pawl("get", "/report").stdout == "done"


def test_the_subscriber_prints_each_version(cell, tmp_path):
    subscriber = cell.spawn(EXAMPLES / "subscriber", "/config")
    for size in (1, 2):
        folder = write_folder(tmp_path / f"set-{size}", {"a": bytes(size)})
        revision = int(cell.pawl("publish", "/config", folder).stdout)
        assert subscriber.wait_for_lines(size)[-1] == f"{revision}: a has {size} bytes"


def test_the_workers_square_each_number_once(cell):
    for number in range(6):
        cell.pawl("queue", "put", "/squares/queue", number)
    workers = [cell.spawn(EXAMPLES / "work_queue") for _ in range(2)]
    assert [worker.finish() for worker in workers] == [0, 0]
    results = [f"/squares/results/{name}" for name in names(cell, "/squares/results")]
    assert sorted(int(cell.pawl("get", each).stdout) for each in results) == [0, 1, 4, 9, 16, 25]


def test_the_watcher_misses_nothing_when_its_session_ends(shared_cell, path):
    shared_cell.pawl("mkdir", path)
    watcher = shared_cell.spawn(EXAMPLES / "watcher", path)
    wait_until(lambda: shared_cell.pawl("set", path, "x") and watcher.lines())
    watcher.send_signal(signal.SIGSTOP)
    shared_cell.pawl("evict", session_of(shared_cell, watcher))
    revision = shared_cell.pawl_json("set", f"{path}/a", "x")["revision"]
    watcher.send_signal(signal.SIGCONT)
    wait_until(lambda: watcher.lines()[-1] == f"{revision} {path}/a")
    assert len(set(watcher.lines())) == len(watcher.lines())


def test_the_event_loop_serves_its_input_and_the_cell(cell):
    loop = cell.spawn(EXAMPLES / "event_loop", "/motd", stdin=subprocess.PIPE, bufsize=0)
    wait_until(lambda: watch_count(cell))
    loop.stdin.write(b"abc")
    assert loop.wait_for_lines(1)[0].endswith(": 3 bytes")
    cell.pawl("set", "/motd", "x")
    assert loop.wait_for_lines(2)[1].endswith(": 1 bytes")
    loop.stdin.close()
    assert loop.finish() == 0


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_examples_print_what_it_says(cell, tmp_path, page):
    examples = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / f"docs/use/{page}.md").read_text())
    assert examples
    for example in examples:
        promised = re.findall(r"# prints (.*)", example)
        printed = cell.run("bash", "-ec", example, cwd=tmp_path).stdout
        assert promised and printed.split() == " ".join(promised).split(), example
