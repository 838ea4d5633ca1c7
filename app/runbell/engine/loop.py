"""The loop: follow the store, plan, claim, commit, start. It has no Qt and no thread of its own."""

import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from secrets import token_hex

from msgspec.structs import replace

from runbell.engine import availability
from runbell.engine.alarm import Times
from runbell.engine.clock_watch import LONGEST_WAIT, ClockWatch
from runbell.engine.jobs import Remark, Result
from runbell.engine.services import Services
from runbell.engine.task_cache import TaskCache
from runbell.engine.waits import WaitExplainer
from runbell.model.downtime import Cause, Gap, Presence, Reading
from runbell.model.errors import StoreError
from runbell.model.message import Say, joined
from runbell.model.notice import Notice
from runbell.model.record import Change
from runbell.model.run import Run, RunKey
from runbell.model.task import Task
from runbell.planning import clocks, lifecycle, locks
from runbell.planning.admission import startable
from runbell.planning.agenda import Need, needs_planning, plan
from runbell.planning.ahead import PlansAhead
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.followers import start_followers
from runbell.planning.notices import GapSummary
from runbell.planning.since_success import Versions
from runbell.runners.job import Job
from runbell.service.claim import claim
from runbell.service.clock_skew import SkewWatch
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.service.leftovers import Leftovers
from runbell.service.pipelines import paged
from runbell.system.home import LostStoreError

logger = logging.getLogger(__name__)

# Bounds a turn, so that the first of many due runs does not wait for all to be planned.
_MOST_TASKS_PER_TURN = 256
# A schedule that its calendars leave empty is slow to plan, so a turn is bounded in time too.
_LONGEST_PLANNING = 0.1
# A run that waits less than this for a thread is spared a write to say that it is waiting.
_BRIEF_WAIT = timedelta(seconds=0.25)
# Short, because a plan goes stale while its commit waits.
_COMMIT_TIMEOUT = 1.0

_LOOK_AGAIN = timedelta(seconds=0.25)

RETRY_SECONDS = 0.5

# Another writer's big transaction is no news.
_OUTAGE_WORTH_A_NOTICE = timedelta(seconds=3)


