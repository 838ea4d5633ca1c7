"""Keep a job from filling the empty folder of a drive that is not mounted.

A condition does not do that for Run now, for a later step, or for a run that a worker takes up.
A later step that does not use the drive goes ahead, since an earlier one may have ejected it.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from runbell.model.actions import Action, Call, Command, Http, Remind, Shell, Sql
from runbell.model.conditions import DriveMounted
from runbell.model.errors import RunbellError
from runbell.model.run import Origin, Run
from runbell.model.task import Task
from runbell.model.triggers.events import DRIVE_KEY, drive_paths
from runbell.model.values import Withheld, withholding


def drives_of(task: Task, run: Run) -> list[str]:
    """That of its pipeline, and then its own."""
    drives = drive_paths(task.triggers)
    if task.needs:
        drives += [need.path for need in task.needs if isinstance(need, DriveMounted)]
    return [run.received.drive, *drives] if run.received and run.received.drive else drives


def guarded(task: Task, run: Run) -> Run:
    """The run, less a value that leads to a missing drive. Raise if the action itself names one."""
    if run.undoes or isinstance(task.action, Remind | Http):
        return run
    for path in dict.fromkeys(drives_of(task, run)):
        is_named = _names(task.action, path)
        is_given = run.received and run.received.texts.get(DRIVE_KEY) == path
        if not (is_named or is_given) or _is_mounted(path):
            continue
        if is_named:
            raise _not_mounted(path)
        assert run.received
        run = replace(run, received=withholding(run.received, DRIVE_KEY, Withheld.NOT_MOUNTED))
    return run


def check_request(task: Task, run: Run) -> None:
    """Raise if Run now finds the task's own drive missing. A script may hide where it writes."""
    if run.origin is not Origin.REQUEST or run.undoes or isinstance(task.action, Remind | Http):
        return
    for need in task.needs:
        if isinstance(need, DriveMounted) and not _is_mounted(need.path):
            raise _not_mounted(need.path)
    own = drive_paths(task.triggers)
    given = run.received and run.received.texts.get(DRIVE_KEY)
    # It may have been given another place, and with none any of its drives will do.
    meant = [path for path in own if not given or path == given]
    if meant and not any(map(_is_mounted, meant)):
        raise _not_mounted(meant[0])


def _not_mounted(path: str) -> RunbellError:
    return RunbellError(f"The drive of {path} is not mounted. Plug it in, and run this again.")


def _is_mounted(path: str) -> bool:
    from runbell.system import probes

    return probes.is_met(DriveMounted(path))


def _names(action: Action, path: str) -> bool:
    """/media/disk is not named by /media/disk2, or by /old/media/disk."""
    whole = re.compile(rf"(?<![\w.]){re.escape(path)}(?![\w.-])")
    # A shell line may have a backslash before each space.
    return any(whole.search(text.replace("\\ ", " ")) for text in _texts(action))


def _texts(action: Action) -> Iterator[str]:
    match action:
        case Command() | Shell():
            yield from (*action.argv, *action.env.values(), action.cwd or "")
        case Sql():
            yield from (action.url, action.text, action.save_to or "")
        case Call():
            yield from map(str, (*action.args, *action.kwargs.values()))
