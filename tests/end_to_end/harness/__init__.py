"""Real cells and real clients for the end-to-end tests.

    def test_a_file_outlives_its_master(cell):
        cell.pawl("set", "/a", "x")
        cell.kill(cell.master())
        assert cell.pawl("get", "/a").stdout == "x"
        cell.pawl("get", "/b", status=1)
"""

from .cell import Cell
from .processes import BUILD, PAWL, PAWLD, ROOT, Process, Processes, is_running, program
from .waiting import wait_until

__all__ = [
    "BUILD",
    "PAWL",
    "PAWLD",
    "ROOT",
    "Cell",
    "Process",
    "Processes",
    "is_running",
    "program",
    "wait_until",
]
