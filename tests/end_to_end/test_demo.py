"""tools/demo, the first thing that a newcomer runs."""

import os
import signal

import pytest

from harness import BUILD, ROOT, janitor, wait_until


@pytest.fixture
def demo(processes, tmp_path):
    (tmp_path / "temporary").mkdir()
    environment = {"PAWL_BUILD": BUILD, "TMPDIR": tmp_path / "temporary"}
    return processes.spawn(ROOT / "tools" / "demo", env=environment)


def assert_nothing_is_left(demo, tmp_path):
    assert janitor.members({demo.pid}) == []
    assert os.listdir(tmp_path / "temporary") == []


def test_the_demo_tells_its_story_and_cleans_up(demo, tmp_path):
    assert demo.finish() == 0
    assert "was not disturbed" in demo.output() and "with the larger token" in demo.output()
    assert_nothing_is_left(demo, tmp_path)


def test_the_demo_cleans_up_after_control_c(demo, tmp_path):
    wait_until(lambda: "leads, with fencing token" in demo.output())
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.finish() == 130
    assert_nothing_is_left(demo, tmp_path)
