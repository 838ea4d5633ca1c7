"""The bar of notices: the one that matters most, and a list of them all."""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QModelIndex, QObject, Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.tasks.catalog import Can, Catalog, Entry, Revision
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import IconLabel, LineLabel, embolden, let_shrink
from runbell.gui.widgets.layouts import across, down, flat_button, rule
from runbell.gui.widgets.painting import tint
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.gui.wording import for_window
from runbell.model.message import Message, Say, Text, joined, worded
from runbell.model.notice import Notice
from runbell.model.run import RunState
from runbell.notifications.notifier import place_of
from runbell.scheduler import Scheduler
from runbell.system.clock import Clock

_MOST_KEPT = 1000
_ROWS_SHOWN = 5


class NoticeModel(RowModel[Notice]):
    def __init__(self, clock: Clock, parent: QObject | None = None) -> None:
        super().__init__([self.tr("When"), self.tr("Notice")], parent)
        self.undone: set[Notice] = set()
        """Those that offered to undo a change which has been undone since."""
        self._clock = clock

    def key(self, row: Notice) -> Notice:
        return row

    def cell(self, row: Notice, column: int) -> Cell:
        if column == 0:
            at = row.at.replace(second=0)
            return Cell(formatting.date_time(at, self._clock.zone(), self._clock.now()))
        if row in self.undone:
            return Cell(row.title, "check-circle", Tone.GOOD, self.tr("It has been undone since."))
        return Cell(row.title, *_icon_of(row), aside=_body_of(row))

    def tip(self, row: Notice, column: int) -> str:
        return f"{row.title}\n{self.cell(row, 1).aside}"


class NoticeBar(QWidget):
    """Leads with the newest trouble that still stands, so that other news cannot bury it."""

    place_asked = Signal(object)
    undo_asked = Signal(object)
    """With the place of the change."""
    acknowledge_asked = Signal(object)
    """With a list of records."""

    def __init__(self, backend: Backend, catalog: Catalog) -> None:
        super().__init__()
        self.model = NoticeModel(backend.clock, self)
        self.title, self.body = LineLabel(), LineLabel()
        self.open = action(self, self.tr("Show"), lambda: self._open(self._leading()))
        self.undo = action(self, self.tr("Undo in the database…"), self._undo, DATABASE_UNDO_ICON)
        self.acknowledge = action(
            self, self.tr("Acknowledge"), self._acknowledge, "bell-off-outline"
        )
        self.expand = action(self, self.tr("All"), self.refresh, "chevron-up")
        self.dismiss = action(self, self.tr("Dismiss"), self._dismiss, "close")
        self._backend = backend
        self._catalog = catalog
        self._led_by: Notice | None = None
        self._offers: list[Notice] = []
        """Those that offer to undo a change, as far as is known."""
        self._tone = Tone.ACCENT
        self._icon, self._when = IconLabel(), LineLabel(tone=Tone.MUTED)
        self.expand.setCheckable(True)
        let_shrink(self.body)
        embolden(self.title)
        actions = (self.undo, self.open, self.acknowledge, self.expand, self.dismiss)
        self._buttons = {each: flat_button(each) for each in actions}
        self.list = self._make_list()
        words = (self._icon, self.title, (self.body, 1), self._when)
        self.setLayout(
            down(rule(), self.list, across(*words, *self._buttons.values(), margins=(10, 5)))
        )
        self.refresh()
        catalog.notices_posted.connect(self._add)
        catalog.loaded.connect(self._read)
        catalog.revised.connect(self._on_revised)
        catalog.changed.connect(self._on_tasks_changed)

    def refresh(self) -> None:
        count = len(self.model.rows)
        if not count:
            self.hide()
            return
        notice = self._led_by = self._leading()
        cell = self.model.cell(notice, 1)
        self._tone = cell.tone or Tone.ACCENT
        self._icon.set_icon(cell.icon or "", self._tone)
        self.title.setText(notice.title)
        self.body.setText(cell.aside)
        self._when.setText(self.model.cell(notice, 0).text)
        self.expand.setText(self.tr("All {0}").format(count))
        self.dismiss.setText(self.tr("Dismiss all") if count > 1 else self.tr("Dismiss"))
        self._buttons[self.open].setVisible(notice.task_id is not None)
        self._buttons[self.undo].setVisible(notice in self._offers)
        self._buttons[self.acknowledge].setVisible(bool(self._to_acknowledge()))
        self._buttons[self.expand].setVisible(count > 1)
        self.list.setFixedHeight(self.list.rowHeight(0) * min(count, _ROWS_SHOWN))
        self.list.setVisible(self.expand.isChecked())
        # Last, or the window would first make room for a list that is not shown.
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        tint(self, self._tone)

    def _make_list(self) -> RowTable:
        table = RowTable(self.model, self.tr("Notices"))
        table.horizontalHeader().hide()
        table.setColumnWidth(0, self.fontMetrics().height() * 11)
        table.clicked.connect(self._on_row_chosen)
        table.activated.connect(self._on_row_chosen)
        return table

    def _read(self) -> None:
        # If the store has just gone away, all is read again on its return.
        self._backend.call(self, Scheduler.notices, self._on_read, lambda _: None)

    def _on_read(self, notices: list[Notice]) -> None:
        """They are shown once it is known which are settled, or those would flash up in red."""
        self._look_for_undos([each for each in notices if _offers_of_undo(each)], notices)

    def _look_for_undos(self, offers: list[Notice], to_add: list[Notice]) -> None:
        def take(undone: set[Notice]) -> None:
            self.model.undone |= undone
            self._add(to_add)

        entries = filter(None, (self._catalog.entries.get(each.task_id or 0) for each in offers))
        if names := {entry.name for entry in entries}:
            self._backend.call(self, partial(_undone, offers, names), take, lambda _: take(set()))
        else:
            take(set())

    def _add(self, notices: list[Notice]) -> None:
        told = (notice for notice in (*self.model.rows, *notices) if not notice.awaits_answer)
        known = {notice for notice in told if not self._is_acknowledged(notice)}
        newest_first = sorted(known, key=lambda notice: (notice.at, notice.id), reverse=True)
        self.model.set_rows(newest_first[:_MOST_KEPT])
        rows, undone = self.model.rows, self.model.undone
        self._offers = [each for each in rows if _offers_of_undo(each) and each not in undone]
        self.refresh()

    def _is_acknowledged(self, notice: Notice) -> bool:
        """Older good news goes too, or a recovery would be the last word on a failing task."""
        entry = self._catalog.entries.get(notice.task_id or 0)
        known = entry.record.progress.acknowledged if entry else None
        if known is None:
            return False
        is_outdated = notice.at <= known.at and not (notice.is_reminder or _offers_of_undo(notice))
        return known.covers(notice) or (is_outdated and not notice.trouble)

    def _on_revised(self, revisions: list[Revision]) -> None:
        """What is acknowledged goes, and comes again if that is taken back."""
        if any(
            old and new and old.record.progress.acknowledged != new.record.progress.acknowledged
            for old, new in revisions
        ):
            self._add([])
            self._read()
        # A later run may have hidden the undo by now, so any new result is a reason to look.
        ran = {new.id for old, new in revisions if old and new and _has_new_result(old, new)}
        if offers := [notice for notice in self._offers if notice.task_id in ran]:
            self._look_for_undos(offers, [])

    def _to_acknowledge(self) -> Entry | None:
        notice = self._leading()
        entry = self._catalog.entries.get(notice.task_id or 0)
        return entry if entry and notice.trouble and Can.ACKNOWLEDGE in entry.can else None

    def _acknowledge(self) -> None:
        if entry := self._to_acknowledge():
            self.acknowledge_asked.emit([entry.record])

    def _dismiss(self) -> None:
        newest = max(self.model.rows, key=lambda notice: notice.id)
        # A notice that could not be stored has no id, and lives only here.
        if newest.id:
            self._backend.call(self, lambda scheduler: scheduler.dismiss_notices(newest))
        self.model.set_rows([])
        self._offers = []
        self.expand.setChecked(False)
        self.refresh()

    def _leading(self) -> Notice:
        superseded = set()
        for notice in self.model.rows:
            if notice.trouble and notice.task_id not in superseded and self._stands(notice):
                return notice
            superseded.add(notice.task_id)
        return self.model.rows[0]

    def _stands(self, trouble: Notice) -> bool:
        if trouble.task_id is None:
            return True
        entry = self._catalog.entries.get(trouble.task_id)
        if entry is None or trouble in self.model.undone:
            return False
        blocks = any(run.started and run.started <= trouble.at for run in entry.record.running)
        return entry.record.needs_attention or blocks

    def _on_tasks_changed(self) -> None:
        if not self.model.rows:
            return
        notice = self._leading()
        is_offer_stale = self._buttons[self.acknowledge].isHidden() == bool(self._to_acknowledge())
        if notice != self._led_by or is_offer_stale:
            self.refresh()

    def _on_row_chosen(self, index: QModelIndex) -> None:
        self._open(self.model.rows[index.row()])

    def _undo(self) -> None:
        self.undo_asked.emit(place_of(self._leading()))

    def _open(self, notice: Notice) -> None:
        if place := place_of(notice):
            self.place_asked.emit(place)


