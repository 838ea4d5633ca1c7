"""A task: a name, triggers, an action, and its choice for each policy."""

import os
import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import fields, force_setattr

from runbell.model.actions import Action
from runbell.model.calendars.calendar import Calendar, as_texts
from runbell.model.calendars.exclusions import NO_CALENDARS, Calendars
from runbell.model.calendars.rules import DayRules
from runbell.model.calendars.shifts import Shift
from runbell.model.calendars.timetable import Timetable
from runbell.model.checks import as_exit_codes
from runbell.model.conditions import Condition
from runbell.model.declarations import Policy
from runbell.model.errors import InputError, in_field
from runbell.model.given import AnyPath, Duration, read_duration, read_word
from runbell.model.policies import POLICIES, Join, Missed, Notify, Overlap
from runbell.model.secrets import names_in
from runbell.model.triggers import After, At, Frame, OnStart, Trigger
from runbell.model.triggers.events import Source, Watch
from runbell.model.wording import capitalised, listed, uncapitalised
from runbell.model.zones import zone_named

LONGEST_NAME = 200
LONGEST_NOTE = 10_000
MOST_TRIGGERS = 1000
MOST_CONDITIONS = 20

_NO_CHECKS = ((), (), (), ())
_WORDS = {"missed": Missed, "overlap": Overlap, "notify": Notify, "shift": Shift, "join": Join}
_DURATIONS = ("latest", "jitter", "timeout", "retry_delay", "warn_after")
_words_and_durations = attrgetter(*_WORDS, *_DURATIONS)
_is_event = attrgetter("is_event")
_BREAKS_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Policies(TypedDict, total=False):
    """The keywords of Task and of `Scheduler.schedule`, with all that may be given for each."""

    missed: Missed | Literal["once", "skip", "all"]
    latest: Duration | None
    overlap: Overlap | Literal["skip", "queue", "replace", "allow"]
    jitter: Duration | None
    timeout: Duration | None
    retries: int
    retry_delay: Duration
    safe_to_repeat: bool
    notify: Notify | Literal["failure", "always", "never"]
    warn_after: Duration | None
    needs: Sequence[Condition]
    queue: str | None
    host: str | None
    tags: str | Sequence[str]
    import_key: str | None
    except_: str | date | Calendar | Sequence[str | date | Calendar]
    only: str | date | Calendar | Sequence[str | date | Calendar]
    shift: Shift | Literal["next", "previous"] | None
    nth: int | None
    days_tz: str | None
    join: Join | Literal["any", "all"]
    locks: str | Sequence[str]
    ok_exit: int | Sequence[int]
    must_print: str | Sequence[str]
    must_not_print: str | Sequence[str]
    must_write: AnyPath | Sequence[AnyPath]
    ping: str | None
    note: str
    wake: bool
    keep_awake: bool


