"""A run's output: read in pieces as it grows, and shown to be searched, copied and saved."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QFontDatabase, QGuiApplication, QTextCursor
from PySide6.QtWidgets import QFileDialog, QMenu, QPlainTextEdit, QWidget

from runbell.gui.backend import Backend
from runbell.gui.theme import Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.controls import IconButton
from runbell.gui.widgets.labels import LineLabel
from runbell.gui.widgets.layouts import across, down, flat_button, flatten, rule
from runbell.gui.widgets.messages import complain
from runbell.gui.widgets.search import SearchEdit
from runbell.gui.widgets.text_fields import qt_length, read_only_text, selecting
from runbell.model.errors import RunbellError
from runbell.model.run import Run
from runbell.runners.capture import readable
from runbell.scheduler import Scheduler
from runbell.system.files import write_whole

PIECE_BYTES = 8192

_FOLLOW_MS = 200
_RETRY_MS = 1000
_LONGEST_NAME = 50
_Move = QTextCursor.MoveOperation


class Piece(NamedTuple):
    lines: str
    """Finished lines, each with its line break."""
    unfinished: str
    """The last line so far, which the next piece replaces."""
    has_more: bool


class OutputReader:
    def __init__(self) -> None:
        self._fetched = 0
        self._unread = bytearray()

    def next_piece(self, fetch: Callable[[int], bytes]) -> Piece:
        """`fetch` gives the output from a byte on."""
        if len(self._unread) <= PIECE_BYTES:
            arrived = fetch(self._fetched)
            self._fetched += len(arrived)
            self._unread += arrived
        has_more = len(self._unread) > PIECE_BYTES
        end = self._unread.rfind(b"\n", 0, PIECE_BYTES) + 1
        if has_more and not end:
            return Piece(self._take_part_of_a_line(), "", has_more)
        lines = self._take(end)
        return Piece(lines, "" if has_more else readable(bytes(self._unread)), has_more)

    def _take_part_of_a_line(self) -> str:
        redrawn = self._unread.rfind(b"\r", 0, PIECE_BYTES - 1) + 1
        if redrawn:
            del self._unread[:redrawn]
            return ""
        end = PIECE_BYTES
        # A UTF-8 character has at most three continuation bytes, and is not to be cut.
        while end > PIECE_BYTES - 3 and self._unread[end] & 0xC0 == 0x80:
            end -= 1
        return self._take(end) + "\n"

    def _take(self, size: int) -> str:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return readable(taken)


class OutputView(QWidget):
    def __init__(self, backend: Backend, wrap: QAction | None = None) -> None:
        """With another view's `wrap`, the two wrap their lines alike."""
        super().__init__()
        self._backend = backend
        self.run: Run | None = None
        self._reader = OutputReader()
        self._reading = False
        self._is_searched = False
        self._following = single_shot(self, _FOLLOW_MS, self._read)
        self._retrying = single_shot(self, _RETRY_MS, self._read)
        self.text = self._make_text()
        self.search = SearchEdit(self.tr("Find in output"))
        self.search.textChanged.connect(self._on_search_changed)
        self.search.returnPressed.connect(self._find)
        self.verdict = LineLabel(tone=Tone.WARNING)
        back = partial(self._find, backward=True)
        self.find_previous = action(self, self.tr("Find previous"), back, "chevron-up", "Shift+F3")
        self.find_next = action(self, self.tr("Find next"), self._find, "chevron-down", "F3")
        self.copy_all = action(self, self.tr("&Copy the output"), self._copy, "content-copy")
        self.save = action(self, self.tr("&Save the output…"), self._save, "content-save-outline")
        self.save.setEnabled(False)
        self.addAction(self.save)
        self.wrap = wrap or self._make_wrap()
        self.wrap.toggled.connect(self._on_wrap_toggled)
        self._on_wrap_toggled(self.wrap.isChecked())
        self.menu = QMenu(self)
        fill(self.menu, self.copy_all, self.save, self.wrap)
        self.more = IconButton("dots-horizontal", self.tr("More for the output"))
        self.more.clicked.connect(
            lambda: self.menu.popup(self.more.mapToGlobal(self.more.rect().bottomLeft()))
        )
        finding = (flat_button(a, with_text=False) for a in (self.find_previous, self.find_next))
        self.tools = across(
            (self.search, 1), self.verdict, *finding, self.more, spacing=4, margins=(8, 4)
        )
        self.setLayout(down(self.text, rule(), self.tools))

    def begin_search(self) -> None:
        self.search.begin()

    def show_run(self, run: Run | None) -> None:
        shown, self.run = self.run, run
        self.save.setEnabled(bool(run and run.started))
        if run == shown:
            return
        if not (run and shown and run.id == shown.id):
            self._reader, self._reading = OutputReader(), False
            self._is_searched = False
            self.text.clear()
            self.text.setPlaceholderText("")
            self.verdict.setText("")
        self._read()

    def _make_text(self) -> QPlainTextEdit:
        text = read_only_text(self.tr("Output"))
        text.setUndoRedoEnabled(False)
        flatten(text)
        text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        text.document().setDocumentMargin(8)
        text.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        text.customContextMenuRequested.connect(self._on_menu_asked)
        return text

    def _make_wrap(self) -> QAction:
        wrap = QAction(self.tr("&Wrap long lines"), self)
        wrap.setCheckable(True)
        wrap.setChecked(True)
        return wrap

    def _on_menu_asked(self, place: QPoint) -> None:
        menu = self.text.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill(menu, None, *self.menu.actions())
        menu.popup(self.text.viewport().mapToGlobal(place))

    def _on_wrap_toggled(self, wraps: bool) -> None:
        modes = QPlainTextEdit.LineWrapMode
        self.text.setLineWrapMode(modes.WidgetWidth if wraps else modes.NoWrap)

    def _read(self) -> None:
        run, reader = self.run, self._reader
        if run and not self._reading:
            self._reading = True
            self._backend.call(
                self,
                lambda scheduler: reader.next_piece(partial(scheduler.output, run)),
                partial(self._on_piece, reader, run),
                partial(self._on_failed, reader),
            )

    def _on_failed(self, reader: OutputReader, error: RunbellError) -> None:
        if reader is self._reader:
            self._reading = False
            self.text.setPlaceholderText(str(error))
            self._retrying.start()

    def _on_piece(self, reader: OutputReader, run: Run, piece: Piece) -> None:
        if reader is not self._reader:
            return
        self._reading = False
        self._append(piece)
        if piece.has_more or run != self.run:
            self._read()
            return
        if self.search.text() and not self._is_searched:
            self._on_search_changed()
        self._is_searched = True
        self.text.setPlaceholderText(self._why_empty(run))
        # Qt repaints when a placeholder comes or goes, but not when its words change.
        self.text.viewport().update()
        if run.is_open:
            self._following.start()

    def _append(self, piece: Piece) -> None:
        cursor = QTextCursor(self.text.document())
        cursor.movePosition(_Move.End)
        cursor.movePosition(_Move.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        if not piece.lines and cursor.selectedText() == piece.unfinished:
            return
        bar = self.text.verticalScrollBar()
        was_at_end = bar.value() == bar.maximum()
        block = cursor.block()
        cursor.insertText(piece.lines + piece.unfinished)
        # Qt would make the layouts of all lines at once, at the next change of width or wrapping.
        while block.isValid():
            block.layout()
            block = block.next()
        if was_at_end:
            bar.setValue(bar.maximum())

    def _why_empty(self, run: Run) -> str:
        if run.is_open:
            return self.tr("No output yet.")
        return self.tr("No output.") if run.started else self.tr("It did not start.")

    def _on_search_changed(self) -> None:
        cursor = self.text.textCursor()
        cursor.setPosition(cursor.selectionStart())
        self.text.setTextCursor(cursor)
        self._find()

    def _find(self, *, backward: bool = False) -> None:
        wanted, cursor = self.search.text(), self.text.textCursor()
        place = cursor.selectionStart() if backward else cursor.selectionEnd()
        # QTextDocument.find goes line by line, which is too slow for very many.
        found = wanted and _search(self.text.toPlainText(), wanted, place, backward=backward)
        if found:
            self.text.setTextCursor(selecting(self.text.document(), *found))
        self.verdict.setText(self.tr("Not found") if found is None else "")

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.text.toPlainText())

    def _save(self) -> None:
        if (run := self.run) is None:
            return
        chooser = QFileDialog(self, self.tr("Save the Output"), str(Path.home()))
        chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        name = re.sub(r"\W+", "-", run.task[:_LONGEST_NAME]).strip("-") or "output"
        started = (run.started or run.due).astimezone(self._backend.clock.zone())
        chooser.selectFile(f"{name}-{started:%Y-%m-%d-%H%M%S}.log")
        chooser.fileSelected.connect(partial(self._save_to, run))
        chooser.open()

    def _save_to(self, run: Run, path: str) -> None:
        # A folder on a network may take its time.
        self._backend.call_apart(
            self,
            partial(_write_output, run, Path(path)),
            failed=lambda error: complain(self, str(error)),
        )


def _search(text: str, wanted: str, place: int, *, backward: bool) -> tuple[int, int] | None:
    """The next match in any case, going round at the end. Places are as Qt counts them."""
    # "İ" is the one letter that gets longer in lower case.
    text, wanted = (each.replace("İ", "i").lower() for each in (text, wanted))
    here = len(text.encode("utf-16-le")[: place * 2].decode("utf-16-le", "ignore"))
    found = text.rfind(wanted, 0, here) if backward else text.find(wanted, here)
    if found < 0:
        found = text.rfind(wanted) if backward else text.find(wanted)
    if found < 0:
        return None
    start = qt_length(text[:found])
    return start, start + qt_length(wanted)


def _write_output(run: Run, path: Path, scheduler: Scheduler) -> None:
    output = scheduler.output(run)
    if len(output) < run.output_size:
        raise RunbellError("The output of this run is no longer kept, so nothing was saved.")
    try:
        write_whole(path, output)
    except OSError as error:
        raise RunbellError(f"The output cannot be saved to {path}: {error.strerror}.") from None
