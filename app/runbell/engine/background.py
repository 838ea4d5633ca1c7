"""All that is done for the loop on other threads: jobs, probes, watching, notices and tidying."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from runbell.engine import calendar_refresh
from runbell.engine.advance_checks import LONGEST_WAIT, AdvanceChecks
from runbell.engine.declared_calls import FunctionFinder
from runbell.engine.jobs import Result
from runbell.engine.polling import LOOK_EVERY, EventPolling, Needs, Watches
from runbell.engine.qt import Pool
from runbell.engine.retention import ROUND, Retention
from runbell.engine.services import Dispatcher
from runbell.model.actions import Action
from runbell.model.conditions import (
    CannotJudge,
    FunctionFound,
    KeyringReady,
    NetworkBack,
    Requirement,
)
from runbell.model.errors import StoreError
from runbell.model.events import NoticePosted
from runbell.model.notice import Notice
from runbell.model.record import Change, TaskRecord
from runbell.model.run import Run
from runbell.model.triggers import Watch
from runbell.notifications.alerts import AlertSenders
from runbell.notifications.notifier import Notifier
from runbell.runners.job import Job
from runbell.runners.registry import Runners
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.store.protocol import Feed
from runbell.system import probes
from runbell.system.background_thread import BackgroundThread

if TYPE_CHECKING:
    from runbell.engine.computer_events import Awaited, ComputerWatch

logger = logging.getLogger(__name__)

_LEAST_PING_SECONDS = 1
_LONGEST_WAIT_FOR_NETWORK = timedelta(seconds=60)


class BackgroundServices:
    """The loop's `Services`. It reports through the three callbacks, from its own threads."""

    def __init__(
        self,
        deployment: Deployment,
        writer: TaskWriter,
        runners: Runners,
        threads: int,
        dispatcher: Dispatcher | None,
        *,
        on_result: Callable[[Result], None],
        on_answer: Callable[[Needs, Requirement | None], None],
        wake: Callable[[], None],
    ) -> None:
        self.is_stalled = False
        """Set while the store cannot be written, once the user has been told."""
        self.pool = Pool(threads, self._perform, wake)
        self._deployment = deployment
        self._subscriptions = writer.subscriptions
        self._pings = writer.pings
        self._next_ping = float("-inf")
        self._runners = runners
        self._functions = FunctionFinder(deployment.clock)
        self._dispatcher = dispatcher
        self._on_result = on_result
        self._on_answer = on_answer
        self._wake = wake
        self._expected = deque[Action]()
        self._reminders = deque[Job]()
        self._unstored = deque[Notice]()
        self._senders = AlertSenders(deployment.store, deployment.vault)
        self._notifier = Notifier(deployment, writer, recalls=True)
        self._retention = Retention(deployment)
        self._watcher = EventPolling(writer, deployment.home)
        self._writer = writer
        self._computer: ComputerWatch | None = None
        self._preparing = BackgroundThread("preparer", self._make_ready, every=None, rest=0)
        self._watching = BackgroundThread("watcher", self._watcher.look, every=None, rest=0)
        self._notifying = BackgroundThread("notifier", self._send_notices, every=None, rest=0.5)
        self._pruning = BackgroundThread(
            "retention", self._retention.prune_and_back_up, every=ROUND.seconds, rest=1
        )
        self._reminding = BackgroundThread("reminder", self._remind, every=None, rest=0)
        self._checks = AdvanceChecks(
            deployment, writer, lambda task: not task.queue and task.belongs_on(deployment.host)
        )
        self._checking = BackgroundThread("checker", self._check_in_advance, every=None, rest=1)
        self._calendars = calendar_refresh.CalendarRefresh(deployment, writer)
        self._refreshing = BackgroundThread(
            "calendars", self._refresh_calendars, every=None, rest=1
        )
        self._calendar_revision = ""
        self._is_ending = False
        self._threads = (
            self._checking,
            self._refreshing,
            self._preparing,
            self._reminding,
            self._watching,
            self._notifying,
            self._pruning,
        )

    def start(self) -> None:
        if self._dispatcher:
            self._dispatcher.start()
        for thread in self._threads:
            thread.start()

    def end(self) -> None:
        self._is_ending = True
        if self._dispatcher:
            self._dispatcher.end()
        computer = self._computer
        self.watch({})
        if computer:
            computer.wait_for_end(2)
        for thread in self._threads:
            thread.end(timeout=2)
        self._notifier.close()
        self._senders.end()
        self._runners.close()
        self._pings.finish()

    def after_turn(self) -> float:
        """Send the scheduler's ping if it is time, and return the seconds until the next.

        The loop's own thread calls it, so the pings end when the turns do.
        """
        if self._computer:
            self._computer.check_clocks()
        settings = self._deployment.settings
        if not settings.ping or self.is_stalled:
            return float("inf")
        awake = self._deployment.clock.read().awake
        if awake >= self._next_ping:
            self._next_ping = awake + max(settings.ping_every.total_seconds(), _LEAST_PING_SECONDS)
            self._pings.report_scheduler(settings.ping)
        return self._next_ping - awake

    def expect(self, action: Action) -> None:
        self._expected.append(action)
        self._preparing.poke()

    def note_pending(self, record: TaskRecord) -> None:
        if self._checks.note(record):
            self._checking.poke()

    def execute(self, job: Job) -> None:
        if job.task.action.needs_thread:
            self.pool.execute(job)
        else:
            self._reminders.append(job)
            self._reminding.poke()

    def probe(self, needs: Needs) -> None:
        # Not in the pool: a host or a drive that hangs must take no job's thread.
        threading.Thread(
            target=self._probe, args=(needs,), name="runbell-probe", daemon=True
        ).start()

    def watch(self, watches: Watches) -> None:
        self._watcher.watches = watches
        self._watching.every = LOOK_EVERY if Watch in map(type, watches) else None
        self._watching.poke()
        self._listen({each: ids for each, ids in watches.items() if not isinstance(each, Watch)})

    def queued(self, task_id: int, runs: Sequence[Run], *, by_us: bool) -> None:
        if self._dispatcher:
            self._dispatcher.update(task_id, runs, by_us=by_us)

    def on_feed(self, feed: Feed) -> None:
        self._subscriptions.poke()
        if self._retention.note(feed.records):
            self._pruning.poke()
        if feed.lost or feed.has_calendars_newer_than(self._calendar_revision):
            self._calendar_revision = feed.calendar_revision
            self._refreshing.poke()
        if feed.notices:
            self._notifying.poke()

    def committed(self, changes: Sequence[Change], notices: Sequence[Notice]) -> None:
        self.is_stalled = False
        self._subscriptions.poke()
        self._pings.report(changes)
        if self._retention.note(change.record for change in changes):
            self._pruning.poke()
        if self._watcher.has_files_for(change.record for change in changes):
            self._watching.poke()
        for notice in (*notices, *(notice for change in changes for notice in change.notices)):
            logger.info("%s: %s", notice.title, notice.body)
            self._notifying.poke()

    def tell_unstored(self, notice: Notice) -> None:
        self.is_stalled = True
        logger.error("%s: %s", notice.title, notice.body)
        self._subscriptions.publish(NoticePosted(notice))
        self._unstored.append(notice)
        self._notifying.poke()

    def _listen(self, awaited: "Awaited") -> None:
        if self._computer:
            self._computer.watch(awaited)
            self._computer = self._computer if awaited else None
        elif awaited:
            from runbell.engine.computer_events import ComputerEvents, ComputerWatch

            # The loop must see the sleep before the run, or it would take the run for a late one.
            events = ComputerEvents(self._writer, self._watcher.circumstances, on_woken=self._wake)
            self._computer = ComputerWatch(events, awaited)

    def _perform(self, job: Job) -> None:
        outcome = self._runners.perform(job)
        self._on_result(Result(job, outcome, self._deployment.clock.now()))

    def _check_in_advance(self) -> None:
        if not self._is_ending:
            # This stands if the store fails.
            self._checking.every = LONGEST_WAIT
            self._checking.every = self._checks.check_due()

    def _refresh_calendars(self) -> None:
        if not self._is_ending:
            # This stands if the store fails.
            self._refreshing.every = calendar_refresh.LOOK_EVERY
            self._refreshing.every = self._calendars.refresh_due()

    def _remind(self) -> None:
        while self._reminders:
            self._perform(self._reminders.popleft())
            self._wake()

    def _probe(self, needs: Needs) -> None:
        self._on_answer(needs, next(filter(None, map(self._unmet, needs)), None))
        self._wake()

    def _unmet(self, need: Requirement) -> Requirement | None:
        match need:
            case KeyringReady(secrets):
                return need if self._deployment.vault.has_to_wait_for(secrets) else None
            case FunctionFound():
                return None if self._functions.finds(need) else need
            case NetworkBack():
                return need if self._awaits_network() else None
            case CannotJudge():
                return need
        return probes.unmet(need)

    def _awaits_network(self) -> bool:
        from runbell.system import computer

        if not computer.is_reconnecting():
            return False
        try:
            gaps = self._deployment.store.gaps(1)
        except StoreError:
            return False
        now = self._deployment.clock.now()
        return any(gap.end <= now < gap.end + _LONGEST_WAIT_FOR_NETWORK for gap in gaps)

    def _send_notices(self) -> None:
        unstored = [self._unstored.popleft() for _ in range(len(self._unstored))]
        try:
            self._senders.carry(unstored)
        finally:
            self._notifier.send(unstored)

    def _make_ready(self) -> None:
        while self._expected:
            self._runners.make_ready(self._expected.popleft())
