"""Poll the world, off the loop: for the conditions of waiting runs, and for triggers' sources."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter

from msgspec.structs import replace

from runbell.engine.file_polling import QUIET_SECONDS, REST_PER_SECOND_LOOKING, FilePolling
from runbell.model.conditions import Requirement
from runbell.model.downtime import Cause, Gap
from runbell.model.record import TaskRecord
from runbell.model.triggers.events import Source, Watch
from runbell.planning import events, own_changes
from runbell.planning.draft import Circumstances
from runbell.planning.own_changes import Streak, Verdict
from runbell.service.editing import GAPS_KEPT, TaskWriter
from runbell.system import probes
from runbell.system.home import Home

Watches = dict[Source, frozenset[int]]
"""Each source that is watched here, with its tasks' ids."""
Needs = tuple[Requirement, ...]

ASK_EVERY = timedelta(seconds=2)
_TRUSTED_FOR = timedelta(seconds=0.5)

LOOK_EVERY = 0.5
_CHANGES_KEPT = 100
_RUNS_COMPARED = 10


@dataclass
class _Question:
    """Tasks with the same conditions share one."""

    tasks: set[int] = field(default_factory=set)
    is_asked: bool = False
    answered: datetime | None = None
    unmet: Requirement | None = None

    def is_older(self, length: timedelta, now: datetime) -> bool:
        return self.answered is None or abs(now - self.answered) >= length


class ConditionPolling:
    """`ask` must return at once, and have the answer given to `report`, from any thread."""

    def __init__(self, ask: Callable[[Needs], None]) -> None:
        self._ask = ask
        self._questions: dict[Needs, _Question] = {}
        self._needs_of: dict[int, Needs] = {}
        self._reported = deque[tuple[Needs, Requirement | None]]()

    def report(self, needs: Needs, unmet: Requirement | None) -> None:
        self._reported.append((needs, unmet))

    def are_met(self, task_id: int, needs: Needs, now: datetime) -> bool:
        """If not, `collect` gives the task back when there is news for it."""
        self.forget(task_id)
        question = self._questions.setdefault(needs, _Question())
        if not question.unmet and not question.is_older(_TRUSTED_FOR, now):
            return True
        question.tasks.add(task_id)
        self._needs_of[task_id] = needs
        if not question.unmet:
            self._put(needs, question)
        return False

    def unmet(self, needs: Needs) -> Requirement | None:
        question = self._questions.get(needs)
        return question.unmet if question else None

    def forget(self, task_id: int) -> None:
        if needs := self._needs_of.pop(task_id, None):
            self._questions[needs].tasks.discard(task_id)

    def collect(self, now: datetime) -> dict[int, bool]:
        """Take in the answers, and ask again where that is due.

        Return the tasks to look at again, each with whether its answer differs from the last.
        """
        news: dict[int, bool] = {}
        while self._reported:
            needs, unmet = self._reported.popleft()
            question = self._questions[needs]
            differs = question.answered is None or unmet != question.unmet
            if differs or unmet is None:
                news |= dict.fromkeys(question.tasks, differs)
            question.is_asked, question.answered, question.unmet = False, now, unmet
        for needs, question in list(self._questions.items()):
            if question.is_older(ASK_EVERY, now):
                if question.tasks:
                    self._put(needs, question)
                elif not question.is_asked:
                    del self._questions[needs]
        return news

    def seconds_to_wait(self, now: datetime) -> float:
        """Seconds until `collect` is next needed, unless an answer comes."""
        answers = (q.answered for q in self._questions.values() if q.tasks and not q.is_asked)
        oldest = min(filter(None, answers), default=None)
        return (oldest + ASK_EVERY - now).total_seconds() if oldest else float("inf")

    def _put(self, needs: Needs, question: _Question) -> None:
        if not question.is_asked:
            question.is_asked = True
            self._ask(needs)


@dataclass
class _Reading:
    text: str
    since: float
    looked: datetime
    changes: dict[int, list[own_changes.Change]]
    """For each task, the latest of those that it has not been told of."""
    told: frozenset[int] = frozenset()
    next_look: float = 0