class Task(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """`when` is one trigger or several. Each policy among the fields is declared in POLICIES."""

    name: str
    when: Trigger | Sequence[Trigger]
    action: Action
    missed: Missed = Missed.ONCE
    latest: timedelta | None = None
    overlap: Overlap = Overlap.SKIP
    jitter: timedelta | None = None
    timeout: timedelta | None = None
    retries: int = 0
    retry_delay: timedelta = timedelta(seconds=30)
    safe_to_repeat: bool = False
    notify: Notify = Notify.FAILURE
    warn_after: timedelta | None = None
    needs: tuple[Condition, ...] = ()
    queue: str | None = None
    """On a shared store, the workers that run it."""
    host: str | None = None
    """On a shared store, the machine that it watches or starts with, and with no queue runs on."""
    tags: tuple[str, ...] = ()
    import_key: str | None = None
    """Marks the entry that it was imported from, so that importing again adds no copy."""
    except_: Sequence[str] = msgspec.field(default=(), name="except")
    """Times to leave out: a calendar's name, "holidays:CODE", "workdays:CODE", or days."""
    only: Sequence[str] = ()
    """Times to keep to. A time must be in each of them, but the days among them count as one."""
    shift: Shift | None = None
    nth: int | None = None
    """Keeps that one of each month's remaining days. -1 is the last."""
    days_tz: str | None = None
    """The zone of those days for a trigger that can have none, such as Every."""
    join: Join = Join.ANY
    locks: Sequence[str] = ()
    """Each is "NAME", or "NAME:N" if N runs may hold it together."""
    ok_exit: Sequence[int] = ()
    """The exit codes that count as success. With none, 0 does."""
    must_print: Sequence[str] = ()
    """Patterns, each of which some line of the output must match."""
    must_not_print: Sequence[str] = ()
    must_write: Sequence[str] = ()
    """Files that each run must write, and not leave empty."""
    ping: str | None = None
    """The address to which its runs are reported. Saving moves a typed one to the vault."""
    note: str = ""
    """For people to read. It has no bearing on a run."""
    wake: bool = False
    """Whether a sleeping computer is woken for it."""
    keep_awake: bool = True
    """Whether the computer is kept from dozing off while it runs."""

    if TYPE_CHECKING:

        def __init__(
            self,
            name: str,
            when: Trigger | Sequence[Trigger],
            action: Action,
            **policies: Unpack[Policies],
        ) -> None: ...

    def __post_init__(self) -> None:
        if type(when := self.when) is not tuple:
            force_setattr(self, "when", tuple(when) if isinstance(when, (list, tuple)) else (when,))
        # Every task that is read comes by here, so one look tells whether any is text.
        if str in map(type, _words_and_durations(self)):
            for field, kind in _WORDS.items():
                read_word(self, field, kind)
            for field in _DURATIONS:
                read_duration(self, field)
        if isinstance(self.tags, (list, str)):
            force_setattr(self, "tags", as_texts(self.tags))
        if isinstance(self.needs, list):
            force_setattr(self, "needs", tuple(self.needs))
        if self.except_ != () or self.only != ():
            force_setattr(self, "except_", as_texts(self.except_))
            force_setattr(self, "only", as_texts(self.only))
        if type(self.locks) is not tuple:
            force_setattr(self, "locks", as_texts(self.locks))
        if (self.ok_exit, self.must_print, self.must_not_print, self.must_write) != _NO_CHECKS:
            force_setattr(self, "ok_exit", as_exit_codes(self.ok_exit))
            force_setattr(self, "must_print", as_texts(self.must_print))
            force_setattr(self, "must_not_print", as_texts(self.must_not_print))
            paths = as_texts(self.must_write)
            texts = (os.fspath(path) if isinstance(path, os.PathLike) else path for path in paths)
            force_setattr(self, "must_write", tuple(texts))

    @property
    def triggers(self) -> tuple[Trigger, ...]:
        return self.when  # type: ignore[return-value]

    @property
    def day_rules(self) -> DayRules | None:
        """None if it leaves nothing out."""
        if self.except_ or self.only or self.shift or self.nth is not None:
            return DayRules(self.except_, self.only, self.shift, self.nth)
        return None

    @property
    def calendar_names(self) -> list[str]:
        """The named calendars that it uses."""
        return rules.calendar_names if (rules := self.day_rules) else []

    @property
    def secret_names(self) -> list[str]:
        """Those of its action, and of its ping."""
        names = self.action.secret_names
        return list(dict.fromkeys([*names, *names_in([self.ping])])) if self.ping else names

    @property
    def is_one_off(self) -> bool:
        return all(isinstance(trigger, At) for trigger in self.triggers)

    @property
    def repeats(self) -> bool:
        return any(trigger.repeats for trigger in self.triggers)

    @property
    def queues_runs(self) -> bool:
        return any(trigger.queues_runs for trigger in self.triggers)

    @property
    def starts_itself(self) -> bool:
        """Run now is never missed, and waits for nothing but another run."""
        return self.repeats or self.queues_runs

    @property
    def has_times(self) -> bool:
        """Whether the calendar makes it due, so that a time can be missed."""
        return not all(map(_is_event, self.triggers))

    @property
    def awaits_events(self) -> bool:
        return any(map(_is_event, self.triggers))

    @property
    def needs_host(self) -> bool:
        return any(trigger.needs_host for trigger in self.triggers)

    @property
    def runs_on_start(self) -> bool:
        return OnStart in map(type, self.triggers)

    @property
    def repeats_if_interrupted(self) -> bool:
        return self.safe_to_repeat or self.action.is_idempotent

    @property
    def needs_days_tz(self) -> bool:
        """Whether it leaves out days whose zone no trigger can give."""
        if not self.day_rules:
            return False
        return not (self.has_times and all(t.has_zone or t.is_event for t in self.triggers))

    @property
    def follows_local_zone(self) -> bool:
        if self.needs_days_tz and not self.days_tz:
            return True
        return any(trigger.follows_local_zone for trigger in self.triggers)

    def zone_of_days(self, frame: Frame) -> ZoneInfo:
        """The zone in which a date names one of its days. If triggers differ, the machine's."""
        zones = {trigger.zone(frame) for trigger in self.triggers if trigger.has_zone}
        if not zones and self.days_tz:
            return zone_named(self.days_tz)
        return zones.pop() if len(zones) == 1 else frame.zone

    def belongs_on(self, host: str) -> bool:
        return self.host in (None, host)

    @property
    def parents(self) -> list[str]:
        """The names of the tasks that it runs after."""
        return list({t.task: None for t in self.triggers if isinstance(t, After)})

    @property
    def sources(self) -> list[Source]:
        """Its triggers that watch something on its machine."""
        return list({t: None for t in self.triggers if isinstance(t, Source)})

    @property
    def file_watches(self) -> list[Watch]:
        """Its triggers that give a run for each file."""
        return [t for t in self.triggers if isinstance(t, Watch) and t.each_file]

    def describe_schedule(self, zone: ZoneInfo) -> str:
        first, *others = self._describe_triggers(zone)
        words = "; and ".join([first, *map(uncapitalised, others)])
        if rules := self.day_rules:
            words += f"{'; in each case' if others else ''}{rules.describe()}"
        if self.days_tz and self.needs_days_tz and self.days_tz != str(zone):
            words += f" (days in {self.days_tz})"
        return f"{words}, on {self.host}" if self.host else words

    def _describe_triggers(self, zone: ZoneInfo) -> list[str]:
        """The links of a join make one clause, since together they give one run."""
        if self.join is Join.ANY or len(self.parents) < 2:
            return [trigger.describe(zone) for trigger in self.triggers]
        links = [t.describe(zone) for t in self.triggers if isinstance(t, After)]
        joined = listed([links[0], *(link.removeprefix("After ") for link in links[1:])])
        return [joined, *(t.describe(zone) for t in self.triggers if not isinstance(t, After))]

    def describe_policies(self) -> str:
        """Say in one sentence what happens when a run is missed, overlaps or fails."""
        # One that is off by default has nothing to say while it is.
        stated = (p for p in POLICIES if getattr(self, p.field) or _DEFAULTS[p.field])
        return capitalised(listed([words for p in stated for words in p.words(self)])) + "."

    def chosen_policies(self) -> list[Policy]:
        """Those that are not at their defaults."""
        if _policy_values(self) == _DEFAULT_POLICY_VALUES:
            return []
        return [p for p in POLICIES if getattr(self, p.field) != _DEFAULTS[p.field]]

    def checked(self) -> "Task":
        """Return it as the store would give it back. Raise InputError if it makes no sense."""
        try:
            task = _decode(msgspec.json.encode(self))
        except UnicodeError:
            raise InputError("The task holds text that is not valid Unicode.") from None
        except (msgspec.MsgspecError, TypeError) as error:
            raise InputError(f'The task "{self.name}" has a wrong value: {error}.') from None
        with in_field("name"):
            check_name(task.name)
        for tag in task.tags:
            with in_field("tags"):
                check_name(tag, "tag")
        if len(task.note) > LONGEST_NOTE:
            raise InputError(
                f"A note can be at most {LONGEST_NOTE:,} characters long, not {len(task.note):,}."
            ).at("note")
        task.check_triggers()
        if rules := task.day_rules:
            rules.check_regions()
        with in_field("action"):
            task.action.check()
        task._check_policies()
        return task

    def check_triggers(self) -> None:
        if not 1 <= len(self.triggers) <= MOST_TRIGGERS:
            raise InputError(
                f'"{self.name}" needs from 1 to 1,000 triggers to say when it runs.'
            ).at("when")
        # Every task that is read comes by here, and `in_field` would cost more than the check.
        for index, trigger in enumerate(self.triggers):
            try:
                trigger.check()
            except InputError as error:
                error.at("when", index)
                raise
        if rules := self.day_rules:
            rules.check(has_times=self.has_times)
        if self.days_tz is not None:
            with in_field("days_tz"):
                zone_named(self.days_tz)

    def timetable(self, frame: Frame, calendars: Calendars) -> Timetable | None:
        """None if it leaves nothing out."""
        rules = self.day_rules
        return rules and Timetable(self.triggers, rules, frame, calendars, self.days_tz)

    def check_new_triggers(
        self,
        old: Collection[Trigger],
        now: datetime,
        zone: ZoneInfo,
        calendars: Calendars = NO_CALENDARS,
    ) -> None:
        """A trigger that an edit leaves as it was is kept, even if its time has passed."""
        for index, trigger in enumerate(self.triggers):
            if trigger not in old:
                with in_field("when", index):
                    trigger.check_new(now, zone)
        if self.day_rules and any(trigger not in old for trigger in self.triggers):
            self.check_new_day_rules(Frame(zone, now), now, calendars)

    def check_new_day_rules(
        self, frame: Frame, now: datetime, calendars: Calendars = NO_CALENDARS
    ) -> None:
        """Raise InputError if a calendar is missing, or if nothing to come is left."""
        if rules := self.day_rules:
            rules.check_names(calendars)
        if timetable := self.timetable(frame, calendars):
            with in_field("only" if self.only else "except_" if self.except_ else "nth"):
                timetable.check_new(now)

    def _check_policies(self) -> None:
        if len(self.needs) > MOST_CONDITIONS:
            raise InputError(f"A task can wait for at most {MOST_CONDITIONS} conditions.").at(
                "needs"
            )
        for index, condition in enumerate(self.needs):
            with in_field("needs", index):
                condition.check()
        for policy in self.chosen_policies():
            with in_field(policy.field):
                policy.input.check(getattr(self, policy.field))
        if self.latest and self.jitter and self.jitter >= self.latest:
            raise InputError(
                "The jitter must be shorter than the latest start, or runs are missed."
            ).at("jitter")


_decode = msgspec.json.Decoder(Task).decode
_DEFAULTS = {field.name: field.default for field in fields(Task)}
_policy_values = attrgetter(*(policy.field for policy in POLICIES))
_DEFAULT_POLICY_VALUES = tuple(_DEFAULTS[policy.field] for policy in POLICIES)


def check_name(name: str, noun: str = "name") -> None:
    if not name.strip():
        raise InputError(f"The {noun} is empty.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A {noun} can be at most 200 characters long, not {len(name):,}.")
    if _BREAKS_A_LINE.search(name):
        raise InputError(f"A {noun} cannot hold line breaks or other control characters.")
    if name != name.strip():
        raise InputError(f'The {noun} "{name}" starts or ends with a space. Take it out.')
