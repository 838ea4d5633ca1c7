"""Pair each kind of action with its runner, and see a job through to an outcome."""

import logging
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from msgspec.structs import replace

from runbell.model.actions import Action, BaseAction, Call, Command, Remind, Shell, Sql
from runbell.model.errors import InputError
from runbell.model.run import Outcome, RunState
from runbell.model.task import Task
from runbell.model.wording import sentence
from runbell.runners.capture import Capture
from runbell.runners.job import Host, Job, Runner, current_job

logger = logging.getLogger(__name__)


# By name, to be imported on first use: the SQL runner alone would double a command's start-up.
_RUNNERS: dict[type[BaseAction], str] = {
    Command: "runbell.runners.command:CommandRunner",
    Shell: "runbell.runners.command:CommandRunner",
    Sql: "runbell.runners.sql:SqlRunner",
    Call: "runbell.runners.call:CallRunner",
    Remind: "runbell.runners.remind:RemindRunner",
}


class Workshop:
    def __init__(self, host: Host, output_path: Callable[[tuple[int, int]], Path], limit: int):
        """`limit` is the most output, in bytes, that is kept of one run."""
        self.host = host
        self._output_path = output_path
        self._output_limit = limit
        self._runners: dict[str, Runner[Any]] = {}

    def runner(self, action: Action) -> Runner[Any]:
        name = _RUNNERS[type(action)]
        if name not in self._runners:
            self._runners.setdefault(name, resolve_name(name)(self.host))
        return self._runners[name]

    def prepare(self, task: Task) -> Task:
        """The task as it should be stored. Raise InputError if it must not be."""
        if not isinstance(task, Task) or type(task.action) not in _RUNNERS:
            raise InputError("A task is written as Task(name, trigger, action).")
        runner = self.runner(task.action)
        task = replace(task, action=runner.storable(task.action)).checked()
        return replace(task, action=runner.resolved(task.action))

    def perform(self, job: Job) -> Outcome:
        """Do the job in this thread. Whatever goes wrong becomes its outcome."""
        output = Capture(lambda: self._output_path(job.key), self._output_limit)
        entered = current_job.set(job)
        try:
            runner, action = self.runner(job.task.action), job.task.action
            outcome = job.stopped() if job.cancel.is_set() else runner.run(action, job, output)
        except Exception as error:
            logger.exception("%s could not be run.", job.task.name)
            outcome = Outcome(RunState.FAILED, sentence(f"Runbell could not run it: {error}"))
        finally:
            current_job.reset(entered)
            output.close()
        reason = " ".join(filter(None, (outcome.reason, output.problem)))
        succeeded = outcome.state is RunState.SUCCEEDED
        level = logging.INFO if succeeded else logging.WARNING
        logger.log(level, "%s: %s. %s", job.task.name, outcome.state.words, reason)
        return replace(
            outcome,
            # An exception's text can hold lone surrogates, which no store accepts.
            reason=reason.encode(errors="backslashreplace").decode() or None,
            output_size=output.size,
            last_line=output.last_line() if outcome.exit_code else None,
        )

    def close(self) -> None:
        for runner in list(self._runners.values()):
            runner.close()
