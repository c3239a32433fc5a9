"""Judges the contenders' reports: for each contender, a list of (time, word)."""

import math

from ..checks import require


def count(reports, word, since=-math.inf):
    return sum(said == word and time >= since for each in reports for time, said in each)


def check_sessions(reports):
    require(not count(reports, "LOST"), "a live session expired")


def check_turns(reports):
    """A turn lasts until its holder leaves, even while that has no connection."""
    require(not count(reports, "conflict"), "another wrote during a holder's turn")
    holder = None
    for time, word, contender in sorted(
        (time, word, contender) for contender, each in enumerate(reports) for time, word in each
    ):
        if word == "held":
            require(holder is None, f"contenders {holder} and {contender} overlap at {time}")
            holder = contender
        elif word == "leaving":
            holder = None


def check_connections(reports, since):
    require(not count(reports, "SUSPENDED", since), "a connection to a sound gateway was lost")
