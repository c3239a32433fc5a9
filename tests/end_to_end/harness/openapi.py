"""Holds the HTTP gateway's requests and answers to gateways/http/openapi.json.

An answer must have a status, a type and a body that its operation lists. A request that succeeded
must have used only what its operation lists; one that was refused may have been anything.
"""

import functools
import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema

DESCRIPTION = json.loads((Path(__file__).parents[3] / "gateways/http/openapi.json").read_text())
# HTTP itself refuses with these, whatever the operation. Only they may fall to "default".
GENERAL_STATUSES = {405, 408, 411, 414, 415, 417, 421, 431, 501, 505}
KEPT_ENTRIES = 25


def resolve(part):
    if "$ref" not in part:
        return part
    return functools.reduce(dict.get, part["$ref"].split("/")[1:], DESCRIPTION)


def shorten(value):
    """Keeps both ends of a long list. Checking all of 200,000 entries would take a minute."""
    if isinstance(value, dict):
        return {key: shorten(each) for key, each in value.items()}
    if isinstance(value, list) and len(value) > 2 * KEPT_ENTRIES:
        return value[:KEPT_ENTRIES] + value[-KEPT_ENTRIES:]
    return value


def validate(value, schema):
    whole = {**schema, "components": DESCRIPTION["components"]}
    jsonschema.Draft202012Validator(whole).validate(shorten(value))


def find_operation(method, path):
    """With its path's parameters among its own. None if the description has no such request."""
    name = "get" if method == "HEAD" else method.lower()
    for template, item in DESCRIPTION["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template.replace("/{path}", "(/.*)?"))
        if re.fullmatch(pattern, path) and name in item:
            parameters = item.get("parameters", []) + item[name].get("parameters", [])
            return {**item[name], "parameters": [resolve(each) for each in parameters]}
    return None


def check_request(operation, query, body):
    known = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
    given = {name for name, _ in parse_qsl(query, keep_blank_values=True)}
    assert given <= known, f"{operation['operationId']} does not describe {given - known}"
    if not body:
        return
    assert "requestBody" in operation, f"{operation['operationId']} describes no body"
    if form := resolve(operation["requestBody"])["content"].get("application/json"):
        validate(json.loads(body), form["schema"])


def check_event(target, name, data):
    """For one server-sent event; `name` is "message" if it has none."""
    operation = find_operation("GET", urlsplit(target).path)
    events = operation["responses"]["200"]["content"]["text/event-stream"]["x-events"]
    validate(json.loads(data), events[name])


def check(method, target, request_body, status, headers, body):
    """`body` is None for a stream, whose events go to check_event."""
    address = urlsplit(target)
    operation = find_operation(method, address.path)
    if operation is None:
        if address.path.startswith("/v1/"):
            assert status >= 400, f"{method} {target} gave {status}, and is not described"
        if status >= 400 and body:
            validate(json.loads(body), {"$ref": "#/components/schemas/Error"})
        return
    responses = operation["responses"]
    response = responses.get(str(status), status in GENERAL_STATUSES and responses.get("default"))
    assert response, f"{operation['operationId']} does not describe {status}: {body!r:.300}"
    if status < 400:
        check_request(operation, address.query, request_body)
    forms = resolve(response).get("content")
    if forms is None:
        assert not body, f"{operation['operationId']} describes no body for {status}"
        return
    content_type = {name.lower(): value for name, value in headers.items()}["content-type"]
    media_type = content_type.partition(";")[0]
    assert media_type in forms, f"{operation['operationId']} does not describe {media_type}"
    if media_type == "application/json" and method != "HEAD":
        validate(json.loads(body), forms[media_type]["schema"])
