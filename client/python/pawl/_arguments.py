"""Turns arguments into C's. ctypes would wrap a number that is too large and cut a string at a NUL,
and libpawl reads zero as "not given": each of those could drop a guard in silence. Every function
takes the argument's name, so that a refusal can give it."""

import ctypes
import decimal
import inspect
import math
import numbers
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ._library import Constant, lib, pawl_acl_entry
from ._values import Allow
from ._errors import BadAclList, Invalid, WrongType, from_status, wrong_type

T = TypeVar("T")

Value = bytes | bytearray | memoryview | str


def text(what: str, given: str) -> bytes:
    if not isinstance(given, str):
        raise wrong_type(what, "a str", given)
    if "\0" in given:
        raise Invalid(f"{what} must not contain a NUL: {given!r:.200}")
    try:
        return given.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Invalid(f"{what} has a lone surrogate, so it is not text: {given!r:.200}") from None


def optional_text(what: str, given: str | None) -> bytes | None:
    """An empty one is refused, since libpawl would take it for none."""
    if given == "":
        raise Invalid(f"{what} is empty: give one, or None")
    return None if given is None else text(what, given)


def contents(value: Value, what: str = "value") -> tuple[bytes, int]:
    """A refusal never quotes the value, which may be a secret."""
    try:
        data = value.encode() if isinstance(value, str) else bytes(memoryview(value))
    except TypeError:
        raise WrongType(
            f"{what} must be bytes or a str, not {type(value).__name__}: "
            "encode it first, as with str() or json.dumps()"
        ) from None
    except UnicodeEncodeError:
        raise Invalid(f"{what} has a lone surrogate, so it is not text: give bytes") from None
    return data, len(data)


def contents_options(value: Value) -> dict[str, Any]:
    data, size = contents(value)
    # Cast from a c_char_p, the pointer keeps the bytes alive.
    return {"contents": ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p), "contents_size": size}


def integer(what: str, given: int, least: int, most: int) -> int:
    try:
        whole = operator.index(given)
    except TypeError:
        raise wrong_type(what, "an int", given) from None
    if not least <= whole <= most:
        raise Invalid(f"{what} must be from {least} to {most}, not {given}")
    return whole


def number(what: str, given: int | None, bits: int = 64) -> int:
    """Zero for None."""
    return 0 if given is None else integer(what, given, 1, 2**bits - 1)


def switch(what: str, given: bool) -> bool:
    """Refuses "false" and the like, which are true to Python."""
    if given is not None and not (isinstance(given, numbers.Integral) and given in (0, 1)):
        raise wrong_type(what, "True or False", given)
    return bool(given)


def flags(**switches: tuple[bool, int]) -> int:
    """The sum of the flags whose switches are on: flags(parents=(parents, Constant.PARENTS))."""
    return sum(flag for what, (given, flag) in switches.items() if switch(what, given))


def seconds(what: str, given: float) -> float:
    if not isinstance(given, (numbers.Real, decimal.Decimal)):
        raise wrong_type(what, "a number of seconds, such as 3 or 0.5", given)
    try:
        return float(given)
    except OverflowError:
        return math.inf


def milliseconds(what: str, given: float | None) -> int:
    if given is None:
        return 0
    if not 0 <= (time := seconds(what, given)) < 2**32 / 1000 - 1:
        raise Invalid(f"{what} must be from 0 to 4,000,000 seconds, not {given}")
    return math.ceil(time * 1000)


def long_milliseconds(what: str, given: float | None) -> int:
    if given is None:
        return 0
    if not 0 < (time := seconds(what, given)) <= (2**40 - 1) / 1000:
        raise Invalid(f"{what} must be above 0 and at most 34 years, not {given} seconds")
    return math.ceil(time * 1000)


def lock_delay_ms(given: float | None) -> int:
    return Constant.NO_LOCK_DELAY if given == 0 else milliseconds("lock_delay", given)


def lock_mode(shared: bool, limit: int | None) -> dict[str, Any]:
    is_shared = switch("shared", shared) or limit is not None
    return {"mode": Constant.SHARED * is_shared, "limit": number("limit", limit, 32)}


def each_of(what: str, given: Iterable[T], kind: type[T]) -> list[T]:
    wanted = f"a list of pawl.{kind.__name__}"
    try:
        iterator = iter(given)
    except TypeError:
        raise WrongType(f"{what} must be {wanted}, not {type(given).__name__}") from None
    listed = list(iterator)
    for each in listed:
        if not isinstance(each, kind):
            raise WrongType(f"{what} must be {wanted}, not of {type(each).__name__}")
    return listed


def mapping(what: str, given: Mapping[str, T], holds: str) -> Mapping[str, T]:
    if not isinstance(given, Mapping):
        raise WrongType(f"{what} must be a dict from names to {holds}, not {type(given).__name__}")
    return given


def callback(what: str, given: object) -> None:
    if given is not None and not callable(given):
        raise wrong_type(what, "a function", given)
    if inspect.iscoroutinefunction(given):
        raise WrongType(f"{what} must be a plain function, since nothing would await a coroutine")


def guards(if_revision: int | None, sequencer: str | None) -> dict[str, Any]:
    if sequencer == "":
        raise Invalid("sequencer is empty; pass a lock's, or None for no guard")
    return {
        "if_revision": number("if_revision", if_revision),
        "sequencer": optional_text("sequencer", sequencer),
    }


def generation_guard(generation: int | None, other_flags: int = 0) -> dict[str, Any]:
    """Zero is a generation too, so the flag says whether there is a guard."""
    if generation is None:
        return {"flags": other_flags}
    return {
        "flags": other_flags | Constant.IF_GENERATION,
        "generation": integer("if_generation", generation, 0, 2**64 - 1),
    }


def acl_list_options(entries: Iterable[Allow]) -> dict[str, Any]:
    made = [
        pawl_acl_entry(text("scheme", entry.scheme), text("id", entry.id), entry.rights)
        for entry in each_of("acl_list", entries, Allow)
    ]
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


def check_started(status: int) -> None:
    """The same, for a pipelined call."""
    if status != Constant.PENDING:
        check(status)
