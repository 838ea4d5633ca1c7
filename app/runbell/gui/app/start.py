"""Start Qt and the window: one for each home, on a store that can be opened."""

import atexit
import gc
import logging
import os
import re
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QCoreApplication,
    QEvent,
    QEventLoop,
    QLocale,
    QMessageLogContext,
    QMetaObject,
    QObject,
    QSocketNotifier,
    Qt,
    QtMsgType,
    qInstallMessageHandler,
)
from PySide6.QtGui import QSessionManager
from PySide6.QtWidgets import QApplication

from runbell.engine.qt import NudgeListener
from runbell.gui import theme
from runbell.gui.app.application import Application
from runbell.gui.backend import Backend
from runbell.gui.formatting import locale_time_format
from runbell.gui.saved_state import SavedState
from runbell.gui.theme import program_icon
from runbell.gui.timers import repeating, single_shot
from runbell.model.errors import RunbellError, StoreError
from runbell.model.log import Via
from runbell.model.time_format import take_time_format_from
from runbell.scheduler import Scheduler
from runbell.system.crashes import exit_for_good
from runbell.system.home import Home
from runbell.system.instance_lock import WindowLock
from runbell.system.libraries import WITHOUT_A_WINDOW, why_no_window
from runbell.system.native import ending_signals
from runbell.system.settings import change_settings, load_settings, overriding_variable
from runbell.system.signals import handling

logger = logging.getLogger(__name__)

_DISPLAY_LOST = re.compile("The (X11|Wayland) connection (broke|experienced a fatal error)")
_NO_PLATFORM = re.compile("no Qt platform plugin could be initialized|no screens available")
_ACTIVATION_TOKEN = "XDG_ACTIVATION_TOKEN"
_PRELOAD_MS = 2000
_KEEP_LOCK_MS = 5000
# What the event loop ends with when the window is to open again. Any other end is for good.
_SWITCHING = 75


class _QtApplication(QApplication):
    def __init__(self) -> None:
        qInstallMessageHandler(_on_message)
        atexit.register(qInstallMessageHandler, None)
        super().__init__(sys.argv[:1])
        # Some builds of Qt fall back on a window that nobody can see.
        if self.platformName() == "offscreen" and not os.environ.get("QT_QPA_PLATFORM"):
            raise RunbellError(why_no_display())
        self.setDesktopFileName("runbell")
        self.saveStateRequest.connect(_decline_restart, Qt.ConnectionType.DirectConnection)

    def event(self, event: QEvent) -> bool:
        # At a logout Qt would first ask each window to close. A dialog that refused would leave
        # the jobs running until the desktop killed the process.
        if event.type() is QEvent.Type.Quit:
            self.exit()
            return True
        return super().event(event)


def _decline_restart(session: QSessionManager) -> None:
    """A restored session would open the window with no --home. The login item does it rightly."""
    session.setRestartHint(QSessionManager.RestartHint.RestartNever)


def prepare_qt() -> QApplication:
    running = QApplication.instance()
    qt = running if isinstance(running, QApplication) else _QtApplication()
    qt.setApplicationName("Runbell")
    qt.setWindowIcon(program_icon())
    qt.setQuitOnLastWindowClosed(False)
    # The C locale writes dates as "31 12 2026", which nobody has chosen.
    if QLocale().language() is QLocale.Language.C:
        QLocale.setDefault(QLocale(QLocale.Language.English, QLocale.Country.UnitedKingdom))
    take_time_format_from(locale_time_format)
    return qt


def _on_message(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
    """Log it, and act on a fatal one: Qt ends the process after those, and raises nothing."""
    logger.warning("Qt: %s", text)
    if _DISPLAY_LOST.match(text):
        # Many desktops log out by ending the display's server, and say nothing first.
        if qt := QCoreApplication.instance():
            # PySide's stubs ask for the name as bytes, which PySide refuses.
            signal: Any = "aboutToQuit"
            QMetaObject.invokeMethod(qt, signal, Qt.ConnectionType.DirectConnection)
        exit_for_good(0)
    if kind is QtMsgType.QtFatalMsg:
        # Qt's own words blame libxcb-cursor, whatever the cause.
        if _NO_PLATFORM.search(text):
            print(why_no_display(), file=sys.stderr, flush=True)
            exit_for_good(1)
        print(text, file=sys.stderr, flush=True)
        os._exit(1)


def why_no_display() -> str:
    names = ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "DISPLAY")
    chosen = ", ".join(f"{name}={os.environ[name]}" for name in names if os.environ.get(name))
    where = f" ({chosen})" if chosen else ""
    unreachable = f"The window cannot be opened on this display{where}. {WITHOUT_A_WINDOW}"
    return why_no_window() or unreachable


