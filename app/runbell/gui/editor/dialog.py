"""The dialog that makes or changes one task, and saves it."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialogButtonBox, QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.complaint import Complaint
from runbell.gui.editor.last_failure import Failure, FailurePanel, is_failing, read_failure
from runbell.gui.editor.save_task import Pause, Saved, save
from runbell.gui.editor.schedule_preview import PreviewPane
from runbell.gui.editor.task_form import TaskForm
from runbell.gui.editor.test_run_panel import TestRunPanel
from runbell.gui.editor.when_section import Timing
from runbell.gui.tasks.value_hints import Samples, brings_values, expected_values, with_needed
from runbell.gui.tasks.values_dialog import ValuesDialog
from runbell.gui.widgets.accessibility import ReadingOrder
from runbell.gui.widgets.alt_keys import IdleAltKeys
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.form import FieldError
from runbell.gui.widgets.labels import Note
from runbell.gui.widgets.layouts import Splitter, across, column, em, gap, rule
from runbell.gui.widgets.messages import confirm
from runbell.gui.widgets.top_level import FormDialog, resize_to_fit
from runbell.model.actions import Sql
from runbell.model.calendars.rules import DayRules
from runbell.model.conditions import DriveMounted
from runbell.model.errors import InputError, RunbellError, StoreError, UnknownTaskError
from runbell.model.record import TaskRecord
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.triggers import After, At, Trigger
from runbell.model.triggers.events import drive_paths
from runbell.model.wording import shortened
from runbell.planning.lifecycle import only_pending_time
from runbell.service.merging import ChangedElsewhereError, Merge

_Role = QDialogButtonBox.ButtonRole

_LONGEST_VALUE = 200


class TaskDialog(FormDialog):
    """It edits the stored task `replacing`, or else adds a new one, which may start as `task`."""

    saved = Signal(object)
    """Carries a `Saved`."""

    def __init__(
        self,
        backend: Backend,
        parent: QWidget | None = None,
        *,
        task: Task | None = None,
        replacing: TaskRecord | None = None,
    ) -> None:
        super().__init__(parent, self.tr("Edit task") if replacing else self.tr("New task"))
        self._backend = backend
        self._original = replacing.task if replacing else task
        self._replacing = replacing
        self._is_edited = self._is_saving = self._saves_once_read = False
        self._test_values: dict[str, str] = {}
        self._is_in_doubt = False
        """Whether the store has failed during a save, which it may have made nonetheless."""
        stored_name = replacing.name if replacing else None
        self.form = TaskForm(backend, self._original, stored_name)
        self.preview = PreviewPane(backend, stored_name)
        self.failure: FailurePanel | None = None
        self.problem = Note()
        self._complaint = Complaint(backend, self.form, stored_name)
        self._schedule_refusal: FieldError | None = None
        self.test_button = Button(self.tr("&Test run"), "play")
        self._buttons = QDialogButtonBox()
        self.save_button = self._buttons.addButton(self.tr("Save"), _Role.AcceptRole)
        self._buttons.addButton(self.tr("Cancel"), _Role.RejectRole)
        self._lay_out()
        if replacing and not self._original:
            self._start_afresh(replacing)
        self._connect()
        self._preview()
        self._preview_action()
        self.form.name.setFocus()
        if replacing and is_failing(replacing):
            backend.call(self, partial(read_failure, replacing), self._show_failure, lambda _: None)

    @cached_property
    def test_run(self) -> TestRunPanel:
        panel = TestRunPanel(self._backend)
        panel.running_changed.connect(self.test_button.setDisabled)
        panel.refused.connect(self._complain)
        self._footer.insertWidget(self._footer.indexOf(self.problem), panel)
        return panel

    def start_from(self, task: Task) -> None:
        self.form.load(task)
        self.form.what.page.fill_in_defaults()
        self._preview()

    def start_after(self, parent: str) -> None:
        self.form.when.load(Timing((After(parent),)))
        # The words for the options depend on it, but it is no edit of the user's.
        self.form.when.changed.emit()
        self._is_edited = False

    def has_unsaved_changes(self) -> bool:
        if self._has_new_overrides():
            return True
        if not self._is_edited:
            return False
        try:
            return self.form.value() != self._original or self.form.pause() is not None
        except FieldError:
            return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The panel of a test run takes the failure's place, as the later news."""
        is_turning = event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent)
        if is_turning and self.failure:
            self.failure.setVisible(self.test_run.isHidden())
        return False

    def reject(self) -> None:
        if self._is_saving:
            return
        self._saves_once_read = False
        if self.has_unsaved_changes():
            question = self.tr("Discard your changes to this task?")
            confirm(self, question, self.tr("&Discard"), self.tr("&Keep editing"), self.discard)
        else:
            self.discard()

    def discard(self) -> None:
        super().reject()

    def _has_new_overrides(self) -> bool:
        stored = self._replacing.progress.overrides if self._replacing else ()
        by_due = {override.due: override for override in stored}
        return any(new != by_due.get(due) for due, new in self.preview.overrides.items())

    def _start_afresh(self, broken: TaskRecord) -> None:
        self.form.name.load(broken.name)
        told = self.tr("This task cannot be read, so the form starts afresh. Its history is kept.")
        self.problem.warn(told)

    def _lay_out(self) -> None:
        panes = Splitter(Qt.Orientation.Horizontal, self.form, self.preview)
        panes.setStretchFactor(0, 1)
        self.preview.unsaved.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        buttons = across(self.test_button, (self.preview.unsaved, 100), None, self._buttons)
        footer = QWidget()
        margins = (em(self), gap(self) + 2) * 2
        self._footer = column(footer, self.problem, buttons)
        self._footer.setContentsMargins(*margins)
        column(self, (panes, 1), rule(), footer, spacing=0)
        ReadingOrder(self)
        IdleAltKeys(self)
        self.save_button.setDefault(True)
        # A size hint would be cut to two thirds of the screen, which is too little on a small one.
        resize_to_fit(self, 68, 43)

    def _show_failure(self, failure: Failure | None) -> None:
        if failure:
            self.failure = FailurePanel(self._backend, failure)
            self.failure.line_asked.connect(self.form.what.go_to_line)
            self._footer.insertWidget(0, self.failure)
            self.failure.setVisible(self.test_run.isHidden())
            self.test_run.installEventFilter(self)

    def _connect(self) -> None:
        self.form.changed.connect(self._on_changed)
        self.form.what.changed.connect(self._preview_action)
        self.form.when.changed.connect(self._preview)
        self.form.when.text.understood.connect(self._on_read)
        self.form.when.text.refused.connect(self._on_read)
        self.form.when.text.changed.connect(self._on_typed)
        self.preview.refused.connect(self._on_preview_refused)
        self.preview.accepted.connect(self._on_preview_accepted)
        self.preview.day_picked.connect(self.form.when.pick_day)
        self.test_button.clicked.connect(self._on_test)
        self._buttons.accepted.connect(self._on_save)
        self._buttons.rejected.connect(self.reject)
        shortcut = QShortcut(self)
        shortcut.setKeys([QKeySequence(keys) for keys in ("Ctrl+S", "Ctrl+Return", "Ctrl+Enter")])
        shortcut.activated.connect(self._on_save)

    def _on_changed(self) -> None:
        self._is_edited = True

    def _preview(self) -> None:
        if self.form.when.text.is_reading:
            self.preview.hold()
            return
        try:
            self.preview.show_timing(self.form.when.value())
        except FieldError as error:
            self._on_preview_refused(error)
            return
        # It stays until the preview has judged the new schedule.
        if self._schedule_refusal and self._schedule_refusal.is_in_sight():
            self._schedule_refusal.show()

    def _preview_action(self) -> None:
        self.preview.show_undo(self.form.what.page.undo_time())
        self.preview.values.word_for(type(self.form.what.page))

    def _on_preview_refused(self, error: RunbellError) -> None:
        traced = None if self.form.when.is_blank() else self._traced(error)
        self._on_preview_accepted()
        if traced:
            traced.show()
            # The form finds its own errors again at once.
            self._schedule_refusal = None if traced is error else traced
        in_sight = traced and traced.field.isVisibleTo(self)
        self.preview.show_nothing(None if in_sight else str(error))

    def _on_preview_accepted(self) -> None:
        if self._schedule_refusal:
            self._schedule_refusal.hide()
        self._schedule_refusal = None

    def _on_typed(self) -> None:
        self._saves_once_read = False

    def _on_read(self) -> None:
        if self._saves_once_read and self.isVisible():
            self._on_save()

    def _on_save(self) -> None:
        self._saves_once_read = self.form.when.text.is_reading
        if self._is_saving or self._saves_once_read:
            return
        try:
            task, pause = self.form.value(), self.form.pause()
        except FieldError as error:
            self._complain(error)
            return
        self._save(task, self._replacing, pause)

    def _save(self, task: Task, replacing: TaskRecord | None, pause: Pause | None = None) -> None:
        self._clear_complaints()
        self._set_saving(True)
        work = partial(
            save,
            task=task,
            replacing=replacing,
            pause=pause,
            again=self._is_in_doubt,
            overrides=self.preview.overrides,
        )
        # A typed password goes to the keyring, which may wait to be unlocked.
        self._backend.call_apart(self, work, self._on_saved, self._on_refused)

    def _set_saving(self, is_saving: bool) -> None:
        self._is_saving = is_saving
        # What was typed from here on would not be saved.
        for widget in (self.form, self.preview, self._buttons):
            widget.setDisabled(is_saving)

    def _on_saved(self, saved: Saved) -> None:
        self._set_saving(False)
        self.accept()
        self.saved.emit(saved)

    def _on_refused(self, error: RunbellError) -> None:
        self._set_saving(False)
        self.save_button.setFocus()
        self._is_in_doubt |= isinstance(error, StoreError)
        if isinstance(error, InputError) and self._complaint.make(error):
            return
        if isinstance(error, ChangedElsewhereError):
            self._ask_about_conflict(error)
        elif isinstance(error, UnknownTaskError):
            self._replacing = None
            advice = self.tr("The task was removed meanwhile. Save again to add it.")
            self.problem.complain(advice)
        else:
            self.problem.complain(str(error))

    def _ask_about_conflict(self, error: ChangedElsewhereError) -> None:
        question = describe_conflict(error.task, error.merge, self._backend.clock.zone())
        yes = self.tr("&Overwrite") if error.merge.overwritten else self.tr("&Save both")
        go_on = partial(self._save, error.merge.task, error.record)
        confirm(self, question, yes, self.tr("&Keep editing"), go_on)

    def _traced(self, error: RunbellError) -> FieldError | None:
        return self.form.trace(error) if isinstance(error, InputError) else None

    def _on_test(self) -> None:
        try:
            task = self.form.value_to_try()
        except FieldError as error:
            self._complain(error)
            return
        self._clear_complaints()
        triggers: tuple[Trigger, ...] = ()
        with suppress(FieldError):
            triggers = self.form.when.triggers.value()
        # The test has none of the triggers, and must not fill their drives' empty folders either.
        task = replace(task, needs=(*task.needs, *map(DriveMounted, drive_paths(triggers))))
        ask = partial(self._ask_for_values, task)
        if any(map(brings_values, triggers)):
            self._backend.call(self, partial(expected_values, triggers), ask, self._complain)
        else:
            ask({})

    def _ask_for_values(self, task: Task, expected: Samples) -> None:
        if values := with_needed(expected | self._test_values, task.action):
            dialog = ValuesDialog(self.tr("The test run gets these values."), values, self)
            dialog.chosen.connect(partial(self._confirm_test, task))
            dialog.open()
        else:
            self._confirm_test(task, {})

    def _confirm_test(self, task: Task, values: dict[str, str]) -> None:
        self._test_values = values
        start = partial(self.test_run.start, task, values)
        if caution := self._caution(task):
            confirm(self, caution, self.tr("&Run it"), self.tr("Cancel"), start)
        else:
            start()

    def _caution(self, task: Task) -> str:
        here = self.tr(
            "This test runs on this computer, with your files and secrets, "
            "and not on the machines that run the shared schedule."
        )
        cautions = [self.form.what.page.caution(), here if self._backend.is_shared else None]
        if isinstance(task.action, Sql) and (pending := self._pending_time()):
            again = self.tr(
                "It does not take the place of the task's own time, so the SQL runs again on {}. "
                "To make a change early and only once, save the task and use Run now."
            )
            cautions.insert(1, again.format(describe_time(pending, self._backend.clock.zone())))
        return "\n\n".join(filter(None, cautions))

    def _pending_time(self) -> datetime | None:
        """That of a one-off, as it would be once saved."""
        stored = self._replacing
        with suppress(FieldError):
            triggers = self.form.when.value().triggers
            if not (stored and stored.task and stored.task.triggers == triggers):
                return (
                    triggers[0].when if len(triggers) == 1 and isinstance(triggers[0], At) else None
                )
        return only_pending_time(stored) if stored else None

    def _complain(self, error: RunbellError) -> None:
        self._clear_complaints()
        if not (isinstance(error, InputError) and self._complaint.make(error)):
            self.problem.complain(str(error))

    def _clear_complaints(self) -> None:
        self._complaint.withdraw()
        self.problem.clear()


