"""What a container engine would do, by hand: an image's root filesystem, run in namespaces.

Only tools/test-containers may use this. It gives the tests a network and mounts of their own.
"""

import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path

import psutil

from harness import ROOT, wait_until

BRIDGE = "10.77.0.1"
RESOLVER = f"nameserver {BRIDGE}\nsearch team.svc.cluster.local cluster.local\noptions ndots:5\n"


def run(*command, **options):
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


class Network:
    """A bridge, and a name server on it. As in Kubernetes, each start brings a new address."""

    def __init__(self):
        assert os.getpid() == 1, "run these with tools/test-containers"
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        run("ip", "link", "set", "lo", "up")
        run("ip", "link", "add", "bridge0", "type", "bridge")
        run("ip", "address", "add", f"{BRIDGE}/24", "dev", "bridge0")
        run("ip", "link", "set", "bridge0", "up")
        self.names = {}
        self._numbers = itertools.count(2)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((BRIDGE, 53))
        threading.Thread(target=self._serve_names, daemon=True).start()

    def _serve_names(self):
        while True:
            query, asker = self._socket.recvfrom(512)
            end, labels = 12, []
            while size := query[end]:
                labels.append(query[end + 1 :][:size].decode())
                end += size + 1
            question = query[12:][: end - 7]
            address = self.names.get(".".join(labels))
            record = b""
            if address and question.endswith(bytes([0, 1, 0, 1])):
                record = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton(address)
            header = bytes([0x85, 0x80 if address else 0x83, 0, 1, 0, bool(record), 0, 0, 0, 0])
            self._socket.sendto(query[:2] + header + question + record, asker)

    def attach(self, host):
        """Returns the name of a new network namespace, in which this host has an address."""
        number = next(self._numbers)
        name = f"pod{number}"
        run("ip", "netns", "add", name)
        run("ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", name)
        run("ip", "link", "set", name, "master", "bridge0", "up")
        self.names[host] = f"10.77.0.{number}"
        run("ip", "-n", name, "address", "add", f"{self.names[host]}/24", "dev", "eth0")
        for link in "lo", "eth0":
            run("ip", "-n", name, "link", "set", link, "up")
        return name

    def detach(self, host, name):
        del self.names[host]
        run("ip", "link", "delete", name)
        run("ip", "netns", "delete", name)


class Image:
    def __init__(self, folder):
        storage = "--root", folder / "storage", "--runroot", folder / "run"
        buildah = "buildah", *storage, "--storage-driver", "vfs"
        file = ROOT / "tools/packaging/container/Containerfile"
        options = "--isolation", "chroot", "--pull-never", "-t", "pawl", "-f", file
        run(*buildah, "build", *options, os.environ["PAWL_PROGRAMS"])
        self.config = json.loads(run(*buildah, "inspect", "--type", "image", "pawl"))["OCIv1"][
            "config"
        ]
        self.root = Path(run(*buildah, "mount", run(*buildah, "from", "pawl").strip()).strip())
        self.environment = dict(each.split("=", 1) for each in self.config["Env"])


class Container:
    """A read-only copy of the image's files, with `mounts` of (folder, path, is_read_only).
    Its command is process 1 of its own namespaces, with no privileges."""

    def __init__(self, processes, network, image, host, user, environment, mounts):
        self.processes, self.network, self.host = processes, network, host
        self.environment = {**image.environment, **environment}
        self.user = "--setuid", user[0], "--setgid", user[1]
        self.mounts = mounts
        self.root = processes.folder / f"root-{host}"
        self.process = None
        run("cp", "-a", image.root, self.root)
        for folder in "/proc", "/dev", *(path for _, path, _ in mounts):
            self._inside(folder).mkdir(parents=True, exist_ok=True)
        self._inside("/dev/null").touch()
        self._inside("/etc/resolv.conf").write_text(RESOLVER)
        self._inside("/etc/hosts").write_text("127.0.0.1 localhost\n")

    def _inside(self, path):
        return self.root / path.lstrip("/")

    def _with_environment(self, tool, *arguments):
        variables = (f"{key}={value}" for key, value in self.environment.items())
        restrict = shutil.which("setpriv"), "--no-new-privs", "--clear-groups"
        return "env", "-i", *variables, *restrict, shutil.which(tool), *arguments

    def start(self, *command):
        self._namespace = self.network.attach(self.host)
        for folder, path, is_read_only in [(self.root, "", True), *self.mounts]:
            run("mount", "--bind", "-o", "ro" if is_read_only else "rw", folder, self._inside(path))
        run("mount", "--bind", "/dev/null", self._inside("/dev/null"))
        apart = "--pid", "--uts", "--ipc", "--fork", "--mount-proc", "--root", self.root, *self.user
        unshare = self._with_environment("unshare", *apart, *command)
        self.process = self.processes.spawn("ip", "netns", "exec", self._namespace, *unshare)
        return self.process

    def first_process(self):
        def find():
            assert self.process.poll() is None, self.process.errors()
            children = psutil.Process(self.process.pid).children()
            return children and children[0].name() != "unshare" and children[0]

        return wait_until(find, f"the command of {self.host}")

    def execute(self, *command, **options):
        """As `kubectl exec` does. Options are those of Processes.run."""
        inside = "--mount", "--net", "--pid", "--uts", "--ipc", "--root", "--wd", *self.user
        nsenter = "nsenter", "--target", self.first_process().pid, *inside
        return self.processes.run(*self._with_environment(*nsenter, *command), **options)

    def stop(self, how=None):
        """Sends that signal, if any, waits for the end, and returns the exit status."""
        if how is not None:
            self.first_process().send_signal(how)
        status = self.process.finish()
        run("umount", "--recursive", self.root)
        self.network.detach(self.host, self._namespace)
        return status

    def answers(self, port, path):
        """Whether an HTTP probe would pass."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            opener.open(f"http://{self.network.names[self.host]}:{port}{path}", timeout=2).close()
        except (urllib.error.URLError, OSError):
            return False
        return True
