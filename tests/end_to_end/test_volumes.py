"""Replicas that make their own data folders: the founding step, and rejoining after a loss."""

import re
import shutil
import urllib.error
import urllib.request

import pytest

from harness import PAWL, PAWLD, Cell, wait_until
from harness.raw import Connection, Refused, Status, tls_context


class Pods(Cell):
    """Three replicas on blank volumes, which have only the environment for settings."""

    def __init__(self, folder):
        super().__init__(folder, replicas=3)
        self.members = ",".join(self.addresses.values())
        self.metrics = {number: self.new_address() for number in self.addresses}

    def volume(self, number):
        return self.folder.parent / f"volume-{number}"

    def variables(self, number, **more):
        files = self.folder / "replicas"
        settings = {
            "data": self.volume(number) / "data",
            "address": self.addresses[number],
            "members": self.members,
            "admin": "operator",
            "authority": "external",
            "ca": files / "ca.crt",
            "certificate": files / "client.crt",
            "key": files / "client.key",
            "metrics": self.metrics.get(number, ""),
            **self.settings,
            **more,
        }
        return {f"PAWLD_{key.upper()}": value for key, value in settings.items()}

    def start(self, *numbers):
        for number in numbers:
            self.volume(number).mkdir(exist_ok=True)
            self.replicas[number] = self.servers.spawn(PAWLD, env=self.variables(number))

    def pawld(self, number, *arguments, settings=None, **options):
        variables = self.variables(number, **(settings or {}))
        return self.servers.run(PAWLD, *arguments, env=variables, **options)

    def marks(self):
        return "".join(self.pawld(number, "--mark").stdout for number in self.addresses)

    def found(self, marks, *arguments, **options):
        """Returns the cell's id."""
        said = [self.pawld(n, "--found", marks, *arguments, **options) for n in self.addresses]
        (cell,) = {re.search(r"cell (\w{16})", each.stdout)[1] for each in said}
        self.wait_until_whole()
        return cell

    def wipe(self, *numbers):
        self.kill(*numbers)
        for number in numbers:
            shutil.rmtree(self.volume(number))
        self.start(*numbers)

    def members_now(self):
        return {each["address"]: each["id"] for each in self.status().get("replicas", [])}

    def health(self, number, page):
        try:
            return urllib.request.urlopen(f"http://{self.metrics[number]}/{page}").status
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            return None

    def await_log(self, number, text):
        wait_until(lambda: text in self.log(number), f"{text!r} from replica {number}")


@pytest.fixture
def pods(tmp_path):
    with Pods(tmp_path) as made:
        made.pawl("cert", "init", made.folder, "--replicas", made.members)
        made.start(1, 2, 3)
        yield made


def test_a_replica_that_lost_its_volume_rejoins_under_a_new_number(pods):
    wait_until(lambda: pods.health(1, "livez") == 200)
    assert pods.health(1, "readyz") == 503
    marks = pods.marks()
    assert pods.marks() == marks
    cell = pods.found(marks)
    assert pods.found(",".join(reversed(marks.split()))) == cell == pods.status()["cell"]
    pods.pawl("set", "/a", "x")
    holder = pods.spawn_pawl("lock", "/job", "--", "sh", "-c", "echo held; exec sleep 600")
    holder.wait_for_lines()

    victim = pods.master()
    for number in 4, 5:
        pods.wipe(victim)
        pods.pawld(victim, "--found", marks, status=2)
        wait_until(lambda: pods.members_now().get(pods.addresses[victim]) == number)
        pods.wait_until_whole()
    assert len(pods.members_now()) == 3
    pods.pawl("cell", "verify")
    pods.pawl("cell", "handover", 5)
    assert pods.pawl("get", "/a").stdout == "x"
    assert holder.poll() is None


def test_wiping_a_majority_or_all_founds_nothing_and_a_backup_brings_the_cell_back(pods, tmp_path):
    marks = pods.marks()
    cell = pods.found(marks)
    pods.pawl("set", "/a", "x")
    revision = pods.pawl_json("stat", "/a")["revision"]
    pods.pawl("cell", "verify")

    pods.wipe(1, 2)
    pods.await_log(1, "lost its majority")
    assert "founded only once" in pods.pawld(3, "--mark", status=2).stderr
    two = pods.pawld(1, "--mark").stdout + pods.pawld(2, "--mark").stdout
    assert "one mark for each" in pods.pawld(1, "--found", two, status=2).stderr
    assert "not among those given" in pods.pawld(1, "--found", marks, status=2).stderr

    pods.kill(3)
    pods.pawld(3, "--merge", tmp_path / "backup", "--restore", pods.volume(3) / "data")
    # Here only the data folder goes, and whatever lay beside it stays.
    shutil.rmtree(pods.volume(3) / "data")
    pods.settings["cell"] = cell
    pods.start(3)
    for number in pods.addresses:
        pods.pawld(number, "--found", marks, settings={"cell": ""}, status=2)
        assert not (pods.volume(number) / "data").exists()
    fresh = pods.marks()
    assert "founds no other" in pods.pawld(3, "--found", fresh, status=2).stderr
    pods.pawld(3, "--found", fresh, "--restore", "-", input="no backup", status=2)

    restore = "--found", fresh, "--restore", tmp_path / "backup"
    assert f"of cell {cell}" in pods.pawld(3, *restore, settings={"cell": "1"}, status=2).stderr
    assert [file.name for file in pods.volume(3).iterdir()] == ["data.mark"]
    # The user's own copy may lie on the volume.
    kept = shutil.copy(tmp_path / "backup", pods.volume(3) / "data.backup")
    said = pods.pawld(3, "--found", fresh, "--restore", kept, settings={"cell": ""}).stdout
    assert f"'cell' takes its lineage, {cell}" in said

    backup = kept.read_bytes()
    assert pods.found(fresh, "--restore", "-", input=backup) != cell
    assert pods.status()["cell"] == cell and pods.pawl("get", "/a").stdout == "x"
    pods.pawl("set", "/a", "y")
    assert pods.pawl_json("stat", "/a")["revision"] > revision + 10**15


