"""The dialog that asks a template's questions, and saves the task or hands it to the editor."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.connection_page import ConnectionPage
from runbell.gui.editor.save_task import Saved, save
from runbell.gui.editor.when_field import WhenField
from runbell.gui.formatting import in_own_clock
from runbell.gui.widgets.choice_fields import CheckField, NumberField
from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.controls import Button, ConfirmOrCancel
from runbell.gui.widgets.form import Field, FieldError, Form, Page
from runbell.gui.widgets.labels import Hint, Note, PlainLabel
from runbell.gui.widgets.layouts import across, column, down, em, panel
from runbell.gui.widgets.notations import TEXT, TRIMMED, WORDS
from runbell.gui.widgets.text_fields import BrowseButton, LineField
from runbell.gui.widgets.top_level import FormDialog
from runbell.model.errors import InputError, RunbellError, StoreError
from runbell.model.task import Task
from runbell.runners.built_in.base import MOST_KEPT
from runbell.scheduler import Scheduler
from runbell.templates import Kind, Question, Template


class QuestionsPage(Page[dict[str, object]]):
    def __init__(
        self, backend: Backend, template: Template, free_name: Callable[[str], str]
    ) -> None:
        super().__init__()
        self._template, self._free_name = template, free_name
        self.pages: dict[str, Page[Any]] = {}
        form, above = Form(self), []
        for question in template.questions:
            if question.kind is Kind.DATABASE:
                above.append(connection := ConnectionPage(backend))
                self.follow(connection)
                self.pages[question.key] = connection
            else:
                self.pages[question.key] = field = self._field_for(question)
                form.add(question.title, field)
        self.when = WhenField(backend) if template.when else None
        if self.when:
            form.add(self.tr("When"), self.when)
            self.when.advice.setText(self.tr("Say it in your own words, or paste cron."))
            self.when.enter(in_own_clock(template.when or ""))
        self.name = LineField(TRIMMED)
        self._suggested = free_name(template.task_name)
        self.name.load(self._suggested)
        form.add(self.tr("Name"), self.name)
        self.run_now = CheckField(self.tr("Run it now too, to see that it works"))
        self.run_now.load(template.can_run_at_once)
        form.add("", self.run_now)
        form.set_shown(self.run_now, template.can_run_at_once)
        column(self, *above, form)
        self._form = form
        for connection in above:
            connection.changed.connect(partial(self._offer_dump_tool, connection))
            self._offer_dump_tool(connection)
        self.setFocusProxy(first := self.pages[template.questions[0].key])
        if isinstance(first, LineField):
            first.edit.textChanged.connect(self._suggest_name)

    def value(self) -> dict[str, object]:
        shown = {key: page for key, page in self.pages.items() if not page.isHidden()}
        answers = {key: page.value() for key, page in shown.items()}
        for question in self._template.questions:
            # The folder that the window was started in means nothing to its user.
            typed = answers.get(question.key, "")
            if question.kind is Kind.FOLDER and typed.strip() and not typed.startswith("~"):
                answers[question.key] = str(Path.home() / typed)
        return answers

    def field_at(self, key: object) -> Field[Any] | None:
        page = {"name": self.name, "when": self.when, **self.pages}.get(str(key))
        if isinstance(page, ConnectionPage):
            return page.field
        return page if isinstance(page, Field) else None

    def _offer_dump_tool(self, connection: ConnectionPage) -> None:
        if tool := self.field_at("program"):
            self._form.set_shown(tool, connection.is_for_server)

    def _suggest_name(self, first_answer: str) -> None:
        """A name that the user has typed stays."""
        if self.name.edit.text() == self._suggested:
            self._suggested = self._free_name(self._template.name_for(first_answer))
            self.name.load(self._suggested)

    def _field_for(self, question: Question) -> Field[Any]:
        if question.kind is Kind.COUNT:
            number = NumberField(1, MOST_KEPT, (3, 7, 14, 30))
            number.load(int(question.default or 1))
            number.put_beside(Hint(question.hint, wrap=False))
            return number
        if question.kind is Kind.PATTERNS:
            return LineField(WORDS, question.hint)
        line = LineField(TEXT, question.hint)
        if question.kind is Kind.FOLDER:
            title = self.tr("Choose a folder for “{0}”").format(question.title)
            BrowseButton(line, title, line.enter, folder=True)
        return line


class TemplateDialog(FormDialog):
    saved = Signal(object)
    """Carries a `Saved`."""
    editor_asked = Signal(object)
    """Carries the task, which has not been saved."""

    def __init__(
        self,
        backend: Backend,
        template: Template,
        free_name: Callable[[str], str],
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent, template.title)
        self._backend = backend
        self._template = template
        self._is_saving = self._is_in_doubt = False
        self.form = QuestionsPage(backend, template, free_name)
        self.problem = Note()
        self._more = Button(self.tr("&More options…"))
        self._more.setToolTip(self.tr("Go on in the full editor"))
        self._buttons = ConfirmOrCancel(self, self.tr("Save"), self._on_save)
        self._rows = panel(down(self.form, None))
        self._scroller = Scroller(self._rows)
        footer = across(self._more, None, self._buttons)
        words = PlainLabel(template.description)
        parts = (words, (self._scroller, 1), self.problem, footer)
        self.setLayout(down(*parts, spacing=12, margins=(16, 14)))
        self.resize(em(self) * 40, em(self) * 8)
        self._grow()
        self._more.clicked.connect(self._on_more)
        self.form.changed.connect(self.problem.clear)
        self.form.changed.connect(self._grow, Qt.ConnectionType.QueuedConnection)
        self.form.setFocus()

    def reject(self) -> None:
        if not self._is_saving:
            super().reject()

    def _grow(self) -> None:
        """To show all of its rows, with room for an error, as far as the screen allows."""
        wanted = self._rows.sizeHint().height() + em(self) * 9
        room = self.screen().availableSize().height() - em(self) * 4
        self.resize(self.width(), max(self.height(), min(wanted, room)))

    def _on_save(self) -> None:
        self._make_task(self._save)

    def _on_more(self) -> None:
        self._make_task(self._hand_over)

    def _make_task(self, then: Callable[[Task], None]) -> None:
        try:
            answers, name = self.form.value(), self.form.name.value()
        except FieldError as error:
            self._scroller.point_at(error)
            return
        when = self.form.when.value() if self.form.when else None
        self._set_busy(True)
        # A drive may hang, so the dialog can be cancelled meanwhile.
        work = partial(_make, self._template, name, when, answers)
        self._backend.call_apart(self, work, partial(self._on_made, then), self._on_refused)

    def _on_made(self, then: Callable[[Task], None], task: Task) -> None:
        if self.isVisible():
            then(task)

    def _hand_over(self, task: Task) -> None:
        self.accept()
        self.editor_asked.emit(task)

    def _save(self, task: Task) -> None:
        self._is_saving = True
        work = partial(_save, task, self.form.run_now.value(), self._is_in_doubt)
        # A typed password goes to the keyring, which may wait to be unlocked.
        self._backend.call_apart(self, work, self._on_saved, self._on_refused)

    def _set_busy(self, is_busy: bool) -> None:
        for widget in (self.form, self._more, self._buttons.confirm):
            widget.setDisabled(is_busy)

    def _on_saved(self, saved: Saved) -> None:
        self._is_saving = False
        self.accept()
        self.saved.emit(saved)

    def _on_refused(self, error: RunbellError) -> None:
        self._is_saving = False
        self._set_busy(False)
        self._is_in_doubt |= isinstance(error, StoreError)
        path = error.field_path if isinstance(error, InputError) else ()
        # An error of the saved task's is at ("action", "url"), and that of an answer at ("url",).
        if field := next(filter(None, map(self.form.field_at, path)), None):
            self._scroller.point_at(FieldError(field, InputError(str(error))))
        else:
            self._buttons.confirm.setFocus()
            self.problem.complain(str(error))


def _make(
    template: Template,
    name: str,
    when: str | None,
    answers: Mapping[str, object],
    scheduler: Scheduler,
) -> Task:
    return template.task(scheduler, name, when=when, here=True, **answers)


def _save(task: Task, run_now: bool, again: bool, scheduler: Scheduler) -> Saved:
    saved = save(scheduler, task, None, None, again, {})
    if run_now:
        try:
            scheduler.run_now(task.name)
        except RunbellError as error:
            return saved._replace(remark="\n\n".join(filter(None, (saved.remark, str(error)))))
    return saved
