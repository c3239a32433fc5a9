"""Renewing signs only what the CA issued, and a revocation holds whatever happens later."""

import datetime
import shutil

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization


from harness.principals import config_of, expire_in, issue


@pytest.fixture
def cell(make_cell):
    return make_cell(replicas=1)


@pytest.fixture
def stopped(make_cell):
    return make_cell(replicas=1, start=False)


def renew(cell, *arguments, status=0):
    return cell.pawl("cert", "renew", *arguments, "--ca", cell.folder / "ca", status=status)


def rotate(cell, *steps):
    for step in steps:
        cell.pawl("cert", "rotate", step, "--ca", cell.folder / "ca", "--force")


def is_admitted(cell, stem):
    status = cell.pawl("quota", "get", *config_of(stem), status=None).returncode
    assert status in (0, 77)
    return status == 0


def certificate_of(stem):
    return x509.load_pem_x509_certificate(stem.with_suffix(".crt").read_bytes())


def sign_again(cell, stem, serial_number, age):
    old = certificate_of(stem)
    key = serialization.load_pem_private_key((cell.folder / "ca" / "ca.key").read_bytes(), None)
    dates = old.not_valid_before - age, old.not_valid_after
    builder = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), serial_number, *dates, list(old.extensions)
    )
    new = builder.sign(key, hashes.SHA256())
    stem.with_suffix(".crt").write_bytes(new.public_bytes(serialization.Encoding.PEM))


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_renew_signs_nothing_that_another_ca_issued(stopped, make_cell, force):
    other = make_cell(replicas=1, start=False)
    bob = issue(stopped, "bob").parent
    shutil.copy(other.folder / "client.crt", bob)
    shutil.copy(stopped.folder / "ca.crt", other.replica_folder(1))
    for folder in bob, other.folder, other.replica_folder(1):
        before = [file.read_bytes() for file in folder.glob("*.crt")]
        assert "not issued by" in renew(stopped, folder, *force, status=2).stderr
        assert [file.read_bytes() for file in folder.glob("*.crt")] == before


def test_a_replaced_cas_certificate_is_renewed_only_by_force(stopped):
    early, late = (expire_in(stopped, issue(stopped, name), -60) for name in ("early", "late"))
    rotate(stopped, "start", "switch")
    renew(stopped, early.parent)
    rotate(stopped, "finish")
    renew(stopped, early.parent)
    assert "--force" in renew(stopped, late.parent, status=2).stderr
    renew(stopped, late.parent, "--force")
    assert certificate_of(late).issuer == certificate_of(early).issuer


def test_renew_skips_a_revoked_folder_and_goes_on(cell):
    alice, bob = issue(cell, "alice"), issue(cell, "bob")
    assert cell.pawl("cert", "revoke", "alice").stderr == ""
    result = renew(cell, alice.parent, bob.parent, status=77)
    assert "was revoked" in result.stderr and "Renewed bob" in result.stdout
    assert not is_admitted(cell, alice) and is_admitted(cell, bob)
    fresh = issue(cell, "alice")
    renew(cell, fresh.parent)
    assert is_admitted(cell, fresh)


def test_a_key_that_only_the_cell_knows_to_be_revoked_stays_revoked(cell, tmp_path):
    own, foreign = issue(cell, "alice"), issue(cell, "alice")
    sign_again(cell, foreign, serial_number=7, age=datetime.timedelta(days=400))
    said = cell.pawl("cert", "revoke", "alice", "--ca", tmp_path / "absent").stderr
    assert "could not record" in said
    for _ in range(2):
        renew(cell, own.parent, foreign.parent)
        assert not is_admitted(cell, own) and not is_admitted(cell, foreign)


def test_clocks_that_differ_neither_save_an_old_key_nor_bar_a_new_one(cell):
    alice = issue(cell, "alice")
    ahead_us = (certificate_of(alice).serial_number >> 64) + 3_600_000_000
    sign_again(cell, alice, serial_number=ahead_us << 64, age=datetime.timedelta())
    (cell.folder / "ca" / "issued").write_bytes(b"\xef\xbb\xbf alice\t%d \r\n" % ahead_us)
    cell.pawl("cert", "revoke", "alice")
    assert not is_admitted(cell, alice) and is_admitted(cell, issue(cell, "alice"))


