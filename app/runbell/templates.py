"""Templates: a few questions, and the task that their answers make.

The window, the command line and programs all ask these questions, and get these checks.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runbell.model.actions import Call, Http, Remind
from runbell.model.addresses import Address, Dialect
from runbell.model.built_in import BuiltIn
from runbell.model.conditions import DriveMounted
from runbell.model.errors import InputError, in_field, suggestion
from runbell.model.task import Task
from runbell.model.triggers import OnMount, Watch
from runbell.model.when import When, parse_when
from runbell.model.wording import listed, shortened
from runbell.scheduler import Scheduler
from runbell.system import drives
from runbell.system.files import absolute

__all__ = ["TEMPLATES", "Kind", "Question", "Template", "template"]

_Answers = Mapping[str, Any]

_LONGEST_SUBJECT = 60


class Kind(StrEnum):
    TEXT = "text"
    FOLDER = "folder"
    COUNT = "count"
    PATTERNS = "patterns"
    """A list, or a text with commas between them."""
    DATABASE = "database"


@dataclass(frozen=True)
class Question:
    key: str
    title: str
    kind: Kind
    hint: str
    default: str | None = None
    """None if it must be answered."""

    def read(self, answer: object) -> Any:
        if self.kind is Kind.PATTERNS and isinstance(answer, list | tuple):
            return list(answer)
        typed = "" if answer is None else str(answer)
        if not typed.strip():
            if self.default is None:
                raise InputError(f'"{self.title}" needs an answer ({self.key}).')
            typed = self.default
        match self.kind:
            case Kind.FOLDER:
                return typed
            case Kind.COUNT if not re.fullmatch(r"\s*[0-9]{1,9}\s*", typed):
                raise InputError(f'"{shortened(typed, 40)}" is not a whole number, such as 7.')
            case Kind.COUNT:
                return int(typed)
            case Kind.PATTERNS:
                return [each.strip() for each in typed.split(",") if each.strip()]
        return typed.strip()


@dataclass(frozen=True)
class Template:
    key: str
    title: str
    description: str
    icon: str
    task_name: str
    when: str | None
    """The schedule that it suggests. None if its answers say when it runs."""
    questions: tuple[Question, ...]
    _make: Callable[[_Answers, bool], Task]
    can_run_at_once: bool = False
    """Whether a first run, as soon as it is saved, shows that it works."""
    _subject: Callable[[str], str] | None = None
    """Finds, in the first answer, what goes into `_naming`."""
    _naming: str = "{}"

    def name_for(self, first_answer: str) -> str:
        """A name that tells its task from others, even while the answer is being typed."""
        subject = self._subject(first_answer.strip()) if self._subject else ""
        subject = shortened("".join(filter(str.isprintable, subject)), _LONGEST_SUBJECT)
        return self._naming.format(subject) if subject else self.task_name

    def task(
        self,
        scheduler: Scheduler,
        name: str | None = None,
        /,
        *,
        when: str | When | None = None,
        here: bool = True,
        **answers: object,
    ) -> Task:
        """A task for `scheduler`, not yet saved. An InputError's `field_path` names the question.

        If it is to run `here`, its folders and programs are looked for on this machine, and on a
        shared store a task with folders is kept to this machine.
        """
        name = self.task_name if name is None else name
        task = replace(self._make(self._read(answers, here=here), here), name=name)
        with in_field("when"):
            if self.when:
                when = self.when if when is None else when
                now, zone = scheduler.clock.now(), scheduler.clock.zone()
                said = parse_when(when, now, zone, name) if isinstance(when, str) else when
                task = replace(task, **said.fields)
            elif when is not None:
                raise InputError(f'"{self.title}" runs at no set time, so it takes no schedule.')
        if here and scheduler.is_shared and any(q.kind is Kind.FOLDER for q in self.questions):
            task = replace(task, host=scheduler.host)
        return task.checked()

    def check_keys(self, answers: _Answers) -> None:
        keys = [question.key for question in self.questions]
        for key in answers:
            if key not in keys:
                raise InputError(
                    f'The template "{self.key}" asks for {listed(keys)}, '
                    f'but not for "{shortened(key, 40)}".{suggestion(key, keys)}'
                )

    def _read(self, answers: _Answers, *, here: bool) -> _Answers:
        self.check_keys(answers)
        read = {}
        for question in self.questions:
            with in_field(question.key):
                value = question.read(answers.get(question.key))
                is_path = question.kind is Kind.FOLDER and here
                read[question.key] = str(absolute(value)) if is_path else value
        return read


def template(key: str) -> Template:
    """The one of that name, such as "backup"."""
    by_key = {each.key: each for each in TEMPLATES}
    if key not in by_key:
        advice = suggestion(key, by_key) or f" There are {listed(by_key)}."
        raise InputError(f'No template is called "{shortened(key, 40)}".{advice}')
    return by_key[key]


def _backup(answers: _Answers, here: bool) -> Task:
    call = _call(BuiltIn.BACK_UP, answers, here=here)
    return Task("", (), call, needs=_drives(answers["folder"], answers["to"]) if here else ())


def _backup_to_disk(answers: _Answers, here: bool) -> Task:
    """The disk need not be there now. No run starts without it."""
    from runbell.runners.built_in.base import check_folder

    keywords = dict(answers)
    trigger = OnMount(keywords.pop("disk"))
    if trigger.is_any_drive:
        raise InputError("Choose the disk itself, or a folder on it.").at("disk")
    if here:
        check_folder(Path(answers["folder"]), "folder")
        if os.path.isdir(trigger.path) and Path(answers["folder"]).is_relative_to(trigger.path):  # noqa: PTH112
            raise InputError("That holds the folder to back up. Choose another disk.").at("disk")
    keywords["to"] = str(Path(trigger.path, "Backups"))
    call = _call(BuiltIn.BACK_UP, keywords, here=False)
    needs = _drives(answers["folder"]) if here else ()
    return Task("", trigger, call, needs=needs, warn_after=timedelta(days=14))


def _dump(answers: _Answers, here: bool) -> Task:
    call = _call(BuiltIn.DUMP_DATABASE, answers, here=here)
    address = Address.read(answers["database"])
    files = [str(absolute(address.database))] if address.dialect is Dialect.SQLITE else []
    return Task("", (), call, needs=_drives(*files, answers["to"]) if here else ())


def _drop_folder(answers: _Answers, here: bool) -> Task:
    from runbell.runners.built_in.base import check_folder

    folder, to = Path(answers["folder"]), Path(answers["to"])
    if re.search(r"[/\\,]", pattern := answers["files"]) or not pattern.strip("."):
        raise InputError("Write one pattern for the files' names, such as *.pdf.").at("files")
    if here:
        check_folder(folder, "folder")
    if folder == to or (here and folder.resolve() == to.resolve()):
        raise InputError("That is the drop folder itself. Choose another.").at("to")
    call = _call(BuiltIn.MOVE_FILE, {"to": answers["to"]}, here=here)
    needs = _drives(answers["to"]) if here else ()
    return Task("", Watch(str(folder / pattern), each_file=True), call, needs=needs)


def _website(answers: _Answers, here: bool) -> Task:
    url, text = answers["url"], answers["text"]
    if not re.match(r"\w+://|\$\{", url):
        url = f"https://{url}"
    if not re.match(r"(?i)https?://[^\s/?#]+(?:[/?#]|\Z)|\$\{", url):
        raise InputError("Write the site's address, such as https://example.com.").at("url")
    if "\n" in text:
        raise InputError("Write words that stand on one line of the page.").at("text")
    patterns = [re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)] if text else []
    return Task("", (), Http(url), timeout=timedelta(seconds=20), retries=2, must_print=patterns)


def _reminder(answers: _Answers, here: bool) -> Task:
    return Task("", (), Remind(answers["text"]))


def _call(function: BuiltIn, keywords: _Answers, *, here: bool) -> Call:
    """The job's keywords are named as the questions are, so its errors point at them."""
    from runbell.runners.built_in.program import job_of

    call = Call(function.value, kwargs={key: v for key, v in keywords.items() if v not in ("", [])})
    try:
        job = job_of(call)
    except InputError as error:
        error.field_path = error.field_path[1:]
        raise
    if here:
        job.check_here()
    return call


