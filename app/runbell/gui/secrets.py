"""List secrets, set one, and refer to one in a field. A saved value is never shown."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from runbell.gui.backend import Backend
from runbell.gui.formatting import naturally
from runbell.gui.theme import Tone
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.controls import Button, ConfirmOrCancel, IconButton
from runbell.gui.widgets.form import FieldError, Form, Page
from runbell.gui.widgets.labels import Hint, Note
from runbell.gui.widgets.layouts import column, em
from runbell.gui.widgets.list_dialog import ListDialog
from runbell.gui.widgets.messages import confirm
from runbell.gui.widgets.notations import TRIMMED, Notation
from runbell.gui.widgets.table import Cell, RowModel
from runbell.gui.widgets.text_fields import LineField, TextField
from runbell.gui.widgets.top_level import Dialog
from runbell.model.errors import InputError, RunbellError
from runbell.model.secrets import check_secret_name, check_secret_value, reference
from runbell.model.wording import capitalised, shortened
from runbell.scheduler import Scheduler
from runbell.secret_users import secret_users
from runbell.secrets.vault import Keeping

# A line that is copied from a file or a terminal often brings its line break along.
_PASTED: Notation[str] = Notation(str, lambda text: text.removesuffix("\n").removesuffix("\r"))

F = TypeVar("F", bound=LineField[Any] | TextField[Any])
_LONGEST_LIST = 300


class _SecretPage(Page[tuple[str, str]]):
    def __init__(self) -> None:
        super().__init__()
        self.name = LineField(TRIMMED, self.tr("Such as api-token"))
        self.content = LineField(_PASTED)
        self.content.edit.setEchoMode(QLineEdit.EchoMode.Password)
        form = Form(self)
        form.add(self.tr("&Name"), self.name)
        form.add(self.tr("&Value"), self.content)
        form.add_widget("", Hint(self.tr("Once it is saved, the value is never shown again.")))
        column(self, form)

    def value(self) -> tuple[str, str]:
        with self.name.at_fault():
            check_secret_name(self.name.value())
        with self.content.at_fault():
            check_secret_value(self.content.value())
        return self.name.value(), self.content.value()


class SetSecretDialog(Dialog):
    """It gives the secret called `name` a value, or else makes a new one."""

    saved = Signal(str, str)
    """With the secret's name, and a sentence that says where it is kept."""

    def __init__(self, backend: Backend, parent: QWidget, name: str | None = None) -> None:
        super().__init__(parent, self.tr("Set secret") if name else self.tr("New secret"))
        self._backend = backend
        self._is_new = name is None
        self._page = _SecretPage()
        self._page.name.load(name or "")
        self._page.name.setEnabled(self._is_new)
        self.status = Note()
        self._buttons = ConfirmOrCancel(self, self.tr("Save"), self._on_save)
        layout = column(self, self._page, self.status, None, self._buttons)
        layout.setContentsMargins(*[em(self)] * 4)
        self.resize(em(self) * 34, em(self) * 13)
        (self._page.name if self._is_new else self._page.content).setFocus()

    def _on_save(self) -> None:
        try:
            name, value = self._page.value()
        except FieldError as error:
            error.show()
            error.field.setFocus()
            return
        self._set_saving(True)
        self.status.say(self.tr("Saving. The keyring may ask to be unlocked."), Tone.ACCENT)
        keep = partial(_keep, name=name, value=value, is_new=self._is_new)
        self._backend.call_apart(self, keep, partial(self._on_saved, name), self._on_refused)

    def _set_saving(self, is_saving: bool) -> None:
        for widget in (self._page, self._buttons.confirm):
            widget.setDisabled(is_saving)

    def _on_saved(self, name: str, place: str) -> None:
        self.saved.emit(name, self.tr('The secret "{0}" is kept {1}.').format(name, place))
        self.accept()

    def _on_refused(self, error: RunbellError) -> None:
        self._set_saving(False)
        self.status.complain(str(error))


def _keep(scheduler: Scheduler, name: str, value: str, is_new: bool) -> str:
    vault = scheduler.secrets
    if is_new and name in vault.names():
        taken = QCoreApplication.translate(
            "Secrets", 'A secret is already called "{}". Choose another name.'
        )
        raise InputError(taken.format(name))
    return vault.describe(vault.set(name, value))


def with_secrets(field: F, backend: Backend) -> F:
    field.row.addWidget(_SecretButton(field, backend), alignment=Qt.AlignmentFlag.AlignTop)
    return field


