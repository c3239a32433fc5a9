"""A short run of real faults, and proof that its checks can fail."""

import pytest

from runner import checks
from runner.run import run


def test_a_short_run_of_faults_breaks_no_promise(tmp_path):
    inflicted, checked = run(tmp_path, seed=1, seconds=10)
    assert inflicted.total() >= 3
    for kind in "register read operations", "acknowledged unique writes", "watch events":
        assert checked[kind] > 0
    assert any(kind.startswith("grants of") for kind in checked)


def reports(*clients):
    """Each client's are given as "TIME WORD DETAIL..., TIME WORD..."."""
    return {
        number: [(int(time), *rest) for time, *rest in map(str.split, text.split(","))]
        for number, text in enumerate(clients)
    }


def tenure(mode, token, start, end, limit=0):
    return f"0 ask /a {mode} {limit}, {start} granted {token}, {start} until {end}"


@pytest.mark.parametrize(
    "complaint, lockers",
    [
        ("overlap", [tenure("exclusive", 1, 10, 30), tenure("exclusive", 2, 20, 40)]),
        ("overlap", [tenure("shared", 1, 10, 30), tenure("exclusive", 2, 20, 40)]),
        ("overlap", [tenure("shared", token, token, 30, limit=2) for token in (1, 2, 3)]),
        ("fell", [tenure("shared", 2, 10, 20), tenure("exclusive", 1, 30, 40)]),
        ("fell", [tenure("shared", 2, 10, 20), "15 ask /b shared 0, 16 granted 1"]),
        ("twice", [tenure("shared", 1, 10, 30), tenure("shared", 1, 20, 40)]),
    ],
)
def test_a_broken_lock_is_noticed(complaint, lockers):
    with pytest.raises(checks.Violation, match=complaint):
        checks.check_locks(reports(*lockers))


def test_a_stale_read_is_noticed(tmp_path):
    clients = reports("1 call 0 write 7, 2 return ok", "3 call 0 read, 4 return null")
    with pytest.raises(checks.Violation):
        checks.check_registers(clients, tmp_path)


def test_a_lost_write_and_a_refused_one_that_happened_are_noticed():
    with pytest.raises(checks.Violation, match="lost"):
        checks.check_appends(reports("1 append 7, 2 appended 7 ok 5"), [])
    with pytest.raises(checks.Violation, match="took effect"):
        checks.check_appends(reports("1 append 7, 2 appended 7 void 0"), ["7"])


@pytest.mark.parametrize("seen", ["1 saw a 1, 2 saw c 3", "1 saw a 1, 2 saw a 1"])
def test_a_missed_or_repeated_event_is_noticed(seen):
    with pytest.raises(checks.Violation):
        checks.check_watches(reports(seen), {1: "a", 2: "b", 3: "c"})
