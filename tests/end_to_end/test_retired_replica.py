"""A replica that has left the cell keeps a good certificate, but cannot pass for the cell."""

import shutil

import pytest

from harness import PAWLD, wait_until

TRY_LOCK = "lock", "/job", "--try", "--timeout", "1s", "--", "true"


@pytest.mark.parametrize("retired", [1, 3])
def test_a_retired_replica_grants_nothing_however_it_is_formatted(make_cell, retired):
    cell = make_cell(replicas=3)
    cell_id = cell.status()["cell_id"]
    wait_until(lambda: cell.pawl("cell", "remove", retired, status=None).returncode == 0)
    cell.kill_all()
    folder = cell.replica_folder(retired)
    cell.pawl("cert", "renew", folder, "--ca", cell.folder / "ca")

    def format_and_start(*options):
        shutil.rmtree(folder / "data")
        names = "--cell", cell_id, "--replica", retired
        members = "--members", f"{retired}={cell.addresses[retired]}"
        cell.run(PAWLD, "--format", folder / "data", *names, *members, *options)
        cell.start(retired)

    for options in [], ["--lineage", cell_id, "--first-revision", 10**9]:
        format_and_start(*options)
        assert cell.replicas[retired].finish() == 2
        assert "formatted after this replica's key was issued" in cell.log(retired)

    format_and_start("--join")
    cell.pawl(*TRY_LOCK, status=69)
