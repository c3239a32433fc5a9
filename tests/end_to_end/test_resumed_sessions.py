"""Sessions that outlive a process or are renewed by their caller, in the command and Python."""

import asyncio
import secrets
import socket
import struct

import pytest

from harness import wait_until
from harness.gateway import Gateway
from harness.cell import host_and_port
from harness.python import load_pawl

pawl = load_pawl()


def test_a_session_in_a_file_keeps_its_nodes_while_it_is_renewed(shared_cell, ada, path, tmp_path):
    kept, neglected = tmp_path / "kept", tmp_path / "neglected"
    number = ada.pawl_json("session", "open", kept, "--lease", "3s", "--label", "web")["session"]
    assert kept.stat().st_mode & 0o777 == 0o600
    ada.pawl("create", "--session", kept, f"{path}/kept")
    ada.pawl("create", "--session", kept, f"{path}/kept", status=1)
    ada.pawl("session", "open", kept, status=1)
    ada.pawl("session", "open", neglected, "--lease", "4s")
    ada.pawl("create", "--session", neglected, f"{path}/neglected")
    shared_cell.pawl("session", "close", kept, status=77)

    def renew_and_list():
        ada.pawl("session", "renew", kept)
        return ada.pawl("ls", path).stdout

    wait_until(lambda: "neglected" not in renew_and_list())
    assert "the same session" in ada.pawl("session", "renew", kept, kept, status=2).stderr
    assert str(neglected) in ada.pawl("session", "renew", neglected, kept, status=1).stderr
    ada.pawl("create", "--session", neglected, f"{path}/late", status=1)
    assert ada.pawl_json("stat", f"{path}/kept")["owner"] == number
    listed = {each["session"]: each for each in ada.pawl_json("sessions")["sessions"]}
    assert (listed[number]["label"], listed[number]["lease_ms"]) == ("web", 3000)
    for file in kept, neglected:
        ada.pawl("session", "close", file)
        assert not file.exists()
    assert ada.pawl("ls", path).stdout == ""


def test_a_file_that_holds_no_session_is_left_alone(shared_cell, tmp_path):
    file = tmp_path / "notes"
    for text in "notes", '{"session": 1, "secret": "00", "lease_ms": 1000, "label": ""}':
        file.write_text(text)
        assert "not a file that" in shared_cell.pawl("session", "close", file, status=2).stderr
        assert file.read_text() == text


def test_python_resumes_a_session_and_the_former_user_loses_its_lock(ada, path):
    secret = secrets.token_bytes(16)
    pytest.raises(pawl.Invalid, pawl.connect, ada.config, secret=b"short")
    with pawl.connect(ada.config, secret=secret, lease=2) as first:
        file = first.create(f"{path}/owned", with_session=True)
        pytest.raises(
            pawl.SessionExpired, pawl.connect, ada.config, secret=bytes(16), resume=first.id
        )
        held = first.lock(f"{path}/lock")
        with pawl.connect(ada.config, secret=secret, resume=first.id, lease=2) as second:
            assert held.wait_for_doubt()
            pytest.raises(pawl.SessionMoved, first.get, file)
            pytest.raises(pawl.SessionMoved, first.queue_put, f"{path}/queue", "late")
            assert second.members(path) == [b""]
            second.abandon()

    async def resume_and_close():
        async with pawl.aio.connect(ada.config, secret=secret, resume=first.id) as third:
            third.renew()
            return await third.read(pawl.Ask.owned(path))

    assert asyncio.run(resume_and_close()) == [[file]]
    ada.pawl("wait", file, "--absent")


def test_python_sessions_on_request_live_only_while_they_are_renewed(ada, path):
    def connect(lease):
        return pawl.connect(ada.config, lease=lease, renew_on_request=True)

    with connect(3) as one, connect(3) as two, connect(4) as neglected:
        neglected.create(f"{path}/neglected", with_session=True)
        wait_until(lambda: one.renew(two) or not two.children(path))
        assert one.children(path) == []
        pytest.raises(pawl.SessionExpired, neglected.stat, path)
        pytest.raises(pawl.SessionExpired, neglected.renew, one)


def test_a_gateways_session_is_listed_with_its_clients_address(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path).start()
    with socket.create_connection(host_and_port(gateway.address), timeout=60) as client:
        client.sendall(struct.pack(">iiqiqi16x", 44, 0, 0, 4000, 0, 16))
        number = struct.unpack(">12xq", client.recv(20, socket.MSG_WAITALL))[0]
        address = "{}:{}".format(*client.getsockname())
        rows = [line.split() for line in shared_cell.pawl("sessions").stdout.splitlines()]
        row = next(row for row in rows if address in row)
        assert (row[5], row[-1]) == (str(number), "zookeeper")
