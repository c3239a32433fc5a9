"""The conditions and operations of a transaction."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ._arguments import Value, contents, number, text
from ._library import Constant, lib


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
    _flags: int = 0
    _lifetime: int = 0

    @staticmethod
    def create(
        path: str,
        value: Value = b"",
        *,
        directory: bool = False,
        parents: bool = False,
        sequential: bool = False,
        with_session: bool = False,
    ) -> Do:
        flags = directory * Constant.DIRECTORY | parents * Constant.PARENTS
        flags |= sequential * Constant.SEQUENTIAL
        lifetime = with_session * Constant.WITH_SESSION
        return Do(Constant.DO_CREATE, text("path", path), contents(value), flags, lifetime)

    @staticmethod
    def set(path: str, value: Value, *, parents: bool = False) -> Do:
        flags = Constant.CREATE | parents * Constant.PARENTS
        return Do(Constant.DO_SET, text("path", path), contents(value), flags)

    @staticmethod
    def delete(path: str) -> Do:
        return Do(Constant.DO_DELETE, text("path", path))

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
                add(
                    made,
                    step._type,
                    step._path,
                    *step._contents,
                    step._flags,
                    step._lifetime,
                )
        yield made
    finally:
        lib.pawl_transaction_free(made)
