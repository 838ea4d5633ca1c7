"""The status bar, and the list of schedulers and workers that it opens."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStatusBar, QWidget

from runbell.gui import formatting
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Catalog
from runbell.gui.theme import Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.labels import IconLabel, LineLabel, Note, short_name
from runbell.gui.widgets.layouts import across, column, em, flat_button, panel
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.gui.widgets.top_level import Dialog, resize_to_fit
from runbell.model.member import Member, Role
from runbell.model.wording import counted
from runbell.system.clock import Clock

_TOLD_FOR_MS = 12_000
_WIDTHS = (16, 7, 11)


class StatusBar(QStatusBar):
    def __init__(
        self,
        catalog: Catalog,
        scheduling: Scheduling,
        clock: Clock,
        undo: QAction,
        show_members: QAction,
    ) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.summary, self.told, self.next = LineLabel(), LineLabel(), LineLabel(tone=Tone.MUTED)
        self.held = LineLabel(tone=Tone.WARNING)
        self.undo = flat_button(undo)
        self.members = flat_button(show_members)
        self._catalog = catalog
        self._scheduling = scheduling
        self._clock = clock
        self._icon = IconLabel(1)
        self._clear_timer = single_shot(self, _TOLD_FOR_MS, lambda: self.tell("", False))
        parts = (self._icon, self.summary, self.members, None, self.told, self.undo, None)
        row = panel(across(*parts, self.held, self.next, spacing=6, margins=(8, 0)))
        row.setFixedHeight(self.undo.sizeHint().height())
        # A permanent widget, because hovering over a menu would hide any other.
        self.addPermanentWidget(row, 1)
        self.undo.hide()
        self.members.hide()
        self.summary.setText(scheduling.summary())
        scheduling.checked.connect(self._show_scheduling)
        catalog.changed.connect(self.tick)

    def tell(self, text: str, can_undo: bool) -> None:
        self.told.setText(text)
        self.undo.setVisible(can_undo)
        if text:
            self._clear_timer.start()

    def tick(self) -> None:
        text = self.tr("Nothing is due") if self._catalog.is_loaded else ""
        for entry in self._catalog.upcoming(1):
            when = formatting.ahead(entry.next_start or self._clock.now(), self._clock.now())
            run, undo = self.tr("Next: {0}, {1}"), self.tr("Next: the undo of {0}, {1}")
            text = (undo if entry.is_undo_next else run).format(short_name(entry.name), when)
        self.next.setText(text)
        self._show_held()

    def _show_held(self) -> None:
        held = self._catalog.held_back()
        self.held.setVisible(bool(held))
        if held:
            more = self.tr("And {0} more.").format(len(held) - 1) if len(held) > 1 else ""
            name = short_name(held[0].name)
            self.held.setText(f"{name}: {held[0].waiting_reason} {more}".strip())

    def _show_scheduling(self) -> None:
        scheduling, status = self._scheduling, self._scheduling.status
        self.summary.setText(scheduling.summary())
        self._icon.set_icon(*(("circle", Tone.GOOD) if status.is_on else ("alert", Tone.BAD)))
        if scheduling.has_many_hosts:
            self.members.setText(count_members(scheduling.members))
            self.members.setVisible(not status.outage)


def count_members(members: list[Member]) -> str:
    """Of those that are alive: "1 scheduler, 4 workers"."""
    alive = [member.role for member in members if member.takes_work]
    return ", ".join(counted(alive.count(role), role) for role in Role)


class _MemberModel(RowModel[Member]):
    def __init__(self, clock: Clock, parent: QObject) -> None:
        titles = [self.tr("Host"), self.tr("Role"), self.tr("Queues"), self.tr("Last heartbeat")]
        super().__init__(titles, parent)
        self._clock = clock
        self._roles = {Role.SCHEDULER: self.tr("Scheduler"), Role.WORKER: self.tr("Worker")}

    def key(self, row: Member) -> str:
        return row.name

    def cell(self, row: Member, column: int) -> Cell:
        return (
            Cell(row.host, aside=self.tr("process {0}").format(row.pid)),
            Cell(self._roles[row.role]),
            Cell(", ".join(row.queues)),
            self._heartbeat(row),
        )[column]

    def _heartbeat(self, member: Member) -> Cell:
        heard = formatting.ago(member.heard, self._clock.now()) if member.heard else ""
        if member.takes_work:
            return Cell(heard, "circle", Tone.GOOD)
        if member.is_alive:
            return Cell(heard, "alert", Tone.WARNING, self.tr("starts nothing"))
        return Cell(heard, "alert", Tone.BAD, self.tr("silent"))


class MembersDialog(Dialog):
    def __init__(self, scheduling: Scheduling, clock: Clock, parent: QWidget) -> None:
        super().__init__(parent, self.tr("Schedulers and workers"))
        self._scheduling = scheduling
        self._model = _MemberModel(clock, self)
        self.table = RowTable(self._model, self.windowTitle())
        for place, width in enumerate(_WIDTHS):
            self.table.setColumnWidth(place, em(self) * width)
        self.status = Note()
        close = Button(self.tr("Close"))
        close.clicked.connect(self.reject)
        layout = column(self, (self.table, 1), self.status, across(None, close))
        layout.setContentsMargins(*[em(self)] * 4)
        resize_to_fit(self, 50, 22)
        scheduling.checked.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        status = self._scheduling.status
        self._model.set_rows(self._scheduling.members)
        self.table.set_empty_text("" if status.outage else self.tr("None has been heard from."))
        advice = self.tr("Nothing starts until “runbell serve” runs on one of your machines.")
        self.status.warn(status.outage or ("" if status.is_on else advice))
