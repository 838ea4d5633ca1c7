"""A check box that can be seen in both schemes."""

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QStyle, QStyleOptionButton

from runbell.gui import theme
from runbell.gui.theme import Tone


class CheckBox(QCheckBox):
    """Fusion outlines the box in a shade darker than the window, which a dark scheme swallows."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if theme.is_dark():
            option = QStyleOptionButton()
            self.initStyleOption(option)
            box = self.style().subElementRect(QStyle.SubElement.SE_CheckBoxIndicator, option, self)
            with QPainter(self) as painter:
                painter.setPen(theme.color(Tone.ACCENT if self.hasFocus() else Tone.MUTED))
                painter.drawRect(box.adjusted(0, 0, -1, -1))
