"""Give tasks a tag by dropping them on it, and rename, merge or remove a tag."""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from runbell.gui.main_window.sidebar import Sidebar
from runbell.gui.tasks.commands import Commands
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.controls import ConfirmOrCancel
from runbell.gui.widgets.labels import PlainLabel, quoted
from runbell.gui.widgets.layouts import down, em, gap
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.text_fields import LineField
from runbell.gui.widgets.top_level import Dialog
from runbell.model.errors import InputError
from runbell.model.task import check_name


class TagActions(QObject):
    """They act on the tag that is chosen in the sidebar."""

    def __init__(self, commands: Commands, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._commands = commands
        self._sidebar = sidebar
        self.rename = action(self, self.tr("Re&name the tag…"), self._ask, "tag-edit-outline", "F2")
        delete = QKeySequence.StandardKey.Delete
        self.remove = action(
            self, self.tr("Remove the ta&g"), self._remove, "tag-off-outline", delete
        )
        self.remove.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        sidebar.addActions([self.rename, self.remove])
        sidebar.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        sidebar.customContextMenuRequested.connect(self._pop_up)
        sidebar.tasks_dropped.connect(commands.add_tag)
        sidebar.view_changed.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        for each in (self.rename, self.remove):
            each.setEnabled(self._sidebar.tag is not None)

    def _pop_up(self, point: QPoint) -> None:
        if self._sidebar.tag and self._sidebar.tag == self._sidebar.tag_at(point):
            menu = QMenu(self._sidebar)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            fill(menu, self.rename, self.remove)
            menu.popup(self._sidebar.viewport().mapToGlobal(point))

    def _ask(self) -> None:
        if tag := self._sidebar.tag:
            dialog = RenameTagDialog(tag, self._sidebar.tags, self._sidebar)
            dialog.chosen.connect(partial(self._rename, tag))
            dialog.open()

    def _rename(self, tag: str, to: str) -> None:
        self._sidebar.expect_rename(tag, to)
        self._commands.rename_tag(tag, to, is_merging=to in self._sidebar.tags)

    def _remove(self) -> None:
        if tag := self._sidebar.tag:
            self._commands.remove_tag(tag)


class RenameTagDialog(Dialog):
    chosen = Signal(str)

    def __init__(self, tag: str, tags: Collection[str], parent: QWidget) -> None:
        super().__init__(parent, self.tr("Rename the tag"))
        self._tag, self._others = tag, set(tags) - {tag}
        self.name = LineField(TRIMMED)
        self.name.set_name(self.tr("New name"))
        self.name.load(tag)
        self.name.edit.selectAll()
        self._buttons = ConfirmOrCancel(self, self.tr("Rename"), self._on_confirmed)
        words = PlainLabel(self.tr("A new name for {0}, on all its tasks:").format(quoted(tag)))
        parts = (words, self.name, None, self._buttons)
        self.setLayout(down(*parts, spacing=gap(self), margins=(em(self), em(self))))
        self.resize(em(self) * 26, em(self) * 10)
        self.name.changed.connect(self._on_typed)
        self.name.setFocus()

    def _on_typed(self) -> None:
        is_merging = (name := self.name.value()) in self._others
        self._buttons.confirm.setText(self.tr("Merge") if is_merging else self.tr("Rename"))
        if is_merging:
            told = self.tr("{0} is a tag already, so the two will become one.")
            self.name.note.warn(told.format(quoted(name)))

    def _on_confirmed(self) -> None:
        try:
            check_name(name := self.name.value(), "tag")
        except InputError as error:
            self.name.complain(error)
        else:
            self.accept()
            if name != self._tag:
                self.chosen.emit(name)
