"""Save a task, with each refusal traced to the part of the task that caused it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication

from runbell.model.errors import DuplicateNameError, InputError, UnknownTaskError
from runbell.model.task import Task
from runbell.model.triggers import Trigger
from runbell.scheduler import Scheduler


class Pause(NamedTuple):
    """A new task starts paused: until a time, or until it is resumed."""

    until: datetime | None


class NameTakenError(InputError):
    def __init__(self, name: str) -> None:
        text = QCoreApplication.translate(
            "Saving", 'A task is already called "{}". Choose another name.'
        )
        super().__init__(text.format(name))


class TriggerError(InputError):
    def __init__(self, index: int, cause: InputError) -> None:
        super().__init__(str(cause))
        self.index = index
        self.cause = cause


class ActionError(InputError):
    """The action was refused."""


def save(scheduler: Scheduler, task: Task, replacing: str | None, pause: Pause | None) -> Task:
    """Return the task as it is stored. Its name and policies have been checked already."""
    old = None if replacing is None else scheduler.task(replacing).task
    clock = scheduler.clock
    check_new_triggers(task.triggers, old.triggers if old else (), clock.now(), clock.zone())
    with _tracing(task):
        if replacing is not None:
            scheduler.replace(task, replacing)
        elif not scheduler.add(task, paused=pause is not None):
            raise DuplicateNameError(task.name)
    if pause and pause.until:
        _pause_until(scheduler, task.name, pause.until)
    return scheduler.task(task.name).task or task


def check_new_triggers(
    triggers: tuple[Trigger, ...], old: Collection[Trigger], now: datetime, zone: ZoneInfo
) -> None:
    """A trigger that an edit leaves as it was is kept, even if its time has passed."""
    for index, trigger in enumerate(triggers):
        try:
            if trigger not in old:
                trigger.check_new(now, zone)
        except InputError as error:
            raise TriggerError(index, error) from None


@contextmanager
def _tracing(task: Task) -> Iterator[None]:
    """With the rest of the task checked, what the scheduler still refuses is the action."""
    try:
        yield
    except DuplicateNameError:
        raise NameTakenError(task.name) from None
    except UnknownTaskError:
        raise
    except InputError as error:
        raise ActionError(str(error)) from None


def _pause_until(scheduler: Scheduler, name: str, until: datetime) -> None:
    try:
        scheduler.pause(name, until=until)
    except InputError:
        # The time has come since it was checked, so the pause is over.
        scheduler.resume(name)
