"""What hosts have reported of a directory's versions."""

from dataclasses import dataclass

from ._library import pawl_version_list
from ._pointers import Made
from ._values import Named, read_array, read_struct


class Verdict(Named):
    TOOK = 0
    REFUSED = 1
    """The host keeps the version that it had."""
    FAILED = 2
    """The version is in place, but could not be put to use."""


@dataclass(frozen=True, kw_only=True)
class HostReport:
    host: str
    place: str
    reason: str
    verdict: Verdict
    is_in_place: bool
    """This is the version that the host had when it last reported."""


@dataclass(frozen=True, kw_only=True)
class VersionEntry:
    revision: int
    is_kept: bool
    """False for a version that has been cleared away, but that a host still has."""
    published_ms: int
    file_count: int
    reports: list[HostReport]


def read_version_list(made: Made) -> list[VersionEntry]:
    found = made.read(pawl_version_list)
    entries = []
    for entry in read_array(found.versions, found.count):
        listed = read_array(entry.reports, entry.report_count)
        reports = [read_struct(HostReport, each) for each in listed]
        entries.append(read_struct(VersionEntry, entry, reports=reports))
    return entries
