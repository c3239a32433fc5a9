"""A kazoo client that takes turns at a lock. The arguments are the gateways, in the order to try
them, the session's timeout in seconds, and how long a turn lasts.

Each line that it prints is a time on the monotonic clock and a word: `held`, `conflict`, `leaving`,
or a new state of its connection.
"""

import contextlib
import os
import sys
import time

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, ConnectionLoss
from kazoo.retry import KazooRetry


def report(word):
    os.write(1, f"{time.monotonic()} {word}\n".encode())


def take_turn(client, seconds):
    """Nobody else may write meanwhile, not even through a connection that they have given up."""
    with contextlib.suppress(ConnectionLoss):
        version = client.exists("/turns").version
        time.sleep(seconds)
        try:
            client.set("/turns", b"", version)
        except BadVersionError:
            report("conflict")


def main(gateways, timeout_s, turn_s):
    retry = KazooRetry(max_tries=-1, delay=0.05, backoff=1, max_jitter=0)
    client = KazooClient(
        gateways,
        timeout=float(timeout_s),
        randomize_hosts=False,
        connection_retry=retry,
        command_retry=retry.copy(),
    )
    client.add_listener(report)
    client.start(60)
    client.ensure_path("/turns")
    lock = client.Lock("/lock")
    while True:
        if lock.acquire():
            report("held")
            take_turn(client, float(turn_s))
            report("leaving")
            lock.release()


main(*sys.argv[1:])
