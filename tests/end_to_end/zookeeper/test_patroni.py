"""Patroni keeps two PostgreSQL servers' leader in the tree. It also runs on ZooKeeper."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import wait_until
from harness.cell import claim_address

pytestmark = pytest.mark.long


class Node:
    """A Patroni and its PostgreSQL, which refuses to run as root."""

    def __init__(self, processes, folder, host, number, server, scope):
        self.processes = processes
        self.name = f"node{number}"
        self.host, self.port = host, 17100 + number
        self.config = folder / f"{self.name}.yml"
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        self.user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        database, api = f"{host}:{self.port}", f"{host}:{self.port + 10}"
        settings = {
            "scope": scope,
            "name": self.name,
            "zookeeper": {"hosts": [server]},
            "restapi": {"listen": api, "connect_address": api},
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": {"ttl": 10, "loop_wait": 2, "retry_timeout": 4}},
            "postgresql": {
                "listen": database,
                "connect_address": database,
                "bin_dir": str(self.bin),
                "data_dir": str(folder / self.name),
                "pgpass": str(folder / f"{self.name}.pgpass"),
                "pg_hba": [f"host {each} all 127.0.0.0/8 trust" for each in ("all", "replication")],
                "parameters": {"unix_socket_directories": "", "shared_buffers": "16MB"},
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "copier", "password": "unused"},
                },
            },
        }
        self.config.write_text(json.dumps(settings))
        self.patroni = None

    def start(self):
        folder = self.config.parent
        self.patroni = self.processes.spawn(
            "/usr/bin/patroni", self.config, env={"HOME": folder}, cwd=folder, **self.user
        )

    def kill(self):
        """PostgreSQL leaves Patroni's family and POSIX session, so it is stopped by itself."""
        if self.patroni and self.patroni.poll() is None:
            self.patroni.kill_tree()
        stop = "stop", "--mode", "immediate", "--pgdata", self.config.with_suffix("")
        self.processes.run(self.bin / "pg_ctl", *stop, status=None, cwd="/", **self.user)

    def sql(self, statement):
        """Its output, or "" if it fails."""
        where = "--host", self.host, "--port", self.port, "--username", "postgres"
        return self.processes.run(
            self.bin / "psql", *where, "-XAtc", statement, status=None
        ).stdout.strip()

    def await_rows(self, count):
        wait_until(lambda: self.sql("select count(*) from t") == str(count), f"{self.name}'s rows")

    def await_write(self):
        wait_until(lambda: self.sql("insert into t values (1)"), f"{self.name} to lead")


@pytest.fixture
def nodes(processes, server, path):
    # Another user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as folder, claim_address() as guard:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        host = guard.getsockname()[0]
        both = [Node(processes, Path(folder), host, each, server, path[1:]) for each in (1, 2)]
        yield both
        for node in both:
            node.kill()


def test_patroni_fails_over_and_switches_back(processes, nodes):
    first, second = nodes
    first.start()
    wait_until(lambda: first.sql("create table t as select 1"))
    second.start()
    second.await_rows(1)
    assert second.sql("select pg_is_in_recovery()") == "t"

    first.kill()
    second.await_write()
    first.start()
    first.await_rows(2)
    assert first.sql("select pg_is_in_recovery()") == "t"

    switch = "patronictl", "-c", first.config, "switchover", "--candidate", first.name, "--force"
    wait_until(lambda: "Successfully" in processes.run(*switch, status=None).stdout)
    first.await_write()
    second.await_rows(3)
