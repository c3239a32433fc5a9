"""kazoo's own tests, as Debian ships them."""

import re
import sys
from pathlib import Path

import kazoo.tests
import pytest

from harness import ROOT


# In parts, so that they run side by side. The counts are those of kazoo 2.8.
@pytest.mark.parametrize(
    "modules, least",
    [
        ("client connection", 109),
        ("barrier cache counter election interrupt lease lock party queue", 89),
        ("partitioner", 8),
        ("watchers", 22),
    ],
)
def test_kazoos_own_tests_pass(processes, tmp_path, modules, least):
    folder = Path(kazoo.tests.__file__).parent
    output = processes.run(
        *(sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "--disable-warnings"),
        *("-p", "zookeeper.kazoo_plugin", "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"),
        *(folder / f"test_{name}.py" for name in modules.split()),
        env={"PYTHONPATH": ROOT / "tests" / "end_to_end", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1},
        cwd=tmp_path,
        status=None,
        timeout=300,
    ).stdout
    passed = re.match(r"(\d+) passed(, \d+ warnings?)? in ", output.splitlines()[-1])
    assert passed and int(passed[1]) >= least, output
