"""Records the samples of a cell version. Once that is released, they are never recorded again.

    PYTHONPATH=tests/end_to_end /usr/bin/python3 tests/formats/record.py tests/formats/version-N
"""

import contextlib
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness import Cell
from harness.raw import CHANGE_ACL, CREATE, DIRECTORY, PUBLISH, READ, RECURSIVE, TRY, WRITE
from harness.raw import WITH_CONTENTS
from lone_replica import ADDRESS, CELL, RESTORED_CELL, LoneReplica
from recorder import EPOCH, INVALIDATION, SLOT, Recorder, Session

CACHE, CONFLICTS, PARENTS, SEQUENTIAL = 1 << 3, 1 << 4, 1 << 8, 1 << 9
CHILDREN, LEADERS = 1 << 13, 1 << 16
TEN_DIGITS, WITH_STAT, NULL_CONTENTS, IF_GENERATION, IN_ORDER = (1 << bit for bit in range(18, 23))
PERMANENT, EPHEMERAL, WITH_SESSION, CONTAINER, WITH_TTL = range(5)
MAY_READ, MAY_ALL = 1, 31
EXCLUSIVE, SHARED = range(2)
GRANT = 1
IF_EXISTS, IF_ABSENT, IF_REVISION, IF_CONTENTS, IF_SEQUENCER = range(5)
DO_CREATE, DO_SET, DO_DELETE, DO_GET, DO_RESTRICT, DO_CHECK, DO_SET_ACL_LIST = range(7)
DO_STAT, DO_LIST_NAMES, DO_GET_ACL_LIST, DO_COUNT, DO_LIST_OWNED = range(7, 12)
DO_TAKE, FOR_ITEMS = 12, 1 << 23
NOT_FOUND, EXISTS, NOT_EMPTY, NOT_DIRECTORY, WRONG_REVISION, STALE_SEQUENCER = range(1, 7)
LOCK_HELD, NOT_HOLDER, LOCK_MISMATCH, NODE_DELETED = 7, 8, 9, 11
WRONG_MODE, DENIED, INVALID, HISTORY_GONE, UNSAFE, UNSUPPORTED = 15, 16, 18, 19, 20, 21
SESSION_EXPIRED, BAD_ACL_LIST, SESSION_MOVED, SESSION_GONE, KEY_REUSED = 13, 23, 24, 25, 26

LARGE = b"0123456789" * 60  # Large enough to be stored apart from its node.
UNSAVED = b"only in the log"
SECRET = b"sixteen of these"
CARRIED_SECRET = b"and sixteen more"
LONGEST_TTL_MS = 2**40 - 1  # About 35 years, for which these samples will still have the node.
LOGIN = [("digest", "ann:her password"), ("ip", "192.0.2.7"), ("x509", "CN=ann")]


@contextlib.contextmanager
def new_replica():
    with tempfile.TemporaryDirectory() as folder, Cell(Path(folder), replicas=1) as cell:
        cell.init()
        yield LoneReplica(cell)


@contextlib.contextmanager
def recording(replica, file=None):
    with Recorder(replica) as recorder:
        for principal in "admin", "billing":
            recorder.call(principal, "hello", 1, CELL)
        yield recorder
        if file:
            recorder.save(file)


def files_and_transactions(admin):
    admin("set_acl", 0, "/", ("everyone", "everyone", ""))
    admin("create", "/app", DIRECTORY, PERMANENT, b"a directory's contents")
    first = admin("set", 0, "/app/config", CREATE, b"one")[0]
    admin("set", 0, "/app/config", 0, b"two", first)
    admin("set", 0, "/app/config", 0, b"never", first, status=WRONG_REVISION)
    admin("create", "/app/deep/er/grüße", PARENTS, PERMANENT, b"\x00\xff")
    admin("create", "/app/large", 0, PERMANENT, LARGE)
    admin("create", "/app/job-", SEQUENTIAL, PERMANENT, b"first job")
    admin("create", "/app/mine", 0, WITH_SESSION, b"goes with its session")
    admin("create", "/app/config", 0, PERMANENT, b"", status=EXISTS)
    admin("create", "/app/mine/child", 0, PERMANENT, b"", status=NOT_DIRECTORY)
    admin("delete", 0, "/app", status=NOT_EMPTY)
    tests = [(IF_EXISTS, "/app"), (IF_ABSENT, "/none"), (IF_CONTENTS, "/app/config", 0, b"two")]
    steps = [(DO_CREATE, "/gone", 0, PERMANENT, b"x"), (DO_SET, "/gone", 0, 0, b"y")]
    admin("transact", tests, [*steps, (DO_GET, "/gone")], [])
    admin("transact", [(IF_REVISION, "/app/config", first)], [], [(DO_DELETE, "/gone")])
    admin("transact", [], [(DO_GET, "/app"), (DO_DELETE, "/gone")], status=NOT_FOUND)
    return first


