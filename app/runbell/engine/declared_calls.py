"""Leave a call that is declared in code to a scheduler or a worker that has its function.

The window, or old code in a rolling deploy, would otherwise spend the due time on a failed import.
"""

import logging
from datetime import timedelta

from runbell.model.actions import Call
from runbell.model.conditions import FunctionFound
from runbell.model.record import TaskRecord
from runbell.model.task import Task
from runbell.runners.call_imports import loaded
from runbell.system.clock import Clock

logger = logging.getLogger(__name__)

# Each import that fails runs the module's top level again.
_SECONDS_BETWEEN_IMPORTS = 60
_LONGEST_WAIT_WITH_A_LOCK = timedelta(minutes=5)


def function_to_find(record: TaskRecord, queue: str | None = None) -> FunctionFound | None:
    """For a scheduler, or a worker on `queue`. None once it is imported, as in its application."""
    task = record.task
    if not (task and record.progress.declared_in) or task.queue != queue:
        return None
    call = task.action
    if not isinstance(call, Call) or call.is_built_in or loaded(call.summary()):
        return None
    return FunctionFound(call.summary(), call.folder)


def may_wait_for_function(task: Task, waited: timedelta) -> bool:
    """A run on a queue holds its locks, so it fails sooner than block other tasks for ever."""
    return not task.locks or waited < _LONGEST_WAIT_WITH_A_LOCK


class FunctionFinder:
    """An import may be slow, so a scheduler asks on the threads that look into conditions."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failed_at: dict[FunctionFound, float] = {}

    def finds(self, need: FunctionFound) -> bool:
        from runbell.runners.call import load_function

        awake, failed_at = self._clock.read().awake, self._failed_at.get(need)
        if failed_at is not None and awake - failed_at < _SECONDS_BETWEEN_IMPORTS:
            return False
        try:
            load_function(need.path, need.folder)
        except BaseException as error:
            self._failed_at[need] = awake
            if failed_at is None:
                # Its message could quote a secret, which only a run's output masks.
                logger.warning(
                    '"%s" cannot be imported here (%s), so its runs are left to other processes.',
                    need.path,
                    type(error).__name__,
                )
            return False
        self._failed_at.pop(need, None)
        return True
