"""A restore loses nothing that a survivor holds, and leaves one cell and no old holder."""

import json
import shutil
import signal

import pytest

from harness import PAWL, wait_until
from harness.principals import expire_in
from harness.raw import CREATE, TRY, WRITE, Connection, Refused, Session, tls_context


@pytest.fixture
def restore(make_cell):
    """Makes a cell at new addresses from sources, under the CA of the cell `replacing` if given."""

    def make(*sources, replacing=None, wait=False, replicas=1, **options):
        words = [word for source in sources for word in ("--restore", source)]
        words += ["--ca", replacing.folder / "ca"] if replacing else []
        words += [] if wait else ["--no-wait"]
        return make_cell(replicas=replicas, init_options=words, **options)

    return make


def data(cell, number):
    return cell.replica_folder(number) / "data"


def connect(cell):
    return Connection(cell.addresses[1], tls_context(cell, cell.folder / "client")).hello()


def back_up(cell):
    file = cell.folder.with_name("backup")
    cell.pawl("backup", file)
    return file


def token(cell):
    return int(cell.pawl("lock", "/token", "--", "printenv", "PAWL_TOKEN").stdout)


def contents_of(folder):
    return {
        file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes())
        for file in [folder, *folder.rglob("*")]
    }


def init(cell, folder, *options, status=0):
    line = "init", folder, "--replicas", cell.new_address(), *options
    return cell.run(PAWL, *line, status=status)


def assert_stops_for_good(cell, number):
    """It is running, or has just been started."""
    for _ in range(2):
        assert cell.replicas[number].finish() == 2
        assert "a restore has replaced" in cell.log(number)
        cell.start(number)
    cell.replicas[number].finish()


# ---- Survivors ----


def test_the_last_acknowledged_write_of_a_killed_replica_is_restored(make_cell, restore, tmp_path):
    old = make_cell(replicas=1)
    with connect(old) as link:
        revision = Session(link).call("create", "/last", 0, 0, b"acknowledged")[0]
        old.kill_all()
    assert restore(data(old, 1)).pawl("get", "/last").stdout == "acknowledged"
    source = "--restore", data(old, 1)
    assert f"as of revision {revision}," in init(old, tmp_path / "text", *source).stdout
    assert (
        json.loads(init(old, tmp_path / "json", *source, "--json").stdout)["revision"] == revision
    )


def test_survivors_merge_in_any_order_and_are_not_altered(make_cell, restore):
    old = make_cell(replicas=3)
    behind, ahead = old.followers()
    # A write needs only one follower, so each is sure to have those that the other could not take.
    old.pause(ahead)
    old.pawl("set", "/kept", "first")
    old.pawl("set", "/deleted", "first")
    old.resume(ahead)
    old.kill(behind, how=signal.SIGTERM)
    old.pawl("rm", "/deleted")
    old.pawl("set", "/kept", "last")
    old.kill_all()
    before = contents_of(old.folder)

    assert restore(data(old, behind)).pawl("get", "/kept").stdout == "first"
    for order in (behind, ahead), (ahead, behind, behind):
        new = restore(*(data(old, number) for number in order), replicas=2)
        assert new.pawl("get", "/kept").stdout == "last"
        new.pawl("get", "/deleted", status=1)
        assert new.pawl_json("cell", "verify")["agree"]
        assert not list(new.folder.glob("*.backup")) + list(new.folder.glob(".*"))
    assert contents_of(old.folder) == before


def test_sources_that_do_not_belong_together_are_refused(make_cell, restore, tmp_path):
    first, other = make_cell(replicas=1), make_cell(replicas=1)
    backup = back_up(first)
    restored = restore(backup)
    for cell in first, other, restored:
        cell.kill_all()
    for second, phrase in [
        (data(other, 1), "different cell"),
        (data(restored, 1), "different cell"),
        (backup, "not from both"),
        (first.folder, "not a replica's data folder"),
    ]:
        sources = "--restore", data(first, 1), "--restore", second
        said = init(first, tmp_path / "new", *sources, status=2).stderr
        assert phrase in said and str(second) in said
        assert not (tmp_path / "new").exists()


# ---- Tokens ----


@pytest.mark.parametrize("first", [1, 2 * 10**18, 2**62])
def test_tokens_rise_through_restores_of_one_backup(make_cell, restore, first):
    cell = make_cell(replicas=1, init_options=["--first-revision", first])
    backup = back_up(cell)
    tokens = [token(cell) for _ in range(3)]
    for _ in range(2):
        cell = restore(backup)
        tokens += [token(cell), token(cell)]
    assert tokens == sorted(set(tokens)) and tokens[-1] < 2**63


def test_tokens_rise_after_a_restore_whose_clock_was_ahead(make_cell, restore):
    old = make_cell(replicas=1)
    backup = back_up(old)
    old.kill_all()
    restore(backup, replacing=old, start=False)
    record = old.folder / "ca" / "restores.conf"
    year_2100_us = 4102444800 * 10**6
    lines = [line for line in record.read_text().splitlines() if not line.startswith("revision")]
    record.write_text("\n".join([*lines, f"revision = {year_2100_us}"]))

    ahead = restore(backup, replacing=old)
    backup = back_up(ahead)
    last = token(ahead)
    assert year_2100_us < last < token(restore(backup))


# ---- One cell ----


def test_the_old_ca_is_refused_while_any_old_replica_answers(make_cell, tmp_path):
    old = make_cell(replicas=3)
    options = "--restore", back_up(old), "--ca", old.folder / "ca"
    for number in 1, 2, 3:
        said = init(old, tmp_path / "new", *options, status=1).stderr
        assert "still answers" in said and old.addresses[3] in said
        assert not (tmp_path / "new").exists()
        old.kill(number)
    init(old, tmp_path / "new", *options)


