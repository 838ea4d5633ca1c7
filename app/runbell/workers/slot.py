"""A slot: one of RQ's workers, which takes jobs off its queues, and the runs that they point at.

The store says whether a run may start, how it ended, and who is alive. RQ's registries only show
that, so nothing that is done to them, or fails in them, changes a run.
"""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from redis import RedisError
from redis.client import Pipeline
from rq import SimpleWorker, worker_registration
from rq.command import parse_payload
from rq.executions import Execution
from rq.job import Job as RqJob
from rq.job import JobStatus
from rq.queue import Queue
from rq.registry import FailedJobRegistry, FinishedJobRegistry, StartedJobRegistry
from rq.serializers import JSONSerializer
from rq.suspension import WORKERS_SUSPENDED
from rq.utils import now
from rq.worker import WorkerStatus

from runbell.engine.declared_calls import (
    FunctionFinder,
    function_to_find,
    may_wait_for_function,
)
from runbell.engine.keep_awake import KeepAwake
from runbell.engine.loop import RETRY_SECONDS
from runbell.engine.single_run import RunThread
from runbell.model.conditions import FunctionFound
from runbell.model.errors import StoreError
from runbell.model.member import Role
from runbell.model.message import Say, worded
from runbell.model.run import Outcome, RunState
from runbell.planning.draft import Draft
from runbell.runners.job import Job
from runbell.service.claim import claim_queued
from runbell.service.clock_skew import SkewWatch
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.store.redis.link import ANSWER_SECONDS, Link
from runbell.store.redis.membership import BEATS_TO_SILENCE
from runbell.workers.queues import SECONDS_KEPT, OutageLog, Queues, Ticket

logger = logging.getLogger(__name__)

# What RQ would say of each job is on record already.
_rq_logger = logger.getChild("rq")
_rq_logger.setLevel(logging.WARNING)

T = TypeVar("T")

# An idle slot notices only this often that it is to quit.
_LISTEN_SECONDS = 1
_SECONDS_BETWEEN_CLEANINGS = 60
# A run that is not yet due by this machine's clock is held this long, or else left to others.
_LONGEST_HOLD = timedelta(seconds=5)


