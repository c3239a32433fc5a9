"""The recipe of docs/use/rollouts.md, run as it is printed, with real nginx."""

import contextlib
import socket

import pytest

from harness import wait_until
from harness.principals import issue
from harness.recipes import kill_daemon, printed, write_folder

# The paths are relative, so that one file serves several hosts on one machine.
MAIN = b"""pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    include sites-enabled/*;
}
"""
SITE = "server { listen unix:web.sock; return 200 %s; }\n"


class Host:
    """A folder that stands for a host's /etc/nginx, with the recipe's follower."""

    def __init__(self, cell, config, folder):
        self.cell, self.config, self.folder = cell, config, folder
        nginx = f'#!/bin/sh\nexec /usr/sbin/nginx -p {folder}/ -e stderr "$@"\n'
        write_folder(folder, {"bin/nginx": nginx.encode()})
        (folder / "bin/nginx").chmod(0o755)
        self.boot()

    def boot(self):
        (self.folder / "web.sock").unlink(missing_ok=True)
        line = printed("rollouts", "--check 'nginx").replace("/etc/nginx", str(self.folder))
        path = f"{self.folder}/bin:{self.cell.clients.environment['PATH']}"
        environment = {"PAWL_CONFIG": self.config, "PATH": path}
        self.follower = self.cell.spawn("sh", "-c", line, cwd=self.folder, env=environment)

    def die(self):
        if self.follower.poll() is None:
            self.follower.kill_tree()
        kill_daemon(self.folder / "nginx.pid")

    def page(self):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self.folder / "web.sock"))
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.makefile().read().rpartition("\n")[2]


@pytest.fixture
def cell(make_cell):
    return make_cell(replicas=3)


@pytest.fixture
def hosts(cell, tmp_path):
    cell.run("sh", "-ec", printed("rollouts", "acl grant"))
    config = issue(cell, "web").with_suffix(".conf")
    started = [Host(cell, config, tmp_path / name) for name in "abc"]
    yield started
    for host in started:
        host.die()


def test_nginx_takes_only_good_versions_through_a_fail_over_and_a_death(cell, hosts, tmp_path):
    files = {"nginx.conf": MAIN, "sites-available/web": b"", ".git/config": b"x", "a.swp": b"x"}
    source = write_folder(tmp_path / "nginx", files)
    (source / "sites-enabled").mkdir()
    (source / "sites-enabled/web").symlink_to("../sites-available/web")
    deploy = {"cwd": tmp_path, "env": {"PAWL_CONFIG": issue(cell, "deploy").with_suffix(".conf")}}

    def publish(site):
        (source / "sites-available/web").write_text(site)
        return cell.spawn("sh", "-c", printed("rollouts", "publish /config/web ./nginx"), **deploy)

    def await_page(page):
        wait_until(lambda: [host.page() for host in hosts] == [page] * 3)

    def verdicts():
        listed = cell.pawl_json("versions", "/config/web", **deploy)["versions"]
        return [[(host["verdict"], host["in_place"]) for host in each["hosts"]] for each in listed]

    first = publish(SITE % "one")
    assert first.finish() == 0
    await_page("one")
    names = {each.name for each in (hosts[0].folder / "live").iterdir()}
    assert "nginx.conf" in names and not names & {".git", "a.swp"}
    same = publish(SITE % "one")
    assert (same.finish(), same.lines()) == (0, first.lines())

    bad = publish("server { lisen 80; }\n")
    assert bad.finish() == 1 and 'unknown directive "lisen"' in bad.errors()
    wait_until(lambda: verdicts() == [[("refused", False)] * 3, [("took", True)] * 3])
    assert [(host.page(), host.follower.lines()) for host in hosts] == [("one", first.lines())] * 3
    cell.run(hosts[0].folder / "bin/nginx", "-t", "-c", "live/nginx.conf", cwd=hosts[0].folder)

    hosts[2].die()
    hosts[2].boot()
    await_page("one")

    hosts[2].die()
    waiting = publish(SITE % "two")
    wait_until(lambda: waiting.lines() and verdicts()[0] == [("took", True)] * 2)
    cell.kill(cell.master())
    cell.master()
    assert waiting.poll() is None
    hosts[2].boot()
    assert waiting.finish() == 0
    await_page("two")

    cell.run("sh", "-ec", printed("rollouts", "--at 41").replace("41", first.lines()[0]), **deploy)
    await_page("one")
    assert verdicts()[:2] == [[("took", True)] * 3, [("took", False)] * 3]
