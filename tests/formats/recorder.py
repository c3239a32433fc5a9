"""Talks to a replica and writes down the transcript, leaving open what may differ between runs."""

import itertools
import time

from harness.raw import CHANGES
from transcript import NOTICE, RESPONSE, Conversation, filled_in

EPOCH, SLOT, INVALIDATION = {"epoch"}, {"slot"}, {"invalidation"}

MEMORY_PLACES = 13, 14, 15

# For each method or notice: places in what it says, and what to write there. "*" is every entry.
VIEW = {(0, 5): EPOCH, (0, 6, "*", 5): ...}
LEFT_OPEN = {
    **dict.fromkeys(["hello", "locate", "add_member", "remove_member", "handover"], VIEW),
    "status": {**VIEW, **{(1, place): ... for place in (1, 6, 7, 8, 9, *MEMORY_PLACES, 16, 17)}},
    "verify": {(0,): SLOT},
    "checksum": {(0,): SLOT, (2,): ...},
    "backup": {(1,): ..., (2,): ..., (3,): ...},
    "create_session": {(1,): EPOCH},
    "resume": {(1,): EPOCH},
    "locks": {(1, "*", 8): ...},
    "sessions": {(1, "*", 4): ...},
    "whoami": {(1, "*", 4): ...},
    "invalidate": {(1,): INVALIDATION},
    "current": {(1,): ...},
}


class Recorder(Conversation):
    def __init__(self, replica):
        super().__init__(replica)
        self.lines = []
        self._ids = itertools.count(1)
        self._chosen = {}
        self._began_ms = int(time.time() * 1000)

    def call(self, principal, method, *parameters, status=0):
        return self.answer(*self.ask(principal, method, *parameters), status)

    def ask(self, principal, method, *parameters):
        request = (0, next(self._ids), method, parameters)
        self.lines.append(f"{principal} > {request}")
        self.send(principal, filled_in(request, self._chosen))
        return principal, request

    def answer(self, principal, request, status=0):
        _, _, error, result = self.receive(principal, RESPONSE, request[1])
        assert (error[0] if error else 0) == status, (request, error)
        if error:
            outcome = self._pattern(error, {(1,): ..., (4,): ...}), None
        else:
            outcome = None, tuple(self._pattern(result, LEFT_OPEN.get(request[2], {})))
        self._heard(principal, (RESPONSE, request[1], *outcome))
        return result

    def notice(self, principal, name):
        fields = self.receive(principal, NOTICE, name)[2]
        self._heard(principal, (NOTICE, name, self._pattern(fields, LEFT_OPEN.get(name, {}))))

    def save(self, file):
        file.write_text("".join(f"{line}\n" for line in self.lines), encoding="utf-8")

    def _heard(self, principal, message):
        self.lines.append(f"{principal} < {message}".replace("Ellipsis", "..."))

    def _pattern(self, value, left_open):
        if () in left_open:
            if isinstance(left_open[()], set):
                self._chosen[min(left_open[()])] = value
            return left_open[()]
        if not isinstance(value, list):
            is_new_time = isinstance(value, int) and self._began_ms <= value <= time.time() * 1000
            return ... if is_new_time else value
        parts = [
            self._pattern(part, {at[1:]: to for at, to in left_open.items() if at[0] in (n, "*")})
            for n, part in enumerate(value)
        ]
        return parts if all(isinstance(part, list) for part in value) else tuple(parts)


class Session:
    """Calling a method of the protocol on it fills in the four leading fields."""

    def __init__(self, recorder, principal, session_id):
        self.recorder, self.principal, self.id = recorder, principal, session_id
        self.number = self.confirmed = 0

    @classmethod
    def create(cls, recorder, principal, label, lease_ms=60_000, secret=b""):
        fields = EPOCH, label.encode().ljust(16, b"."), lease_ms, "host-1", 4321, label, 0, secret
        return cls(recorder, principal, recorder.call(principal, "create_session", *fields)[0])

    def __call__(self, method, *parameters, status=0):
        self.number += method in CHANGES
        head = self.id, EPOCH, self.number, self.confirmed
        return self.recorder.call(self.principal, method, *head, *parameters, status=status)

    def renew(self, method, *last_fields, status=0):
        fields = self.id, EPOCH, self.confirmed, *last_fields
        return self.recorder.call(self.principal, method, *fields, status=status)

    def resume(self, tenancy, secret, status=0):
        fields = self.id, EPOCH, secret, tenancy, 50_000, "host-2", 8765, "resumed"
        if result := self.recorder.call(self.principal, "resume", *fields, status=status):
            self.number = self.confirmed = result[3]

    def notice(self, name):
        self.recorder.notice(self.principal, name)
