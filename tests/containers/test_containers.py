"""The image, the chart and the compose file, as far as they go with no engine and no kubelet."""

import json
import os
import re
import shutil
import signal
import socket

import pytest
from sandbox import BRIDGE, Container, Image, Network, run

from harness import ROOT, wait_until
from harness.company import Company

pytestmark = [pytest.mark.long, pytest.mark.containers]

CHART = ROOT / "tools" / "packaging" / "chart"
COMPOSE = ROOT / "tools" / "packaging" / "container" / "compose.yaml"
WITH_ADMIN = "--set", "tls.adminSecretName=pawl-admin"
EVERYTHING = (
    *WITH_ADMIN,
    "--set=replicas=3,cell=00000000c0ffee00,spreadOver=,priorityClassName=high,image.tag=next",
    "--set=settings.max_connections=1000000,settings.suspect_after=800ms,storage.className=fast",
    "--set=image.pullSecrets={registry},nodeSelector.disk=ssd,podAnnotations.team=locks",
    '--set-json=tolerations=[{"key":"dedicated","operator":"Exists"}]',
)


@pytest.fixture(scope="module")
def network():
    return Network()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


def render(*options):
    return run("helm", "template", "pawl", CHART, "--namespace", "team", *options)


def objects(*options):
    import yaml  # Only tools/test-containers installs it, and every run imports this file.

    return {each["kind"]: each for each in yaml.safe_load_all(render(*options)) if each}


def empty_volume(folder, owner, group, mode):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chown(folder, owner, group)
    folder.chmod(mode)
    return folder


def write_secret(folder, company, stem, group, mode):
    """As the kubelet does: each file is a link through ..data, which is swapped in one step."""
    version = folder / f"..{stem.name}"
    version.mkdir(parents=True)
    files = {"ca.crt": company.bundle, "tls.crt": f"{stem}.crt", "tls.key": f"{stem}.key"}
    for name, source in files.items():
        shutil.copy(source, version / name)
        os.chown(version / name, 0, group)
        (version / name).chmod(mode)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")


class StatefulSet:
    """Runs the pods that the chart describes, and takes every detail from its output."""

    def __init__(self, processes, network, image):
        self.folder = processes.folder
        rendered = objects(*WITH_ADMIN, "--set", "tls.issuerRef.name=company")
        self.spec = rendered["StatefulSet"]["spec"]
        self.pod = self.spec["template"]["spec"]
        (self.container,) = self.pod["containers"]
        self.group = self.pod["securityContext"]["fsGroup"]
        assert self.container["securityContext"]["readOnlyRootFilesystem"]
        self.company = Company(self.folder / "company")
        self.certificate = rendered["Certificate"]["spec"]
        self.issue()
        self.pods = []
        for name in (f"pawl-{number}" for number in range(self.spec["replicas"])):
            host = f"{name}.{self.spec['serviceName']}.team.svc.cluster.local"
            user = [self.pod["securityContext"][key] for key in ("runAsUser", "runAsGroup")]
            mounts = [self._mount(name, each) for each in self.container["volumeMounts"]]
            details = host, user, self._environment(name), mounts
            self.pods.append(Container(processes, network, image, *details))

    def issue(self):
        """As cert-manager would, for the chart's Certificate, and for the administrator."""
        names = ",".join(f"DNS:{name}" for name in self.certificate["dnsNames"])
        usages = [each.replace(" a", "A") for each in self.certificate["usages"] if "auth" in each]
        stems = {
            self.certificate["secretName"]: self.company.issue("/", names, ",".join(usages)),
            "pawl-admin": self.company.issue("/CN=operator"),
        }
        for secret in (each["secret"] for each in self.pod["volumes"] if "secret" in each):
            name, mode = secret["secretName"], secret["defaultMode"]
            write_secret(self.folder / name, self.company, stems[name], self.group, mode)

    def _environment(self, pod):
        values = {}
        for each in self.container["env"]:
            if "valueFrom" in each:
                assert each["valueFrom"] == {"fieldRef": {"fieldPath": "metadata.name"}}
            text = each.get("value", pod)
            values[each["name"]] = re.sub(r"\$\((\w+)\)", lambda name: values[name[1]], text)
        return values

    def _mount(self, pod, mount):
        volumes = {each["name"]: each for each in self.pod["volumes"]}
        if secret := volumes.get(mount["name"], {}).get("secret"):
            folder = self.folder / secret["secretName"]
        else:
            folder = empty_volume(self.folder / f"{mount['name']}-{pod}", 0, self.group, 0o2775)
            (folder / "lost+found").mkdir(mode=0o700)
        return folder, mount["mountPath"], mount.get("readOnly", False)

    def start(self, *numbers):
        for number in numbers:
            self.pods[number].start(*self.container["command"])
        for number in numbers:
            wait_until(lambda: self.passes(number, "startupProbe"))

    def wipe(self, *numbers):
        (claim,) = self.spec["volumeClaimTemplates"]
        for number in numbers:
            self.pods[number].stop(signal.SIGKILL)
            volume = self.folder / f"{claim['metadata']['name']}-pawl-{number}"
            empty_volume(volume, 0, self.group, 0o2775)
        self.start(*numbers)

    def passes(self, number, probe):
        request = self.container[probe]["httpGet"]
        ports = {each["name"]: each["containerPort"] for each in self.container["ports"]}
        return self.pods[number].answers(ports[request["port"]], request["path"])

    def pawl(self, *arguments, **options):
        return self.pods[0].execute("pawl", *arguments, **options)

    def await_whole(self):
        """Returns the members' numbers."""
        for number in range(len(self.pods)):
            wait_until(lambda: self.passes(number, "readinessProbe"))
        wait_until(lambda: self.pawl("status", "--check", status=None).returncode == 0)
        return sorted(
            each["id"] for each in json.loads(self.pawl("status", "--json").stdout)["replicas"]
        )


