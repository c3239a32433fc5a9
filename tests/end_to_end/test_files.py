"""The commands that read, write and watch nodes."""

import base64
import fcntl
import json
import os
import re
import select

import pytest

from harness import PAWL, wait_until

MEBIBYTE = 1024 * 1024


def transact(cell, document, *options, **expected):
    result = cell.pawl("txn", "-", "--json", *options, input=json.dumps(document), **expected)
    return json.loads(result.stdout or "null")


def events(process, count):
    return [json.loads(line) for line in process.wait_for_lines(count)]


@pytest.mark.parametrize(
    "value",
    [b"", b"no newline", b"a\r\nb\n", "é\0\x7f".encode(), b"\xff\0", b"x" * MEBIBYTE],
    ids=len,
)
def test_contents_come_back_exactly(shared_cell, path, value):
    shared_cell.pawl("set", path, "-", input=value)
    assert shared_cell.pawl("get", path, text=False).stdout == value
    node = shared_cell.pawl_json("get", path)
    if b"\xff" in value:
        assert base64.b64decode(node["value_base64"]) == value and "value" not in node
    else:
        assert node["value"].encode() == value
    assert node["length"] == len(value)


def test_an_oversized_value_is_refused_and_the_old_one_stays(shared_cell, path):
    shared_cell.pawl("set", path, "old")
    with open("/dev/zero", "rb") as endless:
        assert "1MiB" in shared_cell.pawl("set", path, "-", stdin=endless, status=1).stderr
    assert shared_cell.pawl("get", path).stdout == "old"


def test_a_printed_revision_guards_the_next_write(shared_cell, path):
    first = shared_cell.pawl_json("set", path, "a", "--if-revision", 0)["revision"]
    shared_cell.pawl("set", path, "b", "--if-revision", 0, status=1)
    shared_cell.pawl("set", f"{path}-other", "moves the cell on")
    node = shared_cell.pawl_json("get", path)
    assert node["revision"] == node["instance"] == first < node["cell_revision"]

    second = shared_cell.pawl_json("set", path, "c", "--if-revision", first)["revision"]
    for stale in (first, 0):
        shared_cell.pawl("set", path, "d", "--if-revision", stale, status=1)
        shared_cell.pawl("rm", path, "--if-revision", stale, status=1)
    assert shared_cell.pawl("get", path).stdout == "c"
    shared_cell.pawl("rm", path, "--if-revision", second)
    shared_cell.pawl("set", path, "e", "--if-revision", second, status=1)
    assert shared_cell.pawl("get", path, "--at", first).stdout == "a"


def test_a_stale_sequencer_stops_every_kind_of_write(shared_cell, path):
    shared_cell.pawl("set", "-p", f"{path}/a", "x")
    inside = 'pawl set "$0" y --sequencer "$PAWL_SEQUENCER" && printf %s "$PAWL_SEQUENCER"'
    stale = shared_cell.pawl("lock", f"{path}-lock", "--", "sh", "-c", inside, f"{path}/a").stdout
    script = json.dumps({"then": [{"op": "delete", "path": f"{path}/a"}]})
    lines = ["set {}/a z", "create {}/b", "mkdir {}/c", "rm -r {}", "acl set {} --read admin"]
    for line in lines + ["txn -"]:
        shared_cell.pawl(*line.format(path).split(), "--sequencer", stale, input=script, status=1)
    assert shared_cell.pawl("ls", path).stdout == "a\n"
    assert shared_cell.pawl("get", f"{path}/a").stdout == "y"


def test_create_never_overwrites_and_sequential_names_rise(shared_cell, path):
    assert "-p" in shared_cell.pawl("create", f"{path}/a", status=1).stderr
    assert shared_cell.pawl("create", "-p", f"{path}/a", "x").stdout == f"{path}/a\n"
    shared_cell.pawl("create", f"{path}/a", "y", status=1)
    made = [shared_cell.pawl("create", "--sequential", f"{path}/").stdout[:-1] for _ in range(2)]
    assert made[0] < made[1] and len(made[0]) == len(path) + 21


