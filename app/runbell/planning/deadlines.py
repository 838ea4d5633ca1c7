"""A heap of tasks, earliest deadline first, in which a task's deadline can change."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import datetime

# Numbers lead, since they compare far faster than datetimes. The second breaks a tie.
Place = tuple[float, float, int, datetime]


def place_at(task_id: int, deadline: datetime, tie_break: float | None = None) -> Place:
    """Of two with one deadline, the lower `tie_break` is first. By default it is the deadline."""
    seconds = deadline.timestamp()
    return seconds, seconds if tie_break is None else tie_break, task_id, deadline


def earliest(times: Iterable[datetime | None]) -> datetime | None:
    first = None
    for time in times:
        if time is not None and (first is None or time < first):
            first = time
    return first


class DeadlineQueue:
    def __init__(self) -> None:
        self._entries: dict[int, Place] = {}
        # Those that are not in `_entries` are stale, and are dropped as they surface.
        self._heap: list[Place] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[int]:
        """The tasks, in no order."""
        return iter(self._entries)

    def set(self, task_id: int, deadline: datetime, tie_break: float | None = None) -> None:
        entry = place_at(task_id, deadline, tie_break)
        if self._entries.get(task_id) == entry:
            return
        self._entries[task_id] = entry
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 64:
            self._heap = sorted(self._entries.values())

    def discard(self, task_id: int) -> None:
        self._entries.pop(task_id, None)

    def get(self, task_id: int) -> datetime | None:
        entry = self._entries.get(task_id)
        return entry[3] if entry else None

    def place(self, task_id: int) -> Place | None:
        return self._entries.get(task_id)

    def first(self) -> tuple[datetime, int] | None:
        while self._heap:
            entry = self._heap[0]
            if self._entries.get(entry[2]) is entry:
                return entry[3], entry[2]
            heapq.heappop(self._heap)
        return None

    def all_first(self) -> Iterator[int]:
        """The tasks that share the first deadline, in no order. They fill the top of the heap."""
        places = [0] if self.first() else []
        while places:
            place = places.pop()
            if place < len(self._heap) and (entry := self._heap[place])[0] == self._heap[0][0]:
                places += 2 * place + 2, 2 * place + 1
                if self._entries.get(entry[2]) is entry:
                    yield entry[2]
