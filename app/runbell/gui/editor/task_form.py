"""The whole task as one page: its name, what, when, and the options that it uses."""

from collections.abc import Iterator
from datetime import timedelta
from enum import IntEnum, auto
from functools import partial
from typing import Any

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.action_pages import ActionSection
from runbell.gui.editor.option_list import Option
from runbell.gui.editor.options import PoliciesPage, about_heading
from runbell.gui.editor.save_task import Pause
from runbell.gui.editor.trigger_pages import next_hour
from runbell.gui.editor.when_section import Timing, WhenSection
from runbell.gui.widgets.containers import Scroller, unfold_around
from runbell.gui.widgets.controls import ComboBox
from runbell.gui.widgets.date_fields import DateTimeField
from runbell.gui.widgets.form import Field, FieldError, Form, Page
from runbell.gui.widgets.layouts import column, em, rule
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.text_fields import LineField
from runbell.model.errors import InputError
from runbell.model.task import Task, check_name
from runbell.model.triggers import At, OnRequest


class _Start(IntEnum):
    ACTIVE = 0
    PAUSED = auto()
    PAUSED_UNTIL = auto()


class StartField(Field[Pause | None]):
    def __init__(self, backend: Backend) -> None:
        self.state = ComboBox()
        super().__init__(self.state)
        self._clock = backend.clock
        self.state.addItems(
            [
                self.tr("Active"),
                self.tr("Paused, until I resume it"),
                self.tr("Paused, until a set time"),
            ]
        )
        self.until = DateTimeField(self._clock)
        self.until.set_name(self.tr("Until"))
        self.until.load(next_hour(backend) + timedelta(days=1))
        self.stack.insertWidget(1, self.until)
        self.until.hide()
        self.follow(self.until)
        self.state.currentIndexChanged.connect(self._on_chosen)

    def value(self) -> Pause | None:
        if self.state.currentIndex() != _Start.PAUSED_UNTIL:
            return Pause(None) if self.state.currentIndex() == _Start.PAUSED else None
        with self.until.at_fault():
            end = At(self.until.value())
            end.check_new(self._clock.now(), self._clock.zone())
        return Pause(end.when)

    def _on_chosen(self, index: int) -> None:
        self.until.setVisible(index == _Start.PAUSED_UNTIL)
        self.changed.emit()


class TaskForm(Page[Task]):
    """It starts as `task`, if that is given. `replacing` names the stored task that it edits."""

    def __init__(self, backend: Backend, task: Task | None, replacing: str | None) -> None:
        super().__init__()
        self.name = LineField(TRIMMED, self.tr("Such as Nightly backup"))
        self.what = ActionSection(backend, task.action if task else None)
        self.when = WhenSection(backend, replacing, Timing.of(task) if task else None)
        start = Option(
            "start",
            self.tr("Starts"),
            about_heading(),
            self.tr("Save it paused, or paused until a time"),
            partial(StartField, backend),
        )
        self.policies = PoliciesPage(backend, extra=[start] if replacing is None else [])
        self._lay_out()
        self.follow(self.what, self.when, self.policies)
        self.what.kinds.currentChanged.connect(self._summarise)
        self.when.changed.connect(self._summarise)
        self.name.edit.textChanged.connect(lambda name: self.when.text.set_task_name(name.strip()))
        if task:
            self._load_all_but_timing(task)
        self._summarise()

    def load(self, value: Task) -> None:
        self.when.load(Timing.of(value))
        self._load_all_but_timing(value)
        self._summarise()

    def value(self) -> Task:
        name, action, timing = self._checked_name(), self.what.value(), self.when.value()
        return timing.put_in(replace(self._with_policies(), name=name, action=action))

    def value_to_try(self) -> Task:
        """The task for a test run, which needs neither a name nor a schedule."""
        name = self.name.value() or self.tr("Test run")
        with self.name.at_fault():
            check_name(name)
        task = replace(self.policies.value(), name=name, action=self.what.value())
        return Timing((OnRequest(),)).put_in(task)

    def pause(self) -> Pause | None:
        start: StartField | None = self.policies.rows.fields.get("start")
        return start.value() if start else None

    def faults(self) -> Iterator[FieldError]:
        """One for each part that is wrong, where `value` stops at the first."""
        options = (field.value for field in self.policies.rows.fields.values())
        parts = (self._checked_name, self.what.value, self.when.value, self.policies.value)
        for read in (*parts, *options):
            try:
                read()
            except FieldError as error:
                yield error

    def trace(self, error: InputError) -> FieldError | None:
        """The error, at the field that it names. An option that had no row gets one."""
        if isinstance(error, FieldError):
            return error
        match error.field_path:
            case ("name",):
                field: Field[Any] | None = self.name
            case ("when" | "except_" | "only" | "shift" | "nth" | "days_tz", *_):
                field = self.when.field_at(error.field_path)
            case ("join", *_):
                field = self.when.join.fields.get("join")
            case ("action", *rest):
                field = self.what.field_to_mend(tuple(rest))
            case (str(name), *_) if name in self.policies.rows.options:
                field = self.policies.reveal(name)
            case _:
                field = None
        return None if field is None else FieldError(field, error)

    def point_at(self, error: FieldError) -> None:
        """Show the error, and take the user to its field."""
        self.when.triggers.bring_up(error)
        unfold_around(error.field)
        error.show()
        error.field.setFocus()
        self._scroller.reveal(error.field)

    def _checked_name(self) -> str:
        name = self.name.value()
        with self.name.at_fault():
            check_name(name)
        return name

    def _with_policies(self) -> Task:
        return replace(self.policies.value(), join=self.when.join.value())

    def _load_all_but_timing(self, task: Task) -> None:
        self.name.load(task.name)
        self.what.load(task.action)
        self.policies.load(task)
        self.when.join.load(task.join)

    def _lay_out(self) -> None:
        naming = Form(self)
        naming.add(self.tr("&Name"), self.name)
        content = QWidget()
        sections = (naming, rule(), self.what, rule(), self.when, rule(), self.policies)
        layout = column(content, *sections, spacing=round(em(self) * 0.7))
        layout.setContentsMargins(*[em(self)] * 4)
        layout.addStretch()
        self._scroller = Scroller(content)
        bar = self._scroller.verticalScrollBar().sizeHint().width()
        self._scroller.setMinimumSize(content.minimumSizeHint().width() + bar, em(self) * 12)
        column(self, self._scroller)

    def _summarise(self) -> None:
        triggers = self.when.triggers.outline()
        self.when.join.offer_for(triggers)
        self.policies.word_for(triggers, self.what.page.default_timeout, self.when.join.value())
