"""The bars below the tasks: an outage, a doubt about the date, notices, and start at login."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QEvent, QModelIndex, QObject, Signal
from PySide6.QtGui import QAction, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Can, Catalog, Entry, Group, Revision
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import IconLabel, LineLabel, PlainLabel, embolden, let_shrink
from runbell.gui.widgets.layouts import across, down, flat_button, rule
from runbell.gui.widgets.painting import tint
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.gui.wording import for_window
from runbell.model.downtime import Gap
from runbell.model.message import Message, Say, Text, joined, worded
from runbell.model.notice import Notice
from runbell.model.run import RunState
from runbell.notifications.notifier import place_of
from runbell.planning.clocks import awaits_date
from runbell.scheduler import Scheduler
from runbell.system.autostart import Autostart, login_item
from runbell.system.clock import Clock

_MOST_KEPT = 1000
_ROWS_SHOWN = 5


class WithBars(QWidget):
    """The pages, with the bars below them, so that no row moves when a bar comes or goes.

    The room comes from the foot of the last pane of `panes`, which would otherwise share it out.
    """

    def __init__(self, pages: QWidget, panes: QSplitter, *bars: QWidget) -> None:
        super().__init__()
        self._panes = panes
        self._height = 0
        """Its own, when the panes were last resized."""
        # The bars are adopted first. If nothing that takes Tab lies before the pages, Qt thinks
        # the tab order is right as it is, though their focus proxy then skips the sidebar.
        self.setLayout(layout := down(*bars, rule()))
        layout.insertWidget(0, pages, 1)
        panes.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent):
            *upper, last = self._panes.sizes()
            if last and self.height() == self._height:
                growth = event.size().height() - event.oldSize().height()
                self._panes.setSizes([*upper, max(last + growth, 1)])
            self._height = self.height()
        return False


class _Banner(QWidget):
    """A title and its cause on a tinted ground, with the button that deals with it."""

    def __init__(self, icon: str, tone: Tone, title: str, button: QWidget, aside: str = "") -> None:
        super().__init__()
        self.cause = PlainLabel()
        self._tone = tone
        picture, heading = IconLabel(1.6), LineLabel(title)
        picture.set_icon(icon, tone)
        embolden(heading)
        words = down(across(heading, LineLabel(aside, Tone.MUTED), None), self.cause, spacing=2)
        row = across(picture, (words, 1), button, spacing=10, margins=(10, 7))
        self.setLayout(down(rule(), row))
        self.hide()

    def show_cause(self, cause: str | None) -> None:
        self.cause.setText(cause or "")
        self.setVisible(cause is not None)

    def paintEvent(self, event: QPaintEvent) -> None:
        tint(self, self._tone)


class OutageBanner(_Banner):
    """The shared store cannot be read."""

    def __init__(self, scheduling: Scheduling, connection: QAction) -> None:
        title = self.tr("The shared schedule is out of reach")
        aside = self.tr("What you see may be out of date. Runbell keeps trying.")
        super().__init__("lan-disconnect", Tone.BAD, title, flat_button(connection), aside)
        self._scheduling = scheduling
        scheduling.changed.connect(self._on_status_changed)

    def _on_status_changed(self) -> None:
        self.show_cause(self._scheduling.status.outage)


class DateBanner(_Banner):
    """Asks whether the date is right, for as long as runs wait for the answer."""

    def __init__(self, backend: Backend, catalog: Catalog) -> None:
        title = self.tr("Is the date right?")
        confirm = QPushButton(self.tr("The date is right"))
        super().__init__("calendar-alert", Tone.WARNING, title, confirm)
        self._backend = backend
        self._catalog = catalog
        self._waiting = set[int]()
        """The tasks that wait for the answer. The store is asked only for the cause."""
        confirm.clicked.connect(lambda: backend.call(self, Scheduler.confirm_date))
        catalog.loaded.connect(self._on_loaded)
        catalog.revised.connect(self._on_revised)

    def _on_loaded(self) -> None:
        entries = self._catalog.in_group(Group.WAITING) + self._catalog.in_group(Group.PAUSED)
        self._waiting = {entry.id for entry in entries if awaits_date(entry.record)}
        self._read_cause()

    def _on_revised(self, revisions: list[Revision]) -> None:
        before = self._waiting
        self._waiting = before - {old.id for old, _ in revisions if old}
        self._waiting |= {new.id for _, new in revisions if new and awaits_date(new.record)}
        if self._waiting != before:
            self._read_cause()

    def _read_cause(self) -> None:
        # If the store has just gone away, all is read again on its return.
        self._backend.call(self, Scheduler.unconfirmed_date, self._show, lambda _: None)

    def _show(self, gap: Gap | None) -> None:
        advice = self.tr("Nothing catches up until you confirm it, or put the clock right.")
        zone = self._backend.clock.zone()
        self.show_cause(f"{gap.describe(zone)} {advice}" if gap and self._waiting else None)


class LoginOffer(QWidget):
    """Comes with the first task, since a scheduler that is not running helps nobody."""

    def __init__(self, backend: Backend, catalog: Catalog, scheduling: Scheduling) -> None:
        super().__init__()
        self._backend = backend
        self._catalog = catalog
        self._item = login_item(backend.home.folder)
        self._was_empty = False
        icon, question = IconLabel(), LineLabel(self.tr("Start Runbell when you log in?"))
        icon.set_icon("login", Tone.ACCENT)
        embolden(question)
        reason = LineLabel(self.tr("Tasks start only while it is running."))
        let_shrink(reason)
        yes = flat_button(action(self, self.tr("Start at login"), self._accept, "check"))
        no = flat_button(action(self, self.tr("No thanks"), self.hide, "close"))
        self.setLayout(down(rule(), across(icon, question, (reason, 1), yes, no, margins=(10, 5))))
        self.hide()
        if scheduling.runs_tasks_here:
            catalog.changed.connect(self._on_tasks_changed)

    def event(self, event: QEvent) -> bool:
        # It may have been taken up meanwhile, in the settings or a terminal.
        if event.type() is QEvent.Type.WindowActivate and not self.isHidden():
            self._when(Autostart.ON, self.hide)
        return super().event(event)

    def _on_tasks_changed(self) -> None:
        is_empty = not self._catalog.entries
        if self._was_empty and not is_empty:
            self._when(Autostart.OFF, self.show)
        self._was_empty = is_empty

    def _when(self, state: Autostart, then: Callable[[], None]) -> None:
        self._backend.call(
            self,
            lambda _: self._item.state(),
            lambda found: then() if found is state else None,
            lambda _: self.hide(),
        )

    def _accept(self) -> None:
        self._backend.call(self, lambda _: self._item.turn_on(), lambda _: self.hide())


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
