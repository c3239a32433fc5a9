"""Making cells and credentials, and the commands that operate a cell."""

import json
import os
import shutil
import signal
import socket
import stat

import psutil
import pytest

from harness import PAWL, is_running, wait_until


def files_under(folder):
    return {str(file): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def issue(cell, name, *options):
    """Returns the options with which a command acts as that principal."""
    folder = cell.folder.parent / f"{name}-{len(os.listdir(cell.folder.parent))}"
    cell.pawl("cert", "issue", name, "--ca", cell.folder / "ca", "--out", folder, *options)
    return "--config", folder / "client.conf"


def test_each_folder_that_init_makes_can_be_moved_and_keeps_its_key_private(make_cell, tmp_path):
    cell = make_cell(replicas=1, start=False)
    keys = list(cell.folder.rglob("*.key"))
    assert [stat.S_IMODE(key.stat().st_mode) for key in keys] == [0o600] * 3
    shutil.rmtree(cell.folder / "ca")
    moved = cell.replica_folder(1).rename(tmp_path / "else where")
    cell.spawn("pawld", "--config", moved / "pawld.conf")
    cell.pawl("set", "/a", "x")


def test_init_fills_an_empty_folder_and_leaves_any_other_alone(processes, tmp_path):
    folder = tmp_path / "cell"
    folder.mkdir()
    processes.run(PAWL, "init", ".", "--replicas", "a:1, b:1,c:1", cwd=folder)
    before = files_under(folder)
    assert str(folder / "replica-3" / "pawld.conf") in before
    result = processes.run(PAWL, "init", folder, "--replicas", "a:1", status=2)
    assert "not an empty folder" in result.stderr
    assert files_under(folder) == before


@pytest.mark.parametrize(
    "options, said",
    [
        ("--replicas a", '"a" in --replicas'),
        ("--replicas a:70000", '"a:70000" in --replicas'),
        ("--replicas a:1,A:1", "twice"),
        ("--replicas 0.0.0.0:1", "cannot dial"),
        ("--replicas ,", "1 to 7"),
        ("--replicas a:1 --no-wait", "only with --restore"),
        ("--replicas a:1 --restore absent", "cannot read absent"),
    ],
)
def test_a_refused_init_makes_nothing(processes, tmp_path, options, said):
    result = processes.run(PAWL, "init", tmp_path / "new" / "cell", *options.split(), status=2)
    assert said in result.stderr
    assert not (tmp_path / "new").exists()


def test_an_init_that_fails_or_is_interrupted_leaves_nothing(processes, tmp_path):
    programs, parent = tmp_path / "bin", tmp_path / "parent"
    programs.mkdir()
    parent.mkdir()
    pawl = shutil.copy(PAWL, programs)
    line = [pawl, "init", parent / "cell", "--replicas", "a:1"]
    assert "cannot run pawld" in processes.run(*line, env={"PATH": programs}, status=2).stderr
    assert os.listdir(parent) == []

    (programs / "pawld").write_text("#!/bin/sh\necho formatting >&2\nexec sleep 60\n")
    (programs / "pawld").chmod(0o755)
    init = processes.spawn(*line)
    wait_until(init.errors)
    init.send_signal(signal.SIGINT)
    assert init.finish() == -signal.SIGINT
    assert os.listdir(parent) == []


def test_dev_keeps_its_data_and_leaves_no_process_however_it_ends(processes, tmp_path):
    folder = tmp_path / "it's a cell"
    for how, line, status in [
        (signal.SIGINT, "pawl set /a x", 0),
        (signal.SIGKILL, 'test "$(pawl get /a)" = x', -signal.SIGKILL),
    ]:
        dev = processes.spawn(PAWL, "dev", folder)
        (export,) = dev.wait_for_lines(1)
        processes.run("sh", "-ec", f"{export}; pawl status --check; {line}")
        assert "another pawl dev" in processes.run(PAWL, "dev", folder, status=2).stderr
        replicas = [child.pid for child in psutil.Process(dev.pid).children()]
        assert len(replicas) == 5
        dev.send_signal(how)
        assert dev.finish() == status
        wait_until(lambda: not any(map(is_running, replicas)))


def test_dev_names_a_port_that_is_in_use(processes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = processes.run(PAWL, "dev", tmp_path / "cell", "--port", port, status=2)
    assert f"port {port}" in result.stderr
    assert not (tmp_path / "cell").exists()


def test_status_counts_the_failures_left_and_warns_of_expiry(make_cell):
    cell = make_cell(replicas=3, start=False)
    cell.pawl("cert", "renew", cell.replica_folder(2), "--ca", cell.folder / "ca", "--days", 10)
    cell.start_all()
    shown = cell.pawl("status", "--check", *issue(cell, "alice", "--days", 3)).stdout
    assert "healthy, and can take 1 more failure." in shown
    assert "replica 2 expires in 9d" in shown or "replica 2 expires in 10d" in shown
    assert "this client's certificate expires in" in shown

    lost = cell.followers()[0]
    cell.kill(lost)
    report = cell.pawl_json("status", "--check", status=1)
    assert report["failures_tolerated"] == 0
    assert [each["id"] for each in report["replicas"] if not each["reachable"]] == [lost]
    assert f"replica {lost} did not answer" in cell.pawl("status").stdout
    cell.pawl("cell", "verify", "--timeout", "1s", status=1)


def test_another_cells_credentials_are_refused_and_not_renewed(shared_cell, make_cell):
    other = make_cell(replicas=1, start=False)
    before = files_under(other.folder)
    shared_cell.pawl("cert", "renew", other.folder, "--ca", shared_cell.folder / "ca", status=2)
    assert files_under(other.folder) == before

    shutil.copy(shared_cell.config, other.config)
    shutil.copy(shared_cell.folder / "ca.crt", other.folder)
    assert "certificate" in other.pawl("ls", status=77).stderr


def test_acls_quotas_and_revocation_bind_a_principal(make_cell):
    cell = make_cell(replicas=1)
    alice, bob = issue(cell, "alice"), issue(cell, "bob")
    cell.pawl("set", "-p", "/team/deep/a", "x")
    cell.pawl("set", "/pawl/acl/team", "alice\nadmin\n")
    cell.pawl("acl", "set", "-r", "/team", "--read", "team", "--write", "team")
    acl = cell.pawl_json("acl", "get", "/team/deep/a")
    assert (acl["read"], acl["write"], acl["change"]) == ("team", "team", "admin")
    assert "no /pawl/acl/taem" in cell.pawl("acl", "set", "/team/deep/a", "--write", "taem").stderr
    cell.pawl("get", "/team/deep/a", *bob, status=77)
    cell.pawl("quota", "set", "bob", "--nodes", 5, *bob, status=77)

    cell.pawl("quota", "set", "alice", "--nodes", 1, "--bytes", "1KiB")
    cell.pawl("set", "/team/b", "x", *alice)
    assert "nodes" in cell.pawl("set", "/team/c", "x", *alice, status=1).stderr
    (account,) = cell.pawl_json("quota", "get", "alice")["quotas"]
    assert (account["used"]["nodes"], account["limit"]["bytes"]) == (1, 1024)

    cell.pawl("cert", "revoke", "alice")
    cell.pawl("get", "/team/b", *alice, status=77)
    cell.pawl("get", "/team/b", *issue(cell, "alice"))


def test_the_ca_is_rotated_in_steps_and_no_lock_is_lost(make_cell):
    cell = make_cell(replicas=3)
    ca = ("--ca", cell.folder / "ca")
    forgotten = issue(cell, "forgotten")
    holder = cell.spawn_pawl("lock", "/a", "--", "sh", "-c", "echo $PAWL_SEQUENCER; exec sleep 600")
    (sequencer,) = holder.wait_for_lines(1)

    def rotate(step):
        return cell.pawl("cert", "rotate", step, *ca, "--timeout", "1s", status=None).returncode

    assert rotate("switch") == 1
    for step, following in [("start", "switch"), ("switch", "finish"), ("finish", None)]:
        wait_until(lambda: rotate(step) == 0)
        assert rotate(step) == 0
        assert following is None or rotate(following) == 1
        cell.pawl("cert", "renew", cell.folder, *map(cell.replica_folder, cell.running()), *ca)
        for replica in cell.replicas.values():
            replica.send_signal(signal.SIGHUP)

    cell.pawl("cell", "handover")
    cell.pawl("check", sequencer)
    assert holder.poll() is None
    shutil.copy(cell.folder / "ca.crt", forgotten[1].parent)
    wait_until(lambda: cell.pawl("ls", *forgotten, status=None).returncode == 77)


def test_a_change_of_members_can_be_rerun_or_undone(make_cell):
    cell = make_cell(replicas=3)
    cell.pawl("set", "/a", "x")
    ca = ("--ca", cell.folder / "ca")

    def members():
        return [each["id"] for each in cell.pawl_json("cell", "config")["replicas"]]

    cell.pawl("cell", "add", cell.new_address(), *ca, "--out", cell.folder, status=2)
    assert members() == [1, 2, 3]
    cell.pawl("cell", "add", cell.new_address(), *ca, "--out", cell.replica_folder(4))
    cell.pawl("status", "--check", status=1)
    for _ in range(2):
        cell.pawl("cell", "remove", 4)

    cell.kill(2)
    cell.master()
    cell.pawl("cell", "remove", 1, status=1)
    cell.addresses[5] = cell.addresses.pop(2)
    replace = ("cell", "replace", 2, cell.addresses[5], *ca, "--out", cell.replica_folder(5))
    assert cell.pawl_json(*replace)["id"] == 5
    shutil.rmtree(cell.replica_folder(5))
    assert [cell.pawl_json(*replace)["id"] for _ in range(2)] == [5, 5]
    cell.start_all()
    assert cell.pawl_json(*replace)["id"] == 5
    assert members() == [1, 3, 5]

    assert cell.pawl_json("cell", "handover", 5)["master"] == 5 == cell.master()
    assert cell.pawl_json("cell", "verify")["agree"]
    assert cell.pawl("get", "/a").stdout == "x"


@pytest.mark.parametrize("source", ["backup", "data"])
def test_a_restore_keeps_files_and_clients_and_raises_tokens(make_cell, tmp_path, source):
    cell = make_cell(replicas=1)
    alice = issue(cell, "alice")
    cell.pawl("acl", "grant", "alice", "/")
    cell.pawl("set", "/a", "x")
    backup = tmp_path / "backup"
    cell.pawl("backup", backup)
    token = ("lock", "/lock", *alice, "--", "printenv", "PAWL_TOKEN")
    old_token = int(cell.pawl(*token).stdout)
    cell.kill_all()

    old = cell.folder.rename(tmp_path / "old")
    origin = backup if source == "backup" else old / "replica-1" / "data"
    cell.addresses.update({2: cell.new_address(), 3: cell.new_address()})
    cell.init("--restore", origin, "--ca", old / "ca", "--no-wait")
    cell.start_all()
    assert cell.pawl("get", "/a", *alice).stdout == "x"
    assert int(cell.pawl(*token).stdout) > old_token
    cell.pawl("cell", "verify")


def test_a_backup_is_whole_or_absent_and_a_damaged_one_is_refused(shared_cell, path, tmp_path):
    shared_cell.pawl("set", path, "-", input=os.urandom(100_000))
    backup = tmp_path / "backup"
    written = json.loads(shared_cell.pawl("backup", backup, "--json").stdout)
    whole = backup.read_bytes()
    assert written["bytes"] == len(whole) and stat.S_IMODE(backup.stat().st_mode) == 0o600
    shared_cell.pawl("backup", "--check", backup)

    result = shared_cell.run("sh", "-c", 'ulimit -f 8; pawl backup "$0"', backup, status=1)
    assert "no backup was made" in result.stderr
    assert backup.read_bytes() == whole and os.listdir(tmp_path) == ["backup"]

    middle = len(whole) // 2
    for damaged in (whole[:-1], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        backup.write_bytes(damaged)
        shared_cell.pawl("backup", "--check", backup, status=1)
        line = ("init", tmp_path / "new", "--replicas", "a:1", "--restore", backup)
        assert shared_cell.pawl(*line, status=None).returncode in (1, 2)
        assert os.listdir(tmp_path) == ["backup"]
