"""The window's copy of the tasks, kept up to date from the scheduler's events."""

import logging
import time
from bisect import bisect_left, insort
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from datetime import datetime
from enum import Enum, IntEnum, IntFlag, auto
from functools import cache
from itertools import chain
from math import inf
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from PySide6.QtCore import QObject, Signal

from runbell.gui.backend import Backend
from runbell.gui.formatting import folded, naturally
from runbell.gui.tasks.standings import Links, Standing, standings
from runbell.gui.timers import single_shot
from runbell.model.calendars.exclusions import NO_CALENDARS, Calendars
from runbell.model.errors import RunbellError
from runbell.model.events import (
    CalendarsChanged,
    Event,
    EventsLost,
    NoticePosted,
    TaskChanged,
    TaskRemoved,
)
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import FAILURE_STATES, Hold, Run
from runbell.model.task import LONGEST_NAME
from runbell.model.wording import shortened
from runbell.planning.clocks import awaiting_date
from runbell.planning.deadlines import earliest
from runbell.planning.reminders import end_of_snooze
from runbell.planning.schedule import forecast
from runbell.scheduler import Scheduler

logger = logging.getLogger(__name__)

_LONGEST_SUMMARY = 1000
_AWAY = (Hold.WORKER, Hold.SCHEDULER)
# Changes are gathered so that a busy scheduler costs ten repaints a second, not hundreds.
_GATHER_MS = 100
_MOST_AT_ONCE = 400
_RETRY_MS = 5000
# So many take a few milliseconds to put in words, which the window's thread can spare.
_WORDED_AT_ONCE = 400
_WORDED_BETWEEN_RESTS = 100
_REST_SECONDS = 0.002


class Column(IntEnum):
    NAME = 0
    SCHEDULE = 1
    NEXT = 2
    LAST = 3
    RECENT = 4
    LANE = 5
    """Shown only by the timeline."""
    KIND = 6
    ACTION = 7
    TAGS = 8
    DURATION = 9
    HOST = 10


class Group(Enum):
    ALL = auto()
    ATTENTION = auto()
    RUNNING = auto()
    WAITING = auto()
    PAUSED = auto()
    DONE = auto()

    # Enum hashes in Python, which shows when 10,000 tasks are filtered.
    __hash__ = object.__hash__


View = Group | str
"""What the sidebar offers: a group, or a tag."""

_ONLY_ALL = (Group.ALL,)
_GROUPS_OF_STATES = {TaskState.PAUSED: Group.PAUSED, TaskState.DONE: Group.DONE}


class Can(IntFlag):
    """What can be done to a task as it stands."""

    RUN = auto()
    STOP = auto()
    PAUSE = auto()
    RESUME = auto()
    ACKNOWLEDGE = auto()
    UNACKNOWLEDGE = auto()


