"""Which pings a change to a task calls for: each start, and the verdict on each due time."""

from collections.abc import Collection, Container

from runbell.model.message import Message, Say
from runbell.model.pings import Ping, Signal
from runbell.model.record import TaskRecord
from runbell.model.run import Origin, Run, RunState

_FAULTS = (Say.STEP_FAILED, Say.STEP_TIMED_OUT, Say.STEP_INTERRUPTED, Say.STEP_MISSED)


def pings_for(
    before: TaskRecord, after: TaskRecord, runs: Collection[Run], amended: Container[int]
) -> tuple[Ping, ...]:
    """`runs` are those that the change writes. To amend a closed one is no news."""
    was_open = {run.number: run for run in before.open_runs}
    retried = {
        (run.due, run.file, run.attempt - 1)
        for run in runs
        if run.number > before.run_count and _is_retry(run)
    }
    pings, lost = [], None
    for run in runs:
        old = was_open.get(run.number)
        if not _is_present_work(run) or (run.number in amended and not old):
            continue
        if run.state is RunState.RUNNING and not (old and old.started):
            pings.append(Ping(Signal.START, run))
        elif run.state is RunState.SUCCEEDED:
            pings.append(Ping(Signal.SUCCESS, run))
        elif _has_failed(run) and (run.due, run.file, run.attempt) not in retried:
            pings.append(Ping(Signal.FAILURE, run))
        elif _is_lost(run):
            lost = run
    # A run that catches up has the last word.
    if lost and not (pings or any(map(_is_present_work, after.open_runs))):
        pings.append(Ping(Signal.FAILURE, lost))
    return tuple(sorted(pings, key=lambda ping: ping.signal is Signal.START))


def _is_present_work(run: Run) -> bool:
    return not (run.undoes or run.origin is Origin.BACKFILL)


def _is_lost(run: Run) -> bool:
    """Whether its time has passed with no start, though nobody asked for that."""
    if run.at_fault:
        return any(_says(run, fault) for fault in _FAULTS)
    return run.state is RunState.MISSED and run.count > 0 and not run.may_have_started


def _has_failed(run: Run) -> bool:
    if run.is_open:
        return False
    if run.started:
        return not _says(run, Say.REPLACED)
    # The attempt before it turns out to have been the last.
    return _is_retry(run) and not (
        _says(run, Say.REPEAT_NEEDLESS) or _says(run, Say.MADE_MEANWHILE)
    )


def _is_retry(run: Run) -> bool:
    return run.attempt > 1 and not run.is_again


def _says(run: Run, say: Say) -> bool:
    return say.name.lower() in (piece.code for piece in run.why or () if isinstance(piece, Message))
