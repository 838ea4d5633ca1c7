"""The stretch of time in view, and where its ticks fall."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from enum import Enum
from typing import NamedTuple
from zoneinfo import ZoneInfo


class Zoom(Enum):
    """The length in view, and the finest step between ticks."""

    HOUR = (timedelta(hours=1), timedelta(minutes=5))
    DAY = (timedelta(days=1), timedelta(hours=1))
    WEEK = (timedelta(weeks=1), timedelta(days=1))
    MONTH = (timedelta(days=30), timedelta(days=1))

    def __init__(self, length: timedelta, step: timedelta) -> None:
        self.length = length
        self.step = step


class Span(NamedTuple):
    zoom: Zoom
    middle: datetime

    @property
    def start(self) -> datetime:
        return self.middle - self.zoom.length / 2

    @property
    def end(self) -> datetime:
        return self.middle + self.zoom.length / 2

    def fraction(self, instant: datetime) -> float:
        """How far along it lies. What is outside is brought to just past the edge."""
        return min(max((instant - self.start) / self.zoom.length, -0.05), 1.05)

    def instant(self, fraction: float) -> datetime:
        return self.start + self.zoom.length * fraction

    def ticks(self, zone: ZoneInfo, most: int) -> Iterator[datetime]:
        """Round times on the zone's clock, no more than about `most` of them."""
        steps = (self.zoom.step * multiple for multiple in (1, 2, 3, 4, 6))
        step = next((s for s in steps if self.zoom.length / s <= most), self.zoom.step * 12)
        first = self.start.astimezone(zone).date()
        # Counted from a fixed day, so that the ticks stay put while the span is moved.
        first -= timedelta(days=first.toordinal() % max(step.days, 1))
        wall = datetime.combine(first, time(), zone)
        while wall <= self.end:
            is_real = wall.astimezone(UTC).astimezone(zone).time() == wall.time()
            if is_real and wall >= self.start:
                yield wall
            wall += step
