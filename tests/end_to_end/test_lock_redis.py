"""The hot standby of docs/use/lock-recipes.md, as it is printed, with real Redis servers."""

import pytest

from harness import wait_until
from harness.locks import claims
from harness.recipes import fail_over
from test_lock_recipes import printed


class Host:
    def __init__(self, cell, folder):
        self.cell, self.folder, self.address = cell, folder, cell.new_address()
        self.start_redis()

    def start_redis(self):
        """With no data."""
        host, port = self.address.split(":")
        data = self.folder / f"redis-{self.cell.new_address()}"
        data.mkdir()
        settings = f"bind {host}\nport {port}\nprotected-mode no\nrepl-diskless-sync-delay 0\n"
        (data / "redis.conf").write_text(settings + printed("Until an election"))
        self.server = self.cell.spawn("redis-server", data / "redis.conf", cwd=data)
        wait_until(lambda: self.redis("ping") == "PONG")

    def stand(self):
        line = printed("pawl elect /redis/primary").replace(
            "--as", "--lease 3s --kill-after 1s --as"
        )
        search = f"{self.folder}:{self.cell.clients.environment['PATH']}"
        self.pawl = self.cell.spawn(
            "sh", "-c", f"exec {line}", env={"ME": self.address, "PATH": search}
        )

    def redis(self, *words):
        host, port = self.address.split(":")
        return self.cell.run(
            "redis-cli", "-h", host, "-p", port, *words, status=None
        ).stdout.strip()

    def die(self):
        self.pawl.kill_tree()
        self.server.kill_tree()

    def await_lead(self):
        wait_until(lambda: primary(self.cell) == self.address)


def primary(cell):
    return cell.pawl("leader", "/redis/primary", status=None).stdout.strip()


def write_and_await_mark(cell, leader, value):
    assert leader.redis("set", "colour", value) == "OK"
    before = int(leader.redis("get", "pawl:mark") or 0)
    wait_until(lambda: int(cell.pawl("get", "/redis/mark").stdout) > before)


@pytest.mark.long
def test_only_a_current_redis_is_promoted(make_cell, tmp_path):
    cell = make_cell(replicas=3, proxied=True)
    (tmp_path / "redis-role").write_text(printed("pawl:mark"))
    (tmp_path / "redis-role").chmod(0o755)
    cell.pawl("create", "-p", "/redis/mark", "0")
    a, b, c = (Host(cell, tmp_path) for _ in range(3))
    a.stand()
    a.await_lead()
    b.stand()
    c.stand()
    write_and_await_mark(cell, a, "red")
    wait_until(lambda: b.redis("get", "colour") == c.redis("get", "colour") == "red")

    # A change of the cell's master changes nothing.
    token = cell.pawl_json("leader", "/redis/primary")["token"]
    fail_over(cell)
    for standby in b, c:
        standby.pawl.terminate()
        standby.pawl.finish()
    c.redis("replicaof", "127.0.0.1", "0")
    write_and_await_mark(cell, a, "green")
    assert cell.pawl_json("leader", "/redis/primary")["token"] == token

    # The primary's host dies and returns empty. Neither it nor the stale standby may lead.
    a.die()
    a.start_redis()
    for host in a, c:
        host.stand()
        wait_until(lambda: "--eligible" in host.pawl.errors())
    wait_until(lambda: not claims(cell, "/redis/primary"))
    assert (c.redis("get", "colour"), primary(cell)) == ("red", "")
    b.stand()
    b.await_lead()
    wait_until(lambda: a.redis("get", "colour") == c.redis("get", "colour") == "green")

    # A primary that is cut off from the cell is read-only before the next is named.
    write_and_await_mark(cell, b, "blue")
    wait_until(lambda: len(claims(cell, "/redis/primary", "waiting")) == 2)
    cell.cut_off(b.pawl)
    wait_until(lambda: primary(cell) in (a.address, c.address))
    assert "READONLY" in b.redis("set", "colour", "black")
    assert b.pawl.finish() == 79

    # A primary whose Redis dies gives way.
    leader, standby = (a, c) if primary(cell) == a.address else (c, a)
    write_and_await_mark(cell, leader, "white")
    wait_until(lambda: standby.redis("get", "colour") == "white")
    wait_until(lambda: standby.redis("get", "pawl:mark") == leader.redis("get", "pawl:mark"))
    leader.server.kill_tree()
    standby.await_lead()
    assert standby.redis("get", "colour") == "white"
