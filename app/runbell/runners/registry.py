"""Pair each kind of action with its runner, and see a job through to an outcome."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pkgutil import resolve_name
from traceback import format_exc
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runbell.model.actions import Action, BaseAction, Call, Command, Http, Remind, Shell, Sql
from runbell.model.context import Sink
from runbell.model.declarations import Labelled, PathInput
from runbell.model.errors import InputError, RunbellError, in_field
from runbell.model.message import Say, joined, worded
from runbell.model.run import Outcome, Run, RunKey, RunState
from runbell.model.secrets import Keep
from runbell.model.task import Task
from runbell.model.values import MissingValueError, Values
from runbell.model.wording import sentence
from runbell.runners import missing_drives
from runbell.runners.capture import Capture
from runbell.runners.checks.verdict import Checks, fitted
from runbell.runners.command_values import check_scripts
from runbell.runners.inspection import Inspector, Sight
from runbell.runners.job import Environment, Job, Runner, current_job, own_zone
from runbell.secrets.masking import Masking
from runbell.system import forks
from runbell.system.files import absolute
from runbell.system.program import PING_VARIABLE

logger = logging.getLogger(__name__)

T = TypeVar("T", bound=Struct)


# By name, to be imported on first use: the SQL runner alone would double a command's start-up.
_RUNNERS: dict[type[BaseAction], str] = {
    Command: "runbell.runners.command:CommandRunner",
    Shell: "runbell.runners.command:CommandRunner",
    Sql: "runbell.runners.sql.runner:SqlRunner",
    Http: "runbell.runners.http.runner:HttpRunner",
    Call: "runbell.runners.call:CallRunner",
    Remind: "runbell.runners.remind:RemindRunner",
}
_BUILT_IN_RUNNER = "runbell.runners.built_in.runner:BuiltInRunner"


class Runners:
    def __init__(
        self, environment: Environment, create_output: Callable[[RunKey], Sink], limit: int
    ):
        """`limit` is the most output, in bytes, that is kept of one run."""
        self.environment = environment
        self._inspector = Inspector(environment.vault)
        self._masking = Masking(environment.vault)
        for value in environment.hidden:
            self._masking.hide(value)
        # Commands do not get it, but a call shares this process's variables.
        if "://" in (address := os.environ.get(PING_VARIABLE, "")):
            self._masking.hide(address)
        self._create_output = create_output
        self._output_limit = limit
        self._runners: dict[str, Runner[Any]] = {}

    def runner(self, action: Action) -> Runner[Any]:
        is_built_in = type(action) is Call and action.is_built_in
        name = _BUILT_IN_RUNNER if is_built_in else _RUNNERS[type(action)]
        if name not in self._runners:
            # A child would wait for ever for a module that is half imported.
            with forks.postponed:
                self._runners.setdefault(name, resolve_name(name)(self.environment))
        return self._runners[name]

    def prepare(self, task: Task, keep: Keep | None = None) -> Task:
        """The task as it should be stored. Raise InputError if it must not be.

        Passwords typed into it are handed to `keep`.
        """
        if not isinstance(task, Task) or type(task.action) not in _RUNNERS:
            raise InputError("A task is written as Task(name, trigger, action).")
        runner = self.runner(task.action)
        with in_field("action"):
            action = runner.storable(task.action)
        task = (task if action is task.action else replace(task, action=action)).checked()
        with in_field("action"):
            action = runner.resolved(task.action)
            if keep:
                action = runner.without_passwords(action, keep)
            action.check_secret_names()
        when = tuple(with_absolute_paths("when", task.triggers))
        needs = task.needs and tuple(with_absolute_paths("needs", task.needs))
        if (action, when, needs) != (task.action, task.when, task.needs):
            task = replace(task, action=action, when=when, needs=needs)
        has_checks = task.ok_exit or task.must_print or task.must_not_print or task.must_write
        return fitted(task, is_shared=self.environment.is_shared) if has_checks else task

    def check_new(self, actions: Iterable[Action]) -> None:
        """Raise InputError if one of these newly typed actions is a mistake."""
        for runner, its_actions in self._by_runner(actions).items():
            with in_field("action"):
                for action in its_actions:
                    action.check_references()
                runner.check_new(its_actions)

    def check_on_server(self, typed: Iterable[Action]) -> None:
        """Likewise, for what takes a connection, and so the passwords that were typed."""
        for runner, its_actions in self._by_runner(typed).items():
            with in_field("action"):
                runner.check_on_server(its_actions)

    def _by_runner(self, actions: Iterable[Action]) -> dict[Runner[Any], list[Action]]:
        by_runner = defaultdict[Runner[Any], list[Action]](list)
        for action in actions:
            by_runner[self.runner(action)].append(action)
        return by_runner

    def obstacles(self, action: Action, *, connect: bool) -> list[str]:
        """What would make the action fail on this machine now."""
        vault, wanted = self.environment.vault, action.secret_names
        if wanted and (unreadable := vault.why_unreadable(wanted)):
            return [unreadable]
        missing = set(wanted) - vault.names().keys() if wanted else ()
        runner = self.runner(action)
        found = [*map(vault.why_missing, sorted(missing)), *runner.warnings(action)]
        return found or (runner.server_warnings(action) if connect else [])

    def make_ready(self, action: Action) -> None:
        """Do ahead of time what the first job of its kind would have to."""
        self.runner(action).make_ready()
        self._inspector.make_ready(action)

    def perform(self, job: Job) -> Outcome:
        """Do the job in this thread. Whatever goes wrong becomes its outcome."""
        secrets = self._masking.copy()
        output = Capture(lambda: self._create_output(job.key), self._output_limit, secrets)
        job.output = output
        sight = self._inspector.before(job.task.action)
        entered = current_job.set(job)
        try:
            outcome = job.stopped() if job.is_stopping else self._run(job, output, sight)
        except RunbellError as error:
            is_final = isinstance(error, MissingValueError)
            outcome = Outcome(RunState.FAILED, str(error), is_final=is_final)
        except Exception as error:
            logger.error("%s could not be run.\n%s", job.task.name, secrets.mask(format_exc()))
            outcome = Outcome(RunState.FAILED, sentence(f"Runbell could not run it: {error}"))
        finally:
            current_job.reset(entered)
            output.close()
        succeeded = outcome.state is RunState.SUCCEEDED
        reason = _reason_of(outcome, output) if outcome.reason or output.problem else None
        if logger.isEnabledFor(level := logging.INFO if succeeded else logging.WARNING):
            told = worded(joined(outcome.why, reason or "")) if outcome.why else reason
            logger.log(level, "%s: %s. %s", job.task.name, outcome.state.words, told or "")
        failed_by_its_code = outcome.exit_code and not (succeeded or outcome.failed_a_check)
        return replace(
            outcome,
            reason=reason,
            output_size=output.size,
            last_line=output.last_line() if failed_by_its_code else None,
            setup=self._inspector.after(sight, secrets.revealed, succeeded=succeeded),
            values=_for_followers(outcome.values, job) if job.is_followed else outcome.values,
        )

    def _run(self, job: Job, output: Capture, sight: Sight | None) -> Outcome:
        task, action = job.task, job.task.action
        if job.run.undoes and self._has_nothing_to_undo(job.run):
            return Outcome(RunState.SUCCEEDED, why=Say.NOTHING_TO_UNDO())
        if (names := action.secret_names) and not output.secrets.read_ahead(names, job.cancel):
            return job.stopped()
        if missing_drives.drives_of(task, job.run):
            self._check_drives(job)
            job.run = missing_drives.guarded(task, job.run)
        if sight and isinstance(action, (Command, Shell)):
            check_scripts(action, sight, job.run)
        if not job.has_checks:
            return self.runner(action).run(action, job, output)
        checks = Checks(job, output)
        if job.is_stopping:
            return job.stopped()
        return checks.judged(self.runner(action).run(action, job, output))

    def _has_nothing_to_undo(self, run: Run) -> bool:
        """Rows are durable before their change is committed, and stay while an undo needs them."""
        rows = self.environment.kept_rows
        return bool(
            run.undoes and run.recovers and rows and not rows.read((run.task_id, run.undoes))
        )

    def _check_drives(self, job: Job) -> None:
        missing_drives.check_request(job.task, job.run)

    def close(self) -> None:
        for runner in list(self._runners.values()):
            runner.close()


def _reason_of(outcome: Outcome, output: Capture) -> str:
    reason = output.secrets.mask(" ".join(filter(None, (outcome.reason, output.problem))))
    # An exception's text can hold lone surrogates, which no store accepts.
    return reason.encode(errors="backslashreplace").decode()


def _for_followers(values: Values | None, job: Job) -> Values | None:
    """With the zone and the drive that they go by."""
    if zone := own_zone(job.task):
        values = replace(values or Values(), zone=zone)
    if drives := missing_drives.drives_of(job.task, job.run):
        values = replace(values or Values(), drive=drives[0])
    return values


def with_absolute_paths(field: str, values: Iterable[T]) -> Iterator[T]:
    for index, value in enumerate(values):
        subject = value.labels.subject if isinstance(value, Labelled) else None
        if subject and isinstance(subject.input, PathInput):
            with in_field(field, index, subject.field):
                path = str(absolute(getattr(value, subject.field)))
            yield replace(value, **{subject.field: path})
        else:
            yield value
