"""The views beside the tasks: groups by state, and then the tags."""

from typing import Any

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import (
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QPainter,
    QPalette,
    QPen,
)
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from runbell.gui import theme
from runbell.gui.formatting import naturally
from runbell.gui.tasks.catalog import Catalog, Group, View
from runbell.gui.tasks.dragging import DraggedTasks
from runbell.gui.theme import Tone
from runbell.gui.widgets.labels import tooltip
from runbell.gui.widgets.layouts import flatten
from runbell.gui.widgets.painting import RIGHT, draw_icon, draw_text, faded
from runbell.gui.widgets.table import Index

_GAP_ABOVE_TAGS = 14


class Sidebar(QListWidget):
    view_changed = Signal()
    tasks_dropped = Signal(object, str)
    """With their records, and the tag."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.views: list[View] = []
        self.counts: list[int] = []
        self.drop_target: str | None = None
        self._catalog = catalog
        self._other_names: dict[View, str] = {}
        self.setAcceptDrops(True)
        self.viewport().setAcceptDrops(True)
        self.setAccessibleName(self.tr("Views"))
        flatten(self, QPalette.ColorRole.Window)
        self.setViewportMargins(6, 6, 6, 6)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_ViewDelegate(self))
        self._on_catalog_changed()
        self.currentRowChanged.connect(self.view_changed)
        catalog.changed.connect(self._on_catalog_changed)

    @property
    def view(self) -> View:
        return self.views[self.currentRow()] if self.currentRow() >= 0 else Group.ALL

    def choose(self, view: View) -> None:
        self.setCurrentRow(self.views.index(view))

    @property
    def tag(self) -> str | None:
        """The chosen view, if that is a tag."""
        return self.view if isinstance(self.view, str) else None

    @property
    def tags(self) -> list[str]:
        return [view for view in self.views if isinstance(view, str)]

    def tag_at(self, point: QPoint) -> str | None:
        index = self.indexAt(point)
        view = self.views[index.row()] if index.isValid() else None
        return view if isinstance(view, str) else None

    def expect_rename(self, tag: str, to: str) -> None:
        """The choice follows the tag to its new name, and back again on Undo."""
        self._other_names |= {tag: to, to: tag}

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(isinstance(event.mimeData(), DraggedTasks))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        point = event.position().toPoint()
        self._aim_at(self.tag_at(point))
        event.setAccepted(self.drop_target is not None)
        margin = self.autoScrollMargin()
        if not margin < point.y() < self.viewport().height() - margin:
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + (1 if point.y() > margin else -1))

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._aim_at(None)

    def dropEvent(self, event: QDropEvent) -> None:
        """On the tag that is lit, even if the list has scrolled since."""
        dragged, tag = event.mimeData(), self.drop_target
        self._aim_at(None)
        if tag and isinstance(dragged, DraggedTasks):
            event.acceptProposedAction()
            self.tasks_dropped.emit(dragged.records, tag)

    def _aim_at(self, tag: str | None) -> None:
        if tag != self.drop_target:
            self.drop_target = tag
            self.viewport().update()

    def _on_catalog_changed(self) -> None:
        tags = (v for v, count in self._catalog.counts.items() if count and isinstance(v, str))
        views: list[View] = [*Group, *sorted(tags, key=lambda tag: (naturally(tag), tag))]
        if views != self.views:
            self._list(views)
        for row, view in enumerate(views):
            if (count := self._catalog.counts[view]) != self.counts[row]:
                self.counts[row] = count
                item = self.item(row)
                item.setData(Qt.ItemDataRole.AccessibleTextRole, f"{item.text()}, {count}")

    def _list(self, views: list[View]) -> None:
        chosen = self.view
        self.blockSignals(True)
        self.clear()
        self.views, self.counts = views, [-1] * len(views)
        for view in views:
            item = QListWidgetItem(self.title_and_icon(view)[0], self)
            if isinstance(view, str):
                item.setToolTip(tooltip(view))
        wanted = (chosen, self._other_names.get(chosen, Group.ALL), Group.ALL)
        self.choose(next(view for view in wanted if view in views))
        self.blockSignals(False)
        if self.view != chosen:
            self.view_changed.emit()

    def title_and_icon(self, view: View) -> tuple[str, str]:
        if isinstance(view, str):
            return view, "tag-outline"
        return {
            Group.ALL: (self.tr("All"), "format-list-bulleted"),
            Group.ATTENTION: (self.tr("Needs attention"), "alert-outline"),
            Group.RUNNING: (self.tr("Running"), "play-circle-outline"),
            Group.WAITING: (self.tr("Waiting"), "timer-sand"),
            Group.PAUSED: (self.tr("Paused"), "pause-circle-outline"),
            Group.DONE: (self.tr("Done"), "flag-checkered"),
        }[view]


class _ViewDelegate(QStyledItemDelegate):
    def __init__(self, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._sidebar = sidebar

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, self._sidebar.fontMetrics().height() + 14 + _gap_above(index))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        style: Any = option
        sidebar, palette = self._sidebar, self._sidebar.palette()
        view, count = sidebar.views[index.row()], sidebar.counts[index.row()]
        area = style.rect.adjusted(0, _gap_above(index), 0, 0)
        painter.fillRect(style.rect, palette.window())
        is_aimed_at = view == sidebar.drop_target
        if is_aimed_at or style.state & QStyle.StateFlag.State_Selected:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(palette.accent(), 2) if is_aimed_at else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(faded(palette.accent().color(), 0.3 if sidebar.hasFocus() else 0.16))
            painter.drawRoundedRect(area.adjusted(1, 1, -1, -1), 6, 6)
        tone = Tone.BAD if view is Group.ATTENTION and count else Tone.MUTED
        size = sidebar.fontMetrics().height() + 3
        _, icon = sidebar.title_and_icon(view)
        draw_icon(painter, area.x() + 8 + size // 2, area.center().y() + 1, size, icon, tone)
        area.adjust(size + 16, 0, -8, 0)
        number = sidebar.locale().toString(count)
        area.adjust(0, 0, -6 - draw_text(painter, area, number, theme.color(tone), RIGHT), 0)
        draw_text(painter, area, index.data(), palette.windowText().color())


def _gap_above(index: Index) -> int:
    return _GAP_ABOVE_TAGS if index.row() == len(Group) else 0
