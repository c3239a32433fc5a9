"""Files with children, generations, lifetimes and reads of several nodes, through the command and
Python, as an ordinary principal."""

import json
import time

import pytest

from harness import wait_until
from harness.principals import Ordinary
from harness.python import load_pawl
from harness.waiting import PATIENCE_S

pawl = load_pawl()
Ask, Do = pawl.Ask, pawl.Do


@pytest.fixture
def s(ada):
    with pawl.connect(ada.config) as session:
        yield session


def transact(user, *operations, **expected):
    return user.pawl("txn", "-", "--json", input=json.dumps({"then": operations}), **expected)


def test_commands_treat_a_file_with_children_as_they_do_a_directory(ada, path):
    top = f"{path}/top"
    ada.pawl("set", top, "t")
    ada.pawl("ls", top, status=1)
    ada.pawl("set", f"{top}/a", "x")
    ada.pawl("mkdir", "-p", f"{top}/a/b/c", f"{top}/a")
    assert ada.pawl("ls", top).stdout == "a\n"
    assert ada.pawl("tree", top).stdout == f"{top}\n  a\n    b/\n      c/\n"
    assert ada.pawl("complete", "--", "get", f"{top}/").stdout == f"{top}/a/\n"
    assert ada.pawl("lock", f"{top}/lock", "--", "pawl", "get", top).stdout == "t"
    watcher = ada.spawn_pawl("watch", "-r", "--initial", "--json", top)
    watcher.wait_for_lines(4)
    assert "-r" in ada.pawl("rm", f"{top}/a", status=1).stderr
    assert ada.pawl_json("rm", "-r", f"{top}/a")["removed"] == 3
    seen = [json.loads(line)["path"].removeprefix(top) for line in watcher.wait_for_lines(7)]
    assert seen == ["", "/a", "/a/b", "/a/b/c", "/a/b/c", "/a/b", "/a"]
    assert ada.pawl("ls", top).stdout == ""
    assert ada.pawl_json("ls", top, "--stat")["stat"]["length"] == 1


def test_recipes_work_in_a_file_before_its_first_child_and_after_its_last(s, path):
    group, queue, config = (s.create(f"{path}/{name}", "a file") for name in "gqc")
    pytest.raises(pawl.TimedOut, s.wait, group, children=1, timeout=0)
    with s.follow_members(group) as lists:
        assert next(lists) == []
        with s.register(group, "a"):
            assert next(lists) == [b"a"]
            s.wait(group, children=1)
        assert next(lists) == []
    assert s.children(group) == []
    s.queue_put(queue, "item")
    with s.queue_take(queue) as item:
        assert item.value == b"item"
    s.publish(config, {"a": "1"})
    assert s.fetch(config).files == {"a": b"1"}

    barren = s.create(f"{path}/barren", with_session=True)
    pytest.raises(pawl.NotDirectory, s.wait, barren, children=1)
    pytest.raises(pawl.NotDirectory, s.members, barren)


def test_a_version_never_has_a_file_beneath_a_file(s, path):
    with pytest.raises(pawl.NotDirectory, match='"a" and "a/b/c"'):
        s.publish(path, {"a": "1", "a.conf": "2", "a/b/c": "3"})
    assert s.children(path) == []


