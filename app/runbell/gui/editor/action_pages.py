"""What a task does: the choice of a kind of action, and its page. SQL's is in `sql_page`."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from PySide6.QtCore import QCoreApplication, QSignalBlocker

from runbell.gui.backend import Backend
from runbell.gui.editor.code_field import CodeField
from runbell.gui.editor.colouring import lexer_for, load_language
from runbell.gui.lookup import Lookup
from runbell.gui.secrets import with_secrets
from runbell.gui.widgets.choice_fields import CheckField
from runbell.gui.widgets.containers import Deck, Fold
from runbell.gui.widgets.controls import Segments
from runbell.gui.widgets.form import Field, FieldError, Form, FormPage, Header, Page
from runbell.gui.widgets.labels import Hint
from runbell.gui.widgets.layouts import column
from runbell.gui.widgets.list_fields import PairsField
from runbell.gui.widgets.notations import TEXT, TRIMMED, json_of, optional
from runbell.gui.widgets.text_fields import (
    BrowseButton,
    LineField,
    SuggestingField,
    TextField,
    folder_field,
)
from runbell.gui.wording import UndoTime
from runbell.model import web
from runbell.model.actions import (
    Action,
    BaseAction,
    Call,
    Command,
    Http,
    Process,
    Remind,
    Shell,
    Sql,
)
from runbell.model.errors import FieldPath, InputError
from runbell.model.shells import native
from runbell.model.shells.scripts import interpreter_of, program_named_by
from runbell.model.task import Task
from runbell.model.triggers import OnRequest
from runbell.model.wording import shortened
from runbell.runners.native import programs
from runbell.scheduler import Scheduler
from runbell.system.native import login_path

A = TypeVar("A", bound=BaseAction)

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD")
_STATUSES = ("2xx", "200", "200-204", "2xx, 404")

_PAUSE_IN_TYPING_MS = 400


class ActionPage(FormPage[A]):
    """`main` is the field that says what to do, and is at fault unless another is known to be."""

    default_timeout: ClassVar[timedelta | None] = None

    def __init__(self, backend: Backend, main: Field[Any]) -> None:
        super().__init__()
        self.main = main
        self._backend = backend
        self.setFocusProxy(main)

    def checked_value(self) -> A:
        action = self.value()
        try:
            action.check()
        except InputError as error:
            raise FieldError(self.field_at(error.field_path), error) from None
        return action

    def fill_in_defaults(self) -> None:
        """Give the action what a new one takes from this user, such as a folder."""

    def field_at(self, path: FieldPath) -> Field[Any]:
        field: Field[Any] = self.fields.get(str(path[0]), self.main) if path else self.main
        return field

    @staticmethod
    def find_warnings(action: A, scheduler: Scheduler) -> dict[str, list[str]]:
        """What would make it fail here, by field. It is called off the window's thread."""
        return {"": warnings_of(action, scheduler)}

    def warn(self, warnings: dict[str, list[str]]) -> None:
        for name, sentences in warnings.items():
            self.field_at((name,)).note.warn(" ".join(sentences))

    def caution(self) -> str | None:
        """What the user must be told before a test run, if anything."""
        return None

    def undo_time(self) -> UndoTime:
        """When it is taken back, if it is a change for a while."""
        return None

    def _value_field(self) -> LineField[str]:
        """A field for text that may refer to secrets."""
        return with_secrets(LineField(TEXT), self._backend)


def warnings_of(action: Any, scheduler: Scheduler) -> list[str]:
    # A password must not be sent to a host whose name is half typed.
    return scheduler.warnings(Task("draft", OnRequest(), action), connect=False)


