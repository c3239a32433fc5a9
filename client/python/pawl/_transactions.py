"""The conditions and operations of a transaction."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._arguments import (
    Value,
    acl_list_options,
    contents,
    generation_guard,
    number,
    sized,
    text,
    ttl_ms,
)
from ._library import Constant, lib, pawl_options
from ._values import Allow, Lifetime
from ._errors import Invalid


@dataclass(frozen=True)
class If:
    """A condition. Make one with the functions below."""

    _type: int
    _subject: bytes
    _revision: int = 0
    _contents: tuple[bytes, int] = (b"", 0)

    @staticmethod
    def exists(path: str) -> If:
        return If(Constant.IF_EXISTS, text("path", path))

    @staticmethod
    def absent(path: str) -> If:
        return If(Constant.IF_ABSENT, text("path", path))

    @staticmethod
    def revision(path: str, revision: int) -> If:
        return If(Constant.IF_REVISION, text("path", path), number("revision", revision))

    @staticmethod
    def value(path: str, value: Value) -> If:
        return If(Constant.IF_CONTENTS, text("path", path), 0, contents(value))

    @staticmethod
    def sequencer(sequencer: str) -> If:
        """That grant still stands."""
        return If(Constant.IF_SEQUENCER, text("sequencer", sequencer))


@dataclass(frozen=True)
class Do:
    """An operation. Make one with the functions below, which act as a session's methods do."""

    _type: int
    _path: bytes
    _contents: tuple[bytes, int] = (b"", 0)
    _lifetime: int = 0
    _options: dict[str, Any] = field(default_factory=dict, hash=False)

    @staticmethod
    def create(
        path: str,
        value: Value = b"",
        *,
        directory: bool = False,
        parents: bool = False,
        sequential: bool = False,
        ten_digits: bool = False,
        with_session: bool = False,
        container: bool = False,
        ttl: float | None = None,
        acl_list: Iterable[Allow] | None = None,
        null: bool = False,
        with_stat: bool = False,
    ) -> Do:
        if with_session + container + (ttl is not None) > 1:
            raise Invalid("a node has one lifetime: give one of with_session, container and ttl")
        flags = directory * Constant.DIRECTORY | parents * Constant.PARENTS
        flags |= sequential * Constant.SEQUENTIAL | ten_digits * Constant.TEN_DIGITS
        flags |= null * Constant.NULL_CONTENTS | with_stat * Constant.WITH_STAT
        lifetime = with_session * Lifetime.WITH_SESSION | container * Lifetime.CONTAINER
        options = {"flags": flags, "ttl_ms": ttl_ms(ttl)}
        if acl_list is not None:
            options |= acl_list_options(acl_list)
        return Do(Constant.DO_CREATE, text("path", path), contents(value), lifetime, options)

    @staticmethod
    def set(
        path: str,
        value: Value,
        *,
        parents: bool = False,
        if_generation: int | None = None,
        null: bool = False,
        with_stat: bool = False,
    ) -> Do:
        flags = Constant.CREATE | parents * Constant.PARENTS
        flags |= null * Constant.NULL_CONTENTS | with_stat * Constant.WITH_STAT
        options = generation_guard(if_generation, flags)
        return Do(Constant.DO_SET, text("path", path), contents(value), _options=options)

    @staticmethod
    def delete(path: str, *, if_generation: int | None = None) -> Do:
        return Do(Constant.DO_DELETE, text("path", path), _options=generation_guard(if_generation))

    @staticmethod
    def check(path: str, *, if_generation: int | None = None) -> Do:
        """Fails the transaction unless the node exists, and is at that generation, after the
        operations before this one."""
        return Do(Constant.DO_CHECK, text("path", path), _options=generation_guard(if_generation))

    @staticmethod
    def set_acl_list(
        path: str,
        acl_list: Iterable[Allow],
        *,
        if_generation: int | None = None,
        with_stat: bool = False,
    ) -> Do:
        options = generation_guard(if_generation, with_stat * Constant.WITH_STAT)
        options |= acl_list_options(acl_list)
        return Do(Constant.DO_SET_ACL_LIST, text("path", path), _options=options)

    @staticmethod
    def get(path: str) -> Do:
        return Do(Constant.DO_GET, text("path", path))


@contextlib.contextmanager
def build(when: Iterable[If], then: Iterable[Do], otherwise: Iterable[Do]) -> Iterator[int]:
    made = lib.pawl_transaction_create()
    try:
        for test in when:
            if not isinstance(test, If):
                raise TypeError(f"a condition must come from pawl.If, not {test!r:.100}")
            lib.pawl_transaction_if(
                made, test._type, test._subject, test._revision, *test._contents
            )
        branches = (lib.pawl_transaction_then, then), (
            lib.pawl_transaction_else,
            otherwise,
        )
        for add, branch in branches:
            for step in branch:
                if not isinstance(step, Do):
                    raise TypeError(f"an operation must come from pawl.Do, not {step!r:.100}")
                add(made, step._type, step._path, *step._contents, 0, step._lifetime)
                lib.pawl_transaction_with(made, sized(pawl_options, **step._options))
        yield made
    finally:
        lib.pawl_transaction_free(made)