def access(admin):
    admin("set", 0, "/pawl/acl/staff", CREATE, b"billing\n")
    admin("set_acl", 0, "/app", ("staff", "staff", ""))
    admin("edit_acls", "/team/reports", GRANT, ("auditor", "", ""))
    admin("set_quota", "billing", (100, 200_000, 30, 40, 50, 60))
    admin("revoke", "former", 1_700_000_000_000_000)


def holder_and_waiter(holder, waiter):
    holder("open", 1, "/leader", READ | WRITE | CREATE | CONFLICTS, EPHEMERAL, b"", 5000)
    sequencer = holder("acquire", 1, PUBLISH, EXCLUSIVE, 0, b"host-1:80")[1]
    waiter("open", 1, "/leader", WRITE)
    waiter("acquire", 1, TRY, status=LOCK_HELD)
    waiter("acquire", 1, PUBLISH, EXCLUSIVE, 0, LARGE)
    holder.notice("conflict")
    holder("open", 2, "/pool", WRITE | CREATE)
    holder("acquire", 2, 0, SHARED, 3)
    holder("open", 3, "/app/config", READ | WRITE | CHANGE_ACL)
    holder("set_sequencer", 3, sequencer)
    waiter("open", 2, "/stale", READ | CREATE)
    holder("delete", 0, "/stale")
    waiter.notice("invalid")
    return sequencer


def lists_and_lifetimes(admin, tenant):
    """`tenant` has a secret."""
    tenant("identify", LOGIN)
    listed = [(MAY_ALL, "auth", ""), (MAY_READ, "ip", "198.51.100.0/24")]
    tenant("create", "/zk", NULL_CONTENTS | WITH_STAT, PERMANENT, b"", 0, "", 0, listed)
    tenant("create", "/zk/n-", SEQUENTIAL | TEN_DIGITS | WITH_STAT, WITH_SESSION, b"a file's child")
    tenant("create", "/zk/timed", WITH_STAT, WITH_TTL, b"", 0, "", LONGEST_TTL_MS)
    tenant("create", "/zk/box", 0, CONTAINER)
    tenant("create", "/zk/box/item", 0, PERMANENT, b"one")
    tenant("set", 0, "/zk/box/item", IF_GENERATION | WITH_STAT, b"two", 0, "", 1)
    tenant("delete", 0, "/zk/box/item", IF_GENERATION, 0, "", 1, status=WRONG_REVISION)
    check = DO_CHECK, "/zk/box/item", IF_GENERATION, 0, b"", 2
    relist = DO_SET_ACL_LIST, "/zk/box", WITH_STAT, 0, b"", 0, 0
    tenant("transact", [], [check, (*relist, [(MAY_READ, "world", "anyone")])])
    tenant("transact", [], [check, (*relist[:1], "/zk", *relist[2:], [])], status=BAD_ACL_LIST)
    admin("set_counters", "/zk/timed", (7, 8, 9, 1_600_000_000_000, 0), 500)


def survey_lists(reader):
    paths = "/zk", "/zk/timed", "/zk/box", "/zk/box/item", "/zk/none"
    reader("read", [(kind, path) for path in paths for kind in (DO_GET, DO_GET_ACL_LIST)])
    reader("read", [(kind, "/zk") for kind in (DO_STAT, DO_LIST_NAMES, DO_COUNT, DO_LIST_OWNED)])
    reader("list", 0, "/zk", WITH_STAT)


