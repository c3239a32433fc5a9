"""pawl export, pawl import of its output, and a subtree out of a backup."""

import base64
import contextlib
import json
import os
import pty
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from harness.principals import Ordinary, open_root

PLACEHOLDER = "# pawl import has not finished this node\n"


def export_of(nodes, root="/old"):
    lines = [{"pawl_export": 1, "root": root}, *nodes, {"end": True, "nodes": len(nodes)}]
    return "".join(json.dumps(line) + "\n" for line in lines)


def files(count, value="x"):
    return [{"path": f"/old/{number}", "value": value} for number in range(count)]


def nodes_in(export):
    """By their paths beneath the root."""
    header, *nodes, _ = map(json.loads, export.splitlines())
    return {node.pop("path").removeprefix(header["root"]): node for node in nodes}


def export(cell, path, *options):
    return cell.pawl("export", path, *options).stdout


def run_import(cell, path, text, *options, **more):
    return cell.pawl("import", path, "-", *options, input=text, **more)


def is_absent(cell, path):
    return cell.pawl("stat", path, status=None).returncode == 1


def fill(cell, path):
    """One of each kind of node."""
    values = [b"", b"\0", bytes(range(256)), 'é 名 😀 "\\\r\n\x7f\u2028'.encode(), b"\1" * 2**20]
    values.append(random.Random(1).randbytes(2**20))
    for number, value in enumerate(values):
        cell.pawl("set", "-p", f"{path}/values/{number}", "-", input=value)
    operations = [
        {"path": f'{path}/a "é😀\\', "value": "a file"},
        {"path": f'{path}/a "é😀\\/child', "null": True},
        {"path": f"{path}/directory", "directory": True, "value": "with contents"},
        {"path": f"{path}/container", "container": True},
        {"path": f"{path}/ttl", "ttl": "1d"},
        {"path": f"{path}/listed", "acl_list": [dict(scheme="world", id="anyone", rights="cr")]},
        {
            "path": f"{path}/listed/o",
            "acl_list": [dict(scheme="world", id="anyone", rights="cdrwa")],
        },
    ]
    cell.pawl("txn", "-", input=json.dumps({"then": [{"op": "create", **o} for o in operations]}))
    return values


def test_any_bytes_and_every_lasting_kind_of_node_come_back(shared_cell, path, tmp_path):
    cell, old, new = shared_cell, f"{path}/old", f"{path}/deep/new"
    values = fill(cell, old)
    cell.pawl("session", "open", tmp_path / "session")
    cell.pawl("create", f"{old}/passing", "--session", tmp_path / "session")
    text = export(cell, old)
    assert text.isascii() and "passing" not in text

    assert json.loads(run_import(cell, new, text, "--json").stdout)["created"] == 15 + 1
    assert nodes_in(export(cell, new)) == nodes_in(text)
    for number, value in enumerate(values):
        assert cell.pawl("get", f"{new}/values/{number}", text=False).stdout == value
    assert "0 created, 0 replaced, 15 unchanged" in run_import(cell, new, text).stdout

    backup = cell.pawl("backup", "-", text=False).stdout
    extracted = cell.pawl("backup", "--extract", old, "-", input=backup).stdout
    assert extracted.splitlines()[1:] == text.splitlines()[1:]
    assert (
        "has no /none"
        in cell.pawl("backup", "--extract", "/none", "-", input=backup, status=1).stderr
    )
    assert cell.pawl("backup", "--extract", old, "-", input=backup[:-1], status=1).stdout == ""
    cell.pawl("rm", "-r", f"{path}/deep")
    cell.pawl("session", "close", tmp_path / "session")
    cell.pawl("rm", "-r", path)


def test_a_subtree_comes_out_of_the_first_releases_backup(shared_cell, path):
    backup = ROOT / "tests" / "formats" / "version-1" / "cell.backup"
    text = shared_cell.pawl("backup", "--extract", "/", backup).stdout
    run_import(shared_cell, path, text)
    copies = nodes_in(export(shared_cell, path))
    values = {f"/{name}".rstrip("/"): node.get("value") for name, node in nodes_in(text).items()}
    assert len(values) > 2 and values == {name: node.get("value") for name, node in copies.items()}


