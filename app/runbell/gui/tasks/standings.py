"""Where each task stands in its pipeline, for the table and the timeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from runbell.gui.formatting import naturally
from runbell.model.calendars.exclusions import Calendars
from runbell.model.record import TaskRecord
from runbell.model.triggers import Ending
from runbell.planning.occurrences import Following, Occurrence, by_due
from runbell.planning.pipelines import Step, in_order

_MOST_FOLLOWED_LIVE = 250
"""Steps. To go through a larger pipeline at each of its runs would stall the window."""


@dataclass(frozen=True)
class Standing:
    first_id: int
    first_key: str
    """Those of the pipeline's first step. The key sorts it by name."""
    place: int
    depth: int
    is_followed: bool
    only_on_failure: bool
    expected: datetime | None
    """The earliest time at which its parents' schedules can next start it."""
    waits_for: tuple[str, ...]
    """The parents from which a run is on its way now."""
    plans: int
    """It changes when the times to come of any step do, other than by passing."""
    steps: Sequence[Step] = field(compare=False)

    def outlasts(self, old: TaskRecord, new: TaskRecord) -> bool:
        """Whether it need not be worked out again, now that its task has changed."""
        is_alike = (old.name, _plans(old)) == (new.name, _plans(new))
        return is_alike and len(self.steps) > _MOST_FOLLOWED_LIVE


class Links:
    """The tasks by name, and which follow which."""

    def __init__(self, records: Iterable[TaskRecord]) -> None:
        self._records: dict[str, TaskRecord] = {}
        self._followers = defaultdict[str, set[str]](set)
        for record in records:
            self.add(record)

    def __bool__(self) -> bool:
        """Whether any task follows another."""
        return any(self._followers.values())

    def followers(self) -> list[TaskRecord]:
        return [self._records[name] for names in self._followers.values() for name in names]

    def add(self, record: TaskRecord) -> None:
        self._records[record.name] = record
        for parent in _parents(record):
            self._followers[parent].add(record.name)

    def remove(self, record: TaskRecord) -> None:
        # News can come in parts, so for a moment another task may have taken its name.
        if self._records.get(record.name) is not record:
            return
        del self._records[record.name]
        for parent in _parents(record):
            self._followers[parent].discard(record.name)

    def pipelines(self, near: Iterable[TaskRecord]) -> Iterator[list[TaskRecord]]:
        """Those that these records are or were linked to. What is left of one may be one task."""
        seen: set[str] = set()
        for record in near:
            if record.name in seen and self._records[record.name] is record:
                continue
            neighbours = self._neighbours(record)
            for name in (record.name, *neighbours) if neighbours else ():
                if found := self._gather(name, seen):
                    yield found

    def _gather(self, name: str, seen: set[str]) -> list[TaskRecord]:
        found, names = [], [name]
        while names:
            if (name := names.pop()) not in seen and (record := self._records.get(name)):
                seen.add(name)
                found.append(record)
                names += self._neighbours(record)
        return found

    def _neighbours(self, record: TaskRecord) -> list[str]:
        return [*_parents(record), *self._followers.get(record.name, ())]


def _parents(record: TaskRecord) -> list[str]:
    return record.task.parents if record.task else []


def standings(
    next_dues: Sequence[tuple[TaskRecord, datetime | None]], zone: ZoneInfo, calendars: Calendars
) -> dict[int, Standing | None]:
    """For the tasks of one pipeline, each with the next of its own times, by their ids."""
    steps = in_order(record for record, _ in next_dues)
    if len(steps) == 1:
        return {steps[0].record.id: None}
    following = Following(steps if len(steps) <= _MOST_FOLLOWED_LIVE else [], zone, calendars)
    own = sorted((Occurrence(r.name, due, due) for r, due in next_dues if due), key=by_due)
    expected: dict[str, datetime] = {}
    for each in following.after(own, following.gathered()):
        if each.starts:
            expected.setdefault(each.task, each.starts)
    followed = {name for step in steps for name in step.after}
    awaited, first = following.awaited(), steps[0].record
    first_key = naturally(first.name)
    plans = hash(tuple(_plans(step.record) for step in steps))
    return {
        step.record.id: Standing(
            *(first.id, first_key, place, step.depth, step.name in followed),
            only_on_failure=set(step.after.values()) == {Ending.FAILURE},
            expected=expected.get(step.name),
            waits_for=awaited.get(step.name, ()),
            plans=plans,
            steps=steps,
        )
        for place, step in enumerate(steps)
    }


def _plans(record: TaskRecord) -> tuple[object, ...]:
    progress = record.progress
    return record.id, progress.version, progress.overrides, *progress.pauses
