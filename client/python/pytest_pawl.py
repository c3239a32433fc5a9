"""pytest fixtures for code that uses Pawl. They need the programs pawl and pawld on PATH.

This is no part of the package `pawl`, so that pytest still starts where libpawl is missing.
"""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture
def pawl_cell(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Path]:
    """An empty cell of one replica, for this test alone. Gives the path of its client.conf and sets
    PAWL_CONFIG, so pawl.connect() and child processes find it."""
    if missing := [name for name in ("pawl", "pawld") if shutil.which(name) is None]:
        pytest.fail(
            f"the pawl_cell fixture needs {' and '.join(missing)} on PATH",
            pytrace=False,
        )
    folder = tmp_path_factory.mktemp("pawl") / "cell"
    config, log = folder / "client.conf", folder.parent / "pawld.log"
    # Bound but not listening, this keeps the port from others until the replica shares it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        _run("pawl", "init", folder, "--replicas", address)
        with log.open("wb") as output:
            replica = subprocess.Popen(
                ["pawld", "--config", str(folder / "replica-1" / "pawld.conf")],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            _run("pawl", "stat", "/", "--config", config, "--timeout", "30s", log=log)
            monkeypatch.setenv("PAWL_CONFIG", str(config))
            yield config
        finally:
            replica.kill()
            replica.wait()


def _run(*command: str | Path, log: Path | None = None) -> None:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        said = result.stderr + (log.read_text(errors="replace") if log else "")
        pytest.fail(f"the pawl_cell fixture could not start a cell:\n{said}", pytrace=False)