def describe_conflict(theirs: Task, merge: Merge, zone: ZoneInfo) -> str:
    opening = QCoreApplication.translate(
        "Conflict", "This task was changed elsewhere while you were editing it. It now has:"
    )
    if merge.overwritten:
        outcome = QCoreApplication.translate(
            "Conflict", "You changed {} too. Saving overwrites that, and keeps any other change."
        )
    else:
        outcome = QCoreApplication.translate("Conflict", "Saving keeps that and adds your changes.")
    changes = _parts(theirs, merge.theirs, zone)
    lines = (f"{title}: {shortened(value, _LONGEST_VALUE)}" for title, value in changes.items())
    overwritten = ", ".join(f"“{title}”" for title in _parts(theirs, merge.overwritten, zone))
    return "\n  • ".join([opening, *lines]) + "\n\n" + outcome.format(overwritten)


def _parts(task: Task, fields: frozenset[str], zone: ZoneInfo) -> dict[str, str]:
    """The parts of the form that hold `fields`, each with its value in words."""
    none = QCoreApplication.translate("Conflict", "none")
    parts = {
        "name": (QCoreApplication.translate("Conflict", "Name"), task.name),
        "action": (QCoreApplication.translate("Conflict", "What"), task.action.summary()),
        "when": (QCoreApplication.translate("Conflict", "When"), task.describe_schedule(zone)),
        "tags": (QCoreApplication.translate("Conflict", "Tags"), ", ".join(task.tags) or none),
        "note": (QCoreApplication.translate("Conflict", "Note"), task.note or none),
    }
    parts |= dict.fromkeys((*DayRules._fields, "days_tz"), parts["when"])
    options = (QCoreApplication.translate("Conflict", "Options"), task.describe_policies())
    return dict(parts.get(field, options) for field in Task.__struct_fields__ if field in fields)
