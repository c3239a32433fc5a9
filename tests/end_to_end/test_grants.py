"""A closed root, `pawl acl grant` and `revoke`, and what is derived from protected nodes."""

import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.principals import config_of, issue
from harness.python import load_pawl
from harness.recipes import write_folder

pawl = load_pawl()


class User:
    def __init__(self, cell, name):
        self.cell, self.config = cell, config_of(issue(cell, name))[1]

    def pawl(self, *arguments, **options):
        return self.cell.pawl(*arguments, env={"PAWL_CONFIG": self.config}, **options)

    def spawn_pawl(self, *arguments, **options):
        return self.cell.spawn_pawl(*arguments, env={"PAWL_CONFIG": self.config}, **options)

    def readable(self, paths):
        def can_read(path):
            try:
                return session.get(path) is not None
            except pawl.Denied:
                return False

        with pawl.connect(self.config) as session:
            return [path for path in paths if can_read(path)]


@pytest.fixture(scope="module")
def alice(long_lived_cell):
    return User(long_lived_cell, "grantee")


@pytest.fixture(scope="module")
def bob(long_lived_cell):
    return User(long_lived_cell, "outsider")


def tree(cell, path):
    with pawl.connect(cell.config) as session:
        return [path, *(node.path for node in session.children(path, recursive=True))]


def test_one_grant_is_enough_for_every_command(shared_cell, alice, bob, path, tmp_path):
    top = f"{path}/team"
    shared_cell.pawl("acl", "grant", "grantee", top)
    folder = write_folder(tmp_path / "set", {"a": b"1"})
    member = alice.spawn_pawl("register", f"{top}/web", "host:1", "--", "sleep", "600")
    for line in [
        f"mkdir -p {top} {top}/d/e",
        f"lock {top} -- true",
        f"lock {top}/jobs/one -- true",
        f"elect {top}/primary --as me -- true",
        f"set {top} value",
        f"rm -r {top}/d",
        f"set -p {top}/d/e again",
        f"queue put {top}/q item",
        f"queue take {top}/q --try",
        f"publish {top}/c {folder}",
        f"fetch {top}/c {tmp_path}/live",
        f"wait {top}/web --children 1",
        f"members {top}/web",
        f"ls {top}",
        f"locks {top}",
        "sessions",
        "status --check",
    ]:
        alice.pawl(*line.split())
    watcher = alice.spawn_pawl("watch", top, "-r", "--initial")
    wait_until(watcher.lines)
    alice.pawl("set", f"{top}/news", "x")
    wait_until(lambda: any("news" in line for line in watcher.lines()))
    assert member.poll() is None
    assert alice.readable(["/", path, "/pawl/acl/admin"]) == []
    assert bob.readable(tree(shared_cell, top)) == []


@pytest.mark.parametrize(
    "line",
    [
        ["set", "{}/it's a $(file)/x", "1"],
        ["lock", "{}/a b", "--", "true"],
        ["create", "--sequential", "{}/order-"],
        ["queue", "put", "{}/q", "x", "--max", "5"],
        ["publish", "{}/c", "set"],
        ["ls", "{}"],
    ],
    ids=lambda line: line[0],
)
def test_the_grant_that_a_denial_prints_is_enough(shared_cell, alice, path, tmp_path, line):
    write_folder(tmp_path / "set", {"a": b"1"})
    line = [word.format(path) for word in line]
    denial = alice.pawl(*line, cwd=tmp_path, status=77).stderr
    advice = shlex.split(denial[denial.index("pawl acl grant") :])
    assert advice[4].startswith(path) and ("--read-only" in advice) == (line[0] == "ls")
    shared_cell.pawl(*advice[1:])
    alice.pawl(*line, cwd=tmp_path)


def test_the_grant_that_a_denied_import_prints_is_enough(shared_cell, alice, path, tmp_path):
    shared_cell.pawl("set", "-p", f"{path}/source/a", "1")
    (tmp_path / "export").write_text(shared_cell.pawl("export", f"{path}/source").stdout)
    line = "import", f"{path}/copy", tmp_path / "export", "--acl", "inherit"
    denial = alice.pawl(*line, status=77).stderr.splitlines()[0]
    shared_cell.pawl(*shlex.split(denial[denial.index("acl grant") :]))
    alice.pawl(*line)
    assert alice.pawl("get", f"{path}/copy/a").stdout == "1"


