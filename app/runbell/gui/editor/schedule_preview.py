"""Beside the form: the schedule in words, its warnings, its next times and its month."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication, QSize, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QGridLayout, QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.day_panel import DayPanel
from runbell.gui.editor.month_view import MarkedDay, MonthView
from runbell.gui.editor.outlook import DayTimes, Entry, Outlook, Overrides
from runbell.gui.editor.save_task import check_triggers, circumstances, stored_as
from runbell.gui.editor.values_guide import ValuesGuide
from runbell.gui.editor.when_section import Timing
from runbell.gui.formatting import weekday, weekday_and_date, write_time
from runbell.gui.lookup import Lookup
from runbell.gui.theme import Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.labels import Heading, Hint, Note, PlainLabel, let_shrink
from runbell.gui.widgets.layouts import column, em, gap
from runbell.gui.wording import UndoTime, describe_undo, for_window
from runbell.model.errors import RunbellError, StoreError
from runbell.model.record import Override, TaskRecord, TaskState
from runbell.model.times import describe_time
from runbell.model.triggers import After, Frame, Trigger, Watch
from runbell.model.wording import sentence, shortened, uncapitalised
from runbell.planning.schedule import forecast
from runbell.scheduler import Scheduler

TIMES_LISTED = 5
_MOST_LEFT_OUT = 3
_MOST_REMARKS = 3

_PAUSE_IN_TYPING_MS = 40
_LONGEST_WORDS = 400
_LONGEST_REASON = 120
_MOST_WARNINGS = 4
_SOONEST_REFRESH_MS = 1000
_LATEST_REFRESH_MS = 60_000


@dataclass(frozen=True)
class Question:
    timing: Timing
    replacing: str | None = None
    month: date | None = None
    """With none, it is that of the next due time."""
    day: date | None = None
    overrides: Overrides = field(default_factory=dict)


@dataclass(frozen=True)
class Preview:
    words: str
    entries: list[Entry]
    """The next starts, and among them a few times that are left out."""
    local_zone: ZoneInfo
    own_zone: ZoneInfo | None
    """The zone that its triggers name, if that is one and not the machine's."""
    warnings: list[str]
    remarks: list[str]
    """On the triggers that wait for something to happen."""
    awaits_events: bool
    today: date
    month: date
    """The first day of the month that `days` are in."""
    days: dict[date, MarkedDay]
    picked: DayTimes | None
    unsaved: int
    """How many of the skips and moves would change something."""

    @property
    def times(self) -> list[datetime]:
        return [entry.time for entry in self.entries if entry.starts]


def make_preview(question: Question, scheduler: Scheduler) -> Preview:
    """Raise InputError as saving would."""
    now, zone = scheduler.clock.now(), scheduler.clock.zone()
    draft, triggers = question.timing.draft(), question.timing.triggers
    outlook = _outlook(question, scheduler)
    starts = outlook.next_starts(TIMES_LISTED)
    left_out = _main_gaps(list(outlook.left_out_before(starts[-1].time)), starts) if starts else []
    first_day = (starts[0].time if starts else now).astimezone(zone).date()
    month = question.month or first_day.replace(day=1)
    named = {trigger.zone(Frame(zone, now)) for trigger in triggers} - {zone}
    of_triggers = [warning for trigger in triggers for warning in trigger.warnings(now, zone)]
    warnings = [
        *map(str, outlook.refusals.values()),
        *scheduler.calendars.relevant(draft, of_triggers),
        *scheduler.calendars.warnings(draft),
    ]
    remarks = (remark_on(trigger, scheduler) for trigger in triggers)
    return Preview(
        draft.describe_schedule(zone),
        sorted([*starts, *left_out], key=lambda entry: entry.time),
        zone,
        named.pop() if len(named) == 1 else None,
        list(dict.fromkeys(warnings)),
        list(islice(filter(None, remarks), _MOST_REMARKS)),
        draft.awaits_events,
        now.astimezone(zone).date(),
        month,
        outlook.month(month),
        outlook.day(question.day) if question.day else None,
        len(outlook.applied),
    )


