"""The menu entries that act on tasks, each enabled when the selection allows it."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import islice
from operator import or_
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QTableView

from runbell.gui.backend import Backend
from runbell.gui.changes.actions import ChangeActions
from runbell.gui.main_window.browser import Browser
from runbell.gui.main_window.tag_actions import TagActions
from runbell.gui.main_window.template_actions import TemplateActions
from runbell.gui.main_window.time_actions import TimeActions
from runbell.gui.pipeline.actions import RunAgainActions
from runbell.gui.tasks.catalog import Can, Catalog
from runbell.gui.tasks.columns import ColumnsMenu
from runbell.gui.tasks.commands import Commands, Doubts, Records, named
from runbell.gui.undo import Step
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.labels import menu_text, quoted
from runbell.gui.widgets.messages import confirm, inform
from runbell.model.errors import RunbellError
from runbell.model.record import TaskRecord
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.wording import counted, listed_briefly

if TYPE_CHECKING:
    from runbell.gui.editor.dialog import TaskDialog
    from runbell.gui.editor.save_task import Saved

_MOST_LISTED = 12
_MOST_WARNINGS = 5


class TaskActions(QObject):
    window_needed = Signal()
    """A question about a run is about to open, perhaps from the tray."""

    def __init__(
        self,
        backend: Backend,
        catalog: Catalog,
        commands: Commands,
        browser: Browser,
        import_tasks: QAction,
    ) -> None:
        super().__init__(browser)
        self._backend = backend
        self._catalog = catalog
        self._commands = commands
        self._browser = browser
        self._import_tasks = import_tasks
        self._is_surveying = False
        self._make_actions()
        browser.detail.runs.failed_line.line_asked.connect(self._edit_line)
        offers = TemplateActions(backend, catalog, self._open_editor, browser)
        offers.saved.connect(self._on_saved)
        self.templates = offers.entries
        self.times = TimeActions(backend, catalog, commands, browser)
        self.changes = ChangeActions(backend, catalog, commands, browser)
        self.repeats = RunAgainActions(catalog, commands, browser, self._ask_before_running)
        self.tags = TagActions(commands, browser.sidebar)
        self.columns = ColumnsMenu(browser.table, has_many_hosts=backend.is_shared)
        browser.detail.pipeline.offer(self.repeats.again, self.repeats.alone, self.add_step)
        browser.detail.summary.offer(self.acknowledge, self.unacknowledge)
        browser.detail.log.revert_asked.connect(commands.revert)
        self.on_selection = (
            *(self.acknowledge, self.unacknowledge, None),
            *(self.run, self.run_with_values, self.repeats.again, self.repeats.alone),
            *(self.stop, None, self.times.skip, self.times.move, self.times.take_back),
            *(None, self.pause, self.pause_until, self.resume),
            *(None, self.changes.undo, self.changes.leave),
            *(None, self.edit, self.edit_tags, self.duplicate, self.add_step, self.remove),
        )
        for table in browser.tables:
            self._attach(table)
        browser.selection.changed.connect(self._enable)
        catalog.changed.connect(self._enable)
        commands.told.connect(self._enable)
        commands.history.changed.connect(self._enable)
        commands.history.changed.connect(self._name_steps)
        self._enable()
        self._name_steps()

    def _make_actions(self) -> None:
        def on(can: Can, do: Callable[[Records], None]) -> Callable[[], None]:
            return lambda: do(self._selected(can))

        make, commands, keys = partial(action, self), self._commands, QKeySequence.StandardKey
        self.new = make(self.tr("&New task…"), self._open_editor, "plus", keys.New)
        self.undo = make(self.tr("&Undo"), commands.history.undo, "undo", keys.Undo)
        self.redo = make(self.tr("&Redo"), commands.history.redo, "redo", "Ctrl+Shift+Z")
        self.redo.setShortcuts([self.redo.shortcut(), QKeySequence("Ctrl+Y")])
        # The status bar's button stands beside the words for its step.
        self.undo.setIconText(self.undo.iconText())
        self.redo.setIconText(self.redo.iconText())
        self.run = make(self.tr("&Run now"), self._run, "play", "Ctrl+R")
        self.run_with_values = make(self.tr("Run &with values…"), self._ask_for_values)
        self.add_step = make(self.tr("Add a ne&xt step…"), self._add_step, "plus")
        self.stop = make(self.tr("&Stop"), on(Can.STOP, commands.stop), "stop", "Ctrl+.")
        self.pause = make(self.tr("&Pause"), on(Can.PAUSE, commands.pause), "pause", "Ctrl+P")
        self.pause_until = make(self.tr("Pause un&til…"), self._pause_until, "sleep", "Ctrl+U")
        resume = on(Can.RESUME, commands.resume)
        self.resume = make(self.tr("Resu&me"), resume, "play-pause", "Ctrl+Shift+P")
        acknowledge = on(Can.ACKNOWLEDGE, commands.acknowledge)
        self.acknowledge = make(self.tr("A&cknowledge"), acknowledge, "bell-off-outline", "Ctrl+B")
        self.acknowledge.setToolTip(self.tr("Keep quiet until something new goes wrong"))
        unacknowledge = on(Can.UNACKNOWLEDGE, commands.unacknowledge)
        self.unacknowledge = make(self.tr("Unacknowled&ge"), unacknowledge, "bell-outline")
        self.unacknowledge.setToolTip(self.tr("Have it need attention again"))
        self.edit = make(self.tr("&Edit…"), self._edit, "pencil-outline", "Ctrl+E")
        edit_tags = partial(self._edit_many, only_tags=True)
        self.edit_tags = make(self.tr("Tags…"), edit_tags, "tag-outline", "Ctrl+T")
        self.duplicate = make(self.tr("&Duplicate…"), self._duplicate, "content-copy", "Ctrl+D")
        self.remove = make(self.tr("Remo&ve"), self._remove, "trash-can-outline", keys.Delete)
        self.remove.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.pause_all = make(self.tr("Pause &all"), commands.pause_all)
        self.resume_all = make(self.tr("Resume what “Pause all” pa&used"), commands.resume_all)

    def _attach(self, table: QTableView) -> None:
        table.addAction(self.remove)
        table.doubleClicked.connect(self.edit.trigger)
        # Not `activated`, which some desktops send on a single click.
        enter = action(table, self.tr("Edit"), self.edit.trigger)
        enter.setShortcuts([QKeySequence("Return"), QKeySequence("Enter")])
        enter.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        table.addAction(enter)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.customContextMenuRequested.connect(partial(self._pop_up, table))

    def _pop_up(self, table: QTableView, point: QPoint) -> None:
        menu = QMenu(table)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        timeline = self._browser.timeline.table
        mark = timeline.mark_at(point) if table is timeline else None
        if mark and (own := self.times.for_mark(menu, timeline.entry_at(point).record, mark)):
            fill(menu, *own)
        else:
            fill(menu, *(self.on_selection if self._selected() else (self.new, self._import_tasks)))
        menu.popup(table.viewport().mapToGlobal(point))

    def _enable(self) -> None:
        entries = self._browser.selection.entries()
        can = reduce(or_, {entry.can for entry in entries}, Can(0))
        self.run.setEnabled(Can.RUN in can)
        self.stop.setEnabled(Can.STOP in can)
        self.pause.setEnabled(Can.PAUSE in can)
        self.pause_until.setEnabled(Can.PAUSE in can or Can.RESUME in can)
        self.resume.setEnabled(Can.RESUME in can)
        self.acknowledge.setVisible(Can.ACKNOWLEDGE in can)
        self.unacknowledge.setVisible(Can.UNACKNOWLEDGE in can)
        self.edit.setEnabled(len(entries) == 1 or Can.RUN in can)
        self.edit_tags.setEnabled(Can.RUN in can)
        for each in (self.duplicate, self.add_step, self.run_with_values):
            each.setEnabled(len(entries) == 1 and Can.RUN in can)
        self.remove.setEnabled(bool(entries))
        self.pause_all.setEnabled(bool(self._catalog.entries))
        self.resume_all.setVisible(self._commands.paused_all is not None)

    def _name_steps(self) -> None:
        history = self._commands.history
        entries = (
            (self.undo, self.tr("&Undo {0}"), history.done),
            (self.redo, self.tr("&Redo {0}"), history.undone),
        )
        for entry, words, steps in entries:
            entry.setText(words.format(menu_text(steps[-1].title) if steps else "").strip())
            entry.setEnabled(bool(steps))

    def _selected(self, wanted: Can | None = None) -> list[TaskRecord]:
        """The selected tasks that allow any of `wanted`, or all of them."""
        entries = self._browser.selection.entries()
        return [entry.record for entry in entries if wanted is None or entry.can & wanted]

    def _run(self) -> None:
        self.run_tasks(self._selected(Can.RUN))

    def run_tasks(self, records: list[TaskRecord]) -> None:
        """Without the values that it needs, a run could only fail."""
        from runbell.gui.tasks.value_hints import lacks_values

        if len(records) == 1 and records[0].task and lacks_values(records[0].task):
            self._ask_for_values(records[0])
        else:
            self._run_with(records, None)

    def _run_with(self, records: list[TaskRecord], values: Mapping[str, str] | None) -> None:
        self._browser.detail.runs.open_run(records[0].id, None)
        self._browser.detail.show_runs()
        self._commands.run_now(records, self._ask_before_running, values=values)

    def _ask_for_values(self, record: TaskRecord | None = None) -> None:
        """It starts from what the chosen run got, or else what the steps before it last gave."""
        from runbell.gui.tasks.value_hints import Samples, expected_values, usable, with_needed
        from runbell.gui.tasks.values_dialog import ValuesDialog

        record, run = record or self._selected(Can.RUN)[0], self._browser.detail.runs.chosen
        if (task := record.task) is None:
            return
        advice = self.tr("{0} runs now with these values, and passes them to any steps after it.")

        def ask(samples: Samples) -> None:
            self.window_needed.emit()
            values = with_needed(samples, task.action)
            dialog = ValuesDialog(advice.format(quoted(record.name)), values, self._browser)
            dialog.chosen.connect(partial(self._run_with, [record]))
            dialog.open()

        if got := usable(run.received if run and run.task_id == record.id else None):
            ask(got)
        else:
            self._backend.call(self, partial(expected_values, task.triggers), ask)

    def _edit_line(self, record: TaskRecord, line: int) -> None:
        self._open_editor(replacing=record).form.what.go_to_line(line)

    def _add_step(self) -> None:
        [record] = self._selected()
        self._open_editor().start_after(record.name)

    def _ask_before_running(self, doubts: Doubts, go_on: Callable[[], None]) -> None:
        questions = [self._of_excluded_time(doubts), self._of_running_early(doubts)]
        question = "\n\n".join(filter(None, questions))
        self.window_needed.emit()
        confirm(self._browser, question, self.tr("&Run now"), self.tr("Cancel"), go_on)

    def _of_excluded_time(self, doubts: Doubts) -> str:
        zone, causes = self._backend.clock.zone(), []
        for name, (reason, until) in doubts.blackouts.items():
            end = self.tr(" (until {0})").format(describe_time(until, zone)) if until else ""
            causes.append((quoted(name), f"{reason}{end}"))
        if len(causes) == 1:
            told = self.tr("{0} is not meant to run now: {1}.\n\nRun it all the same?")
            return told.format(*causes[0])
        opening = self.tr("These are not meant to run now. Run them all the same?")
        return self._listed(opening, causes)

    def _of_running_early(self, doubts: Doubts) -> str:
        zone = self._backend.clock.zone()
        due = [(quoted(name), describe_time(time, zone)) for name, time in doubts.times.items()]
        if len(due) == 1:
            return self.tr(
                "{0} is due on {1}. Make its change now instead?\n\n"
                "If this run succeeds, the task will not run at that time."
            ).format(*due[0])
        opening = self.tr(
            "Make these changes now? Each that succeeds will not run at its own time:"
        )
        return self._listed(opening, due)

    def _listed(self, opening: str, pairs: list[tuple[str, str]]) -> str:
        lines = [f"{name}: {words}" for name, words in pairs[:_MOST_LISTED]]
        if pairs[_MOST_LISTED:]:
            lines.append(self.tr("And {0} more.").format(len(pairs) - _MOST_LISTED))
        return "\n  • ".join([opening, *lines]) if pairs else ""

    def _pause_until(self) -> None:
        from runbell.gui.tasks.time_dialogs import PauseUntilDialog

        dialog = PauseUntilDialog(self._backend.clock, self._browser)
        dialog.chosen.connect(partial(self._commands.pause, self._selected(Can.PAUSE | Can.RESUME)))
        dialog.open()

    def _remove(self) -> None:
        self._commands.remove(self._selected())
        self._browser.selection.step_aside()

    def _edit(self) -> None:
        if len(records := self._selected()) == 1:
            self._open_editor(replacing=records[0])
        else:
            self._edit_many(only_tags=False)

    def _edit_many(self, *, only_tags: bool) -> None:
        """The tasks are read first, so that the dialog opens whole. One reading goes at a time."""
        from runbell.gui.edit_many.changes import Survey, survey
        from runbell.gui.edit_many.dialog import EditManyDialog

        def open_dialog(found: Survey) -> None:
            self._is_surveying = False
            tags = self._browser.sidebar.tags
            dialog = EditManyDialog(self._backend, found, tags, self._browser, only_tags=only_tags)
            dialog.saved.connect(self._on_many_saved)
            dialog.finished.connect(self._browser.activateWindow)
            dialog.open()

        if not self._is_surveying:
            self._is_surveying = True
            work = partial(survey, selected=self._selected())
            self._backend.call(self, work, open_dialog, self._on_unsurveyed)

    def _on_unsurveyed(self, error: RunbellError) -> None:
        self._is_surveying = False
        self._backend.failed.emit(str(error))

    def _on_many_saved(self, step: Step) -> None:
        from runbell.gui.edit_many.changes import new_warnings

        told = self.tr("Changed {0}.").format(named(step.records))
        self._commands.note(self.tr("No task needed a change.") if step.is_empty else told, step)
        self._backend.call_apart(self, partial(new_warnings, step=step), self._warn_of_many)

    def _warn_of_many(self, names_by_warning: Mapping[str, list[str]]) -> None:
        lines = [
            f"{listed_briefly([quoted(name) for name in names], most=3)}: {warning}"
            for warning, names in islice(names_by_warning.items(), _MOST_WARNINGS)
        ]
        if rest := len(names_by_warning) - len(lines):
            lines.append(self.tr("And {0}.").format(counted(rest, "more warning")))
        if lines:
            inform(self._browser, "\n\n".join(lines))

    def _duplicate(self) -> None:
        [record] = self._selected()
        if record.task is None:
            return
        name = self._catalog.free_name(record.name, self.tr("{0} copy"))
        dialog = self._open_editor(replace(record.task, name=name, import_key=None, ping=None))
        if record.task.ping:
            told = self.tr(
                "The copy has no ping, since its successes would hide the original's failures. "
                "Give it one of its own under Options."
            )
            dialog.problem.warn(told)

    def _open_editor(
        self, task: Task | None = None, replacing: TaskRecord | None = None
    ) -> "TaskDialog":
        from runbell.gui.editor.dialog import TaskDialog

        dialog = TaskDialog(self._backend, self._browser, task=task, replacing=replacing)
        dialog.saved.connect(self._on_saved)
        # When a question and its dialog close together, a window manager may focus no window.
        dialog.finished.connect(self._browser.activateWindow)
        dialog.open()
        return dialog

    def _on_saved(self, saved: "Saved") -> None:
        self._commands.note_saved(saved.old, saved.record)
        self._browser.reveal_named(saved.record.name)
        if saved.remark:
            inform(self._browser, saved.remark)
