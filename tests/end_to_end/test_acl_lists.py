"""ACL lists and logins, through the command and Python."""

import base64
import hashlib
import json

import pytest

from harness.python import load_pawl

pawl = load_pawl()
Allow, Right = pawl.Allow, pawl.Right
LOGIN = "alice:pass: word"
DIGEST = "alice:" + base64.b64encode(hashlib.sha1(LOGIN.encode()).digest()).decode()
ALICE = {"PAWL_LOGIN": LOGIN}


def test_a_list_binds_all_but_an_administrator_who_has_not_logged_in(shared_cell, ada, path):
    file = f"{path}/secret"
    ada.pawl("create", file, "v", "--allow", f"digest:{DIGEST}:cdrwa")
    lines = ["get {}", "stat {}", "set {} x", "create {}/a", "lock {} -- true", "watch {}"]
    for line in [*lines, "read {}", "acl get {}", "acl set {} --allow world:anyone:r"]:
        ada.pawl(*line.format(file).split(), status=77)
    for wrong in "alice:other", DIGEST:
        assert "to log in" in ada.pawl("get", file, env={"PAWL_LOGIN": wrong}, status=77).stderr
    assert ada.pawl("get", file, env=ALICE).stdout == "v"
    assert shared_cell.pawl("get", file).stdout == "v"
    shared_cell.pawl("get", file, env={"PAWL_LOGIN": "bob:x"}, status=77)
    listed = ada.pawl_json("ls", path)["nodes"]
    assert listed == [{"path": file, "name": "secret", "kind": "file", "denied": True}]


def test_a_list_is_shown_inherited_and_replaced(ada, path):
    top = f"{path}/top"
    ada.pawl("mkdir", top, "--allow", "auth::cdrwa", "--allow", "world:anyone:R", env=ALICE)
    ada.pawl("create", f"{top}/a", env=ALICE)
    shown = ada.pawl("acl", "get", f"{top}/a", env=ALICE).stdout.splitlines()
    assert shown[3:] == [f"allow   digest:{DIGEST}:cdrwa", "allow   world:anyone:r"]
    rows = [line.split() for line in ada.pawl("stat", top).stdout.splitlines()]
    assert rows[-2:] == [["allow", "digest:alice:x:cdrwa"], ["allow", "world:anyone:r"]]
    entries = ada.pawl_json("acl", "get", top, env=ALICE)["acl_list"]
    assert entries[1] == {"scheme": "world", "id": "anyone", "rights": "r"}
    assert ada.pawl_json("stat", top, env=ALICE)["acl_list"] == entries

    opening = "acl", "set", top, "--allow", "world:anyone:cdrwa"
    for stale in ["--if-generation", 1], ["--if-revision", 1], ["--if-revision", 0]:
        ada.pawl(*opening, *stale, env=ALICE, status=1)
    assert ada.pawl_json(*opening, "-r", env=ALICE)["changed"] == 2
    assert "acl_list" not in ada.pawl_json("acl", "get", f"{top}/a")
    closing = {"op": "set_acl_list", "path": top, "acl_list": entries, "generation": 1}
    making = {"op": "create", "path": f"{path}/b", "acl_list": entries}
    ada.pawl("txn", "-", input=json.dumps({"then": [closing, making]}))
    for closed in top, f"{path}/b":
        ada.pawl("set", closed, "x", status=77)


@pytest.mark.parametrize(
    "entry", ["sasl:alice:r", "digest:a:password:r", "ip:nowhere:r", "auth::r"]
)
def test_a_bad_entry_is_refused_and_makes_nothing(shared_cell, path, entry):
    shared_cell.pawl("create", path, "--allow", entry, status=2)
    shared_cell.pawl("stat", path, status=1)


def test_a_login_file_works_as_people_save_it_and_for_what_pawl_runs(ada, path, tmp_path):
    file = f"{path}/secret"
    ada.pawl("create", file, "v", "--allow", "auth::cdrwa", env=ALICE)
    (tmp_path / "login").write_bytes(f"\ufeffbob:other\r\n\r\n{LOGIN}\r\n".encode())
    login = {"env": {"PAWL_LOGIN_FILE": "login", "PAWL_LOGIN": "ignored"}, "cwd": tmp_path}
    elsewhere = "sh", "-c", 'cd / && pawl get "$0"', file
    assert ada.pawl("lock", file, "--", *elsewhere, **login).stdout == "v"
    ada.pawl("queue", "put", f"{file}/queue", "item", **login)
    for text, said in [("a:b\nhunter2\n", "line 2"), ("\n", "no login"), ("a:b\n" * 33, "32")]:
        (tmp_path / "login").write_text(text)
        refusal = ada.pawl("get", file, **login, status=2).stderr
        assert said in refusal and "hunter2" not in refusal
    (tmp_path / "login").unlink()
    assert "login file" in ada.pawl("get", file, **login, status=2).stderr


def test_python_logs_in_and_sets_lists(ada, path):
    with pawl.connect(ada.config, login=LOGIN) as alice, pawl.connect(ada.config) as anyone:
        assert anyone.acl_list(path) == [Allow("world", "anyone")]
        file = alice.create(f"{path}/a", "v", acl_list=[Allow("auth")])
        assert alice.acl_list(file) == [Allow("digest", DIGEST)] and alice.stat(file).has_acl_list
        for call in anyone.get, anyone.acl_list, anyone.lock:
            pytest.raises(pawl.Denied, call, file)
        wider = [Allow("auth"), Allow("world", "anyone", Right.READ | Right.CREATE)]
        alice.set_acl_list(file, wider, if_generation=0)
        pytest.raises(pawl.WrongRevision, alice.set_acl_list, file, wider, if_generation=0)
        anyone.create(f"{file}/child")
        pytest.raises(pawl.Denied, anyone.delete, f"{file}/child")
        for bad in [], [Allow("sasl", "alice")]:
            pytest.raises(pawl.BadAclList, alice.create, f"{path}/b", acl_list=bad)
        pytest.raises(pawl.BadAclList, Allow, "world", "anyone", 2**32 + 1)
        pytest.raises(pawl.OverLimit, alice.set_acl_list, file, wider * 65)


def test_recipes_use_the_login_and_pass_over_what_a_list_hides(ada, path):
    with pawl.connect(ada.config, login=LOGIN) as alice, pawl.connect(ada.config) as anyone:
        alice.create(f"{path}/group/hidden", "a", parents=True, acl_list=[Allow("auth")])
        alice.create(f"{path}/group/open", "b")
        assert alice.members(f"{path}/group") == [b"a", b"b"]
        assert anyone.members(f"{path}/group") == [b"b"]
        for value in "hidden", "open":
            alice.queue_put(f"{path}/queue", value)
        alice.set_acl_list(alice.children(f"{path}/queue/items")[0].path, [Allow("auth")])
        with anyone.queue_take(f"{path}/queue") as item:
            assert item.value == b"open"
        for value in "12":
            alice.publish(f"{path}/config", {"a": value})
        newest = max(alice.children(f"{path}/config/versions"), key=lambda node: node.revision)
        alice.set_acl_list(f"{newest.path}/a", [Allow("auth")])
        with pytest.raises(pawl.NotFound, match="may not all be read"):
            anyone.fetch(f"{path}/config")
        alice.set_acl_list(newest.path, [Allow("auth")])
        pytest.raises(pawl.Denied, anyone.fetch, f"{path}/config")
