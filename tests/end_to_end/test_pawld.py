"""The server as an operator meets it: flags, config, signals, certificates, names and limits."""

import contextlib
import fcntl
import os
import resource
import shutil
import signal
import socket
import ssl

import msgpack
import pytest

from harness import PAWLD, ROOT, Cell, program, wait_until
from harness.cell import claim_address, host_and_port
from harness.locks import assert_still_held, await_renewal, start_holder
from harness.monitoring import metrics, start_monitored

OVER_LIMIT = 17


def refusal(cell, number=1, status=2, **options):
    """What a replica says as it refuses to start."""
    config = cell.replica_folder(number) / "pawld.conf"
    return cell.run(PAWLD, "--config", config, status=status, **options).stderr


def connect(cell, folder=None, number=1):
    """A stock TLS connection, with the client's files in `folder`."""
    folder = folder or cell.folder
    context = ssl.create_default_context(cafile=cell.folder / "ca.crt")
    context.check_hostname = False
    context.load_cert_chain(folder / "client.crt", folder / "client.key")
    plain = socket.create_connection(host_and_port(cell.addresses[number]), 60)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(plain)


def hello(connection):
    """The error with which a hello is answered, or None."""
    connection.sendall(msgpack.packb([0, 7, "hello", [1]]))
    kind, number, error, _ = msgpack.unpackb(connection.recv(16384))
    assert (kind, number) == (1, 7)
    return error


def is_let_in(cell, folder):
    with connect(cell, folder) as connection:
        return hello(connection) is None


def issue(cell, name):
    folder = cell.folder.parent / name
    cell.pawl("cert", "issue", name, "--ca", cell.folder / "ca", "--out", folder)
    return folder


def reload(cell, number):
    """Sends SIGHUP, and returns what the replica logs about it."""
    start = len(cell.log(number))
    cell.replicas[number].send_signal(signal.SIGHUP)
    wait_until(lambda: "the certificates" in cell.log(number)[start:])
    return cell.log(number)[start:]


# Starting


def test_help_and_version_need_no_config(processes):
    assert "pawld --config cell/replica-1/pawld.conf" in processes.run(PAWLD, "--help").stdout
    assert processes.run(PAWLD, "--version").stdout.startswith("pawld 1.")


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "--config FILE"),
        (["pawld.conf"], "goes after --config"),
        (["--config"], "--config needs a value"),
        (["--colour\x1b[2J"], "unknown option '--colour\\x1b[2J'"),
        (["--config", "a", "--config", "b"], "given twice"),
        (["--config", "a", "--join"], "--join goes only with --format"),
        (["--config", "a", "--format", "b"], "do not go together"),
        (["--config", "/absent/pawld.conf"], "/absent/pawld.conf: No such file"),
    ],
)
def test_wrong_usage_is_explained(processes, arguments, words):
    assert words in processes.run(PAWLD, *arguments, status=2).stderr


def test_a_wrong_config_line_is_named(make_cell):
    cell = make_cell(start=False, replicas=1)
    config = cell.replica_folder(1) / "pawld.conf"
    good = config.read_text()
    for line, words in {
        "metric = a:1": "unknown key 'metric'",
        "listen = 7400": "listen is '7400': the host is missing",
        "suspect_after = 400": "suspect_after is '400'; it must be at most 1m",
        "data = other": "data is already set",
    }.items():
        config.write_text(f"{good}{line}\n")
        assert f"{config}:{len(good.splitlines()) + 1}: {words}" in refusal(cell)


def test_every_key_is_in_the_manual(processes, tmp_path):
    (tmp_path / "pawld.conf").write_text("unknown = 1\n")
    errors = processes.run(PAWLD, "--config", tmp_path / "pawld.conf", status=2).stderr
    manual = (ROOT / "docs" / "operate" / "configuration.md").read_text()
    for key in errors.strip().split("the keys are ")[1].split(", "):
        assert f"`{key}`" in manual


