"""A session's recipes. They read and wait on other sessions, and so ride out any outage."""

from __future__ import annotations

from collections.abc import Mapping

from . import _follows, _recipes
from ._arguments import Value, contents, flags, guards, integer, number, optional_text, switch, text
from ._client import Client
from ._held import Held, opening
from ._items import Item, QueueEntry
from ._library import Constant, lib, pawl_queue_page, pawl_run_list, pawl_set
from ._locks import DEFAULT_LOCK_DELAY_S, Lock
from ._once import Job, Run
from ._recipes import Options
from ._registrations import Registration
from ._rollouts import Verdict, VersionEntry, read_version_list
from ._streams import Stream
from ._values import Version, read_array, read_contents, read_struct
from ._errors import Invalid, wrong_type


class RecipeCalls(Held):
    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._agents = _recipes.Agents(client)

    async def publish(
        self,
        directory: str,
        files: Mapping[str, Value],
        *,
        modes: Mapping[str, int] | None = None,
        groups: Mapping[str, str] | None = None,
        keep: int | None = None,
        allow_empty: bool = False,
        must_create: bool = False,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Makes the files the current version, all at once, and returns its revision. A file that
        is not in `modes` gets 0o600, and `groups` names the group that a mode such as 0o640 is for.
        `keep=1` deletes every older version. One with no file is Invalid, unless `allow_empty`.
        With `must_create` it must be the first."""
        path = text("directory", directory)
        chosen = flags(
            allow_empty=(allow_empty, Constant.ALLOW_EMPTY),
            must_create=(must_create, Constant.MUST_CREATE),
        )
        most = 0 if keep is None else integer("keep", keep, 1, 5)
        given = Options(
            timeout, chosen, can_try=False, limit=most, **guards(if_revision, sequencer)
        )
        arrays = *_recipes.entries(files), *_recipes.mode_array(modes or {}, groups or {})
        return await self._agents.revision_of(
            lib.pawl_publish_with_modes, path, *arrays, given, fenced=True
        )

    async def fetch(
        self, directory: str, *, at: int | None = None, timeout: float | None = None
    ) -> Version:
        """One whole version: the current one, or the one that was current at the revision `at`."""
        given = Options(timeout, can_try=False, revision=number("at", at))
        made = await self._agents.made_by(
            lib.pawl_fetch, lib.pawl_set_free, text("directory", directory), given
        )
        return _recipes.read_version(made)

    def follow_versions(self, directory: str) -> Stream[Version]:
        """The current version once there is one, and then the newest after each change."""
        return _follows.follow(
            self._agents,
            lib.pawl_fetch_next,
            directory,
            (b"/current", 0),
            lambda known: known.read(pawl_set).revision if known else 0,
            _recipes.read_version,
        )

    async def report_version(
        self,
        directory: str,
        revision: int,
        verdict: Verdict = Verdict.TOOK,
        *,
        reason: str = "",
        host: str | None = None,
        place: str = "",
        timeout: float | None = None,
    ) -> None:
        """Tells publishers what this host did with a version. `place` tells one host's copies
        apart. It needs the right to write DIRECTORY/hosts, which fetching does not."""
        if not isinstance(verdict, Verdict):
            raise wrong_type("verdict", "from pawl.Verdict, such as Verdict.REFUSED", verdict)
        await self._agents.run(
            lib.pawl_report_version,
            text("directory", directory),
            integer("revision", revision, 1, 2**64 - 1),
            optional_text("host", host),
            text("place", place),
            verdict,
            text("reason", reason),
            Options(timeout, can_try=False),
            fenced=False,
        )

    async def wait_for_hosts(
        self, directory: str, revision: int, count: int, *, timeout: float | None = None
    ) -> None:
        """Waits until that many hosts have taken the version. Unsafe as soon as one has refused it
        or failed, and WrongRevision if one has skipped it for a newer version."""
        wanted = (
            text("directory", directory),
            integer("revision", revision, 1, 2**64 - 1),
            integer("count", count, 0, 2**64 - 1),
        )
        given, line = Options(timeout, can_try=True), None if timeout == 0 else ("hosts", *wanted)
        await self._agents.run(lib.pawl_wait_for_hosts, *wanted, given, fenced=False, line=line)

    async def versions(self, directory: str, *, timeout: float | None = None) -> list[VersionEntry]:
        """The versions, newest first, and what hosts have reported of each."""
        arguments = text("directory", directory), Options(timeout, can_try=False)
        made = await self._agents.made_by(lib.pawl_versions, lib.pawl_version_list_free, *arguments)
        return read_version_list(made)

    @opening
    def register(
        self, directory: str, value: Value, *, timeout: float | None = None
    ) -> Registration:
        """Lists `value` in a group, and returns once it is listed."""
        return Registration(self._client, directory, value, timeout)

    async def members(self, directory: str, *, timeout: float | None = None) -> list[bytes]:
        """The group's values, sorted."""
        given = Options(timeout, can_try=False)
        made = await self._agents.made_by(
            lib.pawl_members, lib.pawl_set_free, text("directory", directory), given
        )
        return _recipes.read_members(made)

    def follow_members(self, directory: str) -> Stream[list[bytes]]:
        """The group's values now, and after each change. No directory is no members."""
        return _follows.follow(
            self._agents,
            lib.pawl_members_next,
            directory,
            (b"", Constant.CHILDREN),
            lambda known: known,
            _recipes.read_members,
        )

    async def queue_put(
        self,
        directory: str,
        value: Value,
        *,
        limit: int | None = None,
        must_create: bool = False,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Adds an item, waiting while the queue has `limit` of them. Returns the revision.
        `if_revision` is compared with the last put's, and `must_create` requires that there was
        none."""
        most, guarded = number("limit", limit, 32), guards(if_revision, sequencer)
        chosen = flags(must_create=(must_create, Constant.MUST_CREATE))
        given = Options(timeout, chosen, can_try=True, limit=most, **guarded)
        path = text("directory", directory)
        line = ("put", path, most) if most and timeout != 0 else None
        return await self._agents.revision_of(
            lib.pawl_queue_put, path, *contents(value), given, fenced=True, line=line
        )

    @opening
    def queue_take(
        self, directory: str, *, sequencer: str | None = None, timeout: float | None = None
    ) -> Item:
        """Waits for the oldest unclaimed item, and claims it. A timeout of zero only tries. With
        `sequencer`, it is claimed, finished or moved only while that grant stands."""
        return Item(self._agents, directory, sequencer, timeout)

    async def queue_items(
        self, directory: str, *, timeout: float | None = None
    ) -> list[QueueEntry]:
        """The items, claimed or not, oldest first. NotFound if nothing was ever put there."""
        path, given = text("directory", directory), Options(timeout, can_try=False)
        entries: list[QueueEntry] = []
        while True:
            functions = lib.pawl_queue_list, lib.pawl_queue_page_free
            made = await self._agents.made_by(*functions, path, given)
            page = made.read(pawl_queue_page)
            for each in read_array(page.entries, page.count):
                entries.append(read_struct(QueueEntry, each, value=read_contents(each)))
            given.fields["after"] = page.next
            if page.next is None:
                return entries

    async def wait(
        self,
        path: str,
        *,
        absent: bool = False,
        children: int | None = None,
        timeout: float | None = None,
    ) -> int:
        """Waits until the node exists, is absent, or has at least that many children. Returns a
        revision at which it was so."""
        if switch("absent", absent) and children is not None:
            raise Invalid("give either absent or children: an absent node has no children")
        count = 0 if children is None else integer("children", children, 0, 2**64 - 1)
        return await _follows.wait(self._agents, text("path", path), absent, count, timeout)

    @opening
    def once(
        self,
        path: str,
        *,
        key: str | None = None,
        min_gap: float | None = None,
        lock_delay: float = DEFAULT_LOCK_DELAY_S,
        timeout: float | None = None,
    ) -> Job:
        """Waits its turn at a job. That is due unless a run with this `key` has succeeded, or with
        `min_gap` one that began less than that long ago. A crash between the work and the end of
        the block means a second run."""
        lock = Lock(self._client, path, None, False, None, lock_delay, timeout)
        return Job(self._agents, lock, key, min_gap, timeout)

    async def runs(self, path: str, *, timeout: float | None = None) -> list[Run]:
        """The job's recent runs, newest first."""
        arguments = text("path", path), Options(timeout, can_try=False)
        made = await self._agents.made_by(lib.pawl_runs, lib.pawl_run_list_free, *arguments)
        found = made.read(pawl_run_list)
        return [read_struct(Run, each) for each in read_array(found.runs, found.count)]
