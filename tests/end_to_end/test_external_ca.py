"""A company's CA can run a cell, and its signature alone gets nothing."""

import contextlib
import hashlib
import itertools
import shutil
import socket
import ssl
import time

import pytest

from harness import PAWL, PAWLD, Cell, wait_until
from harness.cell import claim_address, host_and_port
from harness.company import RSA, Company, install
from harness.gateway import Gateway, free_port
from harness.locks import assert_still_held, start_holder
from harness.zookeeper import Link

BOTH = "serverAuth,clientAuth"


@pytest.fixture
def company(tmp_path):
    return Company(tmp_path / "company")


@pytest.fixture
def new_address():
    """Gives addresses that each have a host of their own."""
    with contextlib.ExitStack() as guards:
        yield lambda: f"{guards.enter_context(claim_address()).getsockname()[0]}:17001"


@pytest.fixture
def found(tmp_path, company, new_address):
    """Makes cells under the company's CA, with all their files, and does not start them."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as cells:

        def make(replicas=1, options=("--admin", "ops"), addresses=None):
            cell = cells.enter_context(Cell(tmp_path / f"cell-{next(numbers)}", replicas))
            cell.addresses = addresses or {number: new_address() for number in cell.addresses}
            cell.init("--external-ca", company.bundle, *options)
            assert not list(cell.folder.rglob("*.key"))
            company.equip(cell)
            return cell

        yield make


def shown_at(cell, address):
    """A digest of the certificate that a stock TLS client verifies there."""
    context = ssl.create_default_context(cafile=cell.folder / "ca.crt")
    context.load_cert_chain(cell.folder / "client.crt", cell.folder / "client.key")
    host, port = host_and_port(address)
    with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as tls:
        return hashlib.sha256(tls.getpeercert(binary_form=True)).hexdigest()


def digest_of(stem):
    first = stem.with_suffix(".crt").read_text().partition(ssl.PEM_FOOTER)
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(first[0] + first[1])).hexdigest()


def mount(folder, stem):
    """Swaps in both files at once, as Kubernetes does for a Secret."""
    version = folder / f"..{stem.name}"
    version.mkdir()
    install(stem, version / "tls")
    links = {"..data": version.name, "replica.key": "..data/tls.key"}
    for name, target in {**links, "replica.crt": "..data/tls.crt"}.items():
        (folder / "link").symlink_to(target)
        (folder / "link").replace(folder / name)


def test_a_lock_outlives_a_replacement_and_a_rotation_of_everything(found, company, new_address):
    cell = found(3)
    mount(cell.replica_folder(1), company.issue_for(cell.addresses[1]))
    cell.start_all()
    cell.pawl("acl", "grant", "billing", "/billing")
    billing = company.client(cell, "/O=Example/CN=billing", key=RSA)
    holder = start_holder(cell, "/billing/lock", *billing)
    assert not cell.status()["warnings"]

    address = new_address()
    replace = "cell", "replace", 3, address, "--out", cell.replica_folder(4)
    assert cell.pawl_json(*replace) == cell.pawl_json(*replace)
    install(company.issue_for(address), cell.replica_folder(4) / "replica")
    cell.start(4)
    assert cell.replicas[3].finish() == 2
    del cell.addresses[3]
    cell.addresses[4] = address
    cell.wait_until_whole()

    # Then only the new issuing CA is trusted, so every connection must be made again.
    company.new_issuer()
    fresh = {number: company.issue_for(address) for number, address in cell.addresses.items()}
    before = shown_at(cell, cell.addresses[2])
    install(fresh[2], cell.replica_folder(2) / "replica", [".key"])
    mount(cell.replica_folder(1), fresh[1])
    install(fresh[4], cell.replica_folder(4) / "replica")
    for number in 1, 4:
        wait_until(lambda: shown_at(cell, cell.addresses[number]) == digest_of(fresh[number]))
    assert shown_at(cell, cell.addresses[2]) == before
    install(fresh[2], cell.replica_folder(2) / "replica", [".crt"])
    wait_until(lambda: shown_at(cell, cell.addresses[2]) == digest_of(fresh[2]))
    install(company.issue("/CN=billing"), billing[1].with_name("client"))
    install(company.issue("/CN=ops"), cell.folder / "client")
    master = cell.master()
    for number in cell.addresses:
        install(company.issuer, cell.replica_folder(number) / "ca", [".crt"])
    wait_until(lambda: "closed the connection of billing" in cell.log(master))
    wait_until(lambda: all(cell.log(n).count("reloaded the") == 2 for n in cell.addresses))
    cell.wait_until_whole()
    cell.kill(cell.master())

    assert_still_held(cell, holder)
    cell.pawl("lock", "/billing/lock", "--try", "--", "true", status=75)
    holder.terminate()
    cell.pawl("lock", "/billing/lock", "--wait", "10s", "--", "true")
    assert not any("did not reload" in cell.log(number) for number in cell.addresses)


def test_a_certificate_alone_gets_nothing_whatever_its_name(found, company, tmp_path):
    cell = found()
    cell.start_all()
    cell.pawl("set", "/secret", "x")
    cell.pawl("acl", "set", "-r", "/", "--read", "everyone", "--write", "everyone")
    strangers = [
        company.client(cell, "/CN=admin"),
        company.client(cell, "/OU=client/CN=admin"),
        company.client(cell, f"/O={cell.status()['cell']}/OU=replica/CN=replica-1", usage=BOTH),
        company.client(cell, "/CN=OPS"),
        company.client(cell, "/CN=ops/CN=eve"),
        company.client(cell, "/", "DNS:ops,URI:ops:"),
    ]
    commands = ["status"], ["get", "/secret"], ["backup", tmp_path / "backup"]
    commands += (["lock", "/lock", "--", "true"],)
    tries = [cell.spawn_pawl(first, *strangers[0], *rest) for first, *rest in commands]
    tries += [cell.spawn_pawl("get", "/secret", *stranger) for stranger in strangers[1:]]
    for process in tries:
        assert process.finish() == 77
        assert all(line.startswith("Problem: ") for line in process.lines())
    assert "admin has no rights" in tries[0].errors()


def test_a_principal_is_known_only_while_a_grant_or_a_file_names_it(found, company):
    cell = found(3)
    cell.start_all()
    ada = company.client(cell, "/CN=ada")
    assert "pawl acl grant ada" in cell.pawl("status", *ada, status=77).stderr
    cell.pawl("acl", "grant", "ada", "/ada")
    cell.pawl("set", "/ada/a", "x", *ada)
    cell.pawl("ls", "/", *ada, status=77)

    holder = start_holder(cell, "/ada/lock", *ada)
    cell.pawl("acl", "revoke", "ada", "/ada")
    wait_until(lambda: "names it any longer" in cell.log(cell.master()))
    holder.kill()
    cell.pawl("status", *ada, status=77)

    cell.pawl("set", "/pawl/acl/admitted", "*")
    cell.pawl("status", *ada)
    cell.pawl("status", *company.client(cell, "/CN=admin"), status=77)
    cell.pawl("cert", "revoke", "ada")
    cell.pawl("get", "/ada/a", *ada, status=77)


def test_a_replica_elsewhere_can_neither_take_a_members_place_nor_serve(
    found, company, new_address, tmp_path
):
    cell = found(2)
    cell.start(1)
    # The same cell and number, but with a certificate for its own host.
    elsewhere = new_address()
    folder = tmp_path / "impostor"
    shutil.copytree(cell.replica_folder(2), folder, ignore=shutil.ignore_patterns("data"))
    wait_until(lambda: cell.status().get("cell"))
    identity = "--cell", cell.status()["cell"], "--replica", 2, "--new-key", "--admin", "ops"
    members = f"1={cell.addresses[1]},2={elsewhere}"
    cell.run(PAWLD, "--format", folder / "data", *identity, "--members", members)
    install(company.issue_for(elsewhere, "/OU=replica/CN=replica-2"), folder / "replica")
    with (folder / "pawld.conf").open("a") as file:
        file.write(f"listen = {cell.addresses[2]}\n")
    impostor = cell.spawn(PAWLD, "--config", folder / "pawld.conf")

    wait_until(lambda: "refused replica-2 as a peer" in cell.log(1))
    wait_until(lambda: "does not have the host that was dialed" in cell.log(1))
    assert "does not have the host that was dialed" in cell.pawl("status", status=None).stdout
    impostor.kill()
    impostor.finish()
    cell.start_all()


@pytest.mark.parametrize(
    "subject, names, usage, complaint",
    [
        ("/CN=a.pawl.test", None, BOTH, "subject alternative name"),
        ("/", "DNS:*.pawl.test", BOTH, "subject alternative name"),
        ("/", "DNS:a.pawl.test", "serverAuth", "clientAuth"),
    ],
)
def test_a_replica_does_not_start_with_a_certificate_that_its_peers_would_refuse(
    found, company, subject, names, usage, complaint
):
    cell = found(addresses={1: "a.pawl.test:7400"})
    cell.configure(1, listen=cell.new_address())
    install(company.issue(subject, names, usage), cell.replica_folder(1) / "replica")
    config = cell.replica_folder(1) / "pawld.conf"
    assert complaint in cell.run(PAWLD, "--config", config, status=2).stderr


def test_clients_can_be_known_by_uri_and_then_a_common_name_is_nothing(found, company):
    prefix = "spiffe://example.org/"
    cell = found(options=("--principal-uri", prefix, "--admin", prefix + "team/ops"))
    install(company.issue("/", f"URI:{prefix}team/ops"), cell.folder / "client")
    cell.start_all()
    assert cell.pawl("get", "/pawl/acl/admin").stdout == "team@ops\n"
    others = [
        ("/CN=team@ops", None),
        ("/", f"URI:{prefix}team@ops"),
        ("/", "URI:spiffe://example.org.test/team/ops"),
        ("/", f"URI:{prefix}eve,URI:{prefix}team/ops"),
    ]
    for process in [cell.spawn_pawl("status", *company.client(cell, *each)) for each in others]:
        assert process.finish() == 77

    # With this config, a gateway or a newcomer would go by common names.
    cell.config.write_text(cell.config.read_text().replace("principal_uri", "# principal_uri"))
    assert "another 'principal_uri'" in cell.pawl("status", status=77).stderr


def test_an_operator_who_is_locked_out_gets_back_in_through_the_config(found):
    cell = found()
    cell.start_all()
    cell.pawl("set", "/pawl/acl/admin", "opps")
    cell.pawl("status", status=77)
    cell.configure(1, rescue_admin="ops")
    cell.restart(1)
    cell.wait_until_whole()
    cell.pawl("set", "/pawl/acl/admin", "ops")


def test_a_restore_has_one_administrator_and_stops_the_old_cell(found, company, tmp_path):
    old = found()
    old.start_all()
    old.pawl("set", "/a", "x")
    old.pawl("set", "/pawl/acl/admin", "ops\nformer\n")
    old.pawl("backup", tmp_path / "backup")
    options = "--admin", "ops", "--restore", tmp_path / "backup"
    beside = {1: old.addresses[1].replace(":17001", ":17002")}
    init = "init", tmp_path / "refused", "--replicas", beside[1], "--external-ca", company.bundle
    assert "still answers" in old.pawl(*init, *options, status=1).stderr

    old.kill_all()
    new = found(options=options, addresses=beside)
    new.start_all()
    assert new.pawl("get", "/a").stdout == "x"
    new.pawl("status", *company.client(new, "/CN=former"), status=77)
    old.start(1)
    assert old.replicas[1].finish() == 2
    assert "restore" in old.log(1)


def test_a_later_cell_on_other_hosts_cannot_stop_a_replica(found, tmp_path):
    old = found()
    old.start_all()
    old.pawl("backup", tmp_path / "backup")
    old.kill_all()
    found(options=("--admin", "ops", "--restore", tmp_path / "backup")).start_all()
    old.start(1)
    wait_until(lambda: "does not name the host of such a member" in old.log(1))
    old.wait_until_whole()


def test_a_gateway_serves_only_principals_that_the_cell_knows(found, company):
    cell = found()
    cell.start_all()
    own = company.issue_for(cell.new_address())
    files = "--tls-cert", own.with_suffix(".crt"), "--tls-key", own.with_suffix(".key")
    gateway = Gateway(cell, *files).start()

    def is_served(stem):
        context = ssl.create_default_context(cafile=company.bundle)
        context.load_cert_chain(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        with contextlib.suppress(ssl.SSLError, ConnectionError):
            return Link(context.wrap_socket(gateway.dial(), server_hostname=cell.host)).greeting

    ada = company.issue("/CN=ada")
    for stem in company.issue("/CN=admin"), company.issue("/CN=No Principal"), own, ada:
        assert not is_served(stem)
    cell.pawl("set", "/pawl/acl/admitted", "ada")
    assert is_served(ada)


@pytest.mark.long
def test_a_lock_is_held_while_certificates_that_last_seconds_come_and_go(found, company):
    cell = found(3)
    targets = [cell.folder / "client", *(cell.replica_folder(n) / "replica" for n in (1, 2, 3))]

    def renew():
        fresh = [company.issue("/CN=ops"), *map(company.issue_for, cell.addresses.values())]
        for stem, target in zip(fresh, targets):
            install(company.cut_short(stem, seconds=6), target)
        return fresh

    renew()
    cell.start_all()
    holder = start_holder(cell, "/lock")
    for _ in range(8):
        shown = digest_of(renew()[1])
        due = time.monotonic() + 2.5
        wait_until(lambda: shown_at(cell, cell.addresses[1]) == shown and time.monotonic() > due)
        assert_still_held(cell, holder)
    assert any("has expired" in cell.log(number) for number in cell.addresses)


def test_replicas_can_share_a_host_name_and_the_administrator_can_be_called_admin(found, company):
    addresses = {number: f"localhost:{free_port()}" for number in (1, 2)}
    cell = found(options=("--admin", "admin"), addresses=addresses)
    install(company.issue("/CN=admin"), cell.folder / "client")
    install(company.issue_for(addresses[1], key=RSA), cell.replica_folder(1) / "replica")
    cell.start_all()
    cell.pawl("cell", "verify")
    cell.pawl("status", *company.client(cell, "/CN=ops", "DNS:localhost", BOTH), status=77)


def test_init_refuses_what_cannot_make_a_safe_cell(processes, company, tmp_path):
    leaf = tmp_path / "leaf.pem"
    first = company.issue("/CN=ops").with_suffix(".crt").read_text().partition(ssl.PEM_FOOTER)
    leaf.write_text(first[0] + first[1])
    external = "--external-ca", company.bundle
    for options, complaint in [
        (external, "needs --admin"),
        (("--admin", "ops"), "only with --external-ca"),
        ((*external, "--admin", "*"), "--admin takes"),
        ((*external, "--admin", "ops", "--principal-uri", "spiffe://a"), "ending in"),
        (("--external-ca", leaf, "--admin", "ops"), "no CA's certificate"),
    ]:
        init = PAWL, "init", tmp_path / "cell", "--replicas", "a:7400"
        assert complaint in processes.run(*init, *options, status=2).stderr
        assert not (tmp_path / "cell").exists()


def test_a_stock_tls_client_verifies_a_replica_of_pawls_own_ca_by_its_host(shared_cell):
    for number, address in shared_cell.addresses.items():
        own = shared_cell.replica_folder(number) / "replica"
        assert shown_at(shared_cell, address) == digest_of(own)