class CommandPage(ActionPage[Command | Shell]):
    def __init__(self, backend: Backend) -> None:
        self.line = CodeField("")
        super().__init__(backend, self.line)
        self.line.edit.setPlaceholderText(self.tr("As you would type it in a terminal"))
        BrowseButton(self.line, self.tr("Choose a program or script"), self._on_program_chosen)
        self._form.add(self.tr("Command"), self.line)
        folder = folder_field(self.tr("The folder that Runbell runs in"))
        self.folder = self._add("cwd", self.tr("In folder"), folder)
        self.details = Fold(self.tr("Detai&ls"), self._details_form())
        self._layout.addWidget(self.details)
        self.fields |= {"env": self.env, "input": self.input, "detach": self.detach}
        self._lexer: str | None = None
        self._language = Lookup(backend, self, delay_ms=0)
        self._language.answered.connect(self.line.colouring.use)
        self._syntax = Lookup(backend, self, delay_ms=_PAUSE_IN_TYPING_MS)
        self._syntax.answered.connect(self.line.show_mistake)
        self.changed.connect(self._take_in)

        self._provisional_env: object = None
        self.load(Command([]))
        self.fill_in_defaults()

    def fill_in_defaults(self) -> None:
        # This user's folder and PATH mean nothing on the machines that run a shared task.
        if self._backend.is_shared:
            return
        self.folder.load(str(Path.home()))
        # A login shell can be slow to start, so this process's PATH stands in meanwhile.
        self.env.load({"PATH": os.environ.get("PATH", "")})
        self._provisional_env = self.env.value()
        self._take_in()
        self._backend.call(self, lambda _: login_path(), self._on_login_path)

    def field_at(self, path: FieldPath) -> Field[Any]:
        return self.shell if path == ("shell",) else super().field_at(path)

    @staticmethod
    def find_warnings(action: Command | Shell, scheduler: Scheduler) -> dict[str, list[str]]:
        # A syntax error has a place of its own, which leads to its line.
        shown = str(programs.syntax_error(action))
        return {"": [each for each in warnings_of(action, scheduler) if each != shown]}

    def load(self, value: Command | Shell) -> None:
        super().load(value)
        # It need not look like one: "echo -e a" differs between a shell and the program echo.
        self._stays_a_shell_line = (
            isinstance(value, Shell) and value.shell is None and not native.needs_shell(value.line)
        )
        self.line.load(value.summary())
        self.shell.load(value.shell if isinstance(value, Shell) else None)
        self._provisional_env = None
        self._take_in()

    def value(self) -> Command | Shell:
        process = {name: getattr(self._loaded, name) for name in Process.__struct_fields__}
        process |= {name: field.value() for name, field in self.fields.items()}
        if self._stays_a_shell_line:
            return Shell(self.line.value(), self.shell.value(), **process)
        with self.line.at_fault():
            return action_for(self.line.value(), self.shell.value(), **process)

    def _details_form(self) -> Form:
        self.env = PairsField(self.tr("Add a variable"), TRIMMED, self._value_field, "")
        self.shell = LineField(
            optional(TRIMMED), self.tr("{}, if the command needs one").format(native.PROGRAM)
        )
        self.input = TextField(optional(TEXT), self.tr("Text for the command to read"), lines=2)
        self.detach = CheckField(self.tr("Start it and let it go, keeping no output"))
        form = Form(self)
        form.add(self.tr("Environment"), self.env)
        form.add(self.tr("Shell"), self.shell)
        form.add(self.tr("Input"), self.input)
        form.add(self.tr("Detach"), self.detach)
        return form

    def _take_in(self) -> None:
        try:
            action = self.value()
        except InputError:
            self._syntax.cancel()
            self.line.show_mistake(None)
            return
        self.details.summarise(" · ".join(self._facts(action)))
        self._syntax.ask(lambda _: programs.syntax_error(action))
        self._colour(action)

    def _colour(self, action: Command | Shell) -> None:
        lexer = None
        if isinstance(action, Shell):
            named = action.shell or program_named_by(interpreter_of(action.line))
            lexer = lexer_for(named or native.PROGRAM)
        if lexer != self._lexer:
            self._lexer = lexer
            self._language.ask(lambda _: lexer and load_language(lexer))

    def _facts(self, action: Command | Shell) -> list[str]:
        facts = []
        if isinstance(action, Shell):
            program = action.shell or " ".join(interpreter_of(action.line)) or action.argv[0]
            facts.append(self.tr("Through {}").format(shortened(program, 30)))
        if "PATH" in action.env:
            facts.append(f"PATH={shortened(action.env['PATH'], 32)}")
        else:
            facts.append(self.tr("Runbell's own PATH"))
        if others := sorted(action.env.keys() - {"PATH"}):
            facts.append(self.tr("Sets {}").format(shortened(", ".join(others), 30)))
        if action.input:
            facts.append(self.tr("Has input"))
        if action.detach:
            facts.append(self.tr("Detached"))
        return facts

    def _on_login_path(self, path: str) -> None:
        with suppress(FieldError):
            if self.env.value() is self._provisional_env:
                self.env.load({"PATH": path})
                self._take_in()

    def _on_program_chosen(self, path: str) -> None:
        self.line.insert(f"{native.quote(str(Path(path)))} ")
        self.line.setFocus()


def action_for(line: str, shell: str | None, **process: Any) -> Command | Shell:
    """With no `shell` named, one is used only if the line needs it."""
    if shell is not None or native.needs_shell(line):
        return Shell(line, shell, **process)
    try:
        return Command(native.split(line), **process)
    except ValueError:
        raise InputError(
            QCoreApplication.translate(
                "CommandLine", "The command has a quote that is never closed, or ends in a \\."
            )
        ) from None


