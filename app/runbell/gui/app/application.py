"""Put the window, the tray and the scheduler together."""

from functools import partial
from importlib import import_module

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from runbell.engine.qt import WindowGuard
from runbell.gui import theme
from runbell.gui.app.preloading import preload_dialogs
from runbell.gui.app.quitting import Quitter
from runbell.gui.app.tray_icon import Tray
from runbell.gui.app.visibility import Visibility
from runbell.gui.backend import Backend
from runbell.gui.main_window.window import MainWindow
from runbell.gui.saved_state import Appearance, SavedState
from runbell.gui.scheduling import LocalScheduling, SharedScheduling
from runbell.gui.tasks.catalog import Catalog, Group
from runbell.gui.tasks.commands import Commands
from runbell.gui.widgets.focus_ring import ButtonFocus
from runbell.gui.widgets.messages import complain
from runbell.model.notice import Notice
from runbell.notifications.desktop import has_notification_bus, show_notification
from runbell.notifications.notifier import gathered, place_of
from runbell.scheduler import Scheduler


class Application(QObject):
    def __init__(self, qt: QApplication, scheduler: Scheduler) -> None:
        super().__init__()
        self._qt = qt
        self._scheduler = scheduler
        self._guard = WindowGuard(self)
        self.saved_state = SavedState.load(scheduler.home)
        self._apply_theme()
        backend = self.backend = Backend(scheduler, self)
        self.scheduling = (SharedScheduling if backend.is_shared else LocalScheduling)(
            backend, self
        )
        self.catalog = Catalog(backend, self)
        # Starting reads every task too, and would hold up the first rows if it came before them.
        self.catalog.loaded.connect(self.scheduling.check)
        self.commands = Commands(backend, self.saved_state, self)
        ButtonFocus(self._qt, self)
        window = self.window = MainWindow(backend, self.catalog, self.scheduling, self.commands)
        self.visibility = Visibility(window, self.scheduling)
        self.quitter = Quitter(backend, self.catalog, self.scheduling, window)
        self._has_seen_tray = QSystemTrayIcon.isSystemTrayAvailable()
        self.tray = self._make_tray()
        self._connect()

    def open(self, *, hidden: bool) -> None:
        self.window.restore_layout(self.saved_state.layout)
        self.window.group_steps.setChecked(self.saved_state.groups_steps)
        self.window.group_steps.toggled.connect(partial(setattr, self.saved_state, "groups_steps"))
        wrap = self.window.browser.detail.runs.output.wrap
        wrap.setChecked(self.saved_state.wraps_output)
        wrap.toggled.connect(partial(setattr, self.saved_state, "wraps_output"))
        self.window.browser.visits.begin_at(self.saved_state.last_look)
        self.tray.show()
        self._send_notices()
        self.scheduling.begin()
        if hidden:
            self.visibility.hide_window()
        else:
            self.visibility.show_window()

    def preload(self) -> None:
        """The dialogs would stall for these, and the first rows should not wait for them."""
        preload_dialogs(self)
        self.backend.call_apart(self, lambda _: import_module("sqlglot"))

    def close(self) -> None:
        """The event loop has ended, perhaps for a logout, so nothing is asked."""
        self._guard.close()
        self.scheduling.stop()
        self._note_state()
        self.tray.hide()
        self.backend.close(self.scheduling.closing_timeout())
        self.saved_state.save(self._scheduler.home)
        self.catalog.close()
        self._scheduler.stop()

    def discard(self) -> None:
        """Once it is closed, so that another can take its place."""
        for part in (self.window, self.tray.menu):
            part.hide()
            part.deleteLater()
        self.deleteLater()

    def _connect(self) -> None:
        window, visibility = self.window, self.visibility
        self._qt.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.backend.failed.connect(self._on_failed)
        self.scheduling.zone_changed.connect(self.catalog.reload)
        self.scheduling.store_returned.connect(self.catalog.reload)
        self.scheduling.store_returned.connect(self._send_notices)
        # A scheduler that stalls says so in a notice.
        self.catalog.notices_posted.connect(self.scheduling.check)
        self.catalog.notices_posted.connect(self._on_notices)
        window.closed.connect(self._save_state)
        window.browser.visits.since_changed.connect(self._save_state)
        window.quit_asked.connect(self.quitter.ask)
        window.settings_asked.connect(self._open_settings)
        window.connection_asked.connect(lambda: self._open_connection(window))
        visibility.quit_asked.connect(self.quitter.ask)
        visibility.tray_seen.connect(self._renew_tray)
        self.scheduling.checked.connect(self._renew_tray)
        visibility.went_to_tray.connect(self._tell_of_tray)
        self.quitter.attention_needed.connect(visibility.show_window)
        for asker in (window.tasks, window.tasks.times, window.reminders):
            asker.window_needed.connect(visibility.show_window)

    def _make_tray(self) -> Tray:
        window = self.window
        # A slip in the tray's menu should not pause everybody's tasks.
        pausing = (window.tasks.pause_all, window.tasks.resume_all)
        actions = (*(pausing if self.scheduling.runs_tasks_here else ()), None, window.quit)
        tray = Tray(
            self.catalog,
            self.scheduling,
            self.backend.clock,
            window.tasks,
            window.reminders,
            actions,
            self,
        )
        tray.window_asked.connect(self.visibility.show_window)
        tray.acknowledge_asked.connect(self.commands.acknowledge)
        tray.stop_asked.connect(self.commands.stop)
        tray.group_asked.connect(self._show_group)
        tray.search_asked.connect(self.visibility.show_window)
        tray.search_asked.connect(window.help.find.trigger)
        return tray

    def _renew_tray(self) -> None:
        """On X11 Qt picks an icon's protocol as it is made, and so misses a tray that is late."""
        if self._has_seen_tray or self._qt.platformName() != "xcb":
            return
        if QSystemTrayIcon.isSystemTrayAvailable():
            self._has_seen_tray = True
            old, self.tray = self.tray, self._make_tray()
            old.hide()
            old.menu.deleteLater()
            old.deleteLater()
            self.tray.show()

    def _apply_theme(self) -> None:
        theme.apply(self._qt, self.saved_state.appearance.dark)

    def _note_state(self) -> None:
        self.saved_state.layout = self.window.layout_state()
        self.saved_state.last_look = self.window.browser.visits.last_look

    def _save_state(self) -> None:
        self._note_state()
        self.backend.call(self, lambda scheduler: self.saved_state.save(scheduler.home))

    def _on_failed(self, text: str) -> None:
        self.visibility.show_window()
        complain(self.window, text)

    def _send_notices(self) -> None:
        # If the store is what fails, the window says so already.
        self.backend.call(self, Scheduler.send_notices, failed=lambda _: None)

    def _on_notices(self, notices: list[Notice]) -> None:
        if has_notification_bus():
            self._send_notices()
        elif self._scheduler.settings.notifications:
            for notice in gathered(notices):
                self.tray.tell(notice.title, notice.body, place_of(notice))

    def _tell_of_tray(self) -> None:
        if self.saved_state.told_of_tray:
            return
        self.saved_state.told_of_tray = True
        self._save_state()
        title, body = self.tr("Runbell is still running"), self.scheduling.tray_hint
        if has_notification_bus():
            self.backend.call(self, lambda _: show_notification(title, body, trouble=False))
        else:
            self.tray.tell(title, body)

    def _show_group(self, group: Group) -> None:
        self.visibility.show_window()
        self.window.browser.search.clear()
        self.window.browser.sidebar.choose(group)

    def _open_settings(self) -> None:
        from runbell.gui.settings import SettingsDialog

        dialog = SettingsDialog(
            self.backend, self.scheduling, self.saved_state.appearance, self.window
        )
        dialog.saved.connect(self._on_settings_saved)
        dialog.connection_asked.connect(lambda: self._open_connection(dialog))
        dialog.open()

    def _open_connection(self, parent: QWidget) -> None:
        from runbell.gui.connection import ConnectionDialog
        from runbell.gui.settings import SettingsDialog

        backend = self.backend
        dialog = ConnectionDialog(backend, backend.home, backend.store, parent)
        if self.catalog.entries and self.scheduling.runs_tasks_here:
            entries = self.catalog.entries.values()
            has_undos = any(entry.record.undos_to_come for entry in entries)
            dialog.tell_of_local_tasks(len(entries), has_undos=has_undos)
        dialog.export_asked.connect(lambda: self.window.transfers.export(parent=dialog))
        if isinstance(parent, SettingsDialog):
            # What was changed in the settings would be lost with the window.
            dialog.chosen.connect(lambda store: parent.save(partial(self.quitter.switch_to, store)))
        else:
            dialog.chosen.connect(self.quitter.switch_to)
        dialog.open()

    def _on_settings_saved(self, appearance: Appearance, has_file_changed: bool) -> None:
        self.saved_state.appearance = appearance
        self._apply_theme()
        self._save_state()
        if has_file_changed:
            self.window.status.tell(self.tr("The settings apply when Runbell next starts."), False)
