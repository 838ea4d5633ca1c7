"""Lead from a failed run to the line of its script: by a button, and by links in its output."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QTextBlock, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from runbell.gui import theme
from runbell.gui.backend import Backend
from runbell.gui.blame import Blame, read_blame
from runbell.gui.lookup import Lookup
from runbell.gui.theme import Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.controls import LinkButton
from runbell.gui.widgets.labels import LineLabel
from runbell.gui.widgets.layouts import across, down, rule
from runbell.gui.widgets.text_fields import blocks_in_view, code_font, marking, qt_length
from runbell.model.actions import Shell
from runbell.model.record import TaskRecord
from runbell.model.run import Run
from runbell.runners.script_lines import ScriptLines

_LONGEST_LINE = 200


class FailedLine(QWidget):
    """Hidden, unless the run blames a line, and the task still has the script that it ran."""

    line_asked = Signal(object, int)
    """With the task's record."""

    def __init__(self, backend: Backend, output: QPlainTextEdit) -> None:
        super().__init__()
        self.button = LinkButton(self.tr("Edit the line"), "pencil-outline")
        self.code = LineLabel(tone=Tone.MUTED)
        self.code.setFont(code_font(self))
        self._links = _Links(output)
        self._record: TaskRecord | None = None
        self._shown: object = None
        self._line = 0
        self._reading = Lookup(backend, self, delay_ms=0)
        self.setLayout(down(across(self.button, (self.code, 1), margins=(4, 2)), rule()))
        self._reading.answered.connect(self._show)
        self._links.followed.connect(self._ask_for)
        self.button.clicked.connect(lambda: self._ask_for(self._line))
        self.hide()

    def show_run(self, record: TaskRecord | None, run: Run | None) -> None:
        self._record = record
        shown, self._shown = self._shown, (record and record.version, run)
        if shown == self._shown:
            return
        self._reading.cancel()
        self._show(Blame())
        action = record.task.action if record and record.task else None
        if isinstance(action, Shell) and run and run.started and not run.is_open:
            self._reading.ask(partial(read_blame, action, run))

    def _show(self, blame: Blame) -> None:
        script, line = blame
        self._links.use(script)
        if script and line:
            self._line = line
            self.button.setText(self.tr("Edit line {0}").format(line))
            self.code.setText(script.lines[line - 1].strip()[:_LONGEST_LINE])
        self.setVisible(line is not None)

    def _ask_for(self, line: int) -> None:
        self.line_asked.emit(self._record, line)


class _Links(QObject):
    """Underlines each mention of a line that is in view. A click follows it, and so does Enter."""

    followed = Signal(int)

    def __init__(self, text: QPlainTextEdit) -> None:
        super().__init__(text)
        self._text = text
        self._script: ScriptLines | None = None
        self._underlining = single_shot(self, 0, self._underline)
        text.textChanged.connect(self._on_view_changed)
        text.verticalScrollBar().valueChanged.connect(self._on_view_changed)
        text.viewport().setMouseTracking(True)
        text.viewport().installEventFilter(self)
        text.installEventFilter(self)

    def use(self, script: ScriptLines | None) -> None:
        self._script = script
        self._underline()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind, line = event.type(), None
        if kind in (QEvent.Type.Resize, QEvent.Type.PaletteChange):
            self._on_view_changed()
        elif isinstance(event, QMouseEvent):
            under = self._line_at(event.position().toPoint())
            shapes = Qt.CursorShape
            self._text.viewport().setCursor(
                shapes.PointingHandCursor if under else shapes.IBeamCursor
            )
            is_click = (
                kind is QEvent.Type.MouseButtonRelease
                and event.button() is Qt.MouseButton.LeftButton
                and not self._text.textCursor().hasSelection()
            )
            line = under if is_click else None
        elif isinstance(event, QKeyEvent) and kind is QEvent.Type.KeyPress:
            is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
            link = self._link_in(self._text.textCursor().block()) if is_enter else None
            line = link[0] if link else None
        if line:
            self.followed.emit(line)
        return bool(line) and kind is QEvent.Type.KeyPress

    def _on_view_changed(self) -> None:
        if self._script:
            self._underlining.start()

    def _link_in(self, block: QTextBlock) -> tuple[int, QTextCursor] | None:
        """The line that it leads to, and its words."""
        text = block.text()
        if not (self._script and (mention := self._script.mention_in(text))):
            return None
        start, end = (qt_length(text[:n]) for n in (mention.start, mention.end))
        words = QTextCursor(block)
        words.setPosition(block.position() + start)
        words.setPosition(block.position() + end, QTextCursor.MoveMode.KeepAnchor)
        return mention.line, words

    def _line_at(self, point: QPoint) -> int | None:
        place = self._text.cursorForPosition(point)
        # Below the text, the nearest place is still on its last line.
        is_on_text = point.y() <= self._text.cursorRect(place).bottom()
        if not (is_on_text and (link := self._link_in(place.block()))):
            return None
        line, words = link
        return line if words.selectionStart() <= place.position() <= words.selectionEnd() else None

    def _underline(self) -> None:
        style = QTextCharFormat()
        style.setForeground(theme.color(Tone.ACCENT))
        style.setFontUnderline(True)
        blocks = blocks_in_view(self._text) if self._script else ()
        links = filter(None, map(self._link_in, blocks))
        self._text.setExtraSelections([marking(words, style) for _, words in links])
