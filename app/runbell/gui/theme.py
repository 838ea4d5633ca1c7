"""Colours and icons, in a light and a dark scheme, and how each state is shown."""

from enum import Enum
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec
from PySide6.QtCore import QCoreApplication, QRect, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QGuiApplication,
    QIcon,
    QIconEngine,
    QPainter,
    QPalette,
    QPixmap,
)
from PySide6.QtWidgets import QApplication

from runbell.gui.shipped import shipped_folder
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import Run, RunState

translate = QCoreApplication.translate
_Role = QPalette.ColorRole

DATABASE_UNDO_ICON = "database-arrow-left-outline"
"""Unlike that of Undo in the Edit menu."""

_GLYPH_SHARE = 0.875
"""Of the icon's height. The rest is left for the font's bearings."""


class Tone(Enum):
    """What a colour means. Each has a light and a dark shade that can be read as text."""

    GOOD = ("#1a7a3c", "#5ccb83")
    WARNING = ("#945c00", "#eab551")
    BAD = ("#c22b2b", "#ff8880")
    MUTED = ("#626a75", "#a0a7b2")
    ACCENT = ("#2560c9", "#7fb0ff")


_PALETTE = {
    _Role.Window: ("#f4f5f7", "#26282d"),
    _Role.WindowText: ("#1d2127", "#e7e9ed"),
    _Role.Base: ("#ffffff", "#1c1e22"),
    _Role.AlternateBase: ("#f8f9fb", "#212328"),
    _Role.Text: ("#1d2127", "#e7e9ed"),
    _Role.PlaceholderText: ("#6f7782", "#8f96a1"),
    _Role.Button: ("#f9fafb", "#34373e"),
    _Role.ButtonText: ("#1d2127", "#e7e9ed"),
    _Role.BrightText: ("#ffffff", "#ffffff"),
    _Role.Highlight: ("#2f6bd8", "#3569c4"),
    _Role.HighlightedText: ("#ffffff", "#ffffff"),
    _Role.Accent: ("#2f6bd8", "#4f88ea"),
    _Role.Link: Tone.ACCENT.value,
    _Role.LinkVisited: Tone.ACCENT.value,
    _Role.ToolTipBase: ("#ffffff", "#34373e"),
    _Role.ToolTipText: ("#1d2127", "#e7e9ed"),
    _Role.Light: ("#ffffff", "#464a53"),
    _Role.Midlight: ("#e8eaee", "#33363c"),
    _Role.Mid: ("#d3d7dd", "#40444c"),
    _Role.Dark: ("#a9afb8", "#15161a"),
    _Role.Shadow: ("#737a84", "#0b0c0e"),
}
_DISABLED_TEXT = ("#a0a6af", "#6a707a")
_DARK_FIELD_BORDER = "#5f656f"
_ICON = ("#3d444e", "#d3d7de")

# Icons share these, so changing them recolours every icon.
_inks = {shades: QColor(shades[0]) for shades in (_ICON, _DISABLED_TEXT, *(t.value for t in Tone))}


def apply(app: QApplication, dark: bool | None = None) -> None:
    """Use the dark scheme, the light one, or the one that the system has now."""
    if dark is None:
        dark = app.styleHints().colorScheme() is Qt.ColorScheme.Dark
    # Fusion is the one style that takes every colour from the palette on every platform.
    if app.style().name() != "fusion":
        app.setStyle("Fusion")
    palette = QPalette()
    for role, shades in _PALETTE.items():
        palette.setColor(role, QColor(shades[dark]))
    for role in (_Role.WindowText, _Role.Text, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(_DISABLED_TEXT[dark]))
    for shades, ink in _inks.items():
        ink.setRgb(QColor(shades[dark]).rgb())
    app.setPalette(palette)
    if dark:
        # Fusion draws a border in a darker shade of Window, which is lost on a dark ground.
        palette.setColor(_Role.Window, QColor(_DARK_FIELD_BORDER).lighter(140))
        for field in ("QLineEdit", "GrowingEdit", "EditableComboBox"):
            app.setPalette(palette, field)  # type: ignore[arg-type]


def is_dark() -> bool:
    return QGuiApplication.palette().window().color().lightness() < 128


def color(tone: Tone) -> QColor:
    return QColor(tone.value[is_dark()])


@cache
def icon(name: str, tone: Tone | None = None) -> QIcon:
    """A Material Design icon, such as "play", whose colour follows the scheme."""
    inks = {
        QIcon.Mode.Normal: _inks[tone.value if tone else _ICON],
        QIcon.Mode.Disabled: _inks[_DISABLED_TEXT],
        QIcon.Mode.Selected: QColor(Qt.GlobalColor.white),
    }
    return QIcon(_GlyphEngine(name, inks))


