"""libpawl never aborts, prints or hangs in the program that it is part of."""

import os
import re

import pytest

from harness import BUILD, ROOT, program
from harness.locks import assert_still_held, await_renewal, start_holder

HOST = program("library_host")
CHECKS = re.findall(
    r"CHECK\((\w+)\)", (ROOT / "tests/end_to_end/programs/library_host.c").read_text()
)
DEFAULTS = "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = own\n[own]\n"
PROVIDERS = "openssl_conf = init\n[init]\nproviders = all\n[all]\nbase = base\n[base]\n"


@pytest.mark.parametrize("check", CHECKS)
def test_in_a_program(shared_cell, path, check):
    if re.search(rb"__[at]san_init", HOST.read_bytes()):
        if "memory" in check:
            pytest.skip("a sanitizer's allocator cannot run under a limit on memory")
        if "forked" in check:
            pytest.skip("a child can inherit a sanitizer's allocator locked by another thread")
    # Some of the programs exit with a client open.
    options = f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"
    result = shared_cell.run(HOST, check, path, env={"ASAN_OPTIONS": options})
    assert (result.stdout, result.stderr) == ("done\n", "")


def test_the_shared_library_brings_in_none_of_libevents_names(processes):
    for needed in re.findall(r"=> (\S+)", processes.run("ldd", BUILD / "lib/libpawl.so").stdout):
        assert " event_add\n" not in processes.run("nm", "-D", "--defined-only", needed).stdout


def stat_under(cell, folder, policy, status):
    (folder / "openssl.cnf").write_text(policy + "\n")
    return cell.pawl("stat", "/", env={"OPENSSL_CONF": folder / "openssl.cnf"}, status=status)


@pytest.mark.parametrize(
    "line",
    [
        "MaxProtocol = TLSv1.2",
        "Protocol = -TLSv1.3",
        "CipherString = DEFAULT:@SECLEVEL=3",
        "Groups = ffdhe2048",
        "SignatureAlgorithms = RSA+SHA256",
        "Ciphersuites = TLS_AES_128_CCM_SHA256",
    ],
)
def test_the_hosts_defaults_for_other_protocols_do_not_matter(shared_cell, tmp_path, line):
    stat_under(shared_cell, tmp_path, DEFAULTS + line, 0)


@pytest.mark.parametrize(
    "policy",
    [DEFAULTS + "CipherString = DEFAULT:@SECLEVEL=4", PROVIDERS + "activate = 1"],
    ids=["security level 4", "no algorithms"],
)
def test_a_policy_that_rules_pawl_out_is_named(shared_cell, tmp_path, policy):
    result = stat_under(shared_cell, tmp_path, policy, None)
    assert result.returncode > 0 and "openssl.cnf" in result.stderr


def test_a_holder_keeps_its_lock_while_its_certificate_files_hang(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    own = tmp_path / "own"
    own.mkdir()
    for name in "client.conf", "client.crt", "client.key", "ca.crt":
        (own / name).write_bytes((cell.folder / name).read_bytes())
    holder = start_holder(cell, "/lock", "--config", own / "client.conf")
    (own / "ca.crt").unlink()
    os.mkfifo(own / "ca.crt")
    cell.kill(1)
    cell.start_all()
    await_renewal(cell, holder)
    assert_still_held(cell, holder)
