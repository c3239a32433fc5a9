"""A cell of the last release is upgraded while in use, and that release's clients go on working."""

import asyncio
import json
import re
import shutil
import signal
import subprocess
import types
from pathlib import Path

import pytest

from harness import BUILD, PAWL, PAWLD, ROOT, Cell, wait_until
from harness.load import Load
from harness.locks import HOLD, await_grant, claims, start_holder
from harness.python import load_pawl


@pytest.fixture(scope="module")
def release():
    built = subprocess.check_output([ROOT / "tools" / "build-release", BUILD], text=True)
    source = Path(built.strip())
    programs = source / "build" / "bin"
    return types.SimpleNamespace(source=source, pawl=programs / "pawl", pawld=programs / "pawld")


@pytest.fixture
def old_cell(release, tmp_path):
    with Cell(tmp_path / "old", replicas=5) as cell:
        addresses = ",".join(cell.addresses.values())
        cell.servers.run(release.pawl, "init", cell.folder, "--replicas", addresses)
        for number in cell.addresses:
            start(cell, number, release.pawld)
        cell.wait_until_whole()
        yield cell


def start(cell, number, pawld):
    config = cell.replica_folder(number) / "pawld.conf"
    cell.replicas[number] = cell.servers.spawn(pawld, "--config", config)


def switch(cell, number, pawld):
    cell.kill(number, how=signal.SIGTERM)
    start(cell, number, pawld)
    cell.wait_until_whole()


def versions(cell):
    return {replica.get("cell_version") for replica in cell.status()["replicas"]}


def upgrade(cell):
    for number in cell.addresses:
        switch(cell, number, PAWLD)
    wait_until(lambda: versions(cell) == {2}, "the version to rise")


def stays_after_its_lock(cell, pawl, path):
    cell.run(pawl, "lock", path, "--", pawl, "set", path, "v")
    return cell.pawl("get", path, status=None).stdout == "v"


def test_replicas_are_upgraded_one_by_one_under_held_locks_and_a_watch(release, old_cell):
    cell = old_cell
    first = cell.pawl_json("set", "/count", "0")["revision"]
    watcher = cell.spawn(release.pawl, "watch", "/count", "--from", first + 1, "--json")
    holder = await_grant(cell.spawn(release.pawl, "lock", "/held/by/old", "--", *HOLD))
    load = Load(cell, locks=2)
    for number in cell.addresses:
        assert versions(cell) == {1}
        assert not stays_after_its_lock(cell, release.pawl, "/under-lock")
        assert cell.pawl_json("cell", "verify")["agree"]
        switch(cell, number, PAWLD)
        if number < len(cell.addresses):
            cell.pawl("cell", "handover", number)
        load.keep_going()
    wait_until(lambda: versions(cell) == {2}, "the version to rise")

    assert stays_after_its_lock(cell, release.pawl, "/under-lock")
    cell.pawl("set", "/held/by", "written after the upgrade")
    cell.run(release.pawl, "check", holder.sequencer)
    holder.terminate()
    holder.finish()
    assert cell.pawl("get", "/held/by").stdout == "written after the upgrade"
    assert cell.pawl_json("cell", "verify")["agree"]
    load.finish()
    count = int(cell.pawl("get", "/count").stdout)
    seen = [json.loads(line)["value"] for line in watcher.wait_for_lines(count)]
    assert seen[:count] == [str(number + 1) for number in range(count)]

    assert_too_new_for(release, cell)


def assert_too_new_for(release, cell):
    """With records that the release cannot read. Its refusal must leave the folder usable."""
    cell.pawl("create", "/timed", "--ttl", "1h")
    cell.pawl("backup", cell.folder / "new.backup")
    check = cell.run(release.pawld, "--check-backup", cell.folder / "new.backup", status=1)
    assert "a later release" in check.stderr
    assert cell.pawl_json("cell", "verify")["agree"]
    cell.kill(1, how=signal.SIGTERM)
    start(cell, 1, release.pawld)
    assert cell.replicas[1].finish() == 2
    assert "written by a later release" in cell.log(1)
    start(cell, 1, PAWLD)
    cell.wait_until_whole()
    assert cell.pawl_json("cell", "verify")["agree"]


def test_the_release_calls_a_new_cells_folder_too_new(release, make_cell):
    assert_too_new_for(release, make_cell(replicas=1))


def test_an_unfinished_upgrade_can_be_rolled_back(release, old_cell):
    cell = old_cell
    for number in 1, 2, 3, 4:
        switch(cell, number, PAWLD)
        refusal = cell.pawl("acl", "grant", "web", "/web", status=1).stderr
        assert re.findall(r"replica (\d)", refusal) == [str(n) for n in range(number + 1, 6)]
    cell.pawl("stat", "/web", status=1)
    cell.pawl("cell", "handover", 1)
    load = Load(cell, locks=1)
    cell.pawl("backup", cell.folder / "midway.backup")
    cell.run(release.pawl, "backup", "--check", cell.folder / "midway.backup")
    for number in 1, 2, 3, 4:
        switch(cell, number, release.pawld)
    assert cell.pawl_json("cell", "verify")["agree"]
    load.finish()


