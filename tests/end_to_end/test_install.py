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
    """Runs a cell, a gateway, the console, locks from the shell and Python, and elect.c."""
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
    console = processes.spawn("pawl", "ui")
    console.wait_for_lines()
    assert "<html" in processes.run("curl", "-sSf", "--noproxy", "*", console.lines()[0]).stdout
    assert int(processes.run("pawl", "lock", "/job", "--", "printenv", "PAWL_TOKEN").stdout) > 0
    assert int(processes.run(python, "-c", PYTHON_LINE, cwd=folder).stdout) > 0

    shutil.copy(ROOT / "client" / "examples" / "elect.c", folder)
    (folder / "CMakeLists.txt").write_text(CONSUMER)
    flags = processes.run("pkg-config", "--cflags", "--libs", "pawl").stdout.split()
    processes.run("cc", "elect.c", *flags, "-o", "elect", cwd=folder)
    processes.run("cmake", "-G", "Ninja", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    processes.run("cmake", "--build", "b", cwd=folder)
    for program in folder / "elect", folder / "b" / "elect":
        processes.spawn(program, "here:1")
    wait_until(lambda: "waiting" in processes.run("pawl", "locks", "/service", status=None).stdout)
    assert processes.run("pawl", "leader", "/service").stdout.strip() == "here:1"


def pip(processes, *arguments):
    offline = "--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir"
    processes.run(sys.executable, "-m", "pip", *arguments, *offline, timeout=300)


def test_an_installation_works_from_anywhere(processes, prefix, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "source")
    pip(processes, "wheel", tmp_path / "source", "--wheel-dir", tmp_path)
    pip(processes, "install", *tmp_path.glob("*.whl"), "--target", tmp_path / "modules")
    assert (tmp_path / "modules" / "pawl" / "py.typed").exists()
    processes.environment["PYTHONPATH"] = tmp_path / "modules"
    use_installation(processes, prefix, tmp_path / "user", sys.executable)


@pytest.mark.parametrize("name", ["pawld", "pawl-gateway", "pawl-gateway-http"])
def test_the_unit_names_the_program_where_it_was_installed(prefix, name):
    unit = (prefix / "lib" / "systemd" / "system" / f"{name}.service").read_text()
    assert f'ExecStart="{prefix.parent}/first place/bin/{name.removesuffix("-http")}" ' in unit


@pytest.mark.parametrize("compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++11"])
def test_the_headers_are_clean(processes, prefix, compiler):
    strict = "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-fsyntax-only"
    processes.run(*compiler.split(), *strict, f"-I{prefix}/include", "-", input="#include <pawl.h>")


def test_the_library_exports_the_listed_functions_and_nothing_else(processes, prefix):
    """A name may be added to the list, but never taken off it."""
    library = next(prefix.glob("**/libpawl.so.1"))
    exported = processes.run("nm", "-D", "--defined-only", "-j", library).stdout.split()
    headers = "".join(file.read_text() for file in (prefix / "include").iterdir())
    declared = re.findall(r"\nPAWL_API [^(;]*?(pawl_\w+)\(", headers)
    listed = (PACKAGING / "libpawl.symbols").read_text().split()
    assert sorted(exported) == sorted(declared) == listed
    for client in library, prefix / "bin" / "pawl", prefix / "bin" / "pawl-gateway":
        assert "leveldb" not in processes.run("ldd", client).stdout


