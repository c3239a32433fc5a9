"""A real ZooKeeper server, from Debian's package, on a loopback address that nothing else uses."""

import contextlib
import os
import socket

from kazoo.client import KazooClient
from kazoo.security import make_digest_acl_credential

from .cell import claim_address
from .processes import Processes
from .waiting import PATIENCE_S, wait_until

PORT = 17181
SUPERUSER = "super:may do all"
PACKAGE = "org.apache.zookeeper.server"
DEBIAN_JARS = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
JARS = os.environ.get("ZOOKEEPER_CLASSPATH", DEBIAN_JARS)


class Ensemble:
    """One server. It takes a snapshot every few hundred writes, so both kinds of file matter."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self._resources = contextlib.ExitStack()
        self.host = self._resources.enter_context(claim_address()).getsockname()[0]
        self.address = f"{self.host}:{PORT}"
        self._processes = self._resources.enter_context(Processes(folder))
        self._server = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._resources.close()

    def start(self, overrides=None):
        """`overrides` are Java system properties."""
        config = self.folder / "zoo.cfg"
        config.write_text(
            f"dataDir={self.data}\nclientPortAddress={self.host}\nclientPort={PORT}\n"
            "tickTime=2000\nmaxClientCnxns=0\nadmin.enableServer=false\n"
        )
        properties = {
            "java.net.preferIPv4Stack": "true",
            "org.slf4j.simpleLogger.defaultLogLevel": "warn",
            "jute.maxbuffer": 16 << 20,
            "znode.container.checkIntervalMs": 1 << 30,  # Its own deletions would be writes.
            "zookeeper.authProvider.1": f"{PACKAGE}.auth.SASLAuthenticationProvider",
            "zookeeper.extendedTypesEnabled": "true",
            "zookeeper.snapCount": 500,
            "zookeeper.preAllocSize": 64,
            "zookeeper.DigestAuthenticationProvider.superDigest": make_digest_acl_credential(
                *SUPERUSER.split(":")
            ),
            **(overrides or {}),
        }
        self._server = self._processes.spawn(
            *"java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp".split(),
            JARS,
            *(f"-D{name}={value}" for name, value in properties.items()),
            f"{PACKAGE}.ZooKeeperServerMain",
            config,
        )
        wait_until(self._is_serving, "ZooKeeper to serve")

    def _is_serving(self):
        assert self._server.poll() is None, self._server.errors()
        with contextlib.suppress(OSError), socket.create_connection((self.host, PORT), 1) as link:
            link.sendall(b"srvr")
            return b"Mode: " in link.makefile("rb").read()

    def stop(self):
        self._server.kill_tree()


@contextlib.contextmanager
def connected(address, *logins, **options):
    """A kazoo client that has those digest logins."""
    client = KazooClient(address, auth_data=[("digest", each) for each in logins], **options)
    client.start(PATIENCE_S)
    try:
        yield client
    finally:
        client.stop()
        client.close()