@contextmanager
def termination_signals() -> Iterator[QSocketNotifier]:
    """The notifier is activated by each signal. A Python handler alone would not wake the loop."""
    heard, told = socket.socketpair()
    with heard, told:
        told.setblocking(False)
        notifier = QSocketNotifier(heard.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: heard.recv(64))
        earlier_wakeup = signal.set_wakeup_fd(told.fileno())
        try:
            with handling(ending_signals(), lambda: None):
                yield notifier
        finally:
            signal.set_wakeup_fd(earlier_wakeup)
            notifier.setEnabled(False)


def run_window(scheduler: Scheduler, *, hidden: bool) -> int:
    """Show the home's window until the user quits. If it has one already, raise that instead."""
    lock = WindowLock(scheduler.home)
    address = lock.take()
    # It is for one window, once, so no job is to inherit it.
    token = os.environ.pop(_ACTIVATION_TOKEN, None)
    if address is None:
        if not hidden:
            lock.ask_to_show(token=token)
        return 0
    try:
        _give_to_qt(token)
        qt = prepare_qt()
        with closing(NudgeListener(address)) as listener:
            while (status := _run(qt, scheduler, lock, listener, hidden)) == _SWITCHING:
                # What is still on its way to the old window must not reach it in the next loop.
                qt.sendPostedEvents(None, QEvent.Type.DeferredDelete)
                scheduler, hidden = open_scheduler(scheduler.home.folder), False
        return status
    finally:
        lock.leave()


def _run(
    qt: QApplication, scheduler: Scheduler, lock: WindowLock, listener: NudgeListener, hidden: bool
) -> int:
    with termination_signals() as termination:
        application = Application(qt, scheduler)
        termination.activated.connect(application.quitter.stop_jobs)
        raising = listener.nudged.connect(lambda: _raise_window(application, lock))
        keeping = repeating(application, _KEEP_LOCK_MS, lambda: _keep(lock))
        keeping.start()
        # A full collection would stall every thread while it walks all that has been loaded.
        application.catalog.loaded.connect(gc.freeze)
        preloading = single_shot(application, _PRELOAD_MS, application.preload)
        application.catalog.loaded.connect(preloading.start)
        application.quitter.finished.connect(
            lambda: qt.exit(_SWITCHING if application.quitter.is_switching else 0)
        )
        try:
            application.open(hidden=hidden)
            return qt.exec()
        finally:
            keeping.stop()
            QObject.disconnect(raising)
            application.close()
            application.discard()


def _raise_window(application: Application, lock: WindowLock) -> None:
    _give_to_qt(token := lock.take_token())
    application.visibility.show_window(lock.take_request(), has_token=bool(token))


def _give_to_qt(token: str | None) -> None:
    """Qt takes it from the C library's environment when it next activates a window."""
    if token:
        os.putenv(_ACTIVATION_TOKEN, token)


def _keep(lock: WindowLock) -> None:
    """If the lock cannot be had again just now, a second window does no harm meanwhile."""
    with suppress(StoreError):
        lock.keep()


def open_scheduler(folder: Path) -> Scheduler:
    """Ask for another URL while the store's cannot be read. If the user gives up, raise."""
    while True:
        try:
            return Scheduler(folder, via=Via.WINDOW)
        except RunbellError as error:
            home = Home.create(folder)
            store = load_settings(home.settings, {}).store
            can_change = store and not overriding_variable("store")
            if not can_change or (chosen := _ask_for_store(home, store, error)) is None:
                raise
            change_settings(home.settings, {"store": chosen})


def _ask_for_store(home: Home, store: str, error: RunbellError) -> str | None:
    from runbell.gui.connection import ConnectionDialog

    theme.apply(prepare_qt(), SavedState.load(home).appearance.dark)
    answers: list[str] = []
    loop = QEventLoop()
    # The dialog needs a backend's threads, and nothing of its schedule.
    with closing(Backend(Scheduler(store=""))) as backend, termination_signals() as termination:
        dialog = ConnectionDialog(backend, home, store)
        dialog.complain(error)
        dialog.chosen.connect(answers.append)
        dialog.finished.connect(loop.quit)
        termination.activated.connect(dialog.reject)
        dialog.open()
        loop.exec()
    return answers[0] if answers else None
