"""Watches as server-sent events: a caller gets every change, or is told that it has not."""

import signal

import pytest

from harness import wait_until
from harness.http_client import Http
from harness.http_gateway import HttpGateway

MIB = 1024 * 1024


def summary(events):
    return [(event.data["type"], event.data["path"], event.data.get("value")) for event in events]


def test_only_a_whole_revision_moves_the_id_so_a_resumed_watch_misses_nothing(shared_cell, path):
    shared_cell.pawl("mkdir", path)
    web = Http(HttpGateway(shared_cell, "--root", path).start())
    with web.events("/v1/watch/?recursive") as cut_off:
        start = cut_off.block().id
    forged = "x\n\nid: 1\rdata: {}"
    both = [
        {"op": "set", "path": name, "value": forged, "parents": True} for name in ("/a", "/d/b")
    ]
    revision = web.post("/v1/txn", {"then": both}).json["revision"]
    deleted = web.delete("/v1/nodes/a").json["revision"]

    with web.events("/v1/watch/?recursive&from=1", {"Last-Event-ID": str(start)}) as stream:
        events = stream.take(4)
    assert [event.id for event in events] == [None, None, revision, deleted]
    assert summary(events) == [
        ("created", "/a", forged),
        ("created", "/d", ""),
        ("created", "/d/b", forged),
        ("deleted", "/a", None),
    ]
    assert {event.data["writer"] for event in events} == {"admin"}
    with web.events(f"/v1/watch/?children&values=false&from={revision}") as stream:
        assert [entry[1:] for entry in summary(stream.take(3))] == [
            ("/a", None),
            ("/d", None),
            ("/a", None),
        ]
    web.get("/v1/watch/", headers={"Last-Event-ID": "soon"}, status=400)
    web.request("HEAD", "/v1/watch/")


def test_a_watch_rides_out_a_fail_over_and_goes_on_at_another_gateway(make_cell):
    cell = make_cell(replicas=3)
    first, second = HttpGateway(cell).start(), HttpGateway(cell).start()
    web = Http(second)
    with Http(first).events("/v1/watch/a") as stream:
        web.put("/v1/nodes/a", "1")
        cell.kill(cell.master())
        web.put("/v1/nodes/a", "2")
        assert [event.data["value"] for event in stream.take(2)] == ["1", "2"]
        assert first.kill(signal.SIGTERM) == 0
    web.put("/v1/nodes/a", "3")
    with web.events("/v1/watch/a", {"Last-Event-ID": str(stream.last_id)}) as stream:
        assert stream.next().data["value"] == "3"
    wait_until(lambda: web.get("/v1/whoami").json["quota"]["used"]["watches"] == 0)


def test_a_watch_that_loses_its_permission_says_so(shared_cell, ada, path):
    web = Http(HttpGateway(shared_cell, "--config", ada.config).start())
    with web.events(f"/v1/watch{path}?recursive") as stream:
        shared_cell.pawl("acl", "revoke", web.get("/v1/whoami").json["principal"], path)
        shared_cell.pawl("set", f"{path}/secret", "x")
        end = stream.next()
        assert (end.name, end.data["error"]) == ("end", "denied")
        assert stream.next() is None


@pytest.mark.parametrize("history", ["1MiB", pytest.param("64MiB", marks=pytest.mark.long)])
def test_a_slow_reader_gets_every_change_or_learns_that_they_are_gone(make_cell, history):
    web = Http(HttpGateway(make_cell(replicas=1, settings={"history_size": history})).start())
    with web.events("/v1/watch/a") as stream:
        start = stream.block().id
        # Each of these bytes is six in JSON, so they soon fill the sockets.
        written = [web.put("/v1/nodes/a", b"\1" * (MIB // 4)).json["revision"] for _ in range(32)]
        # The changes wait in the cell, and not in the gateway.
        wait_until(lambda: web.get("/v1/whoami").json["quota"]["used"]["watches"] == 0)
        seen = []
        while len(seen) < len(written) and (event := stream.next()).name != "end":
            seen.append(event.id)
    assert seen == written[: len(seen)]
    if history == "64MiB":
        assert seen == written
        return
    assert event.data["error"] == "history_gone"
    refusal = web.get("/v1/watch/a", headers={"Last-Event-ID": str(start)}, status=410).json
    assert start < refusal["oldest_revision"] <= written[-1]
    web.get(f"/v1/nodes/a?at={written[0]}", status=410)