class HttpPage(ActionPage[Http]):
    default_timeout = web.DEFAULT_TIMEOUT

    def __init__(self, backend: Backend) -> None:
        self.url = with_secrets(LineField(TRIMMED, "https://example.com/health"), backend)
        super().__init__(backend, self.url)
        self.method = SuggestingField(TRIMMED, _METHODS)
        self.headers = PairsField(self.tr("Add a header"), TRIMMED, self._value_field, "")
        self.body = with_secrets(TextField(optional(TEXT), self.tr("None"), lines=2), backend)
        self.expect = SuggestingField(TRIMMED, _STATUSES)
        self.expect.put_beside(Hint(self.tr("any other status is a failure"), wrap=False))
        self._add("url", self.tr("URL"), self.url)
        self._add("method", self.tr("Method"), self.method)
        self._add("headers", self.tr("Headers"), self.headers)
        self._add("body", self.tr("Body"), self.body)
        self._add("expect", self.tr("Expect"), self.expect)
        self.method.changed.connect(self._on_method_chosen)
        self.method.combo.activated.connect(self._on_method_chosen)
        self.body.changed.connect(self._on_body_changed)
        self.load(Http(""))

    def load(self, value: Http) -> None:
        super().load(value)
        self._method_is_chosen = (value.method, value.body or None) != ("GET", None)

    def caution(self) -> str:
        return self.tr("A test run is real. It sends the request now, and the server acts on it.")

    def _on_method_chosen(self) -> None:
        self._method_is_chosen = True

    def _on_body_changed(self) -> None:
        if not self._method_is_chosen:
            self.method.load(Http("", body=self.body.value()).method)


class CallPage(ActionPage[Call]):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, LineField(TRIMMED, "module:function"))
        folder = folder_field(self.tr("The module's folder, unless it is installed"))
        self._add("function", self.tr("Function"), self.main)
        self._add("folder", self.tr("Import from"), folder)
        self._add("args", self.tr("Arguments"), self._json_field(list, '["daily", 7]'))
        self._add("kwargs", self.tr("Keywords"), self._json_field(dict, '{"verbose": true}'))
        self.load(Call(""))

    def _json_field(self, kind: type, example: str) -> Field[Any]:
        return TextField(json_of(kind, example), self.tr("JSON, such as {}").format(example))


class RemindPage(ActionPage[Remind]):
    def __init__(self, backend: Backend) -> None:
        message = TextField(TEXT, lines=3, code=False)
        super().__init__(backend, message)
        message.edit.setPlaceholderText(self.tr("Shown as a desktop notification"))
        self._add("text", self.tr("Message"), self.main)
        self.load(Remind(""))


class _Kind(NamedTuple):
    title: str
    actions: tuple[type[Action], ...]
    page: Callable[[Backend], ActionPage[Any]]


def _sql_page(backend: Backend) -> ActionPage[Sql]:
    # Its module imports this one, for `ActionPage`.
    from runbell.gui.editor.sql_page import SqlPage

    return SqlPage(backend)


class ActionSection(Page[Action]):
    """It opens at the page for the kind of `first`, so that no other has to be made."""

    def __init__(self, backend: Backend, first: Action | None = None) -> None:
        super().__init__()
        kinds = self._kinds = (
            _Kind(self.tr("&Command"), (Command, Shell), CommandPage),
            _Kind(self.tr("Rem&inder"), (Remind,), RemindPage),
            _Kind(self.tr("S&QL"), (Sql,), _sql_page),
            _Kind(self.tr("&HTTP"), (Http,), HttpPage),
            _Kind(self.tr("&Python"), (Call,), CallPage),
        )
        self.kinds = Segments(self.tr("Kind of action"), (kind.title for kind in kinds))
        self._deck = Deck[int, ActionPage[Any]](lambda index: kinds[index].page(backend))
        self._obstacles = Lookup(backend, self, delay_ms=_PAUSE_IN_TYPING_MS)
        column(self, Header(self.tr("What"), self.kinds), self._deck)
        self.kinds.setCurrentIndex(self._index_of(first) if first else 0)
        self.page = self._deck.turn_to(self.kinds.currentIndex())
        self.kinds.currentChanged.connect(self._on_kind_changed)
        self.kinds.picked.connect(self._on_kind_picked)
        self._deck.changed.connect(self.changed)
        self._obstacles.answered.connect(self._on_obstacles)
        self.changed.connect(self._look_for_obstacles)

    def load(self, value: Action) -> None:
        with QSignalBlocker(self):
            self.kinds.setCurrentIndex(self._index_of(value))
        self.page.load(value)
        self._look_for_obstacles()

    def value(self) -> Action:
        action: Action = self.page.checked_value()
        return action

    def go_to_line(self, line: int) -> None:
        """Mark that line of the script, and put the cursor there."""
        if isinstance(self.page.main, CodeField):
            self.page.main.go_to_line(line)

    def field_to_mend(self, path: FieldPath) -> Field[Any]:
        # A warning that is yet to come would take the place of the refusal.
        self._obstacles.cancel()
        return self.page.field_at(path)

    def _index_of(self, action: Action) -> int:
        return next(i for i, kind in enumerate(self._kinds) if isinstance(action, kind.actions))

    def _look_for_obstacles(self) -> None:
        try:
            self._obstacles.ask(partial(self.page.find_warnings, self.value()))
        except FieldError:
            self._obstacles.cancel()

    def _on_obstacles(self, warnings: dict[str, list[str]]) -> None:
        self.page.warn(warnings)

    def _on_kind_changed(self, index: int) -> None:
        self.page = self._deck.turn_to(index)
        self.changed.emit()

    def _on_kind_picked(self) -> None:
        self.page.setFocus()
