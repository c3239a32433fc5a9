"""Nodes, transactions and reports over HTTP."""

import base64
import json
import re
import signal
import subprocess
from urllib.parse import quote, urlencode

import jsonschema
import pytest

from harness import ROOT, openapi, program, wait_until
from harness.http_client import Http
from harness.http_gateway import HttpGateway

MIB = 1024 * 1024
PAGE = "<!doctype html><script>alert(1)</script>"


@pytest.fixture
def web(shared_cell, path):
    """A caller whose root is the directory `path`."""
    shared_cell.pawl("mkdir", path)
    return Http(HttpGateway(shared_cell, "--root", path).start())


@pytest.fixture
def whole(shared_cell):
    return Http(HttpGateway(shared_cell).start())


def pages(web, target, key, pins=False):
    """Each page's entries. If it `pins`, all pages are read at the first one's revision."""
    query = {}
    while True:
        page = web.get(f"{target}&{urlencode(query)}").json
        yield page[key]
        if not page["more"]:
            return
        query = {"after": page["next"], **({"at": page["cell_revision"]} if pins else {})}


def hold(cell, path, *options):
    """Returns the holder, which lets go when it is killed, and its sequencer."""
    script = 'echo "$PAWL_SEQUENCER"; exec sleep 600'
    holder = cell.spawn_pawl("lock", path, *options, "--", "sh", "-c", script)
    holder.wait_for_lines()
    return holder, holder.lines()[0]


def without(entry, *keys):
    return {key: value for key, value in entry.items() if key not in keys}


def test_a_node_reads_as_the_command_shows_it_whatever_its_name_and_bytes(shared_cell, whole, path):
    name = f'{path}/a b+c%2F?#&"<é>'
    target = "/v1/nodes" + quote(name)
    whole.put(target, "x", status=404)
    first = whole.put(target + "?parents", b"\x00\xff")
    assert without(first.json, "revision") == {"path": name, "created": True}
    assert not whole.put(target, "line\r\n\0é").json["created"]

    node = whole.get(target)
    shown = shared_cell.pawl_json("get", name)
    assert without(node.json, "cell_revision") == without(shown, "cell_revision")
    assert node.json["value"] == "line\r\n\0é"
    assert node.headers["ETag"] == f'"{shown["revision"]}"'
    assert "value" not in whole.get(target + "?stat").json
    assert whole.request("HEAD", target).headers["ETag"] == node.headers["ETag"]
    past = whole.get(f"{target}?at={first.json['revision']}").json
    assert base64.b64decode(past["value_base64"]) == b"\x00\xff"

    assert whole.delete(f"/v1/nodes{path}", status=409).json["error"] == "not_empty"
    whole.delete(target)
    assert whole.get(target, status=404).json["error"] == "not_found"


def test_bytes_that_json_must_escape_come_back_from_a_read(whole, path):
    for contents in b"", *(b"a%cz" % byte for byte in b'\0\x1f "/\\~\x7f\x80'), bytes(range(256)):
        whole.put(f"/v1/nodes{path}", contents)
        node = whole.get(f"/v1/nodes{path}").json
        shown = (
            node["value"].encode() if "value" in node else base64.b64decode(node["value_base64"])
        )
        assert (shown, node["length"]) == (contents, len(contents))


def test_stored_bytes_are_never_served_as_a_page(web):
    web.put("/v1/nodes/index.html", PAGE, headers={"Content-Type": "text/html"})
    shown = web.get("/v1/nodes/index.html", headers={"Accept": "text/html"})
    assert shown.headers["Content-Type"].startswith("application/json")
    saved = web.get("/v1/nodes/index.html?raw", headers={"Accept": "text/html"})
    assert saved.body == PAGE.encode()
    assert saved.headers["Content-Type"] == "application/octet-stream"
    assert saved.headers["Content-Disposition"] == "attachment"
    for answer in shown, saved, web.get("/v1/nodes/" + quote(PAGE), status=404):
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in answer.headers["Content-Security-Policy"]


