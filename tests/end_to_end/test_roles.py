"""Roles, evicting one's own sessions, the default quota, and whoami."""

import datetime
import json

import pytest
from cryptography import x509

from harness.locks import start_holder
from harness.principals import Ordinary

ROLES = "audit", "backup", "gateway", "monitor"


@pytest.fixture
def name(path):
    return path[1:]


@pytest.fixture
def helper(shared_cell, name, path):
    """A principal of this test's own, who may use nothing but PATH/own."""
    yield Ordinary(shared_cell, name, f"{path}/own")
    for role in ROLES:
        shared_cell.pawl("role", "revoke", name, role)


def test_a_backup_host_needs_no_administrator(shared_cell, helper, name, tmp_path):
    file = tmp_path / "cell.backup"
    assert f"pawl role grant {name} backup" in helper.pawl("backup", file, status=77).stderr
    shared_cell.pawl("role", "grant", name, "backup")
    helper.pawl("backup", file)
    helper.pawl("backup", "--check", file)
    shared_cell.pawl("role", "revoke", name, "backup")
    helper.pawl("backup", file, status=77)
    lines = shared_cell.pawl("audit", "/pawl/acl/role.backup").stdout.splitlines()
    events = [event for event in map(json.loads, lines) if event.get("subject") == name]
    assert [(event["principal"], event["type"], event["path"]) for event in events] == [
        ("admin", kind, "/pawl/acl/role.backup") for kind in ("added", "removed")
    ]


def test_a_monitor_sees_sessions_locks_and_quotas_but_no_contents(shared_cell, helper, name, path):
    holder = start_holder(shared_cell, f"{path}/leader", "--as", "secret", verb="elect")
    helper.pawl("locks", path, status=77)
    shared_cell.pawl("role", "grant", name, "monitor")
    assert [claim["pid"] for claim in helper.pawl_json("locks", path)["locks"]] == [holder.pid]
    assert holder.pid in [each["pid"] for each in helper.pawl_json("sessions")["sessions"]]
    assert helper.pawl_json("quota", "get", "admin")["quotas"][0]["used"]["nodes"] > 0
    helper.pawl("status", "--check")
    for command in "get", "stat", "ls", "leader", "watch", "audit":
        helper.pawl(command, f"{path}/leader", status=77)


def test_no_role_leads_to_an_administrators_rights(shared_cell, helper, name, path):
    holder = start_holder(shared_cell, f"{path}/lock")
    for role in ROLES:
        shared_cell.pawl("role", "grant", name, role)
    assert helper.pawl_json("whoami")["roles"] == list(ROLES)
    session = helper.pawl_json("locks", path)["locks"][0]["session"]
    for line in (
        f"set /pawl/acl/admin {name}",
        "role grant friend backup",
        f"acl grant {name} /",
        "acl set /pawl/acl/admin --write role.backup",
        f"quota set {name} --nodes 9",
        "quota set --default --nodes 9",
        f"evict {session}",
        f"get {path}",
        "cell verify",
        "cell handover",
    ):
        helper.pawl(*line.split(), status=77)
    assert holder.poll() is None
    assert "ROLE must be" in shared_cell.pawl("role", "grant", name, "admin", status=2).stderr


def test_granting_and_revoking_keep_the_rest_of_a_roles_file(make_cell):
    cell = make_cell(replicas=1)
    file = "/pawl/acl/role.monitor"
    cell.pawl("set", file, "-", input="\ufeffold # leaves\r\n# dashboards\r\n kept".encode())
    grants = [cell.spawn_pawl("role", "grant", f"new{n}", "monitor") for n in range(4)]
    assert [grant.finish() for grant in grants] == [0] * 4
    assert not cell.pawl_json("role", "grant", "kept", "monitor")["changed"]
    assert cell.pawl_json("role", "revoke", "old", "monitor")["changed"]
    assert cell.pawl("get", file).stdout.startswith("# dashboards\r\n kept\nnew")
    listed = cell.pawl_json("role", "list")["roles"]
    assert sorted(listed["monitor"]) == ["kept", "new0", "new1", "new2", "new3"]
    assert "did not have" in cell.pawl("role", "revoke", "Kept", "monitor").stderr
    cell.pawl("set", file, "*\nkept")
    assert "keeps the role" in cell.pawl("role", "revoke", "kept", "monitor", status=1).stderr


def test_a_principal_evicts_its_own_sessions(shared_cell, ada, path):
    holder = start_holder(ada, f"{path}/lock")
    session = ada.pawl_json("locks", path)["locks"][0]["session"]
    assert "only its own" in ada.pawl("evict", 1, status=77).stderr
    revision = ada.pawl_json("stat", path)["cell_revision"]
    ada.pawl("evict", session)
    assert holder.finish() == 79
    event = json.loads(shared_cell.pawl("audit", "/pawl", "--from", revision).stdout)
    assert (event["type"], event["principal"]) == ("evicted", "ada")
    assert (event["subject"], event["subject_session"]) == ("ada", session)


def test_whoami_shows_the_certificate_and_the_default_quota_that_binds(make_cell):
    cell = make_cell(replicas=1)
    ada = Ordinary(cell, "ada", "/ada")
    cell.pawl("quota", "set", "--nodes", 1, status=2)
    cell.pawl("quota", "set", "--default", "--nodes", 1, "--sessions", 1)
    ada.pawl("set", "/ada/one", "")
    assert "quota of 1 nodes" in ada.pawl("set", "/ada/two", "", status=1).stderr
    assert ada.pawl_json("quota", "get", "--default")["quotas"][0]["limit"]["nodes"] == 1
    cell.pawl("quota", "set", "ada", "--nodes", 5)
    assert cell.pawl_json("quota", "set", "ada", "--reset")["quotas"][0]["limit"]["nodes"] == 1

    me = ada.pawl_json("whoami")
    certificate = x509.load_pem_x509_certificate(ada.config.with_suffix(".crt").read_bytes())
    end = datetime.datetime.fromisoformat(me["certificate_expires_at"]).replace(tzinfo=None)
    assert (me["principal"], me["roles"], end) == ("ada", [], certificate.not_valid_after)
    assert me["quota"]["used"]["nodes"] == me["quota"]["limit"]["nodes"] == 1
    assert "1/1" in ada.pawl("whoami").stdout
    start_holder(cell, "/lock")
    assert cell.pawl_json("whoami")["roles"] == ["admin"]
