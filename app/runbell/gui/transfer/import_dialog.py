"""Ask what to import and how, show what that would do, and save what the user chooses."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QProgressBar, QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.options import PoliciesPage
from runbell.gui.editor.sql_page import SqlPage
from runbell.gui.theme import Tone
from runbell.gui.timers import repeating, single_shot
from runbell.gui.transfer import import_work
from runbell.gui.transfer.import_review import Review
from runbell.gui.transfer.import_work import (
    CancelledError,
    Choices,
    Files,
    Progress,
    Reading,
    Rows,
    Saved,
)
from runbell.gui.widgets.choice_fields import ChoiceField, ZoneField
from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.controls import Button, CheckBox, ComboBox, ConfirmOrCancel
from runbell.gui.widgets.drops import FileDrops
from runbell.gui.widgets.form import FieldError, Form, Page
from runbell.gui.widgets.labels import Hint, LineLabel, Note, embolden
from runbell.gui.widgets.layouts import (
    across,
    column,
    control_height,
    down,
    em,
    gap,
    order_tab_stops,
    panel,
    rule,
)
from runbell.gui.widgets.top_level import Dialog, resize_to_fit
from runbell.model.addresses import Address, Dialect
from runbell.model.errors import InputError, RunbellError
from runbell.model.triggers import At
from runbell.model.wording import listed, listed_briefly
from runbell.model.zones import EPOCH
from runbell.transfer.importing import DateOrder, Earlier, Format, Item

_PAUSE_IN_TYPING_MS = 400
_REFRESH_MS = 100
_ONE_OFF = (At(EPOCH),)


class ImportDialog(Dialog):
    """With no paths, it looks for the user's own schedules."""

    saved = Signal(object)

    def __init__(self, backend: Backend, paths: Sequence[Path], parent: QWidget) -> None:
        super().__init__(parent, self.tr("Import"))
        self._backend = backend
        self._reading = Reading()
        self.origin = Origin(backend)
        self.rows_form = RowsForm(backend)
        self.review = Review(backend.clock)
        self.options = Options()
        self.status = Note()
        self.failure = Note()
        self.activity = Activity()
        self._buttons = ConfirmOrCancel(self, self.tr("Import"), self._save)
        self.confirm = self._buttons.confirm
        self._typing = single_shot(self, _PAUSE_IN_TYPING_MS, self._on_typing_paused)
        self._lay_out()
        FileDrops(self._body).dropped.connect(self.origin.take)
        self.origin.changed.connect(self.failure.clear)
        self.origin.changed.connect(self.options.forget_earlier)
        self.origin.changed.connect(self._read)
        self.options.earlier_chosen.connect(self._read)
        self.rows_form.changed.connect(self._on_typed)
        self.options.changed.connect(self._on_options_changed)
        self.review.model.ticks_changed.connect(self._conclude)
        self.origin.take(paths)
        self.review.table.setFocus()

    def reject(self) -> None:
        """A save can be cancelled only while it waits for cron, so its end closes the dialog."""
        self.activity.cancel()
        if self._body.isEnabled():
            super().reject()

    def _lay_out(self) -> None:
        asking = down(self.options, self.status, spacing=gap(self))
        asking.setContentsMargins(em(self), 0, em(self), gap(self))
        self._asking = panel(asking)
        self._body = panel(
            down(self.origin, rule(), self.rows_form, (self.review, 1), self._asking)
        )
        foot = across(
            (self.failure, 2), (self.activity, 1), self._buttons, margins=(em(self), gap(self))
        )
        column(self, (self._body, 1), rule(), foot, spacing=0)
        resize_to_fit(self, 80, 46)

    def _on_typed(self) -> None:
        self.activity.cancel()
        self.options.forget_earlier()
        self.confirm.setEnabled(False)
        self._typing.start()

    def _on_typing_paused(self) -> None:
        """Reading may connect, and a password must not go to a host that is half typed."""
        if self.rows_form.is_amid_a_server_address():
            self.activity.end()
            waiting = self.tr("The rows appear here once you leave the fields for the database.")
            self._show(Reading(has_table=True), waiting)
            self._typing.start()
        else:
            self._read()

    def _read(self) -> None:
        self._typing.stop()
        self._show(Reading(has_table=self._reading.has_table), "")
        progress = self.activity.begin(self.tr("Reading…"))
        find = import_work.read_system if self.origin.is_system else import_work.read_own
        read = partial(find, progress=progress)
        if self.origin.paths:
            rows, earlier = self.rows_form.value(), self.options.fate_of_earlier()
            read = partial(self.origin.files().read, progress=progress, rows=rows, earlier=earlier)
        done, failed = partial(self._on_read, progress), partial(self._on_unread, progress)
        self._backend.call_apart(self, read, done, failed)

    def _on_read(self, progress: Progress, reading: Reading) -> None:
        if not progress.cancelled.is_set():
            self.activity.end()
            self._show(reading, self._why_empty(reading))

    def _on_unread(self, progress: Progress, error: RunbellError) -> None:
        if not progress.cancelled.is_set():
            self.activity.end()
            self.failure.complain(str(error))

    def _why_empty(self, reading: Reading) -> str:
        if reading.has_table:
            return self.tr("Give the database and the SQL, and each row appears here as a task.")
        if self.origin.paths:
            return self.tr("There are no entries to import.")
        if self.origin.is_system:
            return self.tr("There are no jobs in /etc/crontab or /etc/cron.d.")
        return self.tr("You have no cron jobs, timers or agents left to import. Choose some files.")

    def _show(self, reading: Reading, empty_text: str) -> None:
        needs_form = reading.has_table and not self._reading.has_table
        self._reading = reading
        self.rows_form.setVisible(reading.has_table)
        if needs_form:
            self.rows_form.sql.setFocus()
        self._asking.setVisible(
            bool(reading.found.items or reading.found.unmatched) or reading.can_prune
        )
        self.review.show_entries(reading.found, empty_text)
        self._on_options_changed()

    def _on_options_changed(self) -> None:
        everything = self.options.choices(set())
        reading = self._reading
        self.review.model.let_tick(
            reading.taken_over(everything) + reading.only_imported(everything)
        )

    def _conclude(self) -> None:
        """Say what the button will do."""
        reading, choices = self._reading, self.options.choices(self.review.model.left_out)
        taken, rest = reading.taken_over(choices), reading.only_imported(choices)
        self.options.offer(reading, choices)
        order_tab_stops(self)
        if why_blocked := reading.found.why_blocked:
            self.status.complain(why_blocked)
        else:
            self.status.warn(self.options.caution(reading, choices))
        self.confirm.setText(self.tr("Take over") if taken and not rest else self.tr("Import"))
        has_work = taken or rest or reading.found.pruned or reading.found.pending_calendars
        self.confirm.setEnabled(bool(has_work) and not why_blocked)

    def _save(self) -> None:
        choices = self.options.choices(self.review.model.left_out)
        progress = self.activity.begin(self.tr("Saving…"))
        self.failure.clear()
        self.confirm.setEnabled(False)
        self._body.setEnabled(False)
        save = partial(self._reading.save, choices=choices, progress=progress)
        self._backend.call_apart(self, save, self._on_saved, self._on_unsaved)

    def _on_saved(self, saved: Saved) -> None:
        if saved.error:
            self._on_unsaved(saved.error)
        else:
            self.accept()
        self.saved.emit(saved)

    def _on_unsaved(self, error: RunbellError) -> None:
        self._body.setEnabled(True)
        if isinstance(error, CancelledError):
            self.reject()
        else:
            self.failure.complain(str(error))
            self._read()


