"""A loopback proxy that can cut a process off as a broken network does: in silence.

Nothing is closed or lost. Bytes, closes and new connections are held back until the cut heals.
"""

import asyncio
import contextlib
import os
import socket
import struct
import threading

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1


def _socket_name(source, destination):
    """How /proc/PID/fd shows the socket at the source's end; see sock_diag(7). Searching
    /proc/net/tcp for it would stall the proxy for long enough to depose a master."""
    request = struct.pack("=BB2xi", socket.AF_INET, socket.IPPROTO_TCP, -1)
    request += struct.pack("!HH", source[1], destination[1])
    request += struct.pack("=16s16s", socket.inet_aton(source[0]), socket.inet_aton(destination[0]))
    request += struct.pack("=Iq", 0, -1)  # Any interface, any cookie.
    header = struct.pack("=IHH8x", 16 + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(4096)
    if struct.unpack_from("=H", answer, 4)[0] != SOCK_DIAG_BY_FAMILY:
        return None
    return "socket:[%d]" % struct.unpack_from("=I", answer, 16 + 68)


def _open_files(pid):
    names = set()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                names.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return names


class Proxy:
    def __init__(self):
        self._servers = []
        self._links = {}  # (source, destination) -> an event that is set while bytes may pass
        self._cuts = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def forward(self, address, target):
        """Listens at `address` for `target`. Both are (host, port)."""
        serve = asyncio.start_server(lambda *ends: self._serve(*ends, target), *address)
        self._servers.append(self._call(serve))

    def cut(self, pid, addresses=None):
        """Silences the connections that a process has made or will make to these addresses, or to
        all of the proxy's."""
        self._call(self._set_cuts(self._cuts + [(pid, addresses)]))

    def heal(self):
        self._call(self._set_cuts([]))

    def close(self):
        self._call(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _is_cut(self, link):
        return any(
            _socket_name(*link) in _open_files(pid)
            for pid, addresses in self._cuts
            if addresses is None or link[1] in addresses
        )

    async def _set_cuts(self, cuts):
        self._cuts = cuts
        for link, passing in self._links.items():
            if self._is_cut(link):
                passing.clear()
            elif not cuts:
                passing.set()

    async def _serve(self, reader, writer, target):
        link = (writer.get_extra_info("peername"), writer.get_extra_info("sockname"))
        passing = self._links[link] = asyncio.Event()
        if not self._is_cut(link):
            passing.set()
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            await passing.wait()
            far_reader, far_writer = await asyncio.open_connection(*target)
            await asyncio.gather(
                self._pump(reader, far_writer, passing), self._pump(far_reader, writer, passing)
            )
        self._links.pop(link, None)

    @staticmethod
    async def _pump(reader, writer, passing):
        with contextlib.closing(writer):
            with contextlib.suppress(OSError):
                while data := await reader.read(1 << 16):
                    await passing.wait()
                    writer.write(data)
                    await writer.drain()
            await passing.wait()

    async def _shut_down(self):
        for server in self._servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
