"""When the user is told: as trouble starts, daily while it lasts, at its end, and after a gap."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from zlib import crc32

from msgspec.structs import replace

from runbell.model.conditions import Requirement
from runbell.model.downtime import Gap
from runbell.model.message import Message, Say, Text, joined, worded
from runbell.model.notice import Notice
from runbell.model.policies import Notify
from runbell.model.record import FAILING, Change, TaskRecord, TaskState
from runbell.model.run import FAILURE_STATES, THREAD_HOLDS, Hold, Outcome, Run, RunState
from runbell.model.wording import listed_briefly, shortened_if_long
from runbell.model.zones import EPOCH
from runbell.planning import acknowledging, blackouts, failed_files, reminders
from runbell.planning.clocks import awaits_date
from runbell.planning.deadlines import earliest
from runbell.planning.draft import Circumstances, Draft

REMINDER_INTERVAL = timedelta(days=1)
NEW_CAUSE_INTERVAL = timedelta(hours=1)
DATA_END_LEAD = timedelta(days=30)
LONG_IN_A_QUEUE = timedelta(minutes=5)
LONG_FOR_A_THREAD = timedelta(minutes=1)
LONG_FOR_A_LOCK = timedelta(hours=1)

_queued_at = attrgetter("queued_at")
_LONG_WAITS = {
    Hold.WORKER: LONG_IN_A_QUEUE,
    Hold.LOCK: LONG_FOR_A_LOCK,
    **dict.fromkeys(THREAD_HOLDS, LONG_FOR_A_THREAD),
}
_LONGEST_TEXT = 1000
# Times and ids differ from run to run. A short number by itself may be an exit code or a status.
_VARYING = re.compile(r"(?<!\S)(?!\d{1,3}[.,]?(?!\S))(?=[^\s\d]*\d)\S+")
# These have digits too, but tell one cause from another.
_TELLING = re.compile(
    r"""(?x) (?i:error|errno|code|status|sqlstate) [ :=\#(\[]{1,3} \d[\dA-Z]{3,4} (?![\w/-]|[.:]\d)
    | \b (?:[A-Z]{3}-\d{5} | [A-Z]{1,2}\d{4}) \b  # ORA-01017, TS2304
    | (?<![\w.-]) (?!tmp) [a-z]{2,20}\d{1,2} (?![\w-])  # db2, sda1"""
)


def on_ended(draft: Draft, run: Run, outcome: Outcome, retry_at: datetime | None) -> None:
    is_new_file = run.file and run.file not in draft.progress.failed_files
    failed_files.note(draft, run)
    if is_new_file and run.state in FAILURE_STATES:
        _end_acknowledgement(draft)
    if run.state is RunState.SUCCEEDED:
        _on_success(draft, run, outcome)
        return
    always = draft.task.notify is Notify.ALWAYS
    title = Say[f"TASK_{run.state.name}"]
    body = _account_of(run)
    if outcome.last_line:
        body = Say.LAST_LINE(reason=body, line=outcome.last_line) if body else outcome.last_line
    body = failed_files.naming(run, body)
    if run.state is RunState.INTERRUPTED:
        sequel = Say.WILL_RECOVER if draft.task.action.is_idempotent else Say.WILL_REPEAT
        draft.tell(title, joined(body, sequel() if retry_at else Say.NOT_REPEATED()))
    elif run.state is RunState.STOPPED:
        if always or draft.record.state is TaskState.DONE:
            draft.tell(title, body)
    else:
        _on_failure(draft, title, body, _checksum_of_cause(outcome), retry_at)


def name_followers(draft: Draft, followers: Sequence[Draft]) -> None:
    """They post no notice of their own, so that of the failure says which it kept from running."""
    for place, notice in enumerate(draft.notices):
        at_fault = f"{notice.task_id}-{notice.run_number}"
        names = [
            f'"{follower.record.name}"'
            for follower in followers
            if any(run.at_fault == at_fault for run in follower.runs.values())
        ]
        if names and notice.trouble:
            sequel = Say.FOLLOWERS_NOT_RUN(tasks=listed_briefly(names, most=3))
            draft.notices[place] = replace(notice, text=_before_last_line(notice.text, sequel))


def _before_last_line(body: Text, sentence: Text) -> Text:
    """The job's own last words stay at the end, on their line."""
    match joined(body):
        case (
            *others,
            Message(code="last_line", args={"reason": tuple() | str() as reason}) as last,
        ):
            return (*others, replace(last, args=last.args | {"reason": joined(reason, sentence)}))
    return joined(body, sentence)