class _GlyphEngine(QIconEngine):
    """It reads `inks` at each painting, so a colour that is changed in place takes effect."""

    def __init__(self, name: str, inks: dict[QIcon.Mode, QColor]) -> None:
        super().__init__()
        self._glyph = chr(int(_code_points()[name], 16))
        self._inks = inks

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        font = QFont(_family())
        font.setPixelSize(max(round(rect.height() * _GLYPH_SHARE), 1))
        painter.save()
        painter.setFont(font)
        painter.setPen(self._inks.get(mode, self._inks[QIcon.Mode.Normal]))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, self._glyph)
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        if pixmap.isNull():
            # A layout that is short of room can squeeze a button to nothing.
            return pixmap
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, pixmap.rect(), mode, state)
        return pixmap


@cache
def _family() -> str:
    font = QFontDatabase.addApplicationFontFromData(_read("ttf"))
    return QFontDatabase.applicationFontFamilies(font)[0]


@cache
def _code_points() -> dict[str, str]:
    return msgspec.json.decode(_read("json"), type=dict[str, str])


def _read(extension: str) -> bytes:
    """The font is read as a file: importing qtawesome takes longer than building the window."""
    package = find_spec("qtawesome")
    folders = (package and package.submodule_search_locations) or []
    [file] = Path(folders[0], "fonts").glob(f"materialdesignicons6-*.{extension}")
    return file.read_bytes()


def program_icon(name: str = "runbell") -> QIcon:
    return QIcon(str(shipped_folder("resources") / "icons" / f"{name}.svg"))


class StateStyle(NamedTuple):
    """Each state has words and a shape of its own, so colour is never the only cue."""

    words: str
    icon: str
    tone: Tone


def task_style(record: TaskRecord) -> StateStyle:
    alarm = Tone.MUTED if record.is_acknowledged else Tone.BAD
    if record.state is TaskState.BROKEN:
        return StateStyle(translate("States", "Broken"), "alert-octagon", alarm)
    if running := record.running:
        return result_style(running[0])
    if record.failed_undos:
        return StateStyle(translate("States", "Not undone"), "database-alert", alarm)
    if record.state is TaskState.PAUSED:
        return StateStyle(translate("States", "Paused"), "pause-circle", Tone.MUTED)
    if record.needs_attention:
        return StateStyle(translate("States", "Needs attention"), "alert", Tone.BAD)
    if record.is_acknowledged:
        return StateStyle(translate("States", "Failed"), "alert-outline", Tone.MUTED)
    if record.waiting:
        return run_style(RunState.WAITING)
    if record.undos_to_come:
        return StateStyle(translate("States", "In force"), "database-clock", Tone.ACCENT)
    if record.state is TaskState.DONE:
        return StateStyle(translate("States", "Done"), "flag-checkered", Tone.MUTED)
    return StateStyle(translate("States", "Scheduled"), "clock-outline", Tone.ACCENT)


def result_style(run: Run) -> StateStyle:
    """That of its state, with a mild mark if it is unusual but has not failed."""
    style = run_style(run.state)
    # "Succeeded" and "Failed" alone would say the opposite of how the change stands.
    if run.undoes and run.state is RunState.SUCCEEDED:
        return style._replace(words=translate("States", "Undone"))
    if run.undoes:
        return style._replace(words=translate("States", "Undo {0}").format(style.words.lower()))
    icons = {RunState.RUNNING: "progress-alert", RunState.SUCCEEDED: "alert-circle-check-outline"}
    if run.is_unusual and run.state in icons:
        return StateStyle(style.words, icons[run.state], Tone.WARNING)
    return style


@cache
def run_style(state: RunState) -> StateStyle:
    styles = {
        RunState.WAITING: (translate("States", "Waiting"), "timer-sand", Tone.WARNING),
        RunState.RUNNING: (translate("States", "Running"), "play-circle", Tone.ACCENT),
        RunState.SUCCEEDED: (translate("States", "Succeeded"), "check-circle", Tone.GOOD),
        RunState.FAILED: (translate("States", "Failed"), "close-thick", Tone.BAD),
        RunState.TIMED_OUT: (translate("States", "Timed out"), "timer-off", Tone.BAD),
        RunState.INTERRUPTED: (translate("States", "Interrupted"), "flash", Tone.BAD),
        RunState.STOPPED: (translate("States", "Stopped"), "stop", Tone.MUTED),
        RunState.SKIPPED: (translate("States", "Skipped"), "skip-next", Tone.MUTED),
        RunState.MISSED: (translate("States", "Missed"), "minus-circle-outline", Tone.WARNING),
    }
    return StateStyle(*styles[state])
