"""`pawl publish` and `pawl fetch`."""

import grp
import os
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import wait_until
from harness.python import load_pawl
from harness.recipes import (
    fail_over,
    names,
    pause_past_lease,
    read_folder,
    resume,
    write_folder,
)

pawl = load_pawl()
MIB = 1 << 20


@pytest.fixture
def publish(shared_cell, path, tmp_path_factory):
    """Publishes files at `path`, and returns the revision."""

    def run(files, *options, status=0):
        folder = write_folder(tmp_path_factory.mktemp("set") / "files", files)
        return int(shared_cell.pawl("publish", path, folder, *options, status=status).stdout or 0)

    return run


def test_a_fetch_gives_exactly_what_was_published(shared_cell, path, tmp_path):
    files = {"a": b"\0\xff\r\n", "empty": b"", "d/e/é f": b"x", ".hidden": b"y", "-n/...": b"z"}
    source = write_folder(tmp_path / "source", files)
    (source / "d" / "hollow").mkdir()
    revision = shared_cell.pawl("publish", path, f"{source}/").stdout
    assert shared_cell.pawl("fetch", path, "live/", cwd=tmp_path).stdout == revision
    assert read_folder(tmp_path / "live") == files
    assert (tmp_path / "live" / "d" / "hollow").is_dir()
    assert set(os.listdir(tmp_path)) == {"source", "live", ".live.pawl"}


def test_a_set_may_outgrow_a_transaction(shared_cell, path, publish, tmp_path):
    files = {f"large/{n}": bytes([n]) * MIB for n in range(5)}
    files |= {f"small/{n}": b"%d" % n for n in range(1100)}
    publish(files)
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert read_folder(tmp_path / "live") == files


def test_the_last_five_versions_are_kept(shared_cell, path, publish, tmp_path):
    live = tmp_path / "live"
    revisions = [publish({f"d/{n}": b"x"}) for n in range(7)]
    for n in range(2, 7):
        shared_cell.pawl("fetch", path, live, "--at", revisions[n])
        assert read_folder(live) == {f"d/{n}": b"x"}
    gone = shared_cell.pawl("fetch", path, live, "--at", revisions[1], status=76)
    assert f"oldest kept is {revisions[2]}" in gone.stderr
    assert len(names(shared_cell, f"{path}/versions")) == 5
    assert sum(each.is_dir() for each in (tmp_path / ".live.pawl").iterdir()) == 2


def test_a_guarded_publish_that_is_refused_leaves_nothing(shared_cell, path, publish):
    first = publish({"a": b"1"}, "--if-revision", 0)
    publish({"a": b"2"}, "--if-revision", 0, status=1)
    publish({"a": b"3"}, "--if-revision", first)
    publish({"a": b"4"}, "--if-revision", first, status=1)
    ended = shared_cell.pawl("lock", f"{path}-lock", "--", "printenv", "PAWL_SEQUENCER")
    publish({"a": b"5"}, "--sequencer", ended.stdout.strip(), status=1)
    assert len(names(shared_cell, f"{path}/versions")) == 2


def test_the_same_files_make_no_new_version(shared_cell, path, publish):
    files = {"a": b"1", "d/b": b"2"}
    publish({"a": b"0"})
    first = publish(files)
    assert publish(files) == publish(files, "--if-revision", first) == first
    assert len(names(shared_cell, f"{path}/versions")) == 2
    ended = shared_cell.pawl("lock", f"{path}-lock", "--", "printenv", "PAWL_SEQUENCER")
    publish(files, "--sequencer", ended.stdout.strip(), status=1)
    publish(files, "--if-revision", 0, status=1)
    assert publish(files, "--keep", 1) == first
    assert len(names(shared_cell, f"{path}/versions")) == 1
    assert publish(files, "--top-mode", 711) > first


def test_the_same_files_mend_a_damaged_version(shared_cell, path, publish, tmp_path):
    first = publish({"a": b"1"})
    name = shared_cell.pawl("get", f"{path}/current").stdout
    shared_cell.pawl("set", f"{path}/versions/{name}/a", "2")
    assert publish({"a": b"1"}) > first
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert read_folder(tmp_path / "live") == {"a": b"1"}


def test_a_draft_is_cleared_only_once_its_marker_has_gone(shared_cell, path, publish, tmp_path):
    draft = "0123456789abcdef"
    shared_cell.pawl("create", "-p", f"{path}/drafts/{draft}")
    shared_cell.pawl("create", "-p", f"{path}/versions/{draft}/half/of/it")
    shared_cell.pawl("create", "-p", f"{path}/versions/foreign/file")
    shared_cell.pawl("fetch", path, tmp_path / "live", status=1)
    publish({"a": b"1"})
    assert draft in names(shared_cell, f"{path}/versions")
    shared_cell.pawl("rm", f"{path}/drafts/{draft}")
    publish({"a": b"2"})
    assert {draft, "foreign"} & set(names(shared_cell, f"{path}/versions")) == {"foreign"}


