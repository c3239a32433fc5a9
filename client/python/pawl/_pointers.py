"""Pointers to libpawl's objects, which are closed or freed exactly once, whatever is raised."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any


class Pointer(c_void_p):
    closing = False
    __hash__ = object.__hash__

    def consume(self, close: Callable[..., object], *arguments: object) -> None:
        """Unless it is NULL, makes it so and passes what it was to the C function `close`."""
        # No signal handler or other thread runs between a store and a C call that follows it. They
        # share a line because a debugger can raise between two.
        try:
            # fmt: off
            was, self.value = self.value, None; was and close(was, *arguments)  # noqa: E702
            # fmt: on
        except ctypes.ArgumentError:  # At the recursion limit, say. `close` has not run.
            self.value = was
            raise


class Made(c_void_p):
    """A struct that libpawl made, which is freed with this object."""

    # A `__del__` written in Python could swallow a KeyboardInterrupt, and print it.
    __slots__ = ("__del__",)

    def __init__(self, free: Callable[[c_void_p], None]) -> None:
        super().__init__()
        self.__del__ = functools.partial(free, c_void_p.from_address(ctypes.addressof(self)))

    def read(self, kind: type[ctypes.Structure]) -> Any:
        return kind.from_address(self.value or 0)