def test_todays_commands_do_the_releases_jobs_on_its_cell(old_cell, tmp_path):
    cell = old_cell
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings" / "colour").write_text("blue")
    cell.pawl("publish", "/config", tmp_path / "settings")
    cell.pawl("fetch", "/config", tmp_path / "live")
    assert (tmp_path / "live" / "colour").read_text() == "blue"
    cell.pawl("publish", "/config", tmp_path / "settings", "--wait", 1)
    assert len(cell.pawl_json("versions", "/config")["versions"]) == 1
    cell.pawl("queue", "put", "/work", "item")
    cell.pawl("queue", "take", "/work", "--", "./nosuch", status=127)
    assert cell.pawl("queue", "take", "/work", "--", "cat").stdout == "item"
    assert cell.pawl("elect", "/db", "--as", "me", "--", "pawl", "leader", "/db").stdout == "me\n"
    cell.pawl("acl", "set", "-r", "/config", "--read", "admin")
    assert cell.pawl_json("acl", "get", "/config/current")["read"] == "admin"
    cell.pawl("quota", "set", "someone", "--nodes", "5")
    cell.pawl("cert", "issue", "someone", "--ca", cell.folder / "ca", "--out", tmp_path / "someone")
    cell.pawl("ls", "/", "--config", tmp_path / "someone" / "client.conf")
    cell.pawl("cert", "revoke", "someone")
    cell.pawl("ls", "/", "--config", tmp_path / "someone" / "client.conf", status=77)


def test_the_releases_takers_and_todays_share_a_queue_through_an_upgrade(release, make_cell):
    cell = make_cell(replicas=1, start=False)
    shutil.rmtree(cell.folder)
    cell.servers.run(release.pawl, "init", cell.folder, "--replicas", cell.addresses[1])
    start(cell, 1, release.pawld)
    cell.wait_until_whole()
    cell.run(release.pawl, "queue", "put", "/kept", "from the release")
    takers = []

    def line_up(pawl):
        takers.append(cell.spawn(pawl, "queue", "take", "/q"))
        wait_until(lambda: len(claims(cell, "/q/takers")) == len(takers))

    line_up(PAWL)
    line_up(release.pawl)
    upgrade(cell)
    for pawl in PAWL, release.pawl, PAWL:
        line_up(pawl)
    for number, taker in enumerate(takers):
        cell.run([PAWL, release.pawl][number % 2], "queue", "put", "/q", number)
        assert (taker.finish(), taker.output()) == (0, str(number))
    assert cell.pawl("queue", "take", "/kept", "--try").stdout == "from the release"


@pytest.mark.parametrize("master", ["release", "upgraded"])
def test_a_leader_lets_go_at_once_in_a_cell_that_cannot_withdraw_its_value(old_cell, master):
    cell = old_cell
    if master == "upgraded":
        switch(cell, 1, PAWLD)
        cell.pawl("cell", "handover", 1)
    leader = start_holder(cell, "/stopped", "--as", "me", verb="elect")
    leader.terminate()
    leader.finish()
    assert claims(cell, "/stopped") == []
    cell.pawl("elect", "/held", "--as", "me", "--hold", "300ms", "--", "true")
    assert claims(cell, "/held") == []


@pytest.mark.parametrize("master", ["release", "upgraded"])
def test_each_new_ability_is_refused_clearly_at_version_1(old_cell, master, tmp_path):
    cell = old_cell
    if master == "upgraded":
        switch(cell, 1, PAWLD)
        cell.pawl("cell", "handover", 1)
    cell.pawl("set", "/a", "v")
    check = json.dumps({"then": [{"op": "check", "path": "/a"}]})
    for line in [
        "create /b --sequential --ten-digits",
        "create /b --ttl 1s",
        "create /b --null",
        "create /b --allow world:anyone:r",
        "mkdir /b --container",
        "set /a x --if-generation 1",
        "set /a x --stat",
        "rm /a --if-generation 0",
        "ls / --stat",
        "txn -",
        "acl set /a --allow world:anyone:r",
        "read /a",
        "audit",
        "whoami",
        "role grant ada backup",
        f"session open {tmp_path}/session",
    ]:
        assert "upgrade" in cell.pawl(*line.split(), input=check, status=1).stderr, line
    assert "upgrade" in cell.pawl("get", "/a", env={"PAWL_LOGIN": "a:b"}, status=1).stderr
    for line in "create /a/b", "ls /a", "members /a", "wait /a --children 1":
        assert "is a file" in cell.pawl(*line.split(), status=1).stderr, line
    assert not (tmp_path / "session").exists()
    assert "writer" not in cell.pawl_json("stat", "/a")

    pawl = load_pawl()
    pytest.raises(pawl.Unsupported, pawl.connect, cell.config, secret=bytes(16), resume=1)
    with pawl.connect(cell.config, renew_on_request=True) as s:
        for step in pawl.Do.create("/b", ttl=1), pawl.Do.check("/a"):
            pytest.raises(pawl.Unsupported, s.transact, otherwise=[step])
        pytest.raises(pawl.Unsupported, s.set, "/a", "x", if_generation=1)
        pytest.raises(pawl.Unsupported, s.acl_list, "/a")
        pytest.raises(pawl.Unsupported, s.view, "/a")
        s.renew()
        s.transact(when=[pawl.If.value("/a", "v")], then=[pawl.Do.create("/b")])
        s.queue_put("/work", "item")
        assert [node.name for node in s.children("/")] == ["a", "b", "pawl", "work"]

    async def work_in_tasks():
        async with pawl.aio.connect(cell.config) as s:
            takers = [asyncio.create_task(s.queue_take("/work")) for _ in range(2)]
            await s.queue_put("/work", "second")
            for item in await asyncio.gather(*takers):
                await item.finish()
            assert not await s.queue_items("/work")

    asyncio.run(work_in_tasks())
    assert "acl_list" not in cell.pawl_json("acl", "get", "/a")
    assert cell.pawl_json("cell", "verify")["agree"]


