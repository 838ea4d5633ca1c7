"""The dialog that edits the options of several tasks, or just their tags."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.edit_many.changes import (
    DEFAULTS,
    LISTS,
    SHAREABLE,
    TAGS,
    VARIABLES,
    Changes,
    Clash,
    Survey,
    save,
)
from runbell.gui.edit_many.fields import ListField, ManyField, ValueField
from runbell.gui.editor.option_list import Option, OptionList
from runbell.gui.editor.options import task_options
from runbell.gui.secrets import with_secrets
from runbell.gui.tasks.commands import named
from runbell.gui.theme import Tone
from runbell.gui.undo import Step
from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.controls import ConfirmOrCancel
from runbell.gui.widgets.form import FieldError
from runbell.gui.widgets.labels import Hint, LineLabel, Note, quoted
from runbell.gui.widgets.layouts import across, column, down, em, gap, panel, rule
from runbell.gui.widgets.list_fields import PairsField, RowsField
from runbell.gui.widgets.messages import ask, confirm
from runbell.gui.widgets.notations import TEXT, TRIMMED
from runbell.gui.widgets.text_fields import LineField
from runbell.gui.widgets.top_level import FormDialog, resize_to_fit
from runbell.model.errors import RunbellError
from runbell.model.wording import listed, listed_briefly

_MOST_NAMED = 3


class EditManyDialog(FormDialog):
    saved = Signal(object)
    """With the `Step`."""

    def __init__(
        self,
        backend: Backend,
        survey: Survey,
        tags: Sequence[str],
        parent: QWidget,
        *,
        only_tags: bool,
    ) -> None:
        """`tags` are all that are in use."""
        title = self.tr("Tags of {0}") if only_tags else self.tr("Edit {0}")
        super().__init__(parent, title.format(named(survey.records.values())))
        self._backend, self._survey, self._tags = backend, survey, tags
        self._seen = survey.records
        self.rows = OptionList(o for o in self._options() if o.name == TAGS or not only_tags)
        self.rows.add_button.setHidden(only_tags)
        self.outcome = LineLabel(tone=Tone.MUTED)
        self.problem = Note()
        self._buttons = ConfirmOrCancel(self, self.tr("Save"), self._save)
        self._lay_out()
        resize_to_fit(self, *((34, 22) if only_tags else (44, 36)))
        for name in filter(self._is_in_use, self.rows.options):
            self.rows.reveal(name)
        self.rows.changed.connect(self._on_changed)
        self.rows.added.connect(self._on_added)
        self.rows.removed.connect(self._on_removed)
        self._on_changed()
        self.rows.fields[TAGS].setFocus()

    def reject(self) -> None:
        """A save cannot be called back, so its end closes the dialog."""
        if not self._body.isEnabled():
            return
        if self._touched():
            question = self.tr("Discard your changes?")
            confirm(self, question, self.tr("&Discard"), self.tr("Keep editing"), super().reject)
        else:
            super().reject()

    def _options(self) -> list[Option]:
        """Those that fit at least one of the tasks, with tags and variables first."""
        has_place = self._backend.is_shared or any(
            self._is_in_use(name) for name, policy in SHAREABLE.items() if policy.is_placement
        )
        options = {
            o.name: o for o in task_options(self._backend, has_place=has_place, has_note=False)
        }
        variables = Option(
            VARIABLES,
            self.tr("Environment"),
            self.tr("The command"),
            self.tr("Variables for commands and scripts"),
            self._variables_field,
        )
        tags = options.pop(TAGS)
        if len(self._seen) > 1:
            tags = tags._replace(heading=self.tr("About the tasks"))
        return [
            option._replace(make=partial(self._field, option))
            for option in (tags, variables, *options.values())
            if (spread := self._survey.spreads.get(option.name)) and spread.tasks
        ]

    def _variables_field(self) -> PairsField[str]:
        def new_field() -> LineField[str]:
            return with_secrets(LineField(TEXT), self._backend)

        return PairsField(self.tr("Set a variable"), TRIMMED, new_field, "")

    def _field(self, option: Option) -> ManyField:
        name, spread, inner = option.name, self._survey.spreads[option.name], option.make()
        if name == TAGS and isinstance(inner, LineField):
            inner.edit.setPlaceholderText(self.tr("New tags, separated by commas"))
        if name in LISTS:
            return ListField(name, spread, inner, self._tags if name == TAGS else ())
        return ValueField(name, spread, inner)

    def _is_in_use(self, name: str) -> bool:
        spread = self._survey.spreads[name]
        if name in LISTS:
            return name == TAGS or bool(spread.members)
        return any(value != DEFAULTS[name] for value in spread.values)

    def _lay_out(self) -> None:
        advice = self.tr("Only what you change here is changed. Each task keeps the rest.")
        if unreadable := self._survey.unreadable:
            advice += " " + self.tr("Left out, as they cannot be read: {0}.").format(unreadable)
        self.advice = Hint(advice)
        if len(self._seen) + unreadable == 1:
            self.advice.hide()
        top = across((self.advice, 1), self.rows.add_button)
        margins = (em(self), gap(self))
        parts = down(top, self.rows, None, spacing=gap(self), margins=margins)
        self._body = Scroller(panel(parts))
        buttons = across((self.outcome, 1), self._buttons)
        foot = down(self.problem, buttons, spacing=gap(self), margins=margins)
        column(self, (self._body, 1), rule(), foot, spacing=0)

    def _on_added(self, name: str) -> None:
        if isinstance(inner := self.rows.fields[name].inner, RowsField):
            inner.add_button.click()

    def _on_removed(self, name: str) -> None:
        """Its row comes back, since a change to many tasks must not be out of sight."""
        if self._is_in_use(name):
            self.rows.reveal(name)
            self.rows.fields[name].take_off()

    def _touched(self) -> list[str]:
        """The titles of the options that would change, or that hold a mistake."""

        def is_touched(field: ManyField) -> bool:
            try:
                return bool(field.value())
            except FieldError:
                return True

        fields, options = self.rows.fields, self.rows.options.values()
        return [o.title for o in options if o.name in fields and is_touched(fields[o.name])]

    def _on_changed(self) -> None:
        self.problem.clear()
        titles = self._touched()
        told = self.tr("This changes: {0}").format(", ".join(titles))
        self.outcome.setText(told if titles else self.tr("Nothing is changed yet"))

    def _save(self, *, keep_theirs: bool = False) -> None:
        try:
            changes: Changes = {
                part: value for f in self.rows.fields.values() for part, value in f.value().items()
            }
        except FieldError as error:
            error.show()
            error.field.setFocus()
            return
        if not changes:
            self.accept()
            return
        self._set_busy(True)
        title = self.tr("editing {0}")
        work = partial(save, title=title, seen=self._seen, changes=changes, keep_theirs=keep_theirs)
        self._backend.call(self, work, self._on_answered, self._on_refused)

    def _set_busy(self, is_busy: bool) -> None:
        self._body.setEnabled(not is_busy)
        self._buttons.setEnabled(not is_busy)
        self._on_changed()
        if is_busy:
            self.outcome.setText(self.tr("Saving…"))
        else:
            self._buttons.confirm.setFocus()

    def _on_answered(self, answer: Step | Clash) -> None:
        if isinstance(answer, Clash):
            self._set_busy(False)
            self._ask_about(answer)
        else:
            self.accept()
            self.saved.emit(answer)

    def _on_refused(self, error: RunbellError) -> None:
        self._set_busy(False)
        self.problem.complain(str(error))

    def _ask_about(self, clash: Clash) -> None:
        def overwrite() -> None:
            self._seen = self._seen | clash.records
            self._save()

        names = listed_briefly([quoted(r.name) for r in clash.records.values()], _MOST_NAMED)
        titles = listed([o.title for o in self.rows.options.values() if o.name in clash.options])
        question = self.tr(
            "While this was open, {0} had the same thing changed elsewhere: {1}.\n\n"
            "Nothing is saved yet. With either answer, your other changes will be."
        )
        answers: dict[str, Callable[[], object]] = {
            self.tr("&Keep that change"): partial(self._save, keep_theirs=True),
            self.tr("&Overwrite it"): overwrite,
        }
        ask(self, question.format(names, titles), answers)
