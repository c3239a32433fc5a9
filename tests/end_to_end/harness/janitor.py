"""Kills the tests' processes if pytest dies without doing so.

Each program that a test starts leads a POSIX session of its own. As a script, this reads lines of
"+ LEADER BIRTH" and "- LEADER BIRTH", and at the end of its input kills the sessions still listed.
"""

import contextlib
import os
import signal
import sys

import psutil


def birth(pid):
    """With its pid, names a process for good. None if there is no such process."""
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[19]
    except (FileNotFoundError, ProcessLookupError):
        return None


def members(leaders):
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(pid) in leaders and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


def kill_sessions(sessions):
    # A leader with another birth is a stranger that was given a finished leader's pid.
    leaders = {leader for leader, born in sessions if birth(leader) in (born, None)}
    while leaders and (pids := members(leaders)):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def main():
    sessions = set()
    for line in sys.stdin:
        sign, leader, born = line.split()
        (sessions.add if sign == "+" else sessions.discard)((int(leader), born))
    kill_sessions(sessions)


if __name__ == "__main__":
    main()
