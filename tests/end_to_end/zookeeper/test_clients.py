"""Programs on the Java, Go and C clients. Each test also runs on ZooKeeper, as a long one."""

import re
from pathlib import Path

import pytest

from harness import program
from harness.cell import claim_address

CLIENTS = Path(__file__).parent / "clients"


def java(*jars):
    class_path = ":".join(f"/usr/share/java/{jar}.jar" for jar in ("zookeeper", "slf4j-nop", *jars))
    return "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", class_path


def test_curators_recipes_work(processes, server, top):
    curator = java("curator-client", "curator-framework", "curator-recipes", "guava")
    with claim_address() as unused:
        nowhere = f"{unused.getsockname()[0]}:2181"
        result = processes.run(
            *curator, CLIENTS / "CuratorRecipes.java", server, nowhere, top, timeout=300
        )
    assert result.stdout == "every recipe worked\n"


@pytest.mark.long
def test_the_go_clients_lock_and_watches_work(processes, server, top):
    debians_packages = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    result = processes.run(
        "go", "run", CLIENTS / "lock_turns.go", server, top, env=debians_packages
    )
    assert result.stdout == "EventNodeDataChanged 60\n"


def test_the_c_client_works_under_a_chroot(processes, server, top):
    assert processes.run(program("zookeeper_c_client"), server + top).stdout.splitlines() == [
        "log in: ok",
        "create: ok",
        "multi: bad version",
        "made nothing, version 0",
        "multi: ok",
        "made /q-0000000001, version 1",
        "get: ok",
        "two",
        "event 2 at /a",
        "delete: ok",
        "watch: no node",
        "remove watches: ok",
        "container: ok",
        "ttl: ok",
        "close: ok",
    ]


# Each command, and a pattern for what zkCli prints.
SESSION = [
    ("create /a one", "Created /a"),
    ("create -s -e /a/q- two", "Created /a/q-0000000000"),
    ("create -c /a/box", "Created /a/box"),
    ("create -t 600000 /a/ttl", "Created /a/ttl"),
    ("set -v 0 /a three", ""),
    ("set -v 0 /a four", "version No is not valid : /a"),
    ("get -s /a", "three\ncZxid.*cversion = 3\ndataVersion = 1\n.*dataLength = 5\nnumChildren = 3"),
    ("ls -R /a", "/a\n/a/box\n/a/q-0000000000\n/a/ttl"),
    ("getAllChildrenNumber /a", "3"),
    ("addauth digest ann:secret", ""),
    ("setAcl /a/ttl auth::cdrwa", ""),
    ("getAcl /a/ttl", "'digest,'ann:\\S{28}\n: cdrwa"),
    ("sync /a", "Sync is OK"),
    ("deleteall /a", ""),
    ("stat /a", "Node does not exist: /a"),
]


@pytest.mark.long
def test_zookeepers_shell_works(processes, server, top):
    output = processes.run(
        *("sh", "-c", 'exec "$@" 2>&1', "sh", *java(), "org.apache.zookeeper.ZooKeeperMain"),
        *("-server", server + top, "-waitforconnection"),
        input="".join(f"{command}\n" for command, _ in SESSION),
        status=None,
    ).stdout
    output = re.sub(r"\nWATCHER::\n|\nWatchedEvent.*\n", "", output)
    assert re.search("\n".join(said for _, said in SESSION if said), output, re.DOTALL), output
