"""The tray icon and its menu, which stays short however many tasks there are."""

import sys
from collections.abc import Sequence
from functools import partial
from heapq import nsmallest
from operator import attrgetter

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from runbell.gui import formatting, theme
from runbell.gui.main_window.task_actions import TaskActions
from runbell.gui.reminders import ReminderActions, Unanswered
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Can, Catalog, Entry, Group
from runbell.gui.theme import program_icon
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.labels import menu_text, quoted, short_name
from runbell.model.wording import shortened
from runbell.system.clock import Clock
from runbell.system.instance_lock import Place

IS_MAC = sys.platform == "darwin"
_NEXT_RUNS = 5
_MOST_OF_A_KIND = 3
_MOST_IN_A_SUBMENU = 15
_LONGEST_TEXT = 40
_LONGEST_ENTRY = 120


class Tray(QSystemTrayIcon):
    window_asked = Signal(object)
    """With the place to show, or None."""
    group_asked = Signal(object)
    """With the `Group` of tasks to show."""
    search_asked = Signal()
    stop_asked = Signal(object)
    """With a list of records."""
    acknowledge_asked = Signal(object)
    """With a list of records."""

    def __init__(
        self,
        catalog: Catalog,
        scheduling: Scheduling,
        clock: Clock,
        tasks: TaskActions,
        reminders: ReminderActions,
        actions: Sequence[QAction | None],
        parent: QObject | None = None,
    ) -> None:
        super().__init__(program_icon(), parent)
        self.menu = QMenu()
        self.trouble = ""
        self._catalog = catalog
        self._scheduling = scheduling
        self._clock = clock
        self._tasks = tasks
        self._reminders = reminders
        self._icon_name = "runbell"
        self._actions = actions
        self._message_place: Place | None = None
        self._fill_menu()
        self.setToolTip("Runbell")
        self.setContextMenu(self.menu)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.activated.connect(self._on_activated)
        self.messageClicked.connect(lambda: self.window_asked.emit(self._message_place))
        catalog.changed.connect(self._show_state)
        scheduling.checked.connect(self._show_state)
        if scheduling.is_known:
            self._show_state()

    def tell(self, title: str, body: str, place: Place | None = None) -> None:
        self._message_place = place
        if IS_MAC:
            # After any other time, Qt takes it out of the Notification Centre too.
            self.showMessage(title, body, self.icon(), 0)
        else:
            self.showMessage(title, body, self.icon())

    def _show_state(self) -> None:
        trouble = self.trouble = self._trouble()
        running, reminders = self._catalog.counts[Group.RUNNING], self._reminders.count
        icon = "runbell-trouble" if trouble else "runbell-reminder" if reminders else "runbell"
        if icon != self._icon_name:
            self._icon_name = icon
            self.setIcon(program_icon(icon))
        lines = (
            "Runbell",
            self._scheduling.tray_summary(),
            trouble,
            self.tr("Unanswered reminders: {0}").format(reminders) if reminders else "",
            self.tr("Running: {0}").format(running) if running else "",
        )
        tip = "\n".join(filter(None, dict.fromkeys(lines)))
        if tip != self.toolTip():
            self.setToolTip(tip)

    def _trouble(self) -> str:
        if trouble := self._scheduling.trouble():
            return trouble
        count = self._catalog.counts[Group.ATTENTION]
        if count == 1:
            return self.tr("1 task needs attention")
        return self.tr("{0} tasks need attention").format(count) if count else ""

    def _fill_menu(self) -> None:
        menu = self.menu
        menu.clear()
        submenus: list[QMenu] = list(menu.findChildren(QMenu))
        for submenu in submenus:
            submenu.deleteLater()
        fill(menu, action(menu, self.tr("&Open Runbell"), partial(self.window_asked.emit, None)))
        if (summary := self._scheduling.tray_summary()) not in ("", self.trouble):
            menu.addAction(menu_text(summary)).setEnabled(False)
        if self.trouble:
            show = partial(self.group_asked.emit, Group.ATTENTION)
            fill(menu, action(menu, self.trouble, show, "alert"))
            self._offer_acknowledging()
        menu.addSeparator()
        self._offer_reminders()
        menu.addSeparator()
        self._offer_running()
        for entry in self._catalog.held_back()[:_MOST_OF_A_KIND]:
            self._offer(entry, f"{short_name(entry.name)}: {entry.waiting_reason}", "timer-sand")
        menu.addSeparator()
        zone, now = self._clock.zone(), self._clock.now()
        for entry in (upcoming := self._catalog.upcoming(_NEXT_RUNS)):
            when = formatting.date_time(entry.next_start or now, zone, now)
            what = self.tr("Undo of {0}") if entry.is_undo_next else "{0}"
            self._offer(entry, f"{when} – {what.format(short_name(entry.name))}")
        if not upcoming:
            menu.addAction(self.tr("Nothing is due")).setEnabled(False)
        menu.addSeparator()
        self._offer_runs()
        self._tasks.times.add_to_tray(menu, upcoming)
        fill(menu, action(menu, self.tr("&New task…"), self._make_task, "plus"))
        fill(menu, None, *self._actions)

    def _offer_reminders(self) -> None:
        showing, snoozed = self._reminders.showing(), self._reminders.snoozed()
        for each in showing[:_MOST_OF_A_KIND]:
            self._offer_answers(self.menu, each, "bell-ring-outline")
        if more := len(showing[_MOST_OF_A_KIND:]):
            show = partial(self.window_asked.emit, None)
            fill(self.menu, action(self.menu, self.tr("And {0} more…").format(more), show))
        if snoozed:
            title = self.tr("Snoo&zed ({0})").format(len(snoozed))
            submenu = self.menu.addMenu(theme.icon("sleep"), title)
            for each in snoozed[:_MOST_IN_A_SUBMENU]:
                self._offer_answers(submenu, each, "sleep")

    def _offer_answers(self, menu: QMenu, unanswered: Unanswered, icon: str) -> None:
        record, reminder = unanswered
        text = shortened(" ".join(reminder.text.split()), _LONGEST_TEXT)
        name = short_name(record.name)
        title = menu_text(f"{name}: {text}" if reminder.text_beside(record.name) else text)
        answers = menu.addMenu(theme.icon(icon), title)
        answers.addAction(self._reminders.describe_wait(record, reminder)).setEnabled(False)
        done = action(answers, self.tr("&Done"), partial(self._reminders.done, [record]), "check")
        fill(answers, done, None)
        self._reminders.offer_snoozes(answers, [record])

    def _offer_running(self) -> None:
        """Those that have run the longest, which are the likeliest to need stopping."""
        if not (count := self._catalog.counts[Group.RUNNING]):
            return
        running = (
            (min(run.started or run.due for run in runs), entry.id)
            for entry in self._catalog.by_name
            if entry.record.open_runs and (runs := entry.record.running)
        )
        zone, now = self._clock.zone(), self._clock.now()
        for started, task_id in nsmallest(_MOST_OF_A_KIND, running):
            entry = self._catalog.entries[task_id]
            since = formatting.in_sentence(started.replace(second=0), zone, now)
            title = self.tr("{0}: running since {1}").format(short_name(entry.name), since)
            menu = self.menu.addMenu(theme.icon("progress-clock"), menu_text(title))
            show = partial(self.window_asked.emit, Place(entry.id, entry.record.running[0].number))
            stop = partial(self.stop_asked.emit, [entry.record])
            fill(menu, action(menu, self.tr("Sh&ow"), show))
            fill(menu, action(menu, self.tr("&Stop"), stop, "stop"))
        if count > _MOST_OF_A_KIND:
            told = self.tr("All {0} that are running…").format(count)
            fill(self.menu, action(self.menu, told, partial(self.group_asked.emit, Group.RUNNING)))

    def _offer_runs(self) -> None:
        """Those that ran last, by name, so that an entry stays where the hand expects it."""
        sound = [entry for entry in self._catalog.by_name if entry.record.task]
        if not sound:
            return
        latest = nsmallest(_MOST_IN_A_SUBMENU, sound, key=attrgetter("last_key"))
        menu = self.menu.addMenu(theme.icon("play"), self.tr("&Run now"))
        for entry in sorted(latest, key=attrgetter("name_key")):
            run = partial(self._tasks.run_tasks, [entry.record])
            fill(menu, action(menu, menu_text(short_name(entry.name)), run))
        if len(sound) > len(latest):
            find = action(menu, self.tr("Find another…"), self.search_asked.emit, "magnify")
            fill(menu, None, find)

    def _make_task(self) -> None:
        self.window_asked.emit(None)
        # An open dialog, such as an editor with unsaved work, comes forward in its place.
        if not QApplication.activeModalWidget():
            self._tasks.new.trigger()

    def _offer_acknowledging(self) -> None:
        entries = [
            entry
            for entry in self._catalog.by_name
            if Group.ATTENTION in entry.views and Can.ACKNOWLEDGE in entry.can
        ]

        def offer(menu: QMenu, text: str, *chosen: Entry) -> None:
            ask = partial(self.acknowledge_asked.emit, [entry.record for entry in chosen])
            fill(menu, action(menu, menu_text(text), ask, "bell-off-outline"))

        if len(entries) == 1:
            offer(self.menu, self.tr("Acknowledge {0}").format(quoted(entries[0].name)), *entries)
        elif entries:
            submenu = self.menu.addMenu(theme.icon("bell-off-outline"), self.tr("&Acknowledge"))
            offer(submenu, self.tr("All {0}").format(len(entries)), *entries)
            submenu.addSeparator()
            for entry in entries[:_MOST_IN_A_SUBMENU]:
                offer(submenu, short_name(entry.name), entry)

    def _offer(self, entry: Entry, text: str, icon: str | None = None) -> None:
        show = partial(self.window_asked.emit, Place(entry.id, None))
        fill(self.menu, action(self.menu, menu_text(shortened(text, _LONGEST_ENTRY)), show, icon))

    def _on_activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On a Mac, that click opens the menu.
        if reason is QSystemTrayIcon.ActivationReason.Trigger and not IS_MAC:
            self.window_asked.emit(None)