class Loop:
    def __init__(
        self,
        deployment: Deployment,
        writer: TaskWriter,
        services: Services,
        threads: int,
        owner: str,
        started: datetime,
        skew: SkewWatch | None = None,
    ) -> None:
        """With `skew`, it steps aside while this machine's clock is far from the store's."""
        self._cache = TaskCache(deployment, writer.calendars, threads, services, owner)
        self.jobs = self._cache.jobs
        self.conditions = self._cache.conditions
        self._deployment = deployment
        self._writer = writer
        self._membership = deployment.membership
        self._threads = threads
        self._store = deployment.store
        self._services = services
        self._owner = self._author = owner
        self._agenda = self._cache.agenda
        self._ahead = PlansAhead()
        self._records = self._cache.records
        self._time = ClockWatch(deployment, owner, started, self._records.values())
        self._in_doubt: set[RunKey] = set()
        """Claims that we did not start because their commit failed. It may have been made."""
        self._leftovers = Leftovers()
        self._awaits_leftovers = False
        self._unplannable: dict[int, Task] = {}
        self._summaries: list[GapSummary] = []
        """Those yet to be told, oldest first."""
        self._outage: Outage | None = None
        self._skew = skew
        self._skew_notices: list[Notice] = []
        self._aside_since: float | None = None
        self._scheduling = True
        self._absence: Cause | None = Cause.CRASHED
        if not self._records:
            logger.info("There are no tasks yet. Waiting for some.")

    def step(self) -> float:
        """Do what is due now, and return the seconds until the next step is needed."""
        at = self._time.observe()
        timeout = self.jobs.enforce_limits(self._time.reading)
        try:
            if self._skew and self._steps_aside(self._skew):
                self._only_record(self._skew, at)
                timeout = min(self.jobs.enforce_limits(self._time.reading), self._skew.period)
                return self._time.wait(None, timeout)
            self._take_turn(self._after_outage(self._time.circumstances()))
        except StoreError as error:
            # A commit whose answer was lost may have been made. Under a new name, the feed says so.
            self._author = token_hex(8)
            self._outage = self._outage or Outage(at.now)
            if notice := self._outage.failed(error, at.now):
                self._services.tell_unstored(notice)
            return self._time.wait(None, min(timeout, RETRY_SECONDS))
        timeout = self.jobs.enforce_limits(self._time.reading)
        if self._skew:
            timeout = min(timeout, self._deployment.settings.heartbeat.total_seconds())
        # Nothing tells us when these end, or when a host or a worker comes or goes.
        if self._awaits_leftovers or self._cache.ending_holders:
            timeout = min(timeout, _LOOK_AGAIN.total_seconds())
        elif self._cache.availability.tasks:
            timeout = min(timeout, availability.LOOK_EVERY)
        return self._time.wait(
            self._next_deadline(), min(timeout, self.conditions.seconds_to_wait(at.now))
        )

    def stop_scheduling(self) -> None:
        """Start nothing more. Further steps only record how the running jobs end."""
        if self._scheduling:
            self._scheduling = False
            self._absence = Cause.NOT_RUNNING
            self.step()
            # From here on another scheduler may be the one that is present.
            self._absence = None

    def next_wakes(self) -> tuple[Times, Reading]:
        """When the tasks that wake the computer next start, as of the last turn."""
        reading = self._time.reading
        return self._cache.wake_times.first(reading.wall, self._cache.calendars), reading

    @property
    def is_aside(self) -> bool:
        return self._aside_since is not None

    @property
    def _free_threads(self) -> int:
        return self._threads - len(self.jobs)

    def _next_deadline(self) -> datetime | None:
        deadline = self._agenda.next_deadline() if self._scheduling else None
        return deadline + _BRIEF_WAIT if deadline and not self._free_threads else deadline

    def _steps_aside(self, skew: SkewWatch) -> bool:
        """Tell of any change in how the clocks stand, and note the gap on coming back."""
        if news := skew.check():
            self._skew_notices.append(Notice(skew.store_time(), *news, trouble=skew.is_far))
        reading = self._time.reading
        if skew.is_aside and self._aside_since is None:
            self._aside_since = reading.awake
        elif not skew.is_aside and self._aside_since is not None:
            since = reading.wall - timedelta(seconds=reading.awake - self._aside_since)
            self._time.add_gap(Gap(Cause.CLOCKS_APART, since, reading.wall))
            self._aside_since = None
        self._deployment.set_aside(self._owner, is_aside=skew.is_aside or not self._scheduling)
        if notices := self._skew_notices:
            self._store.commit([], notices=notices, author=self._author, timeout=_COMMIT_TIMEOUT)
            self._skew_notices = []
            self._services.committed([], notices)
        return skew.is_aside

    def _only_record(self, skew: SkewWatch, at: Circumstances) -> None:
        """Record how jobs end, by the store's clock, so that other schedulers can go on."""
        self._cache.follow(ignoring=self._author)
        at = replace(at, now=skew.store_time(), calendars=self._cache.calendars, gaps=())
        turn, results = Turn(at, self._cache), self.jobs.results()
        corrected = [
            result._replace(ended=max(at.now, result.job.run.started or at.now))
            for result in results
        ]
        try:
            turn.finish(corrected, self._store.run, self._store.versions)
            turn.start_followers(paged(self._store.runs))
            refused = self._write(turn, turn.changes()) if turn.drafts else set()
        except BaseException:
            turn.discard(turn.drafts)
            raise
        for job, _, _ in results:
            if job.run.task_id not in refused:
                self.jobs.recorded(job)
        if self._absence is Cause.NOT_RUNNING:
            presence = replace(self._store.presence(), absence=Cause.NOT_RUNNING)
            self._store.commit([], presence=presence, author=self._author, timeout=_COMMIT_TIMEOUT)

    def _after_outage(self, at: Circumstances) -> Circumstances:
        """If the store was failing, make sure that it has stopped before planning anything."""
        if self._outage is None:
            return at
        notices = self._outage.closing_notices(at.now)
        self._store.commit([], notices=notices, author=self._author, timeout=_COMMIT_TIMEOUT)
        self._services.committed([], notices)
        # That commit may have waited, so the clocks are read again.
        self._time.add_gap(self._outage.gap(self._time.observe().now))
        self._outage = None
        return self._time.circumstances()

    def _take_turn(self, at: Circumstances) -> None:
        self._time.correct_tasks(self._writer, self._records.values())
        at = self._follow_store(at)
        turn, results = Turn(at, self._cache), self.jobs.results()
        history, remarks = paged(self._store.runs), self.jobs.remarks_due(self._time.reading.awake)
        try:
            turn.finish(results, self._store.run, self._store.versions)
            turn.note(remarks)
            self._settle_other_runs(turn)
            if self._scheduling:
                self._plan(turn)
            turn.start_followers(history)
            if self._scheduling:
                turn.claim(self._free_threads, self._owner)
                # A retry that proves too late to claim is an ending too.
                turn.start_followers(history)
            refused = self._commit(turn)
        except BaseException:
            self._in_doubt.update(job.key for job in turn.claimed)
            turn.discard(turn.drafts)
            raise
        for job in turn.claimed:
            self._in_doubt.discard(job.key)
            self.jobs.add(job, self._time.reading)
            if usual := self._records[job.run.task_id].progress.usual:
                self.jobs.compare_with(job, usual)
            self._services.execute(job)
        for job, _, _ in results:
            if job.run.task_id not in refused and job.run.task_id not in turn.unplannable:
                self.jobs.recorded(job)
        self.jobs.noted(remark for remark in remarks if remark.key[0] not in refused)
        self._unplannable |= {k: task for k, task in turn.unplannable.items() if k not in refused}
        # Jobs that have just been handed to threads come first.
        if self._scheduling and not turn.claimed:
            self._plan_ahead(at)

    def _follow_store(self, at: Circumstances) -> Circumstances:
        records = self._cache.follow(ignoring=self._author)
        at = replace(at, calendars=self._cache.calendars)
        if self._time.needs_full_review:
            self._time.needs_full_review = False
            records = self._records.values()
        for record in records:
            self._agenda.update(record, by=at.now if needs_planning(record, at) else None)
        for task_id in self._cache.availability.begin_turn():
            self._agenda.update(self._records[task_id], by=at.now)
        return at

    def _settle_other_runs(self, turn: "Turn") -> None:
        """Those of the dead are interrupted, and claims of ours that came to nothing undone."""
        runs = self._cache.other_runs()
        others = {run.owner for run in runs if run.owner and run.owner != self._owner}
        dead = self._membership.dead_among(others) if others else set()
        outliving = [
            run
            for run in runs
            if run.owner in dead and self._leftovers.still_run(self._records[run.task_id], run)
        ]
        self._awaits_leftovers = bool(outliving)
        for run in outliving:
            if run.why != Say.OUTLIVES_RUNBELL():
                turn.draft(run.task_id).update(run, why=Say.OUTLIVES_RUNBELL())
        left_open = {run.task_id for run in outliving}
        for run in runs:
            if run.owner in dead:
                if run.task_id in left_open:
                    continue
                self._writer.interrupt(turn.draft(run.task_id), dead)
            elif run.owner != self._owner:
                continue
            elif run.key in self._in_doubt:
                lifecycle.unclaim(turn.draft(run.task_id), run)
            else:
                lifecycle.give_up(turn.draft(run.task_id), run)
            self._agenda.update(turn.draft(run.task_id).record, by=turn.at.now)

    def _plan(self, turn: "Turn") -> None:
        now, free_threads = turn.at.now, self._free_threads
        enough = self._writer.clock.read().awake + _LONGEST_PLANNING
        for planned in range(_MOST_TASKS_PER_TURN):
            task_id = self._agenda.pop_due(now if planned < free_threads else now - _BRIEF_WAIT)
            if task_id is None:
                return
            record = self._records[task_id]
            if task_id not in turn.drafts and (draft := self._ahead.take(record, turn.at)):
                turn.drafts[task_id] = draft
                self._agenda.update(draft.record)
                continue
            draft = turn.draft(task_id)
            if task_id in self._unplannable and self._unplannable[task_id] == draft.record.task:
                self._agenda.set_aside(task_id)
                continue
            history = self._store.runs(task_id) if clocks.is_far_ahead(draft.record, now) else None
            try:
                if history is not None:
                    clocks.rewind(draft, history)
                plan(draft)
                self._agenda.update(draft.record)
            except Exception as error:
                logger.exception("%s could not be planned.", draft.record.name)
                turn.set_aside(task_id, error)
            if (
                draft.record.task
                and draft.task.day_rules
                and self._writer.clock.read().awake > enough
            ):
                return

    def _plan_ahead(self, at: Circumstances) -> None:
        """In the last turns before a deadline, and for at most half of the time until then."""
        deadline, clock = self._agenda.next_deadline(), self._writer.clock
        if deadline is None:
            return
        reading = clock.read()
        if 0 < (seconds := (deadline - reading.wall).total_seconds()) <= LONGEST_WAIT:
            enough = reading.awake + min(seconds / 2, _LONGEST_PLANNING)
            ids = takewhile(lambda _: clock.read().awake < enough, self._agenda.next_due())
            self._ahead.make(map(self._records.__getitem__, ids), replace(at, now=deadline))

    def _commit(self, turn: "Turn") -> set[int]:
        """Commit the turn, and return the tasks that somebody else had changed meanwhile."""
        changes, time = turn.changes(), self._time
        summaries = self._sum_up(turn, changes)
        notices = [*time.notices, *filter(None, (each.notice(turn.at) for each in summaries))]
        refused = set[int]()
        if changes or notices or time.new_gaps or self._absence is Cause.NOT_RUNNING:
            presence = time.presence(self._absence) if self._absence else None
            refused = self._write(turn, changes, notices, presence, time.new_gaps)
        time.notices.clear()
        time.new_gaps.clear()
        del self._summaries[: len(summaries)]
        return refused

    def _write(
        self,
        turn: "Turn",
        changes: Sequence[Change],
        notices: Sequence[Notice] = (),
        presence: Presence | None = None,
        gaps: Sequence[Gap] = (),
    ) -> set[int]:
        refused = self._store.commit(
            changes,
            notices=notices,
            presence=presence,
            gaps=gaps,
            author=self._author,
            planned_by=turn.at.calendars.revision,
            timeout=_COMMIT_TIMEOUT,
        )
        turn.discard(refused)
        accepted = [change for change in changes if change.record.id not in refused]
        for change in accepted:
            self._cache.committed(change.record)
        self._services.committed(accepted, notices)
        return refused

    def _sum_up(self, turn: "Turn", changes: Sequence[Change]) -> list[GapSummary]:
        """Those to tell now. The last waits until it is known what its gap has cost."""
        if gaps := [gap for gap in self._time.new_gaps if gap.cause is not Cause.STORE]:
            # A gap is new again after a commit has failed, and is then counted afresh.
            self._summaries = [each for each in self._summaries if each.gap not in gaps]
            self._summaries.append(GapSummary(gaps[-1]))
        if not self._summaries:
            return []
        *earlier, last = self._summaries
        last.count(changes)
        deadline = self._agenda.next_deadline()
        is_known = not (deadline and deadline <= turn.at.now) and last.is_settled(turn.at)
        return [*earlier, last] if is_known or not self._scheduling else earlier


