"""Show what importing some files would add and what it would not, and ask."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from runbell.gui.backend import Backend
from runbell.gui.dialogs.buttons import ConfirmOrCancel
from runbell.gui.plain import PlainLabel
from runbell.gui.widgets.check_box import CheckBox
from runbell.gui.widgets.frames import down
from runbell.importing import Format, Import, read_import
from runbell.model.errors import RunbellError
from runbell.scheduler import Scheduler

_MOST_LISTED = 200


class ImportDialog(QDialog):
    imported = Signal(int)

    def __init__(self, backend: Backend, paths: Sequence[Path], parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(self.tr("Import"))
        self._backend = backend
        self._paths = paths
        self._found = Import()
        self.report = QPlainTextEdit()
        self.report.setReadOnly(True)
        self.report.setTabChangesFocus(True)
        self.report.setAccessibleName(self.tr("What will be imported"))
        self.has_users = CheckBox(self.tr("Each line names a &user, as in /etc/crontab"))
        self.activate = CheckBox(self.tr("&Start them now, instead of leaving them paused"))
        caution = self.tr("Take them out of the old scheduler before you start them here.")
        buttons = ConfirmOrCancel(self, self.tr("Import"), self._save)
        self.confirm = buttons.confirm
        parts = (self.report, self.has_users, self.activate, PlainLabel(caution), buttons)
        self.setLayout(down(*parts, spacing=8, margins=(16, 14)))
        self.resize(self.fontMetrics().height() * 46, self.fontMetrics().height() * 30)
        self.has_users.toggled.connect(self._read)
        self._read()

    def _read(self) -> None:
        self.confirm.setEnabled(False)
        self.report.setPlainText(self.tr("Reading…"))
        kind = Format.SYSTEM_CRONTAB if self.has_users.isChecked() else None
        work = partial(read_import, paths=self._paths, format=kind)
        self._backend.call(self, work, self._on_read, self._on_failed)

    def _on_read(self, found: Import) -> None:
        self._found = found
        zone = self._backend.clock.zone()
        tasks = [
            f"{task.name}: {task.describe_schedule(zone)}" for task in found.tasks[:_MOST_LISTED]
        ]
        sections = [self._section(self.tr("Will be imported"), tasks, len(found.tasks))]
        for title, fatal in ((self.tr("Will not be imported"), True), (self.tr("Notes"), False)):
            problems = [problem for problem in found.problems if problem.fatal == fatal]
            lines = [f"{Path(p.file).name}:{p.line}: {p.message}" for p in problems[:_MOST_LISTED]]
            if problems:
                sections.append(self._section(title, lines, len(problems)))
        self.report.setPlainText("\n\n".join(sections))
        self.confirm.setEnabled(bool(found.tasks))

    def _section(self, title: str, lines: list[str], total: int) -> str:
        if total > len(lines):
            lines = [*lines, self.tr("and {0} more").format(total - len(lines))]
        return "\n  • ".join([f"{title} ({total})", *lines])

    def _save(self) -> None:
        found, activate = self._found, self.activate.isChecked()

        def save(scheduler: Scheduler) -> int:
            found.save(scheduler, activate)
            return len(found.tasks)

        self.confirm.setEnabled(False)
        self._backend.call(self, save, self._on_saved, self._on_failed)

    def _on_saved(self, count: int) -> None:
        self.imported.emit(count)
        self.accept()

    def _on_failed(self, error: RunbellError) -> None:
        self.report.setPlainText(str(error))
