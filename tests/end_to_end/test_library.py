"""libpawl on real cells. The checks are in programs/library_*.c, each named for its promise."""

import itertools
import re
import subprocess

import pytest

from harness import BUILD, ROOT, program, wait_until

ELECT = BUILD / "examples" / "elect"


def checks_in(*names):
    folder = ROOT / "tests" / "end_to_end" / "programs"
    return [
        pytest.param(program(name), check, id=check)
        for name in names
        for check in re.findall(r"CHECK\((\w+)\)", (folder / f"{name}.c").read_text())
    ]


@pytest.mark.parametrize("checker, check", checks_in("library_calls", "library_threads"))
def test_on_a_healthy_cell(shared_cell, make_cell, path, checker, check):
    turns_history = check.endswith("the_history_has_turned")
    cell = (
        make_cell(replicas=1, settings={"history_size": "1MiB"}) if turns_history else shared_cell
    )
    assert cell.run(checker, check, path).stdout == "done\n"


@pytest.mark.parametrize("checker, check", checks_in("library_nodes", "library_sessions"))
def test_as_an_ordinary_principal(ada, path, checker, check):
    assert ada.run(checker, check, path).stdout == "done\n"


@pytest.mark.parametrize("checker, check", checks_in("library_faults"))
def test_under_faults(make_cell, path, tmp_path, checker, check):
    cell = make_cell(replicas=3)
    process = cell.spawn(checker, check, path, stdin=subprocess.PIPE, bufsize=0, cwd=tmp_path)
    found = []

    def find_the_master():
        cell.start_all()
        found.append(cell.master())

    def issue(folder):
        cell.pawl("acl", "grant", "ada", path)
        cell.pawl("cert", "issue", "ada", "--ca", cell.folder / "ca", "--out", tmp_path / folder)

    def revoke_and_issue():
        cell.pawl("cert", "revoke", "ada")
        issue("new")
        for file in (tmp_path / "new").iterdir():
            file.rename(tmp_path / "ada" / file.name)

    faults = {
        "issue a certificate": lambda: issue("ada"),
        "revoke it and issue another": revoke_and_issue,
        "find the master": find_the_master,
        "kill it": lambda: cell.kill(found.pop()),
        "kill the master": lambda: cell.kill(cell.master()),
        "pause the cell": lambda: cell.pause(*cell.running()),
        "resume the cell": lambda: cell.resume(*cell.running()),
    }
    for count in itertools.count(1):
        wait_until(lambda: process.poll() is not None or len(process.lines()) >= count)
        assert len(process.lines()) >= count, process.errors()
        if (line := process.lines()[count - 1]) == "done":
            break
        faults[line]()
        process.stdin.write(b"\n")
    assert process.finish() == 0
    process.stdin.close()


def test_the_example_elects_a_master(make_cell):
    cell = make_cell(replicas=1)
    assert cell.spawn(ELECT, "here:1").wait_for_lines()[0].startswith("here:1 is master")
    assert cell.pawl("leader", "/service").stdout.strip() == "here:1"


def test_another_cells_certificate_is_reported_as_such(make_cell, shared_cell):
    stranger = make_cell(replicas=1, start=False)
    lines = [line for line in stranger.config.read_text().splitlines() if "replica =" not in line]
    lines += [f"replica = {address}" for address in shared_cell.addresses.values()]
    stranger.config.write_text("\n".join(lines))
    assert "certificate" in stranger.run(ELECT, status=1).stderr


def test_a_revoked_certificate_is_reported_as_such(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    cell.pawl("cert", "issue", "ada", "--ca", cell.folder / "ca", "--out", tmp_path / "ada")
    cell.pawl("cert", "revoke", "ada")
    config = tmp_path / "ada" / "client.conf"
    assert "revoked" in cell.run(ELECT, env={"PAWL_CONFIG": config}, status=1).stderr


def test_a_wrong_config_line_is_named(processes, tmp_path):
    config = tmp_path / "client.conf"
    config.write_text("replica = 127.0.0.1:1\ncell = twelve\n")
    errors = processes.run(ELECT, env={"PAWL_CONFIG": config}, status=1).stderr
    assert f"{config}:2" in errors and "hex digits" in errors


def test_the_shared_library_exports_what_its_headers_declare_and_nothing_else(processes):
    listed = processes.run("nm", "-D", "--defined-only", BUILD / "lib" / "libpawl.so").stdout
    headers = "".join(each.read_text() for each in (ROOT / "client" / "include").glob("*.h"))
    declared = re.findall(r"(?m)^PAWL_API [^(]*\b(pawl_\w+)\(", headers)
    assert sorted(line.split()[-1] for line in listed.splitlines()) == sorted(declared)