def test_directories_are_made_listed_and_removed(shared_cell, path):
    shared_cell.pawl("mkdir", "-p", f"{path}/b/c", f"{path}/b")
    shared_cell.pawl("mkdir", f"{path}/b", status=1)
    for name in ("b-2", "a", "b/é"):
        shared_cell.pawl("set", f"{path}/{name}", "x")
    shared_cell.pawl("mkdir", "-p", f"{path}/a", status=1)
    assert shared_cell.pawl("ls", path).stdout == "a\nb\nb-2\n"
    assert shared_cell.pawl("tree", path).stdout == f"{path}\n  a\n  b/\n    c/\n    é\n  b-2\n"
    listed = shared_cell.pawl_json("ls", path)["nodes"]
    assert [node["name"] for node in listed] == ["a", "b", "b-2"]
    assert shared_cell.pawl_json("tree", f"{path}/b/c")["nodes"] == []
    assert "child_count         3" in shared_cell.pawl("stat", path).stdout

    assert "-r" in shared_cell.pawl("rm", path, status=1).stderr
    shared_cell.pawl("rm", "-r", path, "--if-revision", 1, status=1)
    shared_cell.pawl("rm", "-r", f"{path}/a")
    assert shared_cell.pawl_json("rm", "-r", path)["removed"] == 5
    for command in ("ls", "tree", "stat", "get", "rm"):
        assert shared_cell.pawl(command, path, status=1).stdout == ""


def test_a_tree_of_many_pages_is_listed_watched_and_removed(shared_cell, path):
    paths = [f"{path}/{folder}/{file:04}" for folder in "ab" for file in range(2500)]
    transact(shared_cell, {"then": [{"op": "create", "path": p, "parents": True} for p in paths]})
    assert shared_cell.pawl("ls", f"{path}/a").stdout.split() == [p[-4:] for p in paths[:2500]]
    watch = shared_cell.spawn_pawl("watch", "-r", "--initial", "--json", path)
    total = len(paths) + 3
    watch.wait_for_lines(total)
    assert shared_cell.pawl_json("rm", "-r", path)["removed"] == total
    seen = events(watch, 2 * total)
    assert [each["type"] for each in seen] == ["created"] * total + ["deleted"] * total
    assert {each["path"] for each in seen[:total]} == {each["path"] for each in seen[total:]}


def test_numbers_past_2_to_the_53_stay_exact(make_cell):
    cell = make_cell(replicas=1, init_options=["--first-revision", 2**53])
    revisions = [cell.pawl_json("set", "/a", "x")["revision"] for _ in range(2)]
    assert 2**53 <= revisions[0] < revisions[1] == cell.pawl_json("stat", "/a")["revision"]
    transact(cell, {"if": [{"path": "/a", "revision": revisions[1]}]})
    transact(cell, {"if": [{"path": "/a", "revision": revisions[1] + 1}]}, status=1)


def test_a_transaction_takes_one_branch_under_one_revision(shared_cell, path):
    revision = shared_cell.pawl_json("set", "-p", f"{path}/a", "1")["revision"]
    document = {
        "if": [
            {"path": f"{path}/a", "exists": True},
            {"path": f"{path}/a", "value": "1"},
            {"path": f"{path}/a", "revision": revision},
            {"path": f"{path}/b", "revision": 0},
        ],
        "then": [
            {"op": "set", "path": f"{path}/a", "value_base64": "/w=="},
            {"op": "create", "path": f"{path}/b", "value": "2"},
        ],
        "else": [{"op": "get", "path": f"{path}/b"}, {"op": "get", "path": f"{path}/c"}],
    }
    done = transact(shared_cell, document)
    written = [shared_cell.pawl_json("get", f"{path}/{name}") for name in "ab"]
    assert done["succeeded"] and {each["revision"] for each in written} == {done["revision"]}
    assert written[0]["value_base64"] == "/w=="

    again = transact(shared_cell, document, status=1)
    assert (again["succeeded"], again["failed_condition"]) == (False, 1)
    assert [each.get("value") for each in again["results"]] == ["2", None]


def test_a_transaction_that_fails_or_is_too_large_changes_nothing(shared_cell, path):
    write = {"op": "set", "path": path, "value": "x"}
    transact(shared_cell, {"then": [write, {"op": "delete", "path": f"{path}-no"}]}, status=1)
    transact(shared_cell, {"then": [write] * 10_001}, status=1)
    transact(shared_cell, {"then": [{**write, "value": "x" * MEBIBYTE}] * 5}, status=1)
    transact(shared_cell, {"then": [write]}, "--if-revision", 1, status=1)
    shared_cell.pawl("get", path, status=1)


def test_a_transaction_saved_on_windows_works(shared_cell, path):
    text = json.dumps({"then": [{"op": "create", "path": path, "value": "é"}]}, indent=2)
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert shared_cell.pawl("txn", "-", input=saved).stdout == f"{path}\n"
    assert shared_cell.pawl("get", path).stdout == "é"


