"""pawl import, from a real etcd and from Consul's formats."""

import base64
import json
import re

import pytest

from harness import ROOT, wait_until
from harness.cell import claim_address


def encoded(value):
    return base64.b64encode(value).decode()


def run_import(cell, path, kind, text, *options, **more):
    return cell.pawl("import", path, "-", "--format", kind, *options, input=text, **more)


def tree(cell, path):
    """Each node's kind and contents, by its path beneath `path`."""
    nodes = map(json.loads, cell.pawl("export", path).stdout.splitlines()[2:-1])
    return {
        node["path"].removeprefix(path): (
            "directory" in node,
            base64.b64decode(node.get("value_base64", "")) or node["value"].encode(),
        )
        for node in nodes
    }


@pytest.fixture
def etcd(processes, tmp_path):
    """The start of a command line that reaches a real etcd."""
    with claim_address() as guard:
        client, peer = (f"http://{guard.getsockname()[0]}:{port}" for port in (17379, 17380))
        processes.spawn(
            *f"etcd --name a --data-dir {tmp_path}/etcd --initial-cluster a={peer}".split(),
            *f"--listen-client-urls {client} --advertise-client-urls {client}".split(),
            *f"--listen-peer-urls {peer} --initial-advertise-peer-urls {peer}".split(),
            *"--heartbeat-interval 10 --election-timeout 100".split(),
        )
        command = "etcdctl", "--endpoints", client
        wait_until(
            lambda: processes.run(*command, "get", "a", status=None).returncode == 0,
            "etcd to serve",
        )
        yield command


def test_a_real_etcds_dump_is_imported(shared_cell, processes, etcd, path):
    def etcdctl(*arguments, **options):
        return processes.run(*etcd, *arguments, **options)

    def dump(*options):
        return etcdctl("get", "--prefix", "", "-w", "json", *options).stdout

    assert "0 created" in run_import(shared_cell, path, "etcd", dump()).stdout
    binary = bytes(range(256))
    for key, value in {
        "/app": "top",
        "/app-b": "between",
        "/app/db": "a prefix",
        "/app/db/": "",
        "/app/db/host": "é",
        "/empty/": "",
        "bare/key": "",
    }.items():
        etcdctl("put", key, value)
    etcdctl("put", "/binary", input=binary)
    lease = etcdctl("lease", "grant", "600").stdout.split()[1]
    etcdctl("put", "/locks/held", "x", "--lease", lease)
    whole, limited = dump(), dump("--limit", "2")
    for key in "/a//b", "/tab\t", "app":
        etcdctl("put", key, "other")
    unfit = dump()

    said = run_import(shared_cell, path, "etcd", unfit, status=1).stderr
    assert '"/a//b"' in said and '"/tab\\t"' in said and f"both be {path}/app:" in said
    assert "--limit" in run_import(shared_cell, path, "etcd", limited, status=2).stderr
    assert "cut short" in run_import(shared_cell, path, "etcd", whole[:-20], status=2).stderr
    for kind in "pawl", "consul":
        assert "--format" in run_import(shared_cell, path, kind, whole, status=2).stderr
    shared_cell.pawl("stat", path, status=1)

    assert 'skipped "/locks/held"' in run_import(shared_cell, path, "etcd", whole).stderr
    assert tree(shared_cell, path) == {
        "/app": (True, b"top"),
        "/app/db": (True, b"a prefix"),
        "/app/db/host": (False, "é".encode()),
        "/app-b": (False, b"between"),
        "/bare": (True, b""),
        "/bare/key": (False, b""),
        "/binary": (False, binary),
        "/empty": (True, b""),
    }
    powershell = json.dumps(json.loads(whole), indent=4).replace("\n", "\r\n").encode("utf-16")
    assert "0 created, 0 replaced" in run_import(shared_cell, path, "etcd", powershell).stdout


def test_consuls_folders_are_directories_and_its_locks_are_skipped(ada, path):
    keys = [
        {"key": "app/", "flags": 0, "value": ""},
        {"key": "app", "flags": 7, "value": encoded(b"top")},
        {"key": "app/é", "flags": 0, "value": encoded(b"\xff\0")},
        {"key": "empty/", "flags": 0, "value": None},
        {"key": "job/.lock", "flags": 0x2DDCCBC058A50C18, "value": ""},
        {"key": "pool/.lock", "flags": 0xE0F69A2BAA414DE0, "value": ""},
        {"Key": "leader", "Flags": 0, "Value": encoded(b"a"), "Session": "5d1c", "LockIndex": 1},
    ]
    result = run_import(ada, path, "consul", json.dumps(keys, indent="\t"), "--json")
    assert json.loads(result.stdout)["skipped"] == 3 and "1 keys had flags" in result.stderr
    assert all(f'skipped "{key}"' in result.stderr for key in ("job/.lock", "pool/.lock", "leader"))
    assert tree(ada, path) == {
        "/app": (True, b"top"),
        "/app/é": (False, b"\xff\0"),
        "/empty": (True, b""),
    }


def test_consuls_namespaces_are_not_mingled(ada, path):
    keys = [{"key": "a", "namespace": "default"}, {"key": "b"}, {"key": "c", "namespace": "hr"}]
    assert "several namesp" in run_import(ada, path, "consul", json.dumps(keys), status=2).stderr
    assert tree(ada, path) == {}
    run_import(ada, path, "consul", json.dumps(keys[:2]))


def test_the_manuals_neighbouring_stages_of_a_moving_lock_never_run_at_once(
    shared_cell, etcd, path, tmp_path
):
    manual = (ROOT / "docs" / "use" / "migrating.md").read_text()
    report = tmp_path / "report"
    report.write_text(
        f"#!/bin/sh\ncd {tmp_path}; mkdir in && sleep 0.1 && rmdir in && echo >>ran\n"
    )
    report.chmod(0o755)
    stages = [
        line.replace("etcdctl", " ".join(etcd))
        .replace("/jobs/report", path)
        .replace("./report", str(report))
        for line in re.findall(r"^(.*\./report) +#", manual, re.MULTILINE)
    ]
    for pair in stages[:2], stages[1:]:
        hosts = [shared_cell.spawn("sh", "-c", line) for line in pair * 2]
        assert [host.finish() for host in hosts] == [0] * 4
    assert (tmp_path / "ran").read_text() == "\n" * 8
