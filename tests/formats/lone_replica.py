"""A cell of one pawld whose id and members are the same on every run. Its keys are always new."""

import contextlib
import shutil

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from harness import PAWLD, wait_until
from harness.principals import issue
from harness.raw import Connection, tls_context

CELL = 0x0123456789ABCDEF
RESTORED_CELL = 0x1122334455667788
# Never dialed: a replica does not dial itself, and clients use the address that it listens on.
ADDRESS = "pawl-1.invalid:7400"


class LoneReplica:
    """Takes over a Cell of one replica that has been through init and is not running."""

    def __init__(self, cell):
        self.cell = cell
        self.data = cell.replica_folder(1) / "data"
        self._stems = {"admin": cell.folder / "client"}
        shutil.rmtree(self.data)
        cell.configure(1, listen=cell.addresses[1])

    def format(self, cell_id=CELL, *options):
        names = "--cell", f"{cell_id:x}", "--replica", 1, "--members", f"1={ADDRESS}"
        self.cell.run(PAWLD, "--format", self.data, "--new-key", *names, *options)

    def shorten_history(self):
        self.cell.configure(1, history_size="1MiB")

    def restore(self, source):
        self.format(RESTORED_CELL, "--restore", source, "--revision-floor", 1000, "--no-wait")

    def start(self, cell_id=CELL):
        self._certify(cell_id)
        self.cell.start(1)
        wait_until(self._is_master, "the replica to elect itself")

    def connect(self, principal):
        if principal not in self._stems:
            self._stems[principal] = issue(self.cell, principal)
        return Connection(self.cell.addresses[1], tls_context(self.cell, self._stems[principal]))

    def _is_master(self):
        assert self.cell.running(), "the replica has exited"
        with contextlib.suppress(ConnectionRefusedError), self.connect("admin") as connection:
            return connection.hello().call("locate", 0, 5000)[0][4] == 1

    def _certify(self, cell_id):
        """Signs the replica's certificate again, for that cell."""
        file = self.cell.replica_folder(1) / "replica.crt"
        old = x509.load_pem_x509_certificate(file.read_bytes())
        cell = x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, f"{cell_id:016x}")
        subject = x509.Name([cell if part.oid == cell.oid else part for part in old.subject])
        dates = old.not_valid_before, old.not_valid_after
        builder = x509.CertificateBuilder(
            old.issuer, subject, old.public_key(), old.serial_number, *dates, list(old.extensions)
        )
        pem = (self.cell.folder / "ca" / "ca.key").read_bytes()
        key = serialization.load_pem_private_key(pem, None)
        new = builder.sign(key, old.signature_hash_algorithm)
        file.write_bytes(new.public_bytes(serialization.Encoding.PEM))
