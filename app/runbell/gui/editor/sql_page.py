"""The page for SQL: its database, its statements, when it is undone, and its guards."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLineEdit

from runbell.gui.backend import Backend
from runbell.gui.editor.action_pages import ActionPage, warnings_of
from runbell.gui.editor.code_field import CodeField
from runbell.gui.editor.connection_page import ConnectionPage
from runbell.gui.editor.sql_preview import PreviewPanel
from runbell.gui.editor.sql_text import NameCompleter, sql_spans
from runbell.gui.editor.templates import change_to, is_about
from runbell.gui.editor.test_run_panel import for_a_stand_in
from runbell.gui.lookup import Lookup
from runbell.gui.widgets.choice_fields import CheckField, ChoiceField
from runbell.gui.widgets.containers import Fold, unfold_around
from runbell.gui.widgets.controls import ComboBox
from runbell.gui.widgets.date_fields import DateTimeField
from runbell.gui.widgets.form import Field, FieldError, Form, FormPage
from runbell.gui.widgets.labels import Hint, let_shrink
from runbell.gui.widgets.layouts import control_height, em
from runbell.gui.widgets.list_fields import PairsField
from runbell.gui.widgets.notations import DURATION, Notation, optional, read_json
from runbell.gui.widgets.text_fields import LONGEST_LINE, LineField, SuggestingField, file_to_write
from runbell.gui.wording import UndoTime, undo_of
from runbell.model.actions import Sql
from runbell.model.errors import FieldPath, InputError
from runbell.model.wording import counted, shortened
from runbell.scheduler import Scheduler
from runbell.secrets.masking import Masking

if TYPE_CHECKING:
    from runbell.runners.sql.names import Table

Parameter = str | int | float | bool | None

# In the order of a parameter's list: text, a number, or one of the constants.
_TYPES = (str, float, True, False, None)

NAMES: Notation[str] = Notation(str, lambda typed: typed.strip().removeprefix(":"))

_PAUSE_IN_TYPING_MS = 300
_LIKELY_LENGTHS = [timedelta(hours=hours) for hours in (1, 4, 12, 24, 48, 168)]


class SqlPage(ActionPage[Sql]):
    def __init__(self, backend: Backend) -> None:
        example = "UPDATE ads SET is_del = 0 WHERE ads_id = :id"
        self.statement = CodeField(example, lines=3, language=sql_spans)
        super().__init__(backend, self.statement)
        self.completer = NameCompleter(self.statement.edit)
        self.connection = ConnectionPage(backend)
        self.tables = ComboBox()
        self.parameters = PairsField[Parameter](
            self.tr("Add a parameter"), NAMES, ParameterField, ""
        )
        self.preview = PreviewPanel(backend)
        self.undo = UndoPage(backend)
        self.details = Fold(self.tr("Detai&ls"), self._details_form())
        self._names = Lookup(backend, self, delay_ms=_PAUSE_IN_TYPING_MS)
        self._named_url: str | None = None
        """That of the database whose names have been asked for."""
        self._template: tuple[str, object] | None = None
        """The statement and parameters that a template gave, until the user changes the first."""
        self._lay_out()
        self._connect()
        self.setFocusProxy(self.connection)
        self.load(Sql("", ""))

    def load(self, value: Sql) -> None:
        self.connection.load(value.url)
        super().load(value)
        self.undo.load(undo_of(value))
        self.preview.clear()
        self._template = None
        self._forget_names()
        self._summarise()

    def value(self) -> Sql:
        url, undo = self.connection.value(), self.undo.value()
        action = super().value()
        return replace(
            action if action.text == self._loaded.text else _without_leftovers(action),
            url=url,
            undo_at=undo if isinstance(undo, datetime) else None,
            undo_after=undo if isinstance(undo, timedelta) else None,
        )

    def fill_in_defaults(self) -> None:
        self._template = self.statement.value(), self.parameters.value()

    @staticmethod
    def find_warnings(action: Sql, scheduler: Scheduler) -> dict[str, list[str]]:
        """Those that any statement would draw are about the database."""
        found = warnings_of(for_a_stand_in(action), scheduler)
        of_url = _problems_with(action.url, scheduler) if found else []
        return {"url": of_url, "text": [each for each in found if each not in of_url]}

    def field_at(self, path: FieldPath) -> Field[Any]:
        if path in (("undo_at",), ("undo_after",)):
            return self.undo.field
        return self.connection.field if path == ("url",) else super().field_at(path)

    def caution(self) -> str:
        real = self.tr(
            "A test run is real. It runs the SQL on the database now, and commits the changes."
        )
        if self.undo.value():
            return f"{real} {self.tr('It then undoes them at once.')}"
        return f"{real} {self.tr('It keeps no rows, so it cannot be undone.')}"

    def undo_time(self) -> UndoTime:
        with suppress(FieldError):
            return self.undo.value()
        return None

    def _details_form(self) -> Form:
        self.min_rows = LineField(optional(Notation(str, self._read_limit)))
        self.max_rows = LineField(optional(Notation(str, self._read_limit)), self.tr("No limit"))
        for limit in (self.min_rows, self.max_rows):
            limit.edit.setFixedWidth(em(self) * 6)
        by_default = self.tr("rows. If empty, a one-off must match one")
        self.min_rows.row.addWidget(Hint(by_default, wrap=False), 1)
        self.max_rows.row.addWidget(Hint(self.tr("rows, or all is rolled back"), wrap=False), 1)
        exactly_once = CheckField(self.tr("Exactly once, even after a crash"))
        exactly_once.setToolTip(
            self.tr("Each due time is noted in a table called runbell_ledger in the database.")
        )
        save_to = file_to_write(self.tr("A .csv or .json file, for all the rows of a query"))
        rows: dict[str, tuple[str, Field[Any]]] = {
            "min_rows": (self.tr("At least"), self.min_rows),
            "max_rows": (self.tr("At most"), self.max_rows),
            "all_rows": ("", CheckField(self.tr("Allow a change with no WHERE"))),
            "exactly_once": ("", exactly_once),
            "keep_rows": ("", CheckField(self.tr("Keep the changed rows, for an undo"))),
            "save_to": (self.tr("Save rows to"), save_to),
            "fail_if_rows": ("", CheckField(self.tr("Fail if it gives rows"))),
        }
        form = Form(self)
        for name, (title, field) in rows.items():
            self.fields[name] = field
            form.add(title, field)
        return form

    def _lay_out(self) -> None:
        self.tables.setAccessibleName(self.tr("Start from"))
        self.tables.setMinimumHeight(control_height(self))
        let_shrink(self.tables)
        self._layout.insertWidget(0, self.connection)
        self._form.add_widget(self.tr("Start from"), self.tables)
        self._add("text", self.tr("SQL"), self.statement)
        self._add("params", self.tr("Parameters"), self.parameters)
        self._form.add_widget("", self.preview)
        self._layout.addWidget(self.undo)
        self._layout.addWidget(self.details)

    def _connect(self) -> None:
        self.follow(self.connection, self.undo)
        for part in (self.connection, *self.fields.values()):
            part.changed.connect(self.preview.clear)
        self.undo.changed.connect(self.fields["keep_rows"].note.clear)
        self.changed.connect(self._summarise)
        self.preview.button.clicked.connect(self._on_preview)
        self.preview.answered.connect(self.connection.confirm)
        self.connection.changed.connect(self._on_connection_changed)
        self.connection.confirmed.connect(self._read_names)
        self.statement.changed.connect(self._on_typed)
        self.completer.asked.connect(self._on_names_asked)
        self._names.answered.connect(self._on_names)
        self.tables.currentIndexChanged.connect(self._on_table_chosen)

    def _summarise(self) -> None:
        with suppress(FieldError):
            self.details.summarise(" · ".join(self._facts(super().value())))

    def _facts(self, action: Sql) -> list[str]:
        limits = {self.tr("At least {}"): action.min_rows, self.tr("At most {}"): action.max_rows}
        facts = {
            self.tr("Keeps the changed rows"): action.keep_rows,
            self.tr("Keeps no rows"): not action.keep_rows,
            self.tr("Needs a WHERE"): not action.all_rows,
            self.tr("May change all rows"): action.all_rows,
            self.tr("Exactly once"): action.exactly_once,
            self.tr("Saves to {}").format(shortened(action.save_to or "", 40)): action.save_to,
            self.tr("Fails if it gives rows"): action.fail_if_rows,
        }
        return [
            *(told.format(counted(n, "row")) for told, n in limits.items() if n is not None),
            *(fact for fact, holds in facts.items() if holds),
        ]

    def _read_limit(self, typed: str) -> int:
        if not re.fullmatch(r"\s*[0-9]{1,18}\s*", typed):
            raise InputError(self.tr("Write a whole number, such as 100, or leave it empty."))
        return int(typed)

    def _on_preview(self) -> None:
        try:
            self.preview.look(self.checked_value())
        except FieldError as error:
            unfold_around(error.field)
            error.show()

    # The names in the database

    def _on_connection_changed(self) -> None:
        self._forget_names()
        self._read_names()

    def _on_typed(self) -> None:
        self._template = None
        # If it were hidden, the line that is being typed would jump.
        self.tables.setEnabled(False)
        self._read_names()
        self.completer.follow_typing()

    def _on_names_asked(self) -> None:
        if self.connection.whole_url() is None:
            self.statement.note.warn(self.tr("Test the connection, and names will be completed."))
        self._read_names()

    def _forget_names(self) -> None:
        self._names.cancel()
        self._named_url, self.completer.tables = None, ()
        self._form.set_shown(self.tables, False)

    def _read_names(self) -> None:
        """If that fails there are no names, and Test connection says why."""
        if (url := self.connection.whole_url()) and url != self._named_url:
            self._named_url = url
            self._names.ask(partial(_tables_at, url))

    def _on_names(self, tables: list["Table"]) -> None:
        self.completer.tables = tables
        keyed = self._keyed_tables()
        if not (self._template and keyed):
            return
        text, parameters = self._template
        meant = next((place for place, each in enumerate(keyed) if is_about(text, each)), -1)
        with QSignalBlocker(self.tables):
            self.tables.clear()
            self.tables.addItems([table.name.plain for table in keyed])
            self.tables.setCurrentIndex(meant)
        self._form.set_shown(self.tables, True)
        self.tables.setEnabled(True)
        with suppress(FieldError):
            if meant < 0 and self.parameters.value() == parameters:
                self.tables.setCurrentIndex(0)

    def _keyed_tables(self) -> list["Table"]:
        return [table for table in self.completer.tables if table.key and table.others]

    def _on_table_chosen(self) -> None:
        text, parameters = change_to(self._keyed_tables()[self.tables.currentIndex()])
        self.statement.load(text)
        self.parameters.enter(parameters)
        self.fill_in_defaults()


def _without_leftovers(action: Sql) -> Sql:
    """A template leaves its empty parameters behind when its statement is rewritten."""
    marks = set(re.findall(r":(\w+)", action.text))
    kept = {name: value for name, value in action.params.items() if value != "" or name in marks}
    return replace(action, params=kept)


def _tables_at(url: str, scheduler: Scheduler) -> list["Table"]:
    from runbell.runners.sql.names import read_tables

    return read_tables(url, Masking(scheduler.secrets))


class _Undo(Enum):
    BY_HAND = auto()
    AT = auto()
    AFTER = auto()


class UndoPage(FormPage[UndoTime]):
    """When a change for a while is taken back."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        clock = backend.clock
        self.kind = ChoiceField(
            {
                _Undo.BY_HAND: self.tr("Only if I ask"),
                _Undo.AT: self.tr("At a set time"),
                _Undo.AFTER: self.tr("After a while"),
            }
        )
        self.at = DateTimeField(clock)
        self.at.put_beside(Hint(clock.zone().key, wrap=False))
        self.after = SuggestingField(DURATION, _LIKELY_LENGTHS)
        self.after.put_beside(Hint(self.tr("from each due time"), wrap=False))
        self.at.load(clock.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=2))
        self.after.load(timedelta(days=1))
        self._form.add(self.tr("Undo"), self.kind)
        self._form.add(self.tr("Undo at"), self.at)
        self._form.add(self.tr("Undo after"), self.after)
        self.kind.changed.connect(self._arrange)

    @property
    def field(self) -> Field[Any]:
        """The one that holds the time."""
        fields: dict[_Undo, Field[Any]] = {_Undo.AT: self.at, _Undo.AFTER: self.after}
        return fields.get(self.kind.value(), self.kind)

    def load(self, value: UndoTime) -> None:
        kind = _Undo.AT if isinstance(value, datetime) else _Undo.AFTER
        self.kind.load(_Undo.BY_HAND if value is None else kind)
        if value is not None:
            self.field.load(value)
        self._arrange()

    def value(self) -> UndoTime:
        return None if self.field is self.kind else self.field.value()

    def _arrange(self) -> None:
        for field in (self.at, self.after):
            self._form.set_shown(field, field is self.field)


