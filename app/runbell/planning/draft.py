"""A change to one task, in the making. Planning writes on it; the caller commits it."""

from bisect import bisect_left
from collections.abc import Set
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from runbell.model.calendars.exclusions import NO_CALENDARS, Calendars
from runbell.model.downtime import Cause, Gap
from runbell.model.log import Author
from runbell.model.message import Say, Text, joined, text_of
from runbell.model.notice import Notice
from runbell.model.policies import Notify
from runbell.model.record import (
    RESULTS_KEPT,
    Change,
    DataEnd,
    Fault,
    Override,
    Progress,
    TaskRecord,
)
from runbell.model.run import FAILURE_STATES, THREAD_HOLDS, Hold, Origin, Run, RunState, run_number
from runbell.model.task import Task
from runbell.model.triggers import Ending
from runbell.model.zones import MICROSECOND, zone_identity
from runbell.planning.log import Deed, entries_for
from runbell.planning.pings import pings_for
from runbell.planning.schedule import Schedule, in_zone, starts, usual_schedule

NO_END = datetime(9999, 1, 1, tzinfo=UTC)
"""The time that a run waits for when only the user can end its wait."""

_MINUTE = timedelta(minutes=1)
_ENDINGS = {RunState.SUCCEEDED: {Ending.ALWAYS, Ending.SUCCESS}} | {
    state: {Ending.ALWAYS, Ending.FAILURE} for state in FAILURE_STATES
}


class Circumstances(Struct, frozen=True):
    now: datetime
    zone: ZoneInfo
    boot: str | None = None
    gaps: tuple[Gap, ...] = ()
    """The latest times when nothing could start, oldest first."""
    catch_up_at: datetime | None = None
    """When the catch-up delay ends, while it lasts."""
    host: str = ""
    has_peers: bool = False
    """Whether other schedulers, whose clocks may be ahead of this one, plan the same tasks."""
    calendars: Calendars = NO_CALENDARS

    def gap_after(self, due: datetime) -> Gap | None:
        """The gap that kept `due` from starting, if there has been one since."""
        for gap in self.gaps:
            if due <= gap.end:
                return gap
        return None

    def restore(self, added: datetime) -> Gap | None:
        """The last restore of the store from a copy that holds triggers added at `added`."""
        for gap in reversed(self.gaps):
            # If the clock is behind `added`, that says nothing of which came first.
            if gap.cause is Cause.RESTORED and not (gap.start and gap.start < added <= self.now):
                return gap
        return None

    def restored_at(self, added: datetime) -> datetime | None:
        """What fell due before then may have run already, so it must not start."""
        gap = self.restore(added)
        return gap.end if gap else None


def endings_of(state: RunState) -> Set[Ending]:
    return _ENDINGS.get(state) or {Ending.ALWAYS}


class Ended(NamedTuple):
    """How a task has dealt with a due time, or with several that did not start."""

    run: Run
    ways: Set[Ending]
    """The followers that it sets off. None, if it did not start."""
    fault: Fault | None = None
    """Why the others do not run, if something is amiss."""
    is_late: bool = False
    """Set on a success that comes after its interruption has been handed on."""


def ending_of(run: Run, task: str, *, is_overlap: bool = False) -> Ended:
    """For a closed run that is the last of its due time."""
    if run.state is RunState.SUCCEEDED:
        return Ended(run, endings_of(run.state))
    ways = endings_of(run.state) if run.started else frozenset()
    if run.at_fault:
        return Ended(run, ways, Fault(run.at_fault, run.why or ""))
    say = Say.STEP_UNKNOWN if run.may_have_started else Say[f"STEP_{run.state.name}"]
    return Ended(run, ways, Fault(run.id, say(task=task), is_overlap))