class Slot(RunThread):
    """The store's side: it claims runs, carries them out, and records them."""

    def __init__(self, deployment: Deployment, link: Link, names: Sequence[str]) -> None:
        keep_awake = KeepAwake(deployment.clock)
        super().__init__(TaskWriter(deployment), deployment.make_runners(), keep_awake, "slot")
        self.deployment = deployment
        self.outages = OutageLog("No job can be taken for now.")
        self._link = link
        self._names = names
        self._owner = ""
        self._functions = FunctionFinder(deployment.clock)
        self.skew = SkewWatch(deployment, Role.WORKER, names)

    def run(self) -> None:
        try:
            while not self.is_quitting():
                self._work_until_outage()
        finally:
            self._runners.close()

    def quit(self, after: float = 0) -> None:
        super().quit(after)
        self.set_aside(is_aside=True)

    def set_aside(self, *, is_aside: bool) -> None:
        self.deployment.set_aside(self._owner, is_aside=is_aside or self.is_quitting())

    def is_quitting(self, within: float = 0) -> bool:
        return self._quitting.wait(within)

    def trusts_its_clock(self) -> bool:
        if news := self.skew.check():
            logger.warning("%s: %s", *map(worded, news))
        return not self.skew.is_aside

    def claim(self, ticket: Ticket, owner: str) -> Job | FunctionFound | None:
        """The job, or the function for want of which its run is left to other workers."""
        return self._retry(partial(self._claim, ticket, owner))

    def carry_out(self, job: Job, on_lasting: Callable[[], object]) -> Outcome | None:
        try:
            return self._run_claimed(job, on_lasting)
        except StoreError as error:
            logger.error("A result was lost, since the worker had to quit. %s", error)
            return None

    def _work_until_outage(self) -> None:
        """It takes a new name after each outage, since Redis may have lost our results.

        Their runs then have a dead owner, and are not left `running` for ever.
        """
        owner = self._retry(partial(self.deployment.membership.register, Role.WORKER, self._names))
        if owner is None:
            return
        self._owner = owner.name
        try:
            with self.outages.suppress(), self._link.worded():
                worker = RqWorker(self, self._link, self._names, owner.name)
                with closing(worker):
                    worker.work()
            # The old name can be given up only once the store answers.
            if not self.is_quitting(within=RETRY_SECONDS):
                self._retry(self.deployment.membership.members)
        finally:
            owner.release()

    def _claim(self, ticket: Ticket, owner: str) -> Job | FunctionFound | None:
        task_id, number = ticket.run_key

        def claim_it(draft: Draft) -> Job | FunctionFound | timedelta | None:
            """If this machine's clock is behind, it gives how long it is until the run is due."""
            if missing := self._missing_function(draft, ticket):
                return missing
            job = self._with_followers_noted(claim_queued(draft, number, ticket.queue, owner))
            early = (r.time - draft.at.now for r in draft.record.waiting if r.number == number)
            return job or next(early, None)

        while True:
            claimed = self._writer.revise([task_id], claim_it, self._writer.moment).get(task_id)
            if not isinstance(claimed, timedelta):
                return claimed
            if claimed > _LONGEST_HOLD:
                logger.warning("A run was left to others, since this machine's clock is behind.")
            if not timedelta() < claimed <= _LONGEST_HOLD:
                return None
            if self.is_quitting(within=claimed.total_seconds()):
                return None

    def _missing_function(self, draft: Draft, ticket: Ticket) -> FunctionFound | None:
        need = function_to_find(draft.record, ticket.queue)
        run = need and next((r for r in draft.record.waiting if r.key == ticket.run_key), None)
        if not (need and run and run.queue and run.queued_at):
            return None
        may_wait = may_wait_for_function(draft.task, draft.at.now - run.queued_at)
        if not may_wait or self._functions.finds(need):
            return None
        if run.why != (why := Say.WORKER_LACKS_FUNCTION(queue=ticket.queue)):
            draft.update(run, why=why)
        return need

    def _retry(self, attempt: Callable[[], T]) -> T | None:
        """Try until the store answers. None if the slot is told to quit first."""
        while True:
            with self.outages.suppress():
                return attempt()
            if self.is_quitting(within=RETRY_SECONDS):
                return None


