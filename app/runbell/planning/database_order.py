"""The order of changes to one database, across tasks.

One-off changes run one at a time, in due order. So do changes of any task that have been kept
late, and timed undos, and a change that is on time does not overtake those.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from runbell.model.locks import held_as, is_lock, read_locks
from runbell.model.record import TaskRecord
from runbell.model.run import CONDITION_HOLDS, Held, Hold, Origin, Run
from runbell.model.triggers import At
from runbell.planning.deadlines import DeadlineQueue, earliest, place_at
from runbell.planning.draft import NO_END

_FRONT = datetime.min.replace(tzinfo=UTC)


class _Database:
    """The tasks that have open runs on one database."""

    def __init__(self) -> None:
        self.one_offs = DeadlineQueue()
        self.late_one_offs: set[int] = set()
        self.late = DeadlineQueue()
        """Of tasks that repeat."""
        self.taking: set[int] = set()
        """The tasks that repeat, and whose next run will hold the database."""
        self.held = DeadlineQueue()
        """The tasks that have been held back, by the due time of the run that is to start."""

    def blocker(self, task_id: int, due: datetime) -> int | None:
        is_taking = task_id in self.taking
        first_one_off, own_place = self.one_offs.first(), self.one_offs.place(task_id)
        if own_place and first_one_off and first_one_off[1] != task_id:
            return first_one_off[1]
        # A one-off that waits behind another holds nothing up meanwhile.
        is_late = first_one_off and first_one_off[1] in self.late_one_offs
        is_in_the_way = is_taking and first_one_off and first_one_off[0] == _FRONT
        queues = (self.late, self.one_offs) if is_late or is_in_the_way else (self.late,)
        fronts = (queue.place(first[1]) for queue in queues if (first := queue.first()))
        front = min(filter(None, fronts), default=None)
        place = own_place or self.late.place(task_id) or place_at(task_id, due)
        return front[2] if front and front < place else None


class DatabaseOrder:
    def __init__(self) -> None:
        self._databases: dict[str, _Database] = {}
        self._database_of_task: dict[int, _Database] = {}

    def update(self, record: TaskRecord) -> list[int]:
        """Take note of how a task now stands. Return those that are no longer held back."""
        left = self._leave(record.id)
        if record.open_runs and (name := _database_of(record)):
            database = self._databases.get(name) or self._databases.setdefault(name, _Database())
            self._database_of_task[record.id] = database
            _join(database, record)
        return self._release(left) if left else []

    def forget(self, task_id: int) -> list[int]:
        left = self._leave(task_id)
        return self._release(left) if left else []

    def has_a_place(self, task_id: int) -> bool:
        """Whether other tasks may have to wait for it."""
        database = self._database_of_task.get(task_id)
        return bool(database and (database.one_offs.get(task_id) or database.late.get(task_id)))

    def blocker(self, task_id: int, due: datetime) -> int | None:
        """The task that its run with this due time must wait for."""
        database = self._database_of_task.get(task_id)
        return database.blocker(task_id, due) if database else None

    def holds_back(self, task_id: int, due: datetime) -> bool:
        """If so, `update` or `forget` gives the task back when that is over."""
        if self.blocker(task_id, due) is None:
            return False
        database = self._database_of_task[task_id]
        # Only the first one-off can be released, so they stay out of the way of the others.
        database.held.set(task_id, NO_END if database.one_offs.get(task_id) else due)
        return True

    def _leave(self, task_id: int) -> _Database | None:
        if database := self._database_of_task.pop(task_id, None):
            for queue in (
                database.one_offs,
                database.late_one_offs,
                database.late,
                database.taking,
                database.held,
            ):
                queue.discard(task_id)
        return database

    def _release(self, database: _Database) -> list[int]:
        released = []
        for _, task_id in filter(None, (database.one_offs.first(), database.late.first())):
            if (due := database.held.get(task_id)) and not database.blocker(task_id, due):
                database.held.discard(task_id)
                released.append(task_id)
        while (first := database.held.first()) and not database.blocker(first[1], first[0]):
            database.held.discard(first[1])
            released.append(first[1])
        return released


def blocker_among(records: Iterable[TaskRecord], run: Run) -> TaskRecord | None:
    """The task that a waiting run must let go first."""
    order, by_id = DatabaseOrder(), {record.id: record for record in records}
    for record in by_id.values():
        order.update(record)
    blocker = order.blocker(run.task_id, run.due)
    return None if blocker is None else by_id[blocker]


def undo_tie_break(record: TaskRecord, time: datetime) -> float | None:
    """If the task has an undo at this time, what puts that before all else that is due then.

    A change that went first would keep the passing values as the old ones, and put them back for
    good. For the same reason, of two changes that end together the later is taken back first.
    """
    ending = (pending for pending in record.undos_to_come if pending.due == time)
    return min((-(each.started or each.counts_from).timestamp() for each in ending), default=None)


def to_hold(record: TaskRecord, run: Run) -> tuple[Held, ...]:
    """What the run must hold, now that it is cleared to start: its database, and its locks."""
    database, task = _database_to_hold(record, run), record.task
    return (*database, *map(held_as, read_locks(task.locks))) if task and task.locks else database


def _database_to_hold(record: TaskRecord, run: Run) -> tuple[Held, ...]:
    task = record.task
    if task is None or not (database := run.database or task.action.database):
        return ()
    return (Held(database),) if task.is_one_off or _keeps_its_place(run) else ()


def _database_of(record: TaskRecord) -> str | None:
    """That of a run under way, though the task may have been given another since."""
    runs = record.foremost_runs
    for run in runs:
        if run.holds and (database := _database_held(run)):
            return database
    for run in runs:
        if run.database:
            return run.database
    return record.task.action.database if record.task else None


def _database_held(run: Run) -> str | None:
    return next((held.name for held in run.holds if not is_lock(held)), None)


def _join(database: _Database, record: TaskRecord) -> None:
    runs = record.foremost_runs
    late = earliest(run.time for run in runs if _is_late(run))
    if any(_database_to_hold(record, run) for run in runs if not run.started):
        database.taking.add(record.id)
    if record.task and record.task.is_one_off:
        time = _place_of_one_off(record)
        database.one_offs.set(record.id, time, undo_tie_break(record, time))
        if late:
            database.late_one_offs.add(record.id)
    elif late and not record.is_under_way:
        database.late.set(record.id, late, undo_tie_break(record, late))
    elif late or any(map(_database_held, runs)):
        database.late.set(record.id, _FRONT)


def _is_late(run: Run) -> bool:
    """One that may wait for ever does not count until that is over."""
    if run.is_stranded or (run.hold is Hold.DATE and run.not_before):
        return False
    return _keeps_its_place(run)


def _keeps_its_place(run: Run) -> bool:
    """A timed undo counts as late from the start, since no change may overtake it."""
    return run.why_late is not None or run.hold in CONDITION_HOLDS or run.origin is Origin.UNDO


def _place_of_one_off(record: TaskRecord) -> datetime:
    """Run now on a change whose time has passed takes that time's place, ahead of later ones."""
    if record.is_under_way or record.task is None:
        return _FRONT
    oldest = min(run.time for run in record.foremost_runs)
    if any(run.undoes or run.moved_to for run in record.foremost_runs):
        return oldest
    times = (trigger.when for trigger in record.task.triggers if isinstance(trigger, At))
    return max((time for time in times if time <= oldest), default=oldest)
