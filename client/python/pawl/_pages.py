"""Lists that come a page at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._client import Client
from ._library import Constant
from ._values import Listing, read_nodes, read_stat
from ._waiting import Deadline, check_needs_answer
from ._errors import NotDirectory


async def read_pages(
    client: Client,
    function: Any,
    arguments: tuple[object, ...],
    read: Callable[[Any], object],
    deadline: Deadline,
    **options: Any,
) -> None:
    """Gives each page to `read`. If there is an option `revision`, all are read at one revision: it
    or, for zero, the first page's."""
    check_needs_answer(deadline.timeout)

    def read_page(page: Any) -> bool:
        read(page)
        options["after"] = bytes(page.next)
        if "revision" in options:
            options["revision"] = page.revision
        return bool(page.more)

    while await client.call(function, arguments, read_page, deadline.for_call(), **options):
        pass


async def list_children(
    client: Client,
    function: Any,
    stat_function: Any,
    arguments: tuple[object, ...],
    flags: int,
    revision: int,
    timeout: float | None,
) -> Listing:
    """A file that has had children lists as empty."""
    listing, deadline = Listing(), Deadline(timeout)

    def read(page: Any) -> None:
        listing.extend(read_nodes(page))
        listing.cell_revision = page.revision
        if flags & Constant.WITH_STAT:
            listing.stat = read_stat(page.stat.contents)

    try:
        await read_pages(
            client, function, arguments, read, deadline, flags=flags, revision=revision
        )
    except NotDirectory:
        if flags & Constant.WITH_STAT or not await client.call(
            stat_function,
            arguments,
            lambda result: int(result.stat.contents.children_created),
            deadline.for_call(),
            revision=revision,
        ):
            raise
        wider = flags | Constant.WITH_STAT
        await read_pages(
            client, function, arguments, read, deadline, flags=wider, revision=revision
        )
    return listing
