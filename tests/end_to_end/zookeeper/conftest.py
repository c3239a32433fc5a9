"""A test that takes `server` runs on a gateway, and again, as a long test, on a real ZooKeeper.
That second run shows that what the test expects is what ZooKeeper does."""

import pytest

from harness.ensemble import Ensemble
from harness.gateway import Gateway
from harness.zookeeper import Link, create


@pytest.fixture(scope="session")
def ensemble(tmp_path_factory):
    with Ensemble(tmp_path_factory.mktemp("zookeeper")) as real:
        real.start(
            {
                "jute.maxbuffer": (1 << 20) - 1,
                "znode.container.checkIntervalMs": 1000,
                "zookeeper.4lw.commands.whitelist": "*",
                "zookeeper.forceSync": "no",
                "zookeeper.snapCount": 100000,
            }
        )
        yield real


@pytest.fixture
def root(path):
    """Where the gateway keeps its tree in the cell."""
    return f"{path}-root"


@pytest.fixture
def gateway(shared_cell, root):
    return Gateway(shared_cell, "--root", root).start()


@pytest.fixture(params=["gateway", pytest.param("ensemble", marks=pytest.mark.long)])
def server(request):
    """Its address. Other tests may use it too, so work under `top`."""
    return request.getfixturevalue(request.param).address


@pytest.fixture
def connect(server):
    """Makes links to the server, with Link's options."""
    links = []

    def make(**options):
        links.append(Link(server, **options))
        return links[-1]

    yield make
    for each in links:
        each.drop()


@pytest.fixture
def link(connect):
    return connect()


@pytest.fixture
def top(link, path):
    """An empty node."""
    assert link.call(create(path)) == path
    return path
