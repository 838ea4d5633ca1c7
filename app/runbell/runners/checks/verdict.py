"""Fit a task's checks to its action, and judge a run by them."""

from msgspec.structs import replace

from runbell.model.actions import Http, Sql
from runbell.model.checks import CHECK_FIELDS
from runbell.model.errors import InputError
from runbell.model.message import Message, Say, Text, joined
from runbell.model.references import RUN_REFERENCE
from runbell.model.run import Outcome, RunState
from runbell.model.task import Task
from runbell.model.wording import shortened_if_long
from runbell.runners.capture import Capture
from runbell.runners.checks.files import RequiredFile
from runbell.runners.checks.lines import LineSearch
from runbell.runners.job import Job
from runbell.system.files import absolute


def fitted(task: Task, *, is_shared: bool) -> Task:
    """The task as it should be stored. Raise InputError for a check that could never be made."""
    for field in CHECK_FIELDS:
        if getattr(task, field) and (why := task.action.why_no_check(field)):
            flag = f"--{field.replace('_', '-')}"
            raise InputError(f"{why} Take that check off, as with {flag} none.").at(field)
    if isinstance(task.action, Sql) and (saved := task.action.save_to):
        # Typed alike, the two mean one file, also if they begin with a value.
        paths = (saved if _is_typed_like(typed, saved) else typed for typed in task.must_write)
        task = replace(task, must_write=tuple(paths))
    if not task.must_write or task.action.own_folder or is_shared:
        return task
    return replace(task, must_write=tuple(map(_from_here, task.must_write)))


def _is_typed_like(typed: str, saved: str) -> bool:
    return bool(RUN_REFERENCE.match(typed)) and str(absolute(typed)) == saved


def _from_here(typed: str) -> str:
    return typed if typed.startswith("~") or RUN_REFERENCE.match(typed) else str(absolute(typed))


class Checks:
    """Those of one run, but for its exit code. Make it just before the action starts."""

    def __init__(self, job: Job, output: Capture) -> None:
        self._job, task = job, job.task
        self._is_answer = isinstance(task.action, Http)
        self._mask = output.secrets.mask
        self._search = LineSearch(task.must_print, task.must_not_print, job.cancel)
        output.reader = self._search
        folder = task.action.own_folder
        self._files = [RequiredFile(path, folder, job.filling) for path in task.must_write]
        for file in self._files:
            file.look_before(job.cancel)

    def judged(self, outcome: Outcome) -> Outcome:
        """A run that has gone wrong by itself keeps its own reason."""
        if outcome.state is not RunState.SUCCEEDED:
            return outcome
        self._search.finish()
        if self._search.was_given_up:
            stopped = self._job.stopped()
            return replace(outcome, state=stopped.state, reason=None, why=stopped.why)
        faults = joined(self._fault_in_output(), *(file.fault() for file in self._files))
        if not faults:
            return replace(outcome, sizes={file.typed: file.size for file in self._files})
        why = joined(tuple(map(self._masked, faults)), Say.CHANGE_STAYS() if outcome.kept else None)
        return replace(outcome, state=RunState.FAILED, why=why, failed_a_check=True)

    def _fault_in_output(self) -> Text | None:
        search = self._search
        if search.offended:
            pattern = self._brief(search.offended)
            if (line := search.offending_line(self._mask)) is None:
                return Say.PRINTED_A_SECRET(pattern=pattern)
            return (Say.IN_ANSWER if self._is_answer else Say.PRINTED)(pattern=pattern, line=line)
        missed = Say.NOT_IN_ANSWER if self._is_answer else Say.NOT_PRINTED
        return joined(*(missed(pattern=self._brief(typed)) for typed in search.missing))

    def _brief(self, pattern: str) -> str:
        return shortened_if_long(self._mask(pattern), 100)

    def _masked(self, fault: str | Message) -> str | Message:
        if isinstance(fault, str) or not isinstance(path := fault.args.get("path"), str):
            return fault
        return replace(fault, args={**fault.args, "path": self._mask(path)})
