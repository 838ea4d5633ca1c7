"""Below the form of a failing task: why it last failed, and the end of what it printed."""

from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from runbell.gui import theme
from runbell.gui.backend import Backend, reread
from runbell.gui.blame import end_of_output, read_blame
from runbell.gui.formatting import date_time
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button, IconButton
from runbell.gui.widgets.labels import Heading, IconLabel, ProseLabel
from runbell.gui.widgets.layouts import across, column, em, gap
from runbell.gui.widgets.text_fields import code_font, read_only_text
from runbell.gui.wording import reason_of
from runbell.model.record import TaskRecord
from runbell.model.run import FAILURE_STATES, Run
from runbell.scheduler import Scheduler

_LINES_SHOWN = 4


class Failure(NamedTuple):
    run: Run
    output: str
    """Its end."""
    line: int | None
    """The line that it blames, if it ran the script that is being edited."""
    is_outdated: bool
    """Whether the task has been changed since."""


def is_failing(record: TaskRecord) -> bool:
    return bool(record.progress.failing_since or _has_just_failed(record))


def _has_just_failed(record: TaskRecord) -> bool:
    return record.last is not None and record.last.state in FAILURE_STATES


def read_failure(record: TaskRecord, scheduler: Scheduler) -> Failure | None:
    """None if it is no longer on record."""
    run = record.last
    if not _has_just_failed(record):
        name = reread(scheduler, record).name
        run = next(iter(scheduler.history(name, states=FAILURE_STATES, limit=1)), None)
    if run is None:
        return None
    line = read_blame(record.task.action, run, scheduler).line if record.task else None
    is_outdated = run.version not in (None, record.version)
    return Failure(run, end_of_output(run, scheduler), line, is_outdated)


class FailurePanel(QWidget):
    line_asked = Signal(int)

    def __init__(self, backend: Backend, failure: Failure) -> None:
        super().__init__()
        run, zone = failure.run, backend.clock.zone()
        when = date_time(run.ended or run.time, zone, backend.clock.now())
        outdated = self.tr("Last failure, before the latest edit: {}")
        self.title = Heading(
            (outdated if failure.is_outdated else self.tr("Last failure: {}")).format(when)
        )
        self.reason = ProseLabel(most_lines=3)
        self.reason.setText(reason_of(run, zone) or self.tr("It {}.").format(run.state.predicate))
        self.output = self._make_output(failure.output)
        self.line_button = Button(self.tr("&Jump to line {}").format(failure.line))
        self.fold_button = IconButton("chevron-down", self.tr("Show the failure's output"))
        self.fold_button.setCheckable(True)
        self.fold_button.setChecked(True)
        icon = IconLabel()
        icon.set_icon("alert-circle", Tone.BAD)
        header = across(icon, self.title, None, self.line_button, self.fold_button)
        column(self, header, self.reason, self.output, spacing=gap(self) // 2)
        self.line_button.setVisible(failure.line is not None)
        for widget in (self.output, self.fold_button):
            widget.setVisible(bool(failure.output))
        self.line_button.clicked.connect(lambda: self.line_asked.emit(failure.line))
        self.fold_button.toggled.connect(self._on_folded)

    def showEvent(self, event: QShowEvent) -> None:
        self.output.moveCursor(QTextCursor.MoveOperation.End)

    def _make_output(self, text: str) -> QPlainTextEdit:
        output = read_only_text(self.tr("End of the failure's output"))
        output.setFont(code_font(self))
        output.setPlainText(text)
        # A long line wraps, so one is to spare.
        lines = min(text.count("\n") + 2, _LINES_SHOWN)
        output.setFixedHeight(lines * output.fontMetrics().lineSpacing() + em(self))
        return output

    def _on_folded(self, is_open: bool) -> None:
        self.output.setVisible(is_open)
        self.fold_button.setIcon(theme.icon("chevron-down" if is_open else "chevron-right"))
