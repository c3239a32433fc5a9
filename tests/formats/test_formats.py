"""What each release stored and said still opens, and still means the same."""

import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT
from lone_replica import CELL, RESTORED_CELL, LoneReplica
from transcript import replay

RELEASES = sorted(Path(__file__).parent.glob("version-*"))
each_release = pytest.mark.parametrize("samples", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture
def replica(make_cell):
    return LoneReplica(make_cell(replicas=1, start=False))


@each_release
def test_a_data_folder_opens_with_its_files_sessions_locks_and_history(samples, replica):
    shutil.copytree(samples / "data", replica.data)
    replica.start()
    replay(samples / "data.txt", replica)


@each_release
def test_a_backup_restores_its_files_acls_and_quotas(samples, replica):
    replica.restore(samples / "cell.backup")
    replica.start(RESTORED_CELL)
    replay(samples / "backup.txt", replica)


def with_files_that_take_children(transcript):
    """The one answer that has changed on purpose: from cell version 2, a permanent file can have
    children. The first release's refused create goes to a session's file, which still cannot."""
    changed = "admin > (0, 15, 'create', (2, {'epoch'}, 10, 0, '/app/config/child', 0, 0, b''))"
    return transcript.replace(changed, changed.replace("/app/config/", "/app/mine/"))


@each_release
def test_a_client_gets_the_answers_that_it_always_got(samples, replica):
    replica.format(CELL, "--cell-version", samples.name.removeprefix("version-"))
    replica.shorten_history()
    replica.start()
    replay(samples / "wire.txt", replica, with_files_that_take_children)


def test_every_method_and_notice_is_in_a_transcript():
    tables = "".join((ROOT / "common" / part / "methods.c").read_text() for part in ("api", "wire"))
    names = re.findall(r'NAME\("(\w+)"\)', tables)
    said = "".join((samples / "wire.txt").read_text(encoding="utf-8") for samples in RELEASES)
    assert set(re.findall(r"(?m)^\w+ . \((?:0, \d+|2), '(\w+)'", said)) == {
        *names,
        "no_such_method",
    }