def _on_failure(
    draft: Draft, title: Say, body: Text, cause: int, retry_at: datetime | None
) -> None:
    always, is_done = draft.task.notify is Notify.ALWAYS, draft.record.state is TaskState.DONE
    earlier = draft.progress.last_cause or draft.progress.told_cause
    if earlier not in (None, cause) and acknowledging.knows_of_failure(draft.progress):
        title = Say.TASK_FAILED_ANEW
        _end_acknowledgement(draft)
    progress = draft.progress
    draft.note(failing_since=progress.failing_since or draft.at.now, last_cause=cause)
    # A retry that the next due time will replace is no reason to keep quiet.
    will_retry = retry_at and not (progress.next_due and progress.next_due <= retry_at)
    if acknowledging.knows_of_failure(progress) and not is_done:
        if always:
            draft.tell(title, body, trouble=False)
    elif always or is_done or not (will_retry or progress.told_failing):
        draft.tell(title, body)
        draft.note(told_failing=draft.at.now, told_cause=cause)
    elif not will_retry and cause != progress.told_cause:
        _on_new_cause(draft, body, cause)


def _end_acknowledgement(draft: Draft) -> None:
    """What has gone wrong now is told as a first failure would be."""
    if acknowledging.knows_of_failure(draft.progress):
        acknowledging.lapse(draft, FAILING)
        draft.note(told_failing=None)


def on_blocked(draft: Draft, running_since: datetime) -> None:
    _tell_daily(draft, Say.TASK_STILL_RUNNING, Say.BLOCKING(started=running_since), trouble=True)


def on_kept_waiting(draft: Draft, run: Run, unmet: Requirement) -> None:
    body = joined(Say.WAS_DUE(due=run.due), run.why)
    _tell_daily(draft, Say.TASK_WAITING, body, trouble=False, what=unmet.describe())


def on_passed_over(draft: Draft) -> None:
    """Announce a task that ends, or a failure that stands, because a run did not start."""
    record, progress, last = draft.record, draft.progress, draft.record.last
    if (
        last is None
        or last.undoes
        or last.state not in (RunState.MISSED, RunState.SKIPPED)
        or not last.count
        or record.was_skipped_on_request
    ):
        return
    has_ended = record.state is TaskState.DONE and draft.original.state is not TaskState.DONE
    is_known = progress.told_failing or acknowledging.knows_of_failure(progress)
    is_untold = progress.failing_since and not is_known
    if last.attempt > 1 and is_untold and (has_ended or last.number in draft.runs):
        # The failure was kept quiet for this retry, so nothing has yet said what went wrong.
        before = draft.original.last
        cause = _account_of(before) if before and before.state in FAILURE_STATES else None
        draft.tell(Say.TASK_FAILED, joined(cause, Say.RETRY_NOT_STARTED(), last.why))
        draft.note(told_failing=draft.at.now)
    elif has_ended:
        title = Say.TASK_NOT_RETRIED if last.attempt > 1 else Say.TASK_NOT_RUN
        title = Say.TASK_PERHAPS_NOT_RUN if last.may_have_started else title
        draft.tell(title, joined(Say.WAS_DUE(due=last.due), last.why))


def on_data_end(draft: Draft) -> None:
    """Tell in good time that its calendars will give no more times, and again when that is so."""
    known, now = draft.progress.data_end, draft.at.now
    if known is None or not (known.is_told or (data_end_deadline(draft.record) or now) <= now):
        return
    # A newer release of the holidays may know more.
    draft.move_to(draft.progress.position)
    end = draft.progress.data_end
    if end is None or end.why != known.why:
        blackouts.review(draft)
    if (
        end
        and not end.is_told
        and (deadline := data_end_deadline(draft.record))
        and deadline <= now
    ):
        title = Say.TASK_HAS_STOPPED if end.is_reached else Say.TASK_WILL_STOP
        draft.tell(title, joined(end.why, Say.NOTHING_STARTS_FROM(since=end.since)))
        draft.note(data_end=replace(end, is_told=True))


def data_end_deadline(record: TaskRecord) -> datetime | None:
    end = record.progress.data_end
    if end is None or record.progress.paused_since:
        return None
    if end.is_reached:
        return None if end.is_told else EPOCH
    return end.since if end.is_told else end.since - DATA_END_LEAD