def queue(taker):
    """It leaves one item claimed, one free, and the taker woken for that."""
    taker("open", 1, "/queue/takers", WRITE | CREATE | PARENTS | FOR_ITEMS, EPHEMERAL)
    taker("acquire", 1, 0, SHARED)
    put = DO_CREATE, "/queue/items/", SEQUENTIAL | DIRECTORY | PARENTS, PERMANENT, b"work"
    taker("transact", [], [put, put])
    taker.notice("granted")
    taker("transact", [], [(DO_TAKE, "/queue/items")])


def carried_holder(carrier):
    """A carried session with a lock and a key. Returns what a request names it by."""
    holder = carrier("begin", CARRIED_SECRET, 60_000, "host-3", 0, "carried")[0], CARRIED_SECRET
    carrier("lock", "/carried", PUBLISH, EXCLUSIVE, 0, b"host-3:80", 1000, (*holder, b"key"))
    return holder


def carried_carries_on(carrier, holder):
    carrier("renew", *holder)
    carrier("renew", holder[0], SECRET, status=SESSION_GONE)
    again = "/carried", PUBLISH, EXCLUSIVE, 0, b"host-3:80", 1000, (*holder, b"key")
    token = carrier("lock", *again)[1]
    carrier("transact", [], [], [], "", (*holder, b"key", True), status=KEY_REUSED)
    waiter = carrier("begin", SECRET)[0], SECRET
    carrier("lock", "/carried", 0, SHARED, 2, b"", 0, waiter)
    carrier("claim", *waiter, "/carried")
    carrier("unlock", "/carried", token, 0, holder)
    carrier.notice("carried")
    carrier("end", holder)


def lapse(admin):
    admin("watch", 9, "/brief", IN_ORDER)
    admin.notice("watched")
    admin("create", "/brief", 0, WITH_TTL, b"", 0, "", 300)
    for _ in "created", "deleted":
        admin.notice("changes")
    admin("unwatch", 9)


def lock_delay(recorder):
    doomed = Session.create(recorder, "admin", "doomed", lease_ms=2000)
    doomed("open", 1, "/delayed", WRITE | CREATE, PERMANENT, b"", 60_000)
    doomed("acquire", 1)
    doomed.notice("ended")


def survey(reader, past_revision, past_status=0):
    nodes = reader("list", 0, "/", RECURSIVE | WITH_CONTENTS)[1]
    for path in ["/", *(node[0] for node in nodes)]:
        reader("get_acl", 0, path)
    reader("locks", "/", RECURSIVE)
    reader("sessions")
    reader("quotas", "billing")
    reader("leader", "/leader")
    reader("get", 0, "/app/config", 0, past_revision, status=past_status)