def test_the_releases_programs_and_backups_work_after_an_upgrade(
    release, old_cell, make_cell, tmp_path
):
    cell = old_cell
    cell.run(release.pawl, "set", "-p", "/kept/file", "from the release")
    cell.run(release.pawl, "backup", tmp_path / "old.backup")
    upgrade(cell)

    folders = [release.source / each for each in ("", "client/include", "common/wire/include")]
    program = tmp_path / "hold_locks"
    source = release.source / "tests" / "end_to_end" / "programs" / "hold_locks.c"
    old_library = release.source / "build" / "lib"
    includes = [f"-I{folder}" for folder in folders]
    cell.run("cc", source, *includes, f"-L{old_library}", "-lpawl", "-o", program)
    sanitized = "libasan" in cell.run("ldd", PAWLD).stdout
    for library in [old_library] if sanitized else [old_library, BUILD / "lib"]:
        held = cell.run(program, 3, 12000, env={"LD_LIBRARY_PATH": library})
        assert held.stdout == "holding\n"
    cell.run(release.pawl, "status", "--check")
    assert cell.run(release.pawl, "get", "/kept/file").stdout == "from the release"

    restored = make_cell(replicas=3, init_options=["--restore", tmp_path / "old.backup"])
    assert restored.pawl("get", "/kept/file").stdout == "from the release"
    assert restored.pawl_json("acl", "get", "/")["write"] == "everyone"
    wait_until(lambda: versions(restored) == {2}, "the version to rise")


@pytest.mark.parametrize("upgraded", [(), (1,)], ids=["the release's master", "today's master"])
def test_data_goes_in_and_out_of_a_cell_of_version_1(old_cell, upgraded):
    cell = old_cell
    for number in upgraded:
        switch(cell, number, PAWLD)
        cell.pawl("cell", "handover", number)

    def export(path):
        return cell.pawl("export", path).stdout

    def nodes(text):
        return text.replace("/new", "/old").splitlines()[1:]

    keys = [{"key": key, "value": "/wA="} for key in ("app", "app/secret", "app/empty/")]
    cell.pawl("import", "/old", "-", "--format", "consul", input=json.dumps(keys))
    cell.pawl("acl", "set", "/old/app/secret", "--read", "admin", "--write", "admin")
    cell.pawl("create", "--sequential", "/old/n-")
    text = export("/old")
    assert text.count('"/wA="') == 3 and text.count('"read": "admin"') == 1
    cell.pawl("import", "/new", "-", input=text)
    assert nodes(export("/new")) == nodes(text)
    backup = cell.pawl("backup", "-", text=False)
    assert not backup.stderr
    extracted = cell.pawl("backup", "--extract", "/old", "-", input=backup.stdout).stdout
    assert nodes(extracted) == nodes(text)

    revision = json.loads(text.partition("\n")[0])["revision"]
    cell.pawl("acl", "set", "/old/app/secret", "--read", "everyone")
    past = cell.pawl("export", "/old", "--at", revision, status=0 if upgraded else 76).stdout
    assert past == (text if upgraded else "")

    gapped = text.replace('"children_created": 2', '"children_created": 9').replace("001", "008")
    assert "cell version 2" in cell.pawl("import", "/no", "-", input=gapped, status=77).stderr
    timed = text.replace('"/old/app/secret"', '"/old/app/secret", "ttl_ms": 9000')
    assert "cell version 2" in cell.pawl("import", "/no", "-", input=timed, status=1).stderr
    cell.pawl("stat", "/no", status=1)