def remind(draft: Draft) -> None:
    if next_reminder(draft.record) is None:
        return
    now, progress, warn_after = draft.at.now, draft.progress, draft.task.warn_after
    failing, stale = _failing_reminder(draft.record), _stale_reminder(draft.record)
    if failing and failing <= now and progress.failing_since:
        body = failed_files.summary(progress) or Say.FAILING_SINCE(since=progress.failing_since)
        draft.tell(Say.TASK_STILL_FAILING, body)
        draft.note(told_failing=now)
    if stale and stale <= now and warn_after and not _excuse_silence(draft):
        body = Say.NO_SUCCESS_SINCE(since=progress.healthy_at or progress.added)
        draft.post(Say.TASK_STALE(task=draft.record.name, length=warn_after), body, trouble=True)
        draft.note(told_stale=now)
    if (queued := _queue_reminder(draft.record)) and queued <= now:
        _on_long_wait(draft)


def _on_long_wait(draft: Draft) -> None:
    body: Text
    if run := next((run for run in draft.record.waiting if run.awaits_lock), None):
        what, body = run.waits_for, joined(Say.WAS_DUE(due=run.due), run.why)
    elif queue := draft.task.queue:
        what, body = Hold.WORKER.text, Say.NO_WORKER(queue=queue)
    else:
        what, body = Hold.THREAD.text, Say.NO_THREAD()
    _tell_daily(draft, Say.TASK_WAITING, body, trouble=True, what=what)


def _excuse_silence(draft: Draft) -> bool:
    """In excluded time, count afresh from its end: once, and only if nothing has gone wrong."""
    record, progress = draft.record, draft.progress
    is_well = record.last is None or record.last.state is RunState.SUCCEEDED
    if not record.was_skipped_on_request and (progress.excused_until or not is_well):
        return False
    if (
        progress.told_stale
        or progress.failing_since
        or any(r.is_first_scheduled and not r.is_in_blackout for r in record.waiting)
    ):
        return False
    blackout = draft.schedule.blackout_at(draft.at.now)
    if blackout and blackout.until:
        draft.note(excused_until=blackout.until)
    return bool(blackout and blackout.until)


def next_reminder(record: TaskRecord) -> datetime | None:
    if not (record.progress.told_failing or (record.task and record.task.warn_after)):
        is_queued = record.open_runs and any(map(_queued_at, record.foremost_runs))
        return _queue_reminder(record) if is_queued else None
    return earliest((_failing_reminder(record), _stale_reminder(record), _queue_reminder(record)))


def too_long_in_line(record: TaskRecord) -> datetime | None:
    """When a run of the task will have waited too long for a worker, a thread or a lock."""
    times = [
        run.queued_at + _LONG_WAITS[run.hold]
        for run in record.foremost_runs
        if run.queued_at and not run.started and run.hold in _LONG_WAITS
    ]
    return min(times) if times else None


def _on_new_cause(draft: Draft, body: Text, cause: int) -> None:
    now, progress = draft.at.now, draft.progress
    if progress.told_cause is None:
        draft.note(told_cause=cause)
    elif not progress.told_new_cause or now >= progress.told_new_cause + NEW_CAUSE_INTERVAL:
        draft.tell(Say.TASK_FAILED_ANEW, body)
        draft.note(told_failing=now, told_cause=cause, told_new_cause=now)


def _account_of(run: Run) -> Text:
    brief = (
        replace(run, why=shortened_if_long(run.why, _LONGEST_TEXT))
        if isinstance(run.why, str)
        else run
    )
    return brief.why_and_what_changed


def _checksum_of_cause(outcome: Outcome) -> int:
    text = f"{outcome.state} {outcome.reason} {outcome.last_line}"
    if outcome.failed_a_check:
        text += worded(outcome.why or "")
    lasting = _VARYING.sub("", text) + "".join(_TELLING.findall(text))
    return crc32(lasting.encode(errors="replace"))


def _tell_daily(draft: Draft, title: Say, body: Text, *, trouble: bool, **more: Text) -> None:
    told = draft.progress.told_blocked
    if told is None or draft.at.now >= told + REMINDER_INTERVAL:
        draft.tell(title, body, trouble=trouble, **more)
        draft.note(told_blocked=draft.at.now)