def test_a_guard_that_does_not_hold_changes_nothing(web):
    node = "/v1/nodes/a"
    for guard in '"7"', "*":
        web.put(node + "?parents", "x", headers={"If-Match": guard}, status=412)
    old = web.put(node, "1", headers={"If-None-Match": "*"}).headers["ETag"]
    new = web.put(node, "2", headers={"If-Match": old})
    refusal = web.put(node, "x", headers={"If-Match": old}, status=412).json
    assert (refusal["error"], refusal["revision"]) == ("wrong_revision", new.json["revision"])
    web.put(node, "x", headers={"If-None-Match": "*"}, status=412)
    web.get(node, headers={"If-Match": old}, status=412)
    for method in "PUT", "DELETE":
        for guard, status in (old, 412), ('"0"', 412), ("", 400), ('"1", "2"', 400), ("-1", 400):
            web.request(method, node, headers={"If-Match": guard}, status=status)
        web.request(method, node, headers={"If-None-Match": old}, status=400)
        web.request(method, node, headers={"Pawl-Sequencer": ""}, status=400)
    web.post("/v1/txn", {}, headers={"If-Match": old}, status=400)

    assert web.get(node, headers={"If-None-Match": old}).json["value"] == "2"
    web.get(node, headers={"If-None-Match": new.headers["ETag"]}, status=304)
    web.delete(node, headers={"If-Match": "W/" + new.headers["ETag"]})


def test_a_sequencer_fences_every_request_on_nodes(shared_cell, web, path):
    holder, sequencer = hold(shared_cell, f"{path}/lock")
    fence = {"Pawl-Sequencer": sequencer}
    web.put("/v1/nodes/a", "held", headers=fence)
    assert web.get("/v1/nodes/a", headers=fence).json["value"] == "held"
    holder.terminate()
    holder.finish()
    for method in "GET", "PUT", "DELETE":
        refusal = web.request(method, "/v1/nodes/a", headers=fence, status=412)
        assert refusal.json["error"] == "stale_sequencer"
    web.post("/v1/txn", {"then": [{"op": "delete", "path": "/a"}]}, headers=fence, status=412)
    assert web.get("/v1/nodes/a").json["value"] == "held"


def test_nothing_outside_the_root_can_be_reached(shared_cell, web, path):
    shared_cell.pawl("set", f"{path}-beside", "secret")
    outside = f"..{path}-beside"
    for spelling in outside, outside.replace(".", "%2e"), quote(outside, ""), "/a", "a/./b", "%00":
        web.get(f"/v1/nodes/{spelling}", status=400)
    web.get("/v1/nodes-beside", status=404)
    web.get(f"/v1/nodes/?list&after={outside}", status=400)
    web.post("/v1/txn", {"then": [{"op": "get", "path": f"/{outside}"}]}, status=400)
    _, sequencer = hold(shared_cell, f"{path}-lock")
    web.put("/v1/nodes/a", headers={"Pawl-Sequencer": sequencer}, status=403)
    web.post("/v1/txn", {"if": [{"sequencer": sequencer}]}, status=403)
    web.get("/v1/sessions", status=403)
    web.get("/v1/quotas", status=403)
    web.post("/v1/evict/1", status=403)
    assert web.get("/v1/locks/?recursive").json["locks"] == []
    assert [event["path"] for event in web.get("/v1/audit/").json["events"]] == ["/"]
    web.delete("/v1/nodes/", status=400)
    web.post("/v1/txn", {"then": [{"op": "delete", "path": "/"}]}, status=400)
    assert web.get("/v1/nodes").json["path"] == "/"
    assert web.get("/v1/whoami").json["root"] == path


