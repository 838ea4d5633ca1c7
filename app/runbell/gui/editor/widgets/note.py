"""Small text beside a control: a hint, a warning or a complaint."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QSizePolicy, QWidget

from runbell.gui import theme
from runbell.gui.editor.widgets.layouts import em, gap
from runbell.gui.plain import PlainLabel
from runbell.gui.theme import Tone
from runbell.gui.widgets.labels import embolden
from runbell.model.wording import shortened

_LONGEST_NOTE = 600
_ICONS = {
    Tone.BAD: "alert-circle",
    Tone.WARNING: "alert",
    Tone.GOOD: "check-circle",
    Tone.ACCENT: "progress-clock",
}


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
        self.setText(shortened(text, _LONGEST_NOTE))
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
