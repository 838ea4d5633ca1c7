"""What a sync makes of a task that is declared in code, which every start declares again."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from runbell.model.errors import DuplicateNameError
from runbell.model.log import LogEntry
from runbell.model.message import Say
from runbell.model.notice import Notice
from runbell.model.record import Progress, TaskRecord
from runbell.model.run import Origin, Run
from runbell.model.task import Task
from runbell.model.triggers import At, Frame, Recur, Repeating
from runbell.planning.draft import Circumstances, Draft


def is_ours(record: TaskRecord, task: Task, source: str) -> bool:
    """False for an equal task that was made by hand. Any other of that name is refused."""
    if record.progress.source == source:
        return True
    group = record.progress.declared_in
    if group is None and record.task == task:
        return False
    error = DuplicateNameError(task.name)
    origin = "was not declared in code" if group is None else f'belongs to the group "{group}"'
    error.args = (
        f'Nothing was synced, because a task called "{task.name}" exists, and {origin}. '
        "Give the declared task another name, or rename or remove the other.",
    )
    raise error


def without_repeating(
    task: Task,
    record: TaskRecord,
    history: Callable[[], Sequence[Run]],
    log: Callable[[], Sequence[LogEntry]],
) -> Task:
    """A one-off that has run keeps its time, since code such as "in a minute" never has the same.

    One that keeps any of its times, and gains more, is taken at its word.
    """
    old = record.task
    if not (old and old.is_one_off and task.is_one_off) or set(old.triggers) & set(task.triggers):
        return task
    if _has_a_time_to_come(old, record.progress):
        return task
    runs = history()
    has_run = any(
        (run.started or run.may_have_started) and (run.origin is not Origin.REQUEST or run.replaces)
        for run in runs
    )
    # What has been pruned may have been the run.
    is_unknown = len({run.number for run in runs}) < record.run_count
    if has_run or is_unknown or _was_imported_as_done(old, record, log()):
        return replace(task, when=old.triggers)
    return task


def tell_of_unused_time(draft: Draft, task: Task, undismissed: Sequence[Notice]) -> None:
    """Once, however many of the application's processes start."""
    times = (at.when for at in task.triggers if isinstance(at, At) and at.when > draft.at.now)
    title = Say.TASK_HAS_RUN_ALREADY(task=task.name)
    if (time := min(times, default=None)) and all(each.heading != title for each in undismissed):
        draft.tell(Say.TASK_HAS_RUN_ALREADY, Say.NEW_TIME_UNUSED(time=time))


def _has_a_time_to_come(task: Task, progress: Progress) -> bool:
    """One beyond its position is over if it was moved earlier, or the clock has been set back."""
    over = {override.due for override in progress.overrides if override.is_recorded}
    over.update(progress.rewind.started if progress.rewind else ())
    times = {trigger.when for trigger in task.triggers if isinstance(trigger, At)}
    return any(time > progress.position for time in times - over)


def _was_imported_as_done(task: Task, record: TaskRecord, log: Sequence[LogEntry]) -> bool:
    """Its run, if it had one, is in the store that it came from."""
    created = record.progress.created
    times = (trigger.when for trigger in task.triggers if isinstance(trigger, At))
    return bool(log and log[-1].file and created and any(time <= created for time in times))


def has_expired_trigger(task: Task, at: Circumstances) -> bool:
    """That is a mistake when it is typed, but code stays in place after its time."""
    frame = Frame(at.zone, at.now)
    return any(
        trigger.following(at.now, frame) is None
        for trigger in task.triggers
        if isinstance(trigger, At | Recur) or (isinstance(trigger, Repeating) and trigger.end)
    )
