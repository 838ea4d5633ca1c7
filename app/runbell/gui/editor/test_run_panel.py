"""A test run of the task in the editor, and the panel that shows it."""

import logging
import threading
import time
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.theme import Tone
from runbell.gui.timers import repeating
from runbell.gui.widgets.controls import Button, IconButton
from runbell.gui.widgets.labels import Note
from runbell.gui.widgets.layouts import across, column, em
from runbell.gui.widgets.text_fields import code_font, read_only_text
from runbell.model.actions import Sql
from runbell.model.checks import CHECK_FIELDS
from runbell.model.conditions import DriveMounted
from runbell.model.errors import RunbellError
from runbell.model.policies import Notify
from runbell.model.run import Run, RunState
from runbell.model.task import Task
from runbell.model.triggers import OnStart
from runbell.model.wording import listed_briefly, shortened
from runbell.planning.locks import order_of
from runbell.runners.capture import readable
from runbell.scheduler import Scheduler
from runbell.secrets.vault import Vault

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_BYTES_SHOWN = 50_000

_POLL_MS = 50


class _Progress(NamedTuple):
    run: Run | None = None
    output: str = ""
    """The end of what it has written."""
    is_cut: bool = False
    refusal: RunbellError | None = None
    undo: Run | None = None
    """The run that was to take a change for a while back."""


def for_a_stand_in(action: Sql) -> Sql:
    """A fixed time for the undo would not fit a stand-in's triggers. Its guards stay."""
    if not action.is_for_a_while:
        return action
    return replace(action, undo_at=None, undo_after=timedelta(days=1))


def _check_locks(task: Task, scheduler: Scheduler) -> None:
    """A test runs in a scheduler of its own, which knows nothing of the real one's locks."""
    busy = [record for record in scheduler.tasks() if record.open_runs]
    # Only holders count here, so any record and run can stand for the test's.
    obstacle = busy and order_of(busy).obstacle(replace(busy[0], task=task), busy[0].open_runs[0])
    if obstacle and obstacle.holders:
        told = QCoreApplication.translate("TestRun", "{} Test it when the lock is free.")
        raise RunbellError(told.format(obstacle.describe()))


class _TestRun(threading.Thread):
    """Its own thread, so that it neither holds up the window's requests nor outlives the window."""

    def __init__(self, task: Task, values: dict[str, str], vault: Vault) -> None:
        super().__init__(name="runbell-test-run")
        self.progress = _Progress()
        # One attempt, at once. A reminder is still shown, since that is all that it does.
        action, checks = task.action, {name: getattr(task, name) for name in CHECK_FIELDS}
        if isinstance(action, Sql):
            # It must not replace the file that the task's real runs write.
            checks["must_write"] = () if action.save_to else task.must_write
            action = replace(for_a_stand_in(action), save_to=None)
        drives = tuple({need: None for need in task.needs if isinstance(need, DriveMounted)})
        kept = {"timeout": task.timeout, "needs": drives, **checks}
        self._task = Task(task.name, OnStart(), action, notify=Notify.NEVER, **kept)
        self._values = values
        self._vault = vault
        self._unwanted = threading.Event()

    def stop(self) -> None:
        self._unwanted.set()

    def run(self) -> None:
        try:
            # RUNBELL_STORE would make it the shared one.
            scheduler = Scheduler(store="")
            try:
                for name in self._task.action.secret_names:
                    scheduler.secrets.set(name, self._vault.get(name))
                scheduler.add(self._task, paused=True)
                # The user may have given up while the keyring kept us waiting.
                if self._unwanted.is_set():
                    raise RunbellError("The test run was stopped before it began.")
                self._follow(scheduler, scheduler.run_now(self._task.name, values=self._values))
                self._take_back(scheduler)
            finally:
                scheduler.stop()
        except RunbellError as error:
            self.progress = self.progress._replace(refusal=error)
        except Exception as error:
            logger.exception("A test run could not be made.")
            self.progress = self.progress._replace(refusal=RunbellError(str(error)))

    def _take_back(self, scheduler: Scheduler) -> None:
        """Its scheduler ends with the test, and a change for a while would then stay for ever."""
        name = self._task.name
        if self._task.action.is_for_a_while and scheduler.changes(name).can_undo:
            undo = scheduler.undo(name)
            while undo.is_open:
                time.sleep(_POLL_SECONDS)
                undo = scheduler.refresh(undo)
            self.progress = self.progress._replace(undo=undo)

    def _follow(self, scheduler: Scheduler, run: Run) -> None:
        tail, size = b"", 0
        # If the program is ending, `stop` on the way out deals with the run.
        while run.is_open and threading.main_thread().is_alive():
            if self._unwanted.wait(_POLL_SECONDS):
                self._unwanted.clear()
                scheduler.stop_run(self._task.name)
            run = scheduler.refresh(run)
            fresh = scheduler.output(run, size)
            tail, size = (tail + fresh)[-_BYTES_SHOWN:], size + len(fresh)
            output = readable(tail) if fresh else self.progress.output
            self.progress = _Progress(run, output, size > len(tail))


