"""The conditions and operations of a transaction."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._arguments import (
    Value,
    acl_list_options,
    check,
    contents,
    flags,
    generation_guard,
    integer,
    long_milliseconds,
    sized,
    switch,
    text,
)
from ._library import Constant, lib, pawl_options
from ._values import Allow, Lifetime, Outcome, read_nodes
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
        wanted = integer("revision", revision, 1, 2**64 - 1)
        return If(Constant.IF_REVISION, text("path", path), wanted)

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
    _is_put: bool = False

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
        with_session = switch("with_session", with_session)
        container = switch("container", container)
        if with_session + container + (ttl is not None) > 1:
            raise Invalid("a node has one lifetime: give one of with_session, container and ttl")
        chosen = flags(
            directory=(directory, Constant.DIRECTORY),
            parents=(parents, Constant.PARENTS),
            sequential=(sequential, Constant.SEQUENTIAL),
            ten_digits=(ten_digits, Constant.TEN_DIGITS),
            null=(null, Constant.NULL_CONTENTS),
            with_stat=(with_stat, Constant.WITH_STAT),
        )
        lifetime = with_session * Lifetime.WITH_SESSION | container * Lifetime.CONTAINER
        options = {"flags": chosen, "ttl_ms": long_milliseconds("ttl", ttl)}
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
        chosen = flags(
            parents=(parents, Constant.PARENTS),
            null=(null, Constant.NULL_CONTENTS),
            with_stat=(with_stat, Constant.WITH_STAT),
        )
        options = generation_guard(if_generation, Constant.CREATE | chosen)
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
        options = generation_guard(if_generation, flags(with_stat=(with_stat, Constant.WITH_STAT)))
        options |= acl_list_options(acl_list)
        return Do(Constant.DO_SET_ACL_LIST, text("path", path), _options=options)

    @staticmethod
    def get(path: str) -> Do:
        return Do(Constant.DO_GET, text("path", path))

    @staticmethod
    def restrict(path: str) -> Do:
        """Nodes that the branch goes on to create give nobody a right that this node does not. It
        is for copies of protected data."""
        return Do(Constant.DO_RESTRICT, text("path", path))

    @staticmethod
    def queue_put(directory: str, value: Value) -> Do:
        """Adds an item to a queue, however long that is. It is for `then` alone, and counts as two
        operations."""
        return Do(Constant.DO_CREATE, text("directory", directory), contents(value), _is_put=True)


def read_outcome(then: list[Do], otherwise: list[Do], result: Any) -> Outcome:
    nodes, kept = iter(read_nodes(result)), []
    for step, node in zip(then if result.succeeded else otherwise, nodes):
        kept.append(None if step._type == Constant.DO_GET and not node.stat.instance else node)
        if step._is_put:
            next(nodes)
    failed = None if result.succeeded else result.position
    return Outcome(revision=result.revision, failed_condition=failed, nodes=kept)


@contextlib.contextmanager
def build(when: list[If], then: list[Do], otherwise: list[Do]) -> Iterator[int]:
    if any(step._is_put for step in otherwise):
        raise Invalid("Do.queue_put is for `then`, not for `otherwise`")
    made = lib.pawl_transaction_create()
    try:
        for test in when:
            lib.pawl_transaction_if(
                made, test._type, test._subject, test._revision, *test._contents
            )
        branches = (lib.pawl_transaction_then, then), (
            lib.pawl_transaction_else,
            otherwise,
        )
        for add, branch in branches:
            for step in branch:
                if step._is_put:
                    check(lib.pawl_transaction_put(made, step._path, *step._contents))
                    continue
                add(made, step._type, step._path, *step._contents, 0, step._lifetime)
                lib.pawl_transaction_with(made, sized(pawl_options, **step._options))
        yield made
    finally:
        lib.pawl_transaction_free(made)