class Entry:
    """A task as the window lists it. Its words are left until they are first asked for."""

    # There is one for each task, and without slots it takes several times the memory.
    __slots__ = (
        *("id", "name", "record", "next_due", "undo_due", "next_start", "views", "can"),
        *("has_plans", "standing", "name_key", "last_key", "recent_key"),
        *("_zone", "_schedule", "_schedule_key", "_searchable"),
    )

    def __init__(
        self, record: TaskRecord, now: datetime, zone: ZoneInfo, calendars: Calendars
    ) -> None:
        task, progress, state = record.task, record.progress, record.state
        self.id = record.id
        self.name = record.name
        self.record = record
        self.next_due = progress.next_due if task else None
        if progress.paused_until:
            self.next_due = next(iter(forecast(record, now, zone, 1, calendars)), None)
        self.undo_due = None
        """When a change that is in force is to be undone."""
        self.next_start = self.next_due
        if progress.pending_undos:
            self.undo_due = earliest([pending.due for pending in record.undos_to_come])
            self.next_start = earliest([self.next_due, self.undo_due])
        self.has_plans = bool(
            (progress.overrides and progress.overrides_to_come)
            or (progress.planned_pauses and progress.pauses_to_come)
        )
        """Whether a skip, a move or a pause is still to come."""
        needs_attention = record.needs_attention
        self.views = _views(record, state, needs_attention)
        self.can = _can(
            state,
            bool(record.open_runs),
            needs_attention and not record.needs_newer,
            record.is_acknowledged and not record.needs_newer,
        )
        self.standing: Standing | None = None
        """None if it is in no pipeline."""
        self.name_key = naturally(record.name)
        self.last_key = -happened(record.last).timestamp() if record.last else inf
        results = progress.results
        self.recent_key = -sum(map(FAILURE_STATES.__contains__, results)) if results else 0
        self._zone = zone
        self._schedule: str | None = None
        self._schedule_key: str | None = None
        self._searchable: str | None = None

    def placed(self, standing: Standing | None) -> "Entry":
        entry = copy(self)
        entry.standing = standing
        return entry

    def put_in_words(self) -> None:
        """Ahead of a search or a sort, which would otherwise do it on the window's thread."""
        if self._schedule_key is None:
            # Most rows are never shown, so the schedule is kept only in these two forms.
            schedule = self._schedule or self._describe_schedule()
            labels = (*task.tags, task.note) if (task := self.record.task) else ()
            self._searchable = folded("\n".join((self.name, schedule, self.action, *labels)))
            self._schedule_key = naturally(schedule)

    @property
    def grouped_key(self) -> tuple[str, int, int]:
        """Puts a pipeline's steps in order, where the first would stand by its name."""
        if standing := self.standing:
            return standing.first_key, standing.first_id, standing.place
        return self.name_key, self.id, 0

    @property
    def waiting_reason(self) -> str | None:
        """What its run says while it waits for a condition, a time, a machine, a lock or you."""
        for run in awaiting_date(self.record):
            return run.reason
        for run in self.record.waiting:
            if run.awaits_condition or run.awaits_lock or run.is_in_blackout or run.hold in _AWAY:
                return run.reason
        return None

    @property
    def is_undo_next(self) -> bool:
        return self.undo_due is not None and self.undo_due == self.next_start

    @property
    def is_held_back(self) -> bool:
        return Group.WAITING in self.views and self.waiting_reason is not None

    @property
    def action(self) -> str:
        task = self.record.task
        return task.action.summary()[:_LONGEST_SUMMARY] if task else ""

    @property
    def schedule(self) -> str:
        if self._schedule is None:
            self._schedule = self._describe_schedule()
        return self._schedule

    @property
    def searchable(self) -> str:
        if self._searchable is None:
            self.put_in_words()
        return self._searchable or ""

    @property
    def schedule_key(self) -> str:
        if self._schedule_key is None:
            self.put_in_words()
        return self._schedule_key or ""

    @property
    def expected(self) -> datetime | None:
        """The earliest that the steps before it can start it, unless its own time comes first."""
        time = self.standing.expected if self.standing else None
        return None if time and self.next_start and self.next_start <= time else time

    @property
    def snooze_end(self) -> datetime | None:
        """When its reminder comes back, unless its own time comes first."""
        time = end_of_snooze(self.record) if self.record.progress.reminder else None
        return None if time and self.next_start and self.next_start <= time else time

    @property
    def next_key(self) -> float:
        time = self.next_start
        if self.standing or self.record.progress.reminder:
            time = self.snooze_end or self.expected or time
        return time.timestamp() if time else inf

    def _describe_schedule(self) -> str:
        task = self.record.task
        return shortened(task.describe_schedule(self._zone), _LONGEST_SUMMARY) if task else ""


SORT_KEYS: dict[int, Callable[[Entry], Any]] = {
    Column.NAME: attrgetter("name_key"),
    Column.SCHEDULE: attrgetter("schedule_key"),
    Column.NEXT: attrgetter("next_key"),
    Column.LAST: attrgetter("last_key"),
    Column.RECENT: attrgetter("recent_key"),
}


def happened(run: Run) -> datetime:
    return run.ended or run.started or run.last_due or run.moved_to or run.due


@cache
def _can(state: TaskState, has_runs: bool, has_trouble: bool, is_acknowledged: bool) -> Can:
    allowed = {
        Can.RUN: state is not TaskState.BROKEN,
        Can.STOP: has_runs,
        Can.PAUSE: state is TaskState.ACTIVE,
        Can.RESUME: state is TaskState.PAUSED,
        Can.ACKNOWLEDGE: has_trouble,
        Can.UNACKNOWLEDGE: is_acknowledged,
    }
    return Can(sum(can for can, does in allowed.items() if does))


def _views(record: TaskRecord, state: TaskState, needs_attention: bool) -> tuple[View, ...]:
    views: tuple[View, ...] = (Group.ALL, Group.ATTENTION) if needs_attention else _ONLY_ALL
    if record.open_runs:
        views += tuple({Group.RUNNING if r.started else Group.WAITING for r in record.open_runs})
    # Whoever clears out what is done must not lose a reminder that is still to be answered.
    group = _GROUPS_OF_STATES.get(state)
    if group and not (group is Group.DONE and record.progress.reminder):
        views += (group,)
    if record.task and record.task.tags:
        views += tuple(dict.fromkeys(record.task.tags))
    return views


def _put_in_words(entries: Iterable[Entry]) -> None:
    """It rests, or the window's thread would wait for Python's lock after each call to Qt."""
    for count, entry in enumerate(entries, 1):
        entry.put_in_words()
        if count % _WORDED_BETWEEN_RESTS == 0:
            time.sleep(_REST_SECONDS)


