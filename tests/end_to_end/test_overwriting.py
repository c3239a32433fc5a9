"""No command destroys what a path named before."""

import os
import shutil
import stat
import struct

import pytest

from harness import PAWL
from harness.principals import issue

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture
def stopped(make_cell):
    return make_cell(replicas=1, start=False)


def mode_of(file):
    return stat.S_IMODE(file.stat().st_mode)


def renew(cell, folder, status=0):
    return cell.pawl("cert", "renew", folder, "--ca", cell.folder / "ca", "--force", status=status)


def put_behind_link(file, place):
    file.rename(place)
    file.symlink_to(place)
    return place


def test_a_backup_replaces_its_own_cells_and_an_empty_file(shared_cell, tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    shared_cell.pawl("backup", file)
    whole = file.read_bytes()
    link.symlink_to(file.name)
    for former in b"", whole, whole[:-9], whole[:-1] + b"?":
        file.write_bytes(former)
        file.chmod(0o644)
        shared_cell.pawl("backup", link)
        shared_cell.pawl("backup", "--check", file)
        assert link.is_symlink() and mode_of(file) == 0o600


def test_a_backup_replaces_nothing_else(shared_cell, make_cell, tmp_path):
    folder = tmp_path / "backups"
    folder.mkdir()
    own, file = tmp_path / "own", folder / "file"
    shared_cell.pawl("backup", own)
    whole = own.read_bytes()
    make_cell(replicas=1).pawl("backup", file)
    flipped = whole[:30] + bytes([whole[30] ^ 1]) + whole[31:]
    for former in file.read_bytes(), b"notes\n", whole[:20], flipped:
        file.write_bytes(former)
        assert "left alone" in shared_cell.pawl("backup", file, status=2).stderr
        assert file.read_bytes() == former and os.listdir(folder) == ["file"]

    drill = make_cell(replicas=1, init_options=("--restore", own))
    live, restored = shared_cell.status(), drill.status()
    assert restored["cell"] == live["cell"] == live["cell_id"] != restored["cell_id"]
    refusal = drill.pawl("backup", own, status=2).stderr
    assert f"another cell, {live['cell_id']}, and this is {restored['cell_id']}" in refusal
    assert drill.pawl("status").stdout.startswith(f"Cell {restored['cell_id']} ")
    drill.pawl("backup", folder / "drill")
    assert restored["cell_id"] in drill.pawl("backup", "--check", folder / "drill").stdout
    again = drill.pawl("init", folder / "again", "--replicas", "localhost:1", "--restore", own)
    assert again.stdout.startswith("Restored cell") and live["cell"] not in again.stdout.split()[2]
    assert own.read_bytes() == whole


def test_a_backup_leaves_pipes_folders_and_broken_links(shared_cell, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "folder").mkdir()
    for name, target in ("to-pipe", "pipe"), ("broken", "absent"), ("loop", "loop"):
        (tmp_path / name).symlink_to(target)
    before = {file: file.lstat().st_ino for file in tmp_path.iterdir()}
    for file in before:
        shared_cell.pawl("backup", file, status=2)
    assert {file: file.lstat().st_ino for file in tmp_path.iterdir()} == before


def test_a_backup_to_redirected_output_lands_in_that_file(shared_cell, tmp_path):
    output, file = tmp_path / "stdout", tmp_path / "file"
    output.symlink_to("/proc/self/fd/1")
    shared_cell.run("sh", "-c", 'pawl backup "$0" > "$1"', output, file)
    shared_cell.pawl("backup", "--check", file)
    assert output.is_symlink()


@as_root
def test_a_backup_keeps_its_owner_but_is_not_given_to_a_stranger(shared_cell, tmp_path):
    file = tmp_path / "file"
    file.touch()
    os.chown(file, NOBODY, NOBODY)
    assert "another user" in shared_cell.pawl("backup", file, status=2).stderr
    file.unlink()
    shared_cell.pawl("backup", file)
    os.chown(file, NOBODY, NOBODY)
    shared_cell.pawl("backup", file)
    assert (file.stat().st_uid, file.stat().st_gid) == (NOBODY, NOBODY)
    tmp_path.chmod(0o1777)
    assert "another user" in shared_cell.pawl("backup", file, status=2).stderr


@as_root
@pytest.mark.parametrize("mode, status", [(0o600, 0), (0o644, 0), (0o640, 2)])
def test_a_group_that_cannot_be_kept_matters_only_if_it_has_rights(
    shared_cell, tmp_path, mode, status
):
    file = tmp_path / "file"
    file.touch()
    file.chmod(mode)
    os.chown(file, -1, NOBODY)
    shared_cell.run("setpriv", "--bounding-set=-chown", PAWL, "backup", file, status=status)
    assert (file.stat().st_size > 0) == (status == 0)


def test_renew_keeps_links_modes_and_owners(stopped, tmp_path):
    folder = issue(stopped, "alice").parent
    places = [put_behind_link(folder / name, tmp_path / name) for name in ("client.crt", "ca.crt")]
    owner = NOBODY if os.geteuid() == 0 else os.geteuid()
    before = [place.read_bytes() for place in places]
    for place in places:
        place.chmod(0o640)
        os.chown(place, owner, -1)
    stopped.pawl("cert", "rotate", "start", "--ca", stopped.folder / "ca")
    renew(stopped, folder)
    for place, former in zip(places, before):
        assert (folder / place.name).is_symlink() and place.read_bytes() != former
        assert (mode_of(place), place.stat().st_uid) == (0o640, owner)


def test_renew_keeps_an_acl(stopped):
    file, name, anyone = stopped.folder / "client.crt", "system.posix_acl_access", 2**32 - 1
    entries = (1, 6, anyone), (2, 4, NOBODY), (4, 0, anyone), (16, 4, anyone), (32, 0, anyone)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(file, name, acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    renew(stopped, stopped.folder)
    assert os.getxattr(file, name) == acl


def test_renew_destroys_no_key_bundle_or_pipe(stopped, make_cell, tmp_path):
    stem = issue(stopped, "alice")
    trusted, certificate = stem.with_name("ca.crt"), stem.with_suffix(".crt")
    other = make_cell(replicas=1, start=False)
    bundle, notes = tmp_path / "bundle", tmp_path / "notes"
    bundle.write_bytes(trusted.read_bytes() + (other.folder / "ca.crt").read_bytes())
    notes.write_text("notes")
    before = certificate.read_bytes()
    for target in stopped.folder / "ca" / "ca.key", bundle, notes:
        contents = target.read_bytes()
        trusted.unlink()
        trusted.symlink_to(target)
        renew(stopped, stem.parent, status=2)
        assert target.read_bytes() == contents and trusted.is_symlink()
    trusted.unlink()
    os.mkfifo(trusted)
    renew(stopped, stem.parent, status=2)
    assert trusted.is_fifo() and certificate.read_bytes() == before

    trusted.unlink()
    combined = before + stem.with_suffix(".key").read_bytes()
    certificate.write_bytes(combined)
    assert "private key" in renew(stopped, stem.parent, status=2).stderr
    assert certificate.read_bytes() == combined


def test_a_rotation_keeps_links_and_other_files(stopped, tmp_path):
    ca = stopped.folder / "ca"
    places = [put_behind_link(ca / name, tmp_path / name) for name in ("ca.key", "ca.crt")]
    before = [place.read_bytes() for place in places]
    for name in "next.crt.draft", "next.key":
        (ca / name).write_text("mine")
    stopped.pawl("cert", "rotate", "start", "--ca", ca, status=1)
    assert (ca / "next.key").read_text() == "mine"
    (ca / "next.key").unlink()
    for step in "start", "switch", "finish":
        stopped.pawl("cert", "rotate", step, "--ca", ca, "--force")
    for place, former in zip(places, before):
        assert (ca / place.name).is_symlink() and former not in place.read_bytes()
    assert (ca / "next.crt.draft").read_text() == "mine" and mode_of(places[0]) == 0o600
    issue(stopped, "alice")


def test_cell_add_keeps_a_linked_config_and_refuses_a_broken_link(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    place = put_behind_link(cell.config, tmp_path / "shared.conf")
    place.chmod(0o600)
    address, out = cell.new_address(), tmp_path / "out"
    line = "cell", "add", address, "--ca", cell.folder / "ca", "--out", out
    out.symlink_to("absent")
    cell.pawl(*line, status=2)
    assert len(cell.pawl_json("cell", "config")["replicas"]) == 1
    out.unlink()
    cell.pawl(*line)
    assert cell.config.is_symlink() and address in place.read_text() and mode_of(place) == 0o600


def test_dev_does_not_empty_what_its_log_is_a_link_to(stopped, processes, tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    (stopped.replica_folder(1) / "pawld.log").symlink_to(notes)
    assert "left alone" in processes.run(PAWL, "dev", stopped.folder, status=2).stderr
    assert notes.read_text() == "mine"


def test_fetch_removes_only_its_own_old_versions(shared_cell, path, tmp_path):
    source, target, store = tmp_path / "source", tmp_path / "live", tmp_path / ".live.pawl"
    source.mkdir()
    for number in range(3):
        (source / "file").write_text(str(number))
        shared_cell.pawl("publish", path, source)
        shared_cell.pawl("fetch", path, target)
        if number == 0:
            first = target.resolve()
            saved = shutil.copytree(first, store / f"{first.name}.saved")
    assert (saved / "file").read_text() == "0" and not first.exists()
