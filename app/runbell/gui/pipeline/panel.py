"""The part of a task's pane that shows its pipeline, for one run."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.pipeline.graph import Graph, StepBox
from runbell.gui.theme import Tone, run_style
from runbell.gui.widgets.labels import LineLabel, let_shrink
from runbell.gui.widgets.layouts import across, down, flat_button, rule
from runbell.gui.widgets.table import Cell
from runbell.gui.wording import for_window
from runbell.model.run import Run
from runbell.model.wording import listed_briefly
from runbell.planning.pipelines import Absence, Pipeline, Step
from runbell.system.instance_lock import Place

# Each is a widget, and making more at once would stall the window.
_MOST_STEPS = 100


class PipelinePanel(QWidget):
    """It is hidden for a task that is in no pipeline."""

    place_asked = Signal(object)

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.caption = LineLabel(tone=Tone.MUTED)
        self.graph = Graph()
        self.own: Step | None = None
        """The step whose pane this is."""
        self.tab_stops: list[QWidget] = [self.graph]
        self._clock = backend.clock
        self._steps: dict[str, Step] = {}
        self._shown: dict[StepBox, tuple[object, ...]] = {}
        """All that each box's words depend on."""
        let_shrink(self.caption)
        self._heading = across((self.caption, 1), spacing=2, margins=(12, 2))
        self.setLayout(down(self._heading, self.graph, rule()))
        self.graph.step_clicked.connect(self._on_step_clicked)
        self.hide()

    def offer(self, *actions: QAction) -> None:
        for action in actions:
            button = flat_button(action)
            self._heading.addWidget(button)
            self.tab_stops.append(button)
            action.visibleChanged.connect(partial(_follow, action, button))
            _follow(action, button)

    def show_pipeline(self, task_id: int, pipeline: Pipeline | None) -> None:
        steps, chosen = pipeline or ([], None)
        self.own = next((step for step in steps if step.record.id == task_id), None)
        self.setVisible(len(steps) > 1)
        if self.own is None or len(steps) < 2:
            self.own = None
            return
        first = max(min(steps.index(self.own) - _MOST_STEPS // 2, len(steps) - _MOST_STEPS), 0)
        shown = steps[first : first + _MOST_STEPS]
        self._steps = {step.name: step for step in shown}
        self.caption.setText(self._caption(pipeline, len(shown)) if pipeline else "")
        self.graph.show_steps(shown, self.own.name)
        today, zone = self._clock.today(), self._clock.zone()
        before, self._shown = self._shown, {}
        for step in shown:
            box, is_own = self.graph.boxes[step.name], step is self.own
            self._shown[box] = step, is_own, chosen and chosen.due, today, zone
            if self._shown[box] != before.get(box):
                cell = self._cell(step, chosen)
                box.show_step(cell, self._story(step, cell), is_own=is_own)

    def _caption(self, pipeline: Pipeline, shown: int) -> str:
        steps, chosen = pipeline
        parts = [self.tr("Pipeline")]
        if chosen:
            files = (step.run.file_name for step in steps if step.run)
            parts += filter(None, (chosen.file_name or next(filter(None, files), None),))
            parts.append(self.tr("due {0}").format(self._when(chosen.due)))
        if shown < len(steps):
            parts.append(self.tr("{0} of {1} steps").format(shown, f"{len(steps):,}"))
        return " · ".join(parts)

    def _cell(self, step: Step, chosen: Run | None) -> Cell:
        if step.run:
            style = run_style(step.run.state)
            return Cell(style.words, style.icon, style.tone, self._remark(step, step.run, chosen))
        if step.absence is Absence.PRUNED:
            return Cell(self.tr("No longer on record"), "help-circle-outline", Tone.MUTED)
        if step.absence is Absence.TO_COME:
            names = listed_briefly(step.waits_for, most=2)
            return Cell(
                self.tr("Waits for {0}").format(names), "dots-horizontal-circle-outline", Tone.MUTED
            )
        return Cell(self.tr("Not run"), "circle-outline", Tone.MUTED)

    def _remark(self, step: Step, run: Run, chosen: Run | None) -> str:
        """The one thing that is most worth the little room."""
        if run.awaits_lock:
            return self.tr("lock: {0}").format(run.lock)
        if chosen and not run.spans(chosen.due):
            return self._when(run.due)
        if step.follows_earlier_attempt and run.started:
            return self.tr("earlier")
        if run.attempt > 1:
            return self.tr("attempt {0}").format(run.attempt)
        return "" if run.duration is None else formatting.duration(run.duration)

    def _story(self, step: Step, cell: Cell) -> str:
        task, run = step.record.task, step.run
        due = self.tr("{0}, due {1}").format(cell.text, self._when(run.due)) if run else ""
        follows = task.describe_schedule(self._clock.zone()) if task and step.after else ""
        lines = (due, for_window(step.reason or ""), follows)
        return "\n".join(filter(None, lines))

    def _when(self, time: datetime) -> str:
        return formatting.in_sentence(time, self._clock.zone(), self._clock.now())

    def _on_step_clicked(self, name: str) -> None:
        step, box = self._steps[name], self.graph.boxes[name]
        # From the latest runs it leads to the latest, so that the pane goes on following them.
        is_latest = all(map(_has_its_latest, self._steps.values()))
        # Left to itself, the pane of such a step opens on the file that failed.
        is_latest &= not step.record.progress.failed_files
        number = step.run.number if step.run and not is_latest else None
        self.place_asked.emit(Place(step.record.id, number))
        box.setFocus()


def _has_its_latest(step: Step) -> bool:
    """Its record was read before its run, and may be the older of the two."""
    run, record = step.run, step.record
    if run is None:
        return not record.open_runs
    return run.number >= record.run_count and all(r.number == run.number for r in record.open_runs)


def _follow(action: QAction, button: QWidget) -> None:
    """Only in a tool bar does a button hide with its action."""
    button.setVisible(action.isVisible())
