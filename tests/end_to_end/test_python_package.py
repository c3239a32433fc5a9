"""The Python package as a product: true to the headers, typed, and with its pytest fixture."""

import ctypes
import enum
import json
import re
import sys

from harness import ROOT
from harness.python import ENVIRONMENT, PACKAGE, load_pawl

pawl = load_pawl()
HEADERS = [ROOT / "client" / "include", ROOT / "common" / "api" / "include"]
INCLUDES = [f"-I{folder}" for folder in HEADERS]


ENUMS = {
    "": [pawl._library.Constant, pawl.ChangeType, pawl.Lifetime],
    "AUDIT_": [pawl.AuditType],
    "CLAIM_": [pawl.ClaimState],
    "EVENT_": [pawl.Event, pawl.On],
    "MAY_": [pawl.Right],
    "ROLE_": [pawl.Role],
    "RUN_": [pawl.RunState],
    "SETTLE_": [pawl._claims.Settle],
    "VERDICT_": [pawl.Verdict],
}

# What the library has and Python does not use, and why a Python program does not miss it.
LEFT_OUT = {
    "pawl_connect": "connect() makes the same two calls, so that Ctrl-C can interrupt it",
    "pawl_poison": "closing a handle from another thread ends its wait",
    "pawl_publish": "publish() calls pawl_publish_with_modes, with or without modes",
    "pawl_session_client": "each Session has a client of its own, which it never shows",
    "pawl_status_name": "an exception's class is the status's name",
    "pawl_watch_poison": "closing a watch from another thread ends its wait",
    "PAWL_CONFLICTS": "the library sets it for On.CONFLICT",
    "PAWL_DO_TAKE": "pawl_queue_claim sends it",
    "PAWL_FOR_ITEMS": "pawl_queue_line_up sets it",
    "PAWL_IN_ORDER": "it is for the wire alone, and the library refuses it",
}


def numbers():
    return {
        f"PAWL_{prefix}{name}": member
        for prefix, kinds in ENUMS.items()
        for kind in kinds
        for name, member in kind.__members__.items()
    }


def declarations():
    text = "".join(file.read_text() for folder in HEADERS for file in folder.glob("*.h"))
    return re.sub(r"(?s)/\*.*?\*/", "", text)


def assert_in_c(processes, claims):
    source = "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    source = f"#include <pawl.h>\n{source}"
    processes.run("cc", "-fsyntax-only", *INCLUDES, "-xc", "-", input=source)


def test_structs_and_numbers_match_the_headers(processes):
    library = pawl._library
    structs = {name: kind for name, kind in vars(library).items() if name.startswith("pawl_")}
    assert len(structs) > 10
    claims = [f"sizeof(struct {name}) == {ctypes.sizeof(kind)}" for name, kind in structs.items()]
    for name, kind in structs.items():
        for field, _ in kind._fields_:
            claims.append(f"offsetof(struct {name}, {field}) == {getattr(kind, field).offset}")
            claims.append(f"sizeof(((struct {name} *)0)->{field}) == {getattr(kind, field).size}")
    claims += [f"{name} == {number:d}" for name, number in numbers().items()]
    assert_in_c(processes, [*claims, f"PAWL_FOREVER == {library.FOREVER}u"])


def test_signatures_match_the_headers(processes):
    prototypes = re.findall(r"PAWL_API ([\w\s*]+?)(pawl_\w+)\(([^)]*)\);", declarations())
    found = {name: (result, parameters) for result, name, parameters in prototypes}
    claims = []
    for name, kinds in pawl._library.SIGNATURES.items():
        result, parameters = found[name]
        types = [re.sub(r"\w+$", "", each) for each in parameters.split(",") if each != "void"]
        for c_type, kind in zip([result, *types], kinds, strict=True):
            assert (kind is None) == (c_type.strip() == "void"), name
            if kind is not None:
                is_number = kind in (ctypes.c_int, ctypes.c_uint32, ctypes.c_uint64)
                assert is_number == ("*" not in c_type), name
                claims.append(f"sizeof({' '.join(c_type.split())}) == {ctypes.sizeof(kind)}")
    assert_in_c(processes, claims)


