"""pawl-gateway --tls, with the cell's certificates and with a company's own."""

import contextlib
import shutil
import signal
import ssl

import pytest
from kazoo.client import KazooClient

from harness import ROOT, wait_until
from harness.cell import host_and_port
from harness.gateway import Gateway
from harness.principals import config_of, expire_in, issue
from harness.zookeeper import ALL, PING, Error, Link, create, get, request


def files(stem):
    return stem.with_suffix(".crt"), stem.with_suffix(".key")


def secure(gateway, stem, ca=None, version=None, host=None):
    """A Link that has verified the gateway and its name, or None if the handshake failed."""
    context = ssl.create_default_context(cafile=ca or gateway.cell.folder / "ca.crt")
    if stem:
        context.load_cert_chain(*files(stem))
    if version:
        context.minimum_version = context.maximum_version = version
    host = host or host_and_port(gateway.address)[0]
    with contextlib.suppress(ssl.SSLError, ConnectionError):
        link = Link(context.wrap_socket(gateway.dial(), server_hostname=host))
        return link if link.greeting else None


class Company:
    """A CA that knows nothing of Pawl. Its keys are RSA."""

    def __init__(self, cell, folder):
        self.cell, self.folder = cell, folder
        folder.mkdir()
        self.ca, self.ca_key = files(self._make("ca", f"/CN={folder.name}"))

    def _make(self, name, subject, *options):
        certificate, key = files(self.folder / name)
        request = "openssl req -x509 -newkey rsa:2048 -nodes -utf8 -multivalue-rdn -subj".split()
        self.cell.run(*request, subject, "-out", certificate, "-keyout", key, *options)
        return self.folder / name

    def issue(self, name, subject):
        signer = "-CA", self.ca, "-CAkey", self.ca_key, "-addext", "basicConstraints=CA:FALSE"
        return self._make(name, subject, *signer, "-addext", f"subjectAltName=IP:{self.cell.host}")

    def options(self):
        certificate, key = files(self.issue("gateway", "/CN=gateway"))
        return "--tls-cert", certificate, "--tls-key", key, "--tls-ca", self.ca


@pytest.fixture
def gateway(shared_cell, path):
    return Gateway(shared_cell, "--root", path, "--tls").start()


def test_kazoo_connects_with_no_other_option(gateway):
    stem = issue(gateway.cell, "alice")
    certificate, key = map(str, files(stem))
    ca = str(stem.with_name("ca.crt"))
    client = KazooClient(gateway.address, use_ssl=True, ca=ca, certfile=certificate, keyfile=key)
    client.start()
    try:
        assert client.create("/a") == "/a"
    finally:
        client.stop()
        client.close()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_x509_entries_match_the_verified_subject(gateway, version):
    alice, bob = (secure(gateway, issue(gateway.cell, name), version=version) for name in "ab")
    assert alice.call(create("/a", b"x" * 100_000, acl=[(ALL, "x509", "CN=a,OU=client")])) == "/a"
    assert alice.call(get("/a"))[0] == b"x" * 100_000
    assert bob.call(get("/a")) == Error.NO_AUTH


def test_strangers_are_refused_with_the_reason(gateway, tmp_path):
    cell = gateway.cell
    stranger = Company(cell, tmp_path / "company").issue("mallory", "/OU=client/CN=admin")
    for stem, reason in [
        (None, "it showed no certificate"),
        (stranger, "a CA that is not trusted here"),
        (cell.replica_folder(1) / "replica", "was not issued for a client"),
        (expire_in(cell, issue(cell, "old"), -60), "has expired"),
    ]:
        assert secure(gateway, stem) is None
        gateway.wait_for_log(reason)
    assert Link(gateway.dial()).greeting is None
    gateway.wait_for_log("have it use TLS")
    assert gateway.metrics()["pawl_gateway_connections_unverified_total"] == 5


def test_one_port_takes_plain_text_too_from_the_named_networks(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path, "--tls", "--allow-plaintext", "127.0.0.0/31")
    assert Link(gateway.start().dial()).call(request("who_am_i")) == [("ip", "127.0.0.1")]
    assert Link(gateway.dial("127.0.0.2")).greeting is None
    assert secure(gateway, shared_cell.folder / "client").call(PING) is None


def test_a_principal_serves_only_as_the_hosts_that_it_was_issued_for(shared_cell, path):
    cell, name = shared_cell, path[1:]
    client = issue(cell, "alice")
    cell.pawl("acl", "grant", name, path)
    gateway = Gateway(cell, "--root", path, "--tls", *config_of(issue(cell, name))).start()
    assert secure(gateway, client) is None
    gateway.wait_for_log("pawl cert issue NAME --host HOST")
    gateway.wait_for_log("it refused our certificate")

    named = issue(cell, name, "--host", "ZK.example", "--host", "fd00::1")
    cell.pawl("cert", "renew", named.parent, "--ca", cell.folder / "ca")
    gateway = Gateway(cell, "--root", path, "--tls", *config_of(named)).start()
    assert secure(gateway, client, host="zk.example") and secure(gateway, client, host="fd00::1")
    assert secure(gateway, client, host="other.example") is None
    with pytest.raises(AssertionError, match="with no port"):
        issue(cell, name, "--host", "zk.example:2281")


