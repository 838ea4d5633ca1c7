"""Labels for plain text and icons, which follow the colour scheme."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from runbell.gui import theme
from runbell.gui.plain import PlainLabel, tooltip
from runbell.gui.theme import Tone
from runbell.gui.widgets.painting import draw_icon, draw_text


class LineLabel(PlainLabel):
    """One line that gives way when room is short, with the whole text in its tooltip."""

    def __init__(self, text: str = "", tone: Tone | None = None) -> None:
        super().__init__(text, wrap=False)
        self._tone = tone

    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(" ".join(text.splitlines()))
            self.setToolTip(tooltip(text))

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(2, 0)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        ink = theme.color(self._tone) if self._tone else self.palette().windowText().color()
        with QPainter(self) as painter:
            draw_text(painter, self.contentsRect(), self.text(), ink, self.alignment())


class ProseLabel(PlainLabel):
    """Sentences that wrap and can be copied. However long, they never push a pane about."""

    def __init__(self, most_lines: int) -> None:
        super().__init__()
        self._most_lines = most_lines
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tooltip(text))

    def heightForWidth(self, width: int) -> int:
        margins = self.contentsMargins()
        tallest = self.fontMetrics().lineSpacing() * self._most_lines
        return min(super().heightForWidth(width), tallest + margins.top() + margins.bottom())

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())


class IconLabel(QWidget):
    def __init__(self, scale: float = 1.2) -> None:
        super().__init__()
        self._icon: tuple[str, Tone | None] | None = None
        self._size = round(self.fontMetrics().height() * scale)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def set_icon(self, name: str, tone: Tone | None) -> None:
        self._icon = name, tone
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self._size, self._size)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._icon:
            with QPainter(self) as painter:
                draw_icon(painter, self._size // 2, self._size // 2, self._size, *self._icon)


def embolden(widget: QWidget, scale: float = 1) -> None:
    font = widget.font()
    font.setWeight(QFont.Weight.DemiBold)
    font.setPointSizeF(font.pointSizeF() * scale)
    widget.setFont(font)