class RqWorker(SimpleWorker):
    """RQ's side. It has the name that the slot's runs have as their owner, and ends at an outage.

    It never calls what a job names. Its heartbeats come from a thread, since a SimpleWorker sends
    none during a job.
    """

    def __init__(self, slot: Slot, link: Link, names: Sequence[str], name: str) -> None:
        self._slot = slot
        self._link = link
        self._source = Queues(link)
        self._outage_count = slot.outages.count
        self._job: Job | None = None
        self._unshown: RqJob | None = None
        self._passed_on: set[str] = set()
        self._bookkeeping = threading.Lock()
        """So that a heartbeat does not show a job as running after its end."""
        self._beat_seconds = slot.deployment.settings.heartbeat.total_seconds()
        self._beat_now = threading.Event()
        self._has_ended = threading.Event()
        queue_class = self._source.queue_class
        super().__init__(
            list(names),
            name,
            connection=link.client(),
            queue_class=queue_class,
            job_class=queue_class.job_class,
            serializer=JSONSerializer,
            worker_ttl=math.ceil(BEATS_TO_SILENCE * self._beat_seconds),
            maintenance_interval=_SECONDS_BETWEEN_CLEANINGS,
        )
        self.hostname = slot.deployment.host
        self.log = _rq_logger

    # Taking jobs

    def check_for_suspension(self, burst: bool) -> None:
        """That is done each time that it listens, since RQ does it only between jobs."""

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[RqJob, Queue] | None:
        while not self._slot.is_quitting() and self._slot.outages.count == self._outage_count:
            with self._slot.outages.suppress(), self._link.worded():
                if taken := self._listen():
                    return taken
        return None

    def _listen(self) -> tuple[RqJob, Queue] | None:
        if self.should_run_maintenance_tasks:
            self.run_maintenance_tasks()
        if self.get_state() != WorkerStatus.IDLE and not self._may_start_a_run():
            self._slot.is_quitting(within=_LISTEN_SECONDS)
            return None
        taken = self._source.take(self.queue_names(), _LISTEN_SECONDS)
        if taken is None:
            self._passed_on.clear()
        if self._may_start_a_run() or taken is None:
            return taken
        job, queue = taken
        queue.push_job_id(job.id, at_front=True)
        return None

    def _may_start_a_run(self) -> bool:
        """Say whether it may start a run, and let RQ and the store know if that has changed."""
        may_start = (
            not self._slot.is_quitting()
            and self._slot.trusts_its_clock()
            and not self.connection.exists(WORKERS_SUSPENDED)
        )
        self._slot.set_aside(is_aside=not may_start)
        state = WorkerStatus.IDLE if may_start else WorkerStatus.SUSPENDED
        if state != self.get_state():
            self.set_state(state)
        return may_start

    # Doing them

    def execute_job(self, job: RqJob, queue: Queue) -> None:
        claimed = self._slot.claim(Ticket(queue.name, job.id), self.name)
        if isinstance(claimed, FunctionFound):
            self._pass_on(job, queue)
            return
        self._job = claimed
        if self._job is None:
            logger.info("The run %s is not waiting for this worker, so it was not run.", job.id)
            with self._keeping_books():
                # Another slot may be running it, and a run that still waits gets a new job.
                job.cleanup(SECONDS_KEPT)
            return
        job.worker_name, job.started_at = self.name, now()
        self._unshown = job
        outcome = self._slot.carry_out(self._job, on_lasting=self._beat_now.set)
        self._job = None
        with self._keeping_books():
            self._show_end(job, queue, outcome)

    def _pass_on(self, job: RqJob, queue: Queue) -> None:
        """Only once. If it comes back no other slot is free, and a scheduler queues it later."""
        if job.id not in self._passed_on:
            self._passed_on.add(job.id)
            with self._keeping_books():
                queue.push_job_id(job.id)

    def _show_start(self, job: RqJob, pipeline: Pipeline) -> None:
        """It is left to a heartbeat, so that it delays no job and costs a short one nothing."""
        self.execution = Execution.create(job, self.worker_ttl, pipeline, self.name)
        job.set_status(JobStatus.STARTED, pipeline)
        self.set_state(WorkerStatus.BUSY, pipeline)

    def _show_end(self, job: RqJob, queue: Queue, outcome: Outcome | None) -> None:
        execution = self.executions.popitem()[1] if self.executions else None
        self._unshown, job.ended_at = None, now()
        if not (outcome and outcome.state is RunState.SUCCEEDED):
            # The reason may quote the job's output, and is left in the store.
            hint = f'The run {job.id} did not succeed. "runbell history" says why.'
            self.handle_job_failure(job, queue, exc_string=hint, execution=execution)
            return
        # RQ's own way would also see to results and dependent jobs, at twice the cost.
        with self.connection.pipeline() as pipeline:
            job.set_status(JobStatus.FINISHED, pipeline)
            job.save(pipeline)
            pipeline.expire(job.key, SECONDS_KEPT)
            job.finished_job_registry.add(job, SECONDS_KEPT, pipeline)
            self.increment_successful_job_count(pipeline)
            self.cleanup_execution(job, pipeline, execution)
            pipeline.execute()

    def cleanup_execution(
        self, job: RqJob, pipeline: Pipeline, execution: Execution | None = None
    ) -> None:
        if execution:
            super().cleanup_execution(job, pipeline, execution)
            self.set_state(WorkerStatus.IDLE, pipeline)

    # Commands from RQ's tools

    def subscribe(self) -> None:
        """RQ's own listener ends at a timeout or a wrong command, and is noisy in an outage."""
        threading.Thread(target=self._listen_for_commands, name="runbell-rq", daemon=True).start()

    def _listen_for_commands(self) -> None:
        while not self._has_ended.is_set():
            with suppress(RedisError, OSError), closing(self.connection.pubsub()) as channel:
                channel.subscribe(**{self.pubsub_channel_name: self._obey})
                while not self._has_ended.is_set():
                    channel.get_message(timeout=self.worker_ttl)
            self._has_ended.wait(RETRY_SECONDS)

    def _obey(self, message: dict[str, Any]) -> None:
        try:
            if parse_payload(message)["command"] == "shutdown":
                # RQ's shutdown lets the job finish.
                self._slot.quit(after=math.inf)
            else:
                self.handle_payload(message)  # type: ignore[no-untyped-call]
        except (ValueError, KeyError, TypeError):
            logger.warning("A command from RQ could not be read, and was ignored.")

    @property
    def horse_pid(self) -> int:
        """RQ's word for the process that a job runs in."""
        return os.getpid() if self._job else 0

    def kill_horse(self, sig: int = 0) -> None:
        if job := self._job:
            job.stop(RunState.STOPPED, Say.STOPPED_THROUGH_RQ())

    def _install_signal_handlers(self) -> None:
        """The slot's process has its own, which let a job be stopped and recorded."""

    # Heartbeats and registries

    def register_birth(self) -> None:
        super().register_birth()  # type: ignore[no-untyped-call]
        threading.Thread(target=self._keep_beating, name="runbell-rq-beat", daemon=True).start()

    def teardown(self) -> None:
        self.close()
        # If this is not heard, the worker's key expires.
        with self._bookkeeping, suppress(RedisError):
            super().teardown()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._has_ended.set()
        self._beat_now.set()

    @property
    def connection_timeout(self) -> int:
        """RQ would otherwise lengthen it, on the connections that the store uses too."""
        return int(ANSWER_SECONDS)

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """RQ's loop also asks for one after each job, which would cost three writes."""
        if pipeline is not None:
            super().heartbeat(timeout, pipeline)

    def _keep_beating(self) -> None:
        while True:
            self._beat_now.wait(self._beat_seconds)
            self._beat_now.clear()
            with self._bookkeeping, suppress(RedisError):
                if self._has_ended.is_set():
                    return
                self._beat()

    def _beat(self) -> None:
        """It says everything afresh, since the keys expire while Redis or this slot is away."""
        with self.connection.pipeline() as pipeline:
            if job := self._unshown:
                self._unshown = None
                self._show_start(job, pipeline)
            pipeline.hset(self.key, mapping=self.serialize() | {"state": self.get_state()})
            worker_registration.register(self, pipeline)
            for execution in self.executions.values():
                self._renew(execution, pipeline)
            self.heartbeat(self.worker_ttl, pipeline)
            pipeline.execute()

    def _renew(self, execution: Execution, pipeline: Pipeline) -> None:
        job, registry = execution.job, execution.job.started_job_registry
        execution.heartbeat(registry, self.worker_ttl, pipeline)
        # RQ goes by this machine's clock, so others might take the job for abandoned.
        expiry = self._slot.skew.store_time().timestamp() + self.worker_ttl
        pipeline.zadd(registry.key, {execution.composite_key: expiry})
        job.save(pipeline)
        pipeline.expire(job.key, self.worker_ttl + SECONDS_KEPT)

    def run_maintenance_tasks(self) -> None:
        """Only for the registries that are used here. RQ's others would load jobs with pickle."""
        self.last_cleaned_at = now()  # type: ignore[assignment]
        with self._keeping_books():
            self._slot.trusts_its_clock()
            until = self._slot.skew.store_time().timestamp()
            for queue in self.queues:
                for kind in (StartedJobRegistry, FinishedJobRegistry, FailedJobRegistry):
                    kind(queue=queue, job_class=self.job_class).cleanup(until)
                worker_registration.clean_worker_registry(queue)

    @contextmanager
    def _keeping_books(self) -> Iterator[None]:
        with self._bookkeeping, self._slot.outages.suppress(), self._link.worded():
            yield
