"""The wire protocol, spoken with only `ssl` and msgpack."""

import time

import msgpack
import pytest

from harness.wire import Connection, Refusal, Session, read_config

WRITE, CREATE = 1 << 1, 1 << 5
EPHEMERAL = 1
OUT_OF_ORDER = 43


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
