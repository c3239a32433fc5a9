"""A member's place in a group."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import byref

from ._arguments import Value, check, contents, sized, text
from ._client import Client, Helper
from ._held import Held
from ._host import refuse_green_threads
from ._library import Constant, lib, pawl_session_options
from ._waiting import Deadline, Latch
from ._errors import Closed, InDoubt, TimedOut

# libpawl's wait for a registration cannot be interrupted, so it is only asked, this often.
CHECK_S = 0.02


class Registration(Held):
    """Keeps a value listed in a group, through any outage, until it is closed."""

    _noun = "registration"

    def __init__(self, client: Client, directory: str, value: Value, timeout: float | None) -> None:
        super().__init__(client)
        self._directory, self._value, self._timeout = directory, value, timeout
        self._helper: Helper | None = None

    def pause(self) -> None:
        """Takes the value off the list, as while a health check fails. It does not wait."""
        self._tell(lib.pawl_registration_pause)

    def resume(self) -> None:
        """Lists it again. It does not wait."""
        self._tell(lib.pawl_registration_resume)

    async def close(self) -> None:
        await self._close()

    def _is_listed(self) -> bool:
        """Starts it too, but not for a session that is in doubt or over."""
        client = self._client
        try:
            client.check()
        except InDoubt:
            return False
        if self._helper is None:
            arguments = (client.pointer, text("directory", self._directory), *contents(self._value))
            settings = sized(pawl_session_options, **client.settings)
            self._helper = Helper(client, lib.pawl_registration_close)
            check(lib.pawl_register(*arguments, settings, byref(self._helper.pointer)))
        status = lib.pawl_registration_wait(self._helper.pointer, 0)
        if status == Constant.PENDING:
            return False
        check(status)
        return True

    async def _open(self) -> None:
        refuse_green_threads()
        deadline = Deadline(self._timeout)
        while not self._client.locked(self._is_listed):
            if deadline.left() == 0:
                raise TimedOut(f"gave up waiting to be listed in {self._directory}")
            await Latch().wait(self._client.blocking, CHECK_S)

    def _tell(self, function: Callable[..., object]) -> None:
        self._client.locked(lambda: function(self._open_helper().pointer))

    def _open_helper(self) -> Helper:
        if self._helper is None or not self._helper.is_open:
            raise Closed(f"the registration in {self._directory} was closed: register again")
        return self._helper

    def _check_open(self) -> None:
        self._client.locked(self._open_helper)

    def _let_go(self) -> None:
        if self._helper is not None:
            self._helper.stop()

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        if self._helper is not None:
            await self._helper.closed.wait(blocking, timeout)