def test_man_pages_are_well_formed_and_pawl_1_has_every_option(processes, prefix):
    pages = {}
    for file in (prefix / "share" / "man").glob("*/*"):
        result = processes.run("groff", "-k", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", file)
        assert result.stderr == "", file
        pages[file.name] = result.stdout
    assert "--config" in pages["pawld.8"] and "pawl_connect" in pages["libpawl.3"]
    assert "--allow-plaintext" in pages["pawl-gateway.8"]
    assert "max_connections" in pages["pawld.conf.5"] and "cell" in pages["pawl-client.conf.5"]
    for command in "lock", "queue take", "init":
        options = processes.run("pawl", "complete", "--", *command.split(), "--").stdout.split()
        assert len(options) > 3
        assert [each for each in options if each not in pages["pawl.1"]] in ([], ["--help"])


def test_the_manual_and_its_man_page_name_every_call_of_the_library(processes, prefix):
    listed = set((PACKAGING / "libpawl.symbols").read_text().split())
    man_page = prefix / "share" / "man" / "man3" / "libpawl.3"
    shown = processes.run("groff", "-k", "-man", "-Tascii", "-P-cbou", man_page).stdout
    for text in (prefix / "share" / "doc" / "pawl" / "use" / "library.md").read_text(), shown:
        assert listed - set(re.findall(r"pawl_\w+", text)) == set()


def test_the_development_package_has_the_examples_and_they_build(processes, prefix, tmp_path):
    alone = tmp_path / "alone"
    processes.run("cmake", "--install", BUILD, "--prefix", alone, "--component", "development")
    examples = sorted((alone / "share" / "doc" / "libpawl-dev" / "examples").iterdir())
    assert [each.name for each in examples] == sorted(os.listdir(ROOT / "client" / "examples"))
    library = next(prefix.glob("**/libpawl.so.1"))
    for example in examples:
        flags = "-Werror", f"-I{alone}/include", "-Wl,--allow-shlib-undefined"
        processes.run("cc", example, library, *flags, "-o", tmp_path / "example")


def test_no_installed_page_has_a_dead_link(prefix):
    manual = prefix / "share" / "doc" / "pawl"
    pages, man_pages = list(manual.rglob("*.md")), list(prefix.glob("share/man/*/*"))
    assert len(pages) == len(list((ROOT / "docs").rglob("*.md")))
    # The manual's package may be the only one installed, so no link may leave its folder.
    assert dead_links(pages, within=manual) == []

    places = set()
    for page in pages + man_pages:
        text = page.read_text().replace("\\-", "-")
        places |= {
            prefix / each for each in re.findall(r"[(`]((?:share/doc|include)/[^`)]*)", text)
        }
        places |= {
            ROOT / each for each in re.findall(r"\(`?([^ `]+)`? in Pawl.{1,4}s source", text)
        }
        assert page in pages or "](" not in text, page
        for name, section in re.findall(r"\b((?:lib)?pawl[\w.-]*) ?\((\d)\)", text):
            places.add(prefix / "share" / "man" / f"man{section}" / f"{name}.{section}")
    for file in [*prefix.glob("include/*"), *prefix.glob("share/pawl/*")]:
        places |= {manual / each for each in re.findall(r"docs/(\S+\.md)", file.read_text())}
    assert len(places) > 20 and [each for each in places if not each.exists()] == []


SHELLS = {
    "bash": ("bash --norc", ". {}/share/bash-completion/completions/pawl"),
    "zsh": ("zsh -f", "fpath+=({}/share/zsh/site-functions); autoload compinit; compinit -uD"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_files_and_cell_paths(
    shared_cell, prefix, path, tmp_path, shell
):
    shared_cell.pawl("set", "-p", f"{path}/a:b $(c)", "found-it")
    (tmp_path / "plan.json").write_text('{"then": [{"op": "get", "path": "/"}]}')
    command, setup = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    shared_cell.spawn("setsid", "-wc", *command.split(), cwd=tmp_path, **streams)
    screen = bytearray()

    def enter(keys, expected):
        def shown():
            while select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 4096))
            return expected in screen

        os.write(keyboard, f"{keys}\n".encode())
        wait_until(shown, f"{expected} after {keys!r}")

    try:
        enter(f"{setup.format(prefix)}; echo $((6 * 7))ready", b"42ready")
        enter(f"pawl ge\t{path[:-2]}\ta:\t", b"found-it")
        enter("pawl txn --js\tpla\t", b'"succeeded"')
        enter("pawl-gateway zoo\t--allow\t", b"--allow-plaintext needs a value")
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize(
    "missing, booted", [("prometheus", "true"), ("prometheus", "false"), ("zsh", "true")]
)
def test_installing_promtool_starts_no_server_and_stops_none(processes, tmp_path, missing, booted):
    stand_ins = {
        "dpkg-query": f'[ "$4" = {missing} ] || echo installed',
        "apt-get": f'echo "apt-get $2" >>{tmp_path}/calls',
        "systemctl": f'shift; echo "$*" >>{tmp_path}/calls',
        "systemd-notify": booted,
        "sudo": 'exec "$@"',
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    processes.run(ROOT / "tools/install-packages", "test", env={"PATH": f"{tmp_path}:/usr/bin"})
    expected = ["apt-get update", "apt-get install"]
    if (missing, booted) == ("prometheus", "true"):
        expected.insert(0, "mask --runtime prometheus.service")
    if missing == "prometheus":
        expected += ["unmask --runtime prometheus.service", "disable prometheus.service"]
    assert (tmp_path / "calls").read_text().splitlines() == expected


@pytest.mark.long
def test_packages_and_a_git_clone_work_once_the_build_is_gone(processes, tmp_path):
    clone, packages, url = tmp_path / "clone", tmp_path / "packages", ROOT.as_uri()
    processes.run("git", "clone", "--quiet", url, clone)
    processes.run(clone / "tools" / "package", packages, timeout=1800)
    processes.run("cmake", "--install", clone / "build-package", "--prefix", tmp_path / "prefix")
    shutil.rmtree(clone)

    needs = {}
    for file in packages.iterdir():
        processes.run("dpkg-deb", "--extract", file, tmp_path / "root")
        needs[file.name.split("_")[0]] = processes.run("dpkg-deb", "-f", file, "Depends").stdout
    assert set(needs) == {
        "pawl",
        "pawld",
        "pawl-gateway",
        "libpawl1",
        "libpawl-dev",
        "python3-pawl",
    }
    assert [name for name in needs if "leveldb" in needs[name]] == ["pawld"]
    assert "passwd" in needs["pawld"] and "passwd" in needs["pawl-gateway"]
    processes.environment["PYTHONPATH"] = tmp_path / "root/usr/lib/python3/dist-packages"
    use_installation(processes, tmp_path / "root" / "usr", tmp_path / "first", sys.executable)
    processes.close()

    source = f"git+{url}#subdirectory=client/python"
    pip(processes, "install", source, "--target", tmp_path / "modules")
    processes.environment["PYTHONPATH"] = tmp_path / "modules"
    use_installation(processes, tmp_path / "prefix", tmp_path / "second", sys.executable)