def test_the_command_writes_ten_digits_null_contents_and_stats(ada, path):
    made = ada.pawl_json("create", f"{path}/n", "--sequential", "--ten-digits", "--null", "--stat")
    assert made["path"] == f"{path}/n0000000000" and made["stat"]["null"]
    assert ["null", "true"] in map(str.split, ada.pawl("stat", made["path"]).stdout.splitlines())
    assert "--null needs an empty" in ada.pawl("set", made["path"], "x", "--null", status=2).stderr
    stat = ada.pawl_json("set", made["path"], "x", "--stat")["stat"]
    assert stat["content_generation"] == 2 and "null" not in stat
    create = {"op": "create", "path": f"{path}/", "sequential": True, "ten_digits": True}
    done = transact(
        ada,
        create | {"ttl": "1h", "stat": True},
        create | {"container": True, "stat": True},
        {"op": "set", "path": made["path"], "null": True},
        {"op": "get", "path": made["path"]},
    )
    timed, container, _, got = json.loads(done.stdout)["results"]
    assert (timed["path"], timed["stat"]["ttl_ms"]) == (f"{path}/0000000001", 3_600_000)
    assert container["stat"]["lifetime"] == "container" and got["null"]
    longest = f"{path}/".ljust(1014, "n")
    ada.pawl("create", longest, "--sequential", "--ten-digits")
    transact(ada, create | {"path": longest})
    ada.pawl("create", longest + "n", "--sequential", "--ten-digits", status=2)


def test_mkdir_says_why_a_directory_that_exists_will_not_do(ada, path):
    ada.pawl("mkdir", "-p", f"{path}/d")
    refused = ada.pawl("mkdir", "-p", "--ttl", "1h", f"{path}/d", status=1)
    assert "only a new directory takes --ttl" in refused.stderr
    assert ada.pawl_json("stat", f"{path}/d")["lifetime"] == "permanent"


def test_a_stale_generation_stops_a_command_and_a_check_sees_earlier_operations(ada, path):
    file = f"{path}/a"
    ada.pawl("set", file, "x", "--if-generation", 0, status=1)
    ada.pawl("create", file, "1")
    ada.pawl("create", f"{file}/child")
    ada.pawl("set", file, "2", "--if-generation", 1)
    for stale in 0, 1:
        ada.pawl("set", file, "x", "--if-generation", stale, status=1)
        ada.pawl("rm", "-r", file, "--if-generation", stale, status=1)
    assert ada.pawl("ls", file).stdout == "child\n"
    write = {"op": "set", "path": file, "value": "3", "generation": 2}
    transact(ada, write, {"op": "check", "path": file, "generation": 2}, status=1)
    transact(ada, write, {"op": "check", "path": f"{path}/absent"}, status=1)
    transact(ada, {"op": "delete", "path": f"{file}/child", "generation": 0}, status=1)
    assert ada.pawl("get", file).stdout == "2"
    transact(ada, write, {"op": "check", "path": file, "generation": 3})
    ada.pawl("rm", "-r", file, "--if-generation", 3)


@pytest.mark.parametrize(
    "keys, said",
    [
        ({"ttl": 30}, "then[0].ttl must be a string"),
        ({"ttl": "0s"}, "then[0].ttl must be a duration"),
        ({"ttl": "1s", "container": True}, "has both"),
        ({"generation": 1}, "then[0].generation is not a key"),
        ({"acl_list": []}, "then[0].acl_list must be a list with an entry"),
        ({"acl_list": ["world:anyone:r"]}, "acl_list[0] must be an object"),
        ({"acl_list": [{"scheme": "auth", "rights": "x"}]}, "acl_list[0].rights must be letters"),
        ({"acl_list": [{"scheme": "ip", "id": "::\0/9", "rights": "r"}]}, "id has a zero byte"),
    ],
)
def test_a_faulty_operation_is_named(shared_cell, path, keys, said):
    assert said in transact(shared_cell, {"op": "create", "path": path} | keys, status=2).stderr


def test_python_guards_by_generation_and_gets_stats(s, path):
    file = s.create(f"{path}/n", sequential=True, ten_digits=True, null=True)
    assert file == f"{path}/n0000000000" and s.stat(file).is_null
    assert s.children(file, with_stat=True).stat == s.stat(file)
    s.set(file, "2", if_generation=1)
    for stale in 0, 1:
        pytest.raises(pawl.WrongRevision, s.set, file, "x", if_generation=stale)
        pytest.raises(pawl.WrongRevision, s.delete, file, if_generation=stale)
    write = Do.set(file, "3", with_stat=True)
    with pytest.raises(pawl.WrongRevision) as refusal:
        s.transact(then=[write, Do.check(file, if_generation=2)])
    assert refusal.value.detail == 2
    done = s.transact(then=[write, Do.check(file, if_generation=3)])
    assert done.nodes[0].stat == s.stat(file) and not s.stat(file).is_null
    s.transact(then=[Do.delete(file, if_generation=3)])
    for wrong in {"ttl": 0}, {"ttl": float("nan")}, {"ttl": 1, "container": True}:
        pytest.raises(pawl.Invalid, s.create, file, **wrong)
    pytest.raises(pawl.Invalid, s.set, file, "x", if_generation=2**64)


