"""A cron expression, checked as it is typed, with each part named as the cursor reaches it."""

import re

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPalette, QTextCharFormat
from PySide6.QtWidgets import QTextEdit

from runbell.gui import theme
from runbell.gui.theme import Tone
from runbell.gui.widgets.labels import Hint, let_shrink
from runbell.gui.widgets.layouts import across, em
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.painting import faded
from runbell.gui.widgets.text_fields import TextField, marking, qt_length, selecting
from runbell.model.cron import syntax
from runbell.model.cron.syntax import FIELDS, CronError, Field, split_zone
from runbell.model.errors import InputError


class CronField(TextField[str]):
    def __init__(self) -> None:
        super().__init__(TRIMMED, "0 9 * * mon-fri")
        self.wrong_span: tuple[int, int] | None = None
        self.values = Hint(wrap=False)
        self._parts = {
            syntax.SECOND: (self.tr("second"), "0–59   */10   0,30"),
            syntax.MINUTE: (self.tr("minute"), "0–59   */15   0,30"),
            syntax.HOUR: (self.tr("hour"), "0–23   */2   9-17"),
            syntax.DAY: (self.tr("day"), "1–31   1,15   L   15W"),
            syntax.MONTH: (self.tr("month"), "1–12   jan-mar   */3"),
            syntax.WEEKDAY: (self.tr("weekday"), "0–7   mon-fri   fri#2   5L"),
        }
        self.labels = {field: Hint(name, wrap=False) for field, (name, _) in self._parts.items()}
        legend = across(*self.labels.values(), (self.values, 1), spacing=round(em(self) * 0.8))
        self.values.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.edit.setToolTip(
            self.tr("* is any value, 1,15 a list, 9-17 a range, and */5 every fifth value.")
        )
        let_shrink(self.values)
        self.stack.insertLayout(1, legend)
        self.edit.cursorPositionChanged.connect(self._annotate)
        self.changed.connect(self._unmark)
        self.edit.installEventFilter(self)
        self._annotate()

    def load(self, value: str) -> None:
        super().load(value)
        self._unmark()

    def complain(self, error: InputError) -> None:
        super().complain(error)
        if isinstance(error, CronError):
            # The span counts from the start of the value, from which spaces may have been trimmed.
            indent = self.edit.text().find(self.value())
            start, end = (max(indent, 0) + edge for edge in error.span)
            self.wrong_span = (start, end)
            self._annotate()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut, QEvent.Type.PaletteChange):
            self._annotate()
        return False

    def _unmark(self) -> None:
        self.wrong_span = None
        self._annotate()

    def _annotate(self) -> None:
        text, cursor = self.edit.text(), self.edit.textCursor().position()
        current = field_at(text, cursor) if self.edit.hasFocus() else None
        for field, label in self.labels.items():
            label.setVisible(field in fields_of(text))
            _emphasise(label, field is current)
        self.values.setText(self._advice(text, current))
        self.edit.setAccessibleDescription(self.values.text())
        marks = []
        if current and (span := spans_of(text).get(current)):
            marks.append(self._mark(span, Tone.ACCENT))
        if self.wrong_span:
            marks.append(self._mark(self.wrong_span, Tone.BAD))
        self.edit.setExtraSelections(marks)

    def _advice(self, text: str, current: syntax.Field | None) -> str:
        if not fields_of(text):
            return "@hourly   @daily   @weekly   @monthly   @yearly"
        return "" if current is None else self._parts[current][1]

    def _mark(self, span: tuple[int, int], tone: Tone) -> QTextEdit.ExtraSelection:
        start, end = (qt_length(self.edit.text()[:edge]) for edge in span)
        look = QTextCharFormat()
        look.setBackground(faded(theme.color(tone), 0.2))
        if tone is Tone.BAD:
            look.setForeground(theme.color(tone))
            look.setUnderlineColor(theme.color(tone))
            look.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        return marking(selecting(self.edit.document(), start, end), look)


def _emphasise(label: Hint, current: bool) -> None:
    font = label.font()
    font.setUnderline(current)
    label.setFont(font)
    roles = QPalette.ColorRole
    label.setForegroundRole(roles.Link if current else roles.PlaceholderText)


def fields_of(expression: str) -> tuple[Field, ...]:
    """Its fields in order: none for a macro, and seconds first once there are six words."""
    times = split_zone(expression)[1]
    if times.lstrip().startswith("@"):
        return ()
    return FIELDS if len(times.split()) >= len(FIELDS) else FIELDS[1:]


def spans_of(expression: str) -> dict[Field, tuple[int, int]]:
    return dict(zip(fields_of(expression), _words(expression), strict=False))


def field_at(expression: str, cursor: int) -> Field | None:
    """The field that the cursor touches, or that would be typed next."""
    fields = fields_of(expression)
    passed = sum(end < cursor for _, end in _words(expression))
    return fields[passed] if passed < len(fields) else None


def _words(expression: str) -> list[tuple[int, int]]:
    """Where each stands, but for a zone before them."""
    spans = [word.span() for word in re.finditer(r"\S+", expression)]
    return spans[1:] if split_zone(expression)[0] else spans
