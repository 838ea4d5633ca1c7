"""The main window: menus and bars around the browser, or a welcome while there are no tasks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QActionGroup,
    QCloseEvent,
    QHideEvent,
    QKeySequence,
    QPalette,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QHeaderView,
    QLabel,
    QMainWindow,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QToolBar,
    QToolButton,
    QWidget,
)

from runbell.gui.backend import Backend
from runbell.gui.main_window.banners import DateBanner, LoginOffer, OutageBanner, WithBars
from runbell.gui.main_window.browser import Browser, Page
from runbell.gui.main_window.help_actions import HelpActions
from runbell.gui.main_window.notice_bar import NoticeBar
from runbell.gui.main_window.reminder_bar import ReminderBar
from runbell.gui.main_window.status_bar import MembersDialog, StatusBar
from runbell.gui.main_window.task_actions import TaskActions
from runbell.gui.reminders import ReminderActions
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Catalog
from runbell.gui.tasks.columns import SortMenu
from runbell.gui.tasks.commands import Commands
from runbell.gui.theme import Tone, program_icon
from runbell.gui.timers import repeating
from runbell.gui.transfer.actions import TransferActions
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.drops import FileDrops
from runbell.gui.widgets.focus_ring import FocusRing
from runbell.gui.widgets.labels import IconLabel, LineLabel, PlainLabel, embolden
from runbell.gui.widgets.layouts import FlatToolBar, across, down, flat_button, panel

_TICK_MS = 1000
_FIRST_SIZE = QSize(1180, 740)
_SaveAndRestore = tuple[Callable[[], QByteArray], Callable[[QByteArray], bool]]
_CENTRE = Qt.AlignmentFlag.AlignCenter
_CARDS_IN_A_ROW = 4


class MainWindow(QMainWindow):
    closed = Signal()
    quit_asked = Signal()
    settings_asked = Signal()
    connection_asked = Signal()

    def __init__(
        self, backend: Backend, catalog: Catalog, scheduling: Scheduling, commands: Commands
    ) -> None:
        super().__init__()
        self.setWindowTitle("Runbell")
        self._backend = backend
        self._clock = backend.clock
        self._scheduling = scheduling
        self._today = self._clock.today()
        self._ticker = repeating(self, _TICK_MS, self._tick)
        self._catalog = catalog
        self._commands = commands
        self.reminders = ReminderActions(backend, catalog, commands, self)
        self.browser = Browser(backend, catalog, scheduling)
        self.transfers = TransferActions(backend, scheduling, commands, self.browser)
        self.tasks = TaskActions(
            backend, catalog, commands, self.browser, self.transfers.import_tasks
        )
        self.welcome = Welcome(self.tasks.new, self.transfers.import_tasks, self.tasks.templates)
        self.notices = NoticeBar(backend, catalog)
        self.reminder_bar = ReminderBar(self.reminders)
        self.help = HelpActions(self, catalog, scheduling, backend.home.folder)
        self._make_actions()
        self.outage_banner = OutageBanner(scheduling, self.connection)
        self.date_banner = DateBanner(backend, catalog)
        self.status = StatusBar(catalog, scheduling, backend.clock, self.tasks.undo, self.members)
        self._make_menus()
        self._lay_out()
        self.notices.place_asked.connect(self.browser.reveal)
        self.reminder_bar.place_asked.connect(self.browser.reveal)
        self.notices.undo_asked.connect(self.tasks.changes.offer_undo)
        self.notices.acknowledge_asked.connect(commands.acknowledge)
        FileDrops(self).dropped.connect(self.transfers.open_import)
        commands.told.connect(self.status.tell)
        catalog.changed.connect(self._choose_page)

    def layout_state(self) -> dict[str, bytes]:
        return {name: bytes(save().data()) for name, (save, _) in self._saved_parts().items()}

    def restore_layout(self, state: Mapping[str, bytes]) -> None:
        for name, (_, restore) in self._saved_parts().items():
            if name in state:
                restore(QByteArray(state[name]))

    def closeEvent(self, event: QCloseEvent) -> None:
        super().closeEvent(event)
        self.closed.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self.browser.visits)
        self._follow_visibility()

    def hideEvent(self, event: QHideEvent) -> None:
        self._follow_visibility()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() is QEvent.Type.WindowStateChange:
            self._follow_visibility()

    def _follow_visibility(self) -> None:
        """While it is hidden, nothing ticks."""
        is_shown = self.isVisible() and not self.isMinimized()
        self._scheduling.set_window_shown(is_shown)
        if is_shown:
            self._ticker.start()
            self._tick()
        else:
            self._ticker.stop()

    def _saved_parts(self) -> dict[str, _SaveAndRestore]:
        browser = self.browser
        parts: dict[str, QHeaderView | QSplitter] = {
            "columns": browser.table.horizontalHeader(),
            "sidebar": browser.beside,
            "details": browser.stacked,
            "output": browser.detail.runs.splitter,
        }
        saved: dict[str, _SaveAndRestore] = {
            name: (part.saveState, part.restoreState) for name, part in parts.items()
        }
        saved["chosen columns"] = browser.table.save_choice, browser.table.restore_choice
        return {"window": (self.saveGeometry, self.restoreGeometry), **saved}

    def _make_actions(self) -> None:
        make, browser, keys = partial(action, self), self.browser, QKeySequence.StandardKey
        to_list, to_timeline, to_runs = (partial(browser.show_page, page) for page in Page)
        self.as_list = make(self.tr("&List"), to_list, "view-list-outline", "Ctrl+1")
        self.as_timeline = make(self.tr("&Timeline"), to_timeline, "chart-gantt", "Ctrl+2")
        self.as_runs = make(self.tr("&Runs"), to_runs, "history", "Ctrl+3")
        modes = self._modes = QActionGroup(self)
        for mode in (self.as_list, self.as_timeline, self.as_runs):
            modes.addAction(mode).setCheckable(True)
        browser.page_changed.connect(lambda page: modes.actions()[page].setChecked(True))
        self.as_list.setChecked(True)
        self.group_steps = QAction(self.tr("Grou&p the steps of pipelines"), self)
        self.group_steps.setCheckable(True)
        self.group_steps.setChecked(True)
        self.group_steps.toggled.connect(browser.group_steps)
        find_task, find_output = browser.search.begin, browser.detail.find_in_output
        self.find_task = make(self.tr("&Search tasks"), find_task, "magnify", keys.Find)
        self.find_output = make(self.tr("Find in &output"), find_output, keys="Ctrl+Shift+F")
        open_settings = self.settings_asked.emit
        self.settings = make(self.tr("&Settings…"), open_settings, "cog-outline", "Ctrl+,")
        self.secrets = make(self.tr("S&ecrets…"), self._open_secrets, "key-variant")
        self.calendars = make(
            self.tr("C&alendars…"), self._open_calendars, "calendar-month-outline"
        )
        self.removed = make(self.tr("&Removed tasks…"), self._open_removed, "delete-restore")
        self.show_log = make(self.tr("Runs or lo&g"), browser.detail.turn_tab, keys="Ctrl+L")
        self.leave = make(self.tr("&Close window"), self.close, keys="Ctrl+W")
        self.quit = make(self.tr("&Quit"), self.quit_asked.emit, keys="Ctrl+Q")
        self.connection = make(self.tr("Connection…"), self.connection_asked.emit, "cog-outline")
        self.members = make(self.tr("Sc&hedulers and workers…"), self._open_members, "server")
        self.members.setVisible(self._scheduling.has_many_hosts)

    def _make_menus(self) -> None:
        bar, tasks = self.menuBar(), self.tasks
        file = bar.addMenu(self.tr("&File"))
        file.addAction(tasks.new)
        fill(file.addMenu(self.tr("New from a &template")), *tasks.templates)
        fill(file, None, *self.transfers.entries, None, self.removed)
        fill(file, None, self.calendars, self.secrets, self.settings, None, self.leave, self.quit)
        finding = (self.help.find, self.find_task, self.find_output)
        of_tag = (tasks.tags.rename, tasks.tags.remove)
        fill(bar.addMenu(self.tr("&Edit")), tasks.undo, tasks.redo, None, *of_tag, None, *finding)
        every_task = (tasks.pause_all, tasks.resume_all)
        fill(
            bar.addMenu(self.tr("&Task")),
            *tasks.on_selection,
            None,
            tasks.times.backfill,
            *every_task,
        )
        fill(
            bar.addMenu(self.tr("&View")),
            self.browser.go_to_today,
            None,
            *self._modes.actions(),
            None,
            self.show_log,
            self.browser.detail.runs.compare,
            None,
            self.browser.detail.runs.in_window,
            self.browser.detail.runs.output.save,
            self.browser.detail.runs.output.wrap,
            None,
            tasks.columns.menuAction(),
            SortMenu(self.browser.table).menuAction(),
            self.group_steps,
            self.members,
        )
        fill(bar.addMenu(self.tr("&Help")), *self.help.entries)

    def _make_tool_bar(self) -> QToolBar:
        bar, tasks, line = FlatToolBar(self.tr("Tools")), self.tasks, self.fontMetrics().height()
        bar.setIconSize(QSize(line + 5, line + 5))
        fill(bar, tasks.new, None, tasks.run, tasks.stop, tasks.pause, tasks.resume)
        fill(bar, None, tasks.edit, tasks.remove)
        if isinstance(new := bar.widgetForAction(tasks.new), QToolButton):
            new.setMenu(templates := QMenu(self.tr("New from a template"), new))
            new.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
            fill(templates, *tasks.templates)
        self.browser.search.setMaximumWidth(line * 16)
        modes = across(*map(flat_button, self._modes.actions()), spacing=0)
        bar.addWidget(panel(across(None, modes, (self.browser.search, 4), margins=(6, 4))))
        return bar

    def _lay_out(self) -> None:
        self._tools = self._make_tool_bar()
        self.addToolBar(self._tools)
        self._pages = QStackedWidget()
        for page in (self.browser, self.welcome):
            self._pages.addWidget(page)
        offer = LoginOffer(self._backend, self._catalog, self._scheduling)
        bars = (self.outage_banner, self.date_banner, offer, self.notices, self.reminder_bar)
        self.setCentralWidget(WithBars(self._pages, self.browser.stacked, *bars))
        self.setStatusBar(self.status)
        self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() * 0.95))
        self._order_tabs()
        FocusRing(self)
        self.browser.setFocus()

    def _order_tabs(self) -> None:
        browser, runs = self.browser, self.browser.detail.runs
        in_force, result, log = browser.detail.in_force, runs.result, browser.detail.log
        order = (
            *(browser.search, browser.sidebar, *browser.tables, *browser.run_list.tab_stops),
            *(browser.today.past, browser.today.ahead, *browser.detail.summary.tab_stops),
            *(in_force.undo, in_force.leave),
            *browser.detail.pipeline.tab_stops,
            *(runs.table, result.pages, result.rows.chooser, result.undo, result.rows.table),
            result.values,
            *(runs.failed_line.button, runs.output.text, runs.output.search, runs.output.more),
            *(log.table, log.versions, log.revert, log.version),
        )
        for first, second in pairwise(order):
            QWidget.setTabOrder(first, second)

    def _choose_page(self) -> None:
        page = self.browser if self._catalog.entries else self.welcome
        if page is not self._pages.currentWidget():
            self._pages.setCurrentWidget(page)
            self._tools.setVisible(page is self.browser)
            page.setFocus()

    def _tick(self) -> None:
        self.browser.tick()
        self.status.tick()
        # At midnight, "Tomorrow" becomes "Today".
        if (today := self._clock.today()) != self._today:
            self._today = today
            self.browser.detail.refresh()
            self.notices.refresh()
            self.reminder_bar.refresh()
            self.update()

    def _open_secrets(self) -> None:
        from runbell.gui.secrets import SecretsDialog

        SecretsDialog(self._backend, self).open()

    def _open_removed(self) -> None:
        from runbell.gui.tasks.removed_dialog import RemovedDialog

        dialog = RemovedDialog(self._backend, self._catalog, self._commands, self)
        dialog.restored.connect(self.browser.reveal_named)
        dialog.open()

    def _open_calendars(self) -> None:
        from runbell.gui.calendars.list_dialog import CalendarsDialog

        CalendarsDialog(self._backend, self).open()

    def _open_members(self) -> None:
        MembersDialog(self._scheduling, self._clock, self).open()


class Welcome(QWidget):
    def __init__(self, new: QAction, import_tasks: QAction, templates: Sequence[QAction]) -> None:
        super().__init__()
        self.new, self.import_tasks = _button(new), _button(import_tasks)
        self.templates = [self._card(template) for template in templates]
        self.new.setDefault(True)
        self.setFocusProxy(self.new)
        # Or, even while it is hidden, it would keep the window from being any shorter.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        logo = QLabel()
        logo.setAlignment(_CENTRE)
        logo.setPixmap(program_icon().pixmap(QSize(72, 72), self.devicePixelRatioF()))
        title = LineLabel(self.tr("Nothing is scheduled yet"))
        embolden(title, 1.7)
        promise = self.tr("Runbell starts your tasks on time, and tells you when one does not run.")
        lines = (title, LineLabel(promise, Tone.MUTED))
        offer = LineLabel(self.tr("Or start from a template"), Tone.MUTED)
        for line in (*lines, offer):
            line.setAlignment(_CENTRE)
        top = down(logo, *lines, spacing=10)
        buttons = across(None, self.new, self.import_tasks, None)
        rows = (
            across(None, *self.templates[first : first + _CARDS_IN_A_ROW], None, spacing=12)
            for first in range(0, len(self.templates), _CARDS_IN_A_ROW)
        )
        cards = down(offer, *rows, spacing=12)
        self.setLayout(down(None, top, buttons, cards, None, spacing=28, margins=(16, 16)))

    def _card(self, template: QAction) -> QPushButton:
        card = QPushButton()
        card.setAutoDefault(True)
        card.setAccessibleName(template.iconText())
        card.setAccessibleDescription(template.whatsThis())
        card.clicked.connect(template.trigger)
        title, description = PlainLabel(template.iconText()), PlainLabel(template.whatsThis())
        embolden(title)
        picture = IconLabel(1.7)
        picture.set_icon(template.data(), Tone.ACCENT)
        heading = across(picture, (title, 1))
        card.setLayout(down(heading, description, None, spacing=6, margins=(14, 12)))
        line = self.fontMetrics().height()
        card.setFixedSize(line * 14, line * 8)
        return card


def _button(action: QAction) -> QPushButton:
    button = QPushButton(action.icon(), action.text().replace("&", ""))
    button.setAutoDefault(True)
    button.setMinimumSize(button.sizeHint() + QSize(28, 10))
    button.clicked.connect(action.trigger)
    return button
