"""A caller of an HTTP gateway, whose every request and answer is held to openapi.json.

    web = Http(gateway)
    web.put("/v1/nodes/a", "x")
    assert web.get("/v1/nodes/a").json["value"] == "x"
    web.get("/v1/nodes/b", status=404)
"""

import http.client
import json
from dataclasses import dataclass

from . import openapi
from .waiting import PATIENCE_S


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Event:
    """One block of a stream. `data` is None in one that only moves the id."""

    name: str
    id: int | None
    data: dict | None


class Events:
    """A stream of server-sent events. `last_id` is what a browser would resume from."""

    def __init__(self, connection, response, target):
        self.connection = connection
        self.response = response
        self.target = target
        self.last_id = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
        self.connection.close()

    def block(self):
        """None once the stream has ended."""
        fields = {}
        while (line := self.response.readline().decode()) != "\n":
            if not line.endswith("\n"):
                return None
            name, _, value = line[:-1].partition(": ")
            assert name not in fields, f"a block has {name!r} twice"
            fields[name] = value
        event = Event(fields.get("event", "message"), None, None)
        if "id" in fields:
            event.id = self.last_id = int(fields["id"])
        if "data" in fields:
            openapi.check_event(self.target, event.name, fields["data"])
            event.data = json.loads(fields["data"])
        return event

    def next(self):
        """The next event that has data; None once the stream has ended."""
        while (event := self.block()) and event.data is None:
            pass
        return event

    def take(self, count):
        return [self.next() for _ in range(count)]


class Http:
    """Each request has a connection of its own, so threads may share one of these. `headers`
    replaces the token; `context` is an ssl.SSLContext, for TLS."""

    def __init__(self, gateway, headers=None, context=None):
        self.address = gateway.address
        self.headers = gateway.headers if headers is None else headers
        self.context = context

    def send(self, method, target, body, headers):
        if self.context:
            connection = http.client.HTTPSConnection(
                self.address, timeout=PATIENCE_S, context=self.context
            )
        else:
            connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        connection.request(method, target, body, {**self.headers, **(headers or {})})
        return connection

    def request(self, method, target, body=None, headers=None, status=200):
        """A dict is sent as JSON. With `status=None`, any status will do."""
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        connection = self.send(method, target, body, headers)
        try:
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (None, answer.status), f"{method} {target}: {answer!r:.500}"
        openapi.check(method, target, body, answer.status, answer.headers, answer.body)
        return answer

    def get(self, target, **options):
        return self.request("GET", target, **options)

    def put(self, target, body=None, **options):
        return self.request("PUT", target, body, **options)

    def post(self, target, body=None, **options):
        return self.request("POST", target, body, **options)

    def delete(self, target, **options):
        return self.request("DELETE", target, **options)

    def events(self, target, headers=None):
        connection = self.send("GET", target, None, headers)
        response = connection.getresponse()
        assert response.status == 200, f"GET {target}: {response.status} {response.read()!r}"
        openapi.check("GET", target, None, response.status, response.headers, None)
        return Events(connection, response, target)
