"""The loop's copy of the tasks and the calendars, and all that it keeps in step with them."""

from collections.abc import Iterable
from typing import TypeVar

from runbell.engine.alarm import WakeTimes
from runbell.engine.availability import Availability
from runbell.engine.declared_calls import function_to_find
from runbell.engine.jobs import Jobs
from runbell.engine.polling import ConditionPolling, Needs, Watches
from runbell.engine.services import Services
from runbell.model.actions import Sql
from runbell.model.locks import is_lock
from runbell.model.policies import Overlap
from runbell.model.record import TaskRecord
from runbell.model.run import Run, RunKey
from runbell.model.task import Task
from runbell.model.triggers.events import Source
from runbell.planning import admission
from runbell.planning.agenda import Agenda
from runbell.planning.draft import Draft
from runbell.runners.job import SECONDS_BEFORE_KILL
from runbell.service.calendar_cache import CalendarCache
from runbell.service.deployment import Deployment
from runbell.store.protocol import Membership

K = TypeVar("K")


class TaskCache:
    """It changes only when the store has: by the feed, or by a commit that has succeeded."""

    def __init__(
        self,
        deployment: Deployment,
        calendars: CalendarCache,
        threads: int,
        services: Services,
        owner: str,
    ) -> None:
        self.records: dict[int, TaskRecord] = {}
        self.ids_by_name: dict[str, int] = {}
        self.agenda = Agenda(deployment.host, threads)
        self.trigger_index = TriggerIndex(deployment.host)
        self.conditions = ConditionPolling(services.probe)
        self.availability = Availability(deployment)
        self.wake_times = WakeTimes(deployment)
        self.jobs = Jobs()
        self.ending_holders: dict[RunKey, tuple[Run, float]] = {}
        """Runs with locks that are over in the store while their jobs are not, and until when."""
        self.position = deployment.store.feed_position()
        self.calendars = calendars.current()
        self._calendar_cache = calendars
        self._store = deployment.store
        self._services = services
        self._owner = owner
        self._is_in_memory = deployment.is_in_memory
        self._with_other_runs: set[int] = set()
        self._clock = deployment.clock
        self._ending_elsewhere: dict[str, float] = {}
        """By when the jobs of removed tasks will have been killed, in other processes."""
        self._kinds: set[type] = set()
        self._queued: dict[int, list[Run]] = {}
        for record in self._store.records():
            self._remember(record, by_us=False)
        self._store.reuse_records(self.records.get)
        if any(record.task and record.task.locks for record in self.records.values()):
            self._keep_locks_of_removed_tasks(deployment.membership)

    def follow(self, ignoring: str) -> Iterable[TaskRecord]:
        """Take in what others have written, and return the tasks that it concerns."""
        feed = self._store.feed(self.position, ignoring=ignoring)
        records, removed = feed.records, feed.removed
        if feed.lost:
            records = self._store.records()
            removed = list(self.records.keys() - {record.id for record in records})
        calendars_changed = feed.lost or feed.has_calendars_newer_than(self.calendars.revision)
        if calendars_changed:
            self.calendars = self._calendar_cache.current()
        if calendars_changed or records or removed or feed.notices:
            self._services.on_feed(feed)
        for task_id in removed:
            self._forget(task_id)
        for record in records:
            self._remember(record, by_us=False)
        self.position = feed.position
        if self.ending_holders:
            self._free_locks_of_ended_jobs()
        if self.trigger_index.watches_changed:
            self._services.watch(self.trigger_index.take_watches())
        return records

    def committed(self, record: TaskRecord) -> None:
        self._remember(record, by_us=True)

    def other_runs(self) -> list[Run]:
        """The running runs that are none of our jobs."""
        running = (run for id_ in self._with_other_runs for run in self.records[id_].running)
        return [run for run in running if run.key not in self.jobs]

    def needs_of(self, draft: Draft, run: Run) -> Needs:
        """What must be so before this process starts the run."""
        needs = admission.needs_of(draft.task, run)
        function = None if self._is_in_memory else function_to_find(draft.record)
        return (function, *needs) if function else needs

    def follows_a_removed_job(self, task: Task) -> bool:
        """Whether a job may still be going, of a task of this name that has been removed."""
        if (by := self._ending_elsewhere.get(task.name)) and by <= self._clock.read().awake:
            del self._ending_elsewhere[task.name]
        is_ending = task.name in self._ending_elsewhere or self.jobs.is_ending(task.name)
        return is_ending and task.overlap is not Overlap.ALLOW

    def _remember(self, record: TaskRecord, *, by_us: bool) -> None:
        known = self.records.get(record.id)
        self.records[record.id] = record
        if known is None or known.name != record.name:
            if known:
                self._forget_name(known)
            self.ids_by_name[record.name] = record.id
        if known is None or known.task is not record.task:
            self.trigger_index.update(record.id, known.task if known else None, record.task)
            if record.task and type(record.task.action) not in self._kinds:
                self._expect(record, record.task)
        if record.task and isinstance(record.task.action, Sql) and record.task.is_one_off:
            self._services.note_pending(record)
        self.wake_times.update(record)
        if known or record.open_runs:
            self._follow_runs(known, record, by_us)

    def _follow_runs(self, known: TaskRecord | None, record: TaskRecord, by_us: bool) -> None:
        if not record.open_runs:
            self.conditions.forget(record.id)
            self.availability.tasks.discard(record.id)
        if known and known.open_runs and not by_us:
            self._keep_locks_of_our_jobs(known, record)
        self.jobs.stop_as_asked(record, self._store.run)
        if record.id in self._queued or (record.task and record.task.queue):
            queued = [run for run in record.foremost_runs if run.queue and not run.started]
            self._note_queued(record.id, queued, by_us)
        self._with_other_runs.discard(record.id)
        for run in record.foremost_runs:
            if run.owner and not (by_us and run.owner == self._owner):
                self._with_other_runs.add(record.id)

    def _expect(self, record: TaskRecord, task: Task) -> None:
        if record.progress.next_due and not task.queue:
            self._kinds.add(type(task.action))
            self._services.expect(task.action)

    def _forget(self, task_id: int) -> None:
        if known := self.records.pop(task_id, None):
            self._forget_name(known)
            self.trigger_index.update(task_id, known.task, None)
            for run in known.running:
                if run.key not in self.jobs:
                    self._ending_elsewhere[known.name] = self._killed_by()
                self._keep_locks(run, until=self._ending_elsewhere.get(known.name, 0))
        self.availability.tasks.discard(task_id)
        self._with_other_runs.discard(task_id)
        self.agenda.forget(task_id)
        self.wake_times.forget(task_id)
        self.conditions.forget(task_id)
        self.jobs.stop_task(task_id)
        self._note_queued(task_id, [], by_us=False)

    def _killed_by(self) -> float:
        """When a job of another process will have ended, if it is told to now."""
        return self._clock.read().awake + SECONDS_BEFORE_KILL + 1

    def _keep_locks_of_removed_tasks(self, membership: Membership) -> None:
        """They may have been removed only a moment before this scheduler started."""
        for record in self._store.removed():
            for run in record.running:
                if run.holds and run.owner and not membership.dead_among([run.owner]):
                    self._keep_locks(run, until=self._killed_by())

    def _keep_locks_of_our_jobs(self, known: TaskRecord, record: TaskRecord) -> None:
        """Others close a run of ours if they take us for dead, or restore its removed task."""
        still_running = {run.key for run in record.running}
        for run in known.running:
            if run.key in self.jobs and run.key not in still_running:
                self._keep_locks(run)

    def _keep_locks(self, run: Run, until: float = 0) -> None:
        """For as long as it is a job of ours, and in any case `until` then."""
        if any(map(is_lock, run.holds)) and run.key not in self.ending_holders:
            self.ending_holders[run.key] = run, until
            self.agenda.lock_order.keep_for(run)

    def _free_locks_of_ended_jobs(self) -> None:
        awake = self._clock.read().awake
        for run, until in list(self.ending_holders.values()):
            if run.key not in self.jobs and until <= awake:
                del self.ending_holders[run.key]
                self.agenda.let_go(run)

    def _forget_name(self, record: TaskRecord) -> None:
        # Another task may have taken the name meanwhile.
        if self.ids_by_name.get(record.name) == record.id:
            del self.ids_by_name[record.name]

    def _note_queued(self, task_id: int, runs: list[Run], by_us: bool) -> None:
        if runs != self._queued.pop(task_id, []):
            self._services.queued(task_id, runs, by_us=by_us)
        if runs:
            self._queued[task_id] = runs


