"""Ask for a backfill, and see it through when no scheduler is there to."""

import threading
from collections.abc import Callable, Iterator
from datetime import datetime

from runbell.model.record import TaskRecord
from runbell.model.run import Run
from runbell.planning import admission, due_times, edits
from runbell.planning.draft import Draft
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter

_POLL_SECONDS = 0.02


class Backfilling:
    def __init__(self, deployment: Deployment, writer: TaskWriter) -> None:
        self._deployment = deployment
        self._writer = writer
        self._store = deployment.store

    def request(
        self, record: TaskRecord, first: datetime, last: datetime, *, dry_run: bool, force: bool
    ) -> list[datetime]:
        def request(draft: Draft) -> list[datetime]:
            # It is read after the task, whose revision thus covers it.
            history = self._store.runs(record.id)
            return edits.request_backfill(draft, first, last, history, force=force)

        if dry_run:
            return request(Draft(record, self._writer.circumstances()))
        return self._writer.command_one(record, request)

    def follow(
        self, task_id: int, refresh: Callable[[Run], Run], cancel: threading.Event
    ) -> Iterator[Run]:
        """`refresh` gives a run as it stands, and starts it here if nobody else will."""
        while not cancel.is_set() and (run := self._next_run(task_id)):
            while (run := refresh(run)).is_open:
                if run.is_in_blackout or cancel.wait(_POLL_SECONDS):
                    return
                if run.not_before and run.not_before <= self._writer.clock.now():
                    self._next_run(task_id)
            yield run

    def _next_run(self, task_id: int) -> Run | None:
        """None once it is over, or if it has to wait for a scheduler."""

        def bring_on(draft: Draft) -> Run | None:
            task = draft.record.task
            # Only a scheduler asks about conditions.
            if task is None or task.needs or not self._deployment.leaves_requests_to_us():
                return None
            due_times.admit_backfill(draft)
            run = draft.record.backfill_run
            if run and run.not_before and run.not_before <= draft.at.now:
                admission.let_in(draft, run)
            return draft.record.backfill_run

        return self._writer.revise([task_id], bring_on).get(task_id)
