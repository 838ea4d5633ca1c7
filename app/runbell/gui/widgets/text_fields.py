"""Fields that are typed into, and those for a file or a folder."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QSignalBlocker, QSize, Qt
from PySide6.QtGui import (
    QFont,
    QFontDatabase,
    QKeyEvent,
    QPainter,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import (
    QFileDialog,
    QFrame,
    QLineEdit,
    QPlainTextEdit,
    QSizePolicy,
    QStyle,
    QStyleOptionFrame,
    QTextEdit,
    QWidget,
)

from runbell.gui.widgets.controls import EditableComboBox, IconButton
from runbell.gui.widgets.form import Field
from runbell.gui.widgets.layouts import control_height, em
from runbell.gui.widgets.notations import TEXT, Notation, optional
from runbell.system.files import absolute

T = TypeVar("T")

# QLineEdit silently cuts text at 32,767 characters unless told otherwise.
LONGEST_LINE = 2**31 - 1
_MOST_LINES = 8
_BORDER = 2
_PADDING = 2


def code_font(widget: QWidget) -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(widget.font().pointSizeF())
    return font


def read_only_text(name: str) -> QPlainTextEdit:
    """Tab leaves it, and its text can be selected with the keys."""
    text = QPlainTextEdit()
    text.setAccessibleName(name)
    text.setReadOnly(True)
    text.setTabChangesFocus(True)
    keyboard = Qt.TextInteractionFlag.TextSelectableByKeyboard
    text.setTextInteractionFlags(text.textInteractionFlags() | keyboard)
    return text


def selecting(document: QTextDocument, start: int, end: int) -> QTextCursor:
    cursor = QTextCursor(document)
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def marking(cursor: QTextCursor, style: QTextCharFormat) -> QTextEdit.ExtraSelection:
    marked = QTextEdit.ExtraSelection()
    marked.cursor, marked.format = cursor, style  # type: ignore[attr-defined, unused-ignore]
    return marked


def qt_length(text: str) -> int:
    """Qt counts in units of UTF-16."""
    return len(text.encode("utf-16-le", "replace")) // 2


def blocks_in_view(edit: QPlainTextEdit) -> Iterator[QTextBlock]:
    block, bottom = edit.firstVisibleBlock(), edit.viewport().height()
    top = edit.blockBoundingGeometry(block).translated(edit.contentOffset()).top()
    while block.isValid() and top <= bottom:
        yield block
        top, block = top + edit.blockBoundingRect(block).height(), block.next()


class LineField(Field[T]):
    def __init__(self, notation: Notation[T], placeholder: str = "") -> None:
        self.edit = QLineEdit()
        super().__init__(self.edit)
        self._notation = notation
        self.edit.setTextMargins(1, 0, 1, 0)
        self.edit.setMaxLength(LONGEST_LINE)
        self.edit.setPlaceholderText(placeholder)
        self.edit.textChanged.connect(self.changed)

    def insert(self, text: str) -> None:
        """At the cursor, which goes to the end if the user has not been in the field."""
        if not self.edit.isModified() and not self.edit.cursorPosition():
            self.edit.end(False)
        self.edit.insert(text)

    def _show(self, value: T) -> None:
        self.edit.setText(self._notation.write(value))
        self.edit.setCursorPosition(0)

    def _shown(self) -> str:
        return self.edit.text()

    def _read(self) -> T:
        return self._notation.read(self._shown())


class SuggestingField(Field[T]):
    """A line with a list of likely values."""

    def __init__(self, notation: Notation[T], likely: Iterable[T], placeholder: str = "") -> None:
        self.combo = EditableComboBox()
        super().__init__(self.combo, fill=False)
        self.edit = self.combo.edit
        self._notation = notation
        self.combo.setFixedWidth(em(self) * 12)
        self.combo.addItems([notation.write(value) for value in likely])
        self.edit.setPlaceholderText(placeholder)
        self.combo.editTextChanged.connect(self.changed)

    def suggest(self, likely: Iterable[T]) -> None:
        # A combo box takes its first item for its text.
        with QSignalBlocker(self):
            typed = self._shown()
            self.combo.addItems([self._notation.write(value) for value in likely])
            self.combo.setCurrentIndex(self.combo.findText(typed))
            self.combo.setEditText(typed)

    def _show(self, value: T) -> None:
        text = self._notation.write(value)
        self.combo.setCurrentIndex(self.combo.findText(text))
        self.combo.setEditText(text)

    def _shown(self) -> str:
        return self.combo.currentText()

    def _read(self) -> T:
        return self._notation.read(self._shown())


class GrowingEdit(QPlainTextEdit):
    """As tall as its text, within limits. Enter begins a new line, and never saves."""

    def __init__(self, lines: int) -> None:
        super().__init__()
        self._fewest_lines = lines
        self.setTabChangesFocus(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.document().setDocumentMargin(_PADDING)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setViewportMargins(*[_BORDER] * 4)
        self.textChanged.connect(self._fit)

    def text(self) -> str:
        # toPlainText would turn no-break spaces into spaces.
        return self.document().toRawText().replace("\u2029", "\n")

    def sizeHint(self) -> QSize:
        return QSize(em(self) * 10, self.minimumHeight())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Paint:
            self._paint_frame()
        elif event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self.update()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        else:
            # With Shift, Qt would insert a Unicode line separator, which no shell knows.
            self.insertPlainText("\n")
            self.ensureCursorVisible()

    def _paint_frame(self) -> None:
        """That of a line edit, which unlike its own shows the focus."""
        option = QStyleOptionFrame()
        option.initFrom(self)
        option.lineWidth = 1  # type: ignore[attr-defined, unused-ignore]
        with QPainter(self) as painter:
            self.style().drawPrimitive(QStyle.PrimitiveElement.PE_PanelLineEdit, option, painter)

    def _most_lines(self) -> int:
        return _MOST_LINES

    def _line_height(self) -> int:
        return self.fontMetrics().lineSpacing() + 1

    def _fit(self) -> None:
        most = self._most_lines()
        lines = max(self._count_lines(most), self._fewest_lines)
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAlwaysOn if lines > most else policy.ScrollBarAlwaysOff
        )
        text = min(lines, most) * self._line_height()
        self.setFixedHeight(max(text + 2 * (_BORDER + _PADDING), control_height(self)))

    def _count_lines(self, most: int) -> int:
        """As they are wrapped, up to a little over the most that are shown."""
        lines, block = 0, self.document().firstBlock()
        while block.isValid() and lines <= most:
            # Asking for its size has the block laid out.
            self.blockBoundingRect(block)
            lines, block = lines + block.lineCount(), block.next()
        return lines


class TextField(Field[T]):
    """Text that may run to several lines, in a fixed-width font if it is `code`."""

    def __init__(
        self,
        notation: Notation[T],
        placeholder: str = "",
        *,
        lines: int = 1,
        code: bool = True,
        kind: type[GrowingEdit] = GrowingEdit,
    ) -> None:
        self.edit = kind(lines)
        super().__init__(self.edit)
        self._notation = notation
        if code:
            self.edit.setFont(code_font(self))
        self.edit.setPlaceholderText(placeholder)
        self.edit.textChanged.connect(self.changed)

    def insert(self, text: str) -> None:
        self.edit.insertPlainText(text)

    def _show(self, value: T) -> None:
        self.edit.setPlainText(self._notation.write(value))

    def _shown(self) -> str:
        return self.edit.text()

    def _read(self) -> T:
        return self._notation.read(self._shown())


class BrowseButton(IconButton):
    """Stands at the end of `field`, and hands the path to `chosen`."""

    def __init__(
        self, field: Field[Any], title: str, chosen: Callable[[str], None], *, folder: bool = False
    ) -> None:
        super().__init__("folder-open-outline" if folder else "file-search-outline", title)
        self._chosen = chosen
        self._folder = folder
        field.row.addWidget(self, alignment=Qt.AlignmentFlag.AlignTop)
        self.clicked.connect(self._on_clicked)

    def _on_clicked(self) -> None:
        dialog = QFileDialog(self.window(), self.accessibleName(), str(Path.home()))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        modes = QFileDialog.FileMode
        dialog.setFileMode(modes.Directory if self._folder else modes.ExistingFile)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly, self._folder)
        dialog.fileSelected.connect(self._chosen)
        dialog.open()


def folder_field(placeholder: str) -> LineField[str | None]:
    field = LineField(optional(TEXT), placeholder)
    title = QCoreApplication.translate("Paths", "Choose a folder")
    BrowseButton(field, title, field.enter, folder=True)
    return field


def path_field(placeholder: str) -> LineField[str]:
    """For a file or a folder, which need not exist yet."""
    field = LineField(Notation(str, from_home), placeholder)
    BrowseButton(field, QCoreApplication.translate("Paths", "Choose a file"), field.enter)
    title = QCoreApplication.translate("Paths", "Choose a folder")
    BrowseButton(field, title, field.enter, folder=True)
    return field


def file_to_write(placeholder: str) -> LineField[str | None]:
    return LineField(optional(Notation(str, from_home)), placeholder)


def from_home(typed: str) -> str:
    """The folder that the window was started in means nothing to its user."""
    path = typed.strip()
    return path and str(absolute(path if path.startswith("~") else Path.home() / path))
