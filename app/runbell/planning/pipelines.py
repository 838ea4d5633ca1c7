"""A pipeline's steps in order, and the run of each that belongs with a chosen run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from runbell.model.policies import Join
from runbell.model.record import TaskRecord
from runbell.model.run import Run, RunKey, RunState
from runbell.model.triggers import After, Ending
from runbell.model.wording import listed_briefly
from runbell.planning.draft import endings_of
from runbell.planning.steps import History

_MOST_NAMED = 3


class Absence(StrEnum):
    """Why a step has no run to show."""

    TO_COME = "to_come"
    NOT_RUN = "not_run"
    PRUNED = "pruned"


class Step(NamedTuple):
    record: TaskRecord
    after: dict[str, Ending]
    """Its parents, in the pipeline's order, with how each must end."""
    depth: int
    """The number of steps on the longest way to it."""
    run: Run | None = None
    absence: Absence = Absence.NOT_RUN
    """It counts only if there is no run."""
    waits_for: tuple[str, ...] = ()
    """The parents that have yet to end, while it is to come."""
    follows_earlier_attempt: bool = False

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def is_join(self) -> bool:
        task = self.record.task
        return task is not None and task.join is Join.ALL and len(self.after) > 1

    @property
    def state(self) -> RunState | Absence:
        return self.run.state if self.run else self.absence

    @property
    def reason(self) -> str | None:
        if self.waits_for:
            names = [f'"{name}"' for name in self.waits_for]
            return f"Waiting for {listed_briefly(names, _MOST_NAMED)}."
        if self.follows_earlier_attempt:
            return "It followed an earlier attempt."
        return self.run.reason if self.run else None


class Pipeline(NamedTuple):
    steps: list[Step]
    """Each comes after its parents. A task that is in no pipeline is the only step."""
    run: Run | None
    """The one that the steps' runs belong with."""


def in_order(records: Iterable[TaskRecord]) -> list[Step]:
    """Each step comes right under the last of its parents. Other ties go by age."""
    by_name = {record.name: record for record in sorted(records, key=lambda record: record.id)}
    links = {name: _links(record, by_name) for name, record in by_name.items()}
    followers = defaultdict[str, list[str]](list)
    for name, parents in links.items():
        for parent in parents:
            followers[parent].append(name)
    unplaced = {name: len(parents) for name, parents in links.items()}
    steps: dict[str, Step] = {}
    places: dict[str, int] = {}
    # Two machines can make a cycle between them. It is cut where it is first met.
    for first in sorted(by_name, key=lambda name: bool(links[name])):
        ready = [first]
        while ready:
            if (name := ready.pop()) in steps:
                continue
            placed = sorted(filter(places.__contains__, links[name]), key=places.__getitem__)
            depth = max((steps[parent].depth + 1 for parent in placed), default=0)
            places[name] = len(steps)
            steps[name] = Step(by_name[name], {each: links[name][each] for each in placed}, depth)
            for follower in reversed(followers[name]):
                unplaced[follower] -= 1
                if not unplaced[follower]:
                    ready.append(follower)
    return list(steps.values())


def _links(record: TaskRecord, known: dict[str, TaskRecord]) -> dict[str, Ending]:
    links: dict[str, Ending] = {}
    for trigger in record.task.triggers if record.task else ():
        if isinstance(trigger, After) and trigger.task in known:
            is_alike = links.get(trigger.task, trigger.on) is trigger.on
            links[trigger.task] = trigger.on if is_alike else Ending.ALWAYS
    return links


def leading_to(steps: Sequence[Step], names: Iterable[str]) -> list[Step]:
    """The named steps, with their parents and theirs, in order."""
    wanted = set(names)
    for step in reversed(steps):
        if step.name in wanted:
            wanted.update(step.after)
    return [step for step in steps if step.name in wanted]


def latest_run(steps: Sequence[Step], name: str, history: History) -> Run | None:
    """The step's own, unless an earlier step has since begun what may lead to another."""
    found = (_latest_of(step.record, history) for step in reversed(leading_to(steps, [name])))
    runs = [run for run in found if run]
    under_way = (run for run in runs if run.is_open)
    return next(under_way, None) or max(runs, key=lambda run: run.started or run.time, default=None)


