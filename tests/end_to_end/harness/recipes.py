"""What the tests of recipes and of ordered state share."""

import contextlib
import json
import re
import signal

import psutil

from .processes import ROOT
from .waiting import wait_until

STAY = ["sleep", "600"]


def session_of(cell, process):
    """The id of the process's session, or None."""
    listed = cell.pawl_json("sessions")["sessions"]
    return next((each["session"] for each in listed if each["pid"] == process.pid), None)


def await_sessions(cell, *processes):
    for process in processes:
        wait_until(lambda: session_of(cell, process))


def pause_past_lease(cell, *processes):
    """Stops the processes, and returns once the cell has ended their sessions."""
    await_sessions(cell, *processes)
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    for process in processes:
        wait_until(lambda: not session_of(cell, process))


def resume(*processes):
    for process in processes:
        process.send_signal(signal.SIGCONT)


def fail_over(cell):
    """Kills the master, waits for the next, and starts the dead one again."""
    master = cell.master()
    cell.kill(master)
    cell.master()
    cell.start(master)


def transact(cell, operations):
    """Returns the revision."""
    return cell.pawl_json("txn", "-", input=json.dumps({"then": operations}))["revision"]


def watch_count(cell):
    return sum(each["used"]["watches"] for each in cell.pawl_json("quota", "get")["quotas"])


def names(cell, path):
    return cell.pawl("ls", path, status=None).stdout.split()


def write_folder(folder, files):
    folder.mkdir()
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def read_folder(folder):
    folder = folder.resolve()
    files = (each for each in folder.rglob("*") if each.is_file())
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}


def printed(page, words):
    """The one block of code on that page of docs/use that has these words."""
    text = (ROOT / "docs" / "use" / f"{page}.md").read_text()
    (block,) = [each for each in re.findall(r"(?ms)^```\w+\n(.*?)^```", text) if words in each]
    return block


def kill_daemon(pid_file):
    """Kills a server that has left its POSIX session, and its workers, if it is running."""
    with contextlib.suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
        server = psutil.Process(int(pid_file.read_text()))
        pid_file.unlink()
        server.suspend()
        for process in [*server.children(), server]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
