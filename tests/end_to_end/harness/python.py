"""The Python package, on this build's libpawl."""

import importlib
import sys
import textwrap

import pytest

from .processes import PLAIN_BUILD, ROOT

PACKAGE = ROOT / "client" / "python"
ENVIRONMENT = {"PYTHONPATH": PACKAGE, "PAWL_LIBRARY": PLAIN_BUILD / "lib" / "libpawl.so.1"}


def load_pawl():
    """Imports it into this process, and leaves the environment as it was."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAWL_LIBRARY", str(ENVIRONMENT["PAWL_LIBRARY"]))
        patch.syspath_prepend(PACKAGE)
        return importlib.import_module("pawl")


def spawn_python(cell, source, *arguments, **options):
    """Starts a script that has imported pawl, os and sys."""
    source = "import os, sys, pawl\n" + textwrap.dedent(source)
    return cell.spawn(sys.executable, "-u", "-c", source, *arguments, env=ENVIRONMENT, **options)
