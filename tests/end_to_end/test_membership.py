"""Changing a cell's members while it is in use, and being interrupted at it."""

import os
import random
import resource
import shutil
import signal

import pytest

from harness import BUILD, PAWL, wait_until
from harness.load import Load

MIB = 1 << 20


def members(cell):
    return sorted(each["id"] for each in cell.pawl_json("cell", "config")["replicas"])


class Replacement:
    """Of one replica, by one at a new address."""

    def __init__(self, cell, old):
        self.cell, self.old = cell, old
        self.address = cell.new_address()
        self.out = cell.folder / f"newcomer-{self.address.rpartition(':')[2]}"
        self.line = ["cell", "replace", old, self.address, "--ca", cell.folder / "ca"]
        self.line += ["--out", self.out]

    def ask(self):
        self.new = self.cell.pawl_json(*self.line)["id"]
        if not self.cell.replica_folder(self.new).exists():
            self.cell.replica_folder(self.new).symlink_to(self.out)
        return self.new

    def finish(self):
        cell = self.cell
        cell.addresses[self.new] = self.address
        del cell.addresses[self.old]
        cell.start_all()
        assert members(cell) == sorted(cell.addresses)
        assert cell.replicas[self.old].finish() == 2
        assert "removed" in cell.log(self.old)


def assert_whole(cell, load):
    load.finish()
    report = cell.pawl_json("cell", "verify")
    assert report["agree"] and len(report["replicas"]) == len(cell.addresses)


@pytest.mark.parametrize("flat_out", [False, pytest.param(True, marks=pytest.mark.long)])
def test_all_five_replicas_are_replaced_and_no_client_notices(cell, flat_out):
    load = Load(cell, locks=20)
    if flat_out:
        bench = BUILD / "bin" / "pawl-bench"
        flood = cell.spawn(bench, "write", "--seconds", 60, "--config", cell.config)
    for old in range(1, 6):
        if old % 2:
            cell.pawl("cell", "handover", old)
        replacement = Replacement(cell, old)
        replacement.ask()
        replacement.finish()
        load.keep_going()
    assert members(cell) == [6, 7, 8, 9, 10]
    if flat_out:
        assert flood.poll() is None, "the load ended before the replacements did"
        assert (flood.finish(120), flood.errors()) == (0, "")
    assert_whole(cell, load)


def kill_the_command_once_the_cell_has_heard(cell, replacement):
    programs = cell.folder.parent / "programs"
    programs.mkdir(exist_ok=True)
    (programs / "pawld").write_text('#!/bin/sh\n[ "$1" = --version ] || kill -KILL $PPID\n')
    (programs / "pawld").chmod(0o755)
    cell.run(shutil.copy(PAWL, programs), *replacement.line, status=-signal.SIGKILL)
    assert not replacement.out.exists()


def lose_the_folder(cell, replacement):
    replacement.ask()
    shutil.rmtree(replacement.out)


def kill_the_master_before_the_newcomer_starts(cell, replacement):
    replacement.ask()
    cell.restart(cell.master())


def kill_the_newcomer_during_its_snapshot(cell, replacement):
    new = replacement.ask()
    cell.start(new, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert cell.replicas[new].finish() == 1
    assert "receiving a snapshot" in cell.log(new)


def kill_everything(cell, replacement):
    kill_the_newcomer_during_its_snapshot(cell, replacement)
    cell.restart(*cell.running())


def start_with_a_large_state(make_cell):
    cell = make_cell(replicas=3)
    for number in range(3):
        cell.pawl("set", f"/file-{number}", "-", input=os.urandom(MIB))
    return cell, Load(cell, locks=1)


@pytest.mark.parametrize(
    "interrupt",
    [
        kill_the_command_once_the_cell_has_heard,
        lose_the_folder,
        kill_the_master_before_the_newcomer_starts,
        kill_the_newcomer_during_its_snapshot,
        kill_everything,
    ],
)
def test_an_interrupted_change_can_be_undone_and_can_be_rerun(make_cell, interrupt):
    cell, load = start_with_a_large_state(make_cell)
    interrupt(cell, Replacement(cell, 1))
    cell.master()
    cell.pawl("status", "--check", status=1)
    cell.pawl("cell", "remove", 4)
    cell.wait_until_whole()
    assert members(cell) == [1, 2, 3]

    replacement = Replacement(cell, 1)
    interrupt(cell, replacement)
    replacement.ask()
    replacement.finish()
    assert replacement.ask() in cell.addresses
    assert_whole(cell, load)


def test_a_newcomer_that_has_run_and_lost_its_folder_must_begin_again(make_cell):
    cell, load = start_with_a_large_state(make_cell)
    replacement = Replacement(cell, 1)
    kill_the_newcomer_during_its_snapshot(cell, replacement)
    shutil.rmtree(replacement.out)
    assert "pawl cell remove 4" in cell.pawl(*replacement.line).stderr
    cell.start(4)
    assert cell.replicas[4].finish() == 2

    cell.pawl("cell", "remove", 4)
    shutil.rmtree(replacement.out)
    assert replacement.ask() == 5
    replacement.finish()
    assert_whole(cell, load)


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.long)])
def test_a_change_survives_crashes_at_whatever_step_it_has_reached(make_cell, rounds):
    """The steps after a newcomer's first contact take milliseconds, so its log sets the moment."""
    cell = make_cell(replicas=3)
    load = Load(cell, locks=1)
    chance = random.Random(rounds)
    for _ in range(rounds):
        master = cell.master()
        replacement = Replacement(cell, chance.choice([master, *cell.addresses]))
        new = replacement.ask()
        cell.start(new)
        lines = chance.randint(2, 7)
        old = cell.replicas[replacement.old]
        wait_until(lambda: cell.log(new).count("\n") >= lines or old.poll() is not None)
        cell.restart(*chance.choice([[master], [new], [master, new], [*cell.addresses, new]]))
        replacement.finish()
        load.keep_going()
    assert_whole(cell, load)
