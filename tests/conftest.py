"""Fixtures for tests on real processes. The harness package describes what they give."""

import contextlib
import itertools
import signal
import uuid

import pytest

from harness import Cell, Processes
from harness.principals import Ordinary


def pytest_configure():
    """`nohup` and `&` ignore these signals, which the programs under test would inherit and honour.
    A handler that does nothing has the same effect here, and is reset by exec."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def processes(tmp_path):
    """Runs programs that need no cell, and kills what is left of them after the test."""
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def make_cell(tmp_path):
    """Makes cells for this test alone. Takes Cell's options, and start=False to only init."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as cells:

        def make(start=True, init_options=(), **options):
            made = cells.enter_context(Cell(tmp_path / f"cell-{next(numbers)}", **options))
            made.init(*init_options)
            if start:
                made.start_all()
            return made

        yield make


@pytest.fixture
def cell(make_cell):
    """Five running replicas that the test may harm."""
    return make_cell()


@pytest.fixture(scope="session")
def long_lived_cell(tmp_path_factory):
    with Cell(tmp_path_factory.mktemp("shared"), replicas=3) as made:
        made.init()
        made.start_all()
        yield made


@pytest.fixture
def shared_cell(long_lived_cell):
    """Three replicas that other tests use too: do them no harm, and work under `path`."""
    yield long_lived_cell
    long_lived_cell.clients.close()


@pytest.fixture
def path():
    """The path of a node, just under the root, that does not exist and no other test uses."""
    return f"/test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def ada(shared_cell, path):
    """An ordinary principal of the shared cell, who may use only the directory `path`."""
    return Ordinary(shared_cell, "ada", path)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [log for group in Processes.in_use for log in group.logs()]