def _main_gaps(gaps: list[Entry], starts: list[Entry]) -> list[Entry]:
    """The user's own skips and moves matter most, and then what lasts longest."""
    times = sorted({entry.time for entry in (*gaps, *starts)})
    days = {time: (following - time).days for time, following in pairwise(times)}
    ranked = sorted(gaps, key=lambda gap: (0, 0) if gap.override else (1, -days.get(gap.time, 0)))
    return ranked[:_MOST_LEFT_OUT]


def _outlook(question: Question, scheduler: Scheduler) -> Outlook:
    stored, draft = stored_as(scheduler, question.replacing), question.timing.draft()
    check_triggers(scheduler, draft, stored)
    task = question.timing.put_in(stored.task) if stored and stored.task else draft
    return Outlook(task, stored, question.overrides, circumstances(scheduler))


def _check_move(question: Question, move: Override, scheduler: Scheduler) -> None:
    moved = replace(question, overrides={**question.overrides, move.due: move})
    if refusal := _outlook(moved, scheduler).refusals.get(move.due):
        raise refusal


def remark_on(trigger: Trigger, scheduler: Scheduler) -> str | None:
    if isinstance(trigger, Watch):
        elsewhere = QCoreApplication.translate("Preview", "It is watched on the task's host.")
        return elsewhere if scheduler.is_shared else _state_of_watch(trigger)
    if isinstance(trigger, After):
        return _state_of_parent(scheduler.task(trigger.task), scheduler)
    return None


def _state_of_watch(watch: Watch) -> str:
    path = watch.path
    if watch.each_file:
        return QCoreApplication.translate(
            "Preview", "Files that are there already start nothing, nor do those in subfolders."
        )
    if watch.is_pattern:
        return QCoreApplication.translate(
            "Preview", "It is a pattern. A change among the files that match counts."
        )
    # Unlike pathlib's, these take a path that is too long or out of reach for one that is missing.
    if os.path.isdir(path):  # noqa: PTH112
        return QCoreApplication.translate(
            "Preview", "It is a folder. A change at any depth counts."
        )
    if os.path.exists(path):  # noqa: PTH110
        return QCoreApplication.translate("Preview", "It is a file, and exists now.")
    return QCoreApplication.translate(
        "Preview", "Nothing is at that path yet. The task runs when something appears there."
    )


def _state_of_parent(parent: TaskRecord, scheduler: Scheduler) -> str:
    now, zone = scheduler.clock.now(), scheduler.clock.zone()
    if upcoming := forecast(parent, now, zone, 1, scheduler.calendars.current()):
        told = QCoreApplication.translate("Preview", '"{0}" is next due on {1}.')
        return told.format(parent.name, describe_time(upcoming[0], zone))
    if parent.task and parent.state is TaskState.ACTIVE:
        told = QCoreApplication.translate("Preview", '"{0}" runs {1}')
        return sentence(
            told.format(parent.name, uncapitalised(parent.task.describe_schedule(zone)))
        )
    told = QCoreApplication.translate("Preview", '"{0}" is {1}, so nothing is due for now.')
    return told.format(parent.name, parent.state)