@pytest.mark.parametrize(
    "text, place",
    [
        ("", "is empty"),
        ('{"then": [\n  {"op": "get",}]}', "line 2, column 16"),
        ('{"if": [], "if": []}', "duplicate"),
        ("[" * 100_000, "depth"),
        ("[]", "must be an object"),
        ('{"iff": []}', 'iff is not a key here; use "if", "then" or "else"'),
        ('{"then": {}}', "then must be a list"),
        ('{"else": [7]}', "else[0] must be an object"),
        ('{"if": [{"path": "/a"}]}', "if[0] needs exactly one"),
        ('{"if": [{"path": "/a", "revision": -1}]}', "if[0].revision"),
        ('{"if": [{"path": "/a", "exists": "no"}]}', "if[0].exists"),
        ('{"if": [{"sequencer": "x"}]}', "if[0].sequencer"),
        ('{"then": [{"op": "get", "path": "/a"}, {"op": "put"}]}', "then[1].op"),
        ('{"then": [{"op": "get", "path": "/a\\u0000b"}]}', "then[0].path"),
        ('{"then": [{"op": "set", "path": "/a"}]}', "then[0].value is missing"),
        ('{"then": [{"op": "set", "path": "/a", "value": 7}]}', "then[0].value must be a string"),
        ('{"then": [{"op": "set", "path": "/a", "value_base64": "AAAA-AAA"}]}', "base64"),
        ('{"then": [{"op": "delete", "path": "/a", "revision": 7}]}', "then[0].revision"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_transaction_names_the_place(processes, text, place):
    assert place in processes.run(PAWL, "txn", "-", input=text, status=2).stderr


def test_a_watch_starts_from_the_past_or_the_future(shared_cell, path):
    start = shared_cell.pawl_json("set", path, "1")["revision"]
    past = shared_cell.spawn_pawl("watch", path, "--from", start)
    future = shared_cell.spawn_pawl("watch", path, "--from", start + 10, "--json")
    revisions = [shared_cell.pawl_json("set", path, "a\nb")["revision"] for _ in range(11)]
    revisions.append(shared_cell.pawl_json("rm", path)["revision"])
    assert past.wait_for_lines(13) == [
        f"{start} created {path} 1",
        *(f"{revision} changed {path} a\\nb" for revision in revisions[:-1]),
        f"{revisions[-1]} deleted {path}",
    ]
    later = [revision for revision in revisions if revision >= start + 10]
    assert [each["revision"] for each in events(future, len(later))] == later


def test_a_watch_outlives_its_session_and_its_cell(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("set", "/a", "0")
    watch = cell.spawn_pawl("watch", "/a", "--initial", "--json", "--timeout", "200ms")
    watch.wait_for_lines(1)

    listed = cell.pawl_json("sessions")["sessions"]
    cell.pawl("evict", next(each["session"] for each in listed if each["pid"] == watch.pid))
    cell.pawl("set", "/a", "1")
    watch.wait_for_lines(2)

    cell.kill_all()
    late = cell.spawn_pawl("watch", "/a", "--initial", "--timeout", "200ms")
    wait_until(lambda: "still trying" in late.errors())
    cell.start_all()
    cell.pawl("set", "/a", "2")
    assert [each["value"] for each in events(watch, 3)] == ["0", "1", "2"]
    wait_until(lambda: late.output().endswith(" /a 2\n"))


def test_a_revision_that_has_left_the_history_exits_76(make_cell):
    cell = make_cell(replicas=1, settings={"history_size": "4KiB"})
    first = cell.pawl_json("set", "/a", "x")["revision"]
    for _ in range(8):
        cell.pawl("set", "/a", "x" * 1000)
    cell.pawl("get", "/a", "--at", first, status=76)
    said = cell.pawl("watch", "/a", "--from", first, status=76).stderr
    oldest = max(int(word) for word in re.findall(r"\d+", said))
    assert oldest > first
    cell.spawn_pawl("watch", "/a", "--from", oldest).wait_for_lines(1)


@pytest.mark.parametrize("command", ["mkdir", "rm"])
def test_an_outage_between_operands_is_not_reported_as_nothing_done(make_cell, command):
    cell = make_cell(replicas=1)
    paths = [f"/{number:01000}" for number in range(200)]
    if command == "rm":
        cell.pawl("mkdir", *paths)
    # Its reports are more than a pipe holds, so it cannot finish until they are read.
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 65536)
    process = cell.spawn_pawl(command, "--json", "--timeout", "2s", *paths, stdout=writing)
    wait_until(lambda: not select.select([], [writing], [], 0)[1], "a full pipe")
    os.close(writing)
    cell.kill_all()
    with open(reading, "rb") as reports:
        reports.read()
    assert process.finish() == 74
