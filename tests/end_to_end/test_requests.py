"""Keys can stay on their hosts, and the CA can say what it has signed."""

import base64
import shutil
import signal

import pytest
from cryptography import x509

from harness import wait_until
from harness.principals import issue


@pytest.fixture
def stopped(make_cell):
    return make_cell(replicas=1, start=False)


def sign(cell, file, *options, **expected):
    return cell.pawl("cert", "sign", file, "--ca", cell.folder / "ca", *options, **expected)


def request(cell, name, folder):
    return cell.pawl_json("cert", "request", name, "--out", folder)["request"]


def states(cell):
    return [(row["name"], row["state"]) for row in cell.pawl_json("cert", "list")["certificates"]]


def test_only_a_request_travels_and_a_revoked_key_is_not_signed_again(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    home, office = tmp_path / "home", tmp_path / "office"
    office.mkdir()
    sent = shutil.copy(request(cell, "ada", home), office)
    assert (home / "client.key").stat().st_mode & 0o777 == 0o600
    assert "pawl acl grant ada" in sign(cell, sent).stdout
    assert not any(b"PRIVATE" in file.read_bytes() for file in office.iterdir())
    shutil.copytree(office, home, dirs_exist_ok=True)
    cell.pawl("acl", "grant", "ada", "/ada")
    cell.pawl("set", "/ada/a", "x", "--config", home / "client.conf")

    cell.pawl("cert", "revoke", "ada")
    cell.pawl("cert", "revoke", "nobody")
    sign(cell, sent, "--out", tmp_path / "again", status=77)
    sign(cell, request(cell, "ada", tmp_path / "new"))
    cell.pawl("get", "/ada/a", "--config", tmp_path / "new" / "client.conf")
    assert states(cell) == [
        ("ada", "revoked"),
        ("ada", "valid"),
        ("admin", "valid"),
        ("nobody", "revoked"),
        ("replica-1", "valid"),
    ]


def test_a_ca_for_containers_signs_only_a_name_that_is_spelled_out(stopped, tmp_path):
    stopped.pawl("cert", "init", tmp_path / "pods", "--replicas", "pawl-1:7400")
    line = "cert", "sign", request(stopped, "operator", tmp_path / "eve")
    line += "--ca", tmp_path / "pods" / "ca"
    assert "--name operator" in stopped.pawl(*line, status=2).stderr
    assert not (tmp_path / "eve" / "client.crt").exists()
    stopped.pawl(*line, "--name", "operator")


def test_a_request_gets_no_more_than_a_name_that_its_signer_accepts(stopped, tmp_path):
    def from_openssl(name, subject, key="rsa:2048"):
        (tmp_path / name).mkdir()
        files = "-keyout", tmp_path / name / "client.key", "-out", tmp_path / name / "a.csr"
        wishes = "-addext", "basicConstraints=CA:TRUE", "-addext", "subjectAltName=DNS:pawl-1"
        stopped.run("openssl", "req", "-nodes", "-newkey", key, "-subj", subject, *files, *wishes)
        return files[-1]

    greedy = from_openssl("greedy", "/OU=replica/CN=eve", "ed25519")
    assert "asks for eve, not ada" in sign(stopped, greedy, "--name", "ada", status=2).stderr
    greedy.with_name("ca.crt").symlink_to(stopped.folder / "ca" / "ca.key")
    assert "in the way" in sign(stopped, greedy, status=2).stderr
    sign(stopped, greedy, "--out", tmp_path / "eve")
    made = x509.load_pem_x509_certificate((tmp_path / "eve" / "client.crt").read_bytes())
    assert made.subject.rfc4514_string() == "CN=eve,OU=client"
    assert not made.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert not [each for each in made.extensions if each.oid == x509.OID_SUBJECT_ALTERNATIVE_NAME]

    first, *body, last = greedy.read_text().splitlines()
    renamed = base64.b64decode("".join(body)).replace(b"eve", b"ada")
    (tmp_path / "forged").write_text(f"{first}\n{base64.encodebytes(renamed).decode()}{last}\n")
    for file, complaint in [
        (tmp_path / "forged", "has been changed"),
        (from_openssl("weak", "/CN=eve", "rsa:1024"), "RSA-2048"),
        (request(stopped, "admin", tmp_path / "admin"), "--name admin"),
        (request(stopped, "replica-1", tmp_path / "replica"), "--replica"),
        (stopped.config, "no PEM certificate request"),
    ]:
        assert complaint in sign(stopped, file, status=2).stderr


def test_a_running_replica_changes_to_a_key_that_was_made_on_its_host(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    present = "--replica", cell.replica_folder(1) / "replica.crt"
    sign(cell, request(cell, "replica-2", tmp_path / "other"), *present, status=2)
    sign(cell, request(cell, "replica-1", tmp_path / "new"), *present)
    shutil.copytree(tmp_path / "new", cell.replica_folder(1), dirs_exist_ok=True)
    cell.replicas[1].send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded the certificates" in cell.log(1))
    cell.pawl("status", "--check")


def test_a_rotation_names_those_whom_it_would_shut_out(stopped):
    ca = "--ca", stopped.folder / "ca"
    ada, bob, _ = (issue(stopped, name).parent for name in ("ada", "bob", "cy"))

    def rotate(step):
        outcome = stopped.pawl_json("cert", "rotate", step, *ca, "--force")
        return outcome["shut_out"], outcome["unready"]

    def renew(*folders):
        stopped.pawl("cert", "renew", stopped.folder, stopped.replica_folder(1), *folders, *ca)

    assert rotate("start") == ([], ["ada", "admin", "bob", "cy", "replica-1"])
    renew(ada, bob)
    assert rotate("start") == ([], ["cy"])
    assert rotate("switch")[0] == ["cy"]
    with (stopped.folder / "ca" / "ledger").open("a") as ledger:
        ledger.write('{"name":"cut sho')
    renew(ada)
    assert rotate("switch") == (["cy"], ["bob", "cy"])
    finish = stopped.pawl("cert", "rotate", "finish", *ca, "--force")
    assert "  bob\n  cy\n" in finish.stdout and "1 damaged line" in finish.stderr
    assert [name for name, state in states(stopped) if state == "untrusted"] == ["bob", "cy"]
