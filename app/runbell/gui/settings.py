"""The dialog for the settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLayout, QLineEdit, QWidget

from runbell.gui.alerts import AlertsDialog
from runbell.gui.backend import Backend
from runbell.gui.formatting import read_number, read_whole_number, write_number
from runbell.gui.saved_state import Appearance
from runbell.gui.scheduling import Scheduling
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button, CheckBox, ConfirmOrCancel
from runbell.gui.widgets.labels import LineLabel, Note
from runbell.gui.widgets.layouts import down, rule
from runbell.gui.widgets.top_level import Dialog
from runbell.model.durations import describe_duration, parse_duration
from runbell.model.errors import InputError, RunbellError
from runbell.scheduler import Scheduler
from runbell.secrets.scheduler_ping import save_scheduler_ping
from runbell.system.autostart import Autostart, login_item
from runbell.system.settings import Settings, change_settings, load_settings, overriding_variable


class _Field(NamedTuple):
    label: str
    widget: QWidget
    load: Callable[[Any], object]
    value: Callable[[], object]


class SettingsDialog(Dialog):
    saved = Signal(object, bool)
    """With the appearance, and whether the file has changed."""
    connection_asked = Signal()

    def __init__(
        self, backend: Backend, scheduling: Scheduling, appearance: Appearance, parent: QWidget
    ) -> None:
        super().__init__(parent, self.tr("Settings"))
        self._loaded: dict[str, object] = {}
        self.appearance = QComboBox()
        self.appearance.addItems([self.tr("As the system"), self.tr("Light"), self.tr("Dark")])
        self.appearance.setCurrentIndex(list(Appearance).index(appearance))
        self._login_item = login_item(backend.home.folder)
        self._autostart = Autostart.OFF
        self.at_login = CheckBox(self.tr("Start Runbell in the tray"))
        self.at_login.setEnabled(False)
        self.alerts = Button(self.tr("Set up alerts…"), "email-outline")
        self.alerts.clicked.connect(lambda: AlertsDialog(backend, self).open())
        self.connection = Button(scheduling.connect_label, "server")
        self.connection.clicked.connect(self.connection_asked)
        self.fields = self._make_fields()
        self.problem = Note()
        buttons = ConfirmOrCancel(self, self.tr("Save"), self.save)
        layout = down(self._make_form(), self.problem, buttons, spacing=14, margins=(18, 16))
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self.appearance.setFocus()
        # They need no store, and must not wait for one that hangs.
        self._call = scheduling.call
        self._call(self, lambda s: load_settings(s.home.settings, {}), self._load, self._complain)
        self._call(self, lambda _: self._login_item.state(), self._load_autostart, self._complain)

    def _make_fields(self) -> dict[str, _Field]:
        notify = CheckBox(self.tr("Show on the desktop"))
        return {
            "notifications": _Field(
                self.tr("&Notifications:"), notify, notify.setChecked, notify.isChecked
            ),
            "workers": _count(self.tr("&Runs at once:"), 1000),
            "catch_up_delay": _typed(
                self.tr("&Wait before catching up:"),
                describe_duration,
                lambda text: describe_duration(parse_duration(text)),
            ),
            "history_limit": _count(self.tr("Runs &kept per task:"), 10**9),
            "run_output_mb": _megabytes(self.tr("&Output kept per run, in MB:")),
            "total_output_mb": _megabytes(self.tr("Output kept in a&ll, in MB:")),
            "kept_rows_days": _count(self.tr("Changed rows kept, in &days:"), 10**9),
            "kept_rows_mb": _megabytes(self.tr("Changed rows kept, in M&B:")),
            "ping": _address(self.tr("&Ping while scheduling:")),
        }

    def _make_form(self) -> QFormLayout:
        form = QFormLayout()
        form.setHorizontalSpacing(14)
        form.setVerticalSpacing(8)
        form.addRow(self.tr("&Appearance:"), self.appearance)
        form.addRow(self.tr("When I lo&g in:"), self.at_login)
        form.addRow(self.tr("&Mail and chat:"), self.alerts)
        form.addRow(self.tr("&Shared schedule:"), self.connection)
        self._say_if_overridden(form, "store")
        form.addRow(down(rule(), margins=(0, 6)))
        for name, field in self.fields.items():
            field.widget.setEnabled(False)
            form.addRow(field.label, field.widget)
            self._say_if_overridden(form, name)
        when = self.tr("These apply the next time Runbell, or “runbell serve”, is started.")
        form.addRow(down(LineLabel(when, Tone.MUTED), margins=(0, 4)))
        return form

    def _say_if_overridden(self, form: QFormLayout, setting: str) -> None:
        if variable := overriding_variable(setting):
            told = self.tr("Set by the variable {0}").format(variable)
            form.addRow("", LineLabel(told, Tone.MUTED))

    def _load(self, settings: Settings) -> None:
        for name, field in self.fields.items():
            field.load(getattr(settings, name))
            field.widget.setEnabled(not overriding_variable(name))
            self._loaded[name] = field.value()

    def _load_autostart(self, state: Autostart) -> None:
        self._autostart = state
        self.at_login.setChecked(state is not Autostart.OFF)
        self.at_login.setEnabled(True)
        if state is Autostart.OTHER_COPY:
            self.at_login.setText(self.tr("Start this copy of Runbell, in place of another"))

    def save(self, then: Callable[[], None] = lambda: None) -> None:
        changes = {}
        for name, loaded in self._loaded.items():
            field = self.fields[name]
            try:
                if (value := field.value()) != loaded:
                    changes[name] = value
            except InputError as error:
                self._complain(InputError(f"{field.label.replace('&', '')} {error}"))
                field.widget.setFocus()
                return
        wanted = Autostart.ON if self.at_login.isChecked() else Autostart.OFF
        if not changes and wanted is self._autostart:
            self._finish(then, has_changed=False)
            return

        def write(scheduler: Scheduler) -> None:
            if wanted is not self._autostart:
                item = self._login_item
                (item.turn_on if wanted is Autostart.ON else item.turn_off)()
            if "ping" in changes:
                save_scheduler_ping(scheduler.home, scheduler.secrets, str(changes["ping"]))
            if others := {name: value for name, value in changes.items() if name != "ping"}:
                change_settings(scheduler.home.settings, others)

        self._call(
            self, write, lambda _: self._finish(then, has_changed=bool(changes)), self._complain
        )

    def _finish(self, then: Callable[[], None], *, has_changed: bool) -> None:
        self.saved.emit(list(Appearance)[self.appearance.currentIndex()], has_changed)
        self.accept()
        then()

    def _complain(self, error: RunbellError) -> None:
        self.problem.complain(str(error))


def _typed(label: str, write: Callable[[Any], str], read: Callable[[str], object]) -> _Field:
    edit = QLineEdit()
    return _Field(label, edit, lambda value: edit.setText(write(value)), lambda: read(edit.text()))


def _count(label: str, most: int) -> _Field:
    return _typed(label, str, lambda text: read_whole_number(text, 1, most))


def _address(label: str) -> _Field:
    edit = QLineEdit()
    edit.setPlaceholderText("https://hc-ping.com/…")
    return _Field(label, edit, edit.setText, lambda: edit.text().strip())


def _megabytes(label: str) -> _Field:
    return _typed(label, write_number, lambda text: read_number(text, 0.001, 10**9))