def _has_new_result(old: Entry, new: Entry) -> bool:
    return old.record.last != new.record.last


def _undone(offers: list[Notice], names: Collection[str], scheduler: Scheduler) -> set[Notice]:
    """Those whose changes have been undone, by the history of the tasks with these names."""
    undone = {
        f"{run.task_id}-{run.number if run.undone_by else run.undoes}"
        for name in names
        for run in scheduler.runs(name)
        if run.undone_by or (run.undoes and run.state is RunState.SUCCEEDED)
    }
    return {n for n in offers if any(offer.args["run"] in undone for offer in _offers_of_undo(n))}


def _offers_of_undo(notice: Notice) -> list[Message]:
    return _said(notice.text, Say.OFFER_UNDO, Say.STILL_TO_UNDO)


def _said(text: Text, *sayings: Say) -> list[Message]:
    codes = [each.name for each in sayings]
    return [p for p in joined(text) if isinstance(p, Message) and p.code.upper() in codes]


def _body_of(notice: Notice) -> str:
    """The bar has a button in the place of the command for an undo. A reminder stays as it is."""
    offers = _offers_of_undo(notice)
    pieces = tuple(piece for piece in joined(notice.text) if piece not in offers)
    return notice.body if notice.is_reminder else for_window(worded(pieces))


def _icon_of(notice: Notice) -> tuple[str, Tone]:
    if _said(notice.heading, Say.TASK_RUNNING_LONG, Say.TASK_WROTE_LITTLE):
        return "alert-outline", Tone.WARNING
    return ("alert", Tone.BAD) if notice.trouble else ("bell-outline", Tone.ACCENT)
