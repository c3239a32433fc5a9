"""Clients' credentials, good and bad. Each is a stem: STEM.crt and STEM.key are its files."""

import datetime
import itertools

from cryptography import x509
from cryptography.hazmat.primitives import serialization

_numbers = itertools.count(1)


def issue(cell, name, *options):
    folder = cell.folder.parent / f"{name}-{next(_numbers)}"
    cell.pawl("cert", "issue", name, "--ca", cell.folder / "ca", "--out", folder, *options)
    return folder / "client"


def open_root(cell):
    """Lets every principal use all of a new cell but /pawl."""
    cell.pawl("acl", "set", "/", "--read", "everyone", "--write", "everyone")


class Ordinary:
    """A principal who is no administrator, with a grant on `path`. It runs clients as Cell does."""

    def __init__(self, cell, name, path):
        cell.pawl("acl", "grant", name, path)
        self.cell, self.config = cell, issue(cell, name).with_suffix(".conf")

    def __getattr__(self, method):
        def run(*arguments, env=(), **options):
            env = {"PAWL_CONFIG": self.config, **dict(env)}
            return getattr(self.cell, method)(*arguments, env=env, **options)

        return run


def config_of(stem):
    """The options with which a command acts as that principal."""
    return "--config", stem.with_suffix(".conf")


def expire_in(cell, stem, seconds):
    """Signs the certificate again with another end, since --days cannot say one so near."""
    file = stem.with_suffix(".crt")
    old = x509.load_pem_x509_certificate(file.read_bytes())
    key = serialization.load_pem_private_key((cell.folder / "ca" / "ca.key").read_bytes(), None)
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    builder = x509.CertificateBuilder(
        issuer_name=old.issuer,
        subject_name=old.subject,
        public_key=old.public_key(),
        serial_number=old.serial_number,
        not_valid_before=now - datetime.timedelta(days=1),
        not_valid_after=now + datetime.timedelta(seconds=seconds),
        extensions=list(old.extensions),
    )
    new = builder.sign(key, old.signature_hash_algorithm)
    file.write_bytes(new.public_bytes(serialization.Encoding.PEM))
    return stem
