"""One period of scheduling, from taking the home to recording the last job's end."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial

from runbell.engine.alarm import Alarm
from runbell.engine.background import BackgroundServices
from runbell.engine.jobs import StopTimeout
from runbell.engine.keep_awake import KeepAwake
from runbell.engine.loop import Loop
from runbell.engine.qt import LoopThread, ensure_application
from runbell.engine.services import Dispatcher
from runbell.model.errors import AlreadyRunningError, RunbellError, StoreError
from runbell.model.member import Role
from runbell.model.message import Say
from runbell.model.notice import Notice
from runbell.runners.job import Job
from runbell.runners.registry import Runners
from runbell.service.clock_skew import SkewWatch
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.system import forks
from runbell.system.home import LostStoreError
from runbell.system.logs import flush_log, log_in_the_background

logger = logging.getLogger(__name__)

# Once the home is let go no nudges arrive, so the store is polled for requests to stop.
_DRAIN_POLL_SECONDS = 0.25

_engines: set["Engine"] = set()
forks.in_child(_engines.clear)


class Engine:
    """The caller has begun scheduling on the deployment, which gave it the `address`."""

    def __init__(
        self,
        deployment: Deployment,
        writer: TaskWriter,
        runners: Runners,
        keep_awake: KeepAwake,
        threads: int,
        address: str | None,
        started: datetime,
        dispatcher: Dispatcher | None,
        on_failed: Callable[["Engine"], object],
    ) -> None:
        """`on_failed` is called if it has lost its home, once its last job has ended."""
        make_ready()
        _forget_ended()
        self.failure: RunbellError | None = None
        """Why it stopped scheduling, if nobody asked it to."""
        self._deployment = deployment
        self._subscriptions = writer.subscriptions
        self._runners = runners
        self._on_failed = on_failed
        self._thread = LoopThread(address, self._step)
        self._keep_awake = keep_awake
        self._alarm = Alarm(deployment, keep_awake, self._thread.wake)
        self._services = BackgroundServices(
            deployment,
            writer,
            runners,
            threads,
            dispatcher,
            on_result=lambda result: self._loop.jobs.report(result),
            on_answer=lambda needs, unmet: self._loop.conditions.report(needs, unmet),
            wake=self._thread.wake,
        )
        self._owner = deployment.membership.register(Role.SCHEDULER)
        skew = SkewWatch(deployment, Role.SCHEDULER) if deployment.has_peers else None
        try:
            self._loop = Loop(
                deployment, writer, self._services, threads, self._owner.name, started, skew
            )
        except BaseException:
            self._owner.release()
            raise
        self._requests = deque[Callable[[], None]]()
        self._after_drain: list[Callable[[], None]] = []
        self._progress = threading.Condition()
        self._unfinished: set[Job] | None = None
        """None while scheduling; afterwards, the jobs whose end is not on record."""
        self.has_ended = False
        self._abandoned = False
        self._stop_timeout = StopTimeout()
        self._log_as_usual = log_in_the_background()
        _engines.add(self)
        self._subscriptions.rely_on_pokes(True)
        self._stop_listening = deployment.listen(self._thread.wake)
        self._services.start()
        # Last, since its first turn looks at every task, and would hold up their start.
        self._thread.start()

    @property
    def is_stalled(self) -> bool:
        return self._services.is_stalled or self._loop.is_aside or self.failure is not None

    def quit(self, *, stop_jobs: bool, sparing: Job | None, after: float = 0) -> None:
        """Start nothing more and let go of the home, which has happened when this returns.

        With `stop_jobs`, those that are still going `after` that many seconds are stopped.
        """
        if stop_jobs:
            self._stop_timeout.begin(after)
        self._requests.append(partial(self._on_quit, stop_jobs and not after, sparing))
        if stop_jobs and after:
            self._requests.append(partial(self._on_drain, sparing))
        self._thread.wake()
        with self._progress:
            self._progress.wait_for(lambda: self._unfinished is not None)

    def wait(self, *, from_a_job: bool = False) -> bool:
        """After `quit`, wait for the jobs to be on record as ended, and say whether they are.

        Jobs that have been told to stop are waited for only so long.
        """

        def is_over() -> bool:
            unfinished = self._unfinished or ()
            return self.has_ended or (from_a_job and all(job.awaits_others for job in unfinished))

        with self._progress:
            have_ended = self._stop_timeout.wait(partial(self._progress.wait_for, is_over))
        # The thread has yet to disconnect its signals, which can deadlock with a caller that goes
        # on to delete a window. After a failure it runs callbacks, which may wait for the caller.
        if self.has_ended and not self.failure:
            self._thread.wait()
        return have_ended

    def end_now(self) -> None:
        """The process is exiting, so record the jobs that will not end as stopped."""
        if not self.wait():
            self._requests.append(self._on_abandon)
            self._thread.wake()
        self._thread.wait()
        if not self._services.pool.is_idle():
            self._services.pool.abandon()

    def is_over(self) -> bool:
        return self._thread.isFinished() and self._services.pool.is_idle()

    def _step(self) -> float | None:
        try:
            while self._requests:
                self._requests.popleft()()
            if self._unfinished is None:
                self._keep_the_home()
            elif self._after_drain and self._stop_timeout.is_time_to_stop:
                self._after_drain.pop()()
            seconds = self._loop.step()
            if self._unfinished is None and not self._loop.is_aside:
                self._alarm.follow(*self._loop.next_wakes())
                seconds = min(seconds, self._services.after_turn())
            seconds = min(seconds, self._keep_awake.follow(self, self._loop.jobs))
        except Exception:
            logger.exception("The scheduler met an error, and will try again.")
            seconds = 1
        if self._unfinished is None:
            return seconds
        unfinished = set(self._loop.jobs)
        if not unfinished or self._abandoned or self._has_nothing_to_wait_for():
            self._end()
            return None
        with self._progress:
            self._unfinished = unfinished
            self._progress.notify_all()
        return min(seconds, _DRAIN_POLL_SECONDS)

    def _keep_the_home(self) -> None:
        """Stop scheduling if the store has gone, or if another scheduler has been let in."""
        try:
            self._deployment.keep_scheduling()
            return
        except (LostStoreError, AlreadyRunningError) as error:
            self.failure = error
        except StoreError:
            # The lock cannot be made just now. Revisions keep any due time from starting twice.
            return
        self._on_quit(stop_jobs=False, sparing=None)
        title = Say.STOPPED_SCHEDULING()
        self._services.tell_unstored(
            Notice(self._deployment.clock.now(), title, str(self.failure), trouble=True)
        )

    def _has_nothing_to_wait_for(self) -> bool:
        """Whether the jobs have all ended, and the store that their results are for has gone."""
        try:
            self._deployment.confirm_store()
        except LostStoreError:
            jobs = self._loop.jobs
            return len(jobs.results()) == len(list(jobs))
        return False

    def _on_quit(self, stop_jobs: bool, sparing: Job | None) -> None:
        jobs = self._loop.jobs
        if stop_jobs:
            jobs.stop_for_quit(self._runners, self._deployment.clock.read().awake, sparing)
        if self._unfinished is not None:
            return
        try:
            self._loop.stop_scheduling()
        finally:
            self._alarm.end()
            self._subscriptions.rely_on_pokes(False)
            self._deployment.set_aside(self._owner.name, is_aside=True)
            self._deployment.end_scheduling()
            with self._progress:
                self._unfinished = set(jobs)
                self._progress.notify_all()

    def _on_drain(self, sparing: Job | None) -> None:
        self._after_drain.append(partial(self._on_quit, True, sparing))

    def _on_abandon(self) -> None:
        self._loop.jobs.abandon(self._deployment.clock.now())
        self._abandoned = True

    def _end(self) -> None:
        self._keep_awake.follow(self, ())
        self._stop_listening()
        self._services.end()
        self._owner.release()
        self._deployment.store.close()
        self._log_as_usual()
        with self._progress:
            self.has_ended = True
            self._progress.notify_all()
        if self.failure:
            self._on_failed(self)


def make_ready() -> None:
    """Do what a process needs once, before its first engine."""
    ensure_application()
    _end_all_at_exit()


def _forget_ended() -> None:
    """A QThread must outlive its thread, so engines are kept until theirs has finished."""
    for engine in list(_engines):
        if engine.is_over():
            _engines.discard(engine)


@cache
def _end_all_at_exit() -> None:
    # Registered after the application's own hook, so that it runs before that.
    atexit.register(_end_all)


def _end_all() -> None:
    engines = list(_engines)
    for engine in engines:
        engine.quit(stop_jobs=True, sparing=None)
    for engine in engines:
        engine.end_now()
    flush_log()
