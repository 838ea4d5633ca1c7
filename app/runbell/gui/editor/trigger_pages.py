"""A page for each kind of trigger. That for Cron and Recur is in `calendar_page`."""

from contextlib import nullcontext, suppress
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCompleter

from runbell.gui.backend import Backend
from runbell.gui.editor.options import field_for
from runbell.gui.formatting import naturally
from runbell.gui.widgets.choice_fields import CheckField, ChoiceField, SearchField, ZoneField
from runbell.gui.widgets.containers import Fold
from runbell.gui.widgets.date_fields import DateAlone, DateTimeField
from runbell.gui.widgets.form import Field, FieldError, Form, FormPage, Page
from runbell.gui.widgets.labels import Hint
from runbell.gui.widgets.layouts import column
from runbell.gui.widgets.notations import DURATION, TRIMMED, optional
from runbell.gui.widgets.text_fields import SuggestingField
from runbell.model.durations import parse_duration
from runbell.model.errors import FieldPath
from runbell.model.times import describe_end, describe_time, end_of_day, start_of_day
from runbell.model.triggers import (
    After,
    At,
    BaseTrigger,
    Ending,
    EventTrigger,
    Every,
    Frame,
    OnStart,
    Repeating,
    Watch,
)
from runbell.model.wording import capitalised
from runbell.model.zones import zone_named
from runbell.scheduler import Scheduler
from runbell.system.clock import Clock

T = TypeVar("T", bound=BaseTrigger)
R = TypeVar("R", bound=Repeating)

_INTERVALS = ("30s", "1m", "5m", "15m", "30m", "1h", "2h", "6h", "12h", "1d")

_USUAL_LENGTH = timedelta(days=30)


def next_hour(backend: Backend) -> datetime:
    local = (backend.clock.now() + timedelta(hours=1)).astimezone(backend.clock.zone())
    return local.replace(minute=0, second=0, microsecond=0)


class TriggerPage(FormPage[T]):
    def main(self) -> Field[Any] | None:
        """The field that says most of the trigger."""
        return next(iter(self.fields.values()), None)

    def field_at(self, path: FieldPath) -> Field[Any] | None:
        """The field in which to mend that part of the trigger, if it has one."""
        return self.main()

    def value(self) -> T:
        trigger, field = super().value(), self.main()
        with field.at_fault() if field else nullcontext():
            trigger.check()
        return trigger

    def is_blank(self) -> bool:
        """Whether it has nothing in it yet, which is no mistake until it is saved."""
        with suppress(FieldError):
            return any(field.value() == "" for field in self.fields.values())
        return False

    def take_focus(self) -> None:
        if field := self.main():
            field.setFocus(Qt.FocusReason.TabFocusReason)


class RepeatingPage(TriggerPage[R]):
    def __init__(self, backend: Backend, *, has_zone: bool = False) -> None:
        super().__init__()
        self._clock = backend.clock
        self.period = PeriodPage(backend, has_zone=has_zone)
        self._layout.addWidget(self.period)
        self.follow(self.period)

    def field_at(self, path: FieldPath) -> Field[Any] | None:
        return self.period.field_at(path) or self.main()

    def _load_period(self, trigger: R) -> None:
        self._use_zone_of(trigger)
        self.period.load(Period(trigger.start, trigger.end))

    def _within_period(self, trigger: R) -> R:
        self._use_zone_of(trigger)
        return replace(trigger, **self.period.value()._asdict())

    def _use_zone_of(self, trigger: R) -> None:
        self.period.set_zone(trigger.zone(Frame(self._clock.zone(), self._clock.now())))