def test_a_mistake_is_named_and_changes_nothing(web):
    for method, target, body, status, words in [
        ("PUT", "/v1/nodes/a?parent", "x", 400, '"parent" is not a parameter'),
        ("PUT", "/v1/nodes/a?parents&parents", "x", 400, "twice"),
        ("PUT", "/v1/nodes/a?parents=maybe", "x", 400, "true or false"),
        ("PUT", "/v1/nodes/a/b", "x", 404, "(?parents"),
        ("PUT", "/v1/nodes/a%4", "x", 400, "two hex digits"),
        ("PUT", "/v1/nodes/a%ff", "x", 400, "UTF-8"),
        ("PUT", "/v1/nodes/" + "a" * 1020, "x", 400, "1024 bytes"),
        ("GET", "/v1/nodes/?at=0", None, 400, "?at must be"),
        ("GET", "/v1/nodes/?list&limit=2001", None, 400, "1 to 2000"),
        ("GET", "/v1/nodes/?limit=1", None, 400, "need ?list"),
        ("GET", "/v1/nodes/?list&raw", None, 400, "only one of"),
        ("DELETE", "/v1/nodes/a", "x", 400, "no body"),
        ("POST", "/v1/nodes/a", "x", 405, "only GET, PUT, DELETE"),
        ("POST", "/v1/txn", "", 400, "is empty"),
        ("POST", "/v1/txn", '{"then": [', 400, "line 1"),
        ("POST", "/v1/txn", {"then": [{"op": "set", "path": "/a"}]}, 400, "then[0].value"),
        ("POST", "/v1/txn", {"then": [{"op": "get", "path": "/"}] * 10_001}, 413, "10000"),
    ]:
        assert words in web.request(method, target, body, status=status).json["message"]
    assert web.get("/v1/nodes/?list").json["nodes"] == []


def test_a_transaction_runs_one_branch_and_reports_as_the_command_does(shared_cell, web, path):
    web.put("/v1/nodes/q?directory")
    script = {
        "if": [{"path": "/a", "exists": False}],
        "then": [
            {"op": "set", "path": "/a", "value_base64": "/w==", "stat": True},
            {"op": "create", "path": "/q/", "sequential": True},
            {"op": "create", "path": "/", "sequential": True, "ten_digits": True},
        ],
        "else": [{"op": "get", "path": "/a"}],
    }
    done = web.post("/v1/txn", script).json
    assert done["succeeded"] and done["results"][0]["stat"]["path"] == "/a"
    for result in done["results"]:
        assert shared_cell.pawl_json("stat", path + result["path"])["revision"] == done["revision"]

    missed = web.post("/v1/txn", script).json
    native = json.dumps(script).replace('"/a"', f'"{path}/a"')
    shown = shared_cell.pawl_json("txn", "-", input=native, status=1)
    shown["results"][0]["path"] = "/a"
    assert without(missed, "revision") == without(shown, "revision")

    broken = {"then": [{"op": "delete", "path": "/a"}, {"op": "delete", "path": "/b"}]}
    assert web.post("/v1/txn", broken, status=404).json["failed_operation"] == 1
    assert web.get("/v1/nodes/a?raw").body == b"\xff"


