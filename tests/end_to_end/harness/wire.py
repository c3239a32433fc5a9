"""A client of the wire protocol, from docs/use/protocol.md and nothing of Pawl's own."""

import itertools
import os
import socket
import ssl

import msgpack

REQUEST, RESPONSE, NOTICE = 0, 1, 2


class Refusal(Exception):
    """Its arguments are the error's fields."""


class Connection:
    def __init__(self, config, address):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False
        context.load_verify_locations(config["ca"])
        context.load_cert_chain(config["certificate"], config["key"])
        host, _, port = address.rpartition(":")
        self.socket = context.wrap_socket(socket.create_connection((host, int(port)), timeout=60))
        assert (("organizationalUnitName", "replica"),) in self.socket.getpeercert()["subject"]
        self.notices = []
        self._ids = itertools.count(1)
        self._unpacker = msgpack.Unpacker()

    def receive(self):
        while (message := next(self._unpacker, None)) is None:
            if not (data := self.socket.recv(65536)):
                raise ConnectionResetError("the replica closed the connection")
            self._unpacker.feed(data)
        return message

    def call(self, method, *parameters):
        request = next(self._ids)
        self.socket.sendall(msgpack.packb([REQUEST, request, method, parameters]))
        while (message := self.receive())[0] == NOTICE:
            self.notices.append(message[1:3])
        assert message[:2] == [RESPONSE, request]
        if message[2] is not None:
            raise Refusal(*message[2])
        return message[3]


def read_config(file):
    config = {"replica": []}
    for line in file.read_text().splitlines():
        key, _, value = (part.strip() for part in line.partition("#")[0].partition("="))
        if key == "replica":
            config[key].append(value)
        elif key:
            config[key] = int(value, 16) if key == "cell" else file.parent / value
    return config


def find_master(config):
    """A connection to the master, and its epoch."""
    address = config["replica"][0]
    for _ in range(12):
        connection = Connection(config, address)
        connection.call("hello", 1, config["cell"])
        _, _, _, replica, master, epoch, members, *_ = connection.call("locate", 0, 5000)[0]
        if master == replica:
            return connection, epoch
        connection.socket.close()
        address = {member[0]: member[1] for member in members}.get(master, address)
    raise TimeoutError("no master")


class Session:
    def __init__(self, config, lease_ms, number=0, secret=b"", resume=None):
        self.config, self.number, self.secret, self.tenancy = config, number, secret, 0
        self._attempts = itertools.count(1)
        self.connection, epoch = find_master(config)
        origin = socket.gethostname(), os.getpid(), "by hand"
        if resume:
            self.tenancy = int.from_bytes(os.urandom(8), "big") | 1
            self.id, self.epoch, self.lease_ms, self.number, *_ = self.connection.call(
                "resume", resume, epoch, secret, self.tenancy, lease_ms, *origin
            )
        else:
            self.id, self.epoch, self.lease_ms, *_ = self.connection.call(
                "create_session", epoch, os.urandom(16), lease_ms, *origin, number, secret
            )

    def keep_alive(self):
        return self.connection.call("keepalive", self.id, self.epoch, self.number)[0]

    def attach(self):
        self.connection.socket.close()
        self.connection, self.epoch = find_master(self.config)
        head = self.id, self.epoch, self.number, next(self._attempts)
        self.connection.call("attach", *head, self.tenancy, self.secret)

    def change(self, method, *parameters):
        self.number += 1
        head = self.id, self.epoch, self.number, self.number - 1
        return self.connection.call(method, *head, *parameters)

    def read(self, method, *parameters):
        head = self.id, self.epoch, self.number, self.number
        return self.connection.call(method, *head, *parameters)
