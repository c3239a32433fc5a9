"""The recipe of docs/use/discovery.md, run as it is printed, with real HAProxy."""

import contextlib
import http.client
import sys

import pytest

from harness import wait_until
from harness.principals import issue
from harness.recipes import kill_daemon, printed, write_folder

WEB = f"""#!{sys.executable}
import os, socket
host, port = os.environ["ADDRESS"].split(":")
server = socket.create_server((host, int(port)))
while True:
    try:
        with server.accept()[0] as client:
            client.recv(4096)
            status = 500 if os.path.exists("sick") else 200
            client.sendall(f"HTTP/1.0 {{status}} -\\r\\n\\r\\n{{host}}:{{port}}".encode())
    except OSError:
        pass
"""


@pytest.fixture
def cell(make_cell):
    return make_cell(replicas=3)


@pytest.fixture
def balancer(cell, tmp_path):
    """The address that HAProxy serves."""
    cell.run("sh", "-ec", printed("discovery", "acl grant"))
    address = cell.new_address()
    settings = printed("discovery", "frontend web").replace(":80", address)
    folder = write_folder(tmp_path / "balancer", {"haproxy.cfg": settings.encode()})
    environment = {
        "PAWL_CONFIG": issue(cell, "balancer").with_suffix(".conf"),
        "PATH": f"{cell.clients.environment['PATH']}:/usr/sbin",
    }
    follower = cell.spawn(
        "sh", "-c", printed("discovery", "haproxy -D"), cwd=folder, env=environment
    )
    yield address
    follower.kill_tree()
    kill_daemon(folder / "haproxy.pid")


def answers(address):
    """The status and the backend of six requests, or None if one could not be made."""
    found = set()
    with contextlib.suppress(OSError, http.client.HTTPException):
        for _ in range(6):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=10)) as connection:
                connection.request("GET", "/")
                response = connection.getresponse()
                found.add((response.status, response.read().decode()))
        return found


@pytest.mark.parametrize(
    "options", ["--lease 2s --probe-every 200ms", pytest.param("", marks=pytest.mark.long)]
)
def test_haproxy_serves_from_healthy_backends_through_a_fail_over_and_a_death(
    cell, balancer, tmp_path, options
):
    line = printed("discovery", '"$ADDRESS"').replace(" -- ", f" {options} -- ")
    config = issue(cell, "web").with_suffix(".conf")
    a, b, c = addresses = [cell.new_address() for _ in range(3)]
    backends = {}
    for address in addresses:
        folder = write_folder(tmp_path / address, {"web": WEB.encode()})
        (folder / "web").chmod(0o755)
        environment = {"PAWL_CONFIG": config, "ADDRESS": address, "no_proxy": "*"}
        backends[address] = cell.spawn("sh", "-c", line, cwd=folder, env=environment)

    def await_backends(*wanted):
        listing = tmp_path / "balancer/web.cfg"
        wait_until(lambda: listing.exists() and listing.read_text().count("server") == len(wanted))
        wait_until(lambda: answers(balancer) == {(200, each) for each in wanted})

    await_backends(a, b, c)
    (tmp_path / a / "sick").touch()
    await_backends(b, c)
    cell.kill(cell.master())
    backends[b].kill_tree()
    assert answers(balancer) == {(200, c)}
    await_backends(c)
    (tmp_path / a / "sick").unlink()
    await_backends(a, c)