def test_a_body_of_tiny_values_cannot_swell_in_the_gateway(shared_cell, path):
    shared_cell.pawl("mkdir", path)
    gateway = HttpGateway(shared_cell, "--root", path).start()
    before = gateway.peak_bytes()
    refusal = Http(gateway).post("/v1/txn", "[" + "{}," * MIB + "{}]", status=413)
    assert "500000 JSON values" in refusal.json["message"]
    assert gateway.peak_bytes() - before < 64 * MIB
    marks = '\\"' + ",{[" * (MIB // 4)
    script = {"then": [{"op": "set", "path": "/a", "value": marks}, {"op": "get", "path": "/"}]}
    results = Http(gateway).post("/v1/txn", script).json["results"]
    assert [(each["op"], each["path"]) for each in results] == [("set", "/a"), ("get", "/")]


def test_writes_that_wait_for_a_dead_cacher_hold_up_no_others(shared_cell, path):
    shared_cell.pawl("set", "-p", f"{path}/cached", "old")
    gateway = HttpGateway(shared_cell, "--root", path).start()
    web = Http(gateway)
    reader = shared_cell.spawn(
        program("cached_reader"), f"{path}/cached", 12_000, stdin=subprocess.PIPE, bufsize=0
    )
    reader.stdin.write(b"1 0\n")
    wait_until(lambda: "read old" in reader.output())
    web.put("/v1/nodes/other")
    reader.send_signal(signal.SIGSTOP)
    held = [web.send("PUT", "/v1/nodes/cached", b"new", None) for _ in range(20)]
    wait_until(lambda: gateway.metrics()["pawl_gateway_requests_total"] == 21)

    web.put("/v1/nodes/other")
    web.post("/v1/txn", {"then": [{"op": "delete", "path": "/other"}]})
    session = {"Pawl-Session": web.post("/v1/sessions").json["session"]}
    web.post("/v1/locks/lock", headers=session)
    assert web.get("/v1/nodes/cached").json["value"] == "old"
    reader.send_signal(signal.SIGCONT)
    assert {each.getresponse().status for each in held} == {200}


@pytest.mark.parametrize(
    "count, limit", [(25, 10), pytest.param(200_000, 2000, marks=pytest.mark.long)]
)
def test_a_directory_is_listed_in_pages_of_one_revision(make_cell, count, limit):
    web = Http(HttpGateway(make_cell(replicas=1)).start())
    names = [f"{number:06} &+" for number in range(count)]
    web.put("/v1/nodes/d?directory")
    for start in range(0, count, 10_000):
        batch = names[start : start + 10_000]
        web.post("/v1/txn", {"then": [{"op": "create", "path": f"/d/{name}"} for name in batch]})

    listed = []
    for page in pages(web, f"/v1/nodes/d/?list&limit={limit}", "nodes", pins=True):
        assert len(page) <= limit
        listed += [node["name"] for node in page]
        web.put("/v1/nodes/d/late")
    assert listed == names
    jump = web.get("/v1/nodes/d?list&limit=1&after=000020").json
    assert [node["path"] for node in jump["nodes"]] == ["/d/000020 &+"]


def test_a_holder_is_listed_evicted_and_remembered(shared_cell, whole, path):
    lock = f"{path}/lock"
    holder, _ = hold(shared_cell, lock, "--label", "<b>job</b>")
    shared_cell.spawn_pawl("lock", lock, "--", "true")
    wait_until(lambda: len(whole.get(f"/v1/locks{lock}").json["locks"]) == 2)
    claims = sum(pages(whole, f"/v1/locks{path}?recursive&limit=1", "locks"), [])
    shown = shared_cell.pawl_json("locks", path)["locks"]
    assert [without(c, "age_ms") for c in claims] == [without(c, "age_ms") for c in shown]
    session = claims[0]["session"]
    own = whole.get(f"/v1/locks/?recursive&session={session}").json["locks"]
    assert [(claim["path"], claim["state"]) for claim in own] == [(lock, "holding")]
    sessions = sum(pages(whole, "/v1/sessions?limit=2", "sessions"), [])
    assert [each["label"] for each in sessions if each["session"] == session] == ["<b>job</b>"]

    assert whole.post(f"/v1/evict/{session}").json == {"session": session}
    assert holder.finish() == 79
    whole.post("/v1/evict/me", status=400)

    def grants():
        events = sum(pages(whole, f"/v1/audit{lock}?exact&limit=2", "events"), [])
        return [event["session"] for event in events if event["type"] == "granted"]

    wait_until(lambda: grants() == [session, claims[1]["session"]])
    above = whole.get(f"/v1/audit{path}?exact").json["events"]
    assert {event["path"] for event in above} == {path}


def test_a_caller_sees_only_what_its_principal_may(shared_cell, ada, path):
    web = Http(HttpGateway(shared_cell, "--config", ada.config).start())
    web.put(f"/v1/nodes{path}/a", "mine")
    for target in "nodes/pawl/acl?list", "watch/pawl/acl":
        assert web.get(f"/v1/{target}", status=403).json["error"] == "denied"
    me = web.get("/v1/whoami").json
    assert me["roles"] == [] and me["quota"]["used"]["nodes"] >= 1
    for report in "sessions", "quotas":
        assert {each["principal"] for each in web.get(f"/v1/{report}").json[report]} == {
            me["principal"]
        }


def test_the_cell_is_reported_with_its_traffic_and_through_an_outage(make_cell):
    cell = make_cell(replicas=1)
    web = Http(HttpGateway(cell).start())
    before = web.get("/v1/cell").json
    assert set(before) == {*cell.status(), "time_ms"} and before["healthy"]
    for _ in range(3):
        web.put("/v1/nodes/a")
        web.get("/v1/nodes/a")
    first, second = (each["replicas"][0]["traffic"] for each in (before, web.get("/v1/cell").json))
    assert second["reads"] - first["reads"] == 3 <= second["changes"] - first["changes"]
    assert sum(second["latency_counts"]) - sum(first["latency_counts"]) >= 6

    cell.kill_all()
    down = web.get("/v1/cell").json
    assert down["master"] is None and down["problems"] and not down["replicas"][0]["reachable"]


def test_the_gateway_replaces_a_session_of_its_own_that_is_evicted(make_cell):
    cell = make_cell(replicas=1)
    web = Http(HttpGateway(cell).start())
    web.put("/v1/nodes/a", "1")
    for session in web.get("/v1/sessions").json["sessions"]:
        if session["label"].startswith("http gateway"):
            cell.pawl("evict", str(session["session"]))
    for method in "PUT", "GET":
        # A request that overtakes the news of the eviction is told to ask again.
        assert web.request(method, "/v1/nodes/a", status=None).status in (200, 503)
        web.request(method, "/v1/nodes/a")


def test_a_gateway_that_stops_says_which_requests_may_take_effect(make_cell):
    cell = make_cell(replicas=1)
    gateway = HttpGateway(cell).start()
    web = Http(gateway)
    web.put("/v1/nodes/a", "1")
    with web.events("/v1/watch/a") as stream:
        cell.pause(1)
        asked = [("PUT", "/v1/nodes/a"), ("GET", "/v1/nodes/a"), ("GET", "/v1/cell")]
        waiting = [web.send(method, target, None, None) for method, target in asked]
        wait_until(lambda: gateway.metrics()["pawl_gateway_requests_total"] == 5)
        assert gateway.kill(signal.SIGTERM) == 0
        write, read, survey = (each.getresponse().status for each in waiting)
        assert (write, read) == (504, 503) and survey in (200, 503)
        assert stream.next() is None


@pytest.mark.long
def test_a_write_is_called_unsent_only_if_it_never_takes_effect(make_cell):
    cell = make_cell(replicas=1)
    web = Http(HttpGateway(cell).start())
    web.put("/v1/nodes/a", "1")
    cell.pause(1)
    assert web.put("/v1/nodes/a", "2", status=504).json["error"] == "outcome_unknown"
    cell.kill_all()
    assert web.put("/v1/nodes/b", "3", status=503).json["error"] == "not_sent"
    cell.start_all()
    wait_until(lambda: web.put("/v1/nodes/c", status=None).status == 200)
    web.get("/v1/nodes/b", status=404)


def test_the_description_is_served_and_has_no_request_that_the_gateway_lacks(web):
    assert web.get("/openapi.json").json == openapi.DESCRIPTION
    for template, item in openapi.DESCRIPTION["paths"].items():
        if template.startswith("/v1/"):
            target = "/".join("x" if "{" in part else part for part in template.split("/"))
            allowed = web.request("PATCH", target, status=405).headers["Allow"]
            assert set(allowed.lower().split(", ")) == set(item) - {"parameters"}, template


def test_an_answer_that_the_description_lacks_fails_a_test():
    headers = {"Content-Type": "application/json"}
    openapi.check("DELETE", "/v1/nodes/a", None, 200, headers, '{"path": "/a", "revision": 1}')
    for target, status, body in [
        ("/v1/nodes/a", 200, '{"path": "/a", "revision": 1, "new": 1}'),
        ("/v1/nodes/a?new", 200, '{"path": "/a", "revision": 1}'),
        ("/v1/nodes/a", 418, '{"error": "", "message": ""}'),
        ("/v1/new", 200, "{}"),
    ]:
        with pytest.raises((AssertionError, jsonschema.ValidationError)):
            openapi.check("DELETE", target, None, status, headers, body)


def test_the_requests_in_the_manual_work_with_curl(shared_cell, path, tmp_path):
    shared_cell.pawl("mkdir", path)
    gateway = HttpGateway(shared_cell, "--root", path, token_file=tmp_path / "token").start()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/use/http.md").read_text(), re.S)
    script = re.sub(r"(?m)^(pawl-gateway|web 'watch).*", "", "".join(blocks))
    script = script.replace("127.0.0.1:8080", gateway.address)
    shown = shared_cell.run("bash", "-c", f"cd {tmp_path}\n{script}").stdout
    written, read, swapped = map(json.loads, shown.splitlines())
    assert written["created"] and read["value"] == "blue" and swapped["succeeded"]
