"""One run's output in a window of its own."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.detail.output import OutputView
from runbell.gui.theme import result_style
from runbell.gui.timers import single_shot
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import IconLabel, LineLabel, embolden
from runbell.gui.widgets.layouts import across, down, rule
from runbell.gui.widgets.top_level import bring_forward, resize_to_fit, set_title
from runbell.gui.wording import reason_of
from runbell.model.errors import InputError, RunbellError
from runbell.model.run import Run
from runbell.model.wording import shortened

_FOLLOW_MS = 500
_LONGEST_NAME = 60


class OutputWindow(QWidget):
    """It has no parent, so that it can be used beside a dialog, and go behind the main window."""

    def __init__(self, backend: Backend, run: Run, wrap: QAction) -> None:
        super().__init__()
        self.output = OutputView(backend, wrap)
        self.state = LineLabel()
        self.reason = LineLabel()
        self._icon = IconLabel()
        self._backend = backend
        self._following = single_shot(self, _FOLLOW_MS, self._refresh)
        clock = backend.clock
        started = formatting.date_time(run.started or run.due, clock.zone(), clock.now())
        title = self.tr("Output of {0}, {1}").format(shortened(run.task, _LONGEST_NAME), started)
        set_title(self, title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        embolden(self.state)
        heading = across(self._icon, self.state, (self.reason, 1), margins=(8, 6))
        self.setLayout(down(heading, rule(), (self.output, 1)))
        resize_to_fit(self, 50, 32)
        find = action(self, self.tr("Find"), self.output.begin_search)
        find.setShortcuts([QKeySequence("Ctrl+F"), QKeySequence("Ctrl+Shift+F")])
        leave = action(self, self.tr("Close"), self.close)
        leave.setShortcuts([QKeySequence("Ctrl+W"), QKeySequence("Esc")])
        self.addActions([find, leave])
        self.output.save.setShortcut(QKeySequence("Ctrl+S"))
        self._show_run(run)

    def _show_run(self, run: Run) -> None:
        self.run, style = run, result_style(run)
        self._icon.set_icon(style.icon, style.tone)
        self.state.setText(style.words)
        self.reason.setText(reason_of(run, self._backend.clock.zone()))
        self.output.show_run(run)
        if run.is_open:
            self._following.start()

    def _refresh(self) -> None:
        run = self.run
        self._backend.call(self, lambda s: s.refresh(run), self._show_run, self._on_failed)

    def _on_failed(self, error: RunbellError) -> None:
        self.reason.setText(str(error))
        # A run that is no longer on record will not come back, but a store may.
        if not isinstance(error, InputError):
            self._following.start()


class OutputWindows:
    """Opens them from `view`, one for each run. They go when it does."""

    def __init__(self, backend: Backend, view: OutputView) -> None:
        self.by_run: dict[str, OutputWindow] = {}
        self._backend = backend
        self._view = view

    def open(self, run: Run) -> None:
        if (window := self.by_run.get(run.id)) is None:
            window = self.by_run[run.id] = OutputWindow(self._backend, run, self._view.wrap)
            window.destroyed.connect(lambda: self.by_run.pop(run.id))
            self._view.destroyed.connect(window.deleteLater)
        bring_forward(window)
