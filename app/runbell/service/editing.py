"""Change tasks from outside the loop: read, plan on drafts, commit, and again if refused."""

import getpass
from collections.abc import Callable, Collection, Container, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from runbell.model.downtime import Gap
from runbell.model.errors import StoreError, UnknownTaskError
from runbell.model.files import printable
from runbell.model.log import Author, Via
from runbell.model.record import TaskRecord
from runbell.model.run import RunKey
from runbell.planning import lifecycle
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.followers import start_followers
from runbell.service.calendar_cache import CalendarCache
from runbell.service.deployment import Deployment
from runbell.service.pings import Pings
from runbell.service.pipelines import paged
from runbell.service.subscriptions import Subscriptions

T = TypeVar("T")

GAPS_KEPT = 10
"""How many of the latest gaps planning is told of."""


class TaskWriter:
    def __init__(self, deployment: Deployment, via: str = Via.LIBRARY) -> None:
        self.author = Author(_user(), deployment.host, via)
        self.store = deployment.store
        self.clock = deployment.clock
        self.subscriptions = Subscriptions(self.store)
        self.calendars = CalendarCache(self.store)
        self.pings = Pings(deployment, self.announce)
        self._deployment = deployment

    def circumstances(self) -> Circumstances:
        """As seen from outside the loop, where the only gap that is known is a present one."""
        at, left = self.moment(), self.store.presence()
        gaps = () if self._deployment.schedulers() else (Gap(left.absence, left.seen, at.now),)
        return replace(at, boot=left.boot, gaps=gaps)

    def moment(self) -> Circumstances:
        """Enough to start or end a run by."""
        calendars, host = self.calendars.current(), self._deployment.host
        return Circumstances(self.clock.now(), self.clock.zone(), host=host, calendars=calendars)

    def command(self, ids: Collection[int], edit: Callable[[Draft], T]) -> dict[int, T]:
        """Like `revise`, for what a user asks. Whatever that changes is logged."""

        def logged(draft: Draft) -> T:
            draft.author = self.author
            return edit(draft)

        return self.revise(ids, logged)

    def command_one(self, record: TaskRecord, edit: Callable[[Draft], T]) -> T:
        """Raise UnknownTaskError if the task has been removed since it was read."""
        for result in self.command([record.id], edit).values():
            return result
        raise UnknownTaskError(record.name)

    def revise(
        self,
        ids: Collection[int],
        edit: Callable[[Draft], T],
        circumstances: Callable[[], Circumstances] | None = None,
    ) -> dict[int, T]:
        """Apply `edit` to each task that still exists, again if somebody else got there first.

        If it raises for any task on the first pass, nothing is written.
        """
        results: dict[int, T] = {}
        while ids:
            records = self.store.records(ids)
            at = (circumstances or self.circumstances)()
            drafts = [Draft(record, at) for record in records]
            results |= {draft.record.id: edit(draft) for draft in drafts}
            changes = [d.change() for d in self.with_followers(drafts) if d.has_changed]
            if not changes:
                break
            refused = self.store.commit(changes, planned_by=at.calendars.revision)
            self.pings.report(change for change in changes if change.record.id not in refused)
            ids = refused.intersection(ids)
            for task_id in ids:
                del results[task_id]
            self.announce()
        return results

    def with_followers(self, drafts: list[Draft]) -> list[Draft]:
        """These drafts, and those of the tasks that their endings make due."""
        by_id = {draft.record.id: draft for draft in drafts}
        # The store does not know yet of a task that is being renamed.
        stored_names = {draft.record.name: draft.original.name for draft in drafts}

        def followers(name: str) -> list[Draft]:
            records = self.store.followers([stored_names.get(name, name)])
            return [by_id.setdefault(r.id, Draft(r, drafts[0].at)) for r in records]

        def named(names: Iterable[str]) -> list[Draft]:
            # One that is only being looked at may have been read too long ago.
            in_hand = {d.record.id: d for d in by_id.values() if d.has_changed}
            ids = self.store.ids_by_name([stored_names.get(name, name) for name in names])
            records = self.store.records(ids.values())
            return [in_hand.get(r.id) or Draft(r, drafts[0].at) for r in records]

        start_followers(drafts, followers, paged(self.store.runs), named)
        return list(by_id.values())

    def announce(self) -> None:
        """Tell the scheduler and our subscribers, wherever they are, that the store has changed."""
        self._deployment.nudge()
        self.subscriptions.poke()

    def close_orphans(self) -> None:
        """Mark the runs of dead processes as interrupted, so that none shows as running."""
        for owner, ids in self._deployment.known_dead().items():
            # Those who only wanted to read can, even on a full disk.
            with suppress(StoreError):
                self.revise(ids, partial(self.interrupt, dead_owners={owner}))

    def interrupt(self, draft: Draft, dead_owners: Container[str | None]) -> None:
        """What their runs had written is measured, so that it counts towards the limit."""
        lifecycle.interrupt(draft, dead_owners, self.store.versions, self._output_size)

    def _output_size(self, key: RunKey) -> int:
        with suppress(OSError):
            return len(self._deployment.outputs.read(key))
        return 0


def _user() -> str:
    """A process in a container may have no name for its user."""
    try:
        return printable(getpass.getuser())
    except (KeyError, OSError, ImportError):
        return "unknown"
