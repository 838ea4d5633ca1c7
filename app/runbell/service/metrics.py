"""The state of the schedule, as Prometheus reads it."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from prometheus_client import CollectorRegistry, generate_latest, write_to_textfile
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from runbell.model.errors import RunbellError
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import FAILURE_STATES, Run, RunState
from runbell.store.protocol import Store

_RESULTS = {RunState.SUCCEEDED, *FAILURE_STATES}
_OF_A_TASK = {
    "last_success_timestamp_seconds": "When its last success ended, or 0 if it has had none.",
    "last_run_success": "1 if its last run succeeded, and 0 if it failed.",
    "last_run_duration_seconds": "How long its last run took.",
    "last_run_lateness_seconds": "How long after its time its last run started.",
    "overdue_seconds": "How long it has been due without starting.",
    "next_run_timestamp_seconds": "When it is next due.",
    "running": "How many of its runs are going now.",
}


class Metrics(Collector):
    """They are read once, when this is made."""

    def __init__(self, store: Store, now: datetime, *, is_scheduling: bool) -> None:
        self._now = now
        self._is_scheduling = is_scheduling
        self._records = store.records()
        self._results = _last_results(store, self._records)
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def write(self, path: str | os.PathLike[str]) -> None:
        """A reader sees the old file or the new, and never a part."""
        try:
            write_to_textfile(str(path), self._registry)
        except OSError as error:
            raise RunbellError(f"{path} cannot be written: {error.strerror}.") from None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "runbell_scheduler_running", "1 if a scheduler is running.", self._is_scheduling
        )
        yield GaugeMetricFamily(
            "runbell_metrics_timestamp_seconds", "When these were read.", self._now.timestamp()
        )
        states = GaugeMetricFamily(
            "runbell_task_state", "1 for the state that it is in.", labels=["task", "state"]
        )
        gauges = {
            name: GaugeMetricFamily(f"runbell_task_{name}", text, labels=["task"])
            for name, text in _OF_A_TASK.items()
        }
        for record in self._records:
            current = record.state
            for state in TaskState:
                states.add_metric([record.name, state], state is current)
            for name, value in self._values(record):
                gauges[name].add_metric([record.name], value)
        yield states
        yield from gauges.values()

    def _values(self, record: TaskRecord) -> Iterator[tuple[str, float]]:
        results = self._results.get(record.id, [])
        ends = (run.ended for run in results if run.state is RunState.SUCCEEDED and run.ended)
        yield "last_success_timestamp_seconds", next((end.timestamp() for end in ends), 0)
        for last in results[-1:]:
            yield "last_run_success", last.state is RunState.SUCCEEDED
            if last.duration is not None:
                yield "last_run_duration_seconds", _seconds(last.duration)
            if last.started:
                yield "last_run_lateness_seconds", _seconds(last.started - _meant_for(last))
        next_due = record.next_due
        due = [_meant_for(run) for run in record.waiting] + ([next_due] if next_due else [])
        yield "overdue_seconds", _seconds(self._now - min(due)) if due and record.task else 0
        if next_due:
            yield "next_run_timestamp_seconds", next_due.timestamp()
        yield "running", len(record.running)


def _last_results(store: Store, records: Sequence[TaskRecord]) -> dict[int, list[Run]]:
    """Each task's last success, and then its last failure if that came later."""
    results = {r.id: [r.last] for r in records if r.last and r.last.state is RunState.SUCCEEDED}
    for run in store.last_results([r.id for r in records if r.run_count and r.id not in results]):
        results.setdefault(run.task_id, []).append(run)
    # An undo says nothing of whether the task does its work.
    for task_id in [id_ for id_, runs in results.items() if any(run.undoes for run in runs)]:
        own = [run for run in store.runs(task_id) if run.state in _RESULTS and not run.undoes]
        successes = [run for run in own if run.state is RunState.SUCCEEDED]
        results[task_id] = successes[:1] + own[:1]
    return results


def _meant_for(run: Run) -> datetime:
    """Jitter, a delay and the wait before a retry are no lateness."""
    return run.ready_at or run.time


def _seconds(length: timedelta) -> float:
    """A clock that is set back can make it negative."""
    return max(length.total_seconds(), 0)