def test_a_replica_that_this_clock_takes_for_expired_still_answers(make_cell, tmp_path):
    old = make_cell(replicas=1)
    options = "--restore", back_up(old), "--ca", old.folder / "ca"
    expire_in(old, old.replica_folder(1) / "replica", 2)
    old.replicas[1].send_signal(signal.SIGHUP)
    wait_until(lambda: "expired" in old.pawl("status", "--timeout", "1s", status=None).stderr)
    assert "still answers" in init(old, tmp_path / "new", *options, status=1).stderr


def test_a_backup_tells_where_the_cell_is_when_its_ca_does_not(make_cell, tmp_path):
    old = make_cell(replicas=1)
    ca = shutil.copytree(old.folder / "ca", tmp_path / "safe" / "ca")
    roster = ca / "cell.conf"
    roster.write_text(roster.read_text().replace(old.addresses[1], old.new_address()))
    line = "init", tmp_path / "new", "--replicas", old.new_address(), "--restore", back_up(old)
    assert "still answers" in old.servers.run(PAWL, *line, "--ca", ca, status=1).stderr


def test_old_replicas_of_every_earlier_cell_stop_for_good(make_cell, restore):
    first = make_cell(replicas=1)
    first.pawl("set", "/a", "first")
    backup = back_up(first)
    first.kill_all()
    sibling = restore(backup, replacing=first)
    sibling.kill_all()
    second = restore(backup, replacing=first)
    second.kill_all()
    third = restore(data(second, 1), replacing=second)

    for old in first, sibling, second:
        old.start(1)
        assert_stops_for_good(old, 1)
    third.wait_until_whole()
    assert restore(data(first, 1)).pawl("get", "/a").stdout == "first"


def test_an_old_replica_that_dials_a_new_one_stops(make_cell):
    old = make_cell(replicas=3)
    old.kill_all()
    new = make_cell(replicas=1, start=False)
    shutil.rmtree(new.folder)
    new.addresses = {1: old.addresses[1]}
    new.init("--restore", data(old, 1), "--ca", old.folder / "ca")
    shutil.rmtree(new.replica_folder(1) / "former")
    new.start_all()
    old.start(2)
    assert_stops_for_good(old, 2)
    new.wait_until_whole()


def test_a_replica_that_joined_the_new_cell_stops_old_ones_too(make_cell, restore):
    old = make_cell(replicas=1)
    old.kill_all()
    new = restore(data(old, 1), replacing=old)
    new.addresses[2] = new.new_address()
    out = "--ca", new.folder / "ca", "--out", new.replica_folder(2)
    new.pawl("cell", "add", new.addresses[2], *out)
    new.kill(1)
    new.start(2)
    old.start(1)
    assert_stops_for_good(old, 1)


def test_no_key_of_the_old_cell_stops_the_new_one(make_cell, restore):
    old = make_cell(replicas=1)
    old.kill_all()
    new = restore(data(old, 1), replacing=old)
    (successor,) = (new.replica_folder(1) / "former").glob("*.crt")
    for stem in old.replica_folder(1) / "replica", successor.with_suffix(""):
        with Connection(new.addresses[1], tls_context(new, stem)) as link:
            with pytest.raises(OSError):
                link.hello()
    new.wait_until_whole()


def test_a_drill_and_the_live_cell_leave_each_other_alone(make_cell):
    live = make_cell(replicas=3)
    backup = back_up(live)
    live.kill(3)
    ca = contents_of(live.folder / "ca")
    drill = make_cell(replicas=1, start=False)
    shutil.rmtree(drill.folder)
    drill.addresses = {1: live.addresses[3]}
    drill.init("--restore", backup)
    drill.start_all()
    wait_until(lambda: "refused a connection" in drill.log(1), "the live cell to dial the drill")
    live.pawl("set", "/a", "x")
    assert live.running() == [1, 2] and contents_of(live.folder / "ca") == ca
    assert not (drill.replica_folder(1) / "former").exists()


def test_status_describes_the_new_cell_when_it_reaches_both(make_cell, restore):
    old = make_cell(replicas=1)
    old.restart(1)  # So that the old cell has the higher epoch.
    old.wait_until_whole()
    old.kill_all()
    new = restore(data(old, 1), replacing=old, start=False)
    shutil.rmtree(new.replica_folder(1) / "former")
    new.start_all()
    new_id = new.status()["cell_id"]
    old.start_all()
    with old.config.open("a") as config:
        config.write(f"replica = {new.addresses[1]}\n")
    assert old.status()["cell_id"] == new_id


# ---- The freeze ----


def test_the_freeze_on_locks_shows_and_is_no_success(make_cell, restore):
    old = make_cell(replicas=1)
    old.kill_all()
    new = restore(data(old, 1), replacing=old, wait=True)

    assert "frozen" in new.pawl("status", "--check").stdout
    assert 0 < new.status()["freeze_left_ms"] <= 122_000
    assert "after a restore" in new.pawl("locks").stdout
    (entry,) = new.pawl_json("locks", "/any")["locks"]
    assert entry["state"] == "frozen" and entry["delay_left_ms"] > 0
    for line in [
        ("lock", "/a", "--try"),
        ("lock", "/a", "--try", "--busy-exit", 0),
        ("lock", "/a", "--wait", "50ms", "--shared", "--busy-exit", 0),
        ("elect", "/a", "--as", "me", "--try", "--busy-exit", 0),
    ]:
        assert "frozen" in new.pawl(*line, "--", "true", status=75).stderr
    with connect(new) as link, pytest.raises(Refused, match="after a restore"):
        session = Session(link)
        session.call("open", 1, "/a", WRITE | CREATE)
        session.call("acquire", 1, TRY)
