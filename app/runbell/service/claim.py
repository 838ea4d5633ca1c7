"""The one rule by which a run is claimed: by the loop, by Run now with no loop, or by a worker.

The claim holds once it is committed. The store refuses it if the task has changed meanwhile, or
if another run holds what this one needs.
"""

from runbell.model.run import Run, RunState
from runbell.planning import admission, blackouts, lifecycle, locks, notices, undo
from runbell.planning.draft import Draft
from runbell.runners.job import Job


def claim(draft: Draft, run: Run, owner: str) -> Job | None:
    """Start a waiting run on the draft, if it may start now. One that is too late is closed."""
    if not admission.may_start(draft.record, run):
        return None
    if reason := admission.too_late(draft, run):
        draft.pass_over(run, RunState.MISSED, reason)
        notices.on_passed_over(draft)
        return None
    if reason := undo.why_not_now(draft, run):
        draft.pass_over(run, RunState.SKIPPED, reason)
        notices.on_passed_over(draft)
        return None
    # This machine's clock may be behind that of the one which found it due.
    if run.is_early(draft.at.now):
        return None
    if blackouts.holds_back(draft, run):
        return None
    return Job(lifecycle.start(draft, run, owner), draft.task, draft.progress.created)


def claim_queued(draft: Draft, number: int, queue: str, owner: str) -> Job | None:
    """Claim the run if it still waits on this queue. So a job that is queued twice runs once."""
    for run in draft.record.open_runs:
        if (run.number, run.queue) != (number, queue) or draft.record.task is None:
            continue
        if not (run.started or locks.holds_its_locks(draft.record, run)):
            lifecycle.take_off_queue(draft, run)
            return None
        if not run.started:
            return claim(draft, run, owner)
        # The answer to an earlier try was lost.
        if run.owner == owner:
            job = Job(run, draft.task, draft.progress.created)
            if run.why_stop:
                job.stop(RunState.STOPPED, run.why_stop)
            return job
    return None