def test_a_killed_publisher_leaves_no_half_behind(shared_cell, path, publish, tmp_path):
    old, new = {"a": b"1"}, {f"{n}": bytes(MIB) for n in range(16)}
    publish(old)
    events = shared_cell.spawn_pawl(
        "watch", f"{path}/drafts", "--children", "--initial", stdout=subprocess.PIPE
    )
    events.stdout.readline()
    folder = write_folder(tmp_path / "large", new)
    publisher = shared_cell.spawn_pawl("publish", path, folder, "--lease", "1s")
    events.stdout.readline()
    publisher.kill()
    wait_until(lambda: not names(shared_cell, f"{path}/drafts"))
    shared_cell.pawl("fetch", path, tmp_path / "live")
    had_finished = [old, new].index(read_folder(tmp_path / "live"))
    publish({"a": b"2"})
    assert len(names(shared_cell, f"{path}/versions")) == 2 + had_finished


def test_racing_publishers_never_give_a_reader_a_mixture(shared_cell, path, tmp_path):
    sets = [{f"{who}/{n}": who.encode() * 60_000 for n in range(40)} for who in "ab"]
    folders = [write_folder(tmp_path / f"set-{n}", files) for n, files in enumerate(sets)]
    shared_cell.pawl("publish", path, folders[0])

    def keep_publishing(folder):
        for mode in 711, 750, 751, 755, 775:
            shared_cell.pawl("publish", path, folder, "--top-mode", mode)

    def keep_fetching(target):
        while True:
            is_last = all(each.done() for each in publishers)
            shared_cell.pawl("fetch", path, target)
            assert read_folder(target) in sets
            if is_last:
                return

    with ThreadPoolExecutor(4) as pool:
        publishers = [pool.submit(keep_publishing, folder) for folder in folders]
        readers = [pool.submit(keep_fetching, tmp_path / name) for name in "xy"]
        for each in publishers + readers:
            each.result()
    assert len(names(shared_cell, f"{path}/versions")) == 5


@pytest.mark.parametrize(
    "make, name, cause",
    [
        (lambda file: file.write_bytes(bytes(MIB + 1)), "huge", "1 MiB"),
        (lambda file: file.symlink_to("good"), "link", "symbolic link"),
        (os.mkfifo, "pipe", "plain file"),
        (lambda file: file.touch(), "bell\a", "control"),
        (lambda file: file.touch(), "latin\udce9", "UTF-8"),
    ],
    ids=["huge", "link", "pipe", "control", "latin"],
)
def test_publish_names_the_file_that_it_cannot_take(shared_cell, path, tmp_path, make, name, cause):
    folder = write_folder(tmp_path / "set", {"good": b"x"})
    make(folder / name)
    refusal = shared_cell.pawl("publish", path, folder, status=None)
    assert refusal.returncode in (1, 2)
    assert name[:4] in refusal.stderr and cause in refusal.stderr
    shared_cell.pawl("stat", path, status=1)


def test_fetch_leaves_alone_what_it_did_not_make(shared_cell, path, publish, tmp_path):
    publish({"a": b"1"})
    write_folder(tmp_path / "folder", {"mine": b"x"})
    write_folder(tmp_path / ".squatted.pawl", {"mine": b"x"})
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to("folder")
    (tmp_path / ".redirected.pawl").symlink_to("folder")
    before = sorted(tmp_path.rglob("*")), read_folder(tmp_path)
    for target in ["folder", "file", "link", "link/", "squatted", "redirected", ".", ".."]:
        refusal = shared_cell.pawl("fetch", path, target, cwd=tmp_path, status=1)
        assert "left alone" in refusal.stderr
    assert (sorted(tmp_path.rglob("*")), read_folder(tmp_path)) == before


def test_a_version_that_was_edited_by_hand_is_not_fetched(shared_cell, path, publish, tmp_path):
    publish({"a": b"1", "b": b"2"})
    shared_cell.pawl("fetch", path, tmp_path / "live")
    shared_cell.pawl("rm", f"{path}/versions/{shared_cell.pawl('get', f'{path}/current').stdout}/b")
    assert "publish again" in shared_cell.pawl("fetch", path, tmp_path / "live", status=1).stderr
    assert read_folder(tmp_path / "live") == {"a": b"1", "b": b"2"}


