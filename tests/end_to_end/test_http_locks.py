"""Sessions, locks, leaders, groups and queues over HTTP."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Cell, wait_until
from harness.http_client import Http
from harness.http_gateway import HttpGateway


@pytest.fixture
def gateways(shared_cell):
    pair = [HttpGateway(shared_cell).spawn() for _ in range(2)]
    wait_until(lambda: all(gateway.is_ready() for gateway in pair))
    return pair


@pytest.fixture
def webs(gateways):
    return [Http(gateway) for gateway in gateways]


@pytest.fixture
def meanwhile():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


class Session(dict):
    """As a dict, it is the header that names it."""

    def __init__(self, web, lease="60s"):
        made = web.post("/v1/sessions", {"lease": lease, "label": "test"}).json
        super().__init__({"Pawl-Session": made["session"]})
        self.id, self.target = made["id"], f"/v1/sessions/{made['session']}"

    def keyed(self, key):
        return {**self, "Idempotency-Key": key}


def await_waiters(web, target, *sessions):
    def waiting():
        claims = web.get(target).json["locks"]
        return [claim["session"] for claim in claims if claim["state"] == "waiting"]

    wait_until(lambda: waiting() == [session.id for session in sessions], "those waiters")


def test_any_gateway_serves_any_step_of_a_lock_that_the_command_respects(shared_cell, webs, path):
    one, other = webs
    mine, rival, lock = Session(one), Session(other), f"/v1/locks{path}"
    grant = one.post(lock, headers=mine).json
    assert other.post(lock, headers=mine).json == grant
    assert other.put(mine.target).json == {"id": mine.id, "lease_ms": 60000}
    for terms in "?shared", "?lock_delay=1m":
        assert other.post(lock + terms, headers=mine, status=409).json["error"] == "lock_mismatch"
    for query in "", "?wait=20ms":
        holder = one.post(lock + query, headers=rival, status=409).json["holder"]
        assert (holder["session"], holder["token"]) == (mine.id, grant["token"])
    await_waiters(one, lock)
    shared_cell.pawl("lock", path, "--try", "--", "true", status=75)
    fence = {"Pawl-Sequencer": grant["sequencer"]}
    other.get("/v1/check", headers=fence)

    release = f"{lock}?token={grant['token']}"
    other.delete(release, headers=rival, status=409)
    other.delete(release, headers=mine)
    other.get("/v1/check", headers=fence, status=412)
    assert one.post(lock, headers=mine).json["token"] > grant["token"]
    assert one.delete(release, headers=mine, status=409).json["error"] == "not_holder"
    other.delete(mine.target)
    one.post(lock, headers=rival)
    for ask in one.put, one.delete:
        assert ask(mine.target, status=410).json["error"] == "session_expired"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_waiter_keeps_its_place_when_its_gateway_goes(gateways, webs, path, meanwhile, how):
    doomed, web = webs
    holder, first, second, lock = Session(web), Session(web), Session(web), f"/v1/locks{path}"
    token = web.post(lock, headers=holder).json["token"]
    meanwhile(doomed.post, lock + "?wait=1m", headers=first)
    await_waiters(web, lock, first)
    later = meanwhile(web.post, lock + "?wait=1m&as=second", headers=second)
    await_waiters(web, lock, first, second)
    gateways[0].kill(how)
    retry = meanwhile(web.post, lock + "?wait=1m", headers=first)
    web.delete(f"{lock}?token={token}", headers=holder)
    web.delete(f"{lock}?token={retry.result().json['token']}", headers=first)
    assert later.result().json["token"] == web.get(f"/v1/leader{path}").json["token"]


def test_a_wait_ends_with_its_caller_or_its_session(shared_cell, webs, path, meanwhile):
    one, other = webs
    waiter, lock = Session(one), f"/v1/locks{path}"
    one.post(lock, headers=Session(one))
    connection = one.send("POST", lock + "?wait=1h", None, waiter)
    await_waiters(other, lock, waiter)
    connection.close()
    await_waiters(other, lock)
    waiting = meanwhile(one.post, lock + "?wait=1h", headers=waiter, status=410)
    await_waiters(other, lock, waiter)
    shared_cell.pawl("evict", str(waiter.id))
    assert "evicted" in waiting.result().json["message"]


def test_a_caller_that_waits_and_writes_but_stops_renewing_loses_its_lock(webs, path, meanwhile):
    one, other = webs
    rival, lock = Session(other), f"/v1/locks{path}"
    other.post(lock + "/b", headers=rival)
    sent = time.monotonic()
    lapsing = Session(one, "1s")
    one.post(lock + "/a?lock_delay=0", headers=lapsing)
    waiting = meanwhile(one.post, lock + "/b?wait=1h", headers=lapsing, status=410)
    taking = meanwhile(other.post, lock + "/a?wait=1m", headers=rival)
    write = f"/v1/nodes{path}/c"
    wait_until(lambda: one.put(write, "x", headers=lapsing, status=None).status == 410)
    assert taking.result() and waiting.result() and time.monotonic() - sent >= 0.98


def test_a_lock_and_its_release_are_one_change_each(webs, path):
    web, lock = webs[0], f"/v1/locks{path}"
    session = Session(web)

    def changes():
        replicas = web.get("/v1/cell").json["replicas"]
        return sum(replica["traffic"]["changes"] for replica in replicas)

    before = changes()
    web.delete(f"{lock}?token={web.post(lock, headers=session).json['token']}", headers=session)
    assert wait_until(lambda: changes() - before) == 2


def test_a_leader_and_a_semaphore_are_those_of_the_command(shared_cell, webs, path):
    web, leader = webs[0], f"/v1/leader{path}/db"
    sessions = [Session(web) for _ in range(3)]
    assert web.get(leader, status=404).json["error"] == "no_leader"
    web.get(leader + "?is=", status=503)
    grant = web.post(f"/v1/locks{path}/db?as=a%3A80", headers=sessions[0]).json
    assert web.get(leader).json == {**grant, "value": "a:80"}
    assert shared_cell.pawl_json("leader", path + "/db")["token"] == grant["token"]
    web.get(leader + "?is=a:80")
    web.get(leader + "?is=b:80", status=503)
    for session, status in zip(sessions, (200, 200, 409)):
        answer = web.post(f"/v1/locks{path}/pool?limit=2", headers=session, status=status)
    assert len(answer.json["holders"]) == 2


def test_a_member_is_listed_once_until_it_leaves_or_ends(shared_cell, webs, path):
    one, other = webs
    first, second, group = Session(one), Session(one), f"/v1/groups{path}/web"
    one.put(group, "old", headers=first)
    other.put(group, "a:80", headers=first)
    other.put(group, "b:80", headers=second)
    assert shared_cell.pawl("members", path + "/web").stdout.split() == ["a:80", "b:80"]
    page = one.get(group + "?limit=1").json
    rest = one.get(f"{group}?after={page['next']}&at={page['cell_revision']}").json
    assert [each["value"] for each in page["members"] + rest["members"]] == ["a:80", "b:80"]
    for web in webs:
        web.delete(group, headers=first)
    one.delete(second.target)
    assert other.get(group).json["members"] == []


def test_an_item_is_put_taken_and_finished_once(shared_cell, webs, path, meanwhile):
    one, other = webs
    session, queue, claims = Session(one), f"/v1/queues{path}", f"/v1/claims{path}"
    for query in "?wait=20ms", "?wait=1h":
        refusal = one.post(claims + query, headers=session.keyed("early"), status=404)
        assert refusal.json["error"] == "empty"
    taking = meanwhile(one.post, claims + "?wait=1m", headers=session.keyed("take"))
    wait_until(lambda: other.get(f"/v1/locks{path}/takers").json["locks"])
    put = other.post(queue, "job", headers=session.keyed("put")).json
    assert one.post(queue, "job", headers=session.keyed("put")).json == put
    item = taking.result().json
    assert (item["path"], item["value"], item["attempt"]) == (put["path"], "job", 1)
    assert other.post(claims, headers=session.keyed("take")).json == item
    other.post(claims, headers=session, status=404)

    settle = f"/v1/claims{item['path']}?token="
    one.delete(f"{settle}{item['token']}&release", headers=session)
    again = one.post(claims, headers=session).json
    assert again["attempt"] == 2
    one.delete(f"{settle}{item['token']}", headers=session, status=409)
    one.delete(f"{settle}{again['token']}", headers=session)
    one.post(queue, "for the command")
    taken = shared_cell.pawl("queue", "take", path, "--", "cat")
    assert taken.stdout.strip() == "for the command"


def test_a_key_gives_its_first_outcome_at_any_gateway(webs, path):
    one, other = webs
    session, node = Session(one), f"/v1/nodes{path}"
    one.delete(node, headers=session.keyed("early"), status=404)
    first = one.put(node, "first", headers=session.keyed("write")).json
    one.put(node, "second")
    assert other.put(node, "first", headers=session.keyed("write")).json == first
    other.delete(node, headers=session.keyed("early"), status=404)
    other.put(node, "third", headers=session.keyed("write"), status=422)
    other.put(node, "third", headers={"Idempotency-Key": "write"}, status=400)
    assert one.get(node).json["value"] == "second"


def test_a_release_works_but_keeps_no_answer_once_keys_have_filled_their_room(make_cell):
    cell = make_cell(replicas=1, settings={"memory": "128MiB"})
    wait_until(lambda: cell.pawl_json("status").get("memory_budget_bytes"))
    web = Http(HttpGateway(cell).start())
    session = Session(web)
    release = f"/v1/locks/a?token={web.post('/v1/locks/a', headers=session).json['token']}"
    web.put("/v1/nodes/large", "x" * 900_000)
    for key in "1234":
        web.post("/v1/txn", {"then": [{"op": "get", "path": "/large"}]}, headers=session.keyed(key))
    web.put("/v1/nodes/b", "", headers=session.keyed("write"), status=429)
    web.delete(release, headers=session.keyed("release"))
    web.delete(release, headers=session.keyed("release"), status=409)


def test_bad_requests_are_refused_and_no_name_of_a_session_is_shown(gateways, webs, path):
    web, lock = webs[0], f"/v1/locks{path}"
    session = Session(web)
    name = session["Pawl-Session"]
    for terms in {"lease": "61s"}, {"lease": "0"}, {"lease": 12}, {"label": []}, {"leese": "1s"}:
        web.post("/v1/sessions", terms, status=400)
    for query in "wait=2h", "wait=soon", "limit=0", "shared&as=a", "lock_delay=2m", "token=1":
        web.post(f"{lock}?{query}", headers=session, status=400)
    web.post(lock, status=400)
    web.post(lock, headers=session.keyed("k" * 256), status=400)
    web.delete(lock, headers=session, status=400)
    web.delete(f"/v1/claims{path}?token=1", headers=session, status=400)
    for forged in str(session.id), f"{session.id}-{'0' * 32}", name[:-1], "9" * 20 + name[-33:]:
        web.put(f"/v1/sessions/{forged}", status=410)
        web.post(lock, headers={"Pawl-Session": forged}, status=410)
    web.post(lock, headers=session)
    shown = [web.get(target).body.decode() for target in (lock, "/v1/sessions", "/v1/audit")]
    assert name[-32:] not in "".join(shown) + gateways[0].log()


@pytest.mark.long
def test_a_wait_a_lease_and_a_key_outlast_the_master(tmp_path, meanwhile):
    with Cell(tmp_path, replicas=3) as cell:
        cell.init()
        cell.start_all()
        web = Http(HttpGateway(cell).start())
        holder, waiter, lock = Session(web), Session(web), "/v1/locks/a"
        token = web.post(lock, headers=holder).json["token"]
        put = web.post("/v1/queues/q", "x", headers=holder.keyed("k")).json
        waiting = meanwhile(web.post, lock + "?wait=1m", headers=waiter)
        await_waiters(web, lock, waiter)
        cell.kill(cell.master())
        web.put(holder.target)
        assert web.post("/v1/queues/q", "x", headers=holder.keyed("k")).json == put
        web.delete(f"{lock}?token={token}", headers=holder)
        assert waiting.result().json["token"] > token
