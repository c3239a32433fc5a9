"""A company's CA, made by the openssl command alone, and cells that trust it."""

import datetime
import ipaddress
import itertools
import shutil
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from .cell import host_and_port

EC = "ec", "-pkeyopt", "ec_paramgen_curve:P-256"
RSA = ("rsa:2048",)
AUTHORITY = "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"
LEAF = "basicConstraints=critical,CA:FALSE"


class Company:
    """A root, which `bundle` holds, and an issuing CA. A stem names STEM.crt and STEM.key."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self._numbers = itertools.count(1)
        self.root = self._make("/CN=Example root", AUTHORITY, None, days=400)
        self.bundle = self.root.with_suffix(".crt")
        self.new_issuer()

    def _make(self, subject, extensions, issuer, key=EC, days=1):
        stem = self.folder / str(next(self._numbers))
        command = ["openssl", "req", "-config", "/dev/null", "-x509", "-nodes", "-newkey", *key]
        command += ["-subj", subject, "-days", str(days)]
        command += ["-keyout", f"{stem}.key", "-out", f"{stem}.crt"]
        command += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"] if issuer else []
        command += [word for extension in extensions for word in ("-addext", extension)]
        subprocess.run(command, check=True, capture_output=True)
        return stem

    def new_issuer(self):
        subject = f"/CN=Example issuer {next(self._numbers)}"
        self.issuer = self._make(subject, AUTHORITY, self.root, days=200)

    def issue(self, subject="/", names=None, usage="clientAuth", key=EC):
        extensions = [LEAF, f"extendedKeyUsage={usage}"]
        extensions += [f"subjectAltName=critical,{names}"] if names else []
        stem = self._make(subject, extensions, self.issuer, key)
        with stem.with_suffix(".crt").open("ab") as file:
            file.write(self.issuer.with_suffix(".crt").read_bytes())
        return stem

    def issue_for(self, address, subject="/", **options):
        host = host_and_port(address)[0]
        try:
            name = f"IP:{ipaddress.ip_address(host)}"
        except ValueError:
            name = f"DNS:{host}"
        return self.issue(subject, name, "serverAuth,clientAuth", **options)

    def cut_short(self, stem, seconds):
        """Signs it again with another end, since the command cannot say one so near."""
        file = stem.with_suffix(".crt")
        old = x509.load_pem_x509_certificate(file.read_bytes())
        key = serialization.load_pem_private_key(self.issuer.with_suffix(".key").read_bytes(), None)
        dates = old.not_valid_before, old.not_valid_before + datetime.timedelta(seconds=seconds)
        parts = old.issuer, old.subject, old.public_key(), old.serial_number
        new = x509.CertificateBuilder(*parts, *dates, list(old.extensions))
        pem = new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        file.write_bytes(pem + self.issuer.with_suffix(".crt").read_bytes())
        return stem

    def equip(self, cell):
        """Adds the files that `pawl init --external-ca` asks for."""
        for number, address in cell.addresses.items():
            install(self.issue_for(address), cell.replica_folder(number) / "replica")
        install(self.issue("/CN=ops"), cell.folder / "client")

    def client(self, cell, *arguments, **options):
        """The options with which a command shows a new certificate. See `issue`."""
        stem = self.issue(*arguments, **options)
        folder = stem.with_suffix(".client")
        folder.mkdir()
        install(stem, folder / "client")
        shutil.copy(cell.config, folder)
        shutil.copy(cell.folder / "ca.crt", folder)
        return "--config", folder / "client.conf"


def install(stem, target, suffixes=(".key", ".crt")):
    for suffix in suffixes:
        shutil.copy(stem.with_suffix(suffix), target.with_suffix(".new"))
        target.with_suffix(".new").replace(target.with_suffix(suffix))
