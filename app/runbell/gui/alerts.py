"""The list of alerts. Their URLs are secrets, and are never shown again."""

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.list_dialog import ListDialog
from runbell.gui.widgets.messages import confirm
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.table import Cell, RowModel
from runbell.gui.widgets.text_fields import LineField
from runbell.model.wording import counted
from runbell.notifications.alerts import secret_for
from runbell.scheduler import Scheduler


class _Alert(NamedTuple):
    name: str
    backlog: int


class _AlertModel(RowModel[_Alert]):
    def __init__(self) -> None:
        super().__init__([self.tr("Name"), self.tr("Yet to be sent")])

    def key(self, row: _Alert) -> str:
        return row.name

    def cell(self, row: _Alert, column: int) -> Cell:
        if column == 0:
            return Cell(row.name)
        if row.backlog:
            return Cell(counted(row.backlog, "notice"), "timer-sand", Tone.WARNING)
        return Cell("", aside=self.tr("Nothing"))


class AlertsDialog(ListDialog[_Alert]):
    def __init__(self, backend: Backend, parent: QWidget) -> None:
        super().__init__(backend, parent, self.tr("Mail and chat alerts"), _AlertModel(), _alerts)
        self.url = LineField(TRIMMED, "mailtos://user:password@example.org")
        self.url.set_name(self.tr("Apprise URL"))
        add = Button(self.tr("&Add"), "plus")
        self.url.row.addWidget(add)
        self._test = Button(self.tr("Send a &test"), "send-outline")
        self._remove = Button(self.tr("&Remove"), "trash-can-outline")
        advice = self.tr(
            "Each notification is also sent to these services. Add one by its Apprise URL, such as "
            "ntfys://topic or tgram://token/chat. The URL becomes a secret, and is not shown again."
        )
        self._lay_out(advice, [self._test, self._remove], self.url)
        self.table.set_empty_text(self.tr("No alerts yet."))
        add.clicked.connect(self._on_add)
        self.url.edit.returnPressed.connect(self._on_add)
        self._test.clicked.connect(self._on_test)
        self._remove.clicked.connect(self._on_remove)
        self.url.setFocus()

    def _enable(self) -> None:
        for button in (self._test, self._remove):
            button.setEnabled(self._chosen() is not None)

    def _on_add(self) -> None:
        self.status.say(self.tr("Adding. The keyring may ask to be unlocked."), Tone.ACCENT)
        add = partial(_add, url=self.url.value())
        self._backend.call_apart(self, add, lambda added: self._on_added(*added), self._on_refused)

    def _on_added(self, name: str, place: str) -> None:
        self.url.load("")
        self._on_done(name, self.tr('Added "{0}". Its URL is kept {1}.').format(name, place))

    def _on_test(self) -> None:
        if chosen := self._chosen():
            self._do(
                self.tr("Sending…"),
                lambda scheduler: scheduler.alerts.test(chosen.name),
                self.tr('A message has been sent to "{}".').format(chosen.name),
            )

    def _on_remove(self) -> None:
        if chosen := self._chosen():
            question = self.tr('Remove the alert "{}", and forget its URL?').format(chosen.name)
            remove = partial(
                self._do,
                self.tr("Removing…"),
                lambda scheduler: scheduler.alerts.remove(chosen.name),
                self.tr('The alert "{}" has been removed.').format(chosen.name),
            )
            confirm(self, question, self.tr("&Remove"), self.tr("Cancel"), remove)


def _alerts(scheduler: Scheduler) -> list[_Alert]:
    return [_Alert(name, scheduler.alerts.backlog(name)) for name in scheduler.alerts.names()]


def _add(scheduler: Scheduler, url: str) -> tuple[str, str]:
    """Return the alert's name, and where its URL is kept."""
    name, vault = scheduler.alerts.add(url), scheduler.secrets
    return name, vault.describe(vault.names()[secret_for(name)])
