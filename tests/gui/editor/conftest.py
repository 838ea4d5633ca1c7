import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt

from runbell import Scheduler
from runbell.gui.backend import Backend
from runbell.gui.editor.dialog import TaskDialog
from runbell.system.native import login_path
from tests.gui.editor.driver import Driver
from tests.support import VirtualClock, move_user_to


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch, british):
    """The home folder of a user in Britain, whose login shell has a PATH of its own."""
    folder = tmp_path / "user"
    folder.mkdir()
    (folder / ".profile").write_text("export PATH=/from/profile:/usr/bin:/bin\n")
    move_user_to(folder, monkeypatch)
    monkeypatch.setenv("SHELL", "/bin/sh")
    login_path.cache_clear()
    yield folder
    login_path.cache_clear()


@pytest.fixture
def clock():
    """It is Monday 4 January 2027, 01:00 in Berlin."""
    return VirtualClock(zone="Europe/Berlin")


@pytest.fixture
def scheduler(clock):
    made = Scheduler(clock=clock)
    yield made
    made.stop()


@pytest.fixture
def backend(scheduler):
    made = Backend(scheduler)
    yield made
    made.close()


@pytest.fixture
def open_editor(qtbot, backend):
    dialogs = []

    def open_editor(task=None, replacing=None):
        dialog = TaskDialog(backend, task=task, replacing=replacing)
        # Tests go on to read it once it has closed.
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
        dialogs.append(dialog)
        with qtbot.waitActive(dialog):
            dialog.open()
        return Driver(qtbot, dialog)

    yield open_editor
    for dialog in dialogs:
        dialog.hide()
        dialog.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def editor(open_editor):
    """A new task, with a name and a command typed in."""
    driver = open_editor()
    driver.type("Name", "job")
    driver.type("Command", "true")
    return driver


@pytest.fixture
def edit(scheduler, open_editor):
    """Store a task, and open it for editing."""

    def edit(task):
        scheduler.add(task)
        return open_editor(replacing=scheduler.task(task.name))

    return edit