def test_a_denied_dead_letter_advises_a_grant_on_its_whole_queue(shared_cell, alice, path):
    shared_cell.pawl("acl", "grant", "grantee", f"{path}/work")
    alice.pawl("queue", "put", f"{path}/work", "bad")
    line = "queue", "take", f"{path}/work", "--attempts", "1", "--dead", f"{path}/dead"
    denial = alice.pawl(*line, "--", "false", status=1).stderr
    assert f"cannot move to {path}/dead" in denial
    shared_cell.pawl(*shlex.split(denial[denial.index("acl grant") :]))
    alice.pawl(*line, "--try", status=75)
    assert alice.pawl("queue", "take", f"{path}/dead", "--try").stdout == "bad"


def test_a_denial_never_advises_a_grant_on_the_root(alice, tmp_path):
    for line in "locks", "ls /", "tree", "watch /", "lock / -- true", "queue put / x", "members /":
        denial = alice.pawl(*line.split(), status=77).stderr
        assert "acl grant" not in denial and "name a path that you were granted" in denial, line
    with pawl.connect(alice.config) as session, pytest.raises(pawl.Denied, match="name a path"):
        session.get("/")


def test_sessions_says_what_needs_an_administrator(shared_cell, alice):
    assert "only an administrator" in alice.pawl("sessions").stderr
    assert shared_cell.pawl("sessions").stderr == ""


def test_revoke_says_when_nothing_was_granted(shared_cell, path):
    shared_cell.pawl("acl", "grant", "pay", path)
    assert "nothing was granted to Pay" in shared_cell.pawl("acl", "revoke", "Pay", path).stderr
    assert shared_cell.pawl("acl", "revoke", "pay", path).stderr == ""


def test_older_versions_can_be_dropped_before_a_grant(shared_cell, bob, path, tmp_path):
    directory, clean = f"{path}/c", write_folder(tmp_path / "new", {"key": b"public"})
    old = write_folder(tmp_path / "old", {"key": b"secret"})
    first = int(shared_cell.pawl("publish", directory, old).stdout)
    secret = f"{directory}/versions/{shared_cell.pawl('get', f'{directory}/current').stdout}/key"
    shared_cell.pawl("publish", directory, clean)
    said = shared_cell.pawl("acl", "grant", "other", path).stderr
    assert f"older versions that are kept in {directory}/versions" in said and "--keep 1" in said

    shared_cell.pawl("publish", directory, clean, "--keep", 1)
    assert shared_cell.pawl("acl", "grant", "outsider", path).stderr == ""
    bob.pawl("fetch", directory, tmp_path / "live", "--at", first, status=76)
    bob.pawl("get", secret, "--at", first, status=77)
    bob.pawl("fetch", directory, tmp_path / "live")


def test_publish_fails_if_it_cannot_drop_an_older_version(shared_cell, alice, path, tmp_path):
    folder = write_folder(tmp_path / "set", {"a": b"1"})
    shared_cell.pawl("acl", "grant", "grantee", path)
    alice.pawl("publish", path, folder)
    version = f"{path}/versions/{alice.pawl('get', f'{path}/current').stdout}"
    shared_cell.pawl("acl", "set", version, "--write", "admin")
    (folder / "a").write_text("2")
    assert "not all older" in alice.pawl("publish", path, folder, "--keep", 1, status=1).stderr
    with pawl.connect(shared_cell.config) as session:
        session.publish(path, {"a": "1"}, keep=1)
        assert len(list(session.children(f"{path}/versions"))) == 1


def test_cert_issue_prints_a_grant_as_the_next_step(shared_cell, tmp_path):
    options = "--ca", shared_cell.folder / "ca", "--out", tmp_path / "new"
    assert "pawl acl grant new /new" in shared_cell.pawl("cert", "issue", "new", *options).stdout


def test_grants_nest_in_either_order_and_run_at_once(shared_cell, alice, bob, path):
    shared_cell.pawl("set", "-p", f"{path}/a/b/x", "1")
    grants = [("grantee", f"{path}/a/b"), ("outsider", path, "--read-only"), ("grantee", path)]
    grants += [(f"other{n}", f"{path}/a") for n in range(5)]
    with ThreadPoolExecutor(len(grants)) as pool:
        list(pool.map(lambda grant: shared_cell.pawl("acl", "grant", *grant), grants))
    readers = shared_cell.pawl_json("acl", "get", f"{path}/a/b/x")["read"]
    assert readers == "admin+grantee+other0+other1+other2+other3+other4+outsider"
    assert shared_cell.pawl_json("acl", "grant", "grantee", path, "--read-only")["changed"] == 0
    alice.pawl("set", f"{path}/a/b/x", "2")
    bob.pawl("set", f"{path}/a/b/x", "3", status=77)
    shared_cell.pawl("acl", "revoke", "grantee", path)
    everything = tree(shared_cell, path)
    assert (alice.readable(everything), bob.readable(everything)) == ([], everything)


