"""Watch the clocks for the loop: sleep, jumps, the zone, and the times when nothing could start."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from runbell.model.downtime import Cause, Gap, Presence
from runbell.model.durations import rough_duration
from runbell.model.errors import StoreError
from runbell.model.message import Say, joined
from runbell.model.notice import Notice
from runbell.model.record import TaskRecord
from runbell.model.wording import listed_briefly
from runbell.model.zones import zone_identity
from runbell.planning import clocks
from runbell.planning.draft import Circumstances, Draft
from runbell.service.deployment import Deployment
from runbell.service.editing import GAPS_KEPT, TaskWriter

logger = logging.getLogger(__name__)

# A timer does not count time spent asleep, so wake often enough to notice a gap within 5 s.
LONGEST_WAIT = 4.8

_ZONE_CHECK_SECONDS = 4


class ClockWatch:
    def __init__(
        self, deployment: Deployment, owner: str, started: datetime, records: Collection[TaskRecord]
    ) -> None:
        clock, store = deployment.clock, deployment.store
        self.needs_full_review = True
        """Set when every task must be looked at afresh. The loop clears it."""
        self.new_gaps: list[Gap] = []
        self.notices: list[Notice] = []
        self.reading = clock.read()
        self._clock = clock
        self._deployment = deployment
        self._owner = owner
        self._boot = clock.boot()
        self._zone = clock.zone()
        self._zone_checked = float("-inf")
        self._expected_seconds = float("inf")
        self._gaps = tuple(store.gaps(GAPS_KEPT))
        self._catch_up_at = started
        self._correction: clocks.Correction | None = None
        """One that has yet to be made."""
        self._jump: clocks.Jump | None = None
        """One that the tasks have yet to be told of."""
        self._untold = timedelta()
        left = store.presence()
        self._steps_back = left.steps_back
        """How far the clock has been set back each time, until it jumps forward again."""
        self._furthest = left.furthest
        is_too_soon = left.absence is Cause.RESTORED and left.seen and left.seen > started
        self._restored_from = left.seen if is_too_soon else left.restored_from
        # With no scheduler before this one, the last sign of the date is the newest task.
        first_end = self._gaps[0].end if self._gaps else started
        created = (record.progress.created for record in records)
        self._beginning = max((time for time in created if time <= first_end), default=first_end)
        # On a shared store it is likelier that a peer has written since.
        if left.seen and left.seen > started and not deployment.has_peers:
            self._on_set_back(left.seen - started, started)
        self._gaps = tuple(gap for gap in self._gaps if gap.end <= started)
        gap = Gap(left.absence, left.seen and min(left.seen, started), started)
        if left.seen and left.furthest and left.absence is not Cause.RESTORED:
            gap = self._unless_put_right(gap)
        self.add_gap(gap)
        if since := deployment.on_standby_since:
            # A process that has been up for a while catches up at once. A new one may be a
            # command that is about to exit, and would stop the job.
            lasted = max(since + deployment.settings.catch_up_delay, started)
            self._catch_up_at = min(self._catch_up_at, lasted)

    def observe(self) -> Circumstances:
        before, reading = self.reading, self._clock.read()
        self.reading = reading
        if gap := clocks.gap_between(before, reading, self._expected_seconds):
            is_a_jump = gap.cause is Cause.ASLEEP_OR_CLOCK
            self.add_gap(self._unless_put_right(gap) if is_a_jump else gap)
        elif lost := clocks.set_back_by(before, reading):
            self._on_set_back(lost, reading.wall)
        if gap or reading.awake - self._zone_checked >= _ZONE_CHECK_SECONDS:
            self._check_zone()
        return self.circumstances()

    def circumstances(self) -> Circumstances:
        now = self.reading.wall
        catch_up_at = self._catch_up_at if self._catch_up_at > now else None
        host, has_peers = self._deployment.host, self._deployment.has_peers
        return Circumstances(now, self._zone, self._boot, self._gaps, catch_up_at, host, has_peers)

    def wait(self, deadline: datetime | None, longest: float) -> float:
        """Seconds to wait from now for `deadline`, but at most `longest`."""
        reading = self._clock.read()
        seconds = longest
        if not self._clock.is_steady:
            seconds = min(seconds, self._zone_checked + LONGEST_WAIT - reading.awake)
        if deadline:
            seconds = min(seconds, (deadline - reading.wall).total_seconds())
        seconds = max(seconds, 0)
        self._expected_seconds = reading.awake - self.reading.awake + seconds
        return seconds

    def add_gap(self, gap: Gap) -> None:
        self.needs_full_review = True
        gap = self._doubted(gap)
        if gap.cause is not Cause.OVER_A_YEAR and self._was_covered(gap):
            return
        if gap.start and gap.start < gap.end and clocks.may_be_a_jump(gap, self._furthest):
            self._jump = clocks.Jump(gap.start, gap.end, self._furthest)
        self._gaps = (*self._gaps, gap)[-GAPS_KEPT:]
        self.new_gaps.append(gap)
        if gap.cause not in (Cause.STORE, Cause.WRONG_CLOCK):
            self._catch_up_at = gap.end + self._deployment.settings.catch_up_delay

    def correct_tasks(self, writer: TaskWriter, records: Collection[TaskRecord]) -> None:
        """Tell them of a jump ahead, and undo what it did to them once it proves to be wrong."""

        def circumstances() -> Circumstances:
            return replace(self.circumstances(), calendars=writer.calendars.current())

        if jump := self._jump:
            ids = [record.id for record in records if clocks.is_ahead_of(record, jump)]
            writer.revise(ids, partial(clocks.follow_jump, jump=jump), circumstances)
            self._jump = None
        if self._correction is None:
            return
        correction, now = self._correction, self.reading.wall
        names = {r.id: r.name for r in records if (r.progress.changed_at or now) > now}

        def correct(draft: Draft) -> bool:
            return clocks.correct(draft, writer.store.runs(draft.record.id), correction)

        ran_early = writer.revise(names, correct, circumstances)
        early = [names[task_id] for task_id in ran_early if ran_early[task_id]]
        if early or correction.lost > clocks.FAR_BACK:
            self._tell_of_set_back(correction.lost, now, early)
        self._correction = None

    def presence(self, absence: Cause) -> Presence:
        """What to leave in the store, should the scheduler end now in the way `absence` says."""
        now = self.reading.wall
        furthest, restored = (
            t if t and t > now else None for t in (self._furthest, self._restored_from)
        )
        steps_back = self._steps_back if furthest else ()
        return Presence(self._boot, now, absence, furthest, restored, steps_back)

    def _unless_put_right(self, gap: Gap) -> Gap:
        """A step ahead that undoes a step back is no time that has passed."""
        start, end = gap.start or gap.end, gap.end
        left = clocks.steps_left(self._steps_back, end - start)
        if left is None:
            return gap
        self._steps_back, self._untold = left, timedelta()
        self._jump = clocks.Jump(start, end, self._furthest, puts_right=True)
        return Gap(Cause.WRONG_CLOCK, min(self._furthest or end, end), end)

    def _doubted(self, gap: Gap) -> Gap:
        restored, since = self._restored_from, gap.start or self._beginning
        if restored and since <= restored <= gap.end and gap.cause is not Cause.ASLEEP:
            # The clock was behind when the restored store was first opened.
            self._restored_from = None
            return Gap(Cause.RESTORED, restored, gap.end)
        is_explained = gap.cause in (Cause.ASLEEP, Cause.RESTORED)
        if is_explained or gap.end - max(since, self._furthest or since) <= clocks.A_YEAR:
            return gap
        return replace(gap, cause=Cause.OVER_A_YEAR, start=since)

    def _was_covered(self, gap: Gap) -> bool:
        with suppress(StoreError):
            return self._deployment.is_covered(gap, self._owner)
        return False

    def _on_set_back(self, lost: timedelta, now: datetime) -> None:
        logger.warning("The clock was set back by %s.", rough_duration(lost))
        correction = clocks.correction(self._gaps, lost, now, self._beginning)
        self._gaps = tuple(gap for gap in self._gaps if gap.end <= now)
        self._catch_up_at = min(self._catch_up_at, now)
        self.needs_full_review = True
        # Those that time has made up for are over.
        earlier = self._steps_back[-GAPS_KEPT:] if now < (self._furthest or now) - lost else ()
        if correction:
            self._correction = correction
            if not correction.is_certain:
                self._steps_back = (*earlier, lost)
            self.add_gap(Gap(correction.cause, min(correction.since, now), now))
            return
        self._furthest = max(self._furthest or now, now + lost)
        self._steps_back = (*earlier, lost)
        # Small steps add up, as they do for tasks.
        self._untold = min(self._untold + lost, self._furthest - now)
        if self._untold > clocks.FAR_BACK:
            self._tell_of_set_back(self._untold, now, [])
            self._untold = timedelta()

    def _tell_of_set_back(self, lost: timedelta, now: datetime, early: list[str]) -> None:
        ran = Say.RAN_EARLY(tasks=listed_briefly(early, most=10)) if early else None
        body = joined(Say.COUNTED_AFRESH(), ran)
        self.notices.append(Notice(now, Say.SET_BACK(length=lost), body, trouble=True))

    def _check_zone(self) -> None:
        self._zone_checked = self.reading.awake
        try:
            self._clock.refresh_zone()
        except (KeyError, ValueError, OSError) as error:
            logger.warning("The machine's zone cannot be read, so %s stays: %s", self._zone, error)
            return
        zone = self._clock.zone()
        if zone_identity(zone) != zone_identity(self._zone):
            logger.info("The machine's zone is now %s.", zone)
            self.needs_full_review = True
        self._zone = zone
