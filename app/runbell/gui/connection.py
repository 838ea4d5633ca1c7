"""The dialog that chooses between the local schedule and a shared one."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from runbell.connecting import Found, Login, setting_for, try_store
from runbell.gui.backend import Backend
from runbell.gui.lookup import CancellableLookup
from runbell.gui.main_window.status_bar import count_members
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button, ConfirmOrCancel
from runbell.gui.widgets.form import Form, Page
from runbell.gui.widgets.labels import Hint, Note
from runbell.gui.widgets.layouts import across, column, em
from runbell.gui.widgets.notations import TEXT, TRIMMED
from runbell.gui.widgets.text_fields import LineField
from runbell.gui.widgets.top_level import Dialog, resize_to_fit
from runbell.model.errors import RunbellError
from runbell.model.wording import counted
from runbell.system.home import Home
from runbell.system.settings import overriding_variable


class _LoginPage(Page[Login]):
    def __init__(self) -> None:
        super().__init__()
        self.url = LineField(TRIMMED, "rediss://redis.example.com:6379/0")
        self.password = LineField(TEXT, self.tr("Kept as a secret, never in the settings"))
        self.password.edit.setEchoMode(QLineEdit.EchoMode.Password)
        form = Form(self)
        form.add(self.tr("Redis &URL"), self.url)
        form.add(self.tr("&Password"), self.password)
        column(self, form)

    def load(self, value: Login) -> None:
        self.url.load(value.url)
        self.password.load(value.password)

    def value(self) -> Login:
        return Login.read(self.url.value(), self.password.value())


class ConnectionDialog(Dialog):
    """`store` is the setting as it stands. The dialog changes nothing but the vault."""

    chosen = Signal(str)
    """With the new setting, which is empty for the local store."""
    export_asked = Signal()

    def __init__(
        self, backend: Backend, home: Home, store: str, parent: QWidget | None = None
    ) -> None:
        super().__init__(parent, self.tr("Shared schedule"))
        self._home = home
        self.login = _LoginPage()
        self.login.load(Login.read(store))
        self.test_button = Button(self.tr("&Test connection"))
        self.leave_button = Button(self.tr("Use the &local schedule"))
        self.buttons = ConfirmOrCancel(self, self.tr("Connect"), self._on_connect)
        self.caution = Note()
        self._export = Button(self.tr("E&xport them…"), "export")
        self._lay_out()
        self.leave_button.setVisible(bool(store))
        self._trying = CancellableLookup(backend, self)
        self._connecting = CancellableLookup(backend, self)
        self._connect()
        self.login.url.setFocus()
        if variable := overriding_variable("store"):
            self._lock(variable)

    def tell_of_local_tasks(self, count: int, *, has_undos: bool) -> None:
        told = self.tr(
            "This computer has {0} of its own. While you are connected they are kept, but this "
            "window starts none of them. To share them, export them now and import that file "
            "once you are connected."
        )
        if has_undos:
            told += " " + self.tr(
                "A change for a while is in force. Its undo is not exported, and will not run "
                "while you are connected, so undo it first."
            )
        self.caution.warn(told.format(counted(count, "task")))
        self._export.show()

    def complain(self, error: RunbellError) -> None:
        self.login.url.note.complain(str(error))

    def _lay_out(self) -> None:
        advice = self.tr(
            "On a schedule in Redis this window only views and edits. “runbell serve” and "
            "“runbell worker” run the jobs, as would either one that you start on this computer."
        )
        buttons = across(self.test_button, self.leave_button, None, self.buttons)
        parts = (Hint(advice), self.login, self.caution, across(self._export, None))
        layout = column(self, *parts, None, buttons, spacing=em(self) * 2 // 3)
        layout.setContentsMargins(*[em(self)] * 4)
        self._export.hide()
        resize_to_fit(self, 40, 21)

    def _connect(self) -> None:
        self.test_button.clicked.connect(lambda: self._begin(self._trying, try_store))
        self.leave_button.clicked.connect(lambda: self._choose(""))
        self._export.clicked.connect(self.export_asked)
        self._trying.answered.connect(self._on_found)
        self._connecting.answered.connect(self._choose)
        self.login.changed.connect(self.login.url.note.clear)
        for lookup in (self._trying, self._connecting):
            lookup.failed.connect(self.complain)
            self.login.changed.connect(lookup.drop)

    def _lock(self, variable: str) -> None:
        told = self.tr("The variable {0} sets the store. To choose one here, start without it.")
        self.caution.warn(told.format(variable))
        for control in (self.login.url.edit, self.login.password, self.leave_button):
            control.setEnabled(False)
        self.buttons.confirm.setEnabled(False)

    def _on_connect(self) -> None:
        def tried_setting(login: Login, home: Home) -> str:
            try_store(login, home)
            return setting_for(login, home)

        self._begin(self._connecting, tried_setting)

    def _begin(self, lookup: CancellableLookup, work: Callable[[Login, Home], object]) -> None:
        login, home = self.login.value(), self._home
        if login.url != self.login.url.value():
            self.login.load(login)
        self.login.url.note.say(self.tr("Connecting…"), Tone.ACCENT)
        lookup.start(lambda *_: work(login, home))

    def _on_found(self, found: Found) -> None:
        told = self.tr("It answers, and has {0}, {1}.")
        told = told.format(counted(found.tasks, "task"), count_members(found.members))
        self.login.url.note.say(told, Tone.GOOD)

    def _choose(self, store: str) -> None:
        self.accept()
        self.chosen.emit(store)
