"""The bar of reminders. It is apart from the notices, so that none can hide or dismiss one."""

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QHeaderView, QMenu, QToolButton, QWidget

from runbell.gui.reminders import ReminderActions, Unanswered
from runbell.gui.theme import Tone
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import IconLabel, LineLabel, embolden, let_shrink
from runbell.gui.widgets.layouts import across, down, em, flat_button, order_tab_stops, rule
from runbell.gui.widgets.painting import tint
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.model.record import TaskRecord
from runbell.model.reminder import Reminder
from runbell.system.instance_lock import Place

_ROWS_SHOWN = 5
_ICON = "bell-ring-outline"


class ReminderModel(RowModel[Unanswered]):
    def __init__(self, reminders: ReminderActions, parent: QWidget) -> None:
        super().__init__([self.tr("Reminder"), self.tr("When")], parent)
        self._reminders = reminders

    def key(self, row: Unanswered) -> int:
        return row[0].id

    def cell(self, row: Unanswered, column: int) -> Cell:
        record, reminder = row
        if column == 1:
            return Cell("", aside=self._reminders.describe_wait(record, reminder))
        return Cell(record.name, _ICON, Tone.ACCENT, _on_one_line(record, reminder))

    def tip(self, row: Unanswered, column: int) -> str:
        return f"{row[0].name}\n{row[1].text_beside(row[0].name)}".rstrip()


class ReminderBar(QWidget):
    """It stays on one reminder until that is answered, so no new one takes a click meant for it."""

    place_asked = Signal(object)

    def __init__(self, reminders: ReminderActions) -> None:
        super().__init__()
        self.setAccessibleName(self.tr("Reminders"))
        self.model = ReminderModel(reminders, self)
        self.title, self.body, self.wait = LineLabel(), LineLabel(), LineLabel(tone=Tone.MUTED)
        self.expand = action(self, self.tr("All"), self.refresh, "chevron-up")
        self.expand.setCheckable(True)
        self.snoozes = QMenu(self)
        self.snoozes.aboutToShow.connect(self._offer_snoozes)
        self._reminders = reminders
        self._chosen: int | None = None
        self.list = self._make_list()
        self._expand = flat_button(self.expand)
        self._all_done = flat_button(action(self, self.tr("All done"), self._end_all, "check-all"))
        self.snooze = action(self, self.tr("Snooze"), self._open_snoozes, "sleep", "Ctrl+J")
        ending = action(self, self.tr("Done"), self._end, "check", "Ctrl+Shift+J")
        self.addActions([self.snooze, ending])
        self._snooze, done = flat_button(self.snooze), flat_button(ending)
        self._snooze.setMenu(self.snoozes)
        self._snooze.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        icon = IconLabel()
        icon.set_icon(_ICON, Tone.ACCENT)
        embolden(self.title)
        self.title.setMaximumWidth(em(self) * 16)
        let_shrink(self.body)
        words = (icon, self.title, (self.body, 1), self.wait)
        row = across(*words, self._all_done, self._expand, self._snooze, done, margins=(10, 5))
        self.setLayout(down(rule(), self.list, row))
        order_tab_stops(self)
        self.refresh()
        reminders.changed.connect(self.refresh)

    def refresh(self) -> None:
        rows = self._reminders.showing()
        self.model.set_rows(rows)
        if len(rows) < 2:
            self.expand.setChecked(False)
        if not rows:
            self._chosen = None
            self.hide()
            return
        self.expand.setText(self.tr("All {0}").format(f"{len(rows):,}"))
        self._expand.setVisible(len(rows) > 1)
        self._all_done.setVisible(self.expand.isChecked())
        self.list.setFixedHeight(self.list.rowHeight(0) * min(len(rows), _ROWS_SHOWN))
        self.list.setVisible(self.expand.isChecked())
        self._choose(place := self.model.place(self._chosen) or 0)
        if self.list.currentIndex().row() != place:
            self.list.selectRow(place)
        # Last, or the window would first make room for a list that is not shown.
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        tint(self, Tone.ACCENT)

    def _make_list(self) -> RowTable:
        table = RowTable(self.model, self.tr("Reminders"))
        header = table.horizontalHeader()
        header.hide()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setColumnWidth(1, em(self) * 18)
        table.selectionModel().currentRowChanged.connect(self._on_row_chosen)
        table.activated.connect(self._open)
        return table

    def _choose(self, place: int) -> None:
        record, reminder = self.model.rows[place]
        self._chosen = record.id
        self.title.setText(record.name)
        self.body.setText(_on_one_line(record, reminder))
        self.wait.setText(self._reminders.describe_wait(record, reminder))

    def _on_row_chosen(self, index: QModelIndex) -> None:
        if index.isValid():
            self._choose(index.row())

    def _leading(self) -> Unanswered:
        return self.model.rows[self.model.place(self._chosen) or 0]

    def _open_snoozes(self) -> None:
        self._snooze.showMenu()

    def _offer_snoozes(self) -> None:
        self.snoozes.clear()
        self._reminders.offer_snoozes(self.snoozes, [self._leading()[0]])

    def _end(self) -> None:
        self._reminders.done([self._leading()[0]])

    def _end_all(self) -> None:
        self._reminders.done([record for record, _ in self.model.rows])

    def _open(self, index: QModelIndex) -> None:
        record, reminder = self.model.rows[index.row()]
        self.place_asked.emit(Place(record.id, reminder.run_number))


def _on_one_line(record: TaskRecord, reminder: Reminder) -> str:
    return " · ".join(reminder.text_beside(record.name).splitlines())
