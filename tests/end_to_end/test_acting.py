"""A gateway may hold sessions for its callers, and gains no power over the cell by it."""

import contextlib
import json
import os
import signal
import time
from types import SimpleNamespace

import pytest

from harness import Cell, raw
from harness.company import Company
from harness.http_client import Http
from harness.http_gateway import HttpGateway
from harness.principals import config_of, issue
from harness.raw import Refused, Status


class ActingSession(raw.Session):
    def __init__(self, connection, caller):
        origin = "", 0, "", 0, b"", caller, time.time_ns() // 1000
        request = [connection.epoch, os.urandom(16), 60_000, *origin]
        connection.send([0, 1, "create_session", request])
        super().__init__(connection, asked=True)

    def set(self, path, contents=b""):
        return self.call("set", 0, path, raw.CREATE, contents)

    def attach(self, connection):
        return connection.call("attach", self.id, self.epoch, 0, 1)

    def assert_cut_off(self, why):
        """It is told so before anything else, and cannot come back."""
        assert self.connection.receive() == [2, "ended", [self.id, Status.DENIED]]
        with denied(why):
            self.attach(self.connection)


@contextlib.contextmanager
def denied(why):
    with pytest.raises(Refused, match=why) as refusal:
        yield
    assert refusal.value.status == Status.DENIED


def dial(cell, stem):
    return raw.Connection(cell.addresses[cell.master()], raw.tls_context(cell, stem)).hello()


@pytest.fixture(scope="module")
def lone_cell(tmp_path_factory):
    with Cell(tmp_path_factory.mktemp("acting"), replicas=1) as cell:
        cell.init()
        cell.start_all()
        yield cell


@pytest.fixture
def scene(lone_cell, path):
    """A gateway's connection, and a caller who alone may use `path`."""
    gateway, caller = f"edge-{path[1:]}", f"ann-{path[1:]}"
    lone_cell.pawl("role", "grant", gateway, "gateway")
    lone_cell.pawl("acl", "grant", caller, path)
    with dial(lone_cell, issue(lone_cell, gateway)) as link:
        yield SimpleNamespace(cell=lone_cell, gateway=gateway, caller=caller, link=link)


def test_rights_quotas_listings_and_the_audit_trail_count_the_caller(scene, path):
    cell = scene.cell
    cell.pawl("quota", "set", scene.caller, "--watches", "1", "--sessions", "1")
    session = ActingSession(scene.link, scene.caller)
    session.set(f"{path}/note")
    with denied(scene.caller):
        session.set("/elsewhere")
    session.call("watch", 1, path)
    with pytest.raises(Refused, match=f"{scene.caller} has reached its quota of 1 watches"):
        session.call("watch", 2, path)
    with pytest.raises(Refused, match=f"{scene.caller} has reached its quota of 1 sessions"):
        ActingSession(scene.link, scene.caller)

    used = cell.pawl_json("quota", "get", scene.caller)["quotas"][0]["used"]
    assert (used["nodes"], used["sessions"], used["watches"]) == (1, 1, 1)
    event = json.loads(cell.pawl("audit", f"{path}/note").stdout)
    assert (event["principal"], event["session"]) == (scene.caller, session.id)
    (row,) = [row for row in cell.pawl_json("sessions")["sessions"] if row["session"] == session.id]
    assert (row["principal"], row["gateway"]) == (scene.caller, scene.gateway)
    assert f"{scene.caller} via {scene.gateway}" in cell.pawl("sessions").stdout


def test_only_the_role_lets_a_principal_act_for_another(scene):
    for stem, name in (issue(scene.cell, "bob"), "bob"), (scene.cell.folder / "client", "admin"):
        with dial(scene.cell, stem) as link, denied(f"pawl role grant {name} gateway"):
            ActingSession(link, scene.caller)
    with pytest.raises(Refused, match="name is 1 to 64 letters"):
        ActingSession(scene.link, "*")


def test_a_gateway_acts_for_no_administrator_and_no_other_gateway(scene):
    scene.cell.pawl("role", "grant", "rival", "gateway")
    for caller in "admin", "rival":
        with denied("an administrator or a gateway"):
            ActingSession(scene.link, caller)
    ActingSession(scene.link, scene.gateway)


def test_a_caller_who_may_edit_the_administrators_cannot_through_a_gateway(scene):
    file, contents = "/pawl/acl/admin", f"admin\n{scene.gateway}\n".encode()
    scene.cell.pawl("set", "/pawl/acl/keepers", scene.caller)
    scene.cell.pawl("acl", "set", file, "--write", "keepers")
    session = ActingSession(scene.link, scene.caller)
    for request in [
        ("set", 0, file, 0, contents),
        ("open", 1, file, raw.WRITE),
        ("edit_acls", "/", 0, ["everyone"]),
        ("transact", [], [[raw.DO_SET, file, 0, 0, contents]], []),
        ("transact", [], [], [[raw.DO_SET, file, 0, 0, contents]]),
    ]:
        with denied("nothing in /pawl"):
            session.call(*request)
    own = issue(scene.cell, scene.caller).with_suffix(".conf")
    scene.cell.pawl("set", file, "admin", "--config", own)