def test_only_an_operator_grows_the_cell_and_only_a_hosts_certificate_rejoins(pods, tmp_path):
    pods.found(pods.marks())
    pods.addresses[4] = pods.new_address()
    pods.start(4)
    pods.await_log(4, "'pawl cell add' makes one")
    pods.pawl("cell", "add", pods.addresses[4], "--out", tmp_path / "unused")
    wait_until(lambda: pods.members_now().get(pods.addresses[4]) == 5)
    pods.wait_until_whole()

    def refusal(stem, number):
        with Connection(master, tls_context(pods, stem)) as connection:
            with pytest.raises(Refused) as refused:
                connection.call("rejoin", pods.addresses[number], number, 77)
        return refused.value

    before = pods.members_now()
    pods.pawl("cell", "handover", 1)
    master = pods.addresses[1]
    pods.kill(2)
    assert refusal(pods.folder / "client", 2).status == Status.DENIED
    assert "still connected" in refusal(pods.folder / "replicas" / "client", 3).message
    assert pods.members_now() == before
    replicas_own = "--config", pods.folder / "replicas" / "client.conf"
    pods.pawl("ls", "/", *replicas_own, status=77)

    pods.pawl("cert", "issue", "ada", "--ca", pods.folder / "ca", "--out", tmp_path / "ada")
    pods.pawl("acl", "grant", "ada", "/ada")
    pods.pawl(
        "cert", "renew", tmp_path / "ada", pods.folder / "replicas", "--ca", pods.folder / "ca"
    )
    pods.pawl("set", "/ada/a", "x", "--config", tmp_path / "ada" / "client.conf")
    pods.pawl("cert", "revoke", "ada")
    pods.pawl("cert", "renew", tmp_path / "ada", "--ca", pods.folder / "ca", status=77)
    pods.pawl("get", "/ada/a", "--config", tmp_path / "ada" / "client.conf", status=77)
    pods.pawl("cert", "issue", "ada", "--ca", pods.folder / "ca", "--out", tmp_path / "next")
    pods.pawl("get", "/ada/a", "--config", tmp_path / "next" / "client.conf")
    pods.pawl("cert", "renew", tmp_path / "next", "--ca", pods.folder / "ca")
    pods.pawl("get", "/ada/a", "--config", tmp_path / "next" / "client.conf")
    pods.pawl("get", "/ada/a", "--config", tmp_path / "ada" / "client.conf", status=77)

    for settings, cause in [({"cell": "1"}, "'cell'"), ({"address": master}, "another replica's")]:
        assert cause in pods.pawld(2, settings=settings, status=2).stderr


def test_the_ca_of_cert_init_is_rotated_only_once_every_replica_is_ready(pods, tmp_path):
    pods.found(pods.marks())
    ca = "--ca", pods.folder / "ca"
    stale = shutil.copytree(pods.folder / "replicas", tmp_path / "stale")
    pods.kill(3)
    pods.settings["ca"] = stale / "ca.crt"
    pods.start_all()
    pods.pawl("cert", "rotate", "start", *ca)
    pods.pawl("cert", "renew", pods.folder, pods.folder / "replicas", *ca)
    for number in 1, 2:
        pods.await_log(number, "reloaded the certificates")
    refusal = pods.pawl("cert", "rotate", "switch", *ca, status=1).stderr
    assert [n for n, address in pods.addresses.items() if address in refusal] == [3]
    pods.pawl("cert", "renew", stale, *ca)
    wait_until(lambda: pods.pawl("cert", "rotate", "switch", *ca, status=None).returncode == 0)


def test_bad_settings_and_marks_are_refused_before_anything_is_made(tmp_path):
    with Pods(tmp_path) as pods:
        pods.servers.run(PAWL, "cert", "init", pods.folder, "--replicas", pods.members)
        for number in pods.addresses:
            pods.volume(number).mkdir()
        marks = pods.marks()
        found = "--found", marks
        for arguments, settings, cause in [
            ((), {"members": ""}, "go together"),
            ((), {"authority": ""}, "authority = external"),
            ((), {"members": f"{pods.members},{pods.addresses[1]}"}, "twice"),
            ((), {"address": "elsewhere.invalid:1"}, "elsewhere.invalid"),
            ((), {"data": tmp_path / "absent" / "data"}, "inside a volume"),
            (("--mark",), {"address": "", "members": ""}, "'pawl init'"),
            (found, {"admin": ""}, "set 'admin'"),
            (found, {"address": pods.new_address()}, "not among the members"),
            (("--found", ""), {}, "no mark"),
            (("--found", marks + marks), {}, "twice"),
            (("--found", marks[1:]), {}, "16 hex digits"),
        ]:
            assert cause in pods.pawld(1, *arguments, settings=settings, status=2).stderr
        assert [file.name for file in pods.volume(1).iterdir()] == ["data.mark"]

        # What a crash left of an earlier try is no obstacle.
        (pods.volume(1) / "data.draft" / "leveldb").mkdir(parents=True)
        pods.pawld(1, "--found", marks.upper().replace("\n", "\r\n"))