def test_a_config_saved_on_windows_works(make_cell):
    cell = make_cell(start=False, replicas=1)
    config = cell.replica_folder(1) / "pawld.conf"
    text = config.read_text().replace("data =", "Data=").replace("\n", " \r\n\t")
    config.write_bytes(text.encode("utf-8-sig"))
    cell.start_all()
    cell.pawl("set", "/a", "x")


def test_a_port_in_use_is_named_and_the_next_start_works(make_cell):
    cell = make_cell(start=False, replicas=1)
    with socket.create_server(host_and_port(cell.addresses[1])):
        assert f"{cell.addresses[1]}: Address already in use; stop the" in refusal(cell, status=1)
    cell.start_all()


def test_a_folder_that_is_in_use_or_missing_is_refused(make_cell):
    cell = make_cell(replicas=1)
    data = cell.replica_folder(1) / "data"
    assert "another pawld" in refusal(cell, status=1)
    cell.pawl("set", "/a", "x")

    cell.kill(1)
    shutil.rmtree(data)
    assert str(data) in refusal(cell)
    assert not data.exists()


def test_a_certificate_that_is_not_this_replicas_is_refused(make_cell):
    cell = make_cell(start=False, replicas=3)
    other = make_cell(start=False, replicas=1)
    for stem, words in {
        cell.replica_folder(2) / "replica": "is the certificate of replica 2",
        other.replica_folder(1) / "replica": "signed by another cell's CA",
        cell.folder / "client": "is a client's certificate",
    }.items():
        cell.configure(1, certificate=f"{stem}.crt", key=f"{stem}.key")
        assert words in refusal(cell)


# Stopping and rejoining


def test_a_master_hands_over_before_it_stops(make_cell):
    cell = make_cell(replicas=3, settings={"suspect_after": "5s"})
    holder = start_holder(cell, "/lock")
    master = cell.master()
    cell.kill(master, how=signal.SIGTERM)
    assert cell.replicas[master].returncode == 0
    assert "the master is handing over" in "".join(map(cell.log, cell.running()))
    assert_still_held(cell, holder)


def test_a_killed_master_is_found_out_by_a_refused_dial(make_cell):
    cell = make_cell(replicas=3, settings={"suspect_after": "5s"})
    master = cell.master()
    cell.kill(master)
    assert f"replica {master}: it refuses connections" in cell.log(cell.master())


def test_a_link_that_goes_silent_is_replaced(make_cell):
    cell = make_cell(replicas=3, proxied=True, settings={"link_silence": "1s"})
    follower = cell.followers()[0]
    cell.isolate(follower)
    wait_until(lambda: "closed the link" in cell.log(follower))
    cell.heal()
    cell.wait_until_whole()


def test_replicas_move_under_their_names_and_bad_names_hold_nothing_up(tmp_path):
    names = tmp_path / "names"
    names.mkdir()
    with Cell(tmp_path / "cell") as cell, claim_address() as elsewhere:
        for group in cell.servers, cell.clients:
            group.environment["LD_PRELOAD"] = program("libtest-resolver.so")
            group.environment["PAWL_TEST_NAMES"] = names
            sanitizer = group.environment.get("ASAN_OPTIONS", "")
            group.environment["ASAN_OPTIONS"] = f"{sanitizer}:verify_asan_link_order=0"
        for number, address in cell.addresses.items():
            (names / f"{number}.test").write_text(cell.host)
            cell.addresses[number] = address.replace(cell.host, f"{number}.test")
        cell.init()
        cell.start_all()
        holder = start_holder(cell, "/lock")

        for number in cell.addresses:
            cell.kill(number, how=signal.SIGTERM)
            (names / f"{number}.test").write_text(elsewhere.getsockname()[0])
            cell.start_all()
        assert_still_held(cell, holder)

        failing, hanging, witness, _ = cell.followers()
        (names / f"{failing}.test").unlink()
        (names / f"{hanging}.test").unlink()
        os.mkfifo(names / f"{hanging}.test")
        cell.kill(failing, hanging)
        cell.restart(witness)  # So that it remembers no address for them.
        wait_until(lambda: "cannot look up its name" in cell.log(witness))
        cell.pawl("cell", "handover")
        await_renewal(cell, holder)
        assert_still_held(cell, holder)
        cell.kill(witness, how=signal.SIGTERM)
        assert cell.replicas[witness].returncode == 0