def found(replicas):
    """The founding step, as the manual gives it. Returns the marks."""
    marks = "".join(each.execute("pawld", "--mark").stdout for each in replicas)
    for each in replicas:
        each.execute("pawld", "--found", marks)
    return marks


def test_the_image_holds_only_pawl_and_needs_no_library(image):
    files = sorted(
        str(each.relative_to(image.root)) for each in image.root.rglob("*") if each.is_file()
    )
    programs = [f"usr/local/bin/{name}" for name in ("pawl", "pawl-gateway", "pawld")]
    assert files == [*programs, "usr/share/doc/pawl/copyright"]
    for program in programs:
        assert "pawl" in run(
            "chroot", "--userspec", image.config["User"], image.root, program, "--version"
        )


def test_the_charts_pods_form_a_cell_lose_volumes_and_heal(processes, network, image):
    cell = StatefulSet(processes, network, image)
    cell.start(*range(5))
    assert cell.passes(0, "livenessProbe") and not cell.passes(0, "readinessProbe")
    first = cell.pods[0].first_process()
    assert first.uids().effective == 65532
    assert "CapEff:\t0000000000000000" in open(f"/proc/{first.pid}/status").read()
    assert (
        "Read-only"
        in cell.pawl("cert", "init", "/etc/pawl/x", "--replicas", "a:1", status=None).stderr
    )

    marks = found(cell.pods)
    assert cell.await_whole() == [1, 2, 3, 4, 5]
    cell.pawl("set", "/a", "x")
    pod = cell.pods[0]
    client = Container(
        processes, network, image, "client", (65532, 65532), pod.environment, pod.mounts[1:]
    )
    holder = client.start("pawl", "lock", "/job", "--", "pawl", "wait", "/done")
    wait_until(lambda: "/job" in cell.pawl("locks", "/job", status=None).stdout)

    cell.wipe(2)
    assert cell.await_whole() == [1, 2, 4, 5, 6]
    cell.issue()
    wait_until(lambda: "reloaded the certificates" in cell.pods[1].process.errors())
    cell.wipe(0, 3)
    assert cell.await_whole() == [2, 5, 6, 7, 8]

    for number in reversed(range(5)):  # As `helm upgrade` does.
        assert cell.pods[number].stop(signal.SIGTERM) == 0
        cell.start(number)
        assert cell.await_whole() == [2, 5, 6, 7, 8]
    cell.pawl("cell", "verify")
    assert cell.pawl("get", "/a").stdout == "x" and holder.poll() is None
    cell.pawl("set", "/done", "")
    assert client.stop() == 0

    cell.wipe(0, 1, 2)
    wait_until(lambda: "lost its majority" in cell.pods[0].process.errors())
    cell.pods[4].execute("pawld", "--mark", status=2)
    cell.wipe(3, 4)
    for number, pod in enumerate(cell.pods):
        pod.execute("pawld", "--found", marks, status=2)
        assert "holds no data" in pod.process.errors()
        assert cell.passes(number, "livenessProbe") and not cell.passes(number, "readinessProbe")
    for pod in cell.pods:
        assert pod.stop(signal.SIGTERM) == 0


