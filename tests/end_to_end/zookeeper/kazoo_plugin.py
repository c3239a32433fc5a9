"""A pytest plugin that gives kazoo's own tests three gateways in place of three ZooKeepers."""

import signal

import pytest
from kazoo.testing import harness as kazoo_harness

from harness import Cell
from harness.cell import host_and_port
from harness.gateway import Gateway

# Pawl has no SASL, reconfig or read-only mode.
LEFT_OUT = "test_sasl.py", "TestReconfig", "TestReadOnlyMode"


class Server:
    """A gateway, with what kazoo's tests use of their own servers."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.address = gateway.address
        self.client_port = host_and_port(gateway.address)[1]
        self.running = False

    def run(self):
        if not self.running:
            self.gateway.start()
        self.running = True

    def stop(self):
        self.gateway.kill(signal.SIGTERM)
        self.running = False


class Cluster(list):
    def start(self):
        for server in self:
            server.run()


@pytest.fixture(scope="session", autouse=True)
def gateways(tmp_path_factory):
    with Cell(tmp_path_factory.mktemp("cell"), replicas=3) as cell:
        cell.init()
        cell.start_all()
        cluster = Cluster(Server(Gateway(cell)) for _ in range(3))
        kazoo_harness.get_global_cluster = lambda: cluster
        yield
        for server in cluster:
            print(server.gateway.log())
            assert not server.running or server.gateway.is_ready()


def pytest_collection_modifyitems(items):
    """Keeps the tests that use those servers. Some of the others dial fixed ports."""
    items[:] = [
        item
        for item in items
        if issubclass(item.cls or object, kazoo_harness.KazooTestHarness)
        and not any(name in item.nodeid for name in LEFT_OUT)
    ]
