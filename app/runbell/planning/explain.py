"""Answer "why?" from the records, claiming no cause that they do not show."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model.calendars.exclusions import NO_CALENDARS, Calendars
from runbell.model.durations import rough_duration
from runbell.model.hints import Hint
from runbell.model.message import Say, Text, joined, text_of, worded
from runbell.model.record import Override, TaskRecord, TaskState
from runbell.model.run import FAILURE_STATES, Hold, Origin, Run, RunState
from runbell.model.time_format import MONTHS, WEEKDAYS, time_format
from runbell.model.times import TimeWords, clock_time
from runbell.model.wording import counted, listed, listed_briefly, uncapitalised
from runbell.planning import failed_files, files
from runbell.planning.occurrences import why_left_out
from runbell.planning.overrides import typed_span
from runbell.planning.schedule import Schedule, forecast, usual_schedule

_NOTICEABLY_LATE = timedelta(seconds=1)
_MOST_PLANS_TOLD = 5
_MOST_PARENTS_NAMED = 3
_BECAUSE_NOT_RUNNING = "because Runbell is not running"


def cautions_of(record: TaskRecord) -> list[Text]:
    """What deserves a look, though no run has failed for it."""
    away, run = files.progress_of(record).out_of_reach, next(iter(record.running), record.last)
    told = [away.why] if away else []
    if run and run.why and run.is_unusual and run.state not in FAILURE_STATES:
        told.append(run.why)
    return told


class Explainer:
    """`scheduling` is whether a scheduler is running now. `without` is what the caller shows."""

    def __init__(
        self,
        now: datetime,
        zone: ZoneInfo,
        calendars: Calendars = NO_CALENDARS,
        *,
        scheduling: bool,
        without: Collection[Text] = (),
    ) -> None:
        self._shown_elsewhere = without
        self._calendars = calendars
        self._now = now
        self._zone = zone
        self._scheduling = scheduling
        self._times = TimeWords(zone, now)

    def task(self, record: TaskRecord, history: Sequence[Run]) -> str:
        """Why the task is as it is. `history` holds at least its latest few runs, newest first."""
        story, group = self._standing(record, history), record.progress.declared_in
        if group is None:
            return story
        in_group = "" if group == "default" else f', in the group "{group}"'
        return (
            f"{story} It is declared in code{in_group}, so the next sync undoes any edit.".lstrip()
        )

    def _standing(self, record: TaskRecord, history: Sequence[Run]) -> str:
        if record.task is None:
            if record.needs_newer:
                return f"{record.problem} This Runbell does not run it."
            return f"{record.problem} It does not run until it is edited."
        progress = record.progress
        overdue = progress.next_due
        if progress.paused_until:
            overdue = next(
                iter(forecast(record, progress.position, self._zone, 1, self._calendars)), None
            )
        if overdue and overdue <= self._now and not self._scheduling:
            return self._unrecorded(record, overdue)
        sentences = [self._pause(record)] if record.state is TaskState.PAUSED else []
        history = [run for run in history if run.count]
        sentences += self._results(record, history)
        sentences += self._outstanding(record)
        if record.is_acknowledged and progress.acknowledged:
            sentences.append(f"That was acknowledged {self._on(progress.acknowledged.at)}.")
        if (progress.changed_at or self._now) > self._now + _NOTICEABLY_LATE:
            sentences.append("The clock has been set back, and no due time comes twice.")
        if upcoming := forecast(record, self._now, self._zone, 1, self._calendars):
            sentences.append(f"It is next due {self._times.when(upcoming[0])}.")
        elif (
            record.state is TaskState.ACTIVE and not record.open_runs and record.task.awaits_events
        ):
            schedule = record.task.describe_schedule(self._zone)
            sentences.append(f"It is due {uncapitalised(schedule)}.")
        is_said = any(_BECAUSE_NOT_RUNNING in sentence for sentence in sentences)
        if not (self._scheduling or is_said) and record.state is TaskState.ACTIVE:
            sentences.append("Runbell is not running, so nothing starts until it is.")
        return " ".join(filter(None, sentences))

    def moment(self, record: TaskRecord, history: Sequence[Run], moment: datetime) -> str:
        """What happened to the task at `moment`. A time typed to the minute means that minute."""
        if record.task is None:
            return self.task(record, history)
        history = [run for run in history if run.count]
        start, end = typed_span(moment)
        for override in record.progress.overrides_to_come:
            if start < override.due <= end or start < override.time <= end:
                return self._override(override, record)
        schedule = Schedule(record.task, record.progress, self._zone, self._calendars)
        due = schedule.following(start)
        if due is None or due > end or due <= record.progress.added:
            due = None
        if found := self._on_record(record, history, start, end, due):
            return found
        if due is not None:
            return self._unrecorded(record, due)
        if reason := self._left_out(record, start, end):
            return f"Not due: {self._words(reason)}"
        if moment < record.progress.added:
            return self._before_schedule(record, history, moment)
        return self._not_due(record, schedule, moment)

    def run(self, run: Run, record: TaskRecord | None = None) -> str:
        return self._attempts([run], record)

    def plans(self, record: TaskRecord) -> list[str]:
        """Its skips, moves, planned pauses and backfill, and a near end of its calendars."""
        progress = record.progress
        told = [self._override(each, record) for each in progress.overrides_to_come]
        for pause in progress.pauses_to_come:
            until = f" until {self._say(pause.until)}" if pause.until else " on"
            told.append(f"It is to be paused from {self._say(pause.start)}{until}.")
        if len(told) > _MOST_PLANS_TOLD:
            told[_MOST_PLANS_TOLD:] = [f"{Hint.FORECAST} the rest."]
        if progress.backfill:
            told.append(f"Its backfill has {counted(progress.backfill.count, 'more run')} to go.")
        if (end := progress.data_end) and (end.is_told or end.is_reached):
            told.append(self._words(joined(end.why, Say.NOTHING_STARTS_FROM(since=end.since))))
        return told

    def undos(self, record: TaskRecord) -> list[str]:
        """How each change stands that is in force for a while."""
        told = [
            f"The change of run {record.id}-{pending.number} was to be undone "
            f"{self._times.when(pending.due)}, but is still in force.{Hint.UNDO}"
            for pending in record.failed_undos
        ]
        for pending in record.undos_to_come:
            stands = "is in force" if pending.is_sure else "may be in force"
            comes = "will be undone" if pending.due > self._now else "its undo has been due since"
            told.append(f"Its change {stands}, and {comes} {self._times.when(pending.due)}.")
            if pending.due <= self._now and not self._scheduling and record.progress.paused_since:
                told.append(f"That waits, {_BECAUSE_NOT_RUNNING}.")
        return told

    def blocker(self, record: TaskRecord) -> str:
        """Name the change that another waits for, and say how that one stands."""
        return f'The change before it is "{record.name}". {self.run(record.open_runs[0], record)}'

    def _results(self, record: TaskRecord, history: Sequence[Run]) -> list[str]:
        """What has failed comes first, even if another file has succeeded since."""
        unrun = "It has not run yet." if record.awaited_parents else "It has not been due yet."
        latest = self._latest(record, history) if history else unrun
        if not (failed := self._words(failed_files.summary(record.progress))):
            return [latest]
        has_just_failed = history and history[0].state in FAILURE_STATES
        return [latest, failed] if has_just_failed else [failed, latest]

    def _outstanding(self, record: TaskRecord) -> list[str]:
        told = [self._words(text) for text in files.standing(record)]
        if awaited := record.awaited_parents:
            names = listed(f'"{name}"' for name in awaited)
            told.append(f"It is waiting for {names}.")
        return told

    def _override(self, override: Override, record: TaskRecord) -> str:
        what = f"moved to {self._say(override.to)}" if override.to else "skipped"
        told = f"The run due {self._times.when(override.due)} is {what}, on request."
        if override.to and record.progress.is_paused_at(override.to):
            return f"{told} The task is paused then, so that run will be skipped."
        return told

    def _left_out(self, record: TaskRecord, start: datetime, end: datetime) -> Text | None:
        """Why its calendars leave out a time of this span, or else the span itself."""
        assert record.task is not None
        schedule = usual_schedule(record.task, record.progress, self._zone, self._calendars)
        if outcome := next(schedule.planned_times(start, end), None):
            return why_left_out(outcome)
        blackout = schedule.blackout_at(end)
        return blackout and text_of(blackout.reason)

    def _latest(self, record: TaskRecord, history: Sequence[Run]) -> str:
        run, last = history[0], record.last
        if run.at_fault and last and last.at_fault and last.number < run.number:
            run = last
        if run.state is RunState.SKIPPED and last and last.ended and last.number < run.number:
            told = self.run(last, record)
            if last.replaces == run.due:
                return f"{told} That took the place of its time, {self._say(run.due)}."
            if run.count > 1:
                return f"{told} Meanwhile {run.count:,} due times were skipped."
            return f"{told} The run due {self._times.when(run.due)} was skipped meanwhile."
        attempts = [r for r in history[:2] if _is_same_time(r, run)]
        told = self._attempts(attempts if run.attempt > 1 else [run], record)
        if run.merged > 1 and not run.awaits_condition:
            were = "was" if run.merged == 2 else "were"
            told += f" Before it, {counted(run.merged - 1, 'due time')} {were} missed."
        return told

    def _attempts(self, newest_first: Sequence[Run], record: TaskRecord | None = None) -> str:
        """A job that used to work opens with what is wrong, and not with when it was due."""
        ended = next((run for run in newest_first if not run.is_open), None)
        if not (ended and ended.since_success):
            return self._in_order(newest_first, record)
        if ended.since_success.comes_first:
            return f"{self._words(ended.since_success.text)} {self._in_order(newest_first, record)}"
        rest = [replace(run, why=None) if run is ended else run for run in newest_first]
        return f"{self._words(ended.why_and_what_changed)} {self._in_order(rest, record)}"

    def _in_order(self, newest_first: Sequence[Run], record: TaskRecord | None) -> str:
        first = newest_first[0]
        if (
            first.is_first_request
            and not first.is_again
            and first.started
            and not first.undoes
            and first.started - first.due <= _NOTICEABLY_LATE
        ):
            told = f"You ran it {self._on(first.started)}, and it {first.state.predicate}."
            return " ".join(filter(None, (told, self._words(first.why))))
        if time_format().is_personal and _ran_as_due(first):
            told = f"It ran as planned {self._times.when(first.due)}, and {first.state.predicate}."
            return " ".join(filter(None, (told, self._words(first.why))))
        stories = (self._story(run) for run in reversed(newest_first))
        file = first.file_name and self._words(Say.WHICH_FILE(name=first.file_name))
        return " ".join(filter(None, (self._due(first, record), file, *stories)))

    def _on_record(
        self,
        record: TaskRecord,
        history: Sequence[Run],
        start: datetime,
        end: datetime,
        due: datetime | None,
    ) -> str | None:
        within = [run for run in history if start < run.due <= end]
        within = within or [r for r in history if r.moved_to and start < r.moved_to <= end]
        # After the clock has been set back a time can be on record twice, and the later holds.
        for run in history if due else ():
            if run.due == due and run.count == 1 and run.origin is not Origin.REQUEST:
                break
            if due and run.last_due and run.count > 1 and run.due <= due <= run.last_due:
                return (
                    f"Due {self._times.when(due)}, one of {run.count:,} due times that were "
                    f"{run.state}. {self._words(run.why)}"
                )
        if not within:
            return None
        first = min(within, key=lambda run: (run.origin is Origin.REQUEST, run.due))
        # A backfill has the last word on a time that was missed, or failed.
        first = next(
            r for r in within if r is first or (r.due, r.origin) == (first.due, Origin.BACKFILL)
        )
        same = [run for run in within if _is_same_time(run, first)]
        latest_try = next((n for n, run in enumerate(same) if run.attempt == 1), len(same))
        return self._attempts(same[: latest_try + 1], record)

    def _unrecorded(self, record: TaskRecord, due: datetime) -> str:
        progress, opening = record.progress, f"Due {self._times.when(due)}."
        if due <= progress.position:
            return f"Its present schedule and zone give {self._say(due)}, but no record is kept."
        if progress.paused_since and not (progress.paused_until and progress.paused_until <= due):
            return f"{opening} {self._pause(record)}"
        if progress.is_paused_at(due):
            return f"{opening} {self._words(Say.PAUSED_THEN())}"
        if due > self._now:
            return f"{opening} That is still {rough_duration(due - self._now)} away."
        if self._scheduling:
            return f"{opening} Runbell has not got to it yet."
        return f"{opening} It has not started, {_BECAUSE_NOT_RUNNING}."

    def _before_schedule(self, record: TaskRecord, history: Sequence[Run], moment: datetime) -> str:
        for run in history:
            if run.last_due and run.due <= moment <= run.last_due:
                return self.run(run, record)
        return (
            f"It was not due {self._times.when(moment)} by any record: its present schedule "
            f"was set later, {self._happened(record.progress.added)}."
        )

    def _not_due(self, record: TaskRecord, schedule: Schedule, moment: datetime) -> str:
        told = f"It {'was' if moment <= self._now else 'is'} not due {self._times.when(moment)}."
        if earlier := schedule.latest(1, record.progress.added, moment):
            told += f" The due time before that is {self._say(earlier[0])}."
        if later := schedule.following(moment):
            told += f" The due time after that is {self._say(later)}."
        return told

    def _due(self, run: Run, record: TaskRecord | None) -> str:
        if run.last_due and run.count > 1:
            return f"Due {run.count:,} times {self._times.span(run.due, run.last_due, exact=True)}."
        if run.undoes:
            how = "asked for" if run.origin is Origin.REQUEST else "due"
            return (
                f"The undo of run {run.task_id}-{run.undoes} was {how} {self._times.when(run.due)}."
            )
        if run.first_origin:
            return f"Due {self._times.when(run.due)}, and run again on request."
        if run.origin is Origin.REQUEST:
            return f"You asked for a run {self._on(run.due)}."
        if run.origin is Origin.BACKFILL:
            return f"Due {self._times.when(run.due)}, and backfilled."
        if run.moved_to:
            return f"Due {self._times.when(run.due)}, and moved to {self._say(run.moved_to)}."
        if run.origin is Origin.WATCH:
            return f"A watched path changed {self._happened(run.due)}."
        if run.origin is Origin.AFTER and not run.at_fault:
            return f"Due {self._happened(run.due)}, after {_parents_of(run, record)}."
        if run.origin in (Origin.WAKE, Origin.UNLOCK, Origin.ONLINE, Origin.MOUNT):
            return f"Due {self._happened(run.due)}, {run.origin.remark}."
        return f"Due {self._times.when(run.due)}."

    def _story(self, run: Run) -> str:
        subject = "It" if run.attempt == 1 else f"Attempt {run.attempt}"
        if run.state is RunState.WAITING:
            cause = self._words(run.why_late) if run.attempt == 1 else None
            return " ".join(filter(None, (cause, self._waiting(subject, run))))
        if run.started is None:
            verb = "They were" if run.count > 1 else f"{subject} was"
            return f"{verb} {run.state}. {self._words(run.why)}"
        cause = self._words(run.why_late) if run.attempt == 1 else None
        waited = run.started - (run.ready_at if run.parent and run.ready_at else run.time)
        if not cause and run.hold is Hold.BLACKOUT:
            cause = f"It waited {self._words(run.waits_for)}."
        elif not cause and run.hold and run.attempt == 1 and waited > _NOTICEABLY_LATE:
            cause = f"It waited {rough_duration(waited)} {self._words(run.waits_for)}."
        elif cause and run.hold and run.hold is not Hold.CATCH_UP:
            cause += f" Then it waited {self._words(run.waits_for)}."
        counts_seconds = run.origin is Origin.SCHEDULE and run.time.second
        at = run.started if counts_seconds else self._times.rounded(run.started)
        started = self._times.when(at, after=run.time)
        told = f"{subject} ran {started} and {run.state.predicate}."
        return " ".join(filter(None, (cause, told, self._words(run.why))))

    def _waiting(self, subject: str, run: Run) -> str:
        if run.awaits_lock and (self._scheduling or run.is_awaited):
            return f"{subject} is waiting {self._words(run.waits_for)}."
        if not (self._scheduling or run.queue or run.is_in_blackout):
            return f"{subject} is waiting, {_BECAUSE_NOT_RUNNING}."
        if run.hold is Hold.RETRY and run.not_before:
            return f"{subject} will start {self._times.when(run.not_before)}."
        if run.awaits_condition or run.is_in_blackout or run.queue:
            return self._words(run.why)
        if run.hold is Hold.DATE and run.not_before:
            return f"{subject} is waiting {run.hold.words}{Hint.CONFIRM_DATE}."
        if run.hold is None:
            return f"{subject} is about to start."
        until = f" until {self._say(run.not_before)}" if run.not_before else ""
        return f"{subject} is waiting{until} {self._words(run.waits_for)}."

    def _pause(self, record: TaskRecord) -> str:
        progress = record.progress
        until = f", until {self._say(progress.paused_until)}" if progress.paused_until else ""
        since = self._say(self._times.rounded(progress.paused_since or self._now))
        return f"The task has been paused since {since}{until}."

    def _words(self, text: Text | None) -> str:
        return "" if text in self._shown_elsewhere else worded(text or "", self._zone, self._now)

    def _on(self, instant: datetime) -> str:
        """Say "on Thursday at 05:05", with the date if that is not near."""
        if time_format().is_personal:
            return self._times.on(self._times.rounded(instant))
        local = instant.astimezone(self._zone).replace(second=0)
        day = WEEKDAYS[local.weekday()]
        if abs(instant - self._now) > timedelta(days=3):
            day += f" {local.day} {MONTHS[local.month - 1]} {local.year}"
        return f"on {day} at {clock_time(local)}"

    def _say(self, instant: datetime) -> str:
        return self._times.time(instant)

    def _happened(self, instant: datetime) -> str:
        return self._times.when(self._times.rounded(instant))


def _ran_as_due(run: Run) -> bool:
    """Whether its time and its result are all that there is to tell."""
    is_plain = run.origin is Origin.SCHEDULE and run.attempt == run.count == 1
    if not is_plain or run.first_origin or run.moved_to or run.undoes or run.why_late:
        return False
    return bool(run.started and run.ended and run.started - run.due <= _NOTICEABLY_LATE)


def _parents_of(run: Run, record: TaskRecord | None) -> str:
    """After an edit, the task may follow others than it did."""
    names = record.task.parents if record and record.task and record.version == run.version else ()
    if names and len(names) == len(run.parents):
        return listed_briefly([f'"{name}"' for name in names], _MOST_PARENTS_NAMED)
    if run.other_parents:
        return "the tasks that it follows"
    return f"{'one of the tasks' if names else 'the task'} that it follows"


def _is_same_time(one: Run, other: Run) -> bool:
    """Whether they are attempts at one due time."""
    origins = {run.first_origin or run.origin for run in (one, other)}
    return one.due == other.due and len(origins) == 1
