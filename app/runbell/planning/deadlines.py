"""A heap of tasks, earliest deadline first, in which a task's deadline can change."""

import heapq
from datetime import datetime

Deadline = tuple[datetime, ...]
"""A time, then any others that break a tie."""


class DeadlineQueue:
    def __init__(self) -> None:
        self._deadlines: dict[int, Deadline] = {}
        # Entries that disagree with `_deadlines` are stale, and are dropped as they surface.
        self._heap: list[tuple[Deadline, int]] = []

    def set(self, task_id: int, deadline: Deadline | None) -> None:
        if deadline is None:
            self._deadlines.pop(task_id, None)
        elif self._deadlines.get(task_id) != deadline:
            self._deadlines[task_id] = deadline
            heapq.heappush(self._heap, (deadline, task_id))
        if len(self._heap) > 2 * len(self._deadlines) + 64:
            self._heap = sorted((when, task) for task, when in self._deadlines.items())

    def get(self, task_id: int) -> datetime | None:
        deadline = self._deadlines.get(task_id)
        return deadline[0] if deadline else None

    def first(self) -> tuple[datetime, int] | None:
        while self._heap:
            deadline, task_id = self._heap[0]
            if self._deadlines.get(task_id) == deadline:
                return deadline[0], task_id
            heapq.heappop(self._heap)
        return None
