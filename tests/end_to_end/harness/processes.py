"""Starting programs so that none outlives its test, and their output is shown if it fails."""

import contextlib
import functools
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from . import janitor
from .waiting import PATIENCE_S, wait_until

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PAWL_BUILD", ROOT / "build")).resolve()
# A program that was built without a sanitizer, such as Python, cannot load a library that has one.
PLAIN_BUILD = Path(os.environ.get("PAWL_PLAIN_BUILD", BUILD))
PAWL = BUILD / "bin" / "pawl"
PAWLD = BUILD / "bin" / "pawld"


def program(name):
    """The program built from programs/NAME.c."""
    return BUILD / "tests" / "bin" / name


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@functools.cache
def _janitor():
    return subprocess.Popen(
        [sys.executable, janitor.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


class Process(subprocess.Popen):
    """A Popen in a POSIX session of its own. Unless told otherwise, it reads nothing and writes to
    files, so it never blocks on a full pipe and a test can look at its output at any time."""

    def __init__(self, arguments, folder, **options):
        arguments = [each if isinstance(each, bytes) else str(each) for each in arguments]
        self.title = shlex.join(map(os.fsdecode, arguments))[:300]
        self._output = tempfile.NamedTemporaryFile(dir=folder, prefix="stdout-")
        self._errors = tempfile.NamedTemporaryFile(dir=folder, prefix="stderr-")
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._errors}
        super().__init__(arguments, start_new_session=True, **{**streams, **options})
        del self.errors  # Popen's attribute would hide the method below.
        self.session = (self.pid, janitor.birth(self.pid))
        self._tell_janitor("+")

    def _tell_janitor(self, sign):
        _janitor().stdin.write(f"{sign} {self.session[0]} {self.session[1]}\n".encode())

    def output(self):
        """Its standard output so far."""
        return Path(self._output.name).read_bytes().decode(errors="replace")

    def errors(self):
        """Its standard error so far."""
        return Path(self._errors.name).read_bytes().decode(errors="replace")

    def lines(self):
        """The whole lines of its standard output so far."""
        return self.output().split("\n")[:-1]

    def wait_for_lines(self, count=1):
        wait_until(lambda: len(self.lines()) >= count, f"{count} lines from {self.title}")
        return self.lines()

    def finish(self, timeout=PATIENCE_S):
        """Waits for it to exit, and returns its status: -N if signal N ended it."""
        return self.wait(timeout)

    def kill_tree(self):
        """SIGKILL for it and for everything that it started."""
        tree = [psutil.Process(self.pid), *psutil.Process(self.pid).children(True)]
        for process in tree:
            # As on a host that dies, it must not start a keeper between two of the kills below.
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == "lock-supervisor":
                    process.rlimit(psutil.RLIMIT_NOFILE, (0, 0))
        for process in tree:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        janitor.kill_sessions([self.session])
        self.wait()

    def forget(self):
        self._tell_janitor("-")
        self._output.close()
        self._errors.close()


class Processes:
    """Programs that share an environment and are killed together."""

    in_use = []

    def __init__(self, folder, environment=None):
        self.folder = folder
        self.started = []
        settings = "PAWL_CONFIG", "PAWL_REPLICA", "PAWLD_"
        inherited = {key: os.environ[key] for key in os.environ if not key.startswith(settings)}
        search_path = f"{PAWL.parent}:{os.environ['PATH']}"
        self.environment = {**inherited, "PATH": search_path, **(environment or {})}

    def __enter__(self):
        self.in_use.append(self)
        return self

    def __exit__(self, *_):
        self.close()
        self.in_use.remove(self)

    def spawn(self, *arguments, env=None, **options):
        """Starts a program. `env` adds to its environment; other options are Popen's."""
        environment = {
            key: str(value) for key, value in {**self.environment, **(env or {})}.items()
        }
        process = Process(arguments, self.folder, env=environment, **options)
        self.started.append(process)
        return process

    def run(self, *arguments, status=0, input=None, text=True, timeout=PATIENCE_S, **options):
        """Runs a program to its end, checks its status (unless `status` is None), and returns a
        CompletedProcess. With text=False its output is bytes."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.spawn(*arguments, **{**pipes, **options})
        streams = process.communicate(input.encode() if isinstance(input, str) else input, timeout)
        self.started.remove(process)
        process.forget()
        if text:
            streams = [(stream or b"").decode(errors="replace") for stream in streams]
        result = subprocess.CompletedProcess(process.args, process.returncode, *streams)
        assert status in (None, result.returncode), (
            f"{process.title} exited {result.returncode}, not {status}\n"
            f"stdout: {result.stdout!r:.2000}\nstderr: {result.stderr!s:.4000}"
        )
        return result

    def logs(self):
        """A title and the end of the output, for each program that has said something."""
        for process in list(self.started):
            if said := process.output()[-2000:] + process.errors()[-4000:]:
                yield f"{process.title} (pid {process.pid}, status {process.poll()})", said

    def close(self):
        janitor.kill_sessions([process.session for process in self.started])
        for process in self.started:
            process.wait()
            process.forget()
        self.started.clear()