def test_revoke_fails_if_the_principal_keeps_access(shared_cell, alice, path):
    shared_cell.pawl("acl", "grant", "grantee", path)
    alice.pawl("set", f"{path}/public", "1")
    shared_cell.pawl("acl", "set", f"{path}/public", "--read", "everyone")
    refusal = shared_cell.pawl("acl", "revoke", "grantee", path, status=1).stderr
    assert f"{path}/public through /pawl/acl/everyone" in refusal
    assert alice.readable(tree(shared_cell, path)) == [f"{path}/public"]
    shared_cell.pawl("acl", "revoke", "admin", path, status=1)
    shared_cell.pawl("acl", "revoke", "grantee", f"{path}/misspelt", status=1)


def test_a_recursive_set_leaves_nothing_open_in_a_busy_directory(shared_cell, bob, path):
    shared_cell.pawl("mkdir", path)
    shared_cell.pawl("acl", "set", path, "--read", "everyone")
    done = threading.Event()

    def keep_creating(session):
        for _ in range(5000):
            session.create(f"{path}/a/", "x", sequential=True, parents=True)
            if done.is_set():
                return

    with pawl.connect(shared_cell.config) as session, ThreadPoolExecutor(1) as pool:
        session.transact(then=[pawl.Do.create(f"{path}/b/", sequential=True, parents=True)] * 2500)
        writer = pool.submit(keep_creating, session)
        shared_cell.pawl("acl", "set", "-r", path, "--read", "admin")
        done.set()
        writer.result()
    assert bob.readable(tree(shared_cell, path)) == []


def test_a_dead_letter_is_no_more_open_than_its_queue(shared_cell, alice, bob, path):
    shared_cell.pawl("acl", "grant", "grantee", path)
    shared_cell.pawl("acl", "grant", "outsider", f"{path}/dead")
    alice.pawl("queue", "put", f"{path}/cards", "4111")
    failing = ["--attempts", 1, "--dead", f"{path}/dead", "--", "false"]
    alice.pawl("queue", "take", f"{path}/cards", *failing, status=1)
    items = tree(shared_cell, f"{path}/dead/items")[1:]
    assert len(items) == 1 and bob.readable(items) == []
    assert alice.pawl("queue", "take", f"{path}/dead", "--try").stdout.strip() == "4111"


def test_new_items_and_versions_follow_their_directory(shared_cell, bob, path, tmp_path):
    def store(secret):
        shared_cell.pawl("queue", "put", path, secret)
        shared_cell.pawl("publish", path, write_folder(tmp_path / secret, {"key": secret.encode()}))
        return set(tree(shared_cell, path))

    shared_cell.pawl("acl", "grant", "outsider", path)
    earlier = store("public")
    shared_cell.pawl("acl", "set", path, "--read", "admin")
    later = store("secret") - earlier
    assert len(later) == 3 and bob.readable(later) == []


def test_fetch_is_denied_a_hidden_version_and_not_given_an_older_one(
    shared_cell, bob, path, tmp_path
):
    shared_cell.pawl("acl", "grant", "outsider", path)
    shared_cell.pawl("publish", path, write_folder(tmp_path / "old", {"key": b"public"}))
    shared_cell.pawl("acl", "set", path, "--read", "admin")
    shared_cell.pawl("publish", path, write_folder(tmp_path / "new", {"key": b"secret"}))
    bob.pawl("fetch", path, tmp_path / "live", status=77)
    assert not (tmp_path / "live").exists()
    bob.pawl("versions", path, status=77)


def test_status_says_when_the_root_is_open_and_how(make_cell):
    cell = make_cell(replicas=1)
    assert not cell.status()["root_open"] and cell.status()["warnings"] == []
    for right, words in ("read", "read"), ("write", "write"), ("change", "read and write"):
        cell.pawl("acl", "set", "/", f"--{right}", "everyone")
        assert (
            f"open to all: any certificate may {words} /" in cell.pawl("status", "--check").stdout
        )
        assert cell.status()["root_open"]
        cell.pawl("acl", "set", "/", f"--{right}", "admin")
    cell.pawl("acl", "set", "/", "--read", "everyone")
    cell.pawl("set", "/pawl/acl/everyone", "billing")
    assert not cell.status()["root_open"]


def test_a_replicas_files_are_for_its_user_alone(make_cell):
    data = make_cell(replicas=1).replica_folder(1) / "data"
    modes = {file.name: file.stat().st_mode & 0o077 for file in data.rglob("*")}
    assert "CURRENT" in modes and not any(modes.values()), modes
