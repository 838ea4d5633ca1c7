"""Use the window as a person would, and read what it shows."""

import sys

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QToolButton

from runbell import Cron, Remind, Shell, Task
from runbell.gui.app.application import Application
from tests.support import PATIENCE

LEAP_DAY = Cron("0 0 29 2 *")
LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
CTRL = Qt.KeyboardModifier.ControlModifier


def task(name, line=None, when=LEAP_DAY, **policies):
    """By default, a task that runs only when asked."""
    if line and sys.platform == "win32":
        pytest.skip("Its line is for sh.")
    return Task(name, when, Shell(line) if line else Remind("hello"), **policies)


def waiting_for(file):
    """A shell line that goes on until the file exists."""
    return f"until [ -e '{file}' ]; do sleep 0.02; done"


def column(table, number):
    """As a screen reader would say it, but with no word for an empty cell."""
    model, role = table.model(), Qt.ItemDataRole.AccessibleTextRole
    said = (model.index(row, number).data(role) for row in range(model.rowCount()))
    return ["" if words == "Empty" else words for words in said]


def grid(table):
    """Its titles, and then each row."""
    model = table.model()
    numbers = range(model.columnCount())
    titles = [model.headerData(number, Qt.Orientation.Horizontal) for number in numbers]
    return [titles, *map(list, zip(*(column(table, number) for number in numbers), strict=True))]


def click_row(table, row, modifier=PLAIN):
    middle = table.visualRect(table.model().index(row, 0)).center()
    QTest.mouseClick(table.viewport(), LEFT, modifier, middle)
    return middle


def click(parent, text):
    # A button that has just appeared has no width until it is laid out, and a click would miss it.
    QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    buttons = parent.findChildren(QAbstractButton)
    [button] = [b for b in buttons if b.isVisible() and _is_labelled(b, text)]
    QTest.mouseClick(button, LEFT)


def _is_labelled(button, text):
    """Newer Qt drops the "…" of an action from the button that stands for it."""
    label = button.text().replace("&", "")
    return label == text or (isinstance(button, QToolButton) and f"{label}…" == text)


def retype(field, text):
    field.selectAll()
    QTest.keyClicks(field, text)


class WindowDriver:
    def __init__(self, qtbot, qapp, scheduler, hidden, today=False):
        self.qtbot = qtbot
        self.qapp = qapp
        self.application = Application(qapp, scheduler)
        self.window = self.application.window
        self.browser = self.window.browser
        self.table = self.browser.table
        self.detail = self.browser.detail
        self.history = self.detail.runs.table
        self.output = self.detail.runs.output
        self.is_open = True
        if not today:
            self.application.catalog.loaded.connect(self.browser.select_first)
        self.application.open(hidden=hidden)
        self.until(
            lambda: self.application.catalog.is_loaded or self.window.outage_banner.isVisible()
        )
        self.settle()

    def close(self):
        if self.is_open:
            self.is_open = False
            self.application.close()
            self.application.discard()

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE * 1000)

    def expect(self, read, wanted):
        def check():
            assert read() == wanted

        self.qtbot.waitUntil(check, timeout=PATIENCE * 1000)

    def settle(self):
        """Wait for all that the window has asked of the scheduler."""
        done = []
        self.application.backend.call(self.window, lambda _: None, done.append)
        self.until(lambda: done)

    def names(self):
        return [entry.name for entry in self.browser.model.rows]

    def selected(self):
        return [entry.name for entry in self.browser.selection.entries()]

    def select(self, *names):
        self.until(lambda: set(names) <= set(self.names()))
        for number, name in enumerate(names):
            click_row(self.table, self.names().index(name), CTRL if number else PLAIN)

    def views(self):
        sidebar, role = self.browser.sidebar, Qt.ItemDataRole.AccessibleTextRole
        return [sidebar.item(row).data(role) for row in range(sidebar.count())]

    def choose_view(self, title):
        sidebar = self.browser.sidebar
        [item] = sidebar.findItems(title, Qt.MatchFlag.MatchExactly)
        QTest.mouseClick(sidebar.viewport(), LEFT, PLAIN, sidebar.visualItemRect(item).center())

    def press(self, keys):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)
        QTest.keySequence(self.qapp.focusWidget() or self.window, QKeySequence(keys))

    def undo(self):
        """The list may show a change before the answer has come that puts it under Undo."""
        self.settle()
        self.press("Ctrl+Z")

    def dialog(self):
        self.until(lambda: (shown := self.qapp.activeModalWidget()) and shown.isActiveWindow())
        return self.qapp.activeModalWidget()

    def printed(self):
        return self.output.text.toPlainText()

    def told(self):
        return self.window.status.told.text()
