"""libpawl's headers in ctypes. A test compares every name, number and offset here with them."""

import ctypes
import enum
import os
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_int,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

FOREVER = 2**64 - 1


class Constant(enum.IntEnum):
    """PAWL_NAME."""

    OK = 0
    PENDING = 61
    IN_DOUBT = 64

    READ = 1 << 0
    WRITE = 1 << 1
    CHANGE_ACL = 1 << 2
    CACHE = 1 << 3
    CREATE = 1 << 5
    MUST_CREATE = 1 << 6
    DIRECTORY = 1 << 7
    PARENTS = 1 << 8
    SEQUENTIAL = 1 << 9
    TRY = 1 << 10
    IF_HOLDING = 1 << 11
    PUBLISH = 1 << 12
    CHILDREN = 1 << 13
    RECURSIVE = 1 << 14
    WITH_CONTENTS = 1 << 15
    LEADERS = 1 << 16
    ALLOW_EMPTY = 1 << 17
    TEN_DIGITS = 1 << 18
    WITH_STAT = 1 << 19
    NULL_CONTENTS = 1 << 20
    IF_GENERATION = 1 << 21
    RESET = 1 << 24

    IS_NULL = 1 << 0
    HAS_ACL_LIST = 1 << 1
    SECRET_SIZE = 16
    MAX_SEQUENCER = 3200

    KIND_DIRECTORY = 1
    SHARED = 1
    EVENT_INVALID = 1 << 9
    DEFAULT_LOCK_DELAY_MS = 6000
    NO_LOCK_DELAY = 2**32 - 1

    IF_EXISTS = 0
    IF_ABSENT = 1
    IF_REVISION = 2
    IF_CONTENTS = 3
    IF_SEQUENCER = 4
    DO_CREATE = 0
    DO_SET = 1
    DO_DELETE = 2
    DO_GET = 3
    DO_RESTRICT = 4
    DO_CHECK = 5
    DO_SET_ACL_LIST = 6
    DO_STAT = 7
    DO_LIST_NAMES = 8
    DO_GET_ACL_LIST = 9
    DO_COUNT = 10
    DO_LIST_OWNED = 11
    UNTIL_EXISTS = 0
    UNTIL_ABSENT = 1
    UNTIL_CHILDREN = 2


def _each(names: str, kind: Any) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


_CONTENTS = [("contents", c_void_p), ("contents_size", c_size_t)]


class pawl_event(Structure):
    _fields_ = [
        *_each("type status", c_uint32),
        *_each("session handle", c_void_p),
        ("path", c_char_p),
        *_each("revision token ahead lease_end_ms", c_uint64),
    ]


DoneCallback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
EventCallback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(pawl_event))


class pawl_acl_entry(Structure):
    _fields_ = [*_each("scheme id", c_char_p), ("rights", c_uint32)]


_ACL_LIST = [("acl_list", POINTER(pawl_acl_entry)), ("acl_list_count", c_size_t)]


class pawl_query(Structure):
    _fields_ = [("path", c_char_p), ("type", c_uint32)]


class pawl_options(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("timeout_ms", c_uint64),
        ("on_done", DoneCallback),
        ("context", c_void_p),
        *_each("pipelined flags", c_uint32),
        ("if_revision", c_uint64),
        ("sequencer", c_char_p),
        ("revision", c_uint64),
        *_each("after child", c_char_p),
        *_each("limit mode lifetime lock_delay_ms", c_uint32),
        *_CONTENTS,
        ("events", c_uint64),
        ("on_event", EventCallback),
        ("event_context", c_void_p),
        *_each("generation ttl_ms", c_uint64),
        *_ACL_LIST,
    ]


class pawl_client_options(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("config", c_char_p),
        *_each("timeout_ms manual_dispatch", c_uint64),
        ("login", c_char_p),
    ]


class pawl_session_options(Structure):
    _fields_ = [
        ("size", c_size_t),
        *_each("lease_ms grace_ms", c_uint32),
        ("label", c_char_p),
        ("events", c_uint64),
        ("on_event", EventCallback),
        ("event_context", c_void_p),
        ("secret", c_char_p),
        *_each("resume renews_on_request", c_uint64),
    ]


class pawl_stat(Structure):
    _fields_ = [
        *_each("kind lifetime", c_uint32),
        *_each("owner instance revision children_revision content_generation", c_uint64),
        *_each("lock_generation acl_generation length checksum child_count", c_uint64),
        *_each("children_created created_ms modified_ms marks ttl_ms", c_uint64),
        ("writer", c_char_p),
        ("writer_size", c_size_t),
    ]


class pawl_node(Structure):
    _fields_ = [
        *_each("path name", c_char_p),
        *_CONTENTS,
        ("stat", pawl_stat),
        ("status", c_uint32),
        ("descendants", c_uint64),
        *_ACL_LIST,
    ]


