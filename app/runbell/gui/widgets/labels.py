"""Labels, hints and notes. Users' text stays text, though Qt guesses at rich text."""

import html

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from runbell.gui import theme
from runbell.gui.theme import Tone
from runbell.gui.widgets.layouts import em, gap
from runbell.gui.widgets.painting import draw_icon, draw_text
from runbell.gui.wording import for_window
from runbell.model.wording import shortened

_LONGEST_UNWRAPPED = 70
_LONGEST_NAME = 40

_LONGEST_NOTE = 600
_ICONS = {
    Tone.BAD: "alert-circle",
    Tone.WARNING: "alert",
    Tone.GOOD: "check-circle",
    Tone.ACCENT: "progress-clock",
}


class PlainLabel(QLabel):
    def __init__(self, text: str = "", parent: QWidget | None = None, *, wrap: bool = True) -> None:
        super().__init__(parent)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setText(text)


def tooltip(text: str) -> str:
    """A tooltip has no plain mode, so it is made rich text that shows `text` as it is."""
    # Left to wrap, Qt folds even a few words into a narrow column.
    is_short = all(len(line) <= _LONGEST_UNWRAPPED for line in text.splitlines())
    spacing = "pre" if is_short else "pre-wrap"
    return f'<p style="white-space: {spacing}">{html.escape(text)}</p>' if text else ""


def set_tooltip(widget: QWidget, text: str) -> None:
    """With no description of its own, a screen reader would be given the tooltip's markup."""
    widget.setToolTip(tooltip(text))
    widget.setAccessibleDescription(text)


def menu_text(text: str) -> str:
    """In a menu, a button or a tab, "&" would mark a shortcut."""
    return text.replace("&", "&&")


def short_name(name: str) -> str:
    """A task's name, cut to leave room for what is said of it."""
    return shortened(name, _LONGEST_NAME)


def quoted(name: str) -> str:
    """A task's name, to stand in a sentence."""
    return f"“{short_name(name)}”"


class LineLabel(PlainLabel):
    """One line that gives way when room is short, with the whole text in its tooltip."""

    def __init__(self, text: str = "", tone: Tone | None = None) -> None:
        super().__init__(text, wrap=False)
        self._tone = tone

    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(" ".join(text.splitlines()))
            set_tooltip(self, text)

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
        set_tooltip(self, text)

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


class Hint(PlainLabel):
    def __init__(self, text: str = "", *, wrap: bool = True) -> None:
        super().__init__(text, wrap=wrap)
        self.setForegroundRole(QPalette.ColorRole.PlaceholderText)


class Heading(PlainLabel):
    def __init__(self, text: str = "", *, scale: float = 1, wrap: bool = False) -> None:
        super().__init__(text, wrap=wrap)
        embolden(self, scale)


class Note(PlainLabel):
    """A sentence behind an icon, which tells its tone without colour. Hidden while empty."""

    def __init__(self) -> None:
        super().__init__()
        self.tone: Tone | None = None
        self.setContentsMargins(em(self) + gap(self), 0, 0, 0)
        self.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
        let_shrink(self)
        self.hide()

    def say(self, text: str, tone: Tone) -> None:
        self.tone = tone
        self.setText(shortened(for_window(text), _LONGEST_NOTE))
        self._tint()
        self.setVisible(bool(text))
        self.update()

    def complain(self, text: str) -> None:
        self.say(text, Tone.BAD)

    def warn(self, text: str) -> None:
        self.say(text, Tone.WARNING)

    def clear(self) -> None:
        super().clear()
        self.hide()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() is QEvent.Type.PaletteChange:
            self._tint()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.tone in _ICONS:
            icon = theme.icon(_ICONS[self.tone], self.tone)
            centred = self.alignment() & Qt.AlignmentFlag.AlignVCenter
            top = (self.height() - em(self)) // 2 if centred else 0
            with QPainter(self) as painter:
                icon.paint(painter, 0, top, em(self), em(self))

    def _tint(self) -> None:
        palette = self.palette()
        if self.tone and palette.windowText().color() != theme.color(self.tone):
            palette.setColor(QPalette.ColorRole.WindowText, theme.color(self.tone))
            self.setPalette(palette)


def let_shrink(widget: QWidget) -> None:
    """Keep a long word, such as a path, from widening the dialog."""
    policy = widget.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    widget.setSizePolicy(policy)
