"""Operating a cell. These calls need no session, so they can ask a cell that has no master."""

from __future__ import annotations

import io
from typing import IO, Any

from ._arguments import integer, number, text
from ._held import Held
from ._library import Constant, lib
from ._reports import CellStatus, Replica, Verification
from ._values import read_array, read_contents, read_struct
from ._errors import wrong_type

TIMEOUT_S = 10


def _read_replicas(cell: Any) -> list[Replica]:
    return [read_struct(Replica, each) for each in read_array(cell.replicas, cell.count)]


def _read_status(result: Any) -> CellStatus:
    cell = result.cell.contents
    return read_struct(
        CellStatus,
        cell,
        replicas=_read_replicas(cell),
        root_readable=bool(cell.root_openness & Constant.READ),
        root_writable=bool(cell.root_openness & Constant.WRITE),
    )


class Cell(Held):
    """The cell's replicas. A change that has been sent when its timeout passes raises
    OutcomeUnknown, and is safe to ask for again."""

    _noun = "cell"

    async def status(self, *, timeout: float | None = TIMEOUT_S) -> CellStatus:
        """Asks every replica, and needs no majority. NotSent if none answers."""
        arguments = (self._client.pointer,)
        return await self._client.call(lib.pawl_cell_status, arguments, _read_status, timeout)

    async def verify(self, *, timeout: float | None = TIMEOUT_S) -> Verification:
        """Has every replica compute a checksum of its state at one revision."""

        def read(result: Any) -> Verification:
            replicas = _read_replicas(result.cell.contents)
            return Verification(
                agrees=bool(result.succeeded), slot=result.position, replicas=replicas
            )

        return await self._client.call(lib.pawl_cell_verify, (self._client.pointer,), read, timeout)

    async def add(
        self, address: str, *, replaces: int | None = None, timeout: float | None = TIMEOUT_S
    ) -> int:
        """Admits a replica at HOST:PORT, and returns its number. It makes no data folder and no
        certificate, as `pawl cell add` does."""
        arguments = self._client.pointer, text("address", address), number("replaces", replaces, 32)
        return await self._client.call(
            lib.pawl_cell_add, arguments, lambda result: int(result.position), timeout
        )

    async def remove(self, replica: int, *, timeout: float | None = TIMEOUT_S) -> None:
        """Unsafe if the cell might not survive it."""
        arguments = self._client.pointer, integer("replica", replica, 1, 2**32 - 1)
        await self._client.call(lib.pawl_cell_remove, arguments, id, timeout)

    async def handover(
        self, replica: int | None = None, *, timeout: float | None = TIMEOUT_S
    ) -> None:
        """Has the master give way to that replica, or to any."""
        arguments = self._client.pointer, number("replica", replica, 32)
        await self._client.call(lib.pawl_cell_handover, arguments, id, timeout)

    async def backup(self, file: IO[bytes], *, timeout: float | None = TIMEOUT_S) -> int:
        """Writes a backup to a binary file, and returns its revision. The timeout is for each part.
        After a failure, such as NotSent when the master is lost, what was written is no backup."""
        if not hasattr(file, "write") or isinstance(file, io.TextIOBase):
            raise wrong_type("file", 'a binary file, as from open(name, "wb")', file)

        def read(result: Any) -> tuple[bytes, int, int | None]:
            return read_contents(result), result.revision, result.position if result.more else None

        revisions: list[int] = []
        part: int | None = 0
        while part is not None:
            arguments = self._client.pointer, part
            data, revision, part = await self._client.call(
                lib.pawl_cell_backup, arguments, read, timeout
            )
            revisions.append(revision)
            while data:  # An unbuffered file may take only some of it.
                written = file.write(data)
                data = b"" if written is None else data[written:]
        return revisions[0]

    async def close(self) -> None:
        await self._close()

    async def _open(self) -> None:
        self._client.locked(self._client.start)

    def _let_go(self) -> None:
        self._client.begin_closing()

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._client.wait_until_closed(blocking, timeout)
