"""Give Qt the application object that its timers need, in a program that has none."""

import atexit
import locale
import threading

from PySide6.QtCore import QCoreApplication

_lock = threading.Lock()


def ensure_application() -> None:
    """Make one on a thread that never ends: Qt crashes at exit if its maker has gone."""
    with _lock:
        if QCoreApplication.instance() is not None:
            return
        made, exiting, gone = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(
            target=_keep, args=(made, exiting, gone), name="runbell-qt", daemon=True
        ).start()
        made.wait()

        @atexit.register
        def shut_down() -> None:
            exiting.set()
            gone.wait(5)


def _keep(made: threading.Event, exiting: threading.Event, gone: threading.Event) -> None:
    # Qt sets the C locale from the environment, which is not a library's business.
    hosts_locale = locale.setlocale(locale.LC_ALL)
    application = QCoreApplication([])
    locale.setlocale(locale.LC_ALL, hosts_locale)
    # PySide makes helper objects at the first connection, and they must live on this thread.
    application.aboutToQuit.connect(lambda: None)
    made.set()
    exiting.wait()
    application.shutdown()
    gone.set()
    threading.Event().wait()
