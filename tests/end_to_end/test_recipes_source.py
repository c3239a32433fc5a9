"""What `pawl publish` takes from a folder: exclusions and symbolic links."""

import os

import pytest

from harness.recipes import read_folder, write_folder

NAMES = {"a.swp", "cache", "d/.b.swp", "d/cache/x", "d/e/k.key", "d/k.key", "k.key"}


@pytest.fixture
def copy_of(shared_cell, path, tmp_path):
    def publish_and_fetch(source, *options):
        shared_cell.pawl("publish", path, source, *options)
        shared_cell.pawl("fetch", path, tmp_path / "live")
        return tmp_path / "live"

    return publish_and_fetch


@pytest.mark.parametrize(
    "patterns, left_out",
    [
        (["*.swp", "cache/"], {"a.swp", "d/.b.swp", "d/cache/x"}),
        (["/k.key", "./d/e"], {"k.key", "d/e/k.key"}),
        (["d/*.key", "cache"], {"d/k.key", "cache", "d/cache/x"}),
        (["d/**/*.key"], {"d/k.key", "d/e/k.key"}),
        (["**/k.key", "d/cache/**"], {"k.key", "d/k.key", "d/e/k.key", "d/cache/x"}),
    ],
)
def test_patterns_exclude_what_git_would_ignore(copy_of, tmp_path, patterns, left_out):
    source = write_folder(tmp_path / "source", dict.fromkeys(NAMES, b"x"))
    copy = copy_of(source, *(f"--exclude={each}" for each in patterns))
    assert set(read_folder(copy)) == NAMES - left_out


def test_a_pattern_that_could_match_nothing_is_refused(shared_cell, path, tmp_path):
    for pattern in "", "/", "!keep", "../a":
        shared_cell.pawl("publish", path, tmp_path, "--exclude", pattern, status=2)


def test_git_is_published_only_on_request(copy_of, tmp_path):
    files = dict.fromkeys([".git/config", "module/.git", ".gitignore"], b"x")
    source = write_folder(tmp_path / "source", files)
    assert sorted(os.listdir(copy_of(source))) == [".gitignore", "module"]
    assert read_folder(tmp_path / "live") == {".gitignore": b"x"}
    assert read_folder(copy_of(source, "--include-git")) == files


def test_followed_links_open_nothing_that_was_closed(copy_of, tmp_path):
    source = write_folder(tmp_path / "source", {"d/a": b"a"})
    vault = write_folder(tmp_path / "vault", {"key": b"secret"})
    for each, mode in (vault, 0o700), (vault / "key", 0o644), (source / "d/a", 0o644):
        each.chmod(mode)
    (source / "d").chmod(0o755)
    for name, target in {"file": "d/a", "folder": "d", "key": "../vault/key"}.items():
        (source / name).symlink_to(target)
    copy = copy_of(source, "--follow-links", "--top-mode", 755)
    assert read_folder(copy) == {"d/a": b"a", "file": b"a", "folder/a": b"a", "key": b"secret"}
    modes = [(copy / name).lstat().st_mode for name in ("file", "folder", "key")]
    assert modes == [0o100644, 0o40755, 0o100600]


@pytest.mark.parametrize("target, cause", [("gone", "nowhere"), (".", "leads back")])
def test_a_link_that_cannot_be_followed_is_named(shared_cell, path, tmp_path, target, cause):
    source = write_folder(tmp_path / "source", {"a": b"x"})
    (source / "link").symlink_to(target)
    said = shared_cell.pawl("publish", path, source, "--follow-links", status=1).stderr
    assert "source/link" in said and cause in said
    shared_cell.pawl("publish", path, source, "--follow-links", "--exclude", "link")
