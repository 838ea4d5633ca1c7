"""Start and stop scheduling, from any thread, any number of times."""

import atexit
import logging
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

from runbell.engine.services import Dispatcher
from runbell.model.errors import AlreadyRunningError, InputError
from runbell.model.run import Run, RunState
from runbell.runners.call_imports import is_importing_for_a_call
from runbell.runners.job import current_job
from runbell.runners.registry import Runners
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.service.syncing import Synced
from runbell.system import forks, gunicorn
from runbell.system.native import free_descriptors
from runbell.system.signals import stopping_on_sigterm, wait_for

if TYPE_CHECKING:
    from runbell.engine.engine import Engine
    from runbell.engine.keep_awake import KeepAwake
    from runbell.engine.single_run import SingleRun
    from runbell.engine.standby import Standby

logger = logging.getLogger(__name__)

# A command that is being started holds the most: its thread's own, its input and two pipes.
_DESCRIPTORS_PER_JOB = 6
# For the store, the locks, the log and the loop.
_SPARE_DESCRIPTORS = 40
# With the time that stopping takes, about the 30 s after which gunicorn kills a worker.
_SECONDS_TO_FINISH_AT_EXIT = 20


class Lifecycle:
    def __init__(
        self,
        deployment: Deployment,
        writer: TaskWriter,
        runners: Runners,
        make_dispatcher: Callable[[Deployment], Dispatcher | None],
        synced: Callable[[], Mapping[str, Synced]] = dict,
    ) -> None:
        self._make_dispatcher = make_dispatcher
        self._deployment = deployment
        self._writer = writer
        self._runners = runners
        self._synced = synced
        self._is_for_gunicorns_workers = False
        self._begin_afresh()
        forks.in_child(self._on_forked)

    def _begin_afresh(self) -> None:
        self._standby: Standby | None = None
        self._engine: Engine | None = None
        self._draining: list[Engine] = []
        self._on_stop: list[Callable[[], object]] = []
        self._singles: dict[str, SingleRun] = {}
        self._lock = threading.Lock()

    @property
    def is_started(self) -> bool:
        return self._engine is not None

    @property
    def is_stalled(self) -> bool:
        engine = self._engine
        return engine is not None and engine.is_stalled

    @cached_property
    def _keep_awake(self) -> "KeepAwake":
        from runbell.engine.keep_awake import KeepAwake

        return KeepAwake(self._deployment.clock)

    def start(self, *, standby: bool = False) -> None:
        if not (standby or gunicorn.is_preloading()):
            self._start_now()
            return
        if is_importing_for_a_call():
            return
        if self._runners.environment.in_memory:
            raise InputError(
                "Processes cannot share a schedule that is in memory, so each would run every "
                'task. Give it a folder, as in Scheduler("schedule").'
            )
        if gunicorn.is_preloading():
            self._is_for_gunicorns_workers = True
        else:
            self._stand_by().look()

    def start_if_free(self) -> None:
        from runbell.engine.standby import has_application

        if has_application(self._deployment.home):
            self._step_aside()
        # Asking costs less than being refused, and this may go on every second for weeks.
        elif not (self.is_started or self._deployment.schedulers()):
            with suppress(AlreadyRunningError):
                self._start_now()

    def _stand_by(self) -> "Standby":
        from runbell.engine.engine import make_ready
        from runbell.engine.standby import Standby

        with self._lock:
            if self._standby is None:
                # Now, since an exit hook that a take-over adds during the exit is never called.
                make_ready()
                atexit.register(self._quit_at_exit)
                home, clock = self._deployment.home, self._deployment.clock
                take_over = partial(self._take_over, clock.now())
                self._standby = Standby(home, clock, self._synced, take_over, self._step_aside)
                self._standby.begin()
            return self._standby

    def _take_over(self, on_standby_since: datetime, other_seen: datetime | None) -> None:
        with self._lock:
            if self._engine is None:
                self._engine = self._start_engine(on_standby_since, other_seen)

    def _step_aside(self) -> None:
        with self._lock:
            if self._engine:
                logger.info("A process that has the tasks' functions schedules from now on.")
                self._quit_engines(stop_jobs=False)

    def _quit_at_exit(self) -> None:
        """It may be a short command that has only imported the application, and started a job."""
        self._quit(stop_jobs=True, after=_SECONDS_TO_FINISH_AT_EXIT)
        with suppress(KeyboardInterrupt):
            self._wait_for_jobs()

    def _on_forked(self) -> None:
        stands_by = self._is_for_gunicorns_workers and gunicorn.is_starting_a_worker()
        self._is_for_gunicorns_workers = False
        self._begin_afresh()
        vars(self).pop("_keep_awake", None)
        self._runners.environment.event_loop = None
        if stands_by:
            self._stand_by()

    def _start_now(self, on_stop: Callable[[], object] | None = None) -> "Engine":
        """`on_stop` is called when this period of scheduling has been stopped, or has failed."""
        with forks.postponed, self._lock:
            if self._engine is None:
                self._engine = self._start_engine()
            if on_stop:
                self._on_stop.append(on_stop)
            return self._engine

    def run(self, drain: timedelta | None = None) -> None:
        stopped = threading.Event()
        with stopping_on_sigterm(self._stopper(drain)) as terminated:
            engine = self._start_now(stopped.set)
            try:
                if not terminated.is_set():
                    wait_for(stopped)
            finally:
                if not stopped.is_set():
                    self.stop(wait=False)
            self._wait_for_jobs()
        if engine.failure:
            raise engine.failure

    async def run_async(self, drain: timedelta | None = None) -> None:
        import asyncio

        environment, loop = self._runners.environment, asyncio.get_running_loop()
        stopped = asyncio.Event()
        environment.event_loop = loop
        try:
            with stopping_on_sigterm(self._stopper(drain)) as terminated:
                # Not in a thread, so that a `stop` from another task cannot come before the start.
                engine = self._start_now(
                    lambda: loop.is_closed() or loop.call_soon_threadsafe(stopped.set)
                )
                try:
                    if not terminated.is_set():
                        await stopped.wait()
                finally:
                    if not stopped.is_set():
                        self.stop(wait=False)
                    await asyncio.to_thread(self._wait_for_jobs)
        finally:
            environment.event_loop = None
        if terminated.is_set() and len(asyncio.all_tasks()) > 1:
            # The signal was for the whole program, and nothing else in it has heard.
            loop.call_soon(sys.exit)
        if engine.failure:
            raise engine.failure

    def _stopper(self, drain: timedelta | None) -> Callable[[], None]:
        """For SIGTERM. Only the first gives the jobs time."""
        waits = iter([drain or False])
        return lambda: self.stop(wait=next(waits, False))

    def stop(self, *, wait: bool | timedelta) -> None:
        from runbell.system.logs import flush_log

        if isinstance(wait, timedelta):
            callbacks = self._quit(stop_jobs=True, after=max(wait.total_seconds(), 0))
        else:
            callbacks = self._quit(stop_jobs=not wait)
        try:
            if not self._on_the_programs_event_loop():
                self._wait_for_jobs()
                flush_log()
        finally:
            for callback in callbacks:
                callback()

    def _wait_for_jobs(self) -> None:
        """Wait for the jobs of a stopped scheduler, but never for the one that is calling."""
        caller = current_job.get()
        with self._lock:
            engines, singles = list(self._draining), list(self._singles.values())
        if caller:
            caller.awaits_others = True
        try:
            for engine in engines:
                engine.wait(from_a_job=caller is not None)
            for single in singles:
                if not (caller and single.job and single.job.awaits_others):
                    single.wait()
        finally:
            if caller:
                caller.awaits_others = False

    def run_here_if_unscheduled(self, run: Run) -> None:
        """If it is a request that waits, and no scheduler is there to start it, do that here."""
        if run.is_awaited:
            self.run_here(run)

    def run_here(self, run: Run) -> None:
        """Start any run that waits, unless a scheduler is there to."""
        from runbell.engine.single_run import SingleRun
        from runbell.system.logs import log_in_the_background

        if run.state is not RunState.WAITING:
            return
        with self._lock:
            if (
                self._engine
                or run.id in self._singles
                or not self._deployment.leaves_requests_to_us()
            ):
                return
            log_as_usual = log_in_the_background()

            def on_end() -> None:
                log_as_usual()
                del self._singles[run.id]

            single = self._singles[run.id] = SingleRun(
                self._deployment, self._writer, self._runners, self._keep_awake, run, on_end
            )
            single.start()

    def _start_engine(
        self, on_standby_since: datetime | None = None, other_seen: datetime | None = None
    ) -> "Engine":
        deployment = self._deployment
        address = deployment.begin_scheduling()
        # Read before Qt is loaded, or what falls due meanwhile would count as missed.
        started = deployment.clock.now()
        deployment.on_standby_since = on_standby_since
        try:
            from runbell.engine.engine import Engine

            if other_seen:
                # What has fallen due in the moment since is a little late, and not missed.
                started = min(
                    started, max(other_seen, deployment.store.presence().seen or other_seen)
                )
            dispatcher = self._make_dispatcher(deployment)
            threads = _within_file_limit(deployment.settings.workers)
            return Engine(
                deployment,
                self._writer,
                self._runners,
                self._keep_awake,
                threads,
                address,
                started,
                dispatcher,
                self._on_failed,
            )
        except BaseException:
            deployment.end_scheduling()
            raise

    def _on_failed(self, engine: "Engine") -> None:
        with self._lock:
            if self._engine is not engine:
                return
            self._engine = None
            callbacks, self._on_stop = self._on_stop, []
        for callback in callbacks:
            callback()

    def _quit(self, *, stop_jobs: bool, after: float = 0) -> list[Callable[[], object]]:
        caller = current_job.get()
        with self._lock:
            standby, self._standby = self._standby, None
            self._is_for_gunicorns_workers = False
            atexit.unregister(self._quit_at_exit)
        if standby:
            standby.end()
        with self._lock:
            self._quit_engines(stop_jobs=stop_jobs, after=after)
            if standby:
                standby.release()
            for single in list(self._singles.values()):
                if stop_jobs and (caller is None or single.job is not caller):
                    single.quit(after)
            callbacks, self._on_stop = self._on_stop, []
        return callbacks

    def _quit_engines(self, *, stop_jobs: bool, after: float = 0) -> None:
        engines = (*self._draining, self._engine)
        self._draining = [engine for engine in engines if engine and not engine.has_ended]
        self._engine = None
        for engine in self._draining:
            engine.quit(stop_jobs=stop_jobs, sparing=current_job.get(), after=after)

    def _on_the_programs_event_loop(self) -> bool:
        """Coroutine jobs need that loop to end, so it must not be kept waiting for them."""
        loop = self._runners.environment.event_loop
        if loop is None:
            return False
        import asyncio

        try:
            return asyncio.get_running_loop() is loop
        except RuntimeError:
            return False


def _within_file_limit(threads: int) -> int:
    """As many as the limit on open files allows. GLib aborts if a new thread cannot have one.

    The limit is left as it is, since jobs would inherit a higher one, and some break under that.
    """
    free = free_descriptors()
    most = threads if free is None else max((free - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_JOB, 1)
    if most < threads:
        logger.warning(
            'The limit on open files allows %d jobs at once, not the %d of "workers", so further '
            'runs will wait. To run more, raise it with "ulimit -n".',
            most,
            threads,
        )
    return min(most, threads)
