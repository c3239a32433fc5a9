"""A cell of real pawld processes, on a loopback address that nothing else uses."""

import contextlib
import itertools
import json
import random
import re
import signal
import socket

from .processes import PAWL, PAWLD, Processes
from .proxy import Proxy
from .waiting import wait_until

# Below the range that the kernel hands to outgoing connections.
GUARD_PORT = 17000


def claim_address():
    """A socket whose address in 127.0.0.0/8 is its owner's until it is closed."""
    while True:
        host = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))
        with contextlib.suppress(OSError):
            return socket.create_server((host, GUARD_PORT))


class Cell:
    """Replicas are known by their numbers, from 1.

    `settings` go into every pawld.conf. With proxied=True all traffic, the replicas' own included,
    passes through a proxy, which cut_off, isolate and heal need.
    """

    def __init__(self, folder, replicas=5, settings=None, proxied=False):
        folder.mkdir(exist_ok=True)
        self.folder = folder / "cell"
        self.config = self.folder / "client.conf"
        self.settings = settings or {}
        self._guard = claim_address()
        self._ports = itertools.count(GUARD_PORT + 1)
        self.host = self._guard.getsockname()[0]
        self.addresses = {number: self.new_address() for number in range(1, replicas + 1)}
        self.replicas = {}  # The latest Process of each replica that has been started.
        self._paused = set()
        self.servers = Processes(folder)
        self.clients = Processes(folder, {"PAWL_CONFIG": self.config})
        self.proxy = Proxy() if proxied else None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._guard)
            if self.proxy:
                stack.callback(self.proxy.close)
            stack.enter_context(self.servers)
            stack.enter_context(self.clients)
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    # Making it

    def new_address(self):
        """A free HOST:PORT, such as a new member or a metrics page needs."""
        return f"{self.host}:{next(self._ports)}"

    def init(self, *options):
        addresses = ",".join(self.addresses.values())
        self.servers.run(PAWL, "init", self.folder, "--replicas", addresses, *options)
        for number, address in self.addresses.items():
            self.configure(number, **self.settings)
            if self.proxy:
                listen = self.new_address()
                self.configure(number, listen=listen)
                self.proxy.forward(host_and_port(address), host_and_port(listen))

    def replica_folder(self, number):
        return self.folder / f"replica-{number}"

    def configure(self, number, **settings):
        """Sets keys in a replica's pawld.conf, for its next start."""
        file = self.replica_folder(number) / "pawld.conf"
        text = file.read_text()
        for key, value in settings.items():
            text = re.sub(rf"(?m)^{key}\s*=.*\n", "", text) + f"{key} = {value}\n"
        file.write_text(text)

    # Replicas

    def start(self, *numbers, **options):
        """Starts replicas without waiting for them. Options are those of Processes.spawn."""
        for number in numbers:
            config = self.replica_folder(number) / "pawld.conf"
            self.replicas[number] = self.servers.spawn(PAWLD, "--config", config, **options)

    def start_all(self):
        """Starts every replica that is down, and waits until the cell is whole."""
        self.start(*(set(self.addresses) - set(self.running())))
        self.wait_until_whole()

    def running(self):
        return [number for number, process in self.replicas.items() if process.poll() is None]

    def kill(self, *numbers, how=signal.SIGKILL):
        for number in numbers:
            self.replicas[number].send_signal(how)
        for number in numbers:
            self.replicas[number].finish()
        self._paused -= set(numbers)

    def kill_all(self):
        self.kill(*self.running())

    def restart(self, *numbers):
        self.kill(*numbers)
        self.start(*numbers)

    def pause(self, *numbers):
        for number in numbers:
            self.replicas[number].send_signal(signal.SIGSTOP)
        self._paused |= set(numbers)

    def resume(self, *numbers):
        for number in numbers:
            self.replicas[number].send_signal(signal.SIGCONT)
        self._paused -= set(numbers)

    def log(self, number):
        """What a replica has logged since its last start."""
        return self.replicas[number].errors()

    def status(self):
        result = self.pawl("status", "--json", "--timeout", "2s", status=None)
        return json.loads(result.stdout or "{}")

    def master(self, other_than=None):
        """Waits for a master that is neither dead nor paused, and returns its number."""

        def live_master():
            master = self.status().get("master")
            return master in set(self.running()) - self._paused - {other_than} and master

        return wait_until(live_master, "a master")

    def followers(self):
        master = self.master()
        return [number for number in self.running() if number != master]

    def wait_until_whole(self):
        def whole():
            assert set(self.addresses) <= set(self.running()), "a replica has exited"
            return self.pawl("status", "--check", "--timeout", "2s", status=None).returncode == 0

        wait_until(whole, "a master and every replica")

    # The network

    def cut_off(self, process):
        """A client hears and reaches no replica."""
        self.proxy.cut(process.pid)

    def isolate(self, number):
        """A replica hears and reaches no other replica. Clients still reach it."""
        self.proxy.cut(self.replicas[number].pid)
        for other in set(self.running()) - {number}:
            self.proxy.cut(self.replicas[other].pid, [host_and_port(self.addresses[number])])

    def heal(self):
        self.proxy.heal()

    # Clients. They find the cell through PAWL_CONFIG; see Processes for the options.

    def run(self, *arguments, **options):
        return self.clients.run(*arguments, **options)

    def spawn(self, *arguments, **options):
        return self.clients.spawn(*arguments, **options)

    def pawl(self, *arguments, **options):
        return self.run(PAWL, *arguments, **options)

    def pawl_json(self, *arguments, **options):
        return json.loads(self.pawl(*arguments, "--json", **options).stdout)

    def spawn_pawl(self, *arguments, **options):
        return self.spawn(PAWL, *arguments, **options)


def host_and_port(address):
    host, _, port = address.rpartition(":")
    return host, int(port)