class TriggerIndex:
    """Which tasks follow each task, and which are told of each source on this host."""

    def __init__(self, host: str) -> None:
        self._host = host
        self.watches_changed = False
        self._followers: dict[str, set[int]] = {}
        self._watchers: dict[Source, set[int]] = {}

    def update(self, task_id: int, old: Task | None, new: Task | None) -> None:
        if old and new and (old.when, old.host) == (new.when, new.host):
            return
        if old and old.awaits_events:
            self.watches_changed |= bool(old.sources)
            _leave(self._followers, old.parents, task_id)
            _leave(self._watchers, self._watched_here(old), task_id)
        if new and new.awaits_events:
            self.watches_changed |= bool(new.sources)
            _join(self._followers, new.parents, task_id)
            _join(self._watchers, self._watched_here(new), task_id)

    def is_followed(self, name: str) -> bool:
        return name in self._followers

    def followers(self, name: str) -> list[int]:
        return sorted(self._followers.get(name, ()))

    def take_watches(self) -> Watches:
        self.watches_changed = False
        return {source: frozenset(ids) for source, ids in self._watchers.items()}

    def _watched_here(self, task: Task) -> Iterable[Source]:
        return task.sources if task.belongs_on(self._host) else []


def _join(groups: dict[K, set[int]], keys: Iterable[K], task_id: int) -> None:
    for key in keys:
        groups.setdefault(key, set()).add(task_id)


def _leave(groups: dict[K, set[int]], keys: Iterable[K], task_id: int) -> None:
    for key in keys:
        groups[key].remove(task_id)
        if not groups[key]:
            del groups[key]