def the_wire(recorder):
    recorder.call("admin", "locate", 0, 5000)
    admin = Session.create(recorder, "admin", "holder")
    billing = Session.create(recorder, "billing", "waiter")
    first = files_and_transactions(admin)
    access(admin)
    sequencer = holder_and_waiter(admin, billing)
    survey(admin, first)
    admin("stat", 3)
    admin("list", 0, "/app", 0, 0, admin("list", 0, "/app", 0, 0, "", 2)[3], 2)
    admin("check", sequencer)
    admin("transact", [(IF_SEQUENCER, "", 0, b"", sequencer)], [], [], sequencer)
    billing("get", 1, status=WRONG_MODE)
    billing("get", 2, status=NODE_DELETED)
    billing("set", 0, "/pawl/acl/staff", 0, b"*\n", status=DENIED)
    billing("set", 0, "no slash", status=INVALID)

    billing("watch", 1, "/app", CHILDREN | WITH_CONTENTS)
    admin("set", 3, "", 0, b"three")
    billing.notice("changes")
    billing("unwatch", 1)

    billing("watch", 2, "/leader", LEADERS)
    admin("set", 1, "", PUBLISH, b"host-1:81")
    billing.notice("changes")
    billing("unwatch", 2)
    admin("withdraw", sequencer)
    admin("leader", "/leader")
    admin("release", 1)
    billing.notice("granted")
    admin("release", 1, status=NOT_HOLDER)
    admin("check", sequencer, status=STALE_SEQUENCER)
    admin("get", 3, status=STALE_SEQUENCER)

    billing("open", 4, "/pool", WRITE)
    billing("acquire", 4, 0, SHARED, 2, status=LOCK_MISMATCH)
    billing("acquire", 4, 0, EXCLUSIVE)
    admin("set_acl", 0, "/pool", ("", "nobody", ""))
    admin("close", 2)
    billing.notice("denied")

    cacher = Session.create(recorder, "billing", "cacher", lease_ms=12_000)
    cacher("open", 1, "/app/large", READ | CACHE)
    cacher("get", 1, "", CACHE)
    admin.number += 1
    write = admin.id, EPOCH, admin.number, 0, 0, "/app/large", 0, b"small"
    writing = recorder.ask("admin", "set", *write)
    cacher.notice("invalidate")
    cacher.renew("keepalive", INVALIDATION)
    recorder.answer(*writing)
    cacher("get", 1, "", CACHE)
    # Each of these makes 400 directories, which together turn a part of the history over.
    for name in "abc":
        admin("create", f"/{name}" * 400, PARENTS)
    cacher.notice("current")
    cacher("close_session")

    tenant = Session.create(recorder, "admin", "tenant", secret=SECRET)
    lists_and_lifetimes(admin, tenant)
    survey_lists(tenant)
    lapse(admin)
    queue(Session.create(recorder, "admin", "taker"))
    carried_carries_on(admin, carried_holder(admin))
    tenant.resume(1, bytes(16), status=SESSION_EXPIRED)
    tenant.resume(1, SECRET)
    tenant.notice("ended")
    tenant("get", 0, "/zk", status=DENIED)
    tenant.renew("attach", 1, 0, SECRET, status=SESSION_MOVED)
    tenant.renew("attach", 1, 1, SECRET)
    tenant("close_session")

    admin.confirmed = admin.number
    admin.renew("attach", 1)
    admin("evict", billing.id)
    billing.notice("ended")
    billing("close_session")
    admin("set_quota", "*", (1000,))
    admin("set_quota", "*", (2000,), 1 << 24)  # RESET
    admin("audit", "/leader")
    admin("audit", "/pawl", first)
    admin("whoami")
    recorder.call("admin", "status")
    recorder.call("billing", "revocation", "former")
    recorder.call("admin", "verify")
    recorder.call("admin", "checksum", SLOT, 60_000)
    recorder.call("admin", "backup", 0)
    recorder.call("admin", "backup", 2**64 - 1)
    recorder.call("admin", "add_member", ADDRESS, 0, status=EXISTS)
    recorder.call("admin", "rejoin", ADDRESS, 1, 77, status=DENIED)
    recorder.call("admin", "remove_member", 1, status=UNSAFE)
    recorder.call("admin", "handover", 9, status=NOT_FOUND)
    recorder.call("admin", "no_such_method", status=UNSUPPORTED)


def saved_state(recorder):
    holder = Session.create(recorder, "admin", "holder")
    waiter = Session.create(recorder, "billing", "waiter")
    first = files_and_transactions(holder)
    access(holder)
    sequencer = holder_and_waiter(holder, waiter)
    lock_delay(recorder)
    # Results this large are stored apart from their session.
    waiter("transact", [], [(DO_GET, "/app/large")] * 8)
    tenant = Session.create(recorder, "admin", "tenant", secret=SECRET)
    tenant("open", 1, "/app", READ)
    tenant.resume(1, SECRET)
    lists_and_lifetimes(holder, tenant)
    return holder, waiter, tenant, first, sequencer


def save_backup(recorder, file):
    more, part = True, 0
    with file.open("wb") as out:
        while more:
            _, contents, more, part = recorder.call("admin", "backup", part)
            out.write(contents)


def attach(recorder, *sessions):
    for session in sessions:
        session.recorder = recorder
        session.renew("attach", 1)


