"""Random conversations with a ZooKeeper server, and transcripts that two servers should share.

A script is a list of steps. Each names one of a few clients, and either requests that it sends at
once, or a move: a resume of its session on a new connection, or a new session. Paths in a script
begin with ROOT, which stands for a node that is made for each run.
"""

import itertools
import uuid
from collections import namedtuple
from random import Random

from harness import zookeeper as zk
from harness.zookeeper import Error, Event, Link, Request, Stat, request

Step = namedtuple("Step", "client action")
CLIENTS = 4
ROOT = "/ROOT"
NAMES = ["a", "a", "a", "b", "b", "a/a", "a/b", "a/a/b", "b/a", "ab", "é b", "q-0000000001"]
ODD_NAMES = ["", ".", "..", "a/", "a/.", "a/..", "/a", "a//b", "./a", "a/\x01", "\x7f", "..."]
ODD_NAMES += [".a", "a/%2f", "a\\b", "*", "ÿ"]
ODD_PATHS = ["a", "a/b", "//"]
LOGINS = ["ann:secret", "bob:", "cy:a:b", "no-colon"]
IDS = [("world", "anyone")] * 3 + [("auth", ""), ("ip", "127.0.0.0/8"), ("ip", "192.0.2.1")]
IDS += [("digest", zk.digest_id(login)) for login in LOGINS]
ODD_IDS = [("world", "me"), ("none", "x"), ("digest", "x"), ("digest", "a:b:c"), ("ip", "host")]
ODD_IDS += [("ip", "127.0.0.1/33"), ("auth", None), ("auth", "ann"), ("", ""), ("digest", "a:b")]
DAY_MS = 86_400_000