class pawl_change(Structure):
    _fields_ = [
        ("revision", c_uint64),
        *_each("type kind", c_uint32),
        ("path", c_char_p),
        *_CONTENTS,
        ("token", c_uint64),
        ("writer", c_char_p),
    ]


class pawl_acl(Structure):
    _fields_ = _each("read write change", c_char_p)


_ORIGIN = [*_each("principal host label", c_char_p), ("pid", c_uint64)]


class pawl_claim(Structure):
    _fields_ = [
        ("path", c_char_p),
        *_each("state mode limit delay_left_ms", c_uint32),
        *_each("token session since_ms", c_uint64),
        *_ORIGIN,
    ]


class pawl_session_entry(Structure):
    _fields_ = [
        *_each("session since_ms", c_uint64),
        *_each("lease_ms lease_left_ms", c_uint32),
        ("handles", c_uint64),
        *_ORIGIN,
        ("evicted", c_uint32),
        ("gateway", c_char_p),
    ]


class pawl_quota(Structure):
    _fields_ = [
        *_each("nodes bytes sessions handles watches connections", c_uint64),
        ("reserved", c_uint64 * 4),
    ]


class pawl_account(Structure):
    _fields_ = [
        ("principal", c_char_p),
        *_each("limit used", pawl_quota),
        ("roles", c_char_p),
        ("certificate_expires_s", c_uint64),
    ]


class pawl_audit_event(Structure):
    _fields_ = [
        ("revision", c_uint64),
        *_each("type mode", c_uint32),
        *_each("path principal", c_char_p),
        *_each("session time_ms token", c_uint64),
        ("subject", c_char_p),
        ("subject_session", c_uint64),
        ("acl", POINTER(pawl_acl)),
    ]


class pawl_replica(Structure):
    _fields_ = [
        *_each("id status", c_uint32),
        *_each("address message", c_char_p),
        *_each("voting replaces linked role", c_uint32),
        *_each("epoch slot revision sessions nodes", c_uint64),
        *_each("cell_version supported_version", c_uint32),
        ("release", c_char_p),
        *_each("certificate_expires_s authority_expires_s checksum", c_uint64),
        *_each("master behind", c_uint32),
        ("certificate_due_s", c_uint64),
    ]


class pawl_cell(Structure):
    _fields_ = [
        *_each("id lineage epoch", c_uint64),
        *_each("master changing", c_uint32),
        ("count", c_size_t),
        ("replicas", POINTER(POINTER(pawl_replica))),
        *_each("freeze_left_ms root_openness budget_replica", c_uint32),
        *_each("budget_bytes budget_used_bytes", c_uint64),
    ]


class pawl_result(Structure):
    _fields_ = [
        *_each("status created", c_uint32),
        ("message", c_char_p),
        *_each("detail revision", c_uint64),
        ("path", c_char_p),
        *_CONTENTS,
        ("stat", POINTER(pawl_stat)),
        ("token", c_uint64),
        ("sequencer", c_char_p),
        ("position", c_uint64),
        *_each("succeeded more", c_uint32),
        ("next", c_char_p),
        ("count", c_size_t),
        ("nodes", POINTER(POINTER(pawl_node))),
        ("changes", POINTER(POINTER(pawl_change))),
        ("claims", POINTER(POINTER(pawl_claim))),
        ("sessions", POINTER(POINTER(pawl_session_entry))),
        ("accounts", POINTER(POINTER(pawl_account))),
        ("cell", POINTER(pawl_cell)),
        ("acl", POINTER(pawl_acl)),
        ("events", POINTER(POINTER(pawl_audit_event))),
    ]


class pawl_entry(Structure):
    _fields_ = [("name", c_char_p), *_CONTENTS]


class pawl_mode(Structure):
    _fields_ = [("name", c_char_p), ("mode", c_uint32), ("group", c_char_p)]


class pawl_set(Structure):
    _fields_ = [
        ("revision", c_uint64),
        ("count", c_size_t),
        ("entries", POINTER(pawl_entry)),
        ("mode_count", c_size_t),
        ("modes", POINTER(pawl_mode)),
    ]


class pawl_item(Structure):
    _fields_ = [("path", c_char_p), *_CONTENTS, *_each("attempt token", c_uint64)]


class pawl_queue_entry(Structure):
    _fields_ = [
        ("path", c_char_p),
        *_CONTENTS,
        *_each("attempts created_ms session claimed_ms", c_uint64),
    ]


class pawl_queue_page(Structure):
    _fields_ = [
        ("revision", c_uint64),
        ("next", c_char_p),
        ("count", c_size_t),
        ("entries", POINTER(POINTER(pawl_queue_entry))),
    ]