def test_a_failure_of_exec_is_the_status_of_fetch(shared_cell, path, publish, tmp_path):
    publish({"a": b"1"})
    shared_cell.pawl("fetch", path, tmp_path / "live", "--exec", "exit 7", status=7)


def test_a_follower_gets_versions_through_a_fail_over_and_an_expiry(make_cell, tmp_path):
    cell = make_cell(replicas=3)
    hook = 'echo "$PAWL_REVISION $(cat live/a)"; false'
    follower = cell.spawn_pawl(
        "fetch", "/c", "live", "--follow", "--lease", "1s", "--exec", hook, cwd=tmp_path
    )
    faults = [lambda: None, lambda: fail_over(cell), lambda: pause_past_lease(cell, follower)]
    for n, fault in enumerate(faults):
        fault()
        folder = write_folder(tmp_path / f"set-{n}", {"a": b"%d" % n})
        revision = int(cell.pawl("publish", "/c", folder).stdout)
        resume(follower)
        wait_until(lambda: f"{revision} {n}" in follower.lines())
    assert len(follower.lines()) == 2 * len(faults)


def test_a_folder_with_no_files_is_published_only_on_request(shared_cell, path, publish, tmp_path):
    publish({"a": b"1"})
    folder = tmp_path / "settings"
    for empty in folder, folder / "mount-point":
        empty.mkdir()
        assert "--allow-empty" in shared_cell.pawl("publish", path, folder, status=1).stderr
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert read_folder(tmp_path / "live") == {"a": b"1"}
    publish({}, "--allow-empty")
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert os.listdir(tmp_path / "live") == []


def modes_in(folder):
    folder = folder.resolve()
    everything = [folder, *folder.rglob("*")]
    return {str(each.relative_to(folder)): each.stat().st_mode & 0o7777 for each in everything}


def test_modes_travel_with_the_files_less_the_set_id_bits(shared_cell, path, tmp_path):
    files = {"a": 0o644, "a.sh": 0o6755, "a0/key": 0o600, "a0/b/c": 0o444, "a0.d/e": 0o666}
    folders = {"a0/hollow": 0o1777, "a0/b": 0o555, "a0": 0o700, "a0.d": 0o2775, ".": 0o750}
    source = write_folder(tmp_path / "source", dict.fromkeys(files, b"x"))
    (source / "a0" / "hollow").mkdir()
    for name, mode in (files | folders).items():
        (source / name).chmod(mode)
    shared_cell.pawl("publish", path, source, "--top-mode", 750)
    for _ in range(3):
        shared_cell.pawl("fetch", path, tmp_path / "live")
    assert modes_in(tmp_path / "live") == {n: m & 0o1777 for n, m in (files | folders).items()}
    assert sum(each.is_dir() for each in (tmp_path / ".live.pawl").iterdir()) == 2


@pytest.mark.parametrize(
    "line", ["", "\nmodes 777*2", "\nmodes 777*4", "\nmodes 777*3x", "\nmodes 777:a*3"]
)
def test_a_version_without_modes_is_fetched_for_its_user_alone(
    shared_cell, path, publish, tmp_path, line
):
    publish({"tls/key": b"x"})
    version = f"{path}/versions/{shared_cell.pawl('get', f'{path}/current').stdout}"
    shared_cell.pawl("set", version, shared_cell.pawl("get", version).stdout.split("\n")[0] + line)
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert modes_in(tmp_path / "live") == {".": 0o700, "tls": 0o700, "tls/key": 0o600}


def test_python_publishes_and_fetches_modes(shared_cell, path):
    files = {"bin/hook": "x", "tls/key": "y"}
    modes_of_hook = {"bin/hook": 0o750}
    with pawl.connect(shared_cell.config) as s:
        s.publish(path, files, modes={"bin/hook": 0o104750}, groups={"bin/hook": "web team"})
        assert s.fetch(path).groups == dict.fromkeys(["", "bin/", "bin/hook"], "web team")
        modes = {"": 0o750, "bin/": 0o750, "bin/hook": 0o750, "tls/": 0o700, "tls/key": 0o600}
        assert s.fetch(path).modes == modes
        for bad in {"bin": 0o755}, {"bin/hook": 2**32}, {"bin/hook": -1}:
            pytest.raises(pawl.Invalid, s.publish, path, files, modes=bad)
        slips = [400, 440, 444, 500, 550, 555, 600, 640, 644, 660, 700, 750, 755, 777, 1777, 4755]
        for slip in slips:
            for name in "bin/hook", "bin/":
                with pytest.raises(pawl.Invalid, match="octal"):
                    s.publish(path, files, modes={name: slip})
        for group in {"bin/hook": "a:b"}, {"bin/hook": ""}, {"tls/key": "web"}:
            pytest.raises(pawl.Invalid, s.publish, path, files, modes=modes_of_hook, groups=group)
        for empty in {}, {"hollow/": ""}:
            pytest.raises(pawl.Invalid, s.publish, path, empty)
        assert s.fetch(path).modes == modes
        s.publish(path, {}, allow_empty=True)
        assert s.fetch(path).files == {}