class Activity(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._progress = Progress()
        self._doing = ""
        self.words = LineLabel(tone=Tone.MUTED)
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(em(self) * 10, em(self) * 2 // 3)
        self.setLayout(across(self.bar, (self.words, 1)))
        self._timer = repeating(self, _REFRESH_MS, self._refresh)
        self.hide()

    def begin(self, doing: str) -> Progress:
        """Cancel what was going on, and follow new work."""
        self.cancel()
        self._progress, self._doing = Progress(), doing
        self.bar.setAccessibleName(doing)
        self._refresh()
        self._timer.start()
        self.show()
        return self._progress

    def cancel(self) -> None:
        self._progress.cancelled.set()

    def end(self) -> None:
        self._timer.stop()
        self.hide()

    def _refresh(self) -> None:
        done, total, words = self._progress.done, self._progress.total, self._doing
        if self._progress.is_waiting:
            words = self.tr("Waiting for a moment when cron is not starting jobs…")
        elif total:
            words = self.tr("Checked {0} of {1}").format(f"{done:,}", f"{total:,}")
        self.bar.setRange(0, total)
        self.bar.setValue(done)
        self.words.setText(words)


class Origin(QWidget):
    changed = Signal()

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self.paths: Sequence[Path] = ()
        """With none, it is the user's own schedules, or else the system's crontabs."""
        self.is_system = False
        self.title = LineLabel()
        embolden(self.title, 1.2)
        self.kind = ChoiceField[Format | None](
            {
                None: self.tr("Any format"),
                Format.CRONTAB: self.tr("Crontab"),
                Format.SYSTEM_CRONTAB: self.tr("System crontab"),
                Format.SYSTEMD: self.tr("systemd timer"),
                Format.WINDOWS: self.tr("Windows task"),
                Format.LAUNCHD: self.tr("launchd job"),
                Format.CSV: self.tr("CSV of changes"),
                Format.XLSX: self.tr("Excel workbook"),
                Format.ODS: self.tr("ODS workbook"),
                Format.TOML: self.tr("Runbell's TOML"),
            }
        )
        self.kind.set_name(self.tr("Format"))
        self.encoding = ChoiceField[str | None](self._encodings())
        self.encoding.set_name(self.tr("Encoding"))
        self.sheet = ComboBox()
        self.sheet.setAccessibleName(self.tr("Sheet"))
        self._own = Button(self.tr("Your &own"), "account-search-outline")
        self._system = Button(self.tr("S&ystem crontabs"), "server")
        self._system.setToolTip(self.tr("Read /etc/crontab and /etc/cron.d"))
        self._choose = Button(self.tr("Choose &files…"), "folder-open-outline")
        self._lay_out()
        self._own.clicked.connect(lambda: self.take(()))
        self._system.clicked.connect(lambda: self.take((), is_system=True))
        self._choose.clicked.connect(self._ask_for_files)
        self.kind.changed.connect(self.changed)
        self.encoding.changed.connect(self.changed)
        self.sheet.currentIndexChanged.connect(self.changed)

    def take(self, paths: Sequence[Path], *, is_system: bool = False) -> None:
        self.paths, self.is_system = paths, is_system
        found = self.tr("The system's crontabs") if is_system else self.tr("Your own schedules")
        names = [path.name for path in paths]
        self.title.setText(listed_briefly(names, 3) if paths else found)
        for choice in (self.kind, self.encoding):
            choice.load(None)
            choice.setVisible(bool(paths))
        self._own.setVisible(bool(paths) or is_system)
        self._system.setVisible(not (paths or is_system) and sys.platform != "win32")
        self._offer_sheets(paths, [])
        if paths:
            offer = partial(self._offer_sheets, paths)
            self._backend.call_apart(self, lambda _: import_work.sheets_among(paths), offer)
        self.changed.emit()

    def files(self) -> Files:
        return Files(self.paths, self.kind.value(), self.encoding.value(), self.sheet.currentData())

    def _offer_sheets(self, paths: Sequence[Path], names: list[str]) -> None:
        """Other files may have been chosen while these were opened."""
        if paths is not self.paths:
            return
        with QSignalBlocker(self.sheet):
            self.sheet.clear()
            self.sheet.addItem(self.tr("Sheet with a table"), None)
            for name in names:
                self.sheet.addItem(name, name)
        self.sheet.setVisible(len(names) > 1)
        if names and len(paths) == 1:
            self.encoding.hide()

    def _encodings(self) -> dict[str | None, str]:
        languages = {
            self.tr("Western"): ("cp1252", "mac-roman"),
            self.tr("Central European"): ("cp1250", "iso-8859-2"),
            self.tr("Cyrillic"): ("cp1251", "koi8-r"),
            self.tr("Greek"): ("cp1253",),
            self.tr("Turkish"): ("cp1254",),
            self.tr("Hebrew"): ("cp1255",),
            self.tr("Arabic"): ("cp1256",),
            self.tr("Baltic"): ("cp1257",),
            self.tr("Vietnamese"): ("cp1258",),
            self.tr("Thai"): ("cp874",),
            self.tr("Simplified Chinese"): ("gbk",),
            self.tr("Traditional Chinese"): ("cp950",),
            self.tr("Japanese"): ("cp932",),
            self.tr("Korean"): ("cp949",),
            self.tr("Unicode"): ("utf-8", "utf-16"),
        }
        titles = {name: f"{each} ({name})" for each, names in languages.items() for name in names}
        return {None: self.tr("Usual encoding"), **titles}  # type: ignore[dict-item]

    def _lay_out(self) -> None:
        hint = self.tr(
            "Drop crontabs, timers, Windows tasks, launchd jobs, spreadsheets or TOML files here."
        )
        words = down(self.title, LineLabel(hint, Tone.MUTED), spacing=gap(self) // 2)
        controls = (self.kind, self.encoding, self.sheet, self._own, self._system, self._choose)
        for control in controls:
            control.setFixedHeight(control_height(self))
        for choice in (self.kind, self.encoding):
            choice.setFixedWidth(choice.combo.sizeHint().width())
        self.sheet.setFixedWidth(em(self) * 11)
        self.setLayout(across((words, 1), *controls, margins=(em(self), em(self) * 2 // 3)))

    def _ask_for_files(self) -> None:
        chooser = QFileDialog(self, self.tr("Choose files to import"), str(Path.home()))
        chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        chooser.setFileMode(QFileDialog.FileMode.ExistingFiles)
        tables = self.tr("Spreadsheets (*.xlsx *.xlsm *.ods *.csv *.tsv)")
        # A crontab has no ending to know it by.
        chooser.setNameFilters([self.tr("All files (*)"), tables])
        chooser.filesSelected.connect(lambda names: self.take([Path(name) for name in names]))
        chooser.open()


class _RowSqlPage(SqlPage):
    """It has no preview, since the values that decide the matches differ from row to row."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._form.set_shown(self.preview, False)


class RowsForm(Page[Rows | None]):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.sql = _RowSqlPage(backend)
        self.zone = ZoneField(backend)
        self.zone.combo.setFixedWidth(em(self) * 14)
        self.dates = ChoiceField[DateOrder | None](
            {
                None: self.tr("As the column shows"),
                DateOrder.DAY_FIRST: self.tr("Day first: 31/12/2027"),
                DateOrder.MONTH_FIRST: self.tr("Month first: 12/31/2027"),
                DateOrder.YEAR_FIRST: self.tr("Year first: 27/12/31"),
            }
        )
        times = Form(self)
        times.add(self.tr("Time zone"), self.zone)
        times.add(self.tr("Dates"), self.dates)
        advice = self.tr(
            "Each row runs the SQL once, at the time in its “at” column, or its “date” and “time”. "
            "Write :price for the value in a column called “price”. A column “undo at” says when "
            "the change is taken back."
        )
        beside = down(Hint(advice), times, None, spacing=gap(self))
        self.policies = PoliciesPage(backend, has_note=False)
        self.policies.word_for(_ONE_OFF, self.sql.default_timeout)
        statement = across((down(self.sql, None), 3), (beside, 2), spacing=em(self) * 2)
        fields = down(statement, self.policies, None, spacing=gap(self))
        fields.setContentsMargins(em(self), gap(self), em(self), gap(self))
        self._fields = panel(fields)
        self._scroller = Scroller(self._fields)
        column(self, self._scroller, rule(), spacing=0)
        self.follow(self.sql, self.policies)
        self._fields.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A scroll area does not pass on that its content has gained or lost an option's row."""
        if event.type() is QEvent.Type.LayoutRequest:
            self.updateGeometry()
            order_tab_stops(self.window())
        return False

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._fields.sizeHint().height() + 1, em(self) * 22))

    def is_amid_a_server_address(self) -> bool:
        """Whether the keyboard is in the fields for a server, which may be half filled in."""
        connection, focused = self.sql.connection, self.window().focusWidget()
        if not (isinstance(focused, QLineEdit) and connection.isAncestorOf(focused)):
            return False
        with suppress(FieldError, InputError):
            return Address.read(connection.value()).dialect is not Dialect.SQLITE
        return False

    def value(self) -> Rows | None:
        """None until it is filled in. A field that is wrong says so."""
        try:
            statement = self.sql.value()
            rows = Rows(statement, self.zone.value(), self.dates.value(), self.policies.value())
        except FieldError as error:
            if self.sql.main.value():
                error.show()
            return None
        return rows if statement.text.strip() else None


class Options(QWidget):
    changed = Signal()
    earlier_chosen = Signal()
    """The files must then be read again, since it decides which names are free."""

    def __init__(self) -> None:
        super().__init__()
        self.take_over = CheckBox(
            self.tr("&Take over from cron: comment out the ticked lines, and run them here")
        )
        self.activate = CheckBox()
        self.catch_up = CheckBox(self.tr("Catch &up once after missed times, instead of skipping"))
        self.prune = CheckBox(
            self.tr("&Remove the tasks that came from this file and have left it")
        )
        self.earlier = ChoiceField[Earlier | None](
            {
                None: self.tr("Choose…"),
                Earlier.PRUNE: self.tr("Remove them"),
                Earlier.KEEP: self.tr("Keep them"),
            }
        )
        self.earlier.set_name(self.tr("Earlier tasks that match no row"))
        self.unmatched = LineLabel()
        self._about_earlier = panel(across(self.earlier, (self.unmatched, 1)))
        self.earlier.changed.connect(self.earlier_chosen)
        self.prune.toggled.connect(self.earlier_chosen)
        column(self, self._about_earlier, self.prune, self.take_over, self.activate, self.catch_up)
        for box in (self.take_over, self.activate, self.catch_up):
            box.toggled.connect(self.changed)

    def choices(self, left_out: set[Item]) -> Choices:
        boxes = (self.activate, self.catch_up, self.take_over)
        activate, catch_up, take_over = (box.isChecked() for box in boxes)
        return Choices(activate, catch_up, take_over, frozenset(left_out))

    def fate_of_earlier(self) -> Earlier | None:
        return Earlier.PRUNE if self.prune.isChecked() else self.earlier.value()

    def forget_earlier(self) -> None:
        """With another file or statement, the choice would be about other tasks."""
        with QSignalBlocker(self):
            self.earlier.load(None)
            self.prune.setChecked(False)

    def offer(self, reading: Reading, choices: Choices) -> None:
        unmatched = [f"“{name}”" for name in reading.found.unmatched]
        self._about_earlier.setVisible(bool(unmatched) and reading.has_table)
        self.prune.setVisible(reading.can_prune)
        if unmatched:
            told = self.tr("Earlier tasks that match no row: {0}")
            self.unmatched.setText(told.format(listed_briefly(unmatched, 5)))
        self.take_over.setVisible(bool(reading.take_over and reading.take_over.items))
        self.activate.setText(
            self.tr("&Activate the other tasks too, instead of leaving them paused")
            if reading.taken_over(choices)
            else self.tr("&Activate the tasks, instead of leaving them paused")
        )
        self.activate.setVisible(any(not item.state for item in reading.only_imported(choices)))
        self.catch_up.setVisible(any(item.can_catch_up for item in reading.found.items))

    def caution(self, reading: Reading, choices: Choices) -> str:
        formats = {item.format for item in reading.only_imported(choices) if not item.state}
        others = sorted({kind.scheduler for kind in formats if kind and kind.scheduler})
        if choices.activate and others:
            twice = self.tr("They will run twice unless you take them out of {0}.")
            return twice.format(listed(others))
        if reading.taken_over(choices):
            return self.tr("From then on, these jobs run only while Runbell does.")
        if pruned := [f"“{name}”" for name in reading.found.pruned]:
            return self.tr("This removes {0}.").format(listed_briefly(pruned, 5))
        return ""