@pytest.mark.parametrize("words", [["lock", "/a/l"], ["queue", "take", "/a/q"]], ids=" ".join)
def test_a_holder_that_is_stopped_by_a_revocation_says_so(cell, words):
    cell.pawl("acl", "grant", "alice", "/a")
    cell.pawl("queue", "put", "/a/q", "item")
    command = "sh", "-c", "echo started; exec sleep 600"
    holder = cell.spawn_pawl(
        *words, *config_of(issue(cell, "alice")), "--lease", "2s", "--", *command
    )
    holder.wait_for_lines(1)
    cell.pawl("cert", "revoke", "alice")
    assert holder.finish() == 79
    assert "was revoked" in holder.errors() and "out of reach" not in holder.errors()


def test_revoke_refuses_a_replica_and_doubts_an_unknown_name(cell):
    for name in "replica-1", "Replica-1", "replica-9":
        result = cell.pawl("cert", "revoke", name, status=2)
        assert "cell replace" in result.stderr and result.stdout == ""
    alice = issue(cell, "alice")
    for name in "Alice", "Alice", "alcie":
        assert "did you mean alice?" in cell.pawl("cert", "revoke", name).stderr
    assert is_admitted(cell, alice)
    assert not cell.pawl_json("cert", "revoke", "nobody")["known"]

    (cell.folder / "ca" / "issued").unlink()
    cell.pawl("set", "/pawl/acl/admin", "alice")
    cell.pawl("set", "/hers", "x", *config_of(alice))
    assert "did you mean alice?" in cell.pawl("cert", "revoke", "ALICE").stderr
    assert cell.pawl_json("cert", "revoke", "alice")["known"]


def test_revocations_made_at_once_are_all_recorded_without_the_cas_key(cell):
    (cell.folder / "ca" / "ca.key").unlink()
    names = {f"user{number}" for number in range(8)}
    for process in [cell.spawn_pawl("cert", "revoke", name) for name in names]:
        assert process.finish() == 0
    assert names <= set((cell.folder / "ca" / "revoked").read_text().split())


def test_a_drill_writes_nothing_to_the_live_cells_ca(cell, make_cell, tmp_path):
    cell.pawl("backup", tmp_path / "backup")
    drill = make_cell(replicas=1, init_options=("--restore", tmp_path / "backup"))
    ca = cell.folder / "ca"
    before = {file: file.read_bytes() for file in ca.iterdir()}
    assert not drill.pawl_json("cert", "revoke", "alice", "--ca", ca)["recorded"]
    drill.pawl("cell", "add", drill.new_address(), "--ca", ca, "--out", tmp_path / "new", status=2)
    assert {file: file.read_bytes() for file in ca.iterdir()} == before


def test_a_revocation_outlasts_each_restore_of_an_earlier_backup(cell, tmp_path):
    alice, bob = issue(cell, "alice"), issue(cell, "bob")
    cell.pawl("backup", tmp_path / "backup")
    cell.pawl("cert", "revoke", "alice")
    fresh = issue(cell, "alice")
    cell.addresses[2] = cell.new_address()
    for generation in "first", "second":
        assert cell.pawl_json("cert", "revoke", "admin")["recorded"]
        cell.kill_all()
        old = cell.folder.rename(tmp_path / generation)
        cell.init("--restore", tmp_path / "backup", "--ca", old / "ca")
        cell.start_all()
        assert not is_admitted(cell, alice) and not is_admitted(cell, old / "client")
        assert is_admitted(cell, bob) and is_admitted(cell, fresh)
        cell.pawl("cell", "verify")

    (cell.folder / "ca" / "revoked").write_text("alice\n")
    cell.kill_all()
    line = "init", tmp_path / "new", "--replicas", cell.new_address(), "--ca", cell.folder / "ca"
    assert "revoked:1" in cell.pawl(*line, "--restore", tmp_path / "backup", status=2).stderr


def test_a_damaged_record_of_revocations_stops_a_renewal(stopped):
    (stopped.folder / "ca" / "revoked").write_text("alice 1\nbob\n")
    assert "revoked:2" in renew(stopped, stopped.folder, status=2).stderr
