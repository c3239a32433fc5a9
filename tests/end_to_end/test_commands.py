"""What every command shares: parsing, help, messages and output."""

import os
import pty
import re
import shlex
import signal
import subprocess

import pytest

from harness import PAWL, ROOT


def command_names(processes):
    listed = processes.run(PAWL, "--help").stdout
    return re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", listed)


def test_every_command_has_help_with_an_example_and_is_in_the_manual(processes):
    names = command_names(processes)
    manual = processes.run(PAWL, "manual").stdout
    page = (ROOT / "docs" / "use" / "commands.md").read_text()
    assert {"init", "set", "lock", "cert issue", "cell replace"} <= set(names)
    for name in names:
        text = processes.run(PAWL, *name.split(), "--help").stdout
        assert text.startswith(f"Usage: pawl {name} ")
        assert f"pawl {name}" in text.partition("\nExample:\n")[2]
        assert processes.run(PAWL, "help", *name.split()).stdout == text
        assert f"pawl {name} [" in manual
        assert f"`{name}" in page


def test_the_release_is_named(processes):
    assert re.fullmatch(r"pawl \d+\.\d+\.\d+\n", processes.run(PAWL, "--version").stdout)


@pytest.mark.parametrize(
    "line, said",
    [
        ("", "Usage: pawl COMMAND"),
        ("cert", "cert issue"),
        ("stauts", 'did you mean "pawl status"'),
        ("put /a b", 'did you mean "pawl set"'),
        ("handover", 'did you mean "pawl cell handover"'),
        ("cell verfy", 'did you mean "pawl cell verify"'),
        ("queue list /a", 'did you mean "pawl queue ls"'),
        ("rollback /a", '"pawl versions DIR"'),
        ("dev make test", 'put a command to run after "--"'),
        ("unlock /a", '"pawl evict" ends one'),
        ("ls -l /", "there is no option -l (see"),
        ("rm -r /a/", 'trailing "/"'),
        ("lock /a/ -- true", 'trailing "/"'),
        ("ls //", 'trailing "/"'),
        ("xyzzy", '"pawl --help" lists them'),
        ("get /a --jsno", "did you mean --json"),
        ("get /a --js", "did you mean --json"),
        ("get /a --json=1", "--json takes no value"),
        ("get /a --at", "--at needs a value"),
        ("get /a --at 1 --at 2", "--at is given twice"),
        ("get /a --at -1", "whole number"),
        ("get /a --at 18446744073709551616", "whole number"),
        ("get /a --timeout soon", "such as 500ms"),
        ("get", "PATH is missing"),
        ("get /a /b", '"/b" is one operand too many'),
        ("get a", 'the path "a"'),
        ("get /a/../b", 'the path "/a/../b"'),
        ("get /" + "a" * 1024, "1024"),
        ("set /a -5", 'put "--" before'),
        ("set /a b --sequencer ''", "not a sequencer"),
        ("rm -r /", "the root cannot be removed"),
        ("watch /a --initial --from 3", "cannot go with --from"),
        ("init somewhere", "--replicas HOST:PORT,... is missing"),
        ("cert issue ../x --ca a --out b", "letters, digits"),
        ("cell remove 0", "at least 1"),
        ("cell remove 4294967297", "at most"),
        ("acl set /a", "at least one of"),
        ("acl set /a --read admin --allow world:anyone:r", "or else --allow"),
        ("acl set -r /a --allow world:anyone:r --if-generation 1", "not with -r"),
        ("acl set /a --allow world:anyone", "SCHEME:ID:RIGHTS"),
        ("create /a --allow world:r", "SCHEME:ID:RIGHTS"),
        ("create /a" + " --allow auth::r" * 129, "128 times at most"),
        ("create /a --ttl 0", "at least 1ms"),
        ("create /a --ttl 99999d", "at most"),
        ("mkdir /a --ttl 1s --container", "one lifetime"),
        ("create /a --ten-digits", "needs --sequential"),
        ("read /a --count --children", "either"),
        ("quota set alice", "at least one limit"),
        ("get /a --config absent.conf", "absent.conf"),
    ],
    ids=lambda value: value[:30],
)
def test_wrong_usage_is_explained_and_exits_2(processes, line, said):
    result = processes.run(PAWL, *shlex.split(line), status=2)
    assert said in result.stderr.replace("1,024", "1024")
    assert result.stdout == ""


