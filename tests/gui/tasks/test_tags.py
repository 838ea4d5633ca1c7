import pytest
from PySide6.QtCore import QLibraryInfo, QMimeData, QPoint, QPointF, Qt
from PySide6.QtGui import QDrag, QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.gui.driver import LEFT, PLAIN, click, retype, task


@pytest.fixture
def ui(launch):
    return launch(task("a", tags=("day",)), task("b", tags=("day", "night")), task("c"))


@pytest.fixture
def dragged(monkeypatch):
    """What each drag carries. Without a desktop, Qt would end it at once."""
    carried = []
    monkeypatch.setattr(QDrag, "exec", lambda drag, _: carried.append(drag.mimeData()))
    return carried


def tags(scheduler):
    return [record.task.tags for record in scheduler.tasks()]


def pull(table, row, distance):
    start = table.visualRect(table.model().index(row, 0)).center()
    QTest.mousePress(table.viewport(), LEFT, PLAIN, start)
    QTest.mouseMove(table.viewport(), start - QPoint(distance, 0))
    return lambda: QTest.mouseRelease(table.viewport(), LEFT, PLAIN, start)


def drop_on(ui, title, data):
    """Return whether it was taken."""
    sidebar = ui.browser.sidebar
    [item] = sidebar.findItems(title, Qt.MatchFlag.MatchExactly)
    place = sidebar.visualItemRect(item).center()
    # Newer Qt deprecates the only kind of point that older Qt takes here.
    place = place if QLibraryInfo.version().minorVersion() < 12 else QPointF(place)
    for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
        event = kind(place, Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(sidebar.viewport(), event)
        if not event.isAccepted():
            return False
    return True


def rename(ui, tag, to):
    ui.choose_view(tag)
    ui.press("F2")
    dialog = ui.dialog()
    retype(dialog.name.edit, to)
    return dialog


def test_the_selection_is_dragged_to_a_tag_as_one_step(ui, scheduler, dragged):
    ui.select("a", "b", "c")
    release = pull(ui.table, 1, 40)
    [data] = dragged
    assert not drop_on(ui, "Paused", data)
    assert drop_on(ui, "night", data)
    release()
    ui.expect(ui.told, "Gave 2 tasks the tag “night”.")
    assert tags(scheduler) == [("day", "night"), ("day", "night"), ("night",)]
    assert drop_on(ui, "night", data)
    ui.expect(ui.told, "The tag “night” was there already.")
    ui.undo()
    ui.expect(lambda: tags(scheduler), [("day",), ("day", "night"), ()])


def test_an_unsteady_click_is_no_drag_and_other_drags_are_refused(ui, dragged):
    ui.select("a", "b")
    pull(ui.table, 1, 2)()
    assert (dragged, ui.selected()) == ([], ["b"])
    assert not drop_on(ui, "day", QMimeData())


def test_the_sidebar_follows_a_tag_through_a_rename_and_its_undo(ui, scheduler):
    click(rename(ui, "day", "{0} & <b>"), "Rename")
    ui.expect(lambda: (ui.browser.sidebar.view, ui.names()), ("{0} & <b>", ["a", "b"]))
    assert ui.told() == "Renamed the tag “day” to “{0} & <b>”."
    ui.undo()
    ui.expect(lambda: (ui.browser.sidebar.view, ui.names()), ("day", ["a", "b"]))
    assert tags(scheduler) == [("day",), ("day", "night"), ()]


def test_a_merge_is_announced_and_undo_parts_the_tags_again(ui, scheduler):
    dialog = rename(ui, "day", " ")
    click(dialog, "Rename")
    assert dialog.name.note.text() == "The tag is empty."
    retype(dialog.name.edit, "night")
    assert "the two will become one" in dialog.name.note.text()
    click(dialog, "Merge")
    ui.expect(lambda: tags(scheduler), [("night",), ("night",), ()])
    ui.undo()
    ui.expect(lambda: tags(scheduler), [("day",), ("day", "night"), ()])


def test_delete_in_the_sidebar_removes_the_tag_and_no_task(ui, scheduler):
    assert not ui.window.tasks.tags.remove.isEnabled()
    ui.choose_view("day")
    ui.select("a")
    ui.browser.sidebar.setFocus()
    ui.press("Delete")
    ui.expect(ui.names, ["a", "b", "c"])
    assert tags(scheduler) == [(), ("night",), ()]
    ui.undo()
    ui.expect(ui.told, "Undone: removing the tag “day”.")
    assert tags(scheduler) == [("day",), ("day", "night"), ()]
