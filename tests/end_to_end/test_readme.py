"""The README's examples, run as they are printed; and the manual's links."""

import re
import sys

from harness import ROOT
from harness.manual import dead_links
from harness.processes import PLAIN_BUILD

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def printed(words):
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "README.md").read_text())
    (block,) = [each for each in blocks if words in each]
    return block


def token_in(result):
    return int(re.fullmatch(r"mine, with token (\d+)\n", result.stdout)[1])


def test_the_shell_c_and_python_each_get_the_lock_with_a_larger_token(shared_cell, tmp_path):
    (tmp_path / "job.c").write_text(printed("pawl.h"))
    includes = [f"-I{ROOT}/client/include", f"-I{ROOT}/common/api/include"]
    library = PLAIN_BUILD / "lib" / "libpawl.so.1"
    flags = ["-Wall", "-Werror", f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "job"]
    shared_cell.run("cc", *includes, tmp_path / "job.c", library, *flags)
    python = {"PYTHONPATH": ROOT / "client" / "python", "PAWL_LIBRARY": library}

    tokens = [
        token_in(shared_cell.run("sh", "-c", printed("pawl lock").splitlines()[1])),
        token_in(shared_cell.run(tmp_path / "job")),
        token_in(shared_cell.run(sys.executable, "-B", "-c", printed("import pawl"), env=python)),
    ]
    assert tokens == sorted(set(tokens))
    shared_cell.run(tmp_path / "job", env={"PAWL_CONFIG": tmp_path / "absent"}, status=1)


def test_the_manuals_counters_count(make_cell):
    cell = make_cell(replicas=1)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/use/commands.md").read_text())
    (plain,), (locked,) = (
        [each for each in blocks if name in each] for name in ("/count", "/visits")
    )
    cell.run("sh", "-ec", plain + locked * 3)
    assert [cell.pawl("get", name).stdout for name in ("/count", "/visits")] == ["1", "3"]
    first_write = "pawl", "set", "/new", "0", "--if-revision", "0"
    assert "a lock has made it" in cell.pawl("lock", "/new", "--", *first_write, status=1).stderr


def test_the_other_commands_do_what_their_comments_say(make_cell):
    output = make_cell(replicas=1).run("sh", "-e", "-c", printed("pawl elect")).stdout
    assert re.match(r"a:8080\n?backing up\nblue\n?resize-17", output)


def test_every_link_leads_to_a_file_and_to_a_heading_in_it():
    assert dead_links([ROOT / "CHANGELOG.md", *PAGES], within=ROOT) == []


def test_every_page_is_in_the_index():
    index = (ROOT / "docs" / "README.md").read_text()
    assert [page.name for page in PAGES if f"/{page.name})" not in index] == ["README.md"] * 2