def test_containers_and_timed_nodes_go_only_once_they_are_childless(ada, s, path):
    ada.pawl("mkdir", "--container", f"{path}/unused", f"{path}/used")
    ada.pawl("mkdir", "-p", "--container", f"{path}/used", status=1)
    kept = f"{path}/kept"
    s.transact(then=[Do.create(kept, ttl=0.001), Do.create(f"{kept}/child", container=True)])
    s.create(f"{path}/used/brief", ttl=0.05)
    ada.pawl("wait", f"{path}/used", "--absent")
    lifetimes = [node.stat.lifetime for node in s.children(path)]
    assert lifetimes == [pawl.Lifetime.WITH_TTL, pawl.Lifetime.CONTAINER]
    s.delete(f"{kept}/child")
    s.wait(kept, absent=True, timeout=PATIENCE_S)


def test_a_time_to_live_runs_on_through_a_change_of_master(make_cell):
    cell = make_cell(replicas=3)
    ada, master = Ordinary(cell, "ada", "/app"), cell.master()
    ada.pawl("create", "--ttl", "1h", "/app/long")
    made = ada.pawl_json("create", "--ttl", "4s", "/app/short")["revision"]
    cell.kill(master)
    with pawl.connect(ada.config) as s, s.watch("/app/short", start=made + 1) as changes:
        due_ms = s.stat("/app/short", at=made).modified_ms + 4000
        assert changes.next(PATIENCE_S).type == pawl.ChangeType.DELETED
        assert time.time() * 1000 >= due_ms
    cell.start(master)
    assert ada.pawl_json("stat", "/app/long")["ttl_ms"] == 3_600_000
    wait_until(lambda: cell.pawl("cell", "verify", status=None).returncode == 0)


def test_several_things_are_read_at_one_revision(ada, s, path):
    a, b, absent = f"{path}/a", f"{path}/a/b", f"{path}/absent"
    made = s.transact(then=[Do.create(a, "1\n"), Do.create(b, with_session=True)]).revision
    asks = Ask.get(a), Ask.stat(b), Ask.names(path), Ask.count(path), Ask.owned(path)
    answers = s.read(*asks, Ask.get(absent), Ask.get("/pawl/acl/admin"))
    assert answers[0].value == b"1\n" and answers.cell_revision >= made
    assert answers[1:5] == [s.stat(b), ["a"], 2, [b]]
    assert [type(answer) for answer in answers[5:]] == [pawl.NotFound, pawl.Denied]
    assert s.read() == []

    partial = ada.pawl("read", a, absent, b, status=1)
    assert partial.stdout == f"{a} 1\\n\n{b}\n" and absent in partial.stderr
    assert ada.pawl("read", "--children", path, a, b).stdout == f"{a}\n{b}\n"
    assert ada.pawl("read", "--count", path, b).stdout == f"{path} 2\n{b} 0\n"
    nodes = ada.pawl_json("read", a, "/pawl/acl/admin", status=77)["nodes"]
    assert (nodes[0]["value"], nodes[0]["revision"], nodes[1]["error"]) == ("1\n", made, "denied")
    assert '"pawl stat" on it says why' in ada.pawl("read", "/pawl/acl/admin", status=77).stderr
    assert ada.pawl_json("read", "--children", path)["nodes"][0]["children"] == ["a"]