def test_a_groups_rights_go_to_no_other_group(shared_cell, path, tmp_path):
    modes = {"": 0o755, "a": 0o640, "b": 0o664, "c": 0o604, "nameless": 0o640}
    groups = dict.fromkeys("abc", "no-such-group")
    with pawl.connect(shared_cell.config) as s:
        s.publish(path, dict.fromkeys([*"abc", "nameless"], "x"), modes=modes, groups=groups)
    said = shared_cell.pawl("fetch", path, tmp_path / "live").stderr
    assert said.count("cannot have its group") == 1
    narrowed = {".": 0o755, "a": 0o600, "b": 0o644, "c": 0o600, "nameless": 0o600}
    assert modes_in(tmp_path / "live") == narrowed


def test_a_file_keeps_its_group(shared_cell, path, tmp_path):
    ours = [each.gr_gid for each in grp.getgrall()] if os.geteuid() == 0 else os.getgroups()
    group = next((each for each in ours if each != os.getegid()), os.getegid())
    source = write_folder(tmp_path / "source", {"key": b"x"})
    os.chown(source / "key", -1, group)
    (source / "key").chmod(0o640)
    shared_cell.pawl("publish", path, source)
    assert shared_cell.pawl("fetch", path, tmp_path / "live").stderr == ""
    fetched = (tmp_path / "live" / "key").stat()
    assert (fetched.st_mode & 0o777, fetched.st_gid) == (0o640, group)


def test_a_private_folder_above_the_source_protects_its_copies(shared_cell, path, tmp_path):
    (tmp_path / "home").mkdir(0o700)
    source = write_folder(tmp_path / "home" / "conf", {"a": b"x"})
    source.chmod(0o755)
    (tmp_path / "link").symlink_to(source)
    for name in source, tmp_path / "link", ".":
        said = shared_cell.pawl("publish", path, name, cwd=source).stderr
        assert f"{tmp_path}/home keeps other users out" in said and "--top-mode 755" in said
        shared_cell.pawl("fetch", path, tmp_path / "live")
        assert modes_in(tmp_path / "live")["."] == 0o700
    assert shared_cell.pawl("publish", path, source, "--top-mode", 755).stderr == ""
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert modes_in(tmp_path / "live")["."] == 0o755
    for bad in "u+x", "7555", "075", "758":
        shared_cell.pawl("publish", path, source, "--top-mode", bad, status=2)


@pytest.mark.parametrize("above, fetched", [(0o755, 0o755), (0o711, 0o755), (0o710, 0o750)])
def test_those_who_can_reach_the_source_can_reach_its_copies(
    shared_cell, path, tmp_path, above, fetched
):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        source = write_folder(Path(parent) / "conf", {"a": b"x"})
        source.chmod(0o755)
        os.chmod(parent, above)
        shared_cell.pawl("publish", path, source)
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert modes_in(tmp_path / "live")["."] == fetched


def posix_acl(owner, user_12345, group, mask, other):
    entries = zip([0x01, 0x02, 0x04, 0x10, 0x20], [owner, user_12345, group, mask, other])
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each, 12345) for each in entries)


def test_posix_acls_widen_nothing(shared_cell, path, tmp_path):
    source = write_folder(tmp_path / "source", {"for-one": b"x", "for-all-but-one": b"x"})
    os.setxattr(source / "for-one", "system.posix_acl_access", posix_acl(6, 4, 0, 4, 0))
    os.setxattr(source / "for-all-but-one", "system.posix_acl_access", posix_acl(6, 0, 4, 4, 4))
    os.setxattr(tmp_path, "system.posix_acl_default", posix_acl(7, 7, 0, 7, 0))
    shared_cell.pawl("publish", path, source)
    shared_cell.pawl("fetch", path, tmp_path / "live")
    assert modes_in(tmp_path / "live") == {".": 0o700, "for-one": 0o600, "for-all-but-one": 0o600}
    for name in ".", "for-one":
        assert "system.posix_acl_access" not in os.listxattr(tmp_path / "live" / name)
