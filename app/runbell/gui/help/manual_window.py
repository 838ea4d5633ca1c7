"""The manual's window: contents or the results of a search, beside the page."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from runbell.gui.help import manual
from runbell.gui.help.page_view import PageView
from runbell.gui.widgets.actions import action, on_key
from runbell.gui.widgets.focus_ring import FocusRing
from runbell.gui.widgets.layouts import (
    Splitter,
    across,
    down,
    em,
    flat_button,
    flatten,
    order_tab_stops,
    panel,
    rule,
)
from runbell.gui.widgets.search import SearchEdit
from runbell.gui.widgets.top_level import bring_forward, resize_to_fit

_ADDRESS = Qt.ItemDataRole.UserRole


class ManualWindow(QWidget):
    """It has no parent, so that it can be read beside a dialog."""

    def __init__(self) -> None:
        super().__init__()
        self.page = PageView()
        self.search = SearchEdit(self.tr("Search the manual"))
        self.topics = QTreeWidget()
        self.topics.setHeaderHidden(True)
        self.topics.setIndentation(em(self))
        flatten(self.topics)
        self._items: dict[str, QTreeWidgetItem] = {}
        self._make_actions()
        self._lay_out()
        self._list_topics()
        self.search.textChanged.connect(self._list_topics)
        self.search.returnPressed.connect(self._enter_topics)
        self.topics.currentItemChanged.connect(self._on_topic_chosen)
        self.topics.itemClicked.connect(self._on_topic_chosen)
        self.topics.itemActivated.connect(lambda: self.page.setFocus())
        self.page.turned.connect(self._on_page_changed)

    def open_at(self, address: str) -> None:
        self.search.clear()
        bring_forward(self)
        self.page.go_to(address)
        self.page.setFocus()

    def resume(self) -> None:
        if self.page.address:
            bring_forward(self)
        else:
            self.open_at(manual.FRONT_PAGE)

    def open_search(self, words: str) -> None:
        self.resume()
        self.search.setText(words)
        self._enter_topics()

    def _make_actions(self) -> None:
        make, page = partial(action, self), self.page
        self.back = make(self.tr("Back"), page.backward, "arrow-left", "Alt+Left")
        self.forward = make(self.tr("Forward"), page.forward, "arrow-right", "Alt+Right")
        for move, possible in (
            (self.back, page.backwardAvailable),
            (self.forward, page.forwardAvailable),
        ):
            move.setEnabled(False)
            possible.connect(move.setEnabled)
        front = partial(self.open_at, manual.FRONT_PAGE)
        self.front = make(self.tr("Front page"), front, "home-outline", "Alt+Home")
        leave = make(self.tr("Close"), self.close, keys="Ctrl+W")
        escape = make(self.tr("Clear the search, or close"), self._escape, keys="Esc")
        find = make(self.tr("Search"), self.search.begin, keys=QKeySequence.StandardKey.Find)
        self.addActions([find, leave, escape])
        on_key(self.search, "Down", self._enter_topics)

    def _lay_out(self) -> None:
        moves = (flat_button(a, with_text=False) for a in (self.back, self.forward, self.front))
        side = panel(
            down(across(*moves, self.search, spacing=2, margins=(6, 6)), rule(), self.topics)
        )
        panes = Splitter(Qt.Orientation.Horizontal, side, self.page)
        panes.setStretchFactor(1, 1)
        panes.setSizes([em(self) * 19, 1])
        self.setLayout(down(panes))
        resize_to_fit(self, 68, 44)
        order_tab_stops(self)
        FocusRing(self)

    def _escape(self) -> None:
        if self.search.text():
            self.search.clear()
        else:
            self.close()

    def _enter_topics(self) -> None:
        if self._items:
            if not self.topics.currentItem():
                self.topics.setCurrentItem(next(iter(self._items.values())))
            self.topics.setFocus()

    def _list_topics(self) -> None:
        words = self.search.text().split()
        self.topics.blockSignals(True)
        self.topics.clear()
        self.topics.blockSignals(False)
        self._items = {}
        self.topics.setAccessibleName(self.tr("Results") if words else self.tr("Contents"))
        self.page.mark(words)
        if words:
            self._list_results(manual.search(self.search.text()))
        else:
            self._list_contents()
            self._on_page_changed()

    def _list_contents(self) -> None:
        for title, pages in manual.contents().items():
            group = self._group(title)
            for first, *sections in map(manual.pages().__getitem__, pages):
                page = self._item(group, first)
                for section in sections:
                    self._item(page, section)

    def _list_results(self, sections: list[manual.Section]) -> None:
        """Each page stands where its best section does."""
        pages = dict.fromkeys(section.page for section in sections)
        groups = {page: self._group(manual.title_of(page)) for page in pages}
        for section in sections:
            item = self._item(groups[section.page], section)
            if section.level == 1:
                item.setText(0, self.tr("Introduction"))
        if not sections:
            self._group(self.tr("Nothing was found"))

    def _group(self, title: str) -> QTreeWidgetItem:
        group, font = QTreeWidgetItem(self.topics, [title]), self.font()
        font.setBold(True)
        group.setFont(0, font)
        group.setExpanded(True)
        return group

    def _item(self, parent: QTreeWidgetItem, section: manual.Section) -> QTreeWidgetItem:
        item = self._items[section.address] = QTreeWidgetItem(parent, [section.title])
        item.setData(0, _ADDRESS, section.address)
        item.setSizeHint(0, QSize(0, em(self) + 6))
        return item

    def _on_topic_chosen(self, item: QTreeWidgetItem | None) -> None:
        if item and (address := item.data(0, _ADDRESS)):
            self.page.go_to(address)

    def _on_page_changed(self) -> None:
        if not (page := self.page.file):
            return
        self.setWindowTitle(self.tr("{0} – Runbell manual").format(manual.title_of(page)))
        self.topics.blockSignals(True)
        if item := self._items.get(self.page.address):
            self.topics.setCurrentItem(item)
        else:
            self.topics.selectionModel().clear()
        self.topics.blockSignals(False)
