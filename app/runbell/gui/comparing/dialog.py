"""The dialog that compares two runs, and lets the user choose others."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from runbell.gui import formatting, theme
from runbell.gui.backend import Backend, reread
from runbell.gui.comparing.table import ComparisonTable
from runbell.gui.lookup import Lookup
from runbell.gui.theme import run_style
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.controls import CheckBox, ComboBox
from runbell.gui.widgets.labels import LineLabel, Note, ProseLabel, let_shrink, quoted
from runbell.gui.widgets.layouts import across, down, flat_button, rule
from runbell.gui.widgets.text_fields import code_font
from runbell.gui.widgets.top_level import Dialog, resize_to_fit
from runbell.model.errors import RunbellError
from runbell.model.record import TaskRecord
from runbell.model.run import Run
from runbell.model.wording import shortened
from runbell.scheduler import Scheduler
from runbell.service.comparing import Comparison, Side
from runbell.system.clock import Clock

_LONGEST_COMMAND = 2000


class _SideHeading(QWidget):
    def __init__(self, name: str, runs: Sequence[Run], chosen: Run, clock: Clock) -> None:
        super().__init__()
        self._runs = runs
        self.choice = ComboBox()
        self.command = ProseLabel(most_lines=3)
        self.ending = Note()
        self.choice.setAccessibleName(name)
        for run in runs:
            style = run_style(run.state)
            self.choice.addItem(theme.icon(style.icon, style.tone), self._title(run, clock))
        self.choice.setCurrentIndex([run.key for run in runs].index(chosen.key))
        self.command.setFont(code_font(self))
        let_shrink(self)
        self.setLayout(down(self.choice, self.command, self.ending, None, spacing=6))

    def run(self) -> Run:
        return self._runs[self.choice.currentIndex()]

    def show_side(self, side: Side) -> None:
        ran = side.task.action.headline() if side.task else self.tr("Its command is not on record.")
        self.command.setText(shortened(ran, _LONGEST_COMMAND))
        self.ending.say(side.run.reason or "", run_style(side.run.state).tone)

    def clear(self) -> None:
        self.command.setText("")
        self.ending.clear()

    def _title(self, run: Run, clock: Clock) -> str:
        parts = (
            formatting.date_time(run.started or run.due, clock.zone(), clock.now()),
            run_style(run.state).words,
            run.file_name,
            None if run.duration is None else formatting.duration(run.duration),
            self.tr("attempt {0}").format(run.attempt) if run.attempt > 1 else None,
        )
        return " · ".join(filter(None, parts))


class CompareDialog(Dialog):
    """It starts with `pair`, the older first, and offers the other `runs`."""

    def __init__(
        self,
        backend: Backend,
        record: TaskRecord,
        runs: Sequence[Run],
        pair: tuple[Run, Run],
        parent: QWidget,
    ) -> None:
        super().__init__(parent, self.tr("Compare runs of {0}").format(quoted(record.name)))
        self._record = record
        self.old = _SideHeading(self.tr("Run on the left"), runs, pair[0], backend.clock)
        self.new = _SideHeading(self.tr("Run on the right"), runs, pair[1], backend.clock)
        self.table = ComparisonTable()
        self.verdict = LineLabel()
        self.position = LineLabel()
        self.unfolded = CheckBox(self.tr("Show &all lines"))
        back, on = partial(self.table.go, forward=False), partial(self.table.go, forward=True)
        self._steps = (
            action(self, self.tr("Previous difference"), back, "chevron-up", "Shift+F3"),
            action(self, self.tr("Next difference"), on, "chevron-down", "F3"),
        )
        self._lookup = Lookup(backend, self, delay_ms=0)
        self._lay_out()
        self._lookup.answered.connect(self._on_compared)
        self._lookup.refused.connect(self._on_refused)
        self.old.choice.currentIndexChanged.connect(self._compare)
        self.new.choice.currentIndexChanged.connect(self._compare)
        self.unfolded.toggled.connect(self._compare)
        self.table.selectionModel().currentRowChanged.connect(self._show_position)
        self.table.setFocus()
        self._compare()

    def _lay_out(self) -> None:
        self.addActions(self._steps)
        heading = across((self.old, 1), (self.new, 1), spacing=24, margins=(12, 10))
        buttons = (flat_button(each, with_text=False) for each in self._steps)
        tools = across((self.verdict, 1), self.position, *buttons, self.unfolded, margins=(12, 6))
        self.setLayout(down(heading, rule(), (self.table, 1), self.table.sideways, rule(), tools))
        resize_to_fit(self, 80, 43)

    def _compare(self) -> None:
        old, new, fold = self.old.run(), self.new.run(), not self.unfolded.isChecked()
        record = self._record

        def compare(scheduler: Scheduler) -> Comparison:
            # A run whose record has gone would seem to have printed nothing.
            runs = scheduler.refresh(new), scheduler.refresh(old)
            return scheduler.compare(reread(scheduler, record).name, *runs, fold=fold)

        self._show_only(self.tr("Comparing…"))
        self._lookup.ask(compare)

    def _show_only(self, words: str) -> None:
        self.old.clear()
        self.new.clear()
        self.verdict.setText("")
        self.table.show_rows([])
        self.table.set_empty_text(words)
        self._show_position()

    def _on_refused(self, error: RunbellError) -> None:
        self._show_only(str(error))

    def _on_compared(self, comparison: Comparison) -> None:
        output = comparison.output
        self.old.show_side(comparison.old)
        self.new.show_side(comparison.new)
        self.table.set_empty_text(self.tr("Neither run printed anything."))
        self.table.show_rows(output.rows)
        if output.differing > 1:
            told = self.tr("{0} lines differ.").format(f"{output.differing:,}")
        elif output.differing:
            told = self.tr("1 line differs.")
        else:
            told = self.tr("The outputs have no real difference.")
        if output.is_partial:
            told += " " + self.tr("Only the end of a very long output was compared.")
        self.verdict.setText(told)
        self._show_position()

    def _show_position(self) -> None:
        place, count = self.table.place(), len(self.table.differences)
        self.position.setText(self.tr("{0} of {1}").format(place, count) if place else "")
        for step in self._steps:
            step.setEnabled(count > 0)
