"""Turns arguments into C's. ctypes would wrap a number that is too large and cut a string at a NUL,
and libpawl reads zero as "not given": each of those could drop a guard in silence."""

import ctypes
import math
import operator
from collections.abc import Iterable
from typing import Any

from ._library import Constant, lib, pawl_acl_entry
from ._values import Allow, Right
from ._errors import BadAclList, Invalid, from_status

Value = bytes | bytearray | memoryview | str


def text(what: str, given: str) -> bytes:
    if not isinstance(given, str):
        raise TypeError(f"{what} must be str, not {type(given).__name__}")
    if "\0" in given:
        raise Invalid(f"{what} must not contain a NUL: {given!r:.200}")
    return given.encode(errors="surrogateescape")


def contents(value: Value) -> tuple[bytes, int]:
    data = value.encode() if isinstance(value, str) else bytes(memoryview(value))
    return data, len(data)


def number(what: str, given: int | None, bits: int = 64) -> int:
    if given is None:
        return 0
    if not 0 < operator.index(given) < 2**bits:
        raise Invalid(f"{what} must be from 1 to {2**bits - 1}, not {given}")
    return given


def milliseconds(what: str, seconds: float | None) -> int:
    if seconds is None:
        return 0
    if not 0 <= seconds < 2**32 / 1000 - 1:
        raise Invalid(f"{what} must be from 0 to 4,000,000 seconds, not {seconds}")
    return math.ceil(seconds * 1000)


def lock_delay_ms(seconds: float | None) -> int:
    return Constant.NO_LOCK_DELAY if seconds == 0 else milliseconds("lock_delay", seconds)


def guards(if_revision: int | None, sequencer: str | None) -> dict[str, int | bytes | None]:
    if sequencer == "":
        raise Invalid("sequencer is empty; pass a lock's, or None for no guard")
    return {
        "if_revision": number("if_revision", if_revision),
        "sequencer": None if sequencer is None else text("sequencer", sequencer),
    }


def generation_guard(generation: int | None, flags: int = 0) -> dict[str, Any]:
    """Zero is a generation too, so the flag says whether there is a guard."""
    if generation is None:
        return {"flags": flags}
    if not 0 <= operator.index(generation) < 2**64:
        raise Invalid(f"if_generation must be from 0 to {2**64 - 1}, not {generation}")
    return {"flags": flags | Constant.IF_GENERATION, "generation": generation}


def ttl_ms(seconds: float | None) -> int:
    if seconds is None:
        return 0
    if not 0 < seconds <= (2**40 - 1) / 1000:
        raise Invalid(f"ttl must be above 0 and at most 34 years, not {seconds} seconds")
    return math.ceil(seconds * 1000)


def acl_list_options(entries: Iterable[Allow]) -> dict[str, Any]:
    made = []
    for entry in entries:
        if not isinstance(entry, Allow):
            raise TypeError(f"an ACL list's entry must be a pawl.Allow, not {type(entry).__name__}")
        if not 0 <= entry.rights <= Right.ALL:
            raise BadAclList(f"rights must come from pawl.Right, not {entry.rights}")
        made.append(
            pawl_acl_entry(text("scheme", entry.scheme), text("id", entry.id), entry.rights)
        )
    if not made:
        raise BadAclList("the ACL list is empty: give it an entry")
    return {"acl_list": (pawl_acl_entry * len(made))(*made), "acl_list_count": len(made)}


def sized(kind: type[ctypes.Structure], **fields: object) -> object:
    """A pointer to one of the option structs."""
    return ctypes.byref(kind(size=ctypes.sizeof(kind), **fields))


def check(status: int) -> None:
    """Raises the failure of this thread's last call."""
    if status != 0:
        raise from_status(status, lib.pawl_message())