def test_every_call_and_flag_of_the_library_has_a_python_form_or_a_reason():
    """docs/internals/contributing.md says how to give one a Python form."""
    offered = set((ROOT / "tools" / "packaging" / "libpawl.symbols").read_text().split())
    for kind in "flag", "event_type", "condition_type", "operation_type", "change_type":
        body = re.search(rf"(?s)enum pawl_{kind} \{{(.*?)\}}", declarations())[1]
        offered |= set(re.findall(r"(PAWL_\w+) =", body))
    source = "".join(file.read_text() for file in (PACKAGE / "pawl").glob("*.py"))
    called = set(re.findall(r"\blib\w*\.(pawl_\w+)", source))
    assert called == set(pawl._library.SIGNATURES)
    constants = {f"PAWL_{name}" for name in pawl._library.Constant.__members__}
    used = {f"PAWL_{name}" for name in re.findall(r"\bConstant\.(\w+)", source)}
    assert offered - called - used - (numbers().keys() - constants) == LEFT_OUT.keys()


def test_the_manual_names_every_method_and_exception():
    manual = "".join(page.read_text() for page in (ROOT / "docs" / "use").glob("python*.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`.*?`", manual))))
    names = {name for name in pawl.__all__ if name in vars(pawl._errors)} | {"open_cell"}
    for face in set(pawl.aio.__all__) - {"connect", "open_cell"}:
        names |= {name for name in dir(getattr(pawl, face)) if not name.startswith("_")}
    assert names - words == set()


def test_events_and_every_other_enum_print_as_names_and_are_still_numbers():
    for kind in (each for each in vars(pawl).values() if isinstance(each, enum.EnumMeta)):
        for name, member in kind.__members__.items():
            assert str(member) == f"{member}" == "%s" % member == f"{member:>30}".strip() == name
            assert f"{member:d}" == json.dumps(member) == str(member.value)
    assert str(pawl.Right.READ | pawl.Right.WRITE) == "READ|WRITE"


def test_every_status_that_a_call_can_give_has_its_exception():
    body = re.search(r"(?s)enum pawl_status \{(.*?)\}", declarations())[1]
    statuses = {name: int(number) for name, number in re.findall(r"PAWL_(\w+) = (\d+)", body)}
    renamed = {"HANDLE_CLOSED": "Closed", "POISONED": "Closed", "PENDING": "OutcomeUnknown"}
    renamed["SYSTEM_ERROR"] = "SystemFailure"
    # The library acts on these itself.
    for name in "OK NOT_MASTER WRONG_EPOCH NOT_ATTACHED OUT_OF_ORDER".split():
        del statuses[name]
    # Only a gateway's carried sessions get these, and libpawl has no call that carries one.
    del statuses["SESSION_GONE"], statuses["KEY_REUSED"]
    for name, status in statuses.items():
        kind = getattr(pawl, renamed.get(name, name.title().replace("_", "")))
        assert type(pawl._errors.from_status(status, b"")) is kind


def test_blocking_and_asyncio_have_the_same_calls():
    for name in set(pawl.aio.__all__) - {"connect", "open_cell"}:
        public = [
            {each for each in dir(getattr(face, name)) if not each.startswith("_")}
            for face in (pawl, pawl.aio)
        ]
        assert public[0] == public[1]


def test_its_version_is_the_release(processes):
    release = processes.run("pawl", "--version").stdout.split()[1]
    assert f'version = "{release}"' in (PACKAGE / "pyproject.toml").read_text()
    assert pawl.LIBRARY_VERSION == release


def test_without_libpawl_the_import_says_how_to_get_it(processes, tmp_path):
    absent = {**ENVIRONMENT, "PAWL_LIBRARY": tmp_path / "absent.so"}
    said = processes.run(sys.executable, "-c", "import pawl", env=absent, status=1).stderr
    assert "ImportError" in said and "absent.so" in said and "libpawl1" in said


def test_the_fixture_gives_each_test_an_empty_cell(processes, tmp_path):
    (tmp_path / "test_user.py").write_text(
        "import pawl, pytest\n"
        "@pytest.mark.parametrize('turn', [1, 2])\n"
        "def test_it(pawl_cell, turn):\n"
        "    with pawl.connect() as s:\n"
        "        s.create('/only-once')\n"
    )
    command = sys.executable, "-m", "pytest", "-p", "pytest_pawl", f"--basetemp={tmp_path}/runs"
    environment = {**ENVIRONMENT, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    assert "2 passed" in processes.run(*command, cwd=tmp_path, env=environment).stdout