class Author:
    """Writes scripts. Unless `modern`, it keeps to what ZooKeeper 3.8.0 and 3.9 do alike:
    `exists` only of nodes that all may read, one mode of watch for each client, and no
    checkWatches, which in 3.8.0 finds other clients' watches."""

    def __init__(self, seed, modern):
        self.random = Random(seed)
        self.modern = modern
        self.oddness = self.random.choice([0, 0.02, 0.1])
        self.secrecy = self.random.choice([0, 0.1, 0.4])
        # With an odd path and a list against it too, the two may name different faults.
        self.has_odd_paths = not self.secrecy and self.chance(0.7)
        self.client = 0

    def chance(self, odds):
        return self.random.random() < odds

    def pick(self, usual, odd=()):
        return self.random.choice(odd if odd and self.chance(self.oddness) else usual)

    def path(self):
        if not self.has_odd_paths:
            return f"{ROOT}/{self.pick(NAMES)}"
        if self.chance(self.oddness / 4):
            return self.pick(ODD_PATHS)
        return f"{ROOT}/{self.pick(NAMES, ODD_NAMES)}"

    def path_or_root(self):
        return ROOT if self.chance(0.15) else self.path()

    def data(self):
        return self.pick([b"", b"1", b"two", None, bytes(range(256))])

    def version(self):
        return self.pick([-1, -1, -1, 0, 0, 1, 2], [-2, 2**31 - 1, -(2**31)])

    def acl(self, path):
        if not self.has_odd_paths and self.chance(self.oddness):
            return self.pick([(), None, ((zk.ALL, *self.pick(ODD_IDS)),) + zk.OPEN])
        if not self.chance(self.secrecy):
            return zk.OPEN
        rights = [zk.ALL, zk.ALL, self.random.randrange(32), self.random.randrange(32)]
        entries = [(self.pick(rights), *self.pick(IDS)) for _ in range(self.pick([1, 2, 3]))]
        if not self.may_be_secret(path):
            entries.append((zk.READ, "world", "anyone"))
        # ZooKeeper keeps duplicates that `auth` expands to, and Pawl does not.
        if any(entry[1] == "auth" for entry in entries):
            entries = [(self.pick(rights), "auth", "")] + [e for e in entries if e[1] == "world"]
        return tuple(entries)

    def may_be_secret(self, path):
        return self.secrecy > 0 and path.endswith("b")

    def may_watch_once(self, path):
        """A change that its client may not read spends ZooKeeper's watch, and not Pawl's."""
        return (self.modern or self.client < 2) and not self.may_be_secret(path)

    def watch(self, path):
        return self.may_watch_once(path) and self.chance(0.6)

    def create(self):
        path = self.path()
        kind = self.pick(["create"] * 6 + ["create2"] * 2 + ["create_ttl", "create_container"])
        if kind == "create_container":  # It never has a child, so it never goes by itself.
            return zk.create_container(self.pick([f"{ROOT}/box", f"{ROOT}/a/box"]))
        if kind == "create_ttl":  # Flags of another kind can stop ZooKeeper for good.
            flags = self.pick([zk.WITH_TTL, zk.SEQUENTIAL_WITH_TTL])
            path = self.prefix(path) if flags == zk.SEQUENTIAL_WITH_TTL else path
            return zk.create_ttl(path, self.pick([DAY_MS, 2**40 - 1], [0, -2, 2**40]), flags)
        flags = self.pick([0, 0, 0, 0, 0, 1, 2, 3], [5, 6, 7, -1])
        path = self.prefix(path) if flags in (2, 3) else path
        return zk.create(path, self.data(), flags, self.acl(path), kind)

    def prefix(self, path):
        """Not "q-", since ZooKeeper is stuck on a sequential name that is taken."""
        return path + self.pick(["", "/", "/s-"])

    def change(self):
        kind = self.pick(["create"] * 3 + ["put", "put", "delete", "delete"])
        if kind == "create":
            return self.create()
        if kind == "put":
            return zk.put(self.path_or_root(), self.data(), self.version())
        return zk.delete(self.path(), self.version())

    def multi(self):
        operations = [
            zk.check(self.path_or_root(), self.version()) if self.chance(0.2) else self.change()
            for _ in range(self.pick([0, 1, 1, 2, 2, 2, 3, 5]))
        ]
        return zk.multi(*filter(fits_in_multi, operations))

    def churn(self):
        """A multi that is likely to succeed, and that changes one node several times."""
        path = f"{ROOT}/{self.pick(NAMES)}"
        there = self.chance(0.5)
        operations = []
        for _ in range(self.pick([2, 3, 4, 6])):
            if not there:
                operations.append(zk.create(path, flags=self.pick([0, 0, zk.EPHEMERAL])))
            else:
                operations.append(self.pick([zk.put(path), zk.put(ROOT), zk.delete(path)]))
            there = operations[-1].name != "delete"
        return zk.multi(*operations)

    def set_acl(self):
        path = self.path()
        return zk.set_acl(path, self.acl(path), self.version())

    def read(self):
        name, path = self.pick(["exists", "get", "children", "children2"]), self.path_or_root()
        if name == "exists" and not self.modern and self.may_be_secret(path):
            name = "get"
        return request(name, path, self.watch(path))

    def multi_read(self):
        reads = [self.pick([zk.get, zk.children]) for _ in range(self.pick([0, 1, 2, 4]))]
        return request(
            "multi_read", [read(self.path_or_root(), self.chance(0.3)) for read in reads]
        )

    def ask(self):
        name = self.pick(["get_acl", "get_acl", "count", "ephemerals", "sync", "who_am_i", "ping"])
        return request(name) if name in ("who_am_i", "ping") else request(name, self.path_or_root())

    def add_watch(self):
        if self.modern:
            return request("add_watch", self.path_or_root(), self.pick([0, 1], [2, -1]))
        if self.client < 2:
            return self.read()
        return request("add_watch", self.path_or_root(), self.client - 2)

    def manage_watches(self):
        kinds = [1, 2, 3, 4, 5] if self.modern else [1, 2, 3] if self.client < 2 else [3]
        name = self.pick(["remove_watches"] + ["check_watches"] * self.modern)
        return request(name, self.path_or_root(), self.pick(kinds, [0, 6]))

    def set_watches(self):
        """Its zxid is a number of steps back, which the run replaces."""
        paths = [ROOT] + [f"{ROOT}/{name}" for name in NAMES]
        lists = [self.random.choices(paths, k=self.pick([0, 1, 2])) for _ in range(5)]
        lists[:3] = (list(filter(self.may_watch_once, each)) for each in lists[:3])
        for client in 2, 3:
            if not self.modern and self.client != client:
                lists[client + 1] = []
        back = self.pick([1, 2, 5, 20])
        if self.chance(0.3):
            return request("set_watches", back, *lists[:3])
        return request("set_watches2", back, *lists)

    def step(self):
        self.client = self.random.randrange(CLIENTS)
        if self.chance(0.05):
            return Step(self.client, self.pick(["resume", "begin again"]))
        # ZooKeeper answers a login at once, ahead of earlier requests, so it goes alone.
        if self.chance(self.secrecy / 4):
            return Step(self.client, [zk.log_in(self.pick(LOGINS))])
        # So does a setACL, since ZooKeeper may judge the writes just behind it by the old list.
        if self.chance(0.05):
            return Step(self.client, [self.set_acl()])
        kinds = [self.change] * 8 + [self.read] * 8 + [self.multi, self.ask] * 2
        kinds += [self.churn, self.multi_read]
        kinds += [self.add_watch, self.manage_watches, self.set_watches]
        return Step(self.client, [self.pick(kinds)() for _ in range(self.pick([1, 1, 1, 2, 4, 9]))])


def fits_in_multi(operation):
    """For these creates, ZooKeeper's versions refuse a multi in different ways."""
    if operation.name not in ("create", "create2"):
        return True
    _, _, acl, flags = operation.arguments
    return acl is not None and 0 <= flags <= 3


