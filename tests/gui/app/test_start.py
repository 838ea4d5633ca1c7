"""The window in a process of its own."""

import os
import signal
import subprocess
import sys

import pytest

from runbell import RunState
from runbell.gui.app.start import run_window
from runbell.system.instance_lock import Place, WindowLock
from tests.gui.driver import task, waiting_for
from tests.support import PATIENCE, eventually, run_in_state

pytestmark = pytest.mark.posix

# Reports what the window does once it has been summoned, then ends as a logout would end it.
WATCHER = """
import sys
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QMainWindow
from runbell import Scheduler
from runbell.gui.app.start import run_window
from runbell.gui.app.start import prepare_qt

def look():
    [window] = [w for w in qt.topLevelWidgets() if isinstance(w, QMainWindow)]
    if not window.isMinimized() and window.browser.model.rows:
        print(window.windowTitle(), *(entry.name for entry in window.browser.selection.entries()))
        timer.stop()
        qt.postEvent(qt, QEvent(QEvent.Type.Quit))

qt = prepare_qt()
timer = QTimer(timeout=look)
timer.start(20)
sys.exit(run_window(Scheduler(sys.argv[1]), hidden=True))
"""

# Once a job is running, opens a dialog that refuses to close, and then logs out.
REFUSER = """
import sys
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QMainWindow, QPushButton
from runbell import Scheduler
from runbell.gui.app.start import run_window
from runbell.gui.app.start import prepare_qt

def editor(window):
    window.tasks.new.trigger()
    qt.activeModalWidget().form.name.enter("unsaved")

def waiting(window):
    window.quit.trigger()
    buttons = qt.activeModalWidget().findChildren(QPushButton)
    next(button for button in buttons if button.text() == "Wait, then quit").click()

def look():
    [window] = [w for w in qt.topLevelWidgets() if isinstance(w, QMainWindow)]
    is_on = window.status.summary.text() == "Scheduling is on"
    if is_on and any(entry.record.running for entry in window.browser.model.rows):
        timer.stop()
        globals()[sys.argv[1]](window)
        print(qt.activeModalWidget().windowTitle())
        qt.postEvent(qt, QEvent(QEvent.Type.Quit))

qt = prepare_qt()
timer = QTimer(timeout=look)
timer.start(20)
sys.exit(run_window(Scheduler(sys.argv[2]), hidden=False))
"""


@pytest.fixture
def start(scheduler):
    processes = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, *arguments, str(scheduler.home.folder)],
            env=os.environ | {"PYTHONWARNINGS": "error"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
        processes.append(process)
        eventually(lambda: scheduler.pid() == process.pid)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def finish(process):
    out, err = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in err
    return process.returncode, out


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_stops_the_jobs_and_quits(start, scheduler, tmp_path, name):
    scheduler.add(task("long", waiting_for(tmp_path / "never")))
    process = start("-m", "runbell", "--home")
    scheduler.run_now("long")
    run_in_state(scheduler, "long", RunState.RUNNING)
    process.send_signal(signal.Signals[name])
    assert finish(process) == (0, "")
    assert scheduler.runs("long")[0].state is RunState.STOPPED


def test_a_second_launch_raises_the_first_and_a_logout_ends_it(start, scheduler, tmp_path):
    scheduler.add(task("long", waiting_for(tmp_path / "never")))
    process = start("-c", WATCHER)
    scheduler.run_now("long")
    run_in_state(scheduler, "long", RunState.RUNNING)
    assert run_window(scheduler, hidden=False) == 0
    assert finish(process) == (0, "Runbell\n")
    assert scheduler.runs("long")[0].state is RunState.STOPPED


@pytest.mark.parametrize(("dialog", "title"), [("editor", "New task"), ("waiting", "Quitting")])
def test_no_dialog_holds_up_a_logout(start, scheduler, tmp_path, dialog, title):
    scheduler.add(task("long", waiting_for(tmp_path / "never")))
    process = start("-c", REFUSER, dialog)
    scheduler.run_now("long")
    assert finish(process) == (0, f"{title}\n")
    assert scheduler.runs("long")[0].state is RunState.STOPPED


def test_a_request_from_another_process_opens_its_task(start, scheduler):
    scheduler.add(task("a"), task("b"))
    process = start("-c", WATCHER)
    WindowLock(scheduler.home).ask_to_show(Place(scheduler.task("b").id, None))
    assert finish(process) == (0, "Runbell b\n")


def test_the_window_takes_its_lock_again_when_the_files_are_removed(start, scheduler):
    scheduler.add(task("a"), task("b"))
    quickly = "from runbell.gui.app import start; start._KEEP_LOCK_MS = 50"
    process, lock = start("-c", quickly + WATCHER), WindowLock(scheduler.home)
    for file in scheduler.home.locks.glob("window.*"):
        file.unlink(missing_ok=True)
    eventually(lambda: (scheduler.home.locks / "window.lock").exists() and lock.holder())
    assert run_window(scheduler, hidden=False) == 0
    assert finish(process) == (0, "Runbell\n")
