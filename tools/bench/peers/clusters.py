"""Five-replica clusters on loopback, run from the current folder: ZooKeeper, etcd, and Pawl behind
its ZooKeeper or HTTP gateways."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Iterable, Optional

SOURCE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
REPLICAS = range(1, 6)
CLIENT, PEER, EXTRA = 21100, 21110, 21120  # Replica n listens on each of these plus n.
READY_SECONDS = 40


def ask(port: int, request: bytes) -> bytes:
    """The whole reply, or nothing if the replica does not answer."""
    try:
        with socket.create_connection((HOST, port), timeout=1) as connection:
            connection.sendall(request)
            return connection.makefile("rb").read()
    except OSError:
        return b""


def compile_c(name: str, *libraries: str) -> None:
    command = ["cc", "-O2", "-pthread", "-o", name, str(SOURCE / f"{name}.c"), *libraries]
    subprocess.run(command, check=True)


class Cluster(ABC):
    name: str
    packages: tuple[str, ...]  # Debian's; the first has the server.
    warmup_seconds: float

    def __init__(self) -> None:
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        for port in (base + number for base in (CLIENT, PEER, EXTRA) for number in REPLICAS):
            socket.create_server((HOST, port)).close()  # Fails if the port is taken.
        self.build()
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj"
            f" /CN=peers -addext subjectAltName=IP:{HOST} -keyout key.pem -out cert.pem".split(),
            check=True,
            capture_output=True,
        )
        Path("both.pem").write_text(Path("key.pem").read_text() + Path("cert.pem").read_text())

    @classmethod
    def version(cls) -> Optional[str]:
        """None unless all its packages are installed."""
        if not shutil.which("dpkg-query"):
            return None
        query = [
            "dpkg-query",
            "--show",
            "--showformat=${db:Status-Status} ${source:Upstream-Version}",
        ]
        found = [
            subprocess.run([*query, name], capture_output=True, text=True).stdout
            for name in cls.packages
        ]
        return found[0].split()[1] if all(each.startswith("installed") for each in found) else None

    @abstractmethod
    def build(self) -> None:
        """Builds the load generators."""

    @abstractmethod
    def generator(self, mode: str, depth: int) -> list[str]:
        """The command that gets the most out of it for that load."""

    @abstractmethod
    def command(self, number: int) -> list[str]:
        """What runs a replica."""

    @abstractmethod
    def is_leader(self, number: int) -> Optional[bool]:
        """None unless the replica is serving."""

    def start(self, numbers: Iterable[int] = REPLICAS) -> None:
        for number in numbers:
            with open(f"{number}.log", "a") as log:
                self.processes[number] = subprocess.Popen(
                    self.command(number), stdout=log, stderr=log
                )

    def stop(self, numbers: Iterable[int] = REPLICAS) -> None:
        for process in [self.processes.pop(each) for each in numbers if each in self.processes]:
            process.kill()
            process.wait()

    def await_order(self) -> list[int]:
        """Waits until all serve, and returns their numbers, the leader's first."""
        deadline = time.monotonic() + READY_SECONDS
        while time.monotonic() < deadline:
            for number, process in self.processes.items():
                if process.poll() is not None:
                    log = Path(f"{number}.log").read_text()[-2000:]
                    raise RuntimeError(f"{self.name}'s process {number} exited:\n{log}")
            leads = {number: self.is_leader(number) for number in REPLICAS}
            if None not in leads.values() and list(leads.values()).count(True) == 1:
                return sorted(leads, key=lambda number: not leads[number])
            time.sleep(0.05)
        raise RuntimeError(f"{self.name} did not become ready")


class ZooKeeper(Cluster):
    name = "ZooKeeper"
    packages = ("zookeeper", "libzookeeper-mt-dev")
    warmup_seconds = 45  # For the JIT: after 8 s it has about half its speed.

    def build(self) -> None:
        compile_c("zookeeper_load", "-lzookeeper_mt")
        compile_c("zookeeper_wire")

    def generator(self, mode: str, depth: int) -> list[str]:
        is_pipelined = mode in ("read", "write") and depth > 1
        return ["./zookeeper_wire" if is_pipelined else "./zookeeper_load"]

    def command(self, number: int) -> list[str]:
        folder = Path(str(number)).absolute()
        folder.mkdir(exist_ok=True)
        (folder / "myid").write_text(str(number))
        settings = [
            *"tickTime=2000 initLimit=10 syncLimit=5 forceSync=yes maxClientCnxns=0".split(),
            *"globalOutstandingLimit=10000 admin.enableServer=false sslQuorum=true".split(),
            "ssl.quorum.keyStore.location=both.pem",
            "ssl.quorum.trustStore.location=cert.pem",
            f"dataDir={folder}",
            f"clientPort={CLIENT + number}",
            f"clientPortAddress={HOST}",
            *(f"server.{each}={HOST}:{PEER + each}:{EXTRA + each}" for each in REPLICAS),
        ]
        Path(f"{number}.cfg").write_text("\n".join(settings) + "\n")
        # sslQuorum needs netty-codec, which Debian's manifest leaves out.
        jars = ("zookeeper", "slf4j-simple", "netty-codec")
        return [
            *"java -Xmx1000m -Xmn32m -XX:+UseSerialGC -XX:-UsePerfData".split(),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            *os.environ.get("ZOOKEEPER_JVM_FLAGS", "").split(),
            "-cp",
            ":".join(f"/usr/share/java/{jar}.jar" for jar in jars),
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            f"{number}.cfg",
        ]

    def is_leader(self, number: int) -> Optional[bool]:
        reply = ask(CLIENT + number, b"srvr")
        return b"Mode: leader" in reply if b"Mode: " in reply else None