def _problems_with(url: str, scheduler: Scheduler) -> list[str]:
    try:
        return warnings_of(Sql(url, "SELECT 1"), scheduler)
    except InputError as error:
        return [str(error)]


class ParameterField(Field[Parameter]):
    def __init__(self) -> None:
        self.edit, self.type = QLineEdit(), ComboBox()
        super().__init__(self.edit, self.type)
        self.edit.setMaxLength(LONGEST_LINE)
        self.edit.setPlaceholderText(self.tr("Value"))
        self.type.setAccessibleName(self.tr("Type"))
        self.type.addItems([self.tr("Text"), self.tr("Number"), "TRUE", "FALSE", "NULL"])
        self.edit.textChanged.connect(self.changed)
        self.type.currentIndexChanged.connect(self._on_type_changed)

    def _show(self, value: Parameter) -> None:
        is_constant = value is None or isinstance(value, bool)
        kind = value if is_constant else str if isinstance(value, str) else float
        self.type.setCurrentIndex(_TYPES.index(kind))
        self.edit.setText("" if is_constant else str(value))

    def _shown(self) -> tuple[int, str]:
        return self.type.currentIndex(), self.edit.text()

    def _read(self) -> Parameter:
        kind, text = _TYPES[self.type.currentIndex()], self.edit.text()
        if not isinstance(kind, type):
            return kind
        if kind is str:
            return text
        number = read_json(text)
        if isinstance(number, bool) or not isinstance(number, int | float):
            raise InputError(self.tr("Write a number, such as 42 or 1.5, or choose Text."))
        return number

    def _on_type_changed(self, index: int) -> None:
        self.edit.setEnabled(isinstance(_TYPES[index], type))
        self.changed.emit()
