"""What has become of each task's due times since the user last looked."""

import threading
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import Enum
from typing import NamedTuple

from msgspec import Struct

from runbell.gui.tasks.catalog import happened
from runbell.model.downtime import Gap
from runbell.model.record import TaskRecord
from runbell.model.run import FAILURE_STATES, Origin, Run, RunState
from runbell.scheduler import Scheduler
from runbell.service.history import is_within
from runbell.store.protocol import BriefHistory

# What a shorter gap has cost is told as missed times.
_SHORTEST_GAP = timedelta(minutes=1)
_TASKS_AT_ONCE = 50


class Look(Struct, frozen=True, omit_defaults=True):
    """How far the user has seen."""

    at: datetime
    undecided: dict[int, datetime] = {}
    """By task, the first due time that had come but had yet to start.

    If it is missed or skipped later, its record has no other time by which to tell that it is news.
    """

    @staticmethod
    def of(records: Iterable[TaskRecord], at: datetime) -> "Look":
        undecided = {}
        for record in records:
            due = record.progress.next_due
            if record.open_runs:
                waiting = (run for run in record.waiting if run.origin is not Origin.BACKFILL)
                due = next((run.moved_to or run.due for run in waiting), due)
            if due and due < at:
                undecided[record.id] = due
        return Look(at, undecided)


class Result(Enum):
    """The ways to end that are told apart, the most pressing first."""

    FAILED = FAILURE_STATES
    MISSED = frozenset({RunState.MISSED})
    SKIPPED = frozenset({RunState.SKIPPED})
    STOPPED = frozenset({RunState.STOPPED})
    SUCCEEDED = frozenset({RunState.SUCCEEDED})


_RESULTS = {state: result for result in Result for state in result.value}


class Tally(NamedTuple):
    """The due times of one task that ended in one way."""

    latest: Run
    times: int
    earliest: datetime
    """None of them happened before this."""
    is_exact: bool
    """Otherwise there were at least so many."""


class Happenings(NamedTuple):
    look: Look
    """What the user will have seen, with these."""
    gaps: list[Gap]
    tallies: dict[Result, list[Tally]]
    """Both have the latest first."""


class HappeningsReader:
    """It reads a task's history again only when that task has changed."""

    def __init__(self, since: Look) -> None:
        self.since = since
        self._read: dict[int, tuple[int, dict[Result, Tally]]] = {}
        """By task, with the revision that they were read for."""

    def read(
        self,
        records: Sequence[TaskRecord],
        at: datetime,
        scheduler: Scheduler,
        cancel: threading.Event,
    ) -> Happenings:
        recent = [record for record in records if self._may_have_news(record)]
        changed = [r for r in recent if r.id not in self._read or self._read[r.id][0] != r.revision]
        for first in range(0, len(changed), _TASKS_AT_ONCE):
            if not cancel.is_set():
                self._read_afresh(changed[first : first + _TASKS_AT_ONCE], at, scheduler)
        tallies: dict[Result, list[Tally]] = {result: [] for result in Result}
        for record in recent:
            _, own = self._read.get(record.id, (None, {}))
            for result, tally in own.items():
                tallies[result].append(tally)
        for of_result in tallies.values():
            of_result.sort(key=lambda tally: happened(tally.latest), reverse=True)
        gaps = [
            gap
            for gap in reversed(scheduler.gaps())
            if gap.start and gap.end > self.since.at and gap.end - gap.start >= _SHORTEST_GAP
        ]
        return Happenings(Look.of(records, at), gaps, tallies)

    def _may_have_news(self, record: TaskRecord) -> bool:
        changed = record.progress.changed_at
        return bool(record.run_count) and not (changed and changed < self.since.at)

    def _read_afresh(
        self, records: Sequence[TaskRecord], at: datetime, scheduler: Scheduler
    ) -> None:
        histories = scheduler.brief_histories([record.id for record in records], self.since.at)
        for record in records:
            history = histories.get(record.id)
            tallies = _count(history, self.since, at) if history else {}
            self._read[record.id] = record.revision, tallies


def _count(history: BriefHistory, since: Look, now: datetime) -> dict[Result, Tally]:
    tallies: dict[Result, Tally] = {}
    is_pruned = history.oldest.number > 1 and is_within(history.oldest, since.at)
    if success := history.last_success:
        tallies[Result.SUCCEEDED] = Tally(success, history.successes, since.at, not is_pruned)
    for run in history.others:
        start = since.at if run.started else since.undecided.get(run.task_id, since.at)
        if run.is_open or not run.count or not is_within(run, start):
            continue
        # A time that was run early is on record before it comes, and would be news at each look.
        if run.state is RunState.SKIPPED and run.time > now:
            continue
        # One record may stand for many times, of which the user has seen an unknown number.
        is_all_new = run.count == 1 or run.due >= start
        result, time = _RESULTS[run.state], happened(run)
        so_far = tallies.get(result) or Tally(run, 0, time, not is_pruned)
        tallies[result] = Tally(
            max(so_far.latest, run, key=happened),
            so_far.times + (run.count if is_all_new else 1),
            min(so_far.earliest, time),
            so_far.is_exact and is_all_new,
        )
    return tallies