class NextTimes(QWidget):
    """A time that does not start is struck out. Any that is not simply due has its reason."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[PlainLabel]] = []
        self.reasons: list[Hint] = []
        grid = self._grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(gap(self) * 2)
        grid.setVerticalSpacing(gap(self) // 2)
        grid.setColumnStretch(0, 1)
        grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        # The calendar below does not jump when the times come and go.
        self.setMinimumHeight((TIMES_LISTED + 1) * em(self) + TIMES_LISTED * (gap(self) // 2))

    def show_preview(self, preview: Preview | None) -> None:
        lines = self._lines(preview) if preview and preview.entries else []
        while len(self.rows) < len(lines):
            self._add_row()
        entries = [None, *preview.entries] if preview else []
        for index, (labels, reason) in enumerate(zip(self.rows, self.reasons, strict=True)):
            texts, entry = (lines[index], entries[index]) if index < len(lines) else ([], None)
            for place, label in enumerate(labels):
                label.setText(texts[place] if place < len(texts) else "")
                label.setVisible(place < len(texts))
                if entry:
                    _strike_out(label, not entry.starts)
            reason.setText(shortened(entry.words, _LONGEST_REASON) if entry else "")
            reason.setVisible(bool(reason.text()))

    def _add_row(self) -> None:
        line, kind = len(self.rows) * 2, PlainLabel if self.rows else Hint
        labels, reason = [kind(wrap=False) for _ in range(3)], Hint()
        for place, label in enumerate(labels):
            side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
            self._grid.addWidget(label, line, place, side)
        reason.setIndent(em(self) * 2 // 3)
        let_shrink(reason)
        self._grid.addWidget(reason, line + 1, 0, 1, 2)
        self.rows.append(labels)
        self.reasons.append(reason)

    def _lines(self, preview: Preview) -> list[list[str]]:
        clock = partial(write_time, seconds=any(e.time.second for e in preview.entries))
        zone = preview.own_zone or preview.local_zone
        lines = [[self.tr("Next times")]]
        if preview.own_zone:
            lines[0] += [_city(zone), self.tr("Here")]
        for due in (entry.time for entry in preview.entries):
            there, here = due.astimezone(zone), due.astimezone(preview.local_zone)
            line = [weekday_and_date(there), clock(there.time())]
            if preview.own_zone:
                other_day = "" if here.date() == there.date() else f"{weekday(here)} "
                line.append(other_day + clock(here.time()))
            lines.append(line)
        return lines


def _city(zone: ZoneInfo) -> str:
    return zone.key.rpartition("/")[2].replace("_", " ")


def _strike_out(label: PlainLabel, is_out: bool) -> None:
    font, roles = label.font(), QPalette.ColorRole
    font.setStrikeOut(is_out)
    label.setFont(font)
    label.setForegroundRole(roles.PlaceholderText if is_out else roles.Text)


class PreviewPane(Scroller):
    refused = Signal(object)
    """Carries the error with which the schedule would be refused."""
    accepted = Signal()
    day_picked = Signal(object)

    def __init__(self, backend: Backend, replacing: str | None) -> None:
        content = QWidget()
        super().__init__(content, QPalette.ColorRole.Base)
        self._backend, self._clock = backend, backend.clock
        self._replacing = replacing
        self._timing: Timing | None = None
        self.overrides: Overrides = {}
        """They wait for Save, so that Cancel drops them."""
        self._month: date | None = None
        self.words = Heading(scale=1.15, wrap=True)
        self.undo = PlainLabel()
        self.remark = Hint()
        self.warnings = [Note() for _ in range(_MOST_WARNINGS)]
        self.times = NextTimes()
        self.month = MonthView(self._clock.today())
        self._day: DayPanel | None = None
        self.values = ValuesGuide(backend)
        self.unsaved = Note()
        """The dialog finds a place for it, beside Save."""
        self._lay_out(content)
        self._lookup = Lookup(backend, self, delay_ms=_PAUSE_IN_TYPING_MS)
        self._lookup.answered.connect(self._on_preview)
        self._lookup.refused.connect(self._on_refused)
        self._staleness = single_shot(self, _LATEST_REFRESH_MS, self._refresh)
        self.month.turned.connect(self._on_month_turned)
        self.month.grid.day_picked.connect(self._on_day_picked)

    @property
    def day(self) -> DayPanel:
        """It is made when a day is first picked."""
        if self._day is None:
            self._day = DayPanel(self._backend, self._move_check if self._replacing else None)
            self._day.wanted.connect(self._on_wanted)
            self._layout.insertWidget(self._layout.indexOf(self.values), self._day)
        return self._day

    def show_timing(self, timing: Timing) -> None:
        self._timing, self._month = timing, None
        self.values.show_triggers(timing.triggers)
        self._forget_day()
        self._refresh()

    def show_undo(self, undo: UndoTime) -> None:
        self.undo.setText(describe_undo(undo, self._clock.zone()))
        self.undo.setVisible(undo is not None)

    def hold(self) -> None:
        """Leave what is shown, and ask nothing more, while the schedule is being typed."""
        self._lookup.cancel()
        self._timing = None
        self._forget_day()

    def show_nothing(self, reason: str | None = None) -> None:
        self.hold()
        self.values.show_triggers(())
        self.words.setText(self.tr("No schedule yet"))
        self._remark(reason or self.tr("The times appear once the marked field is put right."))
        self._warn([])
        self.times.show_preview(None)
        self.month.show_month(self.month.grid.month, {})

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def _lay_out(self, content: QWidget) -> None:
        items = (self.words, self.undo, self.remark, *self.warnings, self.times, self.month)
        layout = self._layout = column(content, *items, self.values, spacing=round(em(self) * 0.75))
        layout.setContentsMargins(*[em(self)] * 4)
        layout.addStretch()
        let_shrink(self.words)
        let_shrink(self.remark)
        self.words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(em(self) * 22)
        self.setAccessibleName(self.tr("Preview of the schedule"))

    def _refresh(self) -> None:
        if self._timing:
            self._lookup.ask(partial(make_preview, self._question(self._timing)))

    def _question(self, timing: Timing) -> Question:
        return Question(
            timing, self._replacing, self._month, self.month.grid.picked, self.overrides
        )

    def _move_check(self, move: Override) -> Callable[[Scheduler], None]:
        assert self._timing
        return partial(_check_move, self._question(self._timing), move)

    def _forget_day(self) -> None:
        self.month.grid.picked = None
        if self._day:
            self._day.hide()

    def _remark(self, text: str) -> None:
        self.remark.setText(for_window(text))
        self.remark.setVisible(bool(text))

    def _warn(self, warnings: list[str]) -> None:
        for index, note in enumerate(self.warnings):
            note.warn(warnings[index] if index < len(warnings) else "")

    def _on_preview(self, preview: Preview) -> None:
        self.accepted.emit()
        self.words.setText(shortened(preview.words, _LONGEST_WORDS))
        is_over = not (preview.times or preview.awaits_events)
        over = self.tr("It has no coming time on the calendar.")
        self._remark(over if is_over else "\n\n".join(preview.remarks))
        self.month.setVisible(is_over or bool(preview.times))
        self.times.setVisible(is_over or bool(preview.entries))
        self._warn(preview.warnings)
        self.times.show_preview(preview)
        self.month.grid.today = preview.today
        self.month.show_month(preview.month, preview.days)
        if preview.picked:
            if not self.day.isEnabled():
                self.day.setEnabled(True)
                self.reveal(self.day)
            self.day.show_day(preview.picked)
        told = self.tr("Skips and moves take effect when you save.")
        self.unsaved.say(told if preview.unsaved else "", Tone.ACCENT)
        if preview.times:
            wait = (preview.times[0] - self._clock.now()).total_seconds() * 1000
            self._staleness.start(int(min(max(wait, _SOONEST_REFRESH_MS), _LATEST_REFRESH_MS)))

    def _on_refused(self, error: RunbellError) -> None:
        if isinstance(error, StoreError):
            self.words.setText(self.tr("No preview for now"))
            self._remark(str(error))
            self.times.show_preview(None)
            self._staleness.start(_SOONEST_REFRESH_MS)
        else:
            self.refused.emit(error)

    def _on_month_turned(self, month: date) -> None:
        self._month = month
        self._refresh()

    def _on_day_picked(self, day: date) -> None:
        # This may change the schedule, which forgets the day.
        self.day_picked.emit(day)
        self.month.grid.picked, self._month = day, day.replace(day=1)
        # Its buttons would act on the day that was picked before.
        self.day.setDisabled(True)
        self._refresh()

    def _on_wanted(self, overrides: Overrides) -> None:
        self.overrides = {**self.overrides, **overrides}
        self._refresh()