class EventPolling:
    """Tells tasks of a change once it has been followed by quiet.

    The systems' own events miss network drives and paths that do not exist yet, and what changed
    while Runbell was not running has to be found by looking in any case.
    """

    def __init__(self, writer: TaskWriter, home: Home) -> None:
        self.watches: Watches = {}
        """Replaced whole, from any thread."""
        self._writer = writer
        self._home = home
        self._last: dict[Watch, _Reading] = {}
        self._files: dict[int, FilePolling] = {}
        self._streaks: dict[int, Streak] = {}

    def look(self) -> None:
        watches = {each: ids for each, ids in self.watches.items() if isinstance(each, Watch)}
        self._last = {source: last for source, last in self._last.items() if source in watches}
        by_file = defaultdict[int, set[Watch]](set)
        for source, ids in watches.items():
            if source.each_file:
                for task_id in ids:
                    by_file[task_id].add(source)
            elif source not in self._last or self._last[source].next_look <= self._awake():
                self._look_at(source, ids)
        self._files = {task_id: self._polling(task_id, own) for task_id, own in by_file.items()}
        for polling in self._files.values():
            polling.look()

    def has_files_for(self, records: Iterable[TaskRecord]) -> bool:
        """Whether one of the tasks has no run going while files wait. From any thread.

        Any sooner, the loop's own commits would have ours refused.
        """
        pollings = self._files
        return any(
            pollings[record.id].has_new_files and not record.is_under_way
            for record in records
            if record.id in pollings
        )

    def _polling(self, task_id: int, watches: set[Watch]) -> FilePolling:
        known = self._files.get(task_id)
        if known and known.watches == watches:
            return known
        return FilePolling(task_id, watches, self._writer, self.circumstances)

    def _look_at(self, source: Watch, ids: frozenset[int]) -> None:
        began, cost = self._awake(), -time.thread_time()
        looked = self._writer.clock.now()
        text = probes.read(source, self._home.folder)
        cost += time.thread_time()
        last = self._last.get(source)
        if last is None or last.text != text:
            changes = self._changes_after(last, ids) if last else {}
            last = self._last[source] = _Reading(text, self._awake(), looked, changes)
        last.looked = looked
        last.next_look = self._awake() + cost * REST_PER_SECOND_LOOKING
        if began - last.since >= QUIET_SECONDS and ids != last.told:
            self._tell(source, last, ids)

    def _changes_after(
        self, last: _Reading, ids: frozenset[int]
    ) -> dict[int, list[own_changes.Change]]:
        change = own_changes.Change(last.looked, self._writer.clock.now())
        return {id_: [*last.changes.get(id_, [])[-_CHANGES_KEPT:], change] for id_ in ids}

    def _tell(self, watch: Watch, reading: _Reading, ids: frozenset[int]) -> None:
        judged = {id_: self._judge(id_, reading.changes.get(id_, [])) for id_ in ids - reading.told}
        for verdict in (Verdict.RUN, Verdict.LOOP):
            edit = events.on_reading if verdict is Verdict.RUN else events.on_own_change
            these = {id_: streak for id_, (each, streak) in judged.items() if each is verdict}
            self._writer.revise(
                these.keys(), partial(edit, source=watch, reading=reading.text), self.circumstances
            )
            reading.told = reading.told.union(these)
            for task_id, streak in these.items():
                reading.changes.pop(task_id, None)
                self._streaks[task_id] = streak if verdict is Verdict.RUN else Streak()
        reading.told &= ids

    def _judge(self, task_id: int, changes: list[own_changes.Change]) -> tuple[Verdict, Streak]:
        store, streak = self._writer.store, Streak()
        latest = store.runs(task_id, _RUNS_COMPARED) if changes else []
        runs = [run for run in latest if run.started]
        for record in store.records([task_id]) if runs else ():
            if record.task:
                before = self._streaks.get(task_id, Streak())
                streak = own_changes.streak_after(before, changes, runs, record.task.overlap)
        return own_changes.verdict(streak, runs, self._writer.clock.now()), streak

    def circumstances(self) -> Circumstances:
        """With any restore of the store, also one that the loop has yet to put on record."""
        store, at = self._writer.store, self._writer.moment()
        left = store.presence()
        gaps = (Gap(left.absence, left.seen, at.now), *store.gaps(GAPS_KEPT))
        restores = (gap for gap in gaps if gap.cause is Cause.RESTORED and gap.end <= at.now)
        return replace(at, boot=left.boot, gaps=tuple(sorted(restores, key=attrgetter("end"))))

    def _awake(self) -> float:
        return self._writer.clock.read().awake