def _drives(*paths: str) -> tuple[DriveMounted, ...]:
    """Without its drive, a source would look empty, and a destination would fill another disk."""
    existing = (path if os.path.isdir(path) else str(Path(path).parent) for path in paths)  # noqa: PTH112
    return tuple(DriveMounted(path) for path in dict.fromkeys(existing) if drives.mounting(path))


def _folder_name(path: str) -> str:
    return Path(path).name


def _host(url: str) -> str:
    """Nothing else, since the rest of an address may hold a password or a key."""
    found = re.match(r"(?:\w+://)?([\w.-]+)(?::\d+)?(?:[/?#]|\Z)", url)
    return found[1] if found and "@" not in url else ""


_FOLDER = Question("folder", "Folder", Kind.FOLDER, "The folder to back up")
_TO = Question("to", "Save in", Kind.FOLDER, "A folder for the backups, best on another disk")
_KEEP = Question("keep", "Keep", Kind.COUNT, "How many backups. Older ones are removed", "7")
_LEAVE_OUT = Question(
    "leave_out", "Leave out", Kind.PATTERNS, "Nothing, or as in *.iso, .cache", ""
)

TEMPLATES = (
    Template(
        "backup",
        "Back up a folder",
        "Pack it into a dated archive, check that, and keep the newest few.",
        "archive-arrow-down-outline",
        "Backup",
        "every day at 22:00",
        (_FOLDER, _TO, _KEEP, _LEAVE_OUT),
        _backup,
        can_run_at_once=True,
        _subject=_folder_name,
        _naming="Backup of {}",
    ),
    Template(
        "disk",
        "Back up when I plug in the disk",
        "Pack a folder onto it each time, and check the archive.",
        "usb-flash-drive-outline",
        "Backup to disk",
        None,
        (
            _FOLDER,
            Question("disk", "Disk", Kind.FOLDER, "Where the disk appears when it is plugged in"),
            _KEEP,
            _LEAVE_OUT,
        ),
        _backup_to_disk,
        _subject=_folder_name,
        _naming="Backup of {} to disk",
    ),
    Template(
        "dump",
        "Back up a database",
        "Dump SQLite, PostgreSQL or MySQL, and check the dump.",
        "database-arrow-down-outline",
        "Database backup",
        "every day at 2:00",
        (
            Question("database", "Database", Kind.DATABASE, "A SQLite file, or a server's URL"),
            _TO,
            _KEEP,
            Question("program", "Dump tool", Kind.TEXT, "pg_dump or mysqldump, found for you", ""),
        ),
        _dump,
        can_run_at_once=True,
    ),
    Template(
        "drop",
        "Make a drop folder",
        "Move each new file to another folder, overwriting none.",
        "folder-move-outline",
        "Drop folder",
        None,
        (
            Question("folder", "Folder", Kind.FOLDER, "Where files arrive. Those there now stay"),
            Question("files", "Files", Kind.TEXT, "All, or a pattern such as *.pdf", "*"),
            Question("to", "Move to", Kind.FOLDER, "The folder that they go to"),
        ),
        _drop_folder,
        _subject=_folder_name,
        _naming="New files in {}",
    ),
    Template(
        "website",
        "Check a website",
        "Hear when it goes down, and when it is back.",
        "web-check",
        "Website check",
        "every 5 minutes",
        (
            Question("url", "Address", Kind.TEXT, "Such as https://example.com"),
            Question("text", "Must say", Kind.TEXT, "Anything, or words that must be on it", ""),
        ),
        _website,
        can_run_at_once=True,
        _subject=_host,
        _naming="Check of {}",
    ),
    Template(
        "reminder",
        "Remind me",
        "Show a notification at the times that you choose.",
        "bell-ring-outline",
        "Reminder",
        "every weekday at 15:00",
        (Question("text", "Message", Kind.TEXT, "Such as: Stand up and stretch"),),
        _reminder,
        _subject=str,
    ),
)