def test_only_the_gateway_that_holds_a_session_may_attach_to_it(scene):
    session = ActingSession(scene.link, scene.caller)
    scene.cell.pawl("role", "grant", "rival", "gateway")
    for name in scene.caller, "rival":
        with dial(scene.cell, issue(scene.cell, name)) as link, denied("another principal"):
            session.attach(link)
    assert session.attach(scene.link)[0] == 60_000


@pytest.mark.parametrize("loss", ["role", "certificate", "promotion"])
def test_a_session_is_cut_off_as_soon_as_the_gateway_may_not_have_it(scene, path, loss):
    cell = scene.cell
    session = ActingSession(scene.link, scene.caller)
    session.call("watch", 1, path, raw.RECURSIVE)
    if loss == "role":
        cell.pawl("role", "revoke", scene.gateway, "gateway")
    elif loss == "certificate":
        cell.pawl("cert", "revoke", scene.caller)
    else:
        cell.pawl("set", "/pawl/acl/admin", f"admin\n{scene.caller}\n")
    cell.pawl("set", f"{path}/secret", "unseen")
    why = {"role": "act for others", "certificate": "revoked", "promotion": "an administrator"}
    session.assert_cut_off(why[loss])


def test_a_change_that_is_logged_behind_the_loss_of_the_role_is_refused(scene, path):
    """The gateway is an administrator here, so that one packet can carry both changes."""
    scene.cell.pawl("set", "/pawl/acl/admin", f"admin\n{scene.gateway}\n")
    own, session = raw.Session(scene.link), ActingSession(scene.link, scene.caller)
    scene.link.send(
        own.request("set", 0, "/pawl/acl/role.gateway", 0, b""),
        session.request("set", 0, f"{path}/late", raw.CREATE, b""),
    )
    while scene.link.receive()[0] != 1:
        continue
    assert scene.cell.pawl("ls", path).stdout == ""


def test_a_restart_keeps_the_gateway_and_the_callers_certificate(scene):
    cell, stem = scene.cell, issue(scene.cell, scene.gateway)
    session = ActingSession(scene.link, scene.caller)
    cell.kill(1, how=signal.SIGTERM)
    cell.start_all()
    with dial(cell, stem) as session.connection:
        session.epoch = session.connection.epoch
        session.attach(session.connection)
        cell.pawl("cert", "revoke", scene.caller)
        session.assert_cut_off("revoked")


def test_the_http_gateway_acts_for_each_certificate_and_never_falls_back(scene, path):
    cell = scene.cell
    own = issue(cell, scene.gateway, "--host", cell.host)
    gateway = HttpGateway(cell, "--tls", *config_of(own)).start()
    cell.pawl("acl", "grant", scene.gateway, path)
    ann, admin = (
        Http(gateway, {}, raw.tls_context(cell, stem))
        for stem in (issue(cell, scene.caller, "--days", "2"), cell.folder / "client")
    )
    ends = ann.get("/v1/whoami").json["certificate_expires_at"]
    assert ends < cell.pawl_json("whoami", *config_of(own))["certificate_expires_at"]
    note = f"/v1/nodes{path}/note"
    ann.put(note, "mine")
    assert json.loads(cell.pawl("audit", f"{path}/note").stdout)["principal"] == scene.caller
    assert "an administrator" in admin.get(note, status=403).json["message"]
    with ann.events(f"/v1/watch{path}?recursive") as events:
        cell.pawl("role", "revoke", scene.gateway, "gateway")
        cell.pawl("set", f"{path}/note", "unseen")
        assert events.next().name == "end"
    assert "pawl role grant" in ann.get(note, status=403).json["message"]
    cell.pawl("role", "grant", scene.gateway, "gateway")
    assert ann.get(note).json["value"] == "unseen"


def test_under_an_external_ca_a_gateway_acts_for_no_stranger(make_cell, tmp_path):
    company = Company(tmp_path / "company")
    options = "--external-ca", company.bundle, "--admin", "ops"
    cell = make_cell(start=False, init_options=options, replicas=1)
    company.equip(cell)
    cell.start_all()
    cell.pawl("role", "grant", "edge", "gateway")
    with dial(cell, company.issue("/CN=edge")) as link:
        with denied("does not know ann"):
            ActingSession(link, "ann")
        cell.pawl("acl", "grant", "ann", "/ann")
        session = ActingSession(link, "ann")
        cell.pawl("acl", "grant", "bob", "/bob")
        cell.pawl("acl", "revoke", "bob", "/bob")
        session.set("/ann/note")
        cell.pawl("acl", "revoke", "ann", "/ann")
        session.assert_cut_off("does not know ann")
