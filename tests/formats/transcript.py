"""Transcripts: what clients sent to a replica, and what it must answer.

A line is `PRINCIPAL > MESSAGE` or `PRINCIPAL < MESSAGE`, the message written as a Python literal:

    (1, 'a')    a structure, to which a later release may append fields
    [1, 2]      a list, of exactly these
    ...         any value: a time, say, or the wording of an error
    {'epoch'}   a value that the replica chooses, and that is then the same wherever it is named
"""

import ast
import contextlib

RESPONSE, NOTICE = 1, 2
REPORT_CELL_VERSION = 5


class Conversation(contextlib.ExitStack):
    """One connection for each principal. Notices and responses may pass each other."""

    def __init__(self, replica):
        super().__init__()
        self._replica = replica
        self._connections = {}
        self._unread = []

    def send(self, principal, message):
        if principal not in self._connections:
            self._connections[principal] = self.enter_context(self._replica.connect(principal))
        self._connections[principal].send(message)

    def receive(self, principal, kind, tag):
        """The response with that id, or the next notice of that name."""
        while True:
            for unread in self._unread:
                if unread[0] == principal and unread[1][:2] == [kind, tag]:
                    self._unread.remove(unread)
                    return unread[1]
            message = self._connections[principal].receive()
            if not only_reports_progress(message):
                self._unread.append((principal, message))


def only_reports_progress(message):
    return message[:2] == [NOTICE, "changes"] and not message[2][2] and not message[2][4]


def matches(expected, actual, chosen):
    if isinstance(expected, set):
        return chosen.setdefault(*expected, actual) == actual
    if isinstance(expected, (tuple, list)):
        if not isinstance(actual, list) or len(actual) < len(expected):
            return False
        if isinstance(expected, list) and len(actual) > len(expected):
            return False
        return all(matches(one, other, chosen) for one, other in zip(expected, actual))
    return expected is ... or (type(expected), expected) == (type(actual), actual)


def filled_in(value, chosen):
    if isinstance(value, set):
        return chosen[min(value)]
    if isinstance(value, (tuple, list)):
        return [filled_in(part, chosen) for part in value]
    return value


def at_todays_version(status, actual):
    """A cell that an earlier release founded rises to the version that its replicas support."""
    view, report = status[3]
    supported = actual[3][1][REPORT_CELL_VERSION + 1]
    report = *report[:REPORT_CELL_VERSION], supported, *report[REPORT_CELL_VERSION + 1 :]
    return *status[:3], (view, report)


def replay(file, replica, amend=lambda text: text):
    chosen, methods = {}, {}
    with Conversation(replica) as conversation:
        for number, line in enumerate(amend(file.read_text(encoding="utf-8")).splitlines(), 1):
            principal, direction, literal = line.split(" ", 2)
            message = ast.literal_eval(literal)
            if direction == ">":
                conversation.send(principal, filled_in(message, chosen))
                methods[message[1]] = message[2]
            else:
                actual = conversation.receive(principal, *message[:2])
                if methods.get(message[1]) == "status":
                    message = at_todays_version(message, actual)
                assert matches(message, actual, chosen), f"{file}:{number}\n{message}\n{actual}"
