"""What one run left behind: its output, its values and, if it changed a database, the rows."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from runbell.gui.backend import Backend, reread
from runbell.gui.changes.rows import Grid, RowsView, grids_of
from runbell.gui.detail.output import OutputView
from runbell.gui.detail.values import ValuesTable
from runbell.gui.lookup import Lookup
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone
from runbell.gui.widgets.controls import Button, Segments
from runbell.gui.widgets.labels import LineLabel, Note, let_shrink
from runbell.gui.widgets.layouts import across, down, panel, rule
from runbell.model.actions import Sql
from runbell.model.errors import RunbellError
from runbell.model.record import TaskRecord
from runbell.model.run import Run, RunState
from runbell.planning.undo import may_have_rows
from runbell.scheduler import Scheduler

_ROWS, _OUTPUT, _VALUES = range(3)


class _Found(NamedTuple):
    change: Run | None
    grids: list[Grid]
    why_no_undo: str | None


class RunResult(QWidget):
    """For a run that changed no database and has no values, it is the output alone."""

    undo_asked = Signal(object)
    """With the run whose change is meant."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.output = OutputView(backend)
        self.rows = RowsView(self.tr("Changed rows"))
        self.values = ValuesTable()
        titles = [self.tr("Rows"), self.tr("Output"), self.tr("Values")]
        self.pages = Segments(self.tr("Part of the run"), titles)
        self.caption = LineLabel(tone=Tone.MUTED)
        self.note = Note()
        self.undo = Button(self.tr("Undo in the database…"), DATABASE_UNDO_ICON)
        self.show_in_folder = Button(self.tr("Show in folder"), "folder-open-outline")
        self._backend = backend
        self._run: Run | None = None
        self._change: Run | None = None
        """The one on show, if it can be undone."""
        self._in_force: int | None = None
        self._reading = Lookup(backend, self, delay_ms=0)
        self._stack = QStackedWidget()
        self._lay_out()
        self.undo.setToolTip(self.tr("Put these rows back as they were. You are asked first."))
        self.undo.clicked.connect(lambda: self.undo_asked.emit(self._change))
        self.show_in_folder.clicked.connect(self._open_folder)
        self.pages.currentChanged.connect(self._stack.setCurrentIndex)
        self._reading.answered.connect(self._on_found)
        self._reading.refused.connect(self._on_refused)
        self._show_output_alone()

    def show_run(self, record: TaskRecord | None, run: Run | None) -> None:
        self.output.show_run(run)
        pending_undos = record.progress.pending_undos if record else ()
        self._in_force = pending_undos[-1].number if pending_undos else None
        self._offer_undo()
        shown, self._run = self._run, run
        if run == shown:
            return
        self.values.show_run(run)
        self.show_in_folder.setVisible(self._folder() is not None)
        if not (record and run and _concerns_rows(record, run)):
            self._show_output_alone()
            return
        if not (shown and shown.key == run.key):
            self._show(_Found(None, [], None))
            self.rows.table.set_empty_text(self.tr("Reading…"))
        self._reading.ask(partial(_read, record, run))

    def find_in_output(self) -> None:
        self.pages.setCurrentIndex(_OUTPUT)
        self.output.begin_search()

    def _lay_out(self) -> None:
        self.pages.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        let_shrink(self.caption)
        self._stack.addWidget(self.rows)
        self._stack.addWidget(self.output)
        self._stack.addWidget(self.values)
        buttons = (self.show_in_folder, self.undo)
        self.show_in_folder.hide()
        row = across(self.pages, (self.rows.chooser, 1), (self.caption, 1), *buttons)
        self._bar = panel(down(down(row, self.note, spacing=4, margins=(8, 4)), rule()))
        self.setLayout(down(self._bar, (self._stack, 1)))

    def _folder(self) -> Path | None:
        """That of the file which the run gave, if it ran on this machine."""
        run = self._run
        if not (run and run.gave and run.host in (None, self._backend.host)):
            return None
        file = Path(run.gave.texts.get("file", ""))
        return file.parent if file.is_absolute() else None

    def _open_folder(self) -> None:
        if folder := self._folder():
            # A drive may hang. And to open what is no folder might start a program.
            self._backend.call_apart(self, lambda _: folder.is_dir(), partial(self._open, folder))

    def _open(self, folder: Path, is_there: bool) -> None:
        if is_there:
            QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
        else:
            self.note.warn(self.tr("The folder {0} is not there.").format(folder))

    def _show_output_alone(self) -> None:
        self._reading.cancel()
        self._show(_Found(None, [], None))
        self._bar.setVisible(self._offer_pages(has_rows=False))

    def _offer_pages(self, *, has_rows: bool) -> bool:
        """Say whether there is a choice. Whoever looks at values can do so from run to run."""
        has_values = self.values.model().rowCount() > 0
        stays = has_values and self.pages.currentIndex() == _VALUES
        self.pages.setTabVisible(_ROWS, has_rows)
        self.pages.setTabVisible(_VALUES, has_values)
        self.pages.setVisible(has_rows or has_values)
        self.pages.setCurrentIndex(_VALUES if stays else _ROWS if has_rows else _OUTPUT)
        self._stack.setCurrentIndex(self.pages.currentIndex())
        self.pages.updateGeometry()
        return has_rows or has_values

    def _show(self, found: _Found) -> None:
        self._change, grids = None if found.why_no_undo else found.change, found.grids
        self.rows.show_grids(grids)
        self.caption.setText(grids[0].title if grids else "")
        self.caption.setVisible(len(grids) < 2)
        self._offer_undo()
        self.note.clear()

    def _offer_undo(self) -> None:
        """A change in force has a bar with a button of its own."""
        self.undo.setVisible(self._change is not None and self._change.number != self._in_force)

    def _on_found(self, found: _Found) -> None:
        self._show(found)
        self._bar.show()
        self._offer_pages(has_rows=bool(found.grids))
        self.caption.setVisible(len(found.grids) == 1)
        change = found.change
        if change and change.undoes:
            self.note.warn(self.tr("This undo was forced, and overwrote newer work."))
        elif change and change.undone_by:
            self.note.say(self.tr("This change has been undone."), Tone.GOOD)
        elif found.why_no_undo:
            self.note.warn(self.tr("No undo. {0}").format(found.why_no_undo))
        elif self._run and self._run.undoes:
            self.note.warn(self.tr("This is the change that it was to undo."))

    def _on_refused(self, error: RunbellError) -> None:
        self._on_found(_Found(None, [], None))
        self.note.complain(str(error))


def _concerns_rows(record: TaskRecord, run: Run) -> bool:
    if run.is_open:
        return False
    if run.undoes:
        return run.is_forced or run.state is not RunState.SUCCEEDED
    if run.kept:
        return bool(run.kept.count or run.kept.why_no_undo)
    return may_have_rows(run) and isinstance(record.task and record.task.action, Sql)


def _read(record: TaskRecord, run: Run, scheduler: Scheduler) -> _Found:
    change, rows, why_no_undo = scheduler.changes(reread(scheduler, record).name, run)
    return _Found(change, grids_of(rows.tables) if rows else [], why_no_undo)