class OncePage(TriggerPage[At]):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._local_zone = backend.clock.zone()
        self.moment = DateTimeField(backend.clock)
        self.zone = ZoneField(backend)
        self._form.add(self.tr("On"), self.moment)
        self._form.add(self.tr("Time zone"), self.zone)
        self.zone.changed.connect(self.moment.note.clear)
        self.load(At(next_hour(backend)))

    def load(self, value: At) -> None:
        self.zone.load(None)
        self.moment.set_zone(self._local_zone)
        self.moment.load(value.when)

    def value(self) -> At:
        name = self.zone.value()
        self.moment.set_zone(zone_named(name) if name else self._local_zone)
        with self.moment.at_fault():
            return At(self.moment.value())

    def move_to(self, day: date) -> None:
        """`day` is one of this computer's, and may be another in the page's zone."""
        with suppress(FieldError):
            here = self.value().when.astimezone(self._local_zone).date()
            day += self.moment.day.day() - here
        self.moment.day.set_day(day)

    def main(self) -> DateTimeField:
        return self.moment


class EveryPage(RepeatingPage[Every]):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._usual_anchor = next_hour(backend)
        self.interval = SuggestingField(DURATION, map(parse_duration, _INTERVALS))
        self.has_anchor = CheckField(self.tr("Count from a set time, not from when it is saved"))
        self.anchor = DateTimeField(backend.clock)
        self._form.add(self.tr("Every"), self.interval)
        self._form.add("", self.has_anchor)
        self._form.add(self.tr("From"), self.anchor)
        self.has_anchor.changed.connect(self._arrange)
        self.load(Every(timedelta(hours=1)))

    def load(self, value: Every) -> None:
        self._loaded = value
        self.interval.load(value.interval)
        self.has_anchor.load(value.anchor is not None)
        self.anchor.load(value.anchor or self._usual_anchor)
        self._load_period(value)
        self._arrange()

    def value(self) -> Every:
        interval = self.interval.value()
        with self.interval.at_fault():
            Every(interval).check()
        with self.anchor.at_fault():
            anchor = self.anchor.value() if self.has_anchor.value() else None
            return self._within_period(replace(self._loaded, interval=interval, anchor=anchor))

    def main(self) -> SuggestingField[timedelta]:
        return self.interval

    def _arrange(self) -> None:
        self._form.set_shown(self.anchor, self.has_anchor.value())


class Period(NamedTuple):
    start: datetime | None
    end: datetime | None


class _Bound(CheckField):
    """A check box, and the moment that it switches on."""

    def __init__(self, title: str, usual: date, clock: Clock, alone: DateAlone) -> None:
        super().__init__("")
        self.moment = DateTimeField(clock, alone)
        self._usual = partial(alone.instant, usual)
        self.moment.set_name(title)
        self.put_beside(self.moment)
        self.box.toggled.connect(self.moment.setEnabled)
        self.moment.changed.connect(self.changed)

    def set_name(self, name: str) -> None:
        self.box.setAccessibleName(name)

    def load_instant(self, instant: datetime | None, zone: ZoneInfo) -> None:
        self.load(instant is not None)
        self.moment.load(instant or self._usual(zone))
        self.moment.setEnabled(instant is not None)

    def instant(self) -> datetime | None:
        return self.moment.value() if self.value() else None


