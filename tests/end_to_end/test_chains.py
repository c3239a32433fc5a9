"""Certificates from an intermediate CA work, and a chain that cannot is refused at the start."""

import datetime
import shutil
import signal

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from harness import wait_until
from harness.principals import config_of, issue

PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)


class Authority:
    def __init__(self, name, parent=None, days=100, key=None, extensions=(), is_ca=True):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        extensions = [x509.BasicConstraints(is_ca, None), *extensions]
        self.pem = (parent or self).sign(self.name, self.key.public_key(), extensions, days)

    def sign(self, subject, public_key, extensions, days=100):
        now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(
            self.name, subject, public_key, serial, now - 9 * DAY, now + days * DAY
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        digest = None if isinstance(self.key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
        return builder.sign(self.key, digest).public_bytes(PEM)

    def certify(self, file, chain, trusted):
        old = x509.load_pem_x509_certificate(file.read_bytes())
        usage = old.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
        file.write_bytes(self.sign(old.subject, old.public_key(), [usage]) + bundle(*chain))
        file.with_name("ca.crt").write_bytes(bundle(*trusted))

    def install(self, cell, *trusted):
        """Becomes the CA of the cell's CA folder, as the successor of the one there."""
        ca = cell.folder / "ca"
        (ca / "ca.crt").rename(ca / "former.crt")
        (ca / "ca.crt").write_bytes(bundle(*trusted))
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (ca / "ca.key").write_bytes(self.key.private_bytes(PEM, *plain))


def bundle(*authorities):
    return b"".join(authority.pem for authority in authorities)


def certificates_of(cell):
    return [cell.folder / "client.crt", *cell.folder.glob("replica-*/replica.crt")]


ROOT = Authority("root")
MIDDLE = Authority("middle", ROOT, days=10)
ISSUER = Authority("issuer", MIDDLE)


@pytest.mark.parametrize(
    "chain, trusted",
    [((), (ISSUER,)), ((), (ROOT, MIDDLE, ISSUER)), ((ISSUER, MIDDLE), (ROOT,))],
    ids=["trusting the issuer", "trusting the whole chain", "trusting the root"],
)
def test_a_cell_forms_and_serves_under_an_intermediate_ca(make_cell, chain, trusted):
    cell = make_cell(replicas=2, start=False)
    for file in certificates_of(cell):
        ISSUER.certify(file, chain, trusted)
    cell.start_all()
    cell.pawl("set", "/a", "x")


def test_a_chain_is_verified_again_at_a_reload_and_its_first_expiry_is_reported(make_cell):
    cell = make_cell(replicas=1, start=False)
    for file in certificates_of(cell):
        ISSUER.certify(file, (ISSUER, MIDDLE), (ROOT,))
    cell.start_all()
    assert "CA expires within 10 day" in cell.log(1)
    watcher = cell.spawn_pawl("lock", "/a", "--", "sh", "-c", "echo held; exec sleep 600")
    watcher.wait_for_lines(1)
    (cell.replica_folder(1) / "ca.crt").write_bytes(bundle(ROOT, Authority("next")))
    cell.replicas[1].send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded the certificates" in cell.log(1))
    cell.pawl("lock", "/a", "--try", "--", "true", status=75)
    assert "closed the connection" not in cell.log(1)


@pytest.mark.parametrize("key", [None, ed25519.Ed25519PrivateKey.generate()], ids=["P-256", "Ed"])
def test_issue_and_renew_write_the_chain(make_cell, key):
    cell = make_cell(replicas=1, start=False)
    issuer = Authority("issuer", MIDDLE, key=key)
    issuer.install(cell, issuer, MIDDLE, ROOT)
    folders = [file.parent for file in certificates_of(cell)]
    ca = "--ca", cell.folder / "ca"
    cell.pawl("cert", "renew", *folders, *ca, "--force")
    alice = issue(cell, "alice")
    cell.pawl("cert", "renew", alice.parent, *ca)
    for folder in *folders, alice.parent:
        (folder / "ca.crt").write_bytes(ROOT.pem)
    cell.start_all()
    cell.pawl("quota", "get", *config_of(alice))
    assert cell.pawl_json("cert", "revoke", "alice")["recorded"]

    for stranger in ROOT, Authority("sibling", ROOT):
        stranger.certify(alice.with_suffix(".crt"), (stranger,), (ROOT,))
        (cell.folder / "ca" / "revoked").unlink(missing_ok=True)
        assert "not issued by" in cell.pawl("cert", "renew", alice.parent, *ca, status=2).stderr


def test_trusting_one_intermediate_admits_no_other_under_its_root(make_cell, tmp_path):
    cell = make_cell(replicas=1, start=False)
    for file in certificates_of(cell):
        ISSUER.certify(file, (), (ISSUER,))
    cell.start_all()
    copy = shutil.copytree(cell.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("data"))
    sibling = Authority("sibling", MIDDLE)
    sibling.certify(copy / "client.crt", (sibling, MIDDLE, ROOT), (ISSUER,))
    cell.pawl("ls", "--config", copy / "client.conf", status=77)


def only_for(usage):
    return {"extensions": [x509.ExtendedKeyUsage([usage])]}


@pytest.mark.parametrize(
    "options, is_sent, said",
    [
        ({}, False, "lacks part of its chain"),
        ({"days": -1}, True, "has expired"),
        ({"is_ca": False}, True, "chain"),
        (only_for(x509.ExtendedKeyUsageOID.SERVER_AUTH), True, "a CA in its chain"),
        (only_for(x509.ExtendedKeyUsageOID.CLIENT_AUTH), True, "a CA in its chain"),
    ],
)
def test_a_chain_that_would_fail_a_handshake_stops_the_start(make_cell, options, is_sent, said):
    cell = make_cell(replicas=1, start=False)
    issuer = Authority("issuer", ROOT, **options)
    issuer.certify(cell.replica_folder(1) / "replica.crt", [issuer] * is_sent, (ROOT,))
    cell.start(1)
    assert cell.replicas[1].finish() == (1 if said == "has expired" else 2)
    assert said in cell.log(1)
