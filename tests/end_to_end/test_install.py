"""Pawl as a stranger gets it: installed under a prefix, from Debian packages, and with pip."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, wait_until
from harness.gateway import free_port
from harness.manual import dead_links
from harness.python import PACKAGE
from harness.zookeeper import Link, create

PACKAGING = ROOT / "tools" / "packaging"
PYTHON_LINE = 'import pawl\nwith pawl.connect() as s, s.lock("/job") as held: print(held.token)'
CONSUMER = """
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(pawl 1 REQUIRED)
add_executable(elect elect.c)
target_link_libraries(elect pawl::pawl)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation whose prefix only `--install` was told, and which has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    command = "cmake", "--install", BUILD, "--prefix", "first place"
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return (folder / "first place").rename(folder / "prefix")


def use_installation(processes, prefix, folder, python):
    """Runs a cell, a gateway, the console, locks from the shell and Python, and elect.c built both ways."""
    libraries = next(prefix.glob("**/libpawl.so.1")).parent
    folder.mkdir()
    processes.environment.update(
        PATH=f"{prefix}/bin:/usr/bin:/bin",
        PKG_CONFIG_PATH=libraries / "pkgconfig",
        LD_LIBRARY_PATH=libraries,
        PAWL_CONFIG=folder / "cell" / "client.conf",
    )
    port = free_port()
    processes.spawn("pawl", "dev", folder / "cell", "--zookeeper", port).wait_for_lines()
    assert Link(f"127.0.0.1:{port}").call(create("/a", b"x")) == "/a"
    assert processes.run("pawl", "get", "/zk/a").stdout == "x"