class PeriodPage(Page[Period]):
    """Its moments are wall times in the zone last given to `set_zone`.

    Few triggers name a zone, so it folds their field for that away too.
    """

    def __init__(self, backend: Backend, *, has_zone: bool) -> None:
        super().__init__()
        self._backend, self._clock, self._zone = backend, backend.clock, backend.clock.zone()
        self._has_zone = has_zone
        self._zone_field: ZoneField | None = None
        self._bounds: list[_Bound] = []
        self._form = Form(self)
        self._fold = Fold(self.tr("More"), self._form)
        column(self, self._fold)
        self._fold.opening.connect(self._make_fields)
        self.changed.connect(self._on_changed)

    def set_zone(self, zone: ZoneInfo) -> None:
        self._zone = zone
        for bound in self._bounds:
            bound.moment.set_zone(zone)

    def load_tz(self, name: str | None) -> None:
        if name:
            self._make_fields()
        if self._zone_field:
            self._zone_field.load(name)

    def tz(self) -> str | None:
        """The zone that the trigger names."""
        return self._zone_field.value() if self._zone_field else None

    def field_at(self, path: FieldPath) -> Field[Any] | None:
        if path not in (("end",), ("tz",)):
            return None
        self._make_fields()
        return self.end if path == ("end",) else self._zone_field

    def load(self, value: Period) -> None:
        if any(value):
            self._make_fields()
        for bound, instant in zip(self._bounds, value, strict=False):
            bound.load_instant(instant, self._zone)
        self._summarise()

    def value(self) -> Period:
        if not self._bounds:
            return Period(None, None)
        period = Period(self.start.instant(), self.end.instant())
        with self.end.at_fault():
            Repeating(start=period.start, end=period.end).check()
        return period

    def _make_fields(self) -> None:
        if self._bounds:
            return
        if self._has_zone:
            self._zone_field = ZoneField(self._backend)
            self._form.add(self.tr("Time zone"), self._zone_field)
        first = next_hour(self._backend).date()
        last = first + _USUAL_LENGTH
        morning = DateAlone(self.tr("Start of day"), start_of_day)
        night = DateAlone(self.tr("End of day"), end_of_day)
        self.start = _Bound(self.tr("First day"), first, self._clock, morning)
        self.end = _Bound(self.tr("Last day"), last, self._clock, night)
        self._bounds = [self.start, self.end]
        self.set_zone(self._zone)
        self._form.add(self.tr("Start"), self.start)
        self._form.add(self.tr("End"), self.end)
        self.load(Period(None, None))

    def _on_changed(self) -> None:
        self.end.note.clear()
        self._summarise()

    def _summarise(self) -> None:
        try:
            zone, (start, end) = self.tz(), self.value()
        except FieldError:
            self._fold.summarise(self.tr("Not complete yet"))
            return
        told = [
            self.tr("in {}").format(zone) if zone else "",
            self.tr("from {}").format(describe_time(start, self._zone)) if start else "",
            self.tr("until {}").format(describe_end(end, self._zone)) if end else "",
        ]
        unused = self.tr("Time zone, start and end") if self._has_zone else self.tr("Start and end")
        self._fold.summarise(capitalised(", ".join(filter(None, told))) or unused)


class EventPage(TriggerPage[EventTrigger]):
    """For any kind of event trigger that has no field but its subject."""

    def __init__(self, kind: type[EventTrigger]) -> None:
        super().__init__()
        if subject := kind.labels.subject:
            self._add(subject.field, subject.title, field_for(subject.input))
        self._form.add_widget("", Hint(kind.labels.advice))
        self._loaded = kind.of("")


class OnStartPage(TriggerPage[OnStart]):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        likely = (timedelta(minutes=count) for count in (1, 5, 15))
        delay = SuggestingField(optional(DURATION), likely, self.tr("None"))
        self._add("delay", self.tr("Delay"), delay)
        self._form.add_widget("", Hint(OnStart.labels.advice))
        self.load(OnStart())


class WatchPage(EventPage):
    def __init__(self, backend: Backend) -> None:
        super().__init__(Watch)
        self.each_file = CheckField(self.tr("Run once for each new or changed file"))
        self._add("each_file", "", self.each_file)


class AfterPage(TriggerPage[After]):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        advice = self.tr("Choose one, or type part of its name")
        self.task = SearchField(TRIMMED, advice, QCompleter())
        self.ending = ChoiceField(
            {
                Ending.SUCCESS: self.tr("On success"),
                Ending.FAILURE: self.tr("On failure"),
                Ending.ALWAYS: self.tr("Always"),
            }
        )
        self.ending.put_beside(Hint(self.tr("once its last attempt has ended"), wrap=False))
        self._add("task", self.tr("After task"), self.task)
        self._add("on", self.tr("Run"), self.ending)
        self.load(After(""))

    def offer_tasks(self, *, but: str | None) -> None:
        self._backend.call(self, partial(_task_names, but), self.task.suggest, lambda _: None)


def _task_names(but: str | None, scheduler: Scheduler) -> list[str]:
    return sorted((r.name for r in scheduler.tasks() if r.name != but), key=naturally)
