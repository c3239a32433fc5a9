"""Requests as a test spells them, with any certificate and whether or not they keep the rules."""

import enum
import os
import socket
import ssl

import msgpack

from .cell import host_and_port
from .waiting import PATIENCE_S

READ, WRITE, CHANGE_ACL, CREATE, DIRECTORY = 1, 2, 4, 1 << 5, 1 << 7
TRY, PUBLISH, RECURSIVE, WITH_CONTENTS = 1 << 10, 1 << 12, 1 << 14, 1 << 15
DO_SET, DO_GET = 1, 3

READS = (
    "get stat list get_acl check leader locks sessions quotas watch unwatch read audit whoami "
    "renew claim"
).split()
CHANGES = (
    "close_session open close create set delete acquire release set_sequencer set_acl transact "
    "evict set_quota revoke edit_acls withdraw identify set_counters begin end lock unlock"
).split()


class Status(enum.IntEnum):
    DENIED = 16
    OVER_LIMIT = 17
    INVALID = 18


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.status, self.message = error[:2]


def tls_context(cell, stem):
    """For the files STEM.crt and STEM.key; with None, for no certificate."""
    context = ssl.create_default_context(cafile=cell.folder / "ca.crt")
    context.check_hostname = False
    if stem:
        context.load_cert_chain(f"{stem}.crt", f"{stem}.key")
    return context


class Connection:
    """Raises OSError once the replica has closed it."""

    def __init__(self, address, context):
        plain = socket.create_connection(host_and_port(address), PATIENCE_S)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = context.wrap_socket(plain)
        self._input = msgpack.Unpacker()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(map(msgpack.packb, messages)))

    def receive(self):
        while (message := next(self._input, None)) is None:
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionError("the replica closed the connection")
            self._input.feed(data)
        return message

    def result(self):
        """Of the next response. Notices are skipped."""
        while (message := self.receive())[0] != 1:
            continue
        if message[2]:
            raise Refused(message[2])
        return message[3]

    def call(self, method, *parameters):
        self.send([0, 1, method, parameters])
        return self.result()

    def hello(self):
        self.epoch = self.call("hello", 1)[0][5]
        return self

    def read_to_the_end(self):
        """Waits for the replica to close it, and returns the messages that came first."""
        messages = []
        while True:
            try:
                messages.append(self.receive())
            except (ConnectionError, ssl.SSLError):
                return messages


class Session:
    """Has the longest lease, and never renews it."""

    def __init__(self, connection, asked=False):
        if not asked:
            self.ask(connection)
        self.connection = connection
        self.epoch = connection.epoch
        self.id = connection.result()[0]
        self.number = 0

    @staticmethod
    def ask(connection):
        connection.send([0, 1, "create_session", [connection.epoch, os.urandom(16), 60_000]])

    def request(self, method, *parameters):
        """It confirms no result."""
        self.number += method in CHANGES
        return [0, 1, method, [self.id, self.epoch, self.number, 0, *parameters]]

    def call(self, method, *parameters):
        self.connection.send(self.request(method, *parameters))
        return self.connection.result()
