"""The entries that start a task from a template, for the menus and the welcome page."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from runbell.gui import theme
from runbell.gui.backend import Backend
from runbell.gui.editor.templates import database_change
from runbell.gui.tasks.catalog import Catalog
from runbell.gui.theme import Tone
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import menu_text
from runbell.templates import TEMPLATES, Template

if TYPE_CHECKING:
    from runbell.gui.editor.dialog import TaskDialog


class TemplateActions(QObject):
    saved = Signal(object)
    """Carries a `Saved`."""

    def __init__(
        self,
        backend: Backend,
        catalog: Catalog,
        open_editor: Callable[[], "TaskDialog"],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._backend = backend
        self._catalog = catalog
        self._open_editor = open_editor
        self._window = parent
        self.entries = [
            *(
                self._entry(t.title, t.description, t.icon, partial(self._ask, t))
                for t in TEMPLATES
            ),
            # Its questions are the editor's SQL page, which shows the rows that would change.
            self._entry(
                self.tr("Change a database on time"),
                self.tr("Run one SQL statement, once, at a set moment."),
                "database-clock-outline",
                lambda: open_editor().start_from(database_change(backend.clock)),
            ),
        ]

    def _entry(self, title: str, description: str, icon: str, do: Callable[[], None]) -> QAction:
        entry = action(self, menu_text(title), do)
        entry.setIcon(theme.icon(icon, Tone.ACCENT))
        entry.setData(icon)
        entry.setWhatsThis(description)
        return entry

    def _ask(self, template: Template) -> None:
        from runbell.gui.editor.template_dialog import TemplateDialog

        free_name = partial(self._catalog.free_name, wording="{0}")
        dialog = TemplateDialog(self._backend, template, free_name, self._window)
        dialog.saved.connect(self.saved)
        dialog.editor_asked.connect(lambda task: self._open_editor().start_from(task))
        dialog.open()