class pawl_host_report(Structure):
    _fields_ = [*_each("host place reason", c_char_p), *_each("verdict is_in_place", c_uint32)]


class pawl_version_entry(Structure):
    _fields_ = [
        *_each("revision is_kept published_ms file_count", c_uint64),
        ("report_count", c_size_t),
        ("reports", POINTER(POINTER(pawl_host_report))),
    ]


class pawl_version_list(Structure):
    _fields_ = [("count", c_size_t), ("versions", POINTER(POINTER(pawl_version_entry)))]


class pawl_run(Structure):
    _fields_ = [
        *_each("key principal host", c_char_p),
        *_each("pid token began_ms ended_ms", c_uint64),
        *_each("state status", c_uint32),
    ]


class pawl_run_list(Structure):
    _fields_ = [("count", c_size_t), ("runs", POINTER(POINTER(pawl_run)))]


_P = c_void_p
_BYTES = (c_char_p, c_size_t)
_CALL = (_P, _P)  # The options, and where the call goes.
_OPERATION = (None, _P, c_int, c_char_p, *_BYTES, c_uint32, c_int)

# The result, then the parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "pawl_call_wait": (c_int, _P, c_uint64),
    "pawl_call_cancel": (c_int, _P),
    "pawl_call_result": (POINTER(pawl_result), _P),
    "pawl_call_free": (None, _P),
    "pawl_message": (c_char_p,),
    "pawl_version": (c_char_p,),
    "pawl_now_ms": (c_uint64,),
    "pawl_client_open": (c_int, _P, _P),
    "pawl_client_close": (None, _P),
    "pawl_client_descriptor": (c_int, _P),
    "pawl_client_dispatch": (c_int, _P, c_uint64),
    "pawl_session_open": (c_int, _P, _P, _P, _P, _P),
    "pawl_session_close": (c_int, _P, *_CALL),
    "pawl_session_abandon": (None, _P),
    "pawl_session_poison": (None, _P),
    "pawl_sessions_renew": (c_int, _P, c_size_t),
    "pawl_status_description": (c_char_p, c_int),
    "pawl_session_state": (c_int, _P),
    "pawl_session_lease_end_ms": (c_uint64, _P),
    "pawl_session_id": (c_uint64, _P),
    "pawl_lock": (c_int, _P, c_char_p, _P, _P, _P),
    "pawl_elect": (c_int, _P, c_char_p, *_BYTES, _P, _P, _P),
    "pawl_close": (c_int, _P, *_CALL),
    "pawl_holding": (c_int, _P, _P),
    "pawl_set_contents": (c_int, _P, *_BYTES, *_CALL),
    "pawl_open": (c_int, _P, c_char_p, _P, _P, _P),
    "pawl_get_contents": (c_int, _P, *_CALL),
    "pawl_get_stat": (c_int, _P, *_CALL),
    "pawl_read_dir": (c_int, _P, *_CALL),
    "pawl_delete": (c_int, _P, *_CALL),
    "pawl_get_acl": (c_int, _P, *_CALL),
    "pawl_set_acl": (c_int, _P, _P, *_CALL),
    "pawl_acquire": (c_int, _P, *_CALL),
    "pawl_try_acquire": (c_int, _P, *_CALL),
    "pawl_release": (c_int, _P, *_CALL),
    "pawl_get_sequencer": (c_int, _P, _P, c_size_t),
    "pawl_set_sequencer": (c_int, _P, c_char_p, *_CALL),
    "pawl_leader": (c_int, _P, c_char_p, *_CALL),
    "pawl_check_sequencer": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_get": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_stat": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_list": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_create": (c_int, _P, c_char_p, *_BYTES, *_CALL),
    "pawl_node_set": (c_int, _P, c_char_p, *_BYTES, *_CALL),
    "pawl_node_delete": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_get_acl": (c_int, _P, c_char_p, *_CALL),
    "pawl_node_set_acl": (c_int, _P, c_char_p, _P, *_CALL),
    "pawl_read": (c_int, _P, _P, c_size_t, *_CALL),
    "pawl_transaction_create": (_P,),
    "pawl_transaction_free": (None, _P),
    "pawl_transaction_if": (None, _P, c_int, c_char_p, c_uint64, *_BYTES),
    "pawl_transaction_then": _OPERATION,
    "pawl_transaction_else": _OPERATION,
    "pawl_transaction_with": (None, _P, _P),
    "pawl_transact": (c_int, _P, _P, *_CALL),
    "pawl_watch_open": (c_int, _P, c_char_p, _P, _P, _P),
    "pawl_watch_next": (c_int, _P, *_CALL),
    "pawl_watch_position": (c_uint64, _P),
    "pawl_watch_close": (None, _P),
    "pawl_list_locks": (c_int, _P, c_char_p, *_CALL),
    "pawl_list_sessions": (c_int, _P, *_CALL),
    "pawl_list_quotas": (c_int, _P, c_char_p, *_CALL),
    "pawl_audit": (c_int, _P, c_char_p, *_CALL),
    "pawl_whoami": (c_int, _P, *_CALL),
    "pawl_evict": (c_int, _P, c_uint64, *_CALL),
    "pawl_set_quota": (c_int, _P, c_char_p, _P, *_CALL),
    "pawl_revoke": (c_int, _P, c_char_p, c_uint64, *_CALL),
    "pawl_cell_status": (c_int, _P, *_CALL),
    "pawl_cell_verify": (c_int, _P, *_CALL),
    "pawl_cell_add": (c_int, _P, c_char_p, c_uint32, *_CALL),
    "pawl_cell_remove": (c_int, _P, c_uint32, *_CALL),
    "pawl_cell_handover": (c_int, _P, c_uint32, *_CALL),
    "pawl_cell_backup": (c_int, _P, c_uint64, *_CALL),
    "pawl_agent_open": (c_int, _P, _P, _P),
    "pawl_agent_act_for": (c_int, _P, _P),
    "pawl_agent_poison": (None, _P),
    "pawl_agent_close": (None, _P),
    "pawl_set_free": (None, _P),
    "pawl_publish_with_modes": (c_int, _P, c_char_p, _P, c_size_t, _P, c_size_t, _P, _P),
    "pawl_fetch": (c_int, _P, c_char_p, _P, _P),
    "pawl_fetch_next": (c_int, _P, c_char_p, c_uint64, _P, _P),
    "pawl_report_version": (c_int, _P, c_char_p, c_uint64, c_char_p, c_char_p, c_int, c_char_p, _P),
    "pawl_wait_for_hosts": (c_int, _P, c_char_p, c_uint64, c_uint64, _P),
    "pawl_versions": (c_int, _P, c_char_p, _P, _P),
    "pawl_version_list_free": (None, _P),
    "pawl_register": (c_int, _P, c_char_p, *_BYTES, _P, _P),
    "pawl_registration_wait": (c_int, _P, c_uint64),
    "pawl_registration_pause": (None, _P),
    "pawl_registration_resume": (None, _P),
    "pawl_registration_close": (None, _P),
    "pawl_members": (c_int, _P, c_char_p, _P, _P),
    "pawl_members_next": (c_int, _P, c_char_p, _P, _P, _P),
    "pawl_queue_put": (c_int, _P, c_char_p, *_BYTES, _P, _P),
    "pawl_queue_take": (c_int, _P, c_char_p, _P, _P),
    "pawl_queue_finish": (c_int, _P, _P, _P, _P),
    "pawl_queue_release": (c_int, _P, _P, _P),
    "pawl_queue_move": (c_int, _P, _P, c_char_p, _P),
    "pawl_queue_holding": (c_int, _P, _P),
    "pawl_queue_claim": (c_int, _P, c_char_p, *_CALL),
    "pawl_queue_claimed": (_P, _P),
    "pawl_queue_line_up": (c_int, _P, c_char_p, _P, _P, _P),
    "pawl_transaction_settle": (c_int, _P, _P, c_int, c_char_p),
    "pawl_transaction_put": (c_int, _P, c_char_p, *_BYTES),
    "pawl_queue_list": (c_int, _P, c_char_p, _P, _P),
    "pawl_queue_page_free": (None, _P),
    "pawl_item_free": (None, _P),
    "pawl_wait": (c_int, _P, c_char_p, c_int, c_uint64, _P, _P),
    "pawl_once_begin": (c_int, _P, c_char_p, c_char_p, c_uint64, _P, _P),
    "pawl_once_end": (c_int, _P, _P, c_uint32, _P),
    "pawl_once_find": (c_int, _P, c_char_p, c_char_p, _P, _P),
    "pawl_run_free": (None, _P),
    "pawl_runs": (c_int, _P, c_char_p, _P, _P),
    "pawl_run_list_free": (None, _P),
}


def _load(kind: type[ctypes.CDLL]) -> ctypes.CDLL:
    try:
        library = kind(os.environ.get("PAWL_LIBRARY") or "libpawl.so.1")
        for name, (result, *parameters) in SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"pawl needs the C library libpawl, which could not be loaded: {error}\n"
            "Install the Debian package libpawl1, which tools/package builds in Pawl's source; or "
            "build the source with cmake, then run `cmake --install` and `ldconfig`; or set "
            "PAWL_LIBRARY to the path of libpawl.so.1."
        ) from None
    return library


lib = _load(ctypes.CDLL)
# Keeps the interpreter's lock during a call, so that no callback can begin after Python has ended.
lib_under_gil = _load(ctypes.PyDLL)

LIBRARY_VERSION: str = lib.pawl_version().decode()