def test_the_compose_files_services_form_a_cell_and_heal(processes, network, image, tmp_path):
    model = run(
        "docker-compose", "-f", COMPOSE, "--profile", "command", "config", "--format", "json"
    )
    services = json.loads(model)["services"]
    user = [int(each) for each in image.config["User"].split(":")]

    def volume(mount):
        folder = tmp_path / mount["source"]
        if not folder.exists():  # A new one is a copy of what the image has there.
            run("cp", "-a", image.root / mount["target"].lstrip("/"), folder)
        folder /= mount.get("volume", {}).get("subpath", "")
        return folder, mount["target"], mount.get("read_only", False)

    def create(name):
        assert services[name]["read_only"]
        mounts = [volume(each) for each in services[name]["volumes"]]
        return Container(
            processes, network, image, name, user, services[name]["environment"], mounts
        )

    def pawl(*arguments):
        process = command.start(*services["pawl"]["entrypoint"], *arguments)
        return command.stop(), process.output()

    command = create("pawl")
    members = services["pawl-1"]["environment"]["PAWLD_MEMBERS"]
    assert pawl("cert", "init", "/etc/pawl/cell", "--replicas", members)[0] == 0
    replicas = [create(name) for name in services if name != "pawl"]
    for each in replicas:
        each.start(*image.config["Entrypoint"])
    found(replicas)
    assert pawl("set", "/a", "x")[0] == 0

    replicas[0].stop(signal.SIGKILL)
    empty_volume(tmp_path / "pawl-1", *user, 0o755)
    replicas[0].start(*image.config["Entrypoint"])
    wait_until(lambda: replicas[0].answers(7480, "/readyz"))
    assert pawl("cell", "handover", 6)[0] == 0
    assert pawl("get", "/a") == (0, "x")
    for each in replicas:
        assert each.stop(signal.SIGTERM) == 0


@pytest.fixture
def kubectl(processes, network, tmp_path):
    """A real kube-apiserver on loopback, whose namespace `team` warns of any privileged pod."""
    etcd = "http://127.0.0.1:2379"
    urls = "--listen-client-urls", etcd, "--advertise-client-urls", etcd
    processes.spawn(
        "etcd",
        "--data-dir",
        tmp_path / "etcd",
        "--listen-peer-urls",
        "http://127.0.0.1:2380",
        *urls,
    )
    key, token = tmp_path / "accounts.key", os.urandom(16).hex()
    run("openssl", "genrsa", "-out", key, "2048")
    (tmp_path / "tokens").write_text(f"{token},tester,1,system:masters\n")
    processes.spawn(
        "kube-apiserver",
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        f"--advertise-address={BRIDGE}",
        f"--cert-dir={tmp_path}/server",
        f"--token-auth-file={tmp_path}/tokens",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://127.0.0.1:6443",
        "--service-cluster-ip-range=10.78.0.0/24",
    )
    wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", 6443)) == 0)
    server = "https://127.0.0.1:6443"
    access = "--server", server, "--token", token, "--tls-server-name", "kubernetes"
    access += "--certificate-authority", tmp_path / "server" / "apiserver.crt"

    def call(*arguments, **options):
        apart = {"HOME": tmp_path, "KUBECONFIG": tmp_path / "none"}
        return processes.run("kubectl", *access, *arguments, env=apart, **options)

    wait_until(lambda: call("get", "--raw", "/readyz", status=None).returncode == 0)
    call("create", "namespace", "team")
    call("label", "namespace", "team", "pod-security.kubernetes.io/warn=restricted")
    return call


def test_the_chart_passes_a_strict_dry_run_on_a_real_api_server(kubectl):
    run("helm", "lint", "--strict", CHART)
    strict = "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"
    for options in (), EVERYTHING:
        accepted = kubectl("apply", *strict, input=render(*options)).stdout
        assert accepted.count("created (server dry run)") == 3
    for right, wrong, cause in [
        ("initialDelaySeconds", "initialDelaySecond", "unknown field"),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "PodSecurity"),
    ]:
        assert (
            cause
            in kubectl("apply", *strict, input=render().replace(right, wrong), status=1).stderr
        )


@pytest.mark.parametrize("value", ["replicas=8", "replica=3", "cell=1234", "admin=two words"])
def test_the_chart_refuses_a_bad_value(processes, value):
    assert (
        "schema"
        in processes.run("helm", "template", "pawl", CHART, "--set", value, status=1).stderr
    )
