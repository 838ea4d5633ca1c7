"""Give Qt the application object that its timers need, in a program that has none."""

import atexit
import locale
import threading

from PySide6.QtCore import QCoreApplication, QObject, QThread

_lock = threading.Lock()


def ensure_application() -> None:
    """Make one on a thread that never ends: Qt crashes at exit if its maker has gone."""
    with _lock:
        if application := QCoreApplication.instance():
            if application.thread() is QThread.currentThread():
                _make_first_connection(application)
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
    _make_first_connection(application)
    made.set()
    exiting.wait()
    application.shutdown()
    gone.set()
    threading.Event().wait()


def _make_first_connection(application: QCoreApplication) -> None:
    """PySide then gives the application a child, which only its own thread may do."""
    QObject.disconnect(application.aboutToQuit.connect(lambda: None))
