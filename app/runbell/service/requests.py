"""Ask for a run, or for one again, and see the steps after it through."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from runbell.model.conditions import KeyringReady
from runbell.model.errors import InputError
from runbell.model.record import TaskRecord
from runbell.model.run import Origin, Run
from runbell.model.values import checked_values
from runbell.planning import admission, again, edits
from runbell.planning.draft import Draft
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter

_POLL_SECONDS = 0.05


class Requests:
    def __init__(
        self, deployment: Deployment, writer: TaskWriter, run_here: Callable[[Run], None]
    ) -> None:
        """`run_here` starts a waiting run in this process, unless a scheduler will."""
        self._deployment = deployment
        self._writer = writer
        self._store = deployment.store
        self._run_here = run_here

    def run_now(
        self,
        record: TaskRecord,
        values: Mapping[str, object] | None,
        *,
        alone: bool,
        is_change: bool,
    ) -> Run:
        given = checked_values({} if values is None else values)
        request = partial(edits.request, values=given, alone=alone, is_change=is_change)
        return self._ask(record, request)

    def run_again(
        self,
        record: TaskRecord,
        run: Run | None,
        values: Mapping[str, object] | None,
        *,
        alone: bool,
    ) -> Run:
        if run and run.task_id != record.id:
            raise InputError(f'Run {run.id} is one of "{run.task}", and not of "{record.name}".')
        given = checked_values({} if values is None else values)

        def request(draft: Draft) -> Run:
            # It is read after the task, whose revision thus covers it.
            history = self._store.runs(record.id)
            return again.request(draft, history, run.number if run else None, given, alone=alone)

        return self._ask(record, request)

    def follow(self, first: Run, cancel: threading.Event) -> Iterator[Run]:
        """Give each record of the steps after a run that has ended, once it is closed.

        Those that are still open come last, if they have to wait or `cancel` is set.
        """
        seen, waiting = {first.id}, self._next_steps(first)
        while waiting and not cancel.is_set():
            self._writer.close_orphans()
            waiting = [now for run in waiting if (now := self._store.run(run.key))]
            if ended := next((run for run in waiting if not run.is_open), None):
                seen.add(ended.id)
                yield ended
                found = {run.id: run for run in (*waiting, *self._next_steps(ended))}
                waiting = [run for run in found.values() if run.id not in seen]
                continue
            if self._deployment.leaves_requests_to_us() and not any(r.started for r in waiting):
                ready = next(filter(self._can_start_here, waiting), None)
                if ready is None:
                    break
                self._run_here(ready)
            cancel.wait(_POLL_SECONDS)
        yield from waiting

    def _ask(self, record: TaskRecord, request: Callable[[Draft], Run]) -> Run:
        self._deployment.check_run_now(record.name, record.task)
        run = self._writer.command_one(record, request)
        earlier = (each for each in record.waiting if each.origin is Origin.REQUEST)
        for requested in (*earlier, run):
            if requested.is_awaited:
                self._run_here(requested)
        return run

    def _next_steps(self, run: Run) -> list[Run]:
        """The records that follow the run, and its own next attempt."""
        name = next((record.name for record in self._store.records([run.task_id])), run.task)
        retry = run.due, run.parent, run.attempt + 1
        own = self._store.runs(run.task_id) if run.started else ()
        return [
            *(r for r in own if r.number > run.number and (r.due, r.parent, r.attempt) == retry),
            *(
                each
                for follower in self._store.followers([name])
                for each in self._store.runs(follower.id)
                if run.id in each.parents and each.origin is Origin.AFTER and each.attempt == 1
            ),
        ]

    def _can_start_here(self, run: Run) -> bool:
        """Only a scheduler waits out a delay, or asks about conditions.

        A job can wait for the keyring by itself.
        """
        return not run.not_before and any(
            record.task
            and all(isinstance(need, KeyringReady) for need in admission.needs_of(record.task, run))
            for record in self._store.records([run.task_id])
        )
