"""Tasks and runs as the command line shows them, in JSON and in tables."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from runbell.cli.terminal import print_table
from runbell.model.actions import Action, Sql
from runbell.model.calendars.exclusions import NO_CALENDARS, Calendars
from runbell.model.durations import describe_duration, rough_duration
from runbell.model.member import Member
from runbell.model.message import worded
from runbell.model.record import TaskRecord
from runbell.model.run import Hold, Origin, Run, RunState
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.wording import counted, listed_briefly, uncapitalised
from runbell.model.zones import zone_identity
from runbell.planning.schedule import forecast
from runbell.scheduler import Scheduler
from runbell.secrets.vault import UsesSecrets


class View:
    def __init__(self, now: datetime, zone: ZoneInfo, calendars: Calendars = NO_CALENDARS) -> None:
        self.now = now
        self.zone = zone
        self.calendars = calendars

    def next_times(self, record: TaskRecord, count: int = 3) -> list[datetime]:
        return forecast(record, self.now, self.zone, count, self.calendars)

    def task_json(self, record: TaskRecord) -> dict[str, object]:
        task, progress = record.task, record.progress
        return {
            "name": record.name,
            "version": record.version,
            "state": record.state,
            "schedule": task.describe_schedule(self.zone) if task else "",
            "action": task.action.summary() if task else "",
            "next": [self.iso(due) for due in self.next_times(record)],
            "last": self.run_json(record.last) if record.last else None,
            "tags": task.tags if task else [],
            "note": task.note if task else "",
            "declared_in": progress.declared_in,
            "after": task.parents if task else [],
            "waiting_for": record.awaited_parents,
            "locks": task.locks if task else [],
            "paused_until": self.iso(progress.paused_until),
            "planned_pauses": [
                {"from": self.iso(pause.start), "until": self.iso(pause.until)}
                for pause in progress.pauses_to_come
            ],
            "skipped": [self.iso(each.due) for each in progress.overrides_to_come if not each.to],
            "moved": [
                {"due": self.iso(each.due), "to": self.iso(each.to)}
                for each in progress.overrides_to_come
                if each.to
            ],
            "backfill_left": progress.backfill.count if progress.backfill else 0,
            "files_to_go": record.files_to_go,
            "calendars_end": progress.data_end
            and {"at": self.iso(progress.data_end.since), "reason": worded(progress.data_end.why)},
            "problem": record.problem,
            "needs_attention": record.needs_attention,
            "acknowledged": record.is_acknowledged,
            "pending_undos": [
                {
                    "run": f"{record.id}-{pending.number}",
                    "due": self.iso(pending.due),
                    "failed": pending in record.failed_undos,
                }
                for pending in record.progress.pending_undos
            ],
        }

    def run_json(self, run: Run) -> dict[str, object]:
        return {
            "id": run.id,
            "task": run.task,
            "version": run.version,
            "origin": run.origin,
            "due": self.iso(run.due),
            "last_due": self.iso(run.last_due or run.due),
            "moved_to": self.iso(run.moved_to),
            "started": self.iso(run.started),
            "ended": self.iso(run.ended),
            "state": run.state,
            "reason": run.reason,
            "what_changed": run.what_changed,
            "program": run.ran_with and run.ran_with.program,
            "fingerprint": run.ran_with and run.ran_with.fingerprint,
            "late_because": run.late_because,
            "exit_code": run.exit_code,
            "unusual": run.is_unusual,
            "attempt": run.attempt,
            "count": run.count,
            "parent": run.parent,
            "parents": run.parents,
            "at_fault": run.at_fault,
            "values": run.values,
            "file": run.file,
            "host": run.host,
            "undoes": run.undoes and f"{run.task_id}-{run.undoes}",
            "undone_by": run.undone_by and f"{run.task_id}-{run.undone_by}",
        }

    def ran_json(self, run: Run, ran: Task | None) -> dict[str, object]:
        """The run, with the action of the definition that it `ran`."""
        return self.run_json(run) | {"action": ran.action.summary() if ran else None}

    def member_json(self, member: Member) -> dict[str, object]:
        return {
            "role": member.role,
            "host": member.host,
            "pid": member.pid,
            "queues": member.queues,
            "alive": member.is_alive,
            "aside": member.is_aside,
            "started": self.iso(member.started),
            "heard": self.iso(member.heard),
        }

    def print_tasks(self, records: Sequence[TaskRecord]) -> None:
        rows = [("NAME", "STATE", "NEXT", "LAST", "SCHEDULE")]
        for record in records:
            schedule = record.task.describe_schedule(self.zone) if record.task else record.problem
            if record.task and (undone := self.undo_timing(record.task.action)):
                schedule = f"{schedule}; undone {undone}"
            if plans := self._plans(record):
                schedule = f"{schedule}; {plans}"
            last = _last(record) + " (acknowledged)" * record.is_acknowledged
            rows.append((record.name, record.state, self._next(record), last, schedule or ""))
        print_table(rows)

    def print_runs(self, runs: Sequence[Run]) -> None:
        rows = [("ID", "TASK", "DUE", "STATE", "TOOK", "REASON")]
        for run in runs:
            state = run.state.words + (f" ×{run.count:,}" if run.count > 1 else "")
            state += f" (attempt {run.attempt})" if run.attempt > 1 else ""
            took = "-" if run.duration is None else rough_duration(run.duration)
            reason = run.reason or (f"Late. {run.late_because}" if run.late_because else "")
            if run.undoes:
                reason = f"Undo of {run.task_id}-{run.undoes}. {reason}"
            elif run.undone_by:
                reason = f"Undone by {run.task_id}-{run.undone_by}. {reason}"
            if run.moved_to:
                reason = f"Moved to {describe_time(run.moved_to, self.zone)}. {reason}"
            elif run.origin is Origin.BACKFILL:
                reason = f"Backfill. {reason}"
            if run.file:
                reason = f"{run.file_name}: {reason}" if reason else f"{run.file_name}"
            rows.append((run.id, run.task, describe_time(run.due, self.zone), state, took, reason))
        print_table(rows)

    def upcoming(self, due: datetime) -> str:
        return f"{describe_time(due, self.zone)} (in {rough_duration(due - self.now)})"

    def undo_timing(self, action: Action) -> str | None:
        if isinstance(action, Sql) and action.undo_at:
            return f"on {describe_time(action.undo_at, self.zone)}"
        if isinstance(action, Sql) and action.undo_after:
            return f"after {describe_duration(action.undo_after)}"
        return None

    def undo_notes(self, record: TaskRecord) -> list[str]:
        return [
            f"Its change will be undone {self.upcoming(pending.due)}."
            if pending.due > self.now
            else "The undo of its change is due now."
            for pending in record.undos_to_come
        ]

    def _plans(self, record: TaskRecord) -> str:
        """Its first skip or move, its first planned pause, and a near end of its calendars."""
        progress, say = record.progress, partial(describe_time, zone=self.zone, now=self.now)
        overrides = progress.overrides_to_come
        told = [
            f"{say(each.due)} moved to {say(each.to)}" if each.to else f"skips {say(each.due)}"
            for each in overrides[:1]
        ]
        if len(overrides) > 1:
            told.append(f"{len(overrides) - 1:,} more skipped or moved")
        told += [f"paused from {say(pause.start)}" for pause in progress.pauses_to_come[:1]]
        if (end := progress.data_end) and (end.is_told or end.is_reached):
            told.append(f"no calendar data from {say(end.since)}")
        return "; ".join(told)

    def _next(self, record: TaskRecord) -> str:
        if undo := min((pending.due for pending in record.undos_to_come), default=None):
            when = "overdue" if undo <= self.now else describe_time(undo, self.zone, self.now)
            return f"undo {when}"
        if record.progress.files and (away := record.progress.files.out_of_reach):
            return "no folder" if away.is_absent else "folder unreadable"
        long_waits = (
            r.hold
            for r in record.waiting
            if r.awaits_condition or r.is_in_blackout or r.hold is Hold.DATE
        )
        to_go = record.files_to_go and f"{counted(record.files_to_go, 'file')} to go"
        if held := next(long_waits, None):
            return f"waiting {held.words}" + (f", {to_go}" if to_go else "")
        if to_go:
            return to_go
        if reason := next((run.reason for run in record.waiting if run.awaits_lock), None):
            return uncapitalised(reason).removesuffix(".")
        if awaited := record.awaited_parents:
            return f"waiting for {listed_briefly(awaited, most=3)}"
        due = record.progress.next_due
        if due is None or record.progress.zone != zone_identity(self.zone):
            due = next(iter(self.next_times(record, 1)), due)
        if due is None:
            return "waiting" if record.waiting else "-"
        return "overdue" if due <= self.now else describe_time(due, self.zone, self.now)

    def iso(self, instant: datetime | None) -> str | None:
        return instant.astimezone(self.zone).isoformat() if instant else None


def _last(record: TaskRecord) -> str:
    last = record.last
    if record.running:
        return "running"
    if record.failed_undos:
        return "not undone"
    if last and last.undoes and not record.was_never_made:
        return "undone" if last.state is RunState.SUCCEEDED else f"undo {last.state.words}"
    return record.last_result.words if record.last_result else "-"


def view_of(scheduler: Scheduler) -> View:
    return View(scheduler.clock.now(), scheduler.clock.zone(), scheduler.calendars.current())


def not_running(scheduler: Scheduler) -> str:
    remedy = (
        'Run "runbell serve".' if scheduler.is_shared else 'Open "runbell", or run "runbell serve".'
    )
    return f"No scheduler is running, so nothing will start. {remedy}"


def moved_credentials(scheduler: Scheduler, typed: UsesSecrets, stored: UsesSecrets) -> list[str]:
    return [
        f'The credential that you typed is now the secret "{secret}", kept {place}.'
        for secret, place in scheduler.secrets.describe_moves(typed, stored).items()
    ]