Revision = tuple[Entry | None, Entry | None]
"""A task before and after a change. None stands for not being there."""


class Ranking:
    """Entries in order of one attribute, and then of id."""

    def __init__(self, attribute: str, by_id: Iterable[Entry]) -> None:
        self._key = attrgetter(attribute, "id")
        self.entries = sorted(by_id, key=attrgetter(attribute))

    def add(self, entry: Entry) -> None:
        insort(self.entries, entry, key=self._key)

    def remove(self, entry: Entry) -> None:
        del self.entries[bisect_left(self.entries, self._key(entry), key=self._key)]


class TaskIndex:
    """All the tasks, filed so that no change to one of them has to look at the others."""

    def __init__(self, by_id: Iterable[Entry] = ()) -> None:
        self.by_id = {entry.id: entry for entry in by_id}
        entries = self.by_id.values()
        self.by_name = Ranking("name_key", entries)
        self.by_next_start = Ranking("next_start", (each for each in entries if each.next_start))
        self.counts = Counter[View](chain.from_iterable(entry.views for entry in entries))
        self.held_back = {e.id: e for e in entries if e.record.open_runs and e.is_held_back}
        self.reminding = {entry.id: entry for entry in entries if entry.record.progress.reminder}
        self.has_words = self.is_being_worded = False
        self._links = Links(entry.record for entry in entries)

    @property
    def has_pipelines(self) -> bool:
        return bool(self._links)

    def place_steps(self, zone: ZoneInfo, calendars: Calendars) -> None:
        """Only before it is shown. After that, a change makes a new entry."""
        followers = (self.by_id[record.id] for record in self._links.followers())
        for entry, standing in self.in_pipelines(followers, zone, calendars):
            entry.standing = standing

    def record(self, task_id: int) -> TaskRecord | None:
        """Safe from any thread."""
        entry = self.by_id.get(task_id)
        return entry.record if entry else None

    def in_pipelines(
        self, near: Iterable[Entry], zone: ZoneInfo, calendars: Calendars
    ) -> Iterator[tuple[Entry, Standing | None]]:
        """The tasks that stand otherwise in their pipelines since these changed, and how."""
        for records in self._links.pipelines(entry.record for entry in near):
            next_dues = [(record, self.by_id[record.id].next_due) for record in records]
            for task_id, standing in standings(next_dues, zone, calendars).items():
                if standing != self.by_id[task_id].standing:
                    yield self.by_id[task_id], standing

    def add(self, entry: Entry) -> None:
        self._links.add(entry.record)
        self.by_id[entry.id] = entry
        self.by_name.add(entry)
        self.counts.update(entry.views)
        if entry.next_start:
            self.by_next_start.add(entry)
        if entry.is_held_back:
            self.held_back[entry.id] = entry
        if entry.record.progress.reminder:
            self.reminding[entry.id] = entry

    def remove(self, entry: Entry) -> None:
        self._links.remove(entry.record)
        del self.by_id[entry.id]
        self.by_name.remove(entry)
        self.held_back.pop(entry.id, None)
        self.reminding.pop(entry.id, None)
        if entry.next_start:
            self.by_next_start.remove(entry)
        self.counts.subtract(entry.views)