def test_a_message_never_carries_a_control_character(processes):
    for arguments in (["\x1b[2J"], ["get", "/a\x1b[2J\n"], ["get", "/a", "--\x1b[2J"]):
        said = processes.run(PAWL, *arguments, status=2).stderr
        assert said.endswith("\n") and said[:-1].isprintable()


def test_options_go_before_or_after_operands(shared_cell, path):
    config = str(shared_cell.config)
    strict = {"PAWL_CONFIG": "absent", "POSIXLY_CORRECT": "1"}
    shared_cell.pawl("--config", config, "set", "-p", "--", f"{path}/a", "-5", env=strict)
    assert shared_cell.pawl("get", f"{path}/a", f"--config={config}", env=strict).stdout == "-5"


def test_output_that_cannot_be_written_fails_the_command(shared_cell, path):
    for value in ("x", "x" * 100_000):
        shared_cell.pawl("set", path, value)
        with open("/dev/full", "wb") as full:
            for line in (["get", path], ["watch", "--initial", path], ["--help"]):
                result = shared_cell.pawl(*line, stdout=full, status=1)
                assert "standard output: No space left" in result.stderr


@pytest.mark.parametrize("follower", ["watch --initial", "leader --follow", "members --follow"])
def test_a_follower_ends_with_its_reader_though_nothing_changes(shared_cell, path, follower):
    shared_cell.pawl("mkdir", path)
    script = 'set -o pipefail; "$@" | head -1'
    line = ["bash", "-c", script, "bash", PAWL, *follower.split(), path]
    assert shared_cell.run(*line, status=128 + signal.SIGPIPE).stdout.endswith("\n")


def test_a_directory_can_be_browsed_as_completion_leaves_it(shared_cell, path):
    shared_cell.pawl("set", "-p", f"{path}/a", "x")
    for command in ("ls", "tree", "locks"):
        assert (
            shared_cell.pawl(command, f"{path}/").stdout == shared_cell.pawl(command, path).stdout
        )


def test_a_terminal_gets_escapes_and_a_final_newline(shared_cell, path):
    shared_cell.pawl("set", path, "-", input=b"one\ttwo\n\x1b[2J\xff")
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        shared_cell.pawl("get", path, stdout=terminal)
        os.write(terminal, b"$")
        seen = b""
        while not seen.endswith(b"$"):
            seen += shown.read(100)
    assert seen.lower() == b"one\ttwo\r\n\\x1b[2j\\xff\r\n$"


def test_completion_offers_commands_options_and_paths(shared_cell, path):
    def offered(*words):
        return shared_cell.pawl("complete", "--", *words).stdout.split()

    shared_cell.pawl("set", "-p", f"{path}/deep/a", "x")
    shared_cell.pawl("set", f"{path}/done", "x")
    assert offered("ce") == ["cell", "cert"]
    assert offered("cell", "re") == ["replace", "remove"]
    assert offered("watch", "--f") == ["--from"]
    assert offered("cert", "rotate", "s") == ["start", "switch"]
    assert offered("get", "--at", "3", f"{path}/d") == [f"{path}/deep/", f"{path}/done"]
    shared_cell.pawl("complete", "--", "backup", "", status=3)


def test_without_a_quorum_commands_exit_69_and_status_still_reports(cell, tmp_path):
    cell.pawl("set", "/a", "x")
    master, followers = cell.master(), cell.followers()
    cell.kill(master, *followers[:2])
    lines = ["get /a", "set /a y", "create /b", "mkdir /b", "ls /", "tree /", "rm /a", "stat /a"]
    lines += ["acl get /a", "quota get", "cert revoke x", "cell verify", "cell handover"]
    lines += [f"backup {tmp_path}/backup"]
    started = [
        cell.spawn_pawl(*line.split(), "--timeout", "1s", stdin=subprocess.DEVNULL)
        for line in lines
    ]
    # Sooner than the default timeout, so it is the one given that ends them.
    assert [process.finish(timeout=9) for process in started] == [69] * len(lines)
    assert not list(tmp_path.glob("*backup*"))

    report = cell.pawl_json("status", status=69)
    assert report["master"] is None and report["failures_tolerated"] == 0
    assert {each["id"] for each in report["replicas"] if each["reachable"]} == set(followers[2:])
    assert "NO MASTER: 2 of its 5" in cell.pawl("status", status=69).stdout

    cell.start_all()
    assert cell.pawl("get", "/a").stdout == "x"
