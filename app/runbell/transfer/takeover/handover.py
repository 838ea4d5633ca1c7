"""Move jobs between cron and Runbell, so that exactly one of the two has each minute.

Cron wakes a second into each minute, rereads the crontabs that have changed, and starts that
minute's jobs. So a change made well inside a minute counts from the next one, as does pausing or
resuming a task.

The crontab and the store cannot be changed in one step. A task is therefore paused before its line
comes back, and resumed only once its line is seen to be commented out: both never run it. In case
this process dies in between, it first leaves the scheduler a one-off task that does the resuming.
"""

import hashlib
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from runbell.model.actions import Call
from runbell.model.downtime import Cause
from runbell.model.errors import RunbellError
from runbell.model.policies import Notify
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import RunState
from runbell.model.task import Task
from runbell.model.triggers import At
from runbell.planning.clocks import gap_between
from runbell.scheduler import Scheduler
from runbell.system.cron import CrontabError, install_crontab, own_crontab
from runbell.system.files import write_whole
from runbell.system.locks import holding
from runbell.transfer.formats.crontab.marks import marks_in

RECOVERY_TASK = "Finish a hand-over with cron that was cut short"
# By the first, cron has read its crontabs. After the last, the recovery task has no time to act.
_SAFE_SECONDS = range(5, 45)
# Cron's wait for the next minute stands still in sleep, so after that it can be this late.
_CRON_IS_LATE_FOR = timedelta(seconds=66)
_SLEEPS = (Cause.ASLEEP, Cause.ASLEEP_OR_CLOCK, Cause.ASLEEP_OR_FROZEN)
_RECOVERY_DELAY = timedelta(seconds=10)
_LOCK_TIMEOUT_SECONDS = 60
_OVERRAN = "It was held up past the end of a minute, so a job that was due then may not have run."

Wait = Callable[[float], object]
"""Lets that many seconds pass. It may raise to call the hand-over off."""


class Handed(NamedTuple):
    backup: Path
    """Holds the crontab as it was."""
    warnings: list[str]


def sleep(seconds: float) -> None:
    threading.Event().wait(seconds)


def home_mark(scheduler: Scheduler) -> str:
    return hashlib.sha256(bytes(scheduler.home.folder)).hexdigest()[:6]


def imported_tasks(scheduler: Scheduler) -> dict[str, TaskRecord]:
    """By their `import_key`."""
    return {key: r for r in scheduler.tasks() if r.task and (key := r.task.import_key)}


def await_safe_moment(scheduler: Scheduler, wait: Wait) -> None:
    while seconds := _seconds_to_wait(scheduler):
        before = scheduler.clock.read()
        wait(seconds)
        # The scheduler takes some seconds to notice a sleep.
        if gap_between(before, scheduler.clock.read(), seconds):
            wait(_CRON_IS_LATE_FOR.total_seconds())


def _seconds_to_wait(scheduler: Scheduler) -> float:
    wakings = [gap.end for gap in scheduler.gaps() if gap.cause in _SLEEPS]
    now = scheduler.clock.now()
    for waking in reversed(wakings):
        if waking <= now < waking + _CRON_IS_LATE_FOR:
            return (waking + _CRON_IS_LATE_FOR - now).total_seconds()
    if now.second in _SAFE_SECONDS:
        return 0
    return (_SAFE_SECONDS.start - now.second) % 60 - now.microsecond / 1e6


def check_unchanged(crontab: bytes) -> None:
    if own_crontab() != crontab:
        raise CrontabError("Your crontab has been changed since it was read. Try again.")


def hand_over(
    scheduler: Scheduler,
    old: bytes,
    new: bytes,
    wait: Wait,
    *,
    starting: Collection[str] = (),
    stopping: Collection[str] = (),
) -> Handed:
    """Change the crontab from `old` to `new`, and start or stop the tasks with these keys."""
    with _one_at_a_time(scheduler):
        _finish_recovery_task(scheduler)
        stored = imported_tasks(scheduler)
        running = {key: stored[key].name for key in stopping if _will_run(stored.get(key))}
        await_safe_moment(scheduler, wait)
        began = scheduler.clock.now()
        backup = _back_up(scheduler, old)
        _add_recovery_task(scheduler, [*starting, *running])
        try:
            scheduler.pause(*running.values())
            check_unchanged(old)
            install_crontab(new)
        finally:
            _finish_recovery_task(scheduler)
    overran = scheduler.clock.now() - began.replace(second=0, microsecond=0) >= timedelta(minutes=1)
    return Handed(backup, [_OVERRAN] * overran)


def finish(home: str, keys: Sequence[str]) -> None:
    """What the recovery task calls."""
    scheduler = Scheduler(home)
    with _one_at_a_time(scheduler):
        _resume_commented_out(scheduler, keys)


def _one_at_a_time(scheduler: Scheduler) -> AbstractContextManager[None]:
    busy = RunbellError("Another hand-over with cron is under way. Try again when it has ended.")
    return holding(scheduler.home.locks / "cron.lock", _LOCK_TIMEOUT_SECONDS, busy)


def _will_run(record: TaskRecord | None) -> bool:
    return bool(record and (record.state is not TaskState.PAUSED or record.progress.paused_until))


def _back_up(scheduler: Scheduler, crontab: bytes) -> Path:
    path = scheduler.home.backups / f"crontab-{scheduler.clock.now():%Y-%m-%d-%H%M%S-%f}.txt"
    try:
        write_whole(path, crontab)
    except OSError as error:
        raise CrontabError(
            f"Your crontab cannot be backed up to {path}: {error.strerror}."
        ) from None
    return path


def _add_recovery_task(scheduler: Scheduler, keys: list[str]) -> None:
    if keys:
        call = Call(finish, [str(scheduler.home.folder), keys])
        when = At(scheduler.clock.now() + _RECOVERY_DELAY)
        scheduler.add(
            Task(RECOVERY_TASK, when, call, retries=5, safe_to_repeat=True, notify=Notify.ALWAYS)
        )


def _finish_recovery_task(scheduler: Scheduler) -> None:
    """Do the recovery task's work now, if there is one and it has not, and remove it."""
    recovery = next((record for record in scheduler.tasks() if record.name == RECOVERY_TASK), None)
    if not (recovery and recovery.task and isinstance(recovery.task.action, Call)):
        return
    try:
        if not (recovery.last and recovery.last.state is RunState.SUCCEEDED):
            _resume_commented_out(scheduler, recovery.task.action.args[1])
    except RunbellError as error:
        raise RunbellError(
            f"{error} Some jobs may now be run by neither cron nor Runbell. The scheduler will "
            'try to finish the hand-over. If it cannot, take off the marks with "crontab -e".'
        ) from None
    scheduler.remove(RECOVERY_TASK)


def _resume_commented_out(scheduler: Scheduler, keys: Sequence[str]) -> None:
    stored = imported_tasks(scheduler)
    commented_out = {mark.key for mark in marks_in(own_crontab())}
    scheduler.resume(*(stored[key].name for key in commented_out.intersection(keys, stored)))