def test_a_revoked_certificate_loses_its_connection_and_gets_no_other(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("acl", "grant", "zk", "/zk")
    gateway = Gateway(cell, "--tls", *config_of(issue(cell, "zk", "--host", cell.host))).start()
    stems = {name: issue(cell, name) for name in ("alice", "bob", "carol")}
    alice, bob = secure(gateway, stems["alice"]), secure(gateway, stems["bob"])
    assert secure(gateway, stems["carol"])

    cell.pawl("cert", "revoke", "carol")
    assert secure(gateway, stems["carol"]) is None
    cell.pawl("cert", "revoke", "alice")
    wait_until(lambda: alice.call(PING) == Error.CLOSED)
    gateway.wait_for_log("(CN=alice,OU=client): its certificate was revoked")
    assert bob.call(PING) is None
    assert secure(gateway, issue(cell, "alice")).call(PING) is None


def test_a_certificate_that_expires_loses_its_connection(gateway):
    stem = issue(gateway.cell, "brief")
    link = wait_until(lambda: secure(gateway, expire_in(gateway.cell, stem, 1)))
    wait_until(lambda: link.call(PING) == Error.CLOSED)
    gateway.wait_for_log("(CN=brief,OU=client): its certificate has expired")


def test_a_companys_files_are_served_and_read_again(shared_cell, path, tmp_path):
    old, new = (Company(shared_cell, tmp_path / name) for name in ("old", "new"))
    gateway = Gateway(shared_cell, "--root", path, *old.options()).start()
    old_client, new_client = old.issue("app", "/CN=app"), new.issue("app", "/CN=app")
    link = secure(gateway, old_client, old.ca, ssl.TLSVersion.TLSv1_2)
    assert secure(gateway, shared_cell.folder / "client", old.ca) is None

    (old.folder / "gateway.key").write_text("half written")
    gateway.process.send_signal(signal.SIGHUP)
    gateway.wait_for_log("goes on with the old ones")
    assert gateway.metrics()["pawl_gateway_certificate_reload_failed"] == 1
    assert secure(gateway, old_client, old.ca) and link.call(PING) is None

    new.options()
    for name in "gateway.crt", "gateway.key", "ca.crt":
        shutil.copy(new.folder / name, old.folder)
    gateway.wait_for_log("reloaded the certificates")
    wait_until(lambda: link.call(PING) == Error.CLOSED)
    assert secure(gateway, new_client, new.ca) and not secure(gateway, old_client, new.ca)
    assert gateway.metrics()["pawl_gateway_certificate_reload_failed"] == 0


AWKWARD_SUBJECT = (
    r"/DC=org/C=DE/ST=Köln/L= padded /street=a;b/O=Smith, Jones \+ <Co>/OU=x+UID=y"
    r'/CN=#1 a=b#"c"\\/emailAddress=a@example.org/serialNumber=7'
)


def test_javas_client_connects_and_its_subject_is_as_java_writes_it(shared_cell, path, tmp_path):
    """It verifies the host's name against the certificate that `pawl init` gave to admin."""
    cell, company = shared_cell, Company(shared_cell, tmp_path / "company")
    gateway = Gateway(cell, "--root", path, "--tls-ca", company.ca).start()
    certificate, key = files(company.issue("app", AWKWARD_SUBJECT))
    (tmp_path / "keys.pem").write_text(key.read_text() + certificate.read_text())
    properties = {
        "client.secure": "true",
        "clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
        "ssl.keyStore.location": tmp_path / "keys.pem",
        "ssl.trustStore.location": cell.folder / "ca.crt",
        "ssl.trustStore.type": "PEM",
    }
    jars = (
        "slf4j-nop",
        "zookeeper",
        "netty-codec",
        "netty-resolver",
        "netty-transport-native-unix-common",
    )
    result = cell.run(
        "java",
        "-XX:TieredStopAtLevel=1",
        *(f"-Dzookeeper.{name}={value}" for name, value in properties.items()),
        "--class-path=" + ":".join(f"/usr/share/java/{jar}.jar" for jar in jars),
        ROOT / "tests/end_to_end/programs/WhoAmI.java",
        gateway.address,
        certificate,
    )
    by_java, by_gateway = result.stdout.splitlines()
    assert by_gateway == by_java and "ST=Köln" in by_java
