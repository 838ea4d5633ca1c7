"""One page of the manual, in the window's colours, with its links and pictures."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice

from PySide6.QtCore import QEvent, QPoint, Qt, QUrl, Signal
from PySide6.QtGui import (
    QDesktopServices,
    QImage,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import QTextBrowser, QWidget

from runbell.gui import theme
from runbell.gui.help import manual
from runbell.gui.theme import Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.actions import on_key
from runbell.gui.widgets.layouts import em, flatten
from runbell.gui.widgets.painting import faded
from runbell.gui.widgets.text_fields import code_font, marking, qt_length, selecting

_Resource = QTextDocument.ResourceType
_ROOT = QUrl("manual:/")
_REFIT_MS = 100
_MOST_MARKS = 500
_STYLE = """
    h2, h3 {{ margin-top: {line}px; }}
    p, li {{ line-height: 115%; }}
    p.picture {{ line-height: 100%; }}
    code, pre {{ font-family: "{code}"; }}
    pre {{ background-color: {shade}; white-space: pre-wrap; }}
    table {{ border-collapse: collapse; margin-top: 8px; margin-bottom: 8px; }}
    th, td {{ border: 1px solid {rule}; padding: 4px 8px; }}
    th {{ background-color: {shade}; text-align: left; }}
"""


class PageView(QTextBrowser):
    turned = Signal()
    """It has gone to another page or heading."""

    def __init__(self) -> None:
        super().__init__()
        self.address = ""
        """Such as "window.md#keys"."""
        self._words: Sequence[str] = ()
        self._top = 0
        """Where in the text the view began, before the width changed."""
        self._refitting = single_shot(self, _REFIT_MS, self._read_again)
        self.setAccessibleName(self.tr("Page"))
        self.setOpenLinks(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.document().setDocumentMargin(em(self))
        flatten(self)
        self._set_style()
        on_key(self, "Ctrl+Down", partial(super().focusNextPrevChild, True))
        on_key(self, "Ctrl+Up", partial(super().focusNextPrevChild, False))
        self.anchorClicked.connect(self._follow)
        self.sourceChanged.connect(self._on_source_changed)

    @property
    def file(self) -> str:
        return self.address.partition("#")[0]

    def go_to(self, address: str) -> None:
        self.setSource(_ROOT.resolved(QUrl(address)), _Resource.HtmlResource)

    def mark(self, words: Sequence[str]) -> None:
        """On this page and those to come."""
        self._words = words
        self._mark_words()

    def focusNextPrevChild(self, next: bool) -> bool:  # noqa: A002
        """Tab leaves the page. Qt would first stop at each link, as Ctrl+Down does here."""
        return QWidget.focusNextPrevChild(self, next)

    def loadResource(self, kind: int, name: QUrl | str) -> str | QImage:
        path = QUrl(name).path().removeprefix("/")
        return self._fitted(path) if kind == _Resource.ImageResource.value else manual.as_html(path)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.address and event.size().width() != event.oldSize().width():
            self._read_again_soon()
        super().resizeEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() is QEvent.Type.PaletteChange and self.address:
            self._set_style()
            self._read_again_soon()

    def _on_source_changed(self, source: QUrl) -> None:
        """Qt's own `source` still gives the last one."""
        self.address = source.toString().removeprefix(_ROOT.toString())
        self._refitting.stop()
        self._mark_words()
        self.turned.emit()

    def _follow(self, link: QUrl) -> None:
        target = self.source().resolved(link)
        if target.scheme() in ("http", "https"):
            QDesktopServices.openUrl(target)
        elif target.scheme() == _ROOT.scheme() and target.path()[1:] in manual.pages():
            self.setSource(target, _Resource.HtmlResource)

    def _set_style(self) -> None:
        style = _STYLE.format(
            line=em(self),
            code=code_font(self).family(),
            shade=self.palette().window().color().name(),
            rule=self.palette().mid().color().name(),
        )
        self.document().setDefaultStyleSheet(style)

    def _fitted(self, path: str) -> QImage:
        """Qt's own scaling would make the words in a picture unreadable."""
        picture, ratio = QImage(str(manual.FOLDER / path)), self.devicePixelRatioF()
        width = min(picture.width(), self.viewport().width() - 2 * em(self) - 2)
        smooth = Qt.TransformationMode.SmoothTransformation
        picture = picture.scaledToWidth(round(width * ratio), smooth)
        picture.setDevicePixelRatio(ratio)
        return picture

    def _read_again_soon(self) -> None:
        if not self._refitting.isActive():
            self._top = self.cursorForPosition(QPoint(em(self), em(self) // 2)).position()
        self._refitting.start()

    def _read_again(self) -> None:
        """For the width of its pictures, or its colours. The words at the top stay there."""
        self.setHtml(manual.as_html(self.file))
        bar, top = self.verticalScrollBar(), QTextCursor(self.document())
        top.setPosition(self._top)
        # Asking for the size finishes the layout, without which the bar cannot go that far.
        self.document().size()
        bar.setValue(bar.value() + self.cursorRect(top).top() if self._top else 0)
        self._mark_words()

    def _mark_words(self) -> None:
        style, text, marks = QTextCharFormat(), self.toPlainText(), []
        style.setBackground(faded(theme.color(Tone.WARNING), 0.3))
        pattern = "|".join(re.escape(word) for word in self._words if len(word) > 1)
        for found in islice(re.finditer(pattern, text, re.I), _MOST_MARKS) if pattern else ():
            start, end = (qt_length(text[:edge]) for edge in found.span())
            marks.append(marking(selecting(self.document(), start, end), style))
        self.setExtraSelections(marks)
