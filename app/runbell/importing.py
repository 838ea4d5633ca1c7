"""Bring in schedules from other schedulers' files. Reading changes nothing until it is saved."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from msgspec.structs import replace

from runbell.formats.crontab import read_crontab
from runbell.formats.entries import Contents, Problem
from runbell.formats.naming import UniqueNames
from runbell.model.errors import InputError
from runbell.model.task import Task
from runbell.scheduler import Scheduler
from runbell.system.text import decode

LARGEST_FILE = 50_000_000
STANDARD_INPUT = Path("-")


class Format(StrEnum):
    CRONTAB = "crontab"
    SYSTEM_CRONTAB = "system-crontab"


@dataclass
class Import:
    tasks: list[Task] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def save(self, scheduler: Scheduler, activate: bool = False) -> None:
        """They arrive paused by default, because their old scheduler may still be running them."""
        scheduler.add(*self.tasks, paused=not activate)


def read_import(
    scheduler: Scheduler,
    paths: Sequence[Path],
    format: Format | None = None,  # noqa: A002
    now: datetime | None = None,
) -> Import:
    """Work out what importing the files would add. A file that cannot be read raises InputError."""
    system = None if format is None else format is Format.SYSTEM_CRONTAB
    files = [read_crontab(_read_text(path), str(path), system=system) for path in paths]
    sifter = _Sifter(scheduler, now or scheduler.clock.now())
    result = Import()
    for contents in files:
        result.tasks += sifter.new_tasks(contents)
        result.problems += sorted(contents.problems, key=lambda problem: problem.line)
    return result


class _Sifter:
    """Picks the entries that can be added to this schedule, and gives each a name of its own."""

    def __init__(self, scheduler: Scheduler, now: datetime) -> None:
        stored = scheduler.tasks()
        self._scheduler = scheduler
        self._now = now
        self._names = UniqueNames(record.name for record in stored)
        self._imported = {record.task.import_key: record.name for record in stored if record.task}

    def new_tasks(self, contents: Contents) -> list[Task]:
        tasks = []
        for line, task in contents.entries:
            if name := self._imported.get(task.import_key):
                contents.remark(line, f'This was already imported, as "{name}".')
                continue
            try:
                for trigger in task.triggers:
                    trigger.check_new(self._now, self._scheduler.clock.zone())
            except InputError as error:
                contents.refuse(line, str(error))
                continue
            for obstacle in self._scheduler.obstacles(task):
                contents.remark(line, obstacle)
            tasks.append(replace(task, name=self._names.claim(task.name)))
            self._imported[task.import_key] = tasks[-1].name
        return tasks


def _read_text(path: Path) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of 50 MB.")
    return decode(data)
