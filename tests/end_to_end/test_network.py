"""Names, addresses and clocks that are late, away, or typed in another way."""

import datetime
import os
import signal
import socket

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness import PAWLD, Cell, program, wait_until
from harness.cell import host_and_port
from harness.locks import assert_still_held, await_renewal, start_holder
from harness.monitoring import fetch

NOT_OURS = "192.0.2.7"  # Reserved for documentation. It is only ever listened on.


@pytest.fixture
def named(tmp_path):
    """A stopped cell whose replica N is at N.test; the files in its `names` say what those are."""
    with Cell(tmp_path / "cell", replicas=3) as cell:
        cell.names = tmp_path / "names"
        cell.names.mkdir()
        for group in cell.servers, cell.clients:
            group.environment["LD_PRELOAD"] = program("libtest-resolver.so")
            group.environment["PAWL_TEST_NAMES"] = cell.names
            sanitizer = group.environment.get("ASAN_OPTIONS", "")
            group.environment["ASAN_OPTIONS"] = f"{sanitizer}:verify_asan_link_order=0"
        cell.numeric = dict(cell.addresses)
        for number, address in cell.numeric.items():
            (cell.names / f"{number}.test").write_text(cell.host)
            cell.addresses[number] = address.replace(cell.host, f"{number}.test")
        cell.init()
        yield cell


def stop(cell, number):
    cell.kill(number, how=signal.SIGTERM)
    assert cell.replicas[number].returncode == 0


def list_replicas(config, replicas):
    lines = [line for line in config.read_text().splitlines() if not line.startswith("replica")]
    return "\n".join([*lines, f"replica = {replicas}\n"])


def test_a_replica_waits_for_its_name_and_says_why(named):
    (named.names / "1.test").unlink()
    named.start(1)
    wait_until(lambda: "keeps trying: cannot look up its name" in named.log(1))
    named.replicas[1].send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in named.log(1))
    (named.names / "1.test").write_text(named.host)
    named.start_all()


def test_a_replica_that_waits_for_its_address_or_a_hung_resolver_can_be_stopped(named):
    named.configure(1, listen=f"{NOT_OURS}:7400")
    (named.names / "2.test").unlink()
    os.mkfifo(named.names / "2.test")
    named.start(1, 2)
    wait_until(lambda: "keeps trying: this host does not have that address" in named.log(1))
    with open(named.names / "2.test", "w"):
        stop(named, 2)
    stop(named, 1)


def test_a_remembered_address_that_another_member_took_over_is_dialed_no_more(named):
    """Each such dial would cost that member its link to the dialer."""
    named.start_all()
    named.kill(1, 2)
    (named.names / "1.test").unlink()
    named.configure(2, listen=named.numeric[1])
    named.start(2)
    warning = f"cannot reach replica 1 at {named.addresses[1]}: "
    wait_until(lambda: f"{warning}replica 2 of cell" in named.log(3))
    wait_until(lambda: f"{warning}cannot look up its name" in named.log(3))


def test_a_replica_serves_while_its_metrics_wait_for_their_name(named):
    address = named.new_address()
    named.configure(1, metrics=address.replace(named.host, "late.test"))
    named.start_all()
    assert "cannot listen on late.test" in named.log(1)
    (named.names / "late.test").write_text(named.host)
    wait_until(lambda: fetch(address, "/livez")[0] == 200)


def test_a_metrics_port_in_use_is_worth_a_restart(make_cell):
    cell = make_cell(start=False, replicas=1)
    address = cell.new_address()
    cell.configure(1, metrics=address)
    with socket.create_server(host_and_port(address)):
        result = cell.run(PAWLD, "--config", cell.replica_folder(1) / "pawld.conf", status=1)
    assert f"{address}: Address already in use" in result.stderr


def postdate(cell, seconds):
    file = cell.replica_folder(1) / "replica.crt"
    old = x509.load_pem_x509_certificate(file.read_bytes())
    key = serialization.load_pem_private_key((cell.folder / "ca" / "ca.key").read_bytes(), None)
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    dates = now + datetime.timedelta(seconds=seconds), old.not_valid_after
    builder = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), old.serial_number, *dates, list(old.extensions)
    )
    new = file.with_suffix(".new")
    new.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    new.replace(file)


def test_a_replica_waits_until_its_certificate_is_valid(make_cell):
    cell = make_cell(start=False, replicas=1)
    postdate(cell, 3600)
    for is_stopped in True, False:
        cell.start(1)
        wait_until(lambda: "is not valid yet; check the clocks" in cell.log(1))
        if is_stopped:
            stop(cell, 1)
    postdate(cell, 1)
    cell.wait_until_whole()


def test_a_lock_outlives_the_master_while_no_name_resolves(named, tmp_path):
    named.start_all()
    master = named.master()
    config = named.folder / "holder.conf"
    config.write_text(list_replicas(named.config, named.addresses[master]))
    holder = start_holder(named, "/lock", "--config", config)
    await_renewal(named, holder)

    # The test's own commands are new processes, which remember no address.
    named.clients.environment["PAWL_TEST_NAMES"] = named.names.rename(tmp_path / "elsewhere")
    named.kill(master)
    await_renewal(named, holder)
    assert_still_held(named, holder)


def test_a_replica_line_may_hold_a_list(make_cell):
    cell = make_cell(replicas=1)
    typed = f"{cell.new_address()}, {cell.addresses[1]};{cell.new_address()}"
    cell.config.write_text(list_replicas(cell.config, typed))
    cell.pawl("ls", "/")
