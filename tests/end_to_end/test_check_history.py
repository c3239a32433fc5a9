"""The history checker, against stories and against trying every order."""

import itertools
import json
import random
import runpy
from pathlib import Path

import pytest

CHECKER = Path(__file__).parents[2] / "tools" / "check-history"


def operation(kind, call, returned, result, arg=None, expect=None):
    return {"op": kind, "arg": arg, "expect": expect, "call": call, "return": returned} | {
        "result": result
    }


def check(processes, tmp_path, text, status):
    file = tmp_path / "history.jsonl"
    file.write_bytes(text.encode())
    return processes.run(CHECKER, file, status=status)


def lines(*operations, end="\n"):
    return "".join(json.dumps(each) + end for each in operations)


def test_a_stale_read_is_shown(processes, tmp_path):
    history = lines(
        operation("write", 1, 2, "ok", 1),
        operation("write", 3, 4, "ok", 2),
        operation("read", 5, 6, 1),
    )
    assert "line 3 cannot be placed" in check(processes, tmp_path, history, 1).stdout


def test_an_unknown_write_may_land_late_in_a_file_saved_on_windows(processes, tmp_path):
    history = lines(
        operation("write", 1, None, "unknown", 1),
        operation("read", 2, 3, None),
        operation("read", 4, 5, 1),
        end="\r\n",
    )
    assert "3 operations" in check(processes, tmp_path, "\ufeff" + history + "\r\n", 0).stdout


@pytest.mark.parametrize(
    "bad",
    [
        "{\n",
        "[]\n",
        lines(operation("swap", 1, 2, "ok", 1)),
        lines(operation("write", 2, 1, "ok", 1)),
        lines(operation("write", 1, None, "ok", 1)),
        lines(operation("read", 1, 2, True)),
    ],
)
def test_a_bad_line_is_named(processes, tmp_path, bad):
    history = lines(operation("read", 0, 0, None)) + bad
    assert "line 2" in check(processes, tmp_path, history, 2).stderr


def explains(order):
    value = None
    for index, each in enumerate(order):
        if any(
            later["return"] is not None and later["return"] < each["call"]
            for later in order[index:]
        ):
            return False
        matches = each["op"] == "write" or each["expect"] == value
        if each["op"] == "read":
            if each["result"] != value:
                return False
        elif each["result"] != "unknown" and matches != (each["result"] == "ok"):
            return False
        elif matches:
            value = each["arg"]
    return True


def random_operation(draw):
    call = draw.randrange(8)
    kind = draw.choice(["read", "write", "write", "cas"])
    results = {"read": [None, 0, 1], "write": ["ok", "unknown"], "cas": ["ok", "fail", "unknown"]}
    result = draw.choice(results[kind])
    returned = None if result == "unknown" else call + draw.randrange(4)
    return operation(kind, call, returned, result, draw.randrange(2), draw.randrange(2))


def test_it_agrees_with_trying_every_order():
    checker = runpy.run_path(CHECKER)
    draw = random.Random(1)
    verdicts = []
    for _ in range(1000):
        history = [random_operation(draw) for _ in range(5)]
        parsed = [checker["parse_operation"](1, json.dumps(each)) for each in history]
        verdicts.append(any(map(explains, itertools.permutations(history))))
        assert (checker["find_violation"](parsed) is None) == verdicts[-1], history
    assert 200 < sum(verdicts) < 800
