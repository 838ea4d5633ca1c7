"""When the scheduler was there to start runs, and when it was not."""

from datetime import datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from msgspec import Struct

from runbell.model.message import Say, Text, worded


class Cause(StrEnum):
    """Why runs could not start. Each claims only what can be known."""

    NOT_RUNNING = "not_running"
    CRASHED = "crashed"
    ASLEEP = "asleep"
    ASLEEP_OR_CLOCK = "asleep_or_clock"
    ASLEEP_OR_FROZEN = "asleep_or_frozen"
    STORE = "store"
    RESTORED = "restored"
    OVER_A_YEAR = "over_a_year"
    WRONG_CLOCK = "wrong_clock"
    CLOCKS_APART = "clocks_apart"


class Gap(Struct, frozen=True):
    cause: Cause
    start: datetime | None
    """None before the first start."""
    end: datetime

    @property
    def text(self) -> Text:
        if self.start is None:
            return Say.NOT_RUNNING_UNTIL(end=self.end)
        start, end = self.start, self.end
        if end - start > timedelta(minutes=10):
            start, end = start.replace(second=0), end.replace(second=0)
        return Say[self.cause.name](start=start, end=end)

    def text_for(self, due: datetime | None) -> Text:
        """With seconds, if without them it would seem to have ended before `due`."""
        if not (due and self.end.replace(second=0, microsecond=0) < due <= self.end):
            return self.text
        if self.start is None:
            return Say.NOT_RUNNING_UNTIL(end=self.end, exact=1)
        return Say[self.cause.name](start=self.start, end=self.end, exact=1)

    def describe(self, zone: ZoneInfo) -> str:
        return worded(self.text, zone)


class Reading(Struct, frozen=True):
    """The machine's clocks at one moment."""

    wall: datetime
    awake: float
    """Seconds that nobody can set, from an arbitrary start."""
    asleep: float
    """Seconds spent asleep, where the system says; otherwise 0."""


class Presence(Struct, frozen=True):
    boot: str | None = None
    """The boot in which a scheduler last started."""
    seen: datetime | None = None
    """When it last wrote to the store."""
    absence: Cause = Cause.NOT_RUNNING
    """What the next scheduler is to call the time since `seen`."""
    furthest: datetime | None = None
    """Where the clock stood before it was set back, until it is there again."""
    restored_from: datetime | None = None
    """When the copy was made that it was restored from, until the clock has got there."""
    steps_back: tuple[timedelta, ...] = ()
    """Those that have taken the clock from `furthest`, oldest first."""