def unsaved_entries(recorder, holder):
    late = Session.create(recorder, "billing", "late")
    late("open", 1, "/app/late", READ | WRITE | CREATE, EPHEMERAL, UNSAVED)
    late("acquire", 1)
    late("transact", [(IF_ABSENT, "/none")], [(DO_SET, "/app/config", 0, 0, b"three")])
    holder("delete", 0, "/app/deep/er/grüße")
    holder("set_acl", 0, "/pool", ("staff", "", ""))
    holder("set_quota", "billing", (101,))
    moved = Session.create(recorder, "billing", "moved", secret=SECRET)
    moved.resume(2, SECRET)
    moved("identify", LOGIN[:1])
    lapse(holder)
    return moved


def tenants_carry_on(recorder, tenant, moved):
    """What only works if secrets, tenancies and credentials have been kept."""
    for tenancy, session in enumerate((tenant, moved), 1):
        session.recorder = recorder
        session.renew("attach", 1, 0, SECRET, status=SESSION_MOVED)
        session.renew("attach", 1, tenancy, SECRET)
        survey_lists(session)
    tenant("create", "/zk/n-", SEQUENTIAL | TEN_DIGITS)
    tenant.resume(3, SECRET)
    tenant("get", 0, "/zk", status=DENIED)


def carry_on(holder, waiter, first, sequencer):
    """What only works if the sessions, handles, queue and history have all been kept."""
    waiter.recorder.call("billing", "transact", waiter.id, EPOCH, waiter.number, 0, [], [])
    holder("check", sequencer)
    holder("get", 3)
    waiter("get", 2, status=NODE_DELETED)
    holder("watch", 1, "/", RECURSIVE | WITH_CONTENTS, first)
    holder.notice("changes")
    holder("unwatch", 1)
    holder("audit", "/app", first)
    for number, status in (3, 0), (5, WRONG_REVISION):
        repeat = holder.id, EPOCH, number, 0, 0, "/app/config", 0, b"a repeat is not applied"
        holder.recorder.call("admin", "set", *repeat, status=status)
    holder("release", 1)
    waiter.notice("granted")
    holder("leader", "/leader")
    holder("get", 3, status=STALE_SEQUENCER)
    holder("create", "/app/job-", SEQUENTIAL, PERMANENT, b"second job")
    waiter("open", 3, "/delayed", WRITE)
    waiter("acquire", 3, TRY, status=LOCK_HELD)
    holder("close_session")
    waiter("stat", 0, "/app/mine", status=NOT_FOUND)


def record_storage(out):
    with new_replica() as replica:
        replica.format()
        replica.start()
        with recording(replica) as recorder:
            holder, waiter, tenant, first, sequencer = saved_state(recorder)
            carried = carried_holder(holder)
            save_backup(recorder, out / "cell.backup")
        replica.cell.kill(1, how=signal.SIGTERM)
        replica.start()
        with recording(replica) as recorder:
            attach(recorder, holder)
            moved = unsaved_entries(recorder, holder)
            replica.cell.kill(1)
        shutil.copytree(replica.data, out / "data", ignore=shutil.ignore_patterns("LO[CG]*"))
        saved = [file.read_bytes() for file in (out / "data" / "leveldb").iterdir()]
        assert not any(UNSAVED in each for each in saved), "a save came before the kill; try again"

        replica.start()
        with recording(replica, out / "data.txt") as recorder:
            attach(recorder, holder, waiter)
            survey(holder, first)
            carry_on(holder, waiter, first, sequencer)
            tenants_carry_on(recorder, tenant, moved)
            carried_carries_on(Session.create(recorder, "admin", "carrier"), carried)

    with new_replica() as replica:
        replica.restore(out / "cell.backup")
        replica.start(RESTORED_CELL)
        with recording(replica, out / "backup.txt") as recorder:
            reader = Session.create(recorder, "admin", "reader")
            survey(reader, first, HISTORY_GONE)
            survey_lists(reader)
            reader("check", sequencer, status=STALE_SEQUENCER)


def record_wire(out):
    with new_replica() as replica:
        replica.format()
        replica.shorten_history()
        replica.start()
        with recording(replica, out / "wire.txt") as recorder:
            the_wire(recorder)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    record_storage(folder)
    record_wire(folder)