class TestRunPanel(QWidget):
    """Hidden until a run starts. Hiding it, or its dialog, stops the run."""

    running_changed = Signal(bool)
    refused = Signal(object)
    """Carries the error for which the task could not be run at all."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self._run: _TestRun | None = None
        self._shown = ""
        self.status = Note()
        self.stop_button = Button(self.tr("S&top"), "stop")
        self.close_button = IconButton("close", self.tr("Close the test run"))
        self.output = read_only_text(self.tr("Output of the test run"))
        self.output.setFont(code_font(self))
        self.output.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.output.setFixedHeight(em(self) * 7)
        self.status.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header = across((self.status, 1), self.stop_button, self.close_button)
        column(self, header, self.output)
        self._timer = repeating(self, _POLL_MS, self._on_tick)
        self.stop_button.clicked.connect(self._on_stop)
        self.close_button.clicked.connect(self.hide)
        self.hide()

    def start(self, task: Task, values: dict[str, str]) -> None:
        if task.locks:
            begin = partial(self._begin, task, values)
            self._backend.call(
                self, partial(_check_locks, task), lambda _: begin(), self.refused.emit
            )
        else:
            self._begin(task, values)

    def _begin(self, task: Task, values: dict[str, str]) -> None:
        if self._run or not self.window().isVisible():
            return
        self._run = _TestRun(task, values, self._backend.secrets)
        self._run.start()
        self._timer.start()
        self._show_output("")
        self.output.setPlaceholderText("")
        unlocked = self.tr("Running… It holds no lock, so other tasks do not wait for it.")
        self.status.say(unlocked if task.locks else self.tr("Running…"), Tone.ACCENT)
        self.stop_button.show()
        self.show()
        self.running_changed.emit(True)

    def hideEvent(self, event: QHideEvent) -> None:
        # Minimising the window also hides it, and says so by being spontaneous.
        if self._run and not event.spontaneous():
            self._run.stop()

    def _on_stop(self) -> None:
        if self._run:
            self._run.stop()
            self.status.say(self.tr("Stopping…"), Tone.ACCENT)

    def _on_tick(self) -> None:
        if self._run is None:
            return
        is_over, progress = not self._run.is_alive(), self._run.progress
        cut = self.tr("[Earlier output is left out]") + "\n" if progress.is_cut else ""
        self._show_output(cut + progress.output)
        if is_over:
            self._finish(progress)

    def _show_output(self, text: str) -> None:
        if text == self._shown:
            return
        bar = self.output.verticalScrollBar()
        place = None if bar.value() == bar.maximum() else bar.value()
        self._shown = text
        self.output.setPlainText(text.removesuffix("\n"))
        bar.setValue(bar.maximum() if place is None else place)

    def _finish(self, progress: _Progress) -> None:
        self._run = None
        self._timer.stop()
        self.stop_button.hide()
        self.output.setPlaceholderText(self.tr("No output"))
        self.running_changed.emit(False)
        if progress.run and not progress.refusal:
            self._report(progress.run, progress.undo)
        else:
            self.hide()
            self.refused.emit(progress.refusal)

    def _report(self, run: Run, undo: Run | None) -> None:
        if undo and undo.state is RunState.SUCCEEDED:
            told = self.tr("The test run made its change, and undid it. {}")
            self.status.say(told.format(undo.reason or ""), Tone.GOOD)
        elif undo:
            told = self.tr("The test run made its change, but could not undo it. {}")
            self.status.complain(told.format(undo.reason or ""))
        elif run.state is RunState.SUCCEEDED and run.duration is not None:
            took = formatting.duration(run.duration)
            told = self.tr("The test run succeeded in {}.").format(took)
            if gave := [f"{key}={shortened(text, 60)}" for key, text in run.values.items()]:
                told += " " + self.tr("It gave {}.").format(listed_briefly(gave, most=3))
            self.status.say(told, Tone.GOOD)
        elif run.state is RunState.STOPPED:
            self.status.warn(self.tr("The test run was stopped."))
        else:
            self.status.complain(self.tr("The test run failed. {}").format(run.reason or ""))