# Certificates


def test_a_bad_reload_keeps_the_working_certificates(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    certificate = cell.replica_folder(1) / "replica.crt"
    good = certificate.read_text()
    certificate.write_text(good[:200])
    assert f"{certificate} holds a damaged certificate" in reload(cell, 1)
    assert metrics(cell, 1)["pawl_certificate_reload_failed"] == 1
    cell.pawl("set", "/a", "x")

    certificate.write_text(good)
    assert "reloaded" in reload(cell, 1)
    assert metrics(cell, 1)["pawl_certificate_reload_failed"] == 0


def test_a_certificate_near_its_end_is_warned_of(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    name = "pawl_certificate_expiry_timestamp_seconds"
    before = metrics(cell, 1)[name]
    assert "expires" not in cell.log(1)
    cell.pawl("cert", "renew", cell.replica_folder(1), "--ca", cell.folder / "ca", "--days", "29")
    reload(cell, 1)
    wait_until(lambda: "warning: this replica's certificate expires within" in cell.log(1))
    assert metrics(cell, 1)[name] < before


def test_rotating_the_ca_loses_no_lock_and_shuts_old_certificates_out(make_cell):
    cell = make_cell(replicas=3)
    holder = start_holder(cell, "/lock")
    forgotten = issue(cell, "forgotten")
    folders = [cell.folder, *map(cell.replica_folder, cell.addresses)]
    with connect(cell, forgotten) as old:
        assert hello(old) is None
        for step in ["start", "switch", "finish"]:
            assert is_let_in(cell, forgotten)
            cell.pawl("cert", "rotate", step, "--ca", cell.folder / "ca")
            cell.pawl("cert", "renew", *folders, "--ca", cell.folder / "ca")
            for number in cell.addresses:
                assert "reloaded" in reload(cell, number)
            cell.wait_until_whole()
        assert old.recv(1) == b""
    with pytest.raises(ssl.SSLError, match="UNKNOWN_CA"), connect(cell, forgotten) as late:
        late.recv(1)
    assert_still_held(cell, holder)


# Limits


def test_clients_cannot_take_the_descriptors_of_peers_and_admin(make_cell):
    def with_limit(count):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}

    cell = make_cell(start=False, replicas=3)
    assert "the limit on open files is 100" in refusal(cell, **with_limit(100))
    cell.start(1, **with_limit(280))
    cell.start_all()
    greedy = issue(cell, "greedy")
    with contextlib.ExitStack() as connections:
        errors = [hello(connections.enter_context(connect(cell, greedy))) for _ in range(40)]
        assert errors[0] is None
        assert errors[-1][0] == OVER_LIMIT and "limit on open files" in errors[-1][1]
        assert is_let_in(cell, cell.folder)
        cell.restart(2, 3)
        cell.wait_until_whole()
    wait_until(lambda: is_let_in(cell, greedy))


def test_strangers_are_refused_and_logged_at_a_bounded_rate(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    context = ssl.create_default_context(cafile=cell.folder / "ca.crt")
    context.check_hostname = False
    for _ in range(50):
        plain = socket.create_connection(host_and_port(cell.addresses[1]), 60)
        with pytest.raises(ssl.SSLError), context.wrap_socket(plain) as stranger:
            stranger.recv(1)
    assert metrics(cell, 1)["pawl_handshake_failures_total"] >= 50
    assert 1 <= cell.log(1).count("it showed no certificate") <= 20


def test_a_log_that_nobody_reads_stalls_nothing(make_cell):
    cell = make_cell(start=False, replicas=1)
    reader, writer = os.pipe()
    try:
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        cell.start(1, stderr=writer)
        cell.wait_until_whole()
        cell.pawl("set", "/a", "x")
        cell.kill(1, how=signal.SIGTERM)
        assert cell.replicas[1].returncode == 0
    finally:
        os.close(reader)
        os.close(writer)