class _SecretButton(IconButton):
    def __init__(self, field: LineField[Any] | TextField[Any], backend: Backend) -> None:
        super().__init__("key-variant", self.tr("Insert a secret"))
        self._field = field
        self._backend = backend
        self.clicked.connect(self._on_clicked)

    def _on_clicked(self) -> None:
        self._backend.call(self, lambda scheduler: scheduler.secrets.names(), self._offer)

    def _offer(self, names: Iterable[str]) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        known = (action(menu, name, partial(self._insert, name)) for name in names)
        fill(menu, *known, None, action(menu, self.tr("&New secret…"), self._ask_for_new, "plus"))
        menu.popup(self.mapToGlobal(self.rect().bottomLeft()))

    def _ask_for_new(self) -> None:
        dialog = SetSecretDialog(self._backend, self.window())
        dialog.saved.connect(self._on_saved)
        dialog.open()

    def _on_saved(self, name: str, told: str) -> None:
        self._insert(name)
        self._field.note.say(told, Tone.GOOD)

    def _insert(self, name: str) -> None:
        self._field.insert(reference(name))
        self._field.setFocus()


class _Secret(NamedTuple):
    name: str
    keeping: Keeping | None
    """None if a task refers to it, but it is not set."""
    users: str


class _SecretModel(RowModel[_Secret]):
    def __init__(self, backend: Backend) -> None:
        titles = [self.tr("Name"), self.tr("Kept"), self.tr("Used by")]
        super().__init__(titles)
        self._describe = backend.secrets.describe
        self._places_kept = {
            Keeping.KEYRING: self.tr("In the keyring"),
            Keeping.FILE: self.tr("In a private file"),
            Keeping.MEMORY: self.tr("In memory"),
        }

    def key(self, row: _Secret) -> str:
        return row.name

    def cell(self, row: _Secret, column: int) -> Cell:
        if column == 0:
            return Cell(row.name)
        if column == 2:
            return Cell(row.users, aside="" if row.users else self.tr("Nothing"))
        if row.keeping is None:
            return Cell(self.tr("Not set"), "alert", Tone.BAD)
        return Cell(self._places_kept[row.keeping])

    def tip(self, row: _Secret, column: int) -> str:
        if column == 1 and row.keeping:
            return capitalised(self._describe(row.keeping))
        return super().tip(row, column)


class SecretsDialog(ListDialog[_Secret]):
    def __init__(self, backend: Backend, parent: QWidget) -> None:
        super().__init__(backend, parent, self.tr("Secrets"), _SecretModel(backend), _secrets)
        new = Button(self.tr("&New…"), "plus")
        self._set = Button(self.tr("&Set value…"), "pencil-outline")
        self._remove = Button(self.tr("&Remove"), "trash-can-outline")
        advice = self.tr(
            "A task holds only a secret's name. Write {} in an environment value, a database URL "
            "or a web request. In the editor, the key beside a field does that for you."
        )
        self._lay_out(advice.format(reference("NAME")), [new, self._set, self._remove])
        self.table.set_empty_text(self.tr("No secrets yet."))
        self.table.setColumnWidth(1, em(self) * 10)
        new.clicked.connect(lambda: self._ask_for_value(None))
        self._set.clicked.connect(self._on_set)
        self._remove.clicked.connect(self._on_remove)
        self.table.doubleClicked.connect(self._on_set)

    def _enable(self) -> None:
        chosen = self._chosen()
        self._set.setEnabled(chosen is not None)
        self._remove.setEnabled(bool(chosen and chosen.keeping))

    def _on_set(self) -> None:
        if chosen := self._chosen():
            self._ask_for_value(chosen.name)

    def _ask_for_value(self, name: str | None) -> None:
        dialog = SetSecretDialog(self._backend, self, name)
        dialog.saved.connect(self._on_done)
        dialog.open()

    def _on_remove(self) -> None:
        """A task may have begun to use it since the list was read."""
        if chosen := self._chosen():
            ask = partial(self._ask_to_remove, chosen.name)
            self._backend.call(self, _secrets, ask, self._on_refused)

    def _ask_to_remove(self, name: str, secrets: list[_Secret]) -> None:
        self._on_read(name, secrets)
        question = self.tr('Remove the secret "{}"? That cannot be undone.').format(name)
        if users := next((secret.users for secret in secrets if secret.name == name), ""):
            question += "\n\n" + self.tr("These will fail without it: {}").format(users)
        remove = partial(
            self._do,
            self.tr("Removing. The keyring may ask to be unlocked."),
            lambda scheduler: scheduler.secrets.remove(name),
            self.tr('The secret "{}" has been removed.').format(name),
        )
        confirm(self, question, self.tr("&Remove"), self.tr("Cancel"), remove)


def _secrets(scheduler: Scheduler) -> list[_Secret]:
    kept, users = scheduler.secrets.names(), secret_users(scheduler)
    return [
        _Secret(name, kept.get(name), shortened(", ".join(users.get(name, ())), _LONGEST_LIST))
        for name in sorted({*kept, *users}, key=naturally)
    ]