class Catalog(QObject):
    loaded = Signal()
    """Everything has been read afresh."""
    revised = Signal(object)
    """With a list of `Revision`."""
    changed = Signal()
    """Follows either of the above."""
    worded = Signal()
    """What `ask_for_words` began is done."""
    notices_posted = Signal(object)

    def __init__(self, backend: Backend, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.is_loaded = False
        self._backend = backend
        self._clock = backend.clock
        self._index = TaskIndex()
        self._calendars = NO_CALENDARS
        self._news = deque[Entry | Event]()
        self._announced = False
        self._loading = False
        self._wants_words = False
        self._unsubscribe: Callable[[], None] | None = None
        self._gathering = single_shot(self, _GATHER_MS, self._take_news)
        self._retrying = single_shot(self, _RETRY_MS, self.reload)
        self.reload()

    @property
    def entries(self) -> dict[int, Entry]:
        return self._index.by_id

    @property
    def by_name(self) -> list[Entry]:
        return self._index.by_name.entries

    @property
    def counts(self) -> Counter[View]:
        return self._index.counts

    @property
    def has_pipelines(self) -> bool:
        return self._index.has_pipelines

    def ask_for_words(self) -> bool:
        """Say whether the entries' words can be had without a wait. If not, `worded` follows.

        They cost more than all else in an entry, so none is made until a search or a sort asks.
        """
        index, self._wants_words = self._index, True
        if len(index.by_id) <= _WORDED_AT_ONCE:
            index.has_words = True
        if not (index.has_words or index.is_being_worded):
            index.is_being_worded, entries = True, self.by_name.copy()
            self._backend.call_apart(
                self, lambda _: _put_in_words(entries), lambda _: self._on_worded(index)
            )
        return index.has_words

    def reload(self) -> None:
        self._loading = True
        self._retrying.stop()
        self._backend.call(self, self._read_all, self._on_read, self._on_failed)

    def close(self) -> None:
        """Call after the backend has closed."""
        self._gathering.stop()
        if self._unsubscribe:
            self._unsubscribe()

    def named(self, name: str) -> Entry | None:
        return next((entry for entry in self.by_name if entry.name == name), None)

    def free_name(self, name: str, wording: str) -> str:
        """One that no task has: `name` as in `wording`, with a number if need be."""
        free = first = wording.format(name[: LONGEST_NAME - 20])
        number = 1
        while self.named(free):
            number += 1
            free = f"{first} {number}"
        return free

    def upcoming(self, count: int) -> list[Entry]:
        return self._index.by_next_start.entries[:count]

    def held_back(self) -> list[Entry]:
        """The tasks with a run that waits for a condition, a lock or another machine."""
        return [entry for _, entry in sorted(self._index.held_back.items())]

    def reminding(self) -> list[Entry]:
        """The tasks with a reminder that is still to be answered, by name."""
        return sorted(self._index.reminding.values(), key=attrgetter("name_key", "id"))

    def in_group(self, group: Group) -> list[Entry]:
        """By name."""
        return [each for each in self.by_name if group in each.views] if self.counts[group] else []

    def _read_all(self, scheduler: Scheduler) -> TaskIndex:
        self._unsubscribe = self._unsubscribe or scheduler.subscribe(self._on_event)
        now, zone, records = self._clock.now(), self._clock.zone(), scheduler.tasks()
        self._calendars = scheduler.calendars.current()
        index = TaskIndex(Entry(record, now, zone, self._calendars) for record in records)
        index.place_steps(zone, self._calendars)
        if self._wants_words:
            _put_in_words(index.by_id.values())
            index.has_words = True
        scheduler.reuse_records(index.record)
        return index

    def _on_read(self, index: TaskIndex) -> None:
        self._index = index
        self.is_loaded, self._loading = True, False
        self.loaded.emit()
        self.changed.emit()
        self._gathering.start()

    def _on_worded(self, index: TaskIndex) -> None:
        index.has_words = True
        self.worded.emit()

    def _on_failed(self, error: RunbellError) -> None:
        logger.warning("The tasks could not be read: %s", error)
        self._retrying.start()

    def _on_event(self, event: Event) -> None:
        """This runs on the subscription's thread."""
        if isinstance(event, TaskChanged):
            entry = Entry(event.record, self._clock.now(), self._clock.zone(), self._calendars)
            if self._wants_words:
                entry.put_in_words()
            self._news.append(entry)
        else:
            self._news.append(event)
        if not self._announced:
            self._announced = True
            self._backend.post(self, lambda: self._gathering.start())

    def _take_news(self) -> None:
        # What arrives during a reading may be newer than it, so it is applied afterwards.
        if self._loading:
            return
        self._announced = False
        latest: dict[int, Entry | None] = {}
        notices = []
        for _ in range(min(len(self._news), _MOST_AT_ONCE)):
            match self._news.popleft():
                case Entry() as entry:
                    latest[entry.id] = entry
                case TaskRemoved(task_id):
                    latest[task_id] = None
                case NoticePosted(notice):
                    notices.append(notice)
                case EventsLost() | CalendarsChanged():
                    self.reload()
                    break
        self._apply(latest)
        if notices:
            self.notices_posted.emit(notices)
        if self._news:
            self._gathering.start()

    def _apply(self, latest: dict[int, Entry | None]) -> None:
        before: dict[int, Entry | None] = {}
        for task_id, new in latest.items():
            old = self.entries.get(task_id)
            if not (old is new or (old and new and new.record.revision < old.record.revision)):
                before[task_id] = old
        # All go before any comes, since one may have taken another's name.
        for entry in filter(None, before.values()):
            self._index.remove(entry)
        near: list[Entry] = []
        for task_id, old in before.items():
            new = latest[task_id]
            if old and new and old.standing and old.standing.outlasts(old.record, new.record):
                new = new.placed(old.standing)
            else:
                near += filter(None, (old, new))
            if new:
                self._index.add(new)
        moved = list(self._index.in_pipelines(near, self._clock.zone(), self._calendars))
        for old, standing in moved:
            before.setdefault(old.id, old)
            self._index.remove(old)
            self._index.add(old.placed(standing))
        if before:
            self.revised.emit([(old, self.entries.get(task_id)) for task_id, old in before.items()])
            self.changed.emit()
