"""Hold the tasks of Runbell's own TOML up against the stored ones of the same names."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from runbell.model.calendars.exclusions import Calendars
from runbell.model.errors import InputError, suggestion
from runbell.model.record import Plans, TaskRecord
from runbell.model.task import Task
from runbell.model.triggers import Frame, OnRequest, Trigger
from runbell.model.zones import EPOCH
from runbell.planning.links import PipelineCycleError, refuse_cycles
from runbell.planning.overrides import at_present_times
from runbell.planning.schedule import usual_schedule
from runbell.scheduler import Scheduler
from runbell.service import computer
from runbell.transfer.formats.detection import Format
from runbell.transfer.formats.toml.layout import State
from runbell.transfer.formats.toml.reading import Definitions
from runbell.transfer.formats.toml.writing import settings, state_of
from runbell.transfer.importing.plan import Item, Status, differences, without_times

# Each compares a name with every other.
_MOST_SUGGESTIONS = 10


class TomlComparer:
    def __init__(
        self, scheduler: Scheduler, stored: list[TaskRecord], calendars: Calendars, now: datetime
    ) -> None:
        """`calendars` are as they will be once the files are imported."""
        self._calendars = calendars
        self._scheduler = scheduler
        self._as_stored = scheduler.dry_run()
        self._stored = {record.name: record for record in stored}
        self._now = now
        self._zone = scheduler.clock.zone()
        self._items: dict[str, Item] = {}

    def compare(self, definitions: Definitions) -> Iterator[Item]:
        for entry in definitions.entries:
            line, task = entry.line, entry.task
            item = Item(
                definitions.file, line, Format.TOML, Status.REFUSED, None, calendars=self._calendars
            )
            try:
                self._set_status(item, task, definitions.states[line], line in definitions.exported)
            except InputError as error:
                item.refuse(f'In "{task.name}": {error}')
            yield item

    def check_links(self) -> None:
        """Call this once all files have been compared, since a task may follow a later one."""
        ours = {name: item.task.parents for name, item in self._items.items() if item.task}
        parents = {n: r.task.parents if r.task else [] for n, r in self._stored.items()} | ours
        unknown = [(name, p) for name in ours for p in ours[name] if p not in parents]
        for count, (name, parent) in enumerate(unknown):
            hint = suggestion(parent, parents.keys() - {name}) if count < _MOST_SUGGESTIONS else ""
            self._items[name].refuse(
                f'In "{name}", when.after: No task is called "{parent}".{hint}'
            )
        try:
            refuse_cycles(parents)
        except PipelineCycleError as error:
            named = (item for name, item in self._items.items() if name in error.names)
            next(named, next(iter(self._items.values()))).refuse(str(error))

    def _set_status(self, item: Item, typed: Task, state: State, is_exported: bool) -> None:
        first = self._items.setdefault(typed.name, item)
        if first is not item:
            raise InputError(f"Line {first.line} of {first.file} has this name too. Change one.")
        record = self._stored.get(typed.name)
        old = record.task if record else None
        # What is stored stays so, even with a password that would now be moved or refused.
        task = typed if typed == old else self._as_stored(typed)
        if rules := task.day_rules:
            rules.check_names(self._calendars)
        if not is_exported:
            self._check_new(typed, task, old)
        state = self._in_force(state, task)
        if record is None:
            item.status, item.task, item.state = Status.NEW, task, state
        else:
            self._find_differences(item, task, state, record)
        item.keep_passwords_of(typed)
        if item.is_pending:
            item.remark(*item.obstacles(self._scheduler), *self._expiry(task, state, record))
            item.remark(*computer.warnings(task, self._scheduler.host))

    def _check_new(self, typed: Task, task: Task, old: Task | None) -> None:
        """What differs from `old` is refused as if it had been typed anywhere else."""
        for trigger in task.triggers:
            if old is None or trigger not in old.triggers:
                self._check_trigger(trigger)
        if old is None or (old.triggers, old.day_rules) != (task.triggers, task.day_rules):
            self._check_day_rules(task)
        if old is None or old.action != task.action:
            # A condition that cannot be judged here is kept, and its runs say why they wait.
            self._scheduler.check(replace(without_times(typed), needs=()))

    def _check_day_rules(self, task: Task) -> None:
        """A file may hold times that have passed, and events that are read only as it is saved."""
        frame = Frame(self._zone, self._now)
        has_a_time = task.day_rules and any(t.following(self._now, frame) for t in task.triggers)
        used = map(self._calendars.named, task.calendar_names)
        if has_a_time and all(ics.events is not None for each in used for ics in each.ics):
            task.check_new_day_rules(frame, self._now, self._calendars)

    def _check_trigger(self, trigger: Trigger) -> None:
        """A file may hold times that have passed, but none that can never come."""
        try:
            trigger.check_new(self._now, self._zone)
        except InputError:
            frame = Frame(self._zone, EPOCH)
            if trigger.following(self._now, frame) or not trigger.following(EPOCH, frame):
                raise

    def _find_differences(self, item: Item, task: Task, state: State, record: TaskRecord) -> None:
        """What only Runbell writes is kept when a hand-written file leaves it out."""
        old = {}
        if record.task:
            old_state = self._in_force(state_of(record), record.task)
            task = replace(task, import_key=task.import_key or record.task.import_key)
            state = replace(state, done_until=state.done_until or old_state.done_until)
            state = replace(
                state, files_to_go=old_state.files_to_go, declared_in=old_state.declared_in
            )
            if plans := state.plans:
                usual = usual_schedule(task, record.progress, self._zone, self._calendars)
                overrides = at_present_times(plans.overrides, record.progress, usual)
                plans = replace(plans, overrides=overrides)
            state = state.with_plans(plans or old_state.plans)
            if state.counts_from is None and task.triggers == record.task.triggers:
                state = replace(state, counts_from=old_state.counts_from)
            elif state.counts_from is None:
                old_state = replace(old_state, counts_from=None)
            old = settings(record.task, old_state, self._zone)
        new = settings(task, state, self._zone)
        item.differences = differences(old, new)
        item.status = Status.CHANGED if item.differences else Status.UNCHANGED
        item.task, item.state, item.version = task, state, record.version

    def _in_force(self, state: State, task: Task) -> State:
        """Without what is over, or a moment to count from that nothing needs."""
        if until := state.paused_until:
            lasts = until > self._now
            state = replace(state, paused=lasts, paused_until=until if lasts else None)
        if state.done_until and state.done_until <= self._now:
            state = replace(state, done_until=None)
        if plans := state.plans:
            overrides = tuple(
                each for each in plans.overrides if max(each.due, each.time) > self._now
            )
            pauses = tuple(p for p in plans.pauses if not (p.until and p.until <= self._now))
            state = state.with_plans(Plans(overrides, pauses))
        is_needed = any(trigger.counts_from_when_added for trigger in task.triggers)
        return state if is_needed else replace(state, counts_from=None)

    def _expiry(self, task: Task, state: State, record: TaskRecord | None) -> Iterator[str]:
        frame = Frame(self._zone, state.counts_from or self._now)
        was_so = record and record.task and record.task.triggers == task.triggers
        has_a_time = any(trigger.following(self._now, frame) for trigger in task.triggers)
        if not (was_so or has_a_time or task.awaits_events or OnRequest() in task.triggers):
            yield f'"{task.name}" has no time still to come, so it is kept but will not run.'
