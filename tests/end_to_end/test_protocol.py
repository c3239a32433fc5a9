"""The wire protocol, spoken with only `ssl` and msgpack."""

import base64
import hashlib
import os
import signal
import time

import msgpack
import pytest

from harness import raw
from harness.principals import issue
from harness.wire import Connection, Refusal, Session, read_config

WRITE, CREATE = 1 << 1, 1 << 5
EPHEMERAL = 1
RECURSIVE, IN_ORDER = 1 << 14, 1 << 22
WITH_SESSION = 2
DO_CREATE, DO_DELETE, DO_GET, DO_LIST_NAMES, DO_GET_ACL_LIST = 0, 2, 3, 8, 9
NOT_FOUND, EXPIRED, DENIED, MOVED, NOT_ATTACHED, OUT_OF_ORDER = 1, 13, 16, 24, 42, 43


def refusal_of(action, *arguments, **options):
    with pytest.raises(Refusal) as refusal:
        action(*arguments, **options)
    return refusal.value.args


def take_lock(session, path):
    session.change("open", 1, path, WRITE | CREATE, EPHEMERAL)
    token, sequencer, *_ = session.change("acquire", 1)
    return token, sequencer


def test_a_client_from_the_manual_takes_a_lock_and_keeps_it_alive(shared_cell, path):
    config = read_config(shared_cell.config)
    holder, rival = Session(config, lease_ms=2000), Session(config, lease_ms=60000)
    token, sequencer = take_lock(holder, path)
    assert token > 0 and take_lock(rival, path)[0] == 0

    end = time.monotonic() + 2 * holder.lease_ms / 1000
    while time.monotonic() < end:
        time.sleep(holder.keep_alive() / 1000 / 6)
    holder.attach()
    rival.read("check", sequencer)
    assert rival.connection.notices == []

    # With no more renewals, the lock passes on.
    _, name, (session, handle, number, next_token, *_) = rival.connection.receive()
    assert (name, session, handle, number) == ("granted", rival.id, 1, 2) and next_token > token
    shared_cell.pawl("check", sequencer, status=1)
    rival.change("close_session")


@pytest.mark.parametrize("edge", [2**31, 2**32, 2**53])
def test_request_numbers_stay_exact_and_apply_once_across(shared_cell, path, edge):
    session = Session(read_config(shared_cell.config), lease_ms=60000, number=edge - 3)
    revisions = [session.change("set", 0, path, CREATE, b"%d" % turn)[0] for turn in range(6)]
    assert revisions == sorted(set(revisions)) and session.number == edge + 3
    session.number -= 1
    session.attach()
    assert session.change("set", 0, path, CREATE, b"5")[0] == revisions[-1]
    with pytest.raises(Refusal) as refusal:
        session.connection.call("set", session.id, session.epoch, edge + 5, edge + 3, 0, path)
    assert refusal.value.args[0] == OUT_OF_ORDER
    assert session.read("get", 0, path)[2] == b"5"
    session.change("close_session")


def test_a_resume_fences_the_former_client_through_fail_overs_and_restarts(make_cell):
    cell = make_cell(replicas=3)
    config, secret = read_config(cell.config), os.urandom(16)
    creator = Session(config, 60000, secret=secret)
    creator.change("create", "/mine", 0, WITH_SESSION, b"creator")
    second = Session(config, 60000, secret=secret, resume=creator.id)
    assert creator.connection.receive()[1:] == ["ended", [creator.id, MOVED]]
    assert refusal_of(creator.change, "set", 0, "/mine", 0, b"stale")[0] == NOT_ATTACHED
    second.change("set", 0, "/mine", 0, b"second")
    third = Session(config, 30000, secret=secret, resume=creator.id)

    def only_the_third_goes_on():
        for former in creator, second:
            assert refusal_of(former.attach)[0] == MOVED
            assert refusal_of(former.change, "set", 0, "/mine", 0, b"stale")[0] == NOT_ATTACHED
        third.attach()
        third.change("set", 0, "/other", CREATE)
        assert third.read("get", 0, "/mine")[2] == b"second" and third.keep_alive() == 30000

    old = cell.master()
    cell.kill(old)
    config["replica"] = [cell.addresses[cell.master(other_than=old)]]
    only_the_third_goes_on()
    cell.kill(*cell.running(), how=signal.SIGTERM)
    cell.start_all()
    only_the_third_goes_on()


def test_a_resume_without_the_secret_or_the_principal_disturbs_nobody(shared_cell):
    config, secret = read_config(shared_cell.config), os.urandom(16)
    owner, plain = Session(config, 60000, secret=secret), Session(config, 60000)
    wrong = refusal_of(Session, config, 60000, secret=bytes(16), resume=owner.id)
    assert wrong[0] == EXPIRED
    for session in plain.id, 2**62:
        assert refusal_of(Session, config, 60000, secret=secret, resume=session) == wrong
    attach = "attach", owner.id, owner.epoch, 0, 99
    assert refusal_of(plain.connection.call, *attach)[0] == EXPIRED

    stranger = raw.tls_context(shared_cell, issue(shared_cell, "resuming-stranger"))
    with raw.Connection(shared_cell.addresses[shared_cell.master()], stranger) as connection:
        with pytest.raises(raw.Refused) as refused:
            connection.hello().call("resume", owner.id, owner.epoch, secret, 1)
    assert refused.value.status == DENIED
    for session in owner, plain:
        session.change("close_session")
        assert session.connection.notices == []


