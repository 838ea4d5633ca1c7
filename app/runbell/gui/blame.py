"""The end of a run's output, and the line of its script that it blames."""

from typing import NamedTuple

from runbell.model.actions import Action, Shell
from runbell.model.run import Run
from runbell.runners.capture import readable
from runbell.runners.script_lines import ScriptLines, lines_of
from runbell.scheduler import Scheduler

_BYTES_READ = 16_384


class Blame(NamedTuple):
    script: ScriptLines | None = None
    """None unless the run ran the script that the task has now."""
    line: int | None = None


def end_of_output(run: Run, scheduler: Scheduler) -> str:
    """It begins with "…" if there was more."""
    start = max(run.output_size - _BYTES_READ, 0)
    # An interrupted run has not noted the size of its output.
    tail = scheduler.output(run, start)
    output = readable(tail[-_BYTES_READ:]).rstrip()
    return f"…{output}" if start or len(tail) > _BYTES_READ else output


def read_blame(action: Action, run: Run, scheduler: Scheduler) -> Blame:
    """`action` is the task's as it is now."""
    task = scheduler.definitions([run]).get(run.key)
    ran = task.action if task else None
    is_same = isinstance(ran, Shell) and isinstance(action, Shell) and ran.argv == action.argv
    if not (is_same and (script := lines_of(action))):
        return Blame()
    return Blame(script, script.blamed_by(run, end_of_output(run, scheduler)))