class CellWithGateways(Cluster):
    """Each replica has a gateway, which counts as part of it."""

    GATEWAY = 10  # Replica n's gateway is the process with this number plus n.

    def __init__(self, programs: Path) -> None:
        self.programs = programs
        super().__init__()
        addresses = ",".join(f"{HOST}:{PEER + number}" for number in REPLICAS)
        command = [str(programs / "pawl"), "init", "cell", "--replicas", addresses]
        subprocess.run(command, check=True, capture_output=True)

    @abstractmethod
    def gateway_arguments(self, number: int) -> list[str]:
        """The protocol, and its own options."""

    def with_gateways(self, numbers: Iterable[int]) -> list[int]:
        return [number + offset for number in numbers for offset in (0, self.GATEWAY)]

    def start(self, numbers: Iterable[int] = REPLICAS) -> None:
        super().start(self.with_gateways(numbers))

    def stop(self, numbers: Iterable[int] = REPLICAS) -> None:
        super().stop(self.with_gateways(numbers))

    def command(self, number: int) -> list[str]:
        if number in REPLICAS:
            return [str(self.programs / "pawld"), "--config", f"cell/replica-{number}/pawld.conf"]
        number -= self.GATEWAY
        options = f"--listen {HOST}:{CLIENT + number} --config cell/client.conf".split()
        return [str(self.programs / "pawl-gateway"), *self.gateway_arguments(number), *options]

    def is_leader(self, number: int) -> Optional[bool]:
        arguments = "status --check --json --timeout 2s --config cell/client.conf".split()
        status = subprocess.run([str(self.programs / "pawl"), *arguments], capture_output=True)
        return None if status.returncode else bool(json.loads(status.stdout)["master"] == number)


class Gateways(CellWithGateways, ZooKeeper):
    """Pawl under ZooKeeper's loads."""

    name = "Pawl's gateway"
    warmup_seconds = 10  # As for pawl-bench.

    def gateway_arguments(self, number: int) -> list[str]:
        return ["zookeeper"]

    def is_leader(self, number: int) -> Optional[bool]:
        return None if ZooKeeper.is_leader(self, number) is None else super().is_leader(number)


class HttpGateways(CellWithGateways):
    name = "Pawl over HTTP"
    warmup_seconds = 2

    def build(self) -> None:
        compile_c("http_load", "-lcrypto")
        Path("token").touch(0o600)
        Path("token").write_text(secrets.token_hex(32))

    def generator(self, mode: str, depth: int) -> list[str]:
        return ["./http_load", "token"]

    def gateway_arguments(self, number: int) -> list[str]:
        return ["http", "--token-file", "token", "--metrics", f"{HOST}:{EXTRA + number}"]

    def is_leader(self, number: int) -> Optional[bool]:
        reply = ask(EXTRA + number, b"GET /readyz HTTP/1.0\r\n\r\n")
        return super().is_leader(number) if reply.split()[1:2] == [b"200"] else None


class Etcd(Cluster):
    name = "etcd"
    packages: tuple[str, ...] = ("etcd-server", "golang-go", "golang-etcd-server-dev")
    warmup_seconds = 2
    client_scheme = "https"

    def build(self) -> None:
        environment = dict(os.environ, GO111MODULE="off", GOPATH="/usr/share/gocode")
        command = ["go", "build", "-o", "etcd_load", str(SOURCE / "etcd_load.go")]
        subprocess.run(command, env=environment, check=True)

    def generator(self, mode: str, depth: int) -> list[str]:
        return ["./etcd_load"]

    def command(self, number: int) -> list[str]:
        client = f"{self.client_scheme}://{HOST}:{CLIENT + number}"
        peer = f"https://{HOST}:{PEER + number}"
        members = ",".join(f"{each}=https://{HOST}:{PEER + each}" for each in REPLICAS)
        flags = [f"name={number}", f"data-dir={number}", "logger=zap", "log-level=error"]
        flags += [f"listen-client-urls={client}", f"advertise-client-urls={client}"]
        flags += [f"listen-peer-urls={peer}", f"initial-advertise-peer-urls={peer}"]
        flags += [f"listen-metrics-urls=http://{HOST}:{EXTRA + number}"]
        flags += [f"quota-backend-bytes={8 << 30}", f"initial-cluster={members}"]
        for link in ("", "peer-") if self.client_scheme == "https" else ("peer-",):
            flags += [f"{link}cert-file=cert.pem", f"{link}key-file=key.pem"]
            flags += [f"{link}trusted-ca-file=cert.pem", f"{link}client-cert-auth"]
        return ["etcd", *("--" + flag for flag in flags)]

    def is_leader(self, number: int) -> Optional[bool]:
        reply = ask(EXTRA + number, b"GET /metrics HTTP/1.0\r\n\r\n")
        serving = b"\netcd_server_has_leader 1" in reply
        return b"\netcd_server_is_leader 1" in reply if serving else None


class EtcdJson(Etcd):
    """Each replica has the JSON gateway built in."""

    name = "etcd over HTTP"
    packages = ("etcd-server",)
    client_scheme = "http"

    def build(self) -> None:
        compile_c("http_load", "-lcrypto")

    def generator(self, mode: str, depth: int) -> list[str]:
        return ["./http_load", "etcd"]