def test_a_password_reaches_no_disk_log_or_refusal(make_cell):
    cell = make_cell(replicas=1)
    session = Session(read_config(cell.config), 60000)
    login = "ann:correct horse"
    digest = "ann:" + base64.b64encode(hashlib.sha1(login.encode()).digest()).decode()
    for credentials in [("plain", login)], [("digest", login)] * 40:
        assert "horse" not in refusal_of(session.change, "identify", credentials)[1]
    session.change("identify", [("digest", login)])
    session.change("create", "/a", 0, 0, b"", 0, "", 0, [(31, "auth", "")])
    assert session.read("read", [(DO_GET_ACL_LIST, "/a")])[1][0][5] == [[31, "digest", digest]]

    session.change("identify", [("digest", digest)])
    assert refusal_of(session.read, "get", 0, "/a")[0] == DENIED
    cell.kill(1)
    files = [file for file in cell.replica_folder(1).rglob("*") if file.is_file()]
    stored = b"".join(file.read_bytes() for file in files)
    assert digest.encode() in stored and b"horse" not in stored and "horse" not in cell.log(1)


def test_a_resume_drops_the_credentials(shared_cell, path):
    config, secret = read_config(shared_cell.config), os.urandom(16)
    first = Session(config, 60000, secret=secret)
    first.change("identify", [("digest", "ann:secret")])
    first.change("create", path, 0, WITH_SESSION, b"", 0, "", 0, [(31, "auth", "")])
    second = Session(config, 60000, secret=secret, resume=first.id)
    assert refusal_of(second.read, "get", 0, path)[0] == DENIED
    second.change("close_session")


def test_a_read_and_a_refused_transaction_say_which_revision_they_saw(shared_cell, path):
    session = Session(read_config(shared_cell.config), 60000)
    creates = [(DO_CREATE, name, 0, 0, b"x") for name in (path, f"{path}/b", f"{path}/a")]
    written = session.change("transact", [], creates)[0]
    operations = [(DO_LIST_NAMES, path), (DO_GET, f"{path}/none"), *[(DO_GET, f"{path}/a")] * 5000]
    revision, (names, missing, *found) = session.read("read", operations)
    assert (names[2], missing[3]) == (b"a\nb\n", NOT_FOUND) and revision >= written
    assert [entry[2] for entry in found] == [b"x"] * 5000

    refusal = refusal_of(session.change, "transact", [], [(DO_DELETE, f"{path}/none")])
    assert refusal[0] == NOT_FOUND and revision <= refusal[6] <= session.read("read")[0]
    session.change("close_session")


def test_watched_follows_every_answer_and_change(shared_cell, path):
    config = read_config(shared_cell.config)
    watcher, writer = Session(config, 60000), Session(config, 60000)

    def changed_until_watched(revision):
        """The notice must come after the answer that was just received."""
        while (notice := watcher.connection.receive()[1:])[0] != "watched":
            watcher.connection.notices.append(notice)
        assert notice[1][0] == watcher.id and notice[1][1] >= revision
        notices, watcher.connection.notices = watcher.connection.notices, []
        return [change[0] for name, fields in notices if name == "changes" for change in fields[4]]

    assert changed_until_watched(watcher.read("watch", 1, path, RECURSIVE | IN_ORDER)[0]) == []
    own = watcher.change("set", 0, path, CREATE)[0]
    assert changed_until_watched(own) == [own]
    watcher.number -= 1
    assert changed_until_watched(watcher.change("set", 0, path, CREATE)[0]) == []
    other = writer.change("set", 0, path)[0]
    assert changed_until_watched(other) == [other]
    unwatched = writer.change("set", 0, f"{path}-other", CREATE)[0]
    watcher.keep_alive()
    assert changed_until_watched(unwatched) == []

    watcher.read("unwatch", 1)
    for session in watcher, writer:
        session.change("close_session")
        assert session.connection.notices == []


BAD_FRAMES = {
    "a byte that is no MessagePack": b"\xc1",
    "no array": msgpack.packb("hello"),
    "an unknown kind of message": msgpack.packb([9, 1, "status", []]),
    "a number for a method": msgpack.packb([0, 1, 7, []]),
    "deep nesting": b"\x94\x00\x01\xa3get" + b"\x91" * 200 + b"\x00",
    "too many elements": b"\x94\x00\x01\xa3get\xdd\xff\xff\xff\xff",
    "too many bytes": msgpack.packb([0, 1, "set", [bytes(6 * 2**20 + 1)]]),
}


@pytest.mark.parametrize("frame", BAD_FRAMES)
def test_a_bad_frame_closes_its_connection_and_nothing_else(shared_cell, path, frame):
    config = read_config(shared_cell.config)
    sender, bystander = Session(config, lease_ms=60000), Session(config, lease_ms=60000)
    _, sequencer = take_lock(sender, path)
    before_hello = Connection(config, config["replica"][0])
    for connection in sender.connection, before_hello:
        with pytest.raises(OSError) as closing:
            connection.socket.sendall(BAD_FRAMES[frame])
            connection.receive()
        assert not isinstance(closing.value, TimeoutError)

    bystander.change("close_session")
    sender.attach()
    sender.read("check", sequencer)
    sender.change("close_session")
    assert len(shared_cell.running()) == 3
