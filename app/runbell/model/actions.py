"""Actions: what a task does. Each kind has a runner of the same name in `runbell.runners`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Self

from msgspec import Struct, field
from msgspec.structs import force_setattr, replace

from runbell.model import web
from runbell.model.addresses import Address
from runbell.model.built_in import BuiltIn
from runbell.model.durations import check_duration
from runbell.model.errors import InputError, in_field
from runbell.model.given import AnyPath, Duration, read_duration
from runbell.model.references import RUN_REFERENCE, check_references, escaped, needs_filling
from runbell.model.secrets import NAMING_REFERENCE, check_secret_name, names_in
from runbell.model.shells import native, scripts
from runbell.model.wording import capitalised, shortened
from runbell.model.zones import as_instant

LONGEST_TEXT = 1_000_000

if TYPE_CHECKING:
    Function = str | Callable[..., object]
else:
    # A callable is turned into its import path before it is stored.
    Function = str


class BaseAction(
    Struct, frozen=True, tag_field="type", omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    needs_thread: ClassVar[bool] = True
    """Whether a run takes one of the pool's threads. If not, it must be over at once."""
    can_be_killed: ClassVar[bool] = True
    """Whether a run that ignores being stopped can be ended by force."""
    secret_fields: ClassVar[tuple[str, ...]] = ()
    """Those in which references to secrets are honoured."""
    value_fields: ClassVar[tuple[str, ...]] = ()
    """Those in which references to values and to the due time are filled in."""
    # Planning asks these many times for each run, so only SQL pays for a call.
    database: ClassVar[str | None] = None
    """The database that it changes, if any. One-off changes to it keep their order."""
    is_for_a_while: ClassVar[bool] = False
    """Whether what it does is undone at a set time."""

    def summary(self) -> str:
        """The command line, statement or message, as it was typed."""
        raise NotImplementedError

    def headline(self) -> str:
        """What stands for it where there is room for only one line."""
        return self.summary()

    def check(self) -> None:
        """Raise InputError if it makes no sense."""
        raise NotImplementedError

    @property
    def is_idempotent(self) -> bool:
        """Whether a second attempt at one due time finds out that the first had its effect."""
        return False

    def undo_time(self, due: datetime) -> datetime | None:
        """When the run that is due then is undone, if it is a change for a while."""
        return None

    @property
    def may_write_results(self) -> bool:
        """Whether it could change the watched file that it is given, or write another beside it."""
        return True

    @property
    def own_folder(self) -> str | None:
        """The task's folder, from which a relative path in its checks counts."""
        return None

    def why_no_check(self, name: str) -> str | None:
        """A sentence, if the check in this field of Task could never be made."""
        return "Only a command or a shell line has an exit code." if name == "ok_exit" else None

    @property
    def secret_names(self) -> list[str]:
        return names_in(text for name in self.secret_fields for text in self._texts_in(name))

    def check_secret_names(self) -> None:
        for name in self.secret_fields:
            for secret in names_in(self._texts_in(name)) if getattr(self, name) else ():
                with in_field(name):
                    check_secret_name(secret)

    @property
    def references(self) -> list[str]:
        """Those to values and to the due time, as they were typed."""
        texts = (text for name in self.value_fields for text in self._texts_in(name))
        return [reference for text in texts for reference in RUN_REFERENCE.findall(text)]

    @property
    def needs_filling(self) -> bool:
        """Whether it has such references, or text that is escaped so as not to be one."""
        fields = (name for name in self.value_fields if getattr(self, name))
        return any(needs_filling(text) for name in fields for text in self._texts_in(name))

    def as_plain_text(self) -> Self:
        """For one written where `${due}` and `${value:KEY}` meant nothing. They stay text."""
        return replace(self, **{name: _escaped(getattr(self, name)) for name in self.value_fields})

    def check_references(self) -> None:
        for name in self.value_fields:
            for text in self._texts_in(name) if getattr(self, name) else ():
                with in_field(name):
                    check_references(text)

    def _texts_in(self, name: str) -> Iterable[str]:
        value = getattr(self, name) or ""
        return [value] if isinstance(value, str) else map(str, value.values())


class Process(BaseAction, frozen=True, kw_only=True):
    """What commands and shell lines share."""

    secret_fields = value_fields = ("env",)

    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    input: str | None = None
    detach: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "cwd", _path_as_text(self.cwd))

    @property
    def own_folder(self) -> str | None:
        return self.cwd

    def why_no_check(self, name: str) -> str | None:
        return "Runbell does not see a detached command end." if self.detach else None

    def check(self) -> None:
        for name, value in self.env.items():
            if not name or "=" in name or "\0" in name + value:
                raise InputError(f'"{name}" cannot be passed as an environment variable.').at("env")
        if self.input:
            _check_length("input", "the input", self.input)