class Turn:
    def __init__(self, at: Circumstances, cache: TaskCache) -> None:
        self.at = at
        self.drafts: dict[int, Draft] = {}
        self.claimed: list[Job] = []
        self.unplannable: dict[int, Task] = {}
        """The tasks that it has set aside, with their drafts begun afresh."""
        self._cache = cache
        self._records = cache.records
        self._agenda = cache.agenda
        self._trigger_index = cache.trigger_index
        self._conditions = cache.conditions
        self._answered = self._conditions.collect(at.now)
        for task_id in self._answered:
            self._agenda.update(self._records[task_id], by=at.now)

    def draft(self, task_id: int) -> Draft:
        draft = self.drafts.get(task_id)
        if draft is None:
            draft = self.drafts[task_id] = Draft(self._records[task_id], self.at)
        return draft

    def finish(
        self, results: Iterable[Result], look_up: Callable[[RunKey], Run | None], versions: Versions
    ) -> None:
        for job, outcome, ended in results:
            if job.run.task_id in self._records:
                draft = self.draft(job.run.task_id)
                lifecycle.finish(draft, job.run.number, outcome, ended, look_up, versions)
                self._agenda.update(draft.record)

    def note(self, remarks: Iterable[Remark]) -> None:
        for (task_id, number), note in remarks:
            if task_id in self._records:
                note(self.draft(task_id), number)

    def start_followers(self, history: Callable[[int], Iterable[Run]]) -> None:
        """Make due the tasks that follow those which have ended in this turn."""
        index = self._trigger_index
        drafts = [
            draft
            for draft in self.drafts.values()
            if draft.endings and index.is_followed(draft.record.name)
        ]

        def followers(name: str) -> Iterable[Draft]:
            return map(self.draft, index.followers(name))

        def named(names: Iterable[str]) -> Iterable[Draft]:
            ids = self._cache.ids_by_name
            return [self.draft(ids[name]) for name in names if name in ids]

        for child in start_followers(drafts, followers, history, named):
            self._agenda.update(child.record, by=self.at.now)

    def claim(self, free_threads: int, owner: str) -> None:
        """Claim runs, earliest deadline first, and hand over those that are for workers."""
        now, agenda = self.at.now, self._agenda
        while True:
            if free_threads > 0 and (task_id := agenda.pop_ready(now, Need.THREAD)):
                free_threads -= self._claim(self.draft(task_id), owner)
            elif task_id := agenda.pop_ready(now, Need.NOTHING):
                self._claim(self.draft(task_id), owner)
            elif not (task_id := agenda.pop_ready(now, Need.WORKER)):
                break
            elif run := self._cleared_run(draft := self.draft(task_id)):
                lifecycle.queue_for_workers(draft, run)
                agenda.update(draft.record)
        for task_id in agenda.lock_order.take_outdated():
            self.draft(task_id)
        waits = WaitExplainer(self._cache, self._answered, pool_is_full=free_threads <= 0)
        waits.explain(self.drafts.values())

    def set_aside(self, task_id: int, error: Exception) -> None:
        """One task that cannot be planned must not hold up the others. It waits for an edit."""
        draft = self.drafts[task_id] = Draft(self._records[task_id], self.at)
        body = Say.UNPLANNABLE(error=str(error))
        draft.post(Say.TASK_UNPLANNABLE(task=draft.record.name), body, trouble=True)
        self.unplannable[task_id] = draft.task
        self._agenda.set_aside(task_id)

    def changes(self) -> list[Change]:
        return [draft.change() for draft in self.drafts.values() if draft.has_changed]

    def discard(self, ids: Iterable[int]) -> None:
        """Forget these drafts. Their tasks come up again at once, as the store has them."""
        for task_id in list(ids):
            del self.drafts[task_id]
            self._agenda.update(self._records[task_id], by=self.at.now)
        self.claimed = [job for job in self.claimed if job.run.task_id in self.drafts]

    def _claim(self, draft: Draft, owner: str) -> bool:
        run = self._cleared_run(draft)
        if run is None:
            return False
        if job := claim(draft, run, owner):
            job.is_followed = self._trigger_index.is_followed(draft.record.name)
            self.claimed.append(job)
        self._agenda.update(draft.record)
        return job is not None

    def _cleared_run(self, draft: Draft) -> Run | None:
        """The task's next run, if other tasks' runs, this clock and its conditions let it go."""
        task_id, run = draft.record.id, startable(draft.record)
        if run is None or self._agenda.database_order.holds_back(task_id, run.due):
            return None
        task = draft.task
        if self._cache.follows_a_removed_job(task):
            self._agenda.put_off(task_id, self.at.now + _LOOK_AGAIN)
            return None
        if run.is_early(self.at.now):
            self._agenda.put_off(task_id, run.time)
            return None
        if task.locks and not self._cache.availability.can_run(task_id, task):
            return None
        obstacle = self._agenda.lock_order.obstacle(draft.record, run) if task.locks else None
        if obstacle and not run.awaits_condition:
            return None
        needs = self._cache.needs_of(draft, run)
        if needs and not self._conditions.are_met(task_id, needs, self.at.now):
            return None
        if obstacle:
            # Its condition is met, so it gets back in line.
            locks.wait_for(draft, run, obstacle)
            self._agenda.update(draft.record)
            return None
        return run


class Outage:
    def __init__(self, since: datetime) -> None:
        self._since = since
        self._told = False

    def failed(self, error: Exception, now: datetime) -> Notice | None:
        # That does not mend itself, and the engine says so.
        if isinstance(error, LostStoreError):
            return None
        if self._told or now - self._since < _OUTAGE_WORTH_A_NOTICE:
            return None
        self._told = True
        body = joined(str(error), Say.UNTIL_THAT_IS_OVER())
        return Notice(now, Say.CANNOT_START(), body, trouble=True)

    def gap(self, now: datetime) -> Gap:
        return Gap(Cause.STORE, self._since, now)

    def closing_notices(self, now: datetime) -> list[Notice]:
        return [Notice(now, Say.STARTING_AGAIN(), Say.STORE_IS_BACK())] if self._told else []