def script(seed, steps, modern):
    author = Author(seed, modern)
    return [author.step() for _ in range(steps)]


def transform(value, leaf):
    """A copy, with `leaf` applied to each text and Stat in it."""
    if isinstance(value, (str, Stat)):
        return leaf(value)
    if isinstance(value, (Request, Event)):
        return type(value)(*(transform(each, leaf) for each in value))
    if isinstance(value, (list, tuple)):
        return [transform(each, leaf) for each in value]
    return value


class Run:
    """One script at one server. Its transcript has no times, and numbers zxids and sessions in
    the order of their first appearance."""

    def __init__(self, address):
        self.address = address
        self.root = f"/run-{uuid.uuid4().hex}"
        self.links = [Link(address) for _ in range(CLIENTS)]
        self.links[0].call(zk.create(self.root))
        self.marks = [self.links[0].zxid]  # The latest zxid after each step.
        self.zxids, self.sessions = {}, {0: 0}

    def hide(self, value):
        if isinstance(value, str):
            return value.replace(self.root, ROOT)
        assert value.ctime <= value.mtime and value.czxid <= min(value.mzxid, value.pzxid)
        zxids = {
            name: self.zxids.setdefault(getattr(value, name), len(self.zxids))
            for name in ("czxid", "mzxid", "pzxid")
        }
        owner = self.sessions.setdefault(value.owner, len(self.sessions))
        return value._replace(ctime=0, mtime=0, owner=owner, **zxids)

    def fill_in(self, asked):
        name, arguments = transform(asked, lambda text: text.replace(ROOT, self.root))
        if name.startswith("set_watches"):
            arguments[0] = self.marks[max(0, len(self.marks) - arguments[0])]
        return Request(name, arguments)

    def act(self, client, action):
        link = self.links[client]
        if action == "resume":
            link.drop()
            self.links[client] = Link(
                self.address, session=link.session, password=link.password, zxid=link.zxid
            )
            return [self.links[client].session == link.session]
        if action == "begin again":
            link.call(zk.CLOSE)
            link.drop()
            self.links[client] = Link(self.address)
            return []
        heard = link.converse(*map(self.fill_in, action))
        answers = iter(action)
        return [each if isinstance(each, Event) else settled(next(answers), each) for each in heard]

    def play(self, step):
        heard = {"replies": self.act(*step)}
        for client, link in enumerate(self.links):
            *events, synced = link.converse(zk.sync("/"))
            if synced == Error.CLOSED:
                events.append(synced)
            # ZooKeeper deletes a session's nodes in no particular order.
            heard[f"events of {client}"] = (
                sorted(events, key=repr) if step.action == "begin again" else events
            )
        self.marks.append(max(link.zxid for link in self.links))
        assert max(self.zxids, default=0) <= self.marks[-1], "a stat is ahead of its reply"
        return {key: transform(value, self.hide) for key, value in heard.items() if value}

    def close(self):
        for link in self.links:
            link.call(zk.CLOSE)
            link.drop()


def settled(asked, value):
    """Without what ZooKeeper leaves open: the order of a list's entries, and whether a create in a
    multi gives a stat, which depends on its version."""
    if asked.name == "get_acl" and not isinstance(value, Error):
        return sorted(value[0]), value[1]
    if asked.name == "multi" and not isinstance(value, Error):
        return [each[0] if type(each) is tuple else each for each in value]
    return value


def transcript(address, steps):
    run = Run(address)
    try:
        played = [run.play(step) for step in steps]
    finally:
        run.close()
    return played + [{"order of zxids": [run.zxids[zxid] for zxid in sorted(run.zxids)]}]


def first_difference(addresses, steps):
    """Its place and what each server said there, or None."""
    pairs = enumerate(zip(*(transcript(address, steps) for address in addresses)))
    return next(((place, said) for place, said in pairs if said[0] != said[1]), None)


def shrink(addresses, steps):
    """A script with no step or request to spare, on which the two servers still differ."""
    size = len(steps)
    while size := size // 2:
        for start in reversed(range(0, len(steps), size)):
            if first_difference(addresses, shorter := steps[:start] + steps[start + size :]):
                steps = shorter
    for place, index in itertools.product(range(len(steps)), reversed(range(9))):
        client, action = steps[place]
        if isinstance(action, list) and index < len(action):
            fewer = Step(client, action[:index] + action[index + 1 :])
            if first_difference(addresses, shorter := [*steps[:place], fewer, *steps[place + 1 :]]):
                steps = shorter
    return [step for step in steps if step.action]


def describe(addresses, steps):
    lines = [f"client {client}: {action}" for client, action in steps]
    if difference := first_difference(addresses, steps):
        lines += [f"{address} said {said}" for address, said in zip(addresses, difference[1])]
    return "\n".join(lines)
