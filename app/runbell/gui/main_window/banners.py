"""The bars below the tasks: an outage, a doubt about the date, and start at login."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QWidget

from runbell.gui.backend import Backend
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Catalog, Group, Revision
from runbell.gui.theme import Tone
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import IconLabel, LineLabel, PlainLabel, embolden, let_shrink
from runbell.gui.widgets.layouts import across, down, flat_button, rule
from runbell.gui.widgets.painting import tint
from runbell.model.downtime import Gap
from runbell.planning.clocks import awaits_date
from runbell.scheduler import Scheduler
from runbell.system.autostart import Autostart, login_item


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
