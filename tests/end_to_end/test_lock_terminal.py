"""`pawl lock` typed at an interactive shell, on a pseudo-terminal."""

import contextlib
import os
import sys

import psutil
import pytest

from harness import is_running, wait_until
from harness.locks import await_grant, start_holder, start_waiter

CONTROL_C, CONTROL_Z = "\x03", "\x1a"


class Terminal:
    def __init__(self, cell):
        self.master, slave = os.openpty()
        os.set_blocking(self.master, False)
        self.unread = ""
        # A session's leader adopts the first terminal that it opens.
        shell = 'exec bash --norc --noediting -i <>"$0" >&0 2>&0'
        cell.spawn("sh", "-c", shell, os.ttyname(slave), env={"PS1": "ready> ", "HISTFILE": ""})
        self.expect("ready> ")
        os.close(slave)
        self.type("stty -echo\n")
        self.expect("ready> ")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what was shown before `text`."""

        def shown():
            with contextlib.suppress(BlockingIOError):
                new = os.read(self.master, 65536).decode()
                print(new, end="")
                self.unread += new
            return text in self.unread

        wait_until(shown, repr(text))
        before, _, self.unread = self.unread.partition(text)
        return before

    def status(self):
        self.expect("ready> ")
        self.type("echo $?\n")
        return int(self.expect("ready> "))


@pytest.fixture
def terminal(shared_cell):
    made = Terminal(shared_cell)
    yield made
    os.close(made.master)


def test_a_command_can_prompt(terminal, path):
    terminal.type(f"pawl lock {path} -- sh -c 'echo name?; read n </dev/tty; echo hello $n'\n")
    assert terminal.expect("name?") == ""
    terminal.type("world\n")
    terminal.expect("hello world")
    assert terminal.status() == 0


def test_control_c_ends_the_command_and_frees_the_lock(terminal, shared_cell, path):
    terminal.type(f"pawl lock {path} -- sh -c 'sleep 120 & echo started; exec sleep 120'\n")
    terminal.expect("started")
    terminal.type(CONTROL_C)
    assert terminal.status() == 130
    shared_cell.pawl("lock", path, "--try", "--", "true")


def test_control_c_arrives_once(terminal, path, tmp_path):
    # It prints who sent each SIGINT: 0 is the terminal. SIGUSR1 follows any copy through pawl.
    (tmp_path / "senders.py").write_text(
        "import os, psutil, signal\n"
        "both = {signal.SIGINT, signal.SIGUSR1}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, both)\n"
        "pawl = psutil.Process().parent().parent()\n"
        "pawl.suspend()\n"
        "print('started')\n"
        "senders = [signal.sigwaitinfo(both).si_pid]\n"
        "pawl.resume()\n"
        "pawl.send_signal(signal.SIGUSR1)\n"
        "while (info := signal.sigwaitinfo(both)).si_signo == signal.SIGINT:\n"
        "    senders.append(info.si_pid)\n"
        "print('senders', senders, 'end')\n"
    )
    # Under a shell of its own, so that the interactive one does not see pawl pause.
    command = f"pawl lock {path} -- {sys.executable} {tmp_path}/senders.py"
    terminal.type(f"sh -c 'trap : INT; {command}; exit'\n")
    terminal.expect("started")
    terminal.type(CONTROL_C)
    assert terminal.expect(" end").endswith("senders [0]")


def test_control_z_and_fg_work(terminal, path):
    terminal.type(f"pawl lock {path} -- sh -c 'echo $$ started; read n; exit $n'\n")
    command = psutil.Process(int(terminal.expect("started")))
    terminal.type(CONTROL_Z)
    terminal.expect("Stopped")
    terminal.expect("ready> ")
    # The shell waits only for pawl. Until the command too has taken its signal, it could read on.
    wait_until(lambda: command.status() == psutil.STATUS_STOPPED)
    terminal.type("fg\n7\n")
    assert terminal.status() == 7


def test_a_job_left_suspended_is_killed_before_the_lock_passes_on(terminal, shared_cell, path):
    options = "--lease 2s --kill-after 300ms"
    terminal.type(f"pawl lock {path} {options} -- sh -c 'echo $$ started; exec sleep 120'\n")
    pid = int(terminal.expect(" started"))
    rival = start_waiter(shared_cell, path)
    terminal.type(CONTROL_Z)
    terminal.expect("ready> ")
    await_grant(rival)
    assert not is_running(pid)
    terminal.type("fg\n")
    assert terminal.status() == 79


def test_a_wait_says_who_holds_the_lock_and_how_many_are_ahead(terminal, shared_cell, path):
    holder = start_holder(shared_cell, path, "--label", "red\x1b[31m")
    start_waiter(shared_cell, path)
    terminal.type(f"pawl lock {path} -- true\n")
    said = terminal.expect("\n")
    assert f"pid {holder.pid}" in said and "1 waiter" in said and "\x1b" not in said
    terminal.type(CONTROL_C)
    assert terminal.status() == 130
