"""The things that a session can read together, at one revision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._arguments import text
from ._library import Constant, lib, pawl_query
from ._values import Allow, Node, Right, read_array, read_contents, read_stat, read_text
from ._errors import from_status, wrong_type


@dataclass(frozen=True)
class Ask:
    """One thing to read. Make one with the functions below, each of which names its answer."""

    _type: int
    _path: str

    def __post_init__(self) -> None:
        text("path", self._path)

    @staticmethod
    def get(path: str) -> Ask:
        """A Node."""
        return Ask(Constant.DO_GET, path)

    @staticmethod
    def stat(path: str) -> Ask:
        """A Stat."""
        return Ask(Constant.DO_STAT, path)

    @staticmethod
    def names(path: str) -> Ask:
        """A list of its children's names, in order."""
        return Ask(Constant.DO_LIST_NAMES, path)

    @staticmethod
    def acl_list(path: str) -> Ask:
        """A list of Allow."""
        return Ask(Constant.DO_GET_ACL_LIST, path)

    @staticmethod
    def count(path: str) -> Ask:
        """The number of nodes beneath it."""
        return Ask(Constant.DO_COUNT, path)

    @staticmethod
    def owned(path: str) -> Ask:
        """A list of the paths, at or beneath it, that go with this session."""
        return Ask(Constant.DO_LIST_OWNED, path)


class Answers(list[Any]):
    """One for each Ask. That for a node which is absent or denied is its exception, not raised."""

    cell_revision: int = 0
    """The revision that all were read at."""


def query_array(asks: Sequence[Ask]) -> tuple[object, int]:
    for ask in asks:
        if not isinstance(ask, Ask):
            raise wrong_type("each of asks", 'from pawl.Ask, such as Ask.get("/a")', ask)
    queries = [pawl_query(text("path", ask._path), ask._type) for ask in asks]
    return (pawl_query * len(queries))(*queries), len(queries)


def _read_answer(ask: Ask, node: Any, revision: int) -> object:
    if node.status != Constant.OK:
        cause = lib.pawl_status_description(node.status)
        return from_status(node.status, text("path", ask._path) + b": " + cause)
    if ask._type == Constant.DO_GET:
        value, stat = read_contents(node), read_stat(node.stat)
        return Node(path=ask._path, value=value, stat=stat, cell_revision=revision)
    if ask._type == Constant.DO_STAT:
        return read_stat(node.stat)
    if ask._type == Constant.DO_COUNT:
        return node.descendants
    if ask._type == Constant.DO_GET_ACL_LIST:
        entries = (node.acl_list[place] for place in range(node.acl_list_count))
        return [
            Allow(read_text(each.scheme), read_text(each.id), Right(each.rights))
            for each in entries
        ]
    return read_text(read_contents(node)).split("\n")[:-1]


def read_answers(asks: Sequence[Ask], result: Any) -> Answers:
    nodes = read_array(result.nodes, result.count)
    answers = Answers(_read_answer(ask, node, result.revision) for ask, node in zip(asks, nodes))
    answers.cell_revision = result.revision
    return answers