def test_a_file_gives_the_same_nodes_however_it_was_saved(shared_cell, path):
    plain = export_of([{"path": "/old/é😀", "value": "名\r\n"}, {"path": "/old/b", "value": "2"}])
    lines = [json.loads(line) for line in plain.splitlines()]
    pretty = "\n".join(json.dumps(line, indent=2, ensure_ascii=False) for line in lines)
    windows = pretty.replace("\n", "\r\n")
    run_import(shared_cell, path, plain)
    for text in [
        *(windows.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"]),
        json.dumps(lines, indent=4, sort_keys=True),
        plain.replace('"nodes": 2', '"nodes": 2.0').replace('export": 1', 'export": "1"'),
    ]:
        assert "0 created, 0 replaced, 2 unchanged" in run_import(shared_cell, path, text).stdout


def test_an_export_that_is_cut_anywhere_is_refused(shared_cell, path):
    text = export_of(files(2))
    ends = [match.end() for match in re.finditer("\n", text)]
    for size in [0, 9, *ends[:-1], ends[1] - 4, len(text) - 2]:
        said = run_import(shared_cell, path, text[:size], status=2).stderr
        assert "cut short" in said or "empty" in said
    lost_a_line = text[: ends[0]] + text[ends[1] :]
    assert "had 2 nodes" in run_import(shared_cell, path, lost_a_line, status=2).stderr
    assert is_absent(shared_cell, path)


def test_a_fault_in_the_last_node_is_named_and_nothing_is_written(shared_cell, path):
    for node, status, words in [
        ({"path": "/old/a//b"}, 1, '"/old/a//b" cannot be a node'),
        ({"path": "/old/../b"}, 1, '"/old/../b" cannot be a node'),
        ({"path": "/old/7"}, 1, f"both be {path}/7"),
        ({"path": "/old/a", "value": "x" * (2**20 + 1)}, 1, "over the limit of 1 MiB"),
        ({"path": "/old/a", "acl_list": [{"scheme": "sasl"}]}, 1, "malformed entry"),
        ({"path": "/older"}, 2, "line 3002: a node needs"),
        ({"path": "/old/a", "valeu": "x"}, 2, 'no field "valeu"'),
        ({"path": "/old/a", "ttl_ms": 0.5}, 2, "whole number"),
        ({"path": "/old/a", "value": 1}, 2, "must be a string"),
        ({"path": "/old/a", "value_base64": "hunter2!"}, 2, "not base64"),
        ({"path": "/old/a", "acl": {"read": "admin"}}, 2, 'under "write"'),
    ]:
        said = run_import(shared_cell, path, export_of([*files(3000), node]), status=status).stderr
        assert words in said and "nothing was written" in said and "hunter2" not in said
    assert (
        "1 created"
        in run_import(shared_cell, path, export_of([{"path": "/old"}]), "--dry-run").stdout
    )
    assert is_absent(shared_cell, path)


def test_only_overwrite_replaces_contents_and_nothing_is_deleted(shared_cell, path):
    cell = shared_cell
    for name in "1", "other":
        cell.pawl("set", "-p", f"{path}/{name}", "mine")
    said = run_import(cell, path, export_of(files(3)), status=1).stderr
    assert f"{path}/1 exists with other contents" in said and is_absent(cell, f"{path}/0")
    assert (
        "2 created, 1 replaced" in run_import(cell, path, export_of(files(3)), "--overwrite").stdout
    )
    assert [cell.pawl("get", f"{path}/{name}").stdout for name in ("1", "other")] == ["x", "mine"]


def test_an_import_that_stopped_midway_is_finished_by_the_next(shared_cell, path):
    bea, text = Ordinary(shared_cell, "bea", path), export_of(files(4000))
    shared_cell.pawl("quota", "set", "bea", "--nodes", "3000")
    assert "run it again" in run_import(bea, path, text, status=1).stderr
    done = len(bea.pawl("ls", path).stdout.split())
    shared_cell.pawl("quota", "set", "bea", "--nodes", "5000")
    assert (
        done
        and f"{4000 - done} created, 0 replaced, {done} unchanged"
        in run_import(bea, path, text).stdout
    )
    shared_cell.pawl("rm", "-r", path)


def test_a_secret_is_at_no_revision_more_open_than_it_was(shared_cell, path, ada):
    cell, secret = shared_cell, f"{path}/old/secret"
    cell.pawl("set", "-p", secret, "hunter2")
    cell.pawl("set", f"{path}/old/plain", "shown")
    cell.pawl("acl", "set", secret, "--read", "admin", "--write", "admin")
    text = export(cell, f"{path}/old")
    assert "1 nodes allow less than their parents" in run_import(cell, f"{path}/new", text).stderr
    assert ada.pawl("get", f"{path}/new/plain").stdout == "shown"
    ada.pawl("get", f"{path}/new/secret", status=77)
    stat = cell.pawl_json("stat", f"{path}/new/secret")
    assert (
        cell.pawl("get", f"{path}/new/secret", "--at", stat["revision"] - 1).stdout == PLACEHOLDER
    )

    # An import was interrupted just after it had made the node.
    cell.pawl("set", "-p", f"{path}/cut/secret", PLACEHOLDER)
    run_import(cell, f"{path}/cut", text)
    assert nodes_in(export(cell, f"{path}/cut")) == nodes_in(text)

    ada.pawl("set", "-p", f"{path}/trap/secret", "hers")
    assert "more open" in run_import(cell, f"{path}/trap", text, "--overwrite", status=1).stderr
    assert "--acl inherit" in run_import(ada, f"{path}/hers", text, status=77).stderr
    assert is_absent(cell, f"{path}/hers")
    run_import(ada, f"{path}/hers", text, "--acl", "inherit")
    assert ada.pawl("get", f"{path}/hers/secret").stdout == "hunter2"

    refused = ada.pawl("export", f"{path}/old", status=77)
    assert '"end"' not in refused.stdout and "--skip-denied" in refused.stderr
    partial = export(ada, f"{path}/old", "--skip-denied")
    assert set(nodes_in(partial)) == {"", "/plain"}
    run_import(ada, f"{path}/copy", partial)
    run_import(ada, f"{path}-not-hers", partial, "--dry-run", status=77)


def test_an_import_gives_access_beyond_its_parents_only_on_request(shared_cell, path, ada):
    cell = shared_cell
    cell.pawl("set", f"{path}/a", "x")
    cell.pawl("acl", "grant", "reader", path, "--read-only")
    text = export(cell, path)
    assert "--acl exact" in run_import(cell, f"{path}-narrow", text).stderr
    ada.pawl("get", f"{path}-narrow/a", status=77)
    run_import(cell, f"{path}-exact", text, "--acl", "exact")
    assert nodes_in(export(cell, f"{path}-exact")) == nodes_in(text)


def test_a_closed_cells_everyone_does_not_become_an_open_cells(make_cell):
    cell = make_cell(replicas=1)
    open_root(cell)
    ada = Ordinary(cell, "ada", "/ada")
    cell.pawl("set", "/key", "x")
    while_open = export(ada, "/")
    assert "/pawl" not in while_open + export(cell, "/")
    run_import(ada, "/ada/copy", while_open)
    assert (
        "under /pawl"
        in run_import(cell, "/", export_of([{"path": "/old/pawl/a"}]), status=1).stderr
    )
    cell.pawl("set", "/pawl/acl/everyone", "# not *")
    while_closed = export(cell, "/key")
    cell.pawl("set", "/pawl/acl/everyone", "*")
    for mode in "narrow", "exact":
        run_import(cell, f"/{mode}", while_closed, "--acl", mode)
        ada.pawl("get", f"/{mode}", status=77)


def test_sequential_names_go_on_where_they_were(shared_cell, path, ada):
    names = [
        ada.pawl("create", "-p", "--sequential", f"{path}/old/n-").stdout.strip() for _ in range(3)
    ]
    ada.pawl("rm", *names[:2])
    text = export(ada, f"{path}/old")
    for importer, new in (ada, f"{path}/hers"), (shared_cell, f"{path}/new"):
        run_import(importer, new, text)
        assert ada.pawl("create", "--sequential", f"{new}/n-").stdout.endswith("0003\n")
    far = text.replace('"children_created": 3', '"children_created": 1000000001')
    assert "needs an administrator" in run_import(ada, f"{path}/far", far, status=77).stderr
    assert is_absent(ada, f"{path}/far")


def test_hosts_fetch_the_version_that_was_current_in_the_export(ada, path, tmp_path):
    def publish(directory, value):
        (tmp_path / "source" / "value").write_text(value)
        ada.pawl("publish", directory, tmp_path / "source")

    def fetched(directory):
        ada.pawl("fetch", directory, tmp_path / "live")
        return (tmp_path / "live" / "value").read_text()

    (tmp_path / "source").mkdir()
    for value in "0123":
        publish(f"{path}/old", value)
        text, new = export(ada, f"{path}/old"), f"{path}/{value}"
        run_import(ada, new, text)
        versions = ada.pawl_json("versions", new)["versions"]
        assert len({version["revision"] for version in versions}) == int(value) + 1
        run_import(ada, new, text)
        assert ada.pawl_json("versions", new)["versions"] == versions
        assert fetched(new) == value
    publish(f"{path}/old", "a mistake")
    run_import(ada, f"{path}/old", text, "--overwrite")
    assert fetched(f"{path}/old") == "3"


def test_an_export_is_one_revision_or_fails(make_cell):
    cell = make_cell(replicas=1, settings={"history_size": "1MiB"})
    nodes = files(5000, "x" * 100)
    for node in nodes[997:999]:
        node["acl_list"] = [{"scheme": "world", "id": "anyone", "rights": "r"}]
    run_import(cell, "/a", export_of(nodes))

    def export_around(writes):
        """The pipe holds the export up near its start."""
        process = cell.spawn_pawl("export", "/a", stdout=subprocess.PIPE)
        start = process.stdout.readline()
        writes()
        text = (start + process.stdout.read()).decode()
        return process.finish(), text

    def change():
        cell.pawl("set", "/a/999", "changed")
        cell.pawl("acl", "grant", "ada", "/a/997")
        cell.pawl("rm", "/a/998")
        cell.pawl("set", "/a/new", "")

    def flood():
        for _ in range(4):
            cell.pawl("set", "/flood", "-", input=os.urandom(2**20))

    before = export(cell, "/a")
    status, text = export_around(change)
    assert status == 0 and nodes_in(text) == nodes_in(before) and text.count("acl_list") == 2
    revision = json.loads(text.partition("\n")[0])["revision"]
    assert export(cell, "/a", "--at", revision) == text
    status, text = export_around(flood)
    assert status == 76 and "cut short" in run_import(cell, "/b", text, status=2).stderr


def test_progress_is_shown_on_a_terminal_and_output_files_are_private(shared_cell, path, tmp_path):
    cell, file = shared_cell, tmp_path / "export"
    assert run_import(cell, path, export_of(files(1))).stderr == ""
    for line, words in [
        (f"pawl export {path} > {file}", b"Exporting"),
        (f"pawl import {path} {file}", b"Reading"),
        (f"pawl backup - > {file}.backup", b"Copying"),
        (f"pawl backup --extract {path} {file}.backup > {file}.part", b"Extracting"),
    ]:
        near, far = pty.openpty()
        with open(near, "rb", buffering=0) as screen:
            cell.run("sh", "-c", line, stderr=far, umask=0o022)
            os.close(far)
            assert words in screen.read(4096)
    assert [each.stat().st_mode & 0o777 for each in tmp_path.glob("export*")] == [0o600] * 3
    with open("/dev/full", "wb") as full:
        assert "No space" in cell.pawl("export", path, stdout=full, status=1).stderr


def peak_bytes(process):
    """Waits for it to succeed."""
    peaks = []

    def has_ended():
        with contextlib.suppress(OSError):
            peaks.extend(
                re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            )
        return process.poll() is not None

    wait_until(has_ended, timeout=600)
    assert process.returncode == 0, process.errors()
    return int(peaks[-1]) * 1024


@pytest.mark.long
def test_a_million_nodes_go_in_and_out_in_bounded_memory(make_cell, tmp_path):
    cell, count = make_cell(replicas=1), 1_000_000

    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    with open(tmp_path / "dump", "w") as dump:
        dump.write('{"kvs":[')
        for place in range(count):
            number = place * 7919 % count  # Out of order.
            key, value = encoded(f"/{number % 1000}/{number}"), encoded(f"{number:064}")
            dump.write(f'{"," * (place > 0)}{{"key":"{key}","value":"{value}"}}')
        dump.write("]}")

    def run(*arguments, **streams):
        peak = peak_bytes(cell.spawn_pawl(*arguments, "--timeout", "60s", **streams))
        print(arguments[0], peak >> 20, "MiB")
        assert peak < 64 << 20

    def export_to(name):
        with open(tmp_path / name, "w") as file:
            run("export", "/a", stdout=file)

    run("import", "/a", tmp_path / "dump", "--format", "etcd")
    export_to("first")
    cell = make_cell(replicas=1)
    killed = cell.spawn_pawl("import", "/a", tmp_path / "first")
    wait_until(lambda: not is_absent(cell, "/a/2"), timeout=600)
    killed.kill_tree()
    assert is_absent(cell, "/a/999")
    with open(tmp_path / "first") as file:
        run("import", "/a", "-", stdin=file)
    export_to("second")
    with open(tmp_path / "first") as first, open(tmp_path / "second") as second:
        same = sum(one == other for one, other in zip(first, second, strict=True))
    assert same >= count + 1002  # The headers' revisions may differ.
    assert cell.pawl("get", "/a/456/123456").stdout == f"{123456:064}"
