"""What the Python package says of an argument of the wrong type."""

import inspect
import io
from decimal import Decimal

import pytest

from harness.python import load_pawl

pawl = load_pawl()


def refusal_of(call, arguments, name, wrong):
    is_spread = inspect.signature(call).parameters[name].kind == inspect.Parameter.VAR_POSITIONAL
    try:
        call(wrong) if is_spread else call(**arguments | {name: wrong})
    except (pawl.Error, TypeError) as refusal:
        return str(refusal) if isinstance(refusal, pawl.WrongType) else type(refusal).__name__
    return "it was accepted"


def test_every_argument_of_every_call_is_named_if_its_type_is_wrong(shared_cell, path):
    good = {
        **dict.fromkeys(["path", "directory"], path),
        **dict.fromkeys(["value", "sequencer", "principal", "scheme"], "x"),
        **dict.fromkeys(["revision", "count", "session", "replica"], 99),
        "address": "127.0.0.1:1",
        "acl_list": [pawl.Allow("world", "anyone")],
        "file": io.BytesIO(),
        "files": {"a": "x"},
    }
    # What a call needs besides, for it to look at the rest.
    needs = {"once": {"key": "k"}, "set_acl": {"read": "admin"}, "set_quota": {"nodes": 1}}
    needs |= dict.fromkeys(["connect", "open_cell"], {"config": shared_cell.config})
    with pawl.connect(shared_cell.config) as s, pawl.open_cell(shared_cell.config) as cell:
        s.queue_put(path, "x")
        objects = [s, cell, s.lock(path), s.open(path), s.watch(path), s.view(path)]
        objects += [s.queue_take(path), s.once(f"{path}-job", key="k"), pawl.If, pawl.Do, pawl.Ask]
        calls = [pawl.connect, pawl.open_cell, pawl.Allow]
        for each in objects:
            methods = inspect.getmembers(each if inspect.isclass(each) else type(each), callable)
            calls += [getattr(each, name) for name, _ in methods if not name.startswith("_")]
        calls.remove(objects[5].get)  # As with any dict, a key of another type is just absent.
        tried, unclear = 0, []
        for call in calls:
            parameters = inspect.signature(call).parameters
            plain = [each for each in parameters.values() if each.kind != each.VAR_POSITIONAL]
            required = [each.name for each in plain if each.default is each.empty]
            arguments = {name: good.get(name) for name in required} | needs.get(call.__name__, {})
            for name in parameters:
                said = refusal_of(call, arguments, name, object())
                if f"{name} must be" not in said or "object" not in said:
                    unclear.append(f"{call.__qualname__}({name}): {said}")
                tried += 1
        assert tried > 250 and unclear == []


@pytest.mark.parametrize(
    "call, said",
    [
        (lambda: pawl.Do.create("/a", ttl="3s"), "ttl must be a number of seconds, such as 3"),
        (lambda: pawl.Allow("world", "anyone", "r"), "such as Right.READ . Right.WRITE, not the"),
        (lambda: pawl.Do.create("/a", parents="no"), "parents must be True or False, not the str"),
        (lambda: pawl.Do.create("/a", parents=2), "parents must be True or False, not the int 2"),
        (lambda: pawl.Do.create("/a", acl_list="r"), "acl_list must be a list of pawl.Allow"),
        (
            lambda: pawl.Do.set("/a", {"secret": 1}),
            "value must be bytes or a str, not dict: encode",
        ),
        (lambda: pawl.If.revision("/a", 1.5), "revision must be an int, not the float 1.5"),
        (lambda: pawl.connect(login=("me", "secret")), "login must be a str"),
        (lambda: pawl.connect(on_event=pawl.aio.Session.close), "must be a plain function"),
    ],
)
def test_a_refusal_says_what_to_give_and_quotes_no_secret(call, said):
    with pytest.raises(TypeError, match=said) as refusal:
        call()
    assert isinstance(refusal.value, pawl.Invalid) and "secret" not in str(refusal.value)


def test_any_kind_of_number_is_a_time(shared_cell):
    with pawl.connect(shared_cell.config, lease=Decimal("2.5"), timeout=Decimal(30)) as s:
        assert 0 < s.lease_left <= 2.5
        pytest.raises(pawl.Invalid, s.get, "/", timeout=10**400)