class Draft:
    def __init__(self, record: TaskRecord, at: Circumstances) -> None:
        self.at = at
        self.original = record
        self.record = record
        self.runs: dict[int, Run] = {}
        self.notices: list[Notice] = []
        self.endings: list[Ended] = []
        """Those that have yet to be handed on to its followers."""
        self.is_tied = False
        self.author: Author | None = None
        """Set if this is a user's command, which is logged. The scheduler's own work is not."""
        self.deed: Deed | None = None
        """What to log it as, if the difference cannot show that."""
        self._amended: tuple[int, ...] = ()

    @property
    def task(self) -> Task:
        assert self.record.task is not None, "a broken task is never planned"
        return self.record.task

    @property
    def progress(self) -> Progress:
        return self.record.progress

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.task, self.record.progress, self.at.zone, self.at.calendars)

    @property
    def usual_schedule(self) -> Schedule:
        return usual_schedule(self.task, self.progress, self.at.zone, self.at.calendars)

    def note(self, **progress: Any) -> None:
        self.record = replace(self.record, progress=replace(self.record.progress, **progress))

    def move_to(self, position: datetime) -> None:
        """Declare every due time up to `position` on record, and find the next."""
        if self.progress.overrides:
            now_here = in_zone(self.task, self.progress, self.at.zone, self.at.calendars)
            self.note(overrides=now_here.overrides)
        progress, schedule = self.record.progress, self.schedule
        if progress.paused_since:
            next_due = None
            self.look_past_pause(position)
        elif progress.overrides or progress.planned_pauses:
            next_due = next(starts(schedule, progress, position), None)
        else:
            next_due = schedule.following(position)
        self.note(position=position, next_due=next_due, zone=zone_identity(self.at.zone))
        if progress.data_end or schedule.leaves_times_out:
            self._note_data_end(schedule)

    def look_past_pause(self, position: datetime) -> None:
        """Note the first start after the pause that is in force, if that has an end."""
        if self.progress.paused_until:
            self.note(due_after_pause=next(starts(self.schedule, self.progress, position), None))

    def _note_data_end(self, schedule: Schedule) -> None:
        progress, known = self.progress, self.progress.data_end
        dead_end = None if progress.next_due else schedule.dead_end(progress.position)
        found = dead_end or schedule.data_end()
        if found is None:
            self.note(data_end=None)
            return
        since = max(found.since, progress.added)
        is_reached = since <= self.at.now or (dead_end is not None and not self.task.awaits_events)
        end = DataEnd(since, text_of(found.reason), is_reached, is_told=True)
        self.note(data_end=replace(end, is_told=end == known))

    def put_override(self, override: Override) -> None:
        others = (each for each in self.progress.overrides if each.due != override.due)
        self.note(overrides=tuple(sorted([*others, override], key=lambda each: each.due)))

    def record_skips(self, until: datetime) -> None:
        """Put the times that the user has skipped on record, up to `until`."""
        for skip in self.progress.overrides_to_come:
            if skip.to or skip.due > until:
                continue
            self.put_override(replace(skip, is_recorded=True))
            # In another zone, or by another calendar, it may be no due time any more.
            if skip.due <= self.progress.position or self.usual_schedule.gives(skip.due):
                self.add(skip.due, RunState.SKIPPED, why=Say.SKIPPED_ON_REQUEST())
                self.note(excused_until=None if self.progress.failing_since else skip.due)

    def has_override_within(self, first: datetime, last: datetime) -> bool:
        return any(first < each.due < last for each in self.progress.overrides)

    def add(
        self,
        due: datetime,
        state: RunState = RunState.WAITING,
        origin: Origin = Origin.SCHEDULE,
        **fields: Any,
    ) -> Run:
        record = self.record = replace(self.record, run_count=self.record.run_count + 1)
        return self.put(Run(record.id, record.run_count, record.name, origin, due, state, **fields))

    def add_unstarted(self, first: datetime, until: datetime, state: RunState, reason: Text) -> int:
        """Put the due times from `first` up to `until` on record, and return their number.

        They share one record, unless a time that is skipped or moved lies between them.
        """
        cuts = [each.due for each in self.progress.overrides if first < each.due < until]
        count, after = 0, first - MICROSECOND
        for end in (*cuts, until):
            if (start := self.schedule.following(after)) and start <= end:
                self.record_skips(start)
                count += self._add_span(start, end, state, reason).count
            after = end
        return count

    def _add_span(self, first: datetime, until: datetime, state: RunState, reason: Text) -> Run:
        schedule, after = self.schedule, first - MICROSECOND
        (count, is_exact), (last,) = schedule.tally(after, until), schedule.latest(1, after, until)
        reason = reason if is_exact else joined(reason, Say.ESTIMATED())
        unknown = self.may_have_started(first)
        return self.add(
            first, state, count=count, last_due=last, why=reason, may_have_started=unknown
        )

    def may_have_started(self, due: datetime, origin: Origin = Origin.SCHEDULE) -> bool:
        """Whether a restore of the store has lost what became of this due time."""
        gap = self.at.restore(self.progress.added)
        if gap is None:
            return False
        # A clock that has been set back hides whether it was asked for before the restore.
        is_timed, is_new = origin in (Origin.SCHEDULE, Origin.BOOT), self.at.now - gap.end < _MINUTE
        if due > self.at.now and not is_timed and (is_new or origin is Origin.BACKFILL):
            return True
        # What is asked for after the restore is known not to have started.
        return due <= (gap.end if is_timed else gap.start or gap.end)

    def update(self, run: Run, **fields: Any) -> Run:
        return self.put(replace(run, **fields))

    def hold(self, run: Run, hold: Hold, until: datetime | None = None, cause: Text = "") -> Run:
        """Have a waiting run say what it waits for."""
        if (run.hold, run.not_before) == (hold, until) and not cause:
            return run
        reason = Say.WAITING(what=hold.text)
        if until and until != NO_END:
            reason = Say.WAITING_UNTIL(until=until, what=hold.text)
        if hold in THREAD_HOLDS and run.hold not in THREAD_HOLDS:
            run = replace(run, queued_at=self.at.now)
        return self.update(run, hold=hold, not_before=until, why=joined(reason, cause))

    def line_up(self, run: Run) -> None:
        """Have an overdue run wait for the one before it."""
        self.hold(run, Hold.PREVIOUS_RUN)
        first, last = self.progress.in_line or (run.number, run.number)
        if run.number == last + 1 and run.due > self._open_run(last).due:
            self.note(in_line=(first, run.number))
        elif first == last:
            self.note(in_line=(run.number, run.number))

    def _open_run(self, number: int) -> Run:
        runs = self.record.open_runs
        return runs[bisect_left(runs, number, key=run_number)]

    def pass_over(self, run: Run, state: RunState, reason: Text) -> Run:
        """Close a waiting run without starting it."""
        if run.attempt > 1 and not run.is_again:
            # The attempt before it turns out to have been the last.
            fault = Fault(run.id, Say.STEP_FAILED(task=self.record.name))
            self.endings.append(Ended(run, endings_of(RunState.FAILED), fault))
        if self.is_new(run) and (earlier := self.join_last(run, state, reason)):
            self.take_back(run)
            return earlier
        unknown = self.may_have_started(run.time, run.origin)
        return self.update(run, state=state, why=reason, not_before=None, may_have_started=unknown)

    def join_last(self, run: Run, state: RunState, reason: Text) -> Run | None:
        """Add the run's due time to the record before it, if that says the same.

        Otherwise a task that is due every second would push all else out of its history.
        """
        last = self.record.last
        if last is None or last.started or run.is_exempt or run.attempt > 1:
            return None
        if run.file or last.file:
            return None
        if run.set_for or last.set_for or self.has_override_within(last.due, run.due):
            return None
        alike = (run.number - 1, run.origin, 1, state, reason)
        if (last.number, last.origin, last.attempt, last.state, last.why) != alike:
            return None
        if run.due <= (last.last_due or last.due):
            return None
        return self.update(last, count=last.count + 1, last_due=run.due)

    def is_new(self, run: Run) -> bool:
        """Whether it is the newest run, and has not been stored."""
        return run.number == self.record.run_count > self.original.run_count

    def take_back(self, run: Run) -> None:
        """Undo the adding of a waiting run that `is_new`."""
        del self.runs[run.number]
        self.note(in_line=None)
        record = self.record
        self.record = replace(record, run_count=run.number - 1, open_runs=record.open_runs[:-1])

    def amend(self, run: Run, **fields: Any) -> None:
        """Correct a closed record, which does not make it the latest result."""
        run = self.runs[run.number] = replace(run, **fields)
        self._amended += (run.number,)
        if self.record.last and self.record.last.number == run.number:
            self.record = replace(self.record, last=run)

    def put(self, run: Run) -> Run:
        self.runs[run.number] = run
        record, is_open = self.record, run.is_open
        open_runs, progress = record.open_runs, record.progress
        place = bisect_left(open_runs, run.number, key=run_number)
        was_open = place < len(open_runs) and open_runs[place].number == run.number
        open_runs = open_runs[:place] + (run,) * is_open + open_runs[place + was_open :]
        if not is_open and (was_open or not self._is_last_result(run)):
            progress = replace(progress, results=(*progress.results, run.state)[-RESULTS_KEPT:])
        if progress.in_line and progress.in_line[0] <= run.number <= progress.in_line[1]:
            rest = run.number + 1, progress.in_line[1]
            progress = replace(progress, in_line=rest if rest[0] < rest[1] else None)
        if not (is_open or run.started):
            self._hand_on_unstarted(run, has_others_open=bool(open_runs))
        last = record.last if is_open and not run.started else run
        self.record = replace(record, open_runs=open_runs, last=last, progress=progress)
        return run

    def tell(self, title: Say, body: Text, *, trouble: bool = True, **more: Text) -> None:
        """Post a notice about the task, unless it asks for none."""
        if self.record.task is None or self.task.notify is not Notify.NEVER:
            self.post(title(task=self.record.name, **more), body, trouble=trouble)

    def post(self, title: Text, body: Text, *, trouble: bool) -> None:
        number = self.record.last.number if self.record.last else None
        self.notices.append(Notice(self.at.now, title, body, trouble, self.record.id, number))

    @property
    def has_changed(self) -> bool:
        return bool(self.runs or self.notices) or self.record != self.original

    def change(self) -> Change:
        record, now = self.record, self.at.now
        progress = replace(record.progress, changed_at=max(now, record.progress.changed_at or now))
        is_redefined = record.task != self.original.task
        if is_redefined:
            progress = replace(progress, version=progress.version + 1)
        runs, has_ping = tuple(self.runs.values()), record.task and record.task.ping
        record = replace(record, revision=self.original.revision + 1, progress=progress)
        log = self.author and entries_for(self.author, now, self.original, record, runs, self.deed)
        return Change(
            record,
            redefined=is_redefined,
            runs=runs,
            notices=tuple(self.notices),
            is_tied=self.is_tied,
            log=log or (),
            pings=pings_for(self.original, record, runs, self._amended) if has_ping else (),
        )

    def _hand_on_unstarted(self, run: Run, *, has_others_open: bool) -> None:
        """Of a record that has grown, the followers hear only the times that are new."""
        is_retry = run.attempt > 1 and not run.is_again
        if is_retry or run.at_fault or not run.count:
            return
        if (last := self.record.last) and self._is_last_result(run):
            count, latest = run.count - last.count, run.last_due or run.due
            first = self.schedule.following(last.last_due or last.due) if count > 1 else None
            run = replace(run, due=first or latest, count=count, last_due=first and latest)
        is_overlap = has_others_open and run.state is RunState.SKIPPED
        if run.count > 0:
            self.endings.append(ending_of(run, self.record.name, is_overlap=is_overlap))

    def _is_last_result(self, run: Run) -> bool:
        last = self.record.last
        return last is not None and last.number == run.number and not last.is_open
