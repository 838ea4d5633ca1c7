"""The front that the window, the command line and library users share."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Self, Unpack

from runbell.engine.lifecycle import Lifecycle
from runbell.model.actions import Sql
from runbell.model.calendars.calendar import Calendar
from runbell.model.calendars.timetable import Blackout
from runbell.model.changed_rows import UndoCheck
from runbell.model.downtime import Cause, Gap
from runbell.model.errors import InputError, UnknownTaskError
from runbell.model.events import Event
from runbell.model.log import LogEntry, Via
from runbell.model.member import Member
from runbell.model.message import Say
from runbell.model.notice import Notice
from runbell.model.record import Override, Saving, TaskRecord
from runbell.model.run import Hold, Run, RunKey, RunState
from runbell.model.selection import Selector, Tagged
from runbell.model.tags import with_tag_renamed, without_tag
from runbell.model.task import Policies, Task, check_name
from runbell.model.triggers import Trigger, Watch
from runbell.model.zones import as_instant
from runbell.notifications.alerts import Alerts
from runbell.notifications.notifier import Notifier
from runbell.planning import acknowledging, backfill, clocks, edits, lifecycle, undo
from runbell.planning.database_order import blocker_among
from runbell.planning.draft import Draft
from runbell.planning.explain import Explainer, cautions_of
from runbell.planning.locks import who_has_the_lock
from runbell.planning.occurrences import MOST_LISTED, Occurrence, listing
from runbell.planning.pipelines import Pipeline
from runbell.planning.schedule import forecast
from runbell.planning.undo import ChangeSpan
from runbell.secrets.extraction import Extraction
from runbell.secrets.masking import Masking
from runbell.service import bulk, comparing, computer, waking
from runbell.service.backfilling import Backfilling
from runbell.service.calendars import NamedCalendars
from runbell.service.comparing import Comparison
from runbell.service.deployment import open_deployment
from runbell.service.editing import TaskWriter
from runbell.service.history import FoundRun, find_runs, search
from runbell.service.log import RemovedTask, definition_at, find_task, read_log, read_removed
from runbell.service.pipelines import linked_to, read_pipeline
from runbell.service.reminders import Reminders
from runbell.service.requests import Requests
from runbell.service.syncing import Declarations, Function
from runbell.service.tasks import Tasks
from runbell.service.undoing import Changes, Undoing
from runbell.store.protocol import BriefHistory
from runbell.system import folders
from runbell.system.clock import Clock
from runbell.system.home import Home
from runbell.workers.opening import make_dispatcher

if TYPE_CHECKING:
    from runbell.service.metrics import Metrics


class Scheduler:
    """The schedule in the folder `home`, or one in memory.

    Every method is safe from any thread, and works whether or not a scheduler is running,
    here or in another process. `via` is what the log says that its commands came from.
    """

    _default: ClassVar["Scheduler | None"] = None
    _default_lock = threading.Lock()
    _open_deployment = staticmethod(open_deployment)

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        clock: Clock | None = None,
        via: str = Via.LIBRARY,
        **settings: object,
    ) -> None:
        self._deployment = deployment = self._open_deployment(home, clock or Clock(), settings)
        self._store = deployment.store
        self._writer = TaskWriter(deployment, via)
        self._runners = deployment.make_runners()
        self._tasks = Tasks(deployment, self._writer, self._runners)
        self._undoing = Undoing(deployment, self._writer)
        self._backfilling = Backfilling(deployment, self._writer)
        self._declarations = Declarations(self._tasks, deployment.clock)
        self._lifecycle = Lifecycle(
            deployment, self._writer, self._runners, make_dispatcher, self._declarations.synced
        )
        self._requests = Requests(deployment, self._writer, self._lifecycle.run_here)
        # The window of a shared store never schedules, and is all that its desktop has.
        self._notifier = Notifier(deployment, self._writer, recalls=deployment.has_peers)
        self.home = deployment.home
        self.clock = deployment.clock
        self.settings = deployment.settings
        self.is_shared = deployment.has_peers
        self.host = deployment.host
        self.secrets = deployment.vault
        self.calendars = NamedCalendars(deployment, self._writer)
        self.reminders = Reminders(self._writer)
        self.alerts = Alerts(self._store, self.secrets, self.clock)

    @classmethod
    def default(cls) -> "Scheduler":
        """The shared one on the user's home, which the window and the command line also use."""
        with cls._default_lock:
            if Scheduler._default is None:
                Scheduler._default = cls(Home.default_folder())
            return Scheduler._default

    # Tasks

    def add(self, *tasks: Task, paused: bool = False) -> list[str]:
        """Add all of the tasks or none, and return the names of those that are new.

        One that equals the stored task of its name is let be; a different one is refused.
        """
        return self._tasks.save((Saving(task, paused) for task in tasks), replacing=False)

    def schedule(
        self,
        when: Trigger | Sequence[Trigger],
        *,
        name: str | None = None,
        **policies: Unpack[Policies],
    ) -> Callable[[Function], Function]:
        """A decorator that declares a task, named for its function. `sync` stores it."""
        return self._declarations.decorator(when, name, policies)

    def declared(self) -> list[Task]:
        """The tasks that `schedule` has declared, whether or not they are stored."""
        return self._declarations.tasks()

    def sync(self, *more: Task, group: str = "default") -> None:
        """Store these and the declared tasks, and remove the rest of what the group's syncs made.

        History and pauses stay, and a one-off that has run does not run again.
        """
        self._declarations.sync(more, group)

    def save(
        self,
        savings: Iterable[Saving],
        calendars: Iterable[Calendar] = (),
        *,
        removing: Collection[tuple[TaskRecord, str | None]] = (),
    ) -> list[str]:
        """Like `add`, but each replaces any task of its name, and says whether it is paused.

        The `calendars` are set in the same write, which also removes the tasks for `removing`.
        Each of those comes with the file that the log is to name, or None.
        """
        return self._tasks.save(savings, calendars, replacing=True, removing=removing)

    def replace(
        self,
        task: Task,
        name: str | None = None,
        *,
        version: int | None = None,
        undoing: bool = False,
    ) -> None:
        """Put `task` in the place of the one called `name`, or the same, keeping its history.

        Raise EditConflictError if that is no longer at `version`. With `undoing`, the task is taken
        as it was once stored, even if its time has passed since.
        """
        name = task.name if name is None else name
        self._tasks.replace(name, task, restored=undoing, version=version)

    def edit(
        self, change: Callable[[Task], Task], *names: Selector, pause: bool = False
    ) -> list[TaskRecord]:
        """Put `change(task)` in the place of each, all or none. Return those that it changed.

        `change` is called again for a task that somebody else writes meanwhile.
        """
        drafts = self._tasks.edit(names, change, pause=pause)
        return [draft.change().record for draft in drafts if draft.has_changed]

    def rename_tag(self, tag: str, to: str) -> list[TaskRecord]:
        """On all its tasks or none. If `to` is in use, the two become one. Return those changed."""
        check_name(to, "tag")
        return self.edit(partial(with_tag_renamed, tag=tag, to=to), Tagged(tag))

    def remove_tag(self, tag: str) -> list[TaskRecord]:
        """Take it off all its tasks or none, and return them."""
        return self.edit(partial(without_tag, tag=tag), Tagged(tag))

    def remove(self, *names: Selector) -> list[int]:
        """Remove the tasks, stopping their runs. Return their ids, for `restore`.

        It is refused if a task that stays runs after one of them, or if one has a change for a
        while that has yet to be undone.
        """
        records = bulk.read_selected(self._store, names)
        self._tasks.remove_records(records)
        return [record.id for record in records]

    def removed(self) -> list[RemovedTask]:
        """The tasks that can be restored, the last to be removed first."""
        return read_removed(self._store)

    def restore(self, *tasks: int | str, rename: str | None = None) -> list[str]:
        """Bring back removed tasks with their history, all or none, and return their names.

        Each is an id, or a name, which means the last task that was removed under it.
        """
        return self._tasks.restore(tasks, rename)

    def revert(self, name: str, to: int | None = None) -> TaskRecord:
        """Make an earlier version, by default the one before, the next. It is an edit like any."""
        return self.task(self._tasks.revert(self.task(name), to).name)

    def pause(
        self, *names: Selector, until: datetime | None = None, start: datetime | None = None
    ) -> list[TaskRecord]:
        """All or none, from now or from a `start` that is still to come. Return them."""
        until, start = until and as_instant(until), start and as_instant(start)
        return bulk.revise(self._writer, names, partial(edits.pause, until=until, start=start))

    def resume(self, *names: Selector) -> list[TaskRecord]:
        """For a task that is not paused, take off the pauses that are planned."""
        return bulk.revise(self._writer, names, self._tasks.resume)

    def acknowledge(self, *names: Selector) -> list[TaskRecord]:
        """Quieten these until something new goes wrong. Return those that needed attention."""
        return self._changed_by(acknowledging.acknowledge, names)

    def unacknowledge(self, *names: Selector) -> list[TaskRecord]:
        """Take that back. Return those that need attention again."""
        return self._changed_by(acknowledging.take_back, names)

    def _changed_by(
        self, edit: Callable[[Draft], None], names: Sequence[Selector]
    ) -> list[TaskRecord]:
        self._writer.close_orphans()
        drafts = bulk.change_together(self._writer, names, bulk.for_each(edit))
        return [draft.change().record for draft in drafts if draft.has_changed]

    def task(self, name: str) -> TaskRecord:
        self._writer.close_orphans()
        for record in self._store.records(self._ids([name])):
            return record
        raise UnknownTaskError(name)

    def tasks(self, *names: Selector) -> list[TaskRecord]:
        """These, or all."""
        self._writer.close_orphans()
        return bulk.read_selected(self._store, names) if names else self._store.records()

    def reuse_records(self, held: Callable[[int], TaskRecord | None]) -> None:
        """For a caller that holds every record, by id, so that scheduling makes no second copy."""
        self._store.reuse_records(held)

    def versions(self, name: str) -> dict[int, Task]:
        """The task's earlier definitions by version, oldest first."""
        return self._store.versions(self._ids([name])[0])

    def version(self, name: str, number: int) -> Task:
        """The task's definition at that version, even if it has been removed."""
        return definition_at(self._store, find_task(self._store, name), number)

    def log(self, name: str | None = None, limit: int | None = None) -> list[LogEntry]:
        """What users have done to one task, or to all, newest first. Removed tasks count too."""
        return read_log(self._store, name, limit)

    def followers(self, name: str) -> list[str]:
        """The names of the tasks that run after this one."""
        return [record.name for record in self._store.followers([name])]

    def pipeline(self, name: str, run: Run | None = None) -> Pipeline:
        """The steps of the task's pipeline, as they stand for the latest run or for `run`."""
        return read_pipeline(self._store, self.task(name), run)

    def check(self, task: Task) -> None:
        """Raise InputError if the task, whatever its name, could not be added now."""
        self._tasks.check(task)

    def dry_run(self) -> Callable[[Task], Task]:
        """A way to see tasks as they would be stored together, with nothing written."""
        return partial(self._tasks.prepare, extraction=Extraction(self.secrets))

    def warnings(self, task: Task, *, connect: bool = True) -> list[str]:
        """What is probably a mistake in the task, though it can be saved."""
        task = self._tasks.prepare(task)
        now, zone = self.clock.now(), self.clock.zone()
        of_triggers = [text for trigger in task.triggers for text in trigger.warnings(now, zone)]
        runner = self._runners.runner(task.action)
        return [
            *self.calendars.relevant(task, of_triggers),
            *undo.warnings(task, now, zone, self.calendars.current()),
            *self.calendars.warnings(task),
            *self.watch_warnings(task),
            *waking.warnings(task, self.host),
            *computer.warnings(task, self.host),
            *self.obstacles(task, connect=connect),
            *runner.remarks(task.action),
            *(runner.server_remarks(task.action) if connect else ()),
        ]

    def watch_warnings(self, task: Task) -> list[str]:
        """Which of the folders that it watches on this machine are absent or unreadable."""
        triggers = task.triggers if task.belongs_on(self._deployment.host) else ()
        return [text for t in triggers if isinstance(t, Watch) for text in folders.warnings(t)]

    def obstacles(self, task: Task, *, connect: bool = True) -> list[str]:
        """What would make a stored task fail on this machine now, such as a missing program.

        With `connect`, a database server is asked too, which can take some seconds.
        """
        return self._deployment.obstacles(task, self._runners, connect=connect)

    # Due times

    def skip(self, name: str, at: datetime | None = None) -> Override:
        """Skip the next due time, or the one `at`. It goes on record when it passes."""
        return self._override(name, partial(edits.skip, at=at and as_instant(at)))

    def move(self, name: str, to: datetime, at: datetime | None = None) -> Override:
        """Have the next due time, or the one `at`, start at `to`. Its run keeps its due time."""
        return self._override(
            name, partial(edits.move, at=at and as_instant(at), to=as_instant(to))
        )

    def unskip(self, name: str, at: datetime | None = None) -> Override:
        """Take back the first skip or move, or the one `at`."""
        return self._override(name, partial(edits.unskip, at=at and as_instant(at)))

    def forecast(
        self,
        *names: str,
        start: datetime | None = None,
        end: datetime | None = None,
        limit: int = MOST_LISTED,
    ) -> list[Occurrence]:
        """The first `limit` times of these tasks, or of all, with those that are left out.

        The range includes both ends. It begins now, and lasts a week, unless they are given.
        """
        records = self._store.records(self._ids(names) if names else None)
        at = self._writer.moment()
        first = as_instant(start) if start else at.now
        last = as_instant(end) if end else first + timedelta(weeks=1)
        if last < first:
            raise InputError("The range ends before it begins. Choose a later end.").at("end")
        records = linked_to(self._store, records, followers=False)
        return list(islice(listing(records, names, (first, last), at), limit))

    def blackout(self, name: str) -> Blackout | None:
        """Why now is in the task's excluded time, and until when. Run now goes ahead in it."""
        draft = Draft(self.task(name), self._writer.moment())
        return draft.schedule.blackout_at(draft.at.now) if draft.record.task else None

    def backfill(
        self,
        name: str,
        start: datetime,
        end: datetime,
        *,
        dry_run: bool = False,
        force: bool = False,
    ) -> list[datetime]:
        """Ask for the due times of a past range to be run in order, and return them.

        Those that succeeded, are waiting or running, or were interrupted are left out. A range
        whose history has been pruned is refused, unless it is forced.
        """
        first, last = as_instant(start), as_instant(end)
        return self._backfilling.request(self.task(name), first, last, dry_run=dry_run, force=force)

    def run_backfill(self, name: str, *, cancel: threading.Event | None = None) -> Iterator[Run]:
        """With no scheduler running, do the task's backfill here, and give each run as it ends.

        It leaves to a scheduler what has to wait for a condition, or for excluded time to end.
        """
        return self._backfilling.follow(
            self.task(name).id, self.refresh, cancel or threading.Event()
        )

    def cancel_backfill(self, name: str) -> int:
        """Stop the times of its backfill that have not started, and return their number."""
        cancel = partial(backfill.cancel, state=RunState.STOPPED, reason=Say.STOPPED_FIRST())
        return sum(self._writer.command(self._ids([name]), cancel).values())

    def _override(self, name: str, edit: Callable[[Draft], Override]) -> Override:
        return self._writer.command_one(self.task(name), edit)

    # Runs

    def run_now(
        self, name: str, *, values: Mapping[str, object] | None = None, alone: bool = False
    ) -> Run:
        """Ask for a run, without waiting for it. With no scheduler, a local task runs here.

        With `alone`, the tasks that follow it hear nothing of it.
        """
        record = self.task(name)
        is_change = _replaced_time(record) is not None
        return self._requests.run_now(record, values, alone=alone, is_change=is_change)

    def run_again(
        self,
        name: str,
        run: Run | None = None,
        *,
        values: Mapping[str, object] | None = None,
        alone: bool = False,
    ) -> Run:
        """Like `run_now`, but a further attempt at the due time of `run`, with its values.

        By default that is the last run that failed, if nothing has succeeded since, or the last.
        """
        return self._requests.run_again(self.task(name), run, values, alone=alone)

    def run_followers(self, run: Run, *, cancel: threading.Event | None = None) -> Iterator[Run]:
        """Give each step after a run that has ended, as it ends. With no scheduler they run here.

        Last come those that are still open, because they need a scheduler or `cancel` is set.
        """
        return self._requests.follow(run, cancel or threading.Event())

    def replaced_time(self, name: str) -> datetime | None:
        """The pending time of a one-off SQL change, whose place a successful Run now takes."""
        return _replaced_time(self.task(name))

    def confirm_date(self) -> int:
        """Let runs catch up after the date has moved on by over a year. Return how many waited."""
        ids = self._store.ids_by_name().values()
        return sum(self._writer.command(ids, clocks.confirm_date).values())

    def unconfirmed_date(self) -> Gap | None:
        """The gap of over a year, for as long as runs wait for `confirm_date`."""
        gaps = [gap for gap in self._store.gaps() if gap.cause is Cause.OVER_A_YEAR]
        return gaps[-1] if gaps and any(map(clocks.awaits_date, self._store.records())) else None

    def stop_run(self, name: str, run: Run | None = None) -> list[Run]:
        """Ask the task's running and waiting runs, or just `run`, to stop, and return them."""
        task_id = self.task(name).id
        stop = partial(edits.stop, number=run.number if run else None)
        return self._writer.command([task_id], stop).get(task_id, [])

    def runs(self, name: str | None = None, limit: int | None = None) -> list[Run]:
        """The history of one task, or of all, newest first."""
        self._writer.close_orphans()
        return self._store.runs(None if name is None else self._ids([name])[0], limit)

    def history(
        self, *names: Selector, states: Collection[RunState] = (), limit: int | None = None
    ) -> list[Run]:
        """The runs of these tasks, or of all, that are in any of the `states`. Newest first."""
        return [found.run for found in islice(self.find_runs(*names, states=states), limit)]

    def find_runs(
        self,
        *names: Selector,
        text: str = "",
        states: Collection[RunState] = (),
        start: datetime | None = None,
        end: datetime | None = None,
        cancel: threading.Event | None = None,
    ) -> Iterator[FoundRun]:
        """Like `history`, for a range of time and for runs whose output holds `text`, in any case.

        It reads only as far as it is asked, and ends early once `cancel` is set.
        """
        self._writer.close_orphans()
        start, end = start and as_instant(start), end and as_instant(end)
        cancel = cancel or threading.Event()
        runs = find_runs(self._store, names, states, start, end, cancel)
        return search(runs, self.output, text, cancel)

    def brief_histories(self, ids: Collection[int], since: datetime) -> dict[int, BriefHistory]:
        """For a caller that sums up many tasks, by id, and needs only a count of successes."""
        self._writer.close_orphans()
        return self._store.brief_histories(ids, as_instant(since))

    def definitions(self, runs: Iterable[Run]) -> dict[RunKey, Task]:
        """What each run really ran, by its `key`, as far as that is on record."""
        return comparing.definitions(self._store, runs)

    def compare(
        self, name: str, run: Run | None = None, against: Run | None = None, *, fold: bool = True
    ) -> Comparison:
        """By default, the latest run to have finished against the last success before it."""
        return comparing.compare(self._store, self.output, self.task(name), run, against, fold=fold)

    def metrics(self) -> "Metrics":
        """The state of every task, for Prometheus."""
        from runbell.service.metrics import Metrics

        self._writer.close_orphans()
        return Metrics(self._store, self.clock.now(), is_scheduling=self.pid() is not None)

    def refresh(self, run: Run) -> Run:
        """The run as it stands now."""
        self._writer.close_orphans()
        current = self._store.run(run.key)
        if current is None:
            raise InputError(f'The run of "{run.task}" is no longer on record.')
        self._lifecycle.run_here_if_unscheduled(current)
        return current

    def output(self, run: Run, start: int = 0, most: int | None = None) -> bytes:
        """What the run has written so far, from byte `start` on, and at `most` so many bytes."""
        # After a restore from backup, an earlier run's file may lie under the same number.
        if run.ended and not run.output_size:
            return b""
        return self._deployment.outputs.read(run.key, start, most)

    def why(self, name: str, at: datetime | None = None, *, cautions: bool = True) -> str:
        """Why the task is as it is, or what happened to it at a given time.

        Without `cautions`, it says nothing of an unusual run or of a folder that is out of reach.
        """
        record = self.task(name)
        now = self._writer.moment()
        without = () if cautions else cautions_of(record)
        explainer = Explainer(
            now.now, now.zone, now.calendars, scheduling=bool(self.pid()), without=without
        )
        if at is not None:
            return explainer.moment(record, self._store.runs(record.id), as_instant(at))
        story = explainer.task(record, self._store.runs(record.id, limit=2))
        story = " ".join([story, *explainer.plans(record), *explainer.undos(record)])
        for run in record.waiting:
            if run.hold is Hold.EARLIER_CHANGE and (first := blocker_among(self.tasks(), run)):
                return f"{story} {explainer.blocker(first)}"
            if run.awaits_lock:
                return f"{story} {who_has_the_lock(self.tasks(), record, run)}".rstrip()
        if record.waiting and record.task and (record.task.queue or record.task.host):
            return " ".join([story, *self.obstacles(record.task, connect=False)])
        return story

    def gaps(self) -> list[Gap]:
        """The times when nothing could start, oldest first, including any going on now."""
        return [*self._store.gaps(), *self._writer.circumstances().gaps]

    # Changes to databases

    def changes(self, name: str, run: Run | None = None) -> Changes:
        """The rows that the run changed. By default it is the latest that did, undos apart.

        For a forced undo they are those that it overwrote.
        """
        return self._undoing.changes(self.task(name), run)

    def undo(self, name: str, run: Run | None = None, *, force: bool = False) -> Run:
        """Ask for those rows to be put back, by a run of its own, without waiting for it.

        Raise UndoError if the records show that they cannot be. The run fails, and writes nothing,
        if somebody has changed the rows since, unless it is forced.
        """
        requested = self._undoing.request(self.task(name), run, force=force)
        self._lifecycle.run_here_if_unscheduled(requested)
        return requested

    def check_undo(
        self, name: str, run: Run | None = None, *, cancel: threading.Event | None = None
    ) -> UndoCheck:
        """Ask the database, from this machine, what an undo would find. Nothing is written."""
        from runbell.runners.sql.undo import check_undo

        _, rows = self._undoing.undoable(self.task(name), run)
        return check_undo(rows, Masking(self.secrets), cancel=cancel)

    def cancel_undo(self, name: str) -> bool:
        """Let a change for a while stay as it is. Say whether one had yet to be undone."""
        return any(self._writer.command(self._ids([name]), undo.cancel).values())

    def change_spans(self, name: str, upcoming: int = 100) -> list[ChangeSpan]:
        """When its changes for a while were in force, and will be at its `upcoming` due times."""
        record = self.task(name)
        times = forecast(
            record, self.clock.now(), self.clock.zone(), upcoming, self.calendars.current()
        )
        return undo.spans(record, self._store.runs(record.id), times)

    # News

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Have `callback` told of each change, on a thread of its own. Return the way to stop."""
        return self._writer.subscriptions.subscribe(callback)

    def look_for_news(self, *, keep_polling: bool) -> None:
        """Tell subscribers now. A caller that does so after each write can turn polling off."""
        self._writer.subscriptions.look(keep_polling=keep_polling)

    def notices(self) -> list[Notice]:
        """What the user has been told and has not dismissed or acknowledged, newest first."""
        return acknowledging.unacknowledged(self._store.notices(), self._store.records)

    def dismiss_notices(self, up_to: Notice) -> None:
        self._store.dismiss_notices(up_to.id)

    def post_notice(self, notice: Notice) -> None:
        """Keep a notice about Runbell itself with the others, and show it on this desktop."""
        self._store.commit([], notices=[notice])
        self.send_notices()

    def send_notices(self) -> None:
        """Show on this desktop the notices that no scheduler could show on its own."""
        self._notifier.send()

    def check_store(self) -> None:
        """Examine the whole store, and raise StoreError if it is damaged."""
        self._store.check()

    # Scheduling

    @property
    def is_started(self) -> bool:
        return self._lifecycle.is_started

    @property
    def is_stalled(self) -> bool:
        """Whether it is started, but can start nothing because the store cannot be written."""
        return self._lifecycle.is_stalled

    def pid(self) -> int | None:
        """The process that is scheduling, if any. On a shared store it is one of them, anywhere."""
        return next((member.pid for member in self._deployment.schedulers()), None)

    def members(self) -> list[Member]:
        """The schedulers and workers, with those that have lately fallen silent."""
        return self._deployment.membership.members()

    def start(self, *, standby: bool = False) -> None:
        """Schedule in the background. Raise AlreadyRunningError if another scheduler is.

        With `standby`, schedule instead whenever no other process on this home does.
        """
        self._lifecycle.start(standby=standby)

    def start_if_free(self) -> None:
        """Start unless another process has. Give way to an application that stands by."""
        self._lifecycle.start_if_free()

    def run(self, *, drain: timedelta | None = None) -> None:
        """Schedule until `stop` is called, or KeyboardInterrupt is raised.

        At SIGTERM, running jobs get `drain` to finish. A second signal stops them at once.
        """
        self._lifecycle.run(drain)

    async def run_async(self, *, drain: timedelta | None = None) -> None:
        """Schedule until `stop` is called or this is cancelled. Coroutines run on this loop."""
        await self._lifecycle.run_async(drain)

    def stop(self, wait: bool | timedelta = False) -> None:
        """Start nothing more, and stop the running jobs or, with `wait`, let them finish.

        If `wait` is a length of time, those that are still going after it are stopped.
        """
        self._lifecycle.stop(wait=wait)
        self._notifier.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _ids(self, names: Sequence[str]) -> list[int]:
        ids = self._store.ids_by_name(names)
        for name in names:
            if name not in ids:
                raise UnknownTaskError(name, self._store.ids_by_name())
        return list(ids.values())


def _replaced_time(record: TaskRecord) -> datetime | None:
    pending, action = lifecycle.only_pending_time(record), record.task and record.task.action
    if pending is None or not isinstance(action, Sql):
        return None
    from runbell.runners.sql.statements import may_change

    return pending if may_change(action) else None
