"""The store in Redis. `runbell.store.protocol` says what each method promises.

So that other clients go on, a long read is made a page at a time: each record is whole, and the
feed tells of any that has changed since. So is a write to very many tasks, as far as they need not
change together. Each home has its own place among the notices, as each has its own window.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from operator import attrgetter
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from runbell.model.calendars.record import CalendarChange, StoredCalendars
from runbell.model.downtime import Gap, Presence
from runbell.model.errors import DuplicateNameError, StoreError
from runbell.model.files import FileState
from runbell.model.log import LogEntry, Removal
from runbell.model.notice import Notice
from runbell.model.record import Change, TaskRecord
from runbell.model.run import Run, RunKey
from runbell.model.task import Task
from runbell.model.zones import to_stamp
from runbell.store.coding import (
    as_json,
    heeding_calendars,
    read_calendars,
    read_files,
    read_known,
    read_presence,
    refuse_newer,
    sortable,
    writable,
)
from runbell.store.protocol import (
    LOG_KEPT,
    PAUSE_IF_RESERVED,
    RESERVED_SECONDS,
    WRITE_TIMEOUT,
    BriefHistory,
    Feed,
)
from runbell.store.redis import server, wire
from runbell.store.redis.feed import Listener, announce_loss
from runbell.store.redis.link import Link, damage, microseconds
from runbell.store.redis.outputs import RedisOutputs
from runbell.store.redis.wire import ENTRIES_KEPT
from runbell.store.versions import read_versions, to_keep
from runbell.system.clock import Clock
from runbell.system.files import write_whole
from runbell.system.home import Home

RECENT = timedelta(minutes=1)
"""How far back the notices go for a home that is new to the store."""
SENDERS_TURN = timedelta(minutes=1)


class RedisStore:
    def __init__(self, link: Link, home: Home, outputs: RedisOutputs, clock: Clock) -> None:
        self.link = link
        self._home = home
        self._clock = clock
        self._outputs = outputs

    def save(
        self,
        added: Sequence[TaskRecord],
        changes: Sequence[Change] = (),
        calendars: Sequence[CalendarChange] = (),
        *,
        first_entries: Sequence[LogEntry] = (),
        removals: Sequence[Removal] = (),
        notices: Sequence[Notice] = (),
        planned_by: str | None = None,
    ) -> list[TaskRecord]:
        if not (added or changes or calendars or removals):
            return []
        refuse_newer(changes)
        _refuse_repeated([r.name for r in (*added, *(change.record for change in changes))])
        *pages, last = [*wire.pages(wire.of_new(added, first_entries))] or [()]
        staged = [self.link.call("stage", added=page) for page in pages]
        first = self._write(
            "save",
            staged=staged,
            added=last,
            removals=wire.of_removals(removals),
            names=[record.name for record in added],
            dues=[str(to_stamp(due)) if (due := r.progress.next_due) else "" for r in added],
            changes=self._encoded(writable(changes)),
            calendars=wire.of_calendars(calendars),
            notices=list(map(as_json, notices)),
            planned_by=planned_by,
            new_revision=token_hex(8),
        )
        ids = (start + place for start in (*staged, first) for place in range(wire.PAGE))
        return [replace(record, id=task_id) for record, task_id in zip(added, ids, strict=False)]

    def reserve(self, ids: Collection[int]) -> None:
        self.link.call("reserve", ids=list(ids), milliseconds=int(RESERVED_SECONDS * 1000))

    def restore(self, changes: Sequence[Change], *, planned_by: str | None = None) -> None:
        names = [change.record.name for change in changes]
        _refuse_repeated([*names, *self.ids_by_name(names)])
        self._write("restore", changes=self._encoded(changes), planned_by=planned_by)

    def purge(self, now: datetime) -> list[int]:
        purged: list[int] = []
        is_unfinished = True
        while is_unfinished:
            ids, is_unfinished = self.link.call("purge", before=to_stamp(now))
            purged += map(int, ids)
        return sorted(purged)

    def commit(
        self,
        changes: Sequence[Change],
        *,
        notices: Sequence[Notice] = (),
        presence: Presence | None = None,
        gaps: Sequence[Gap] = (),
        author: str | None = None,
        planned_by: str | None = None,
        timeout: float = WRITE_TIMEOUT,
    ) -> set[int]:
        # Whoever sees that a run has ended expects all of its output to be there.
        self._outputs.catch_up([run.key for c in changes for run in c.runs], timeout)
        write = partial(self._commit, author=author, planned_by=planned_by, timeout=timeout)
        *earlier, last = wire.batches(writable(changes))
        refused = {task_id for batch in earlier for task_id in write(batch)}
        return refused | write(
            last,
            notices=list(map(as_json, notices)),
            presence=presence and as_json(presence),
            gaps=[{"ends": to_stamp(gap.end), "json": as_json(gap)} for gap in gaps],
        )

    def records(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        return self._records(self._all_ids() if ids is None else ids, removed=False)

    def removed(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        ids = wire.ids(self.link.call("removed_ids")) if ids is None else ids
        return self._records(ids, removed=True)

    def reuse_records(self, held: Callable[[int], TaskRecord | None]) -> None:
        """There is nothing to gain, since the window of a shared store does not schedule."""

    def ids_by_name(self, names: Collection[str] | None = None) -> dict[str, int]:
        if names is None:
            found, cursor = dict[str, int](), None
            while cursor != b"0":
                cursor, pairs = self.link.call("names", cursor=(cursor or b"0").decode())
                found.update(
                    zip(map(wire.task_name, pairs[::2]), map(int, pairs[1::2]), strict=True)
                )
            return dict(sorted(found.items()))
        return {
            name: int(task_id)
            for page in wire.pages(list(names))
            for name, task_id in zip(page, self.link.call("named", names=page), strict=True)
            if task_id
        }

    def followers(self, names: Collection[str]) -> list[TaskRecord]:
        return self.records(list(map(int, self.link.call("followers", names=list(names)))))

    def versions(self, task_id: int) -> dict[int, Task]:
        return read_versions(self._definitions(task_id))

    def log(self, task_id: int | None = None, limit: int | None = None) -> list[LogEntry]:
        return list(islice(self._log(task_id, limit), limit))

    def last_entries(self, ids: Collection[int]) -> list[LogEntry]:
        read = partial(self.link.call, "last_entries")
        with self.link.worded():
            return [entry for page in wire.pages(list(ids)) for entry in wire.log(read(ids=page))]

    def runs(self, task_id: int | None = None, limit: int | None = None) -> list[Run]:
        # Among the runs of all tasks, those of removed ones take up room on a page.
        most = limit if task_id is not None else limit and max(limit, 100)
        return list(islice(self._history(task_id, most), limit))

    def history(self, task_id: int | None = None) -> Iterator[Run]:
        return self._history(task_id, None)

    def brief_histories(self, ids: Collection[int], since: datetime) -> dict[int, BriefHistory]:
        found = {task_id: self._brief_history(task_id, since) for task_id in ids}
        return {task_id: history for task_id, history in found.items() if history}

    def run(self, key: RunKey) -> Run | None:
        return next(iter(self._runs([f"{key[0]}-{key[1]}"])), None)

    def handled_files(self, task_id: int) -> dict[str, FileState]:
        pairs, cursor = list[bytes](), None
        while cursor != b"0":
            cursor, page = self.link.call(
                "handled_files", task=task_id, cursor=(cursor or b"0").decode()
            )
            pairs += page
        with self.link.worded():
            return read_files(zip(pairs[::2], pairs[1::2], strict=True))

    def last_results(self, ids: Collection[int]) -> list[Run]:
        read = partial(self.link.call, "last_results")
        with self.link.worded():
            return [run for page in wire.pages(list(ids)) for run in wire.runs(read(ids=page))]

    def owners(self) -> dict[str, set[int]]:
        owned = defaultdict(set)
        for owner, task_id in self.link.call("owners"):
            owned[owner.decode()].add(int(task_id))
        return owned

    def calendars(self) -> StoredCalendars:
        revision, pairs = self.link.call("calendars")
        names = (name.decode(errors="replace") for name in pairs[::2])
        return read_calendars(revision.decode(), zip(names, pairs[1::2], strict=True))

    def calendar_revision(self) -> str:
        return str(self.link.call("calendar_revision").decode())

    def calendar_users(self, names: Collection[str]) -> set[int]:
        return set(wire.ids(self.link.call("calendar_users", names=list(names))))

    def feed_position(self) -> int:
        return int(self.link.call("position"))

    def feed(self, after: int, *, ignoring: str | None = None) -> Feed:
        position, verdict, *news = self.link.call("feed", after=str(after), ignoring=ignoring)
        if verdict == b"forgotten":
            return replace(announce_loss(self.link, self._clock, after), lost=True)
        if verdict != b"news":
            return Feed(int(position), lost=verdict != b"quiet")
        ids, rows, more_ids, run_rows, more_runs, notices, calendar_revision = news
        with self.link.worded():
            records = self._heeding_calendars(wire.records(rows)) + self.records(wire.ids(more_ids))
            touched = {*wire.ids(ids), *wire.ids(more_ids)}
            return Feed(
                int(position),
                records=sorted(records, key=lambda record: record.id),
                removed=sorted(touched - {record.id for record in records}),
                runs=wire.runs(run_rows) + self._runs(more_runs.decode().split()),
                notices=wire.notices(notices),
                calendar_revision=calendar_revision.decode(),
            )

    def presence(self) -> Presence:
        with self.link.worded():
            return read_presence(self.link.call("presence") or b"{}")

    def gaps(self, limit: int | None = None) -> list[Gap]:
        with self.link.worded():
            return read_known(Gap, self.link.call("gaps", most=limit))[::-1]

    def check(self) -> None:
        self.presence()
        self.gaps()
        self.records()
        deque(self._history(None, None), maxlen=0)
        if any(self.link.call("misfiled", ids=page) for page in wire.pages(self._all_ids())):
            raise damage(self.link.address)

    def notices(self) -> list[Notice]:
        return self._notices("notices", **self._for_this_home())[::-1]

    def dismiss_notices(self, up_to: int) -> None:
        self.link.call("dismiss", up_to=up_to, **self._for_this_home())

    def take_unsent_notices(self) -> list[Notice]:
        return self._notices("take_unsent", **self._for_this_home())

    def undelivered_notices(self, service: str, sender: str | None = None) -> list[Notice]:
        turn = microseconds(SENDERS_TURN)
        return self._notices("undelivered", service=service, sender=sender, turn=turn)

    def mark_delivered(self, service: str, up_to: int | None = None) -> None:
        self.link.call("mark_delivered", service=service, up_to=up_to)

    def prune_history(self, ids: Collection[int] | None, keep: int) -> list[RunKey]:
        dropped: list[RunKey] = []
        for page in wire.pages(self._all_ids() if ids is None else sorted(ids)):
            overfull = self.records(wire.ids(self.link.call("overfull", ids=page, keep=keep)))
            left = [record.id for record in overfull if not record.needs_newer]
            needed = {record.id: record.needed_for_undo for record in overfull}
            while left:
                run_ids, done = self.link.call("prune_history", ids=left, keep=keep, needed=needed)
                dropped += map(wire.run_key, run_ids)
                left = left[done:]
        return dropped

    def prune_output(self, keep_bytes: int) -> list[RunKey]:
        forgotten: list[RunKey] = []
        spared: list[int] = []
        after = b"-inf"
        while after:
            run_ids, further = self.link.call(
                "oldest_output", after=after.decode(), keep=keep_bytes, spared=spared
            )
            keys = list(map(wire.run_key, run_ids))
            if newer := [r.id for r in self.records({key[0] for key in keys}) if r.needs_newer]:
                spared += newer
                continue
            if keys:
                self.link.call("forget_output", runs=keys)
            forgotten += keys
            after = further
        return forgotten

    def back_up(self, now: datetime) -> None:
        """The server's data is its operator's to back up."""

    def close(self) -> None:
        self.link.close()

    def listen(self, on_news: Callable[[], object]) -> Callable[[], None]:
        """Have `on_news` called, on some thread, after any write. Return the way to stop.

        Writes that the store has lost since this home last listened are announced with a notice.
        """
        return Listener(self.link, self._home, self._clock, on_news).stop

    def check_server(self) -> None:
        server.check(self.link)

    def skew(self, clock: Clock) -> timedelta:
        """How far the clock is ahead of the server's."""
        return server.read_status(self.link, clock).skew

    def _write(self, operation: str, **request: Any) -> Any:
        return self.link.call(operation, entries_kept=ENTRIES_KEPT, log_kept=LOG_KEPT, **request)

    def _encoded(self, changes: Sequence[Change]) -> Sequence[object]:
        """If a definition changes after it is read here, the write is refused as stale."""
        versions = {}
        for page in wire.pages([change.record for change in changes if change.redefined]):
            stored = self.link.call("definitions", ids=[record.id for record in page])
            for record, old in zip(page, stored, strict=True):
                versions[record.id] = to_keep(record, old, partial(self._definitions, record.id))
        return [wire.of_change(change, versions.get(change.record.id, {})) for change in changes]

    def _commit(self, changes: Sequence[Change], **request: Any) -> set[int]:
        written, any_reserved = self._write("commit", changes=self._encoded(changes), **request)
        if any_reserved:
            time.sleep(PAUSE_IF_RESERVED)
        return {change.record.id for change in changes}.difference(wire.ids(written))

    def _heeding_calendars(self, records: list[TaskRecord]) -> list[TaskRecord]:
        return heeding_calendars(records, self.calendar_revision, self.calendars)

    def _records(self, ids: Collection[int], *, removed: bool) -> list[TaskRecord]:
        read = partial(self.link.call, "records", removed=removed)
        with self.link.worded():
            pages = wire.pages(sorted(set(ids)))
            records = [record for page in pages for record in wire.records(read(ids=page))]
        return self._heeding_calendars(records)

    def _definitions(self, task_id: int) -> dict[int, bytes]:
        pairs = self.link.call("versions", task=task_id)
        return dict(zip(map(int, pairs[::2]), pairs[1::2], strict=True))

    def _runs(self, run_ids: Sequence[str]) -> list[Run]:
        read = partial(self.link.call, "runs")
        with self.link.worded():
            return [run for page in wire.pages(run_ids) for run in wire.runs(read(ids=page))]

    def _history(self, task_id: int | None, most: int | None) -> Iterator[Run]:
        before = b"inf"
        while before:
            rows, before = self.link.call(
                "history", task=task_id, before=before.decode(), most=most
            )
            with self.link.worded():
                runs = wire.runs(rows)
            yield from runs

    def _brief_history(self, task_id: int, since: datetime) -> BriefHistory | None:
        before, count, oldest, others, latest = b"inf", 0, list[Run](), list[Run](), list[Run]()
        while before:
            successes, *pages, before = self.link.call(
                "brief_history", task=task_id, before=before.decode(), since=sortable(since)
            )
            with self.link.worded():
                page_oldest, page_others, page_latest = map(wire.runs, pages)
            count, oldest = count + successes, page_oldest or oldest
            others += page_others
            latest += page_latest
        last = max(latest, key=attrgetter("ended"), default=None)
        return BriefHistory(oldest[0], others, count, last) if oldest else None

    def _log(self, task_id: int | None, most: int | None) -> Iterator[LogEntry]:
        before = None
        while True:
            rows, before = self.link.call("log", task=task_id, before=before, most=most)
            with self.link.worded():
                entries = wire.log(rows)
            yield from entries
            if before is None:
                return

    def _all_ids(self) -> list[int]:
        ids: list[int] = []
        while page := wire.ids(self.link.call("ids", after=ids[-1] if ids else 0)):
            ids += page
        return ids

    def _notices(self, operation: str, **request: Any) -> list[Notice]:
        with self.link.worded():
            return wire.notices(self.link.call(operation, **request))

    def _for_this_home(self) -> dict[str, Any]:
        file = self._home.folder / "identity"
        try:
            if not file.exists():
                write_whole(file, token_hex(8).encode())
            home = file.read_text("ascii", "replace")
        except OSError as error:
            raise StoreError(f"{file} cannot be used: {error.strerror}.") from None
        return {"home": home, "recent": microseconds(RECENT)}


def _refuse_repeated(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise DuplicateNameError(name)