class Command(Process, frozen=True, tag="command"):
    """A program and its arguments, which pass through no shell."""

    argv: Sequence[str]

    if TYPE_CHECKING:

        def __init__(
            self,
            argv: Sequence[AnyPath],
            *,
            cwd: AnyPath | None = ...,
            env: Mapping[str, str] = ...,
            input: str | None = ...,  # noqa: A002
            detach: bool = ...,
        ) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.argv, (list, tuple)):
            raise InputError(
                'A Command takes a list, such as ["ls", "-l"]. For a whole line, use Shell.'
            )
        force_setattr(self, "argv", [_path_as_text(argument) for argument in self.argv])

    def summary(self) -> str:
        return native.join(self.argv)

    def check(self) -> None:
        super().check()
        _check_text("argv", "the command", self.argv[0] if self.argv else "")
        _check_text("argv", "the command", " ".join(self.argv))


class Shell(Process, frozen=True, tag="shell"):
    """A line for a shell, with its pipes, redirections and variables."""

    line: str
    shell: str | None = None
    """The program that is given the line untouched.

    With none, a `#!` line picks the interpreter. Otherwise a pipeline fails if any part does, and
    a script of several lines stops at its first failure.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            line: str,
            shell: str | None = ...,
            *,
            cwd: AnyPath | None = ...,
            env: Mapping[str, str] = ...,
            input: str | None = ...,  # noqa: A002
            detach: bool = ...,
        ) -> None: ...

    @property
    def argv(self) -> list[str]:
        return [self.shell or native.PROGRAM, "-c", self.line]

    def summary(self) -> str:
        return self.line

    def headline(self) -> str:
        if not scripts.has_several_lines(self.line):
            return self.line.strip()
        lines = self.line.rstrip().count("\n") + 1
        return f"Script of {lines:,} lines: {scripts.first_command(self.line)} …"

    def check(self) -> None:
        super().check()
        _check_text("line", "the shell line", self.line)
        if self.shell is not None:
            _check_text("shell", "the shell's name", self.shell)


class Sql(BaseAction, frozen=True, tag="sql"):
    """Statements for the database at a URL, with values for their `:name` marks."""

    secret_fields = ("url",)
    value_fields = ("params", "save_to")

    url: str
    text: str
    params: Mapping[str, str | int | float | bool | None] = field(default_factory=dict)
    max_rows: int | None = None
    """If more rows than this would change, all is rolled back and the run fails."""
    all_rows: bool = False
    """Allows an UPDATE or DELETE that has no WHERE."""
    exactly_once: bool = False
    """Keeps a ledger in the database, so that a crash neither loses the change nor repeats it."""
    min_rows: int | None = None
    """If fewer rows than this would change, all is rolled back and the run fails."""
    keep_rows: bool = True
    """Keeps each row that it changes, before and after, so that the change can be undone."""
    undo_at: datetime | None = None
    """When the change is taken back."""
    undo_after: timedelta | None = None
    """How long after each due time the change is taken back."""
    save_to: str | None = None
    """A .csv or .json file, which is replaced by all the rows of the last query."""
    fail_if_rows: bool = False
    """Fails the run if any of its queries gives a row."""

    if TYPE_CHECKING:

        def __init__(
            self,
            url: str,
            text: str,
            params: Mapping[str, str | int | float | bool | None] = ...,
            max_rows: int | None = ...,
            all_rows: bool = ...,
            exactly_once: bool = ...,
            min_rows: int | None = ...,
            keep_rows: bool = ...,
            undo_at: datetime | None = ...,
            undo_after: Duration | None = ...,
            save_to: AnyPath | None = ...,
            fail_if_rows: bool = ...,
        ) -> None: ...

    def __post_init__(self) -> None:
        force_setattr(self, "save_to", _path_as_text(self.save_to))
        read_duration(self, "undo_after")
        if self.undo_at is not None:
            force_setattr(self, "undo_at", as_instant(self.undo_at))

    @property
    def is_for_a_while(self) -> bool:  # type: ignore[override]
        return self.undo_at is not None or self.undo_after is not None

    def undo_time(self, due: datetime) -> datetime | None:
        return due + self.undo_after if self.undo_after else self.undo_at

    @property
    def database(self) -> str:  # type: ignore[override]
        try:
            return Address.read(self.url).place
        except InputError:
            return self.url

    @property
    def is_idempotent(self) -> bool:
        return self.exactly_once

    def summary(self) -> str:
        return self.text

    def check(self) -> None:
        _check_text("url", "the database URL", self.url)
        _check_text("text", "the SQL", self.text)
        for name, limit in (("min_rows", self.min_rows), ("max_rows", self.max_rows)):
            if limit is not None and not 0 <= limit < 2**63:
                raise InputError(f"The limit on rows is {limit}, which is no number of rows.").at(
                    name
                )
        if self.max_rows is not None and (self.min_rows or 0) > self.max_rows:
            raise InputError(
                f"No run can change at least {self.min_rows:,} rows and at most {self.max_rows:,}."
            ).at("min_rows")
        with in_field("undo_after"):
            check_duration("the time until the undo", self.undo_after, timedelta(seconds=1))
        if self.undo_at and self.undo_after:
            raise InputError(
                "A change is undone at a time or after a while, but not both. Keep one."
            ).at("undo_after")
        if self.is_for_a_while and not self.keep_rows:
            raise InputError(
                "A change that keeps no rows cannot be undone. Keep them, or take the undo off."
            ).at("keep_rows")
        if self.save_to is not None:
            _check_text("save_to", "the name of the file", self.save_to)
            if not self.save_to.lower().endswith((".csv", ".json")):
                raise InputError(
                    f'Rows are saved as CSV or JSON, but "{shortened(self.save_to, 200)}" is '
                    "neither. End the name with .csv or .json."
                ).at("save_to")


class Http(BaseAction, frozen=True, tag="http"):
    """A web request. It succeeds if the answer's status is among `expect`."""

    secret_fields = value_fields = ("url", "headers", "body")

    url: str
    method: str = ""
    """By default GET, or POST if there is a body."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    expect: str = "2xx"
    """Statuses such as "200", "2xx" or "200-204", separated by commas."""

    if TYPE_CHECKING:

        def __init__(
            self,
            url: str,
            method: str = ...,
            headers: Mapping[str, str] = ...,
            body: str | None = ...,
            expect: str | int = ...,
        ) -> None: ...

    def __post_init__(self) -> None:
        force_setattr(self, "method", str(self.method).upper() or ("POST" if self.body else "GET"))
        if isinstance(self.expect, int):
            force_setattr(self, "expect", str(self.expect))

    def summary(self) -> str:
        return self.url

    def check(self) -> None:
        _check_text("url", "the URL", self.url)
        _check_length("body", "the body", self.body or "")
        _check_length("headers", "the headers", "".join(map("".join, self.headers.items())))
        with in_field("method"):
            web.check_method(self.method)
        with in_field("expect"):
            web.expected_statuses(self.expect)
        with in_field("headers"):
            for name, value in self.headers.items():
                web.check_header(name, value)


# In memory it holds any callable, which may refer back to its scheduler.
class Call(BaseAction, frozen=True, tag="call", gc=True):
    """A Python function, or its path as "module:function", to import from `folder` if given."""

    function: Function
    args: Sequence[Any] = field(default_factory=list)
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    folder: str | None = None

    if TYPE_CHECKING:

        def __init__(
            self,
            function: Function,
            args: Sequence[Any] = ...,
            kwargs: Mapping[str, Any] = ...,
            folder: AnyPath | None = ...,
        ) -> None: ...

    def __post_init__(self) -> None:
        if self.folder is not None:
            force_setattr(self, "folder", _path_as_text(self.folder))

    @property
    def is_built_in(self) -> bool:
        return self.function in _BUILT_IN

    @property
    def can_be_killed(self) -> bool:  # type: ignore[override]
        return self.is_built_in

    @property
    def may_write_results(self) -> bool:
        return self.function != BuiltIn.MOVE_FILE

    @property
    def secret_names(self) -> list[str]:
        is_dump = self.function == BuiltIn.DUMP_DATABASE
        return names_in([str(self.kwargs.get("database"))]) if is_dump else []

    @property
    def own_folder(self) -> str | None:
        return self.folder

    def summary(self) -> str:
        path = str(self.function)
        return BuiltIn(path).describe(self.kwargs) if self.is_built_in else path

    def check_references(self) -> None:
        """An argument that is nothing but a reference is surely meant to be filled in."""
        arguments = {"args": self.args, "kwargs": () if self.is_built_in else self.kwargs.values()}
        for name, values in arguments.items():
            for text in (each for each in values if isinstance(each, str) and each != "${due}"):
                if NAMING_REFERENCE.fullmatch(text) or RUN_REFERENCE.fullmatch(text):
                    raise InputError(
                        f"{text} is not filled in in a call's arguments. Have the function read "
                        "context.values, context.due or scheduler.secrets."
                    ).at(name)

    def check(self) -> None:
        if not re.fullmatch(r"[\w.-]+:[\w.]+", str(self.function)):
            raise InputError(
                f'"{self.function}" does not name a function. Write it as module:function.'
            ).at("function")


class Remind(BaseAction, frozen=True, tag="remind"):
    """A message to show as a notification."""

    needs_thread = False
    value_fields = ("text",)

    text: str

    def summary(self) -> str:
        return self.text

    @property
    def may_write_results(self) -> bool:
        return False

    def why_no_check(self, name: str) -> str:
        return "A reminder only shows its text, so there is nothing to check."

    def check(self) -> None:
        _check_text("text", "the reminder", self.text)


Action = Command | Shell | Sql | Http | Call | Remind

_BUILT_IN = tuple(BuiltIn)


def _escaped(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _escaped(each) for name, each in value.items()}
    return escaped(value) if isinstance(value, str) else value


def _path_as_text(value: object) -> object:
    return value if type(value) is str or not isinstance(value, os.PathLike) else os.fspath(value)


def _check_text(name: str, what: str, text: str) -> None:
    if not text.strip():
        raise InputError(f"{capitalised(what)} is empty.").at(name)
    if "\0" in text:
        raise InputError(f"{capitalised(what)} holds a NUL character. Take it out.").at(name)
    _check_length(name, what, text)


def _check_length(name: str, what: str, text: str) -> None:
    if len(text.encode()) > LONGEST_TEXT:
        raise InputError(f"{capitalised(what)} is longer than the limit of 1 MB.").at(name)
