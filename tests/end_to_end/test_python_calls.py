"""The Python forms of handles, reports, operating a cell, jobs and roll-outs."""

import os
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PAWLD, wait_until
from harness.principals import issue
from harness.python import load_pawl

pawl = load_pawl()
On, Do = pawl.On, pawl.Do


@pytest.fixture
def s(shared_cell):
    with pawl.connect(shared_cell.config, label="mine") as session:
        yield session


@pytest.fixture
def rival(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


def test_a_caching_handle_reads_from_memory_and_is_never_stale(make_cell):
    cell = make_cell(replicas=1)
    with pawl.connect(cell.config) as s, pawl.connect(cell.config) as writer:
        writer.create("/app", "0", directory=True)
        with s.open("/app", cache=True) as cached:
            for turn in "123":
                assert cached.get().value != turn.encode()
                pytest.raises(pawl.NotFound, cached.get, turn)
                writer.transact(then=[Do.set("/app", turn), Do.set(f"/app/{turn}", "child")])
                assert (cached.get().value, cached.names()[-1]) == (turn.encode(), turn)
                assert cached.get(turn).path == f"/app/{turn}"
            pytest.raises(pawl.NotFound, cached.stat, "absent")
            cell.pause(1)
            assert (cached.get().value, cached.stat().child_count) == (b"3", 3)
            assert cached.names() == ["1", "2", "3"]
            pytest.raises(pawl.NotFound, cached.stat, "absent")
            pytest.raises(pawl.NotSent, s.get, "/app", timeout=0.05)
            cell.resume(1)
            assert [node.value for node in cached.children(values=True)] == [b"child"] * 3
            pytest.raises(pawl.WrongMode, cached.set, "x")
        pytest.raises(pawl.Closed, cached.get)


def test_a_handle_locks_many_times_and_hears_of_rivals_and_changes(s, rival, path):
    wanted = On.CONFLICT | On.CHILD_ADDED | On.INVALID
    handle = s.open(path, write=True, create=True, directory=True, value="first", events=wanted)
    events = handle.events()
    assert handle.created and rival.get(path).value == b"first"
    pytest.raises(pawl.NotHolder, handle.set, "x", if_holding=True)
    first = handle.acquire(value="me")
    assert handle.holding and rival.leader(path).sequencer == handle.sequencer
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(rival.lock, path)
        assert events.next().type == On.CONFLICT
        handle.release()
        pytest.raises(pawl.NotHolder, handle.check)
        with taken.result() as theirs:
            pytest.raises(pawl.LockHeld, handle.acquire, timeout=0)
            pytest.raises(pawl.TimedOut, handle.acquire, timeout=0.05)
            guarded = s.open(path, write=True)
            guarded.set_sequencer(theirs.sequencer)
            guarded.set("while it stands")
    pytest.raises(pawl.StaleSequencer, guarded.set, "afterwards")
    assert handle.acquire() > first
    revision = rival.set(f"{path}/a", "x")
    event = events.next()
    assert (event.type, event.path, event.revision) == (On.CHILD_ADDED, f"{path}/a", revision)
    pytest.raises(pawl.TimedOut, events.next, 0)
    rival.delete(f"{path}/a")
    handle.delete(if_holding=True)
    assert events.next().type == On.INVALID and handle.wait_for_doubt()
    pytest.raises(pawl.NodeDeleted, events.next)


def test_unread_events_are_bounded_and_their_loss_is_told(s, path, monkeypatch):
    monkeypatch.setattr(pawl._handles, "MOST_EVENTS", 3)
    handle = s.open(path, create=True, directory=True, ephemeral=True, events=On.CHILD_ADDED)
    s.transact(then=[Do.create(f"{path}/{number}") for number in range(9)])
    wait_until(lambda: len(handle._inner._events) == 4)
    events = handle.events()
    assert [events.next().type for _ in range(4)] == [On.CHILD_ADDED] * 3 + [On.MISSED]


def test_acl_names_quotas_and_revocations_bind_a_principal(shared_cell, s, path):
    name = path[1:]
    config = issue(shared_cell, name).with_suffix(".conf")
    s.create(path, directory=True)
    with pawl.connect(config) as other:
        pytest.raises(pawl.Denied, other.create, f"{path}/a")
        s.set_acl(path, read="everyone")
        with s.open(path, change_acl=True) as handle:
            handle.set_acl(write="everyone")
            assert handle.acl() == pawl.Acl(read="everyone", write="everyone", change="admin")
        assert s.acl(path).write == "everyone"
        s.set_quota(name, nodes=1)
        other.create(f"{path}/a")
        pytest.raises(pawl.OverLimit, other.create, f"{path}/b")
        (account,) = s.quotas(name)
        assert (account.principal, account.limit.nodes, account.used.nodes) == (name, 1, 1)
        s.set_quota(name, reset=True)
        other.create(f"{path}/b")
    s.revoke_certificates(name)
    pytest.raises((pawl.Denied, pawl.BadCertificate), pawl.connect, config)


def test_locks_and_sessions_are_listed_and_a_session_is_evicted(s, rival, path):
    held = s.lock(f"{path}/a", limit=2)
    (claim,) = rival.locks(path)
    assert (claim.path, claim.state, claim.shared) == (held.path, pawl.ClaimState.HOLDING, True)
    assert (claim.token, claim.label, claim.pid) == (held.token, "mine", os.getpid())
    assert rival.locks(path, recursive=False) == []
    rival.evict(s.id)
    assert held.wait_for_doubt()
    assert [each.evicted for each in rival.sessions() if each.session == s.id] == [True]


def test_the_audit_trail_and_each_stat_and_change_name_the_writer(ada, s, path):
    with pawl.connect(ada.config) as other, s.watch(f"{path}/a") as changes:
        assert (other.whoami().principal, other.whoami().roles) == ("ada", [])
        first = other.set(f"{path}/a", "x")
        other.lock(f"{path}/a").release()
        assert next(changes).writer == s.stat(f"{path}/a").writer == "ada"
    s.set_acl(f"{path}/a", read="everyone")
    past = list(s.audit(path, start=first))
    assert [(str(each.type), each.principal) for each in past] == [
        *((kind, "ada") for kind in ("CREATED", "GRANTED", "RELEASED")),
        ("ACL", "admin"),
    ]
    assert past[-1].acl.read == "everyone" and s.whoami().roles[0] == "admin"
    with s.audit(path, start=past[-1].revision + 1, follow=True) as trail:
        pytest.raises(pawl.TimedOut, trail.next, 0.2)
        ada.cell.pawl("evict", s.id)
        ada.pawl("rm", f"{path}/a")
        assert trail.next().type == pawl.AuditType.DELETED


def test_renewals_are_events_only_if_asked_for(shared_cell):
    events = queue.SimpleQueue()
    with pawl.connect(shared_cell.config, on_event=events.put, renewal_events=True) as s:
        s.renew()
        assert str(events.get()) == "RENEWED"


def test_a_cell_is_operated_with_no_session_and_asked_with_no_master(make_cell, tmp_path):
    real = make_cell(replicas=3)
    with pawl.open_cell(real.config) as cell:
        status = cell.status()
        assert status.master == real.master() and not status.root_writable
        assert [each.id for each in status.replicas if str(each.role) == "MASTER"] == [
            real.master()
        ]
        heir = real.followers()[0]
        cell.handover(heir)
        assert real.master() == heir
        verdict = cell.verify()
        assert verdict and len({each.checksum for each in verdict.replicas}) == 1
        with open(tmp_path / "backup", "wb") as file:
            revision = cell.backup(file)
        checked = real.pawl_json("backup", "--check", tmp_path / "backup", env={"PAWLD": PAWLD})
        assert checked["revision"] == revision
        assert cell.add(real.new_address()) == 4
        cell.remove(4)
        dead, last = real.followers()
        real.kill(dead)
        wait_until(
            lambda: not next(each.linked for each in cell.status().replicas if each.id == dead)
        )
        pytest.raises(pawl.Unsafe, cell.remove, last)
        real.kill(heir)
        assert [each.id for each in cell.status().replicas if not each.message] == [last]
    pytest.raises(pawl.Closed, cell.status)


def test_a_job_is_tried_again_after_a_failure_and_skipped_after_a_success(s, rival, path):
    with pytest.raises(ZeroDivisionError), s.once(path, key="monday") as job:
        raise ZeroDivisionError
    with s.once(path, key="monday") as job:
        assert job.is_due and job.holding and rival.check_sequencer(job.sequencer)
        pytest.raises(pawl.TimedOut, rival.once, path, key="tuesday", timeout=0)
    for rule in {"key": "monday"}, {"min_gap": 3600}:
        with rival.once(path, **rule) as late:
            assert not late.is_due and late.run.token == job.token
    s.once(path, key="tuesday").finish(7)
    ends = [(run.key, str(run.state), run.status) for run in s.runs(path)]
    assert ends == [("tuesday", "FAILED", 7), ("monday", "SUCCEEDED", 0), ("monday", "FAILED", 1)]
    assert s.locks(path) == []


def test_a_publisher_hears_which_hosts_took_or_refused_a_version(s, path):
    good = s.publish(path, {"a": "good"}, must_create=True)
    pytest.raises(pawl.Exists, s.publish, path, {"a": "again"}, must_create=True)
    pytest.raises(pawl.TimedOut, s.wait_for_hosts, path, good, 1, timeout=0)
    s.report_version(path, good, host="web1")
    s.wait_for_hosts(path, good, 1)
    bad = s.publish(path, {"a": "bad"})
    s.report_version(path, bad, pawl.Verdict.REFUSED, host="web1", reason="no such word")
    with pytest.raises(pawl.Unsafe, match="web1.*no such word"):
        s.wait_for_hosts(path, bad, 1)
    said = [(each.revision, str(each.reports[0].verdict)) for each in s.versions(path)]
    assert said == [(bad, "REFUSED"), (good, "TOOK")]


def test_a_paused_registration_is_not_listed(s, path):
    with s.register(path, "me") as registration, s.follow_members(path) as members:
        assert next(members) == [b"me"]
        registration.pause()
        assert next(members) == []
        registration.resume()
        assert next(members) == [b"me"]
    pytest.raises(pawl.Closed, registration.pause)


def test_an_item_is_listed_given_back_untried_and_passed_on_in_one_step(s, path):
    outcome = s.transact(then=[Do.queue_put(path, "a"), Do.queue_put(path, "b"), Do.get("/")])
    assert [each.path for each in s.queue_items(path)] == [each.path for each in outcome.nodes[:2]]
    assert outcome.nodes[2].stat.is_directory
    s.queue_take(path).release(untried=True)
    with s.queue_take(path) as item:
        listed = [(each.value, each.attempts, each.session != 0) for each in s.queue_items(path)]
        assert listed == [(b"a", 1, True), (b"b", 0, False)]
        item.finish([Do.queue_put(f"{path}-next", item.value)])
    assert s.queue_take(f"{path}-next").value == b"a"
    with s.lock(f"{path}-lock") as held:
        item = s.queue_take(path, sequencer=held.sequencer)
    pytest.raises(pawl.StaleSequencer, item.finish)