def _on_success(draft: Draft, run: Run, outcome: Outcome) -> None:
    progress = draft.progress
    if outcome.reminder:
        reminders.on_run(draft, run, outcome.reminder)
    elif (progress.told_failing or progress.told_stale) and not progress.failed_files:
        draft.tell(Say.TASK_RECOVERED, _success_of(run), trouble=False)
    elif draft.task.notify is Notify.ALWAYS:
        draft.tell(Say.TASK_SUCCEEDED, _success_of(run), trouble=False)
    draft.note(healthy_at=draft.at.now, told_stale=None, excused_until=None)
    if not progress.failed_files:
        draft.note(failing_since=None, told_failing=None, last_cause=None)
        if progress.acknowledged:
            acknowledging.lapse(draft, FAILING)


def _success_of(run: Run) -> Text:
    return failed_files.naming(run, Say.SUCCEEDED(due=run.due))


def _failing_reminder(record: TaskRecord) -> datetime | None:
    told = None if acknowledging.knows_of_failure(record.progress) else record.progress.told_failing
    return told + REMINDER_INTERVAL if told and record.state is TaskState.ACTIVE else None


def _queue_reminder(record: TaskRecord) -> datetime | None:
    long, told = too_long_in_line(record), record.progress.told_blocked
    return long and max(long, told + REMINDER_INTERVAL if told else long)


def _stale_reminder(record: TaskRecord) -> datetime | None:
    progress = record.progress
    if not (record.task and record.task.warn_after and record.state is TaskState.ACTIVE):
        return None
    if acknowledging.knows_of_failure(progress):
        return None
    if progress.told_stale:
        return None if record.is_acknowledged else progress.told_stale + REMINDER_INTERVAL
    # A run that is about to catch up may well succeed, so the warning waits for it.
    if any(run.is_overdue and not run.awaits_condition for run in record.waiting):
        return None
    since = max(progress.healthy_at or progress.added, progress.excused_until or EPOCH)
    stale = since + record.task.warn_after
    # So may one that has been moved to later.
    moved = [each.time for each in progress.overrides_to_come if each.to and each.due <= stale]
    return max([stale, *(time + record.task.warn_after for time in moved if time >= stale)])


class GapSummary:
    def __init__(self, gap: Gap) -> None:
        self.gap = gap
        self._names: dict[int, str] = {}
        self._late: set[str] = set()
        self._missed: dict[str, int] = {}
        self._held: set[str] = set()
        self._first_change: datetime | None = None
        """When a run that waits to catch up may first be overtaken, or become too late."""

    def is_settled(self, at: Circumstances) -> bool:
        """Whether no more can be missed before catching up begins. A doubt cannot wait for that."""
        change, until = self._first_change, at.catch_up_at
        return bool(self._held) or not (change and until and change <= until)

    def count(self, changes: Iterable[Change]) -> None:
        for change in changes:
            task = change.record.task
            if task and awaits_date(change.record):
                self._held.add(task.name)
            if task is None or task.notify is Notify.NEVER:
                continue
            for run in change.runs:
                if run.state is RunState.MISSED:
                    self._late.discard(run.id)
                    self._missed[run.id] = run.count
                elif self._catches_up(run):
                    self._late.add(run.id)
                    too_late = run.time + task.latest if task.latest else None
                    times = (self._first_change, change.record.progress.next_due, too_late)
                    self._first_change = earliest(times)
                else:
                    continue
                self._names[run.task_id] = task.name

    def notice(self, at: Circumstances) -> Notice | None:
        if self._held:
            advice = Say.CONFIRM_DATE(tasks=listed_briefly(sorted(self._held), most=3))
            return Notice(at.now, Say.DATE_IN_DOUBT(), joined(self.gap.text, advice), trouble=True)
        if not self._names:
            return None
        late, missed = len(self._late), sum(self._missed.values())
        title = (
            Say.CATCHING_UP_AND_MISSED
            if late and missed
            else Say.CATCHING_UP
            if late
            else Say.MISSED
        )
        due = Say.DUE_MEANWHILE(tasks=listed_briefly(list(self._names.values()), most=3))
        return Notice(at.now, title(late=late, missed=missed), joined(self.gap.text, due))

    def _catches_up(self, run: Run) -> bool:
        """It was due in the gap, or has taken the place of one that was."""
        return run.is_open and run.is_overdue and (run.time <= self.gap.end or run.merged > 1)