def _latest_of(record: TaskRecord, history: History) -> Run | None:
    def candidates() -> Iterator[Run | None]:
        yield from record.running
        yield from record.foremost_runs
        yield record.last
        yield from history(record.id) if record.run_count else ()

    return next((run for run in candidates() if run and not run.undoes), None)


def with_runs(
    steps: Sequence[Step], chosen: Run, history: History, look_up: Callable[[RunKey], Run | None]
) -> list[Step]:
    """The steps as they stand for the chosen run's due time.

    Each has its latest attempt. If the chosen run has itself been tried again, the steps before and
    after it have the attempts that went with it.
    """
    return _Matching(steps, chosen, history, look_up).steps()


def _kept(record: TaskRecord) -> dict[str, str | None]:
    """The runs that a join keeps until its parents on other schedules end too, by parent."""
    joins = (join for join in record.progress.joins if not join.awaited)
    return {each.parent: each.run for join in joins for each in join.arrivals if each.is_met}


def _keys(ids: Iterable[str]) -> dict[int, int]:
    return {int(task): int(number) for task, _, number in (each.partition("-") for each in ids)}


def _stands_for(run: Run, due: datetime) -> bool:
    return run.count > 0 and not run.undoes and run.spans(due)


class _Matching:
    """Runs go together if one names the other as a parent, or else if they share a due time."""

    def __init__(
        self,
        steps: Sequence[Step],
        chosen: Run,
        history: History,
        look_up: Callable[[RunKey], Run | None],
    ) -> None:
        self._steps = {step.record.id: step for step in steps}
        self._ids = {step.name: step.record.id for step in steps}
        self._chosen = chosen
        self._history = history
        self._look_up = look_up
        self._runs = {chosen.task_id: chosen}
        self._pruned: set[int] = set()
        self._is_superseded = self._last_attempt(chosen) is not chosen

    def steps(self) -> list[Step]:
        self._follow_links()
        # Only now, since a join may have taken another run than the one of the same due time.
        for task_id, step in self._steps.items():
            if task_id not in self._runs and not self._shown_parents(step):
                self._seek(step, [self._chosen], _earliest(self._chosen))
        self._follow_links()
        self._take_gathered()
        self._follow_links()
        described: dict[str, Step] = {}
        for step in self._steps.values():
            described[step.name] = self._described(step, [described[name] for name in step.after])
        return list(described.values())

    def _follow_links(self) -> None:
        known = 0
        while known < len(self._runs):
            known = len(self._runs)
            for task_id in reversed(self._steps):
                # A record of several due times names the parents of only one.
                if (run := self._runs.get(task_id)) and run.count == 1:
                    self._take(run.parents)
            for task_id, step in self._steps.items():
                if task_id not in self._runs and (parents := self._shown_parents(step)):
                    self._seek(step, parents, min(map(_first_start, parents)))

    def _shown_parents(self, step: Step) -> list[Run]:
        return [run for name in step.after if (run := self._runs.get(self._ids[name]))]

    def _take(self, ids: Iterable[str]) -> None:
        for key in _keys(ids).items():
            if key[0] in self._runs or key[0] not in self._steps:
                continue
            if (parent := self._look_up(key)) is None:
                self._pruned.add(key[0])
            else:
                self._runs[key[0]] = parent if self._is_superseded else self._last_attempt(parent)

    def _gathered(self, step: Step) -> dict[str, str | None]:
        """What a join has so far, if it is gathering for the runs on show."""
        parents = self._shown_parents(step)
        ids = {run.id for run in parents}
        for join in step.record.progress.joins if step.is_join else ():
            met = {each.parent: each.run for each in join.arrivals if each.is_met}
            if not (join.is_recorded and join.awaited) and ids.intersection(met.values()):
                others = _kept(step.record) | met
                return {name: run for name, run in others.items() if name not in join.awaited}
        return _kept(step.record) if step.is_join and any(r.is_open for r in parents) else {}

    def _take_gathered(self) -> None:
        """Only from another schedule. A step that follows a run on show waits for that."""
        reached: set[str] = set()
        for task_id, step in self._steps.items():
            if task_id in self._runs or not reached.isdisjoint(step.after):
                reached.add(step.name)
            if task_id not in self._runs:
                gathered = self._gathered(step).items()
                self._take(run for name, run in gathered if run and name not in reached)

    def _last_attempt(self, run: Run) -> Run:
        if run.is_open or run.undoes or run.number == self._steps[run.task_id].record.run_count:
            return run
        for later in self._history(run.task_id):
            if later.number <= run.number:
                break
            if later.due == run.due and (later.started or later.is_open) and not later.undoes:
                return later
        return run

    def _seek(self, step: Step, beside: Sequence[Run], since: datetime) -> None:
        """The record that is wanted was made no earlier than `since`."""
        task_id, oldest = step.record.id, None
        if task_id in self._pruned:
            return
        for oldest in self._history(task_id):
            if self._belongs(oldest, beside):
                self._runs[task_id] = oldest
                return
            if oldest.started and oldest.started < since:
                return
        if oldest and oldest.number > 1 and all(oldest.due > run.due for run in beside):
            self._pruned.add(task_id)

    def _belongs(self, run: Run, beside: Sequence[Run]) -> bool:
        is_due_alike = any(_stands_for(run, each.due) for each in beside)
        if not (is_due_alike or run.other_parents):
            return False
        if run.count > 1 or not run.parent:
            return is_due_alike
        named = [(key, self._runs.get(key[0])) for key in _keys(run.parents).items()]
        if self._is_superseded and any(shown and key[1] > shown.number for key, shown in named):
            return False
        if any(shown and key == shown.key for key, shown in named):
            return True
        return is_due_alike and all(self._is_attempt_of(key, shown) for key, shown in named)

    def _is_attempt_of(self, key: RunKey, shown: Run | None) -> bool:
        if shown is None:
            return not self._is_superseded or key[0] in self._pruned
        named = self._look_up(key)
        return named is None or _stands_for(named, shown.due) or _stands_for(shown, named.due)

    def _described(self, step: Step, parents: Sequence[Step]) -> Step:
        run = self._runs.get(step.record.id)
        under_way = [parent for parent in parents if _is_under_way(parent)]
        if run:
            named = _keys(run.parents) if run.count == 1 else {}
            redone = [
                parent.name
                for parent in parents
                if parent.record.id in named
                and (_is_under_way(parent) or _is_later(parent.run, named[parent.record.id]))
            ]
            is_stale = any(parent.name in redone for parent in under_way)
            if run.is_open or run is self._chosen or not is_stale:
                return step._replace(run=run, follows_earlier_attempt=bool(redone))
        waits_for = [parent.name for parent in under_way]
        if step.is_join and ((gathered := self._gathered(step)) or waits_for):
            met = {p.name for p in parents if p.run and _is_met(p.run, step.after[p.name])}
            had = (met | gathered.keys()).difference(waits_for)
            waits_for = [name for name in step.after if name not in had]
        if waits_for:
            return step._replace(absence=Absence.TO_COME, waits_for=tuple(waits_for))
        is_pruned = step.record.id in self._pruned
        return step._replace(absence=Absence.PRUNED if is_pruned else Absence.NOT_RUN)


def _earliest(run: Run) -> datetime:
    return min(run.due, run.started or run.time)


def _first_start(run: Run) -> datetime:
    """A folder's files are all due together, so their due times bound no search."""
    return run.started if run.started and run.attempt == 1 else _earliest(run)


def _is_under_way(step: Step) -> bool:
    """Whether its ending is still to come, and will count for its followers."""
    return step.run.is_open and not step.run.is_alone if step.run else bool(step.waits_for)


def _is_met(run: Run, ending: Ending) -> bool:
    return bool(run.started and not run.is_open) and ending in endings_of(run.state)


def _is_later(run: Run | None, number: int) -> bool:
    return run is not None and run.number > number
