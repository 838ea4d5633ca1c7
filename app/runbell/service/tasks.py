"""Add, change, remove and restore tasks, each time in one transaction that keeps links sound."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model import pings
from runbell.model.actions import Shell
from runbell.model.calendars.calendar import Calendar
from runbell.model.calendars.record import CalendarRecord
from runbell.model.errors import (
    DuplicateNameError,
    EditConflictError,
    FieldPath,
    InputError,
    StaleError,
    UnknownTaskError,
    in_field,
)
from runbell.model.log import Author, Logged, Removal
from runbell.model.message import Say
from runbell.model.record import Saving, TaskRecord
from runbell.model.selection import Selector
from runbell.model.shells import native
from runbell.model.task import Task, check_name
from runbell.model.times import end_of_day, start_of_day
from runbell.model.triggers import After, Frame, Repeating, Trigger, Watch
from runbell.model.wording import listed_briefly
from runbell.planning import declared, edits, events, files, joins, lifecycle, links, undo
from runbell.planning.draft import Draft
from runbell.planning.log import Deed, first_entry
from runbell.runners.registry import Runners
from runbell.secrets.extraction import Extraction
from runbell.service.bulk import change_together, for_each, reserving
from runbell.service.calendar_edits import CalendarEdit, over_stored, prepare_calendars
from runbell.service.computer import check_new_conditions
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter
from runbell.service.handled_files import note_old_files
from runbell.service.log import definition_at, kept_for, read_removed, removed_tasks
from runbell.service.pipelines import later_steps
from runbell.store.versions import has_erased_password, mask_old_output
from runbell.system import folders, probes

logger = logging.getLogger(__name__)


class _Plan(NamedTuple):
    new: list[Draft]
    stored: list[Draft]
    removals: Sequence[Removal] = ()
    removed_names: Collection[str] = ()


class Tasks:
    def __init__(self, deployment: Deployment, writer: TaskWriter, runners: Runners) -> None:
        self._deployment = deployment
        self._writer = writer
        self._runners = runners
        self._store = deployment.store

    def prepare(self, task: Task, extraction: Extraction | None = None) -> Task:
        """The task as it would be stored. With no `extraction`, typed passwords stay in it."""
        keep = self._deployment.for_passwords(extraction.keep if extraction else None)
        task = self._runners.prepare(task, keep)
        if task.ping and keep:
            with in_field("ping"):
                address = pings.as_reference(task.ping, pings.secret_for(task.name), keep)
            task = replace(task, ping=address)
        undo.check(task)
        return self._deployment.spelled_out(task)

    def save(
        self,
        savings: Iterable[Saving],
        calendars: Iterable[Calendar] = (),
        *,
        replacing: bool,
        removing: Collection[tuple[TaskRecord, str | None]] = (),
    ) -> list[str]:
        """Return the names of the new tasks. Unless `replacing`, stored ones must be equal.

        Each task for `removing` comes with the file whose import asks for that, if any.
        """
        extraction = Extraction(self._deployment.vault)
        setting = prepare_calendars(calendars, self._deployment, extraction)
        wanted: dict[str, Saving] = {}
        typed: list[tuple[Task, Task]] = []
        for saving in savings if replacing else self._not_added_before(list(savings)):
            task = self.prepare(saving.task, extraction)
            if wanted.setdefault(task.name, replace(saving, task=task)).task != task:
                raise DuplicateNameError(task.name)
            if not saving.restored:
                typed.append((saving.task, task))

        author_for = cache(lambda file: replace(self._writer.author, file=file))

        def make_drafts(edit: CalendarEdit) -> _Plan:
            leaving = self._as_they_were([record for record, _ in removing])
            gone = {record.name for record in leaving}
            stored = self._named(wanted.keys() - gone)
            for name, record in stored.items():
                if wanted[name].version not in (None, record.version):
                    raise EditConflictError(name)
                if not replacing and record.task != wanted[name].task:
                    raise DuplicateNameError(name)
            fresh = [saving for name, saving in wanted.items() if name not in stored]
            self._check_new([saving.task for saving in fresh if not saving.restored])
            new = [edits.new_draft(saving, edit.at) for saving in fresh]
            old = [edit.draft(record) for record in stored.values() if replacing]
            for draft in old:
                saving = wanted[draft.record.name]
                self._redefine(draft, saving.task, restored=saving.restored)
                edits.apply_saving(draft, saving)
            for draft in (*new, *old):
                draft.author = author_for(wanted[draft.record.name].file)
            self._check_on_server(typed, stored)
            self._check_removal(leaving, [*new, *old])
            authors = {record.id: author_for(file) for record, file in removing}
            removals = [self._removal(record, authors[record.id]) for record in leaving]
            return _Plan(new, old, removals, gone)

        return self._write(make_drafts, extraction, setting)

    def sync(self, tasks: Iterable[Task], source: str) -> list[Task]:
        """Have these, and no others, be the tasks of `source`. Return them as prepared."""
        extraction = Extraction(self._deployment.vault)
        wanted: dict[str, tuple[Task, Task]] = {}
        for typed in tasks:
            with _syncing(typed):
                task = self.prepare(typed, extraction)
            if wanted.setdefault(task.name, (typed, task))[1] != task:
                raise InputError(f'Two different tasks are declared as "{task.name}". Rename one.')

        def make_drafts(edit: CalendarEdit, returning: Collection[TaskRecord] = ()) -> _Plan:
            stored = {record.name: record for record in (*returning, *self._store.records())}
            new, old = list[Draft](), list[Draft]()
            for name, (typed, task) in wanted.items():
                record = stored.get(name)
                if record is None or declared.is_ours(record, task, source):
                    with _syncing(task):
                        draft = self._draft_declared(task, record, source, edit)
                    if draft:
                        self._check_on_server([(typed, task)], {name: record} if record else {})
                        draft.author = self._writer.author
                        (old if record else new).append(draft)
            own = (r for r in stored.values() if r.progress.source == source and not r.needs_newer)
            leaving = [record for record in own if record.name not in wanted]
            self._check_removal(leaving, [*new, *old])
            removals = [self._removal(record, self._writer.author) for record in leaving]
            return _Plan(new, old, removals, {record.name for record in leaving})

        # A rollback, or old code in a rolling deploy, must cost no task its history or its pause.
        if returning := self._removed_from(source, wanted.keys()):
            make_drafts(CalendarEdit(self._writer, partial(over_stored, ())), returning)
            # Another process may be first. What cannot come back is added afresh.
            with suppress(InputError):
                self.restore([record.id for record in returning], None)
        self._write(make_drafts, extraction)
        prepared = [task for _, task in wanted.values()]
        self._warn_of_unused_times([task for task in prepared if task.is_one_off])
        return prepared

    def _warn_of_unused_times(self, one_offs: Sequence[Task]) -> None:
        stored = self._named([task.name for task in one_offs])
        for task in one_offs:
            record = stored.get(task.name)
            if record and record.task and record.task.triggers != task.triggers:
                logger.warning(
                    '"%s" has run already, so it will not run at its new time. '
                    "For another run, declare it under a new name.",
                    task.name,
                )

    def _draft_declared(
        self, task: Task, record: TaskRecord | None, source: str, edit: CalendarEdit
    ) -> Draft | None:
        """None if there is nothing to write."""
        as_declared = task
        if record and record.task != task:
            runs, log = partial(self._store.runs, record.id), partial(self._store.log, record.id)
            task = declared.without_repeating(task, record, runs, log)
        if record and record.needs_newer:
            return None
        if record and task.triggers != as_declared.triggers:
            return self._draft_finished(edit.draft(record), task, as_declared)
        if record and record.task == task:
            return None
        is_expired = declared.has_expired_trigger(task, edit.at)
        if is_expired or not record:
            self._check_new([task], record.task if record else None)
        if record is None:
            return edits.new_draft(Saving(task, restored=is_expired, source=source), edit.at)
        self._redefine(draft := edit.draft(record), task, restored=is_expired)
        return draft

    def _draft_finished(self, draft: Draft, task: Task, as_declared: Task) -> Draft | None:
        """For a one-off that keeps the time at which it ran."""
        if draft.task != task:
            self._check_new([task], draft.task)
            self._redefine(draft, task, restored=True)
        declared.tell_of_unused_time(draft, as_declared, self._store.notices())
        return draft if draft.has_changed else None

    def _removed_from(self, source: str, names: Collection[str]) -> list[TaskRecord]:
        """For each of the names that no task has, the last of the source's to be removed."""
        missing = set(names).difference(self._store.ids_by_name(names))
        records = (each.record for each in reversed(read_removed(self._store) if missing else []))
        own = {r.name: r for r in records if r.name in missing and r.progress.source == source}
        return list(own.values())

    def revert(self, record: TaskRecord, version: int | None) -> Task:
        """Return the task that it has become. By default `version` is the one before."""
        if version is None and record.version == 1:
            raise InputError(
                f'"{record.name}" has never been changed, so it has no earlier version.'
            )
        version = record.version - 1 if version is None else version
        task = definition_at(self._store, record, version)
        if has_erased_password(task) and not (record.task and record.task.action == task.action):
            raise InputError(
                f'Version {version} of "{record.name}" held a password, which has been erased, so '
                "it could not run. Edit the task instead."
            )
        if record.task:
            task = replace(task, import_key=record.task.import_key)
        if task != record.task:
            self.replace(record.name, task, restored=False, version=record.version, back_to=version)
        return task

    def replace(
        self, name: str, task: Task, *, restored: bool, version: int | None, back_to: int = 0
    ) -> None:
        extraction = Extraction(self._deployment.vault)
        typed, task = task, self.prepare(task, extraction)

        def make_drafts(edit: CalendarEdit) -> _Plan:
            stored = self._named([name, task.name])
            if name not in stored:
                raise UnknownTaskError(name, self._store.ids_by_name())
            if len(stored) > 1:
                raise DuplicateNameError(task.name)
            if version not in (None, stored[name].version):
                raise EditConflictError(name)
            draft = edit.draft(stored[name])
            if back_to:
                edits.refuse_repeating(draft, back_to, task, self._store.runs(draft.record.id))
                draft.deed = Deed(Logged.REVERTED, Say.LOG_VERSION(version=back_to))
            self._redefine(draft, task, restored=restored)
            if not restored:
                self._check_on_server([(typed, task)], {task.name: stored[name]})
            followers = self._store.followers([name]) if task.name != name else []
            others = [edit.draft(record) for record in followers if record.task]
            for follower in others:
                links.follow_rename(follower, name, task.name)
            for each in (draft, *others):
                each.author = self._writer.author
            return _Plan([], [draft, *others])

        self._write(make_drafts, extraction)

    def edit(
        self, selectors: Sequence[Selector], change: Callable[[Task], Task], *, pause: bool
    ) -> list[Draft]:
        extraction = Extraction(self._deployment.vault)

        def redefine(draft: Draft) -> None:
            edits.refuse_if_broken(stored := draft.record)
            typed = change(draft.task)
            if typed.name != stored.name:
                raise InputError("An edit of many tasks keeps their names.").at("name")
            if (task := self.prepare(typed, extraction)) != stored.task:
                self._redefine(draft, task, restored=False)
                self._check_on_server([(typed, task)], {task.name: stored})
            if pause:
                edits.pause(draft, None)

        def plan(drafts: Sequence[Draft]) -> None:
            for_each(redefine)(drafts)
            self._settle(drafts)

        drafts = change_together(self._writer, selectors, plan, extraction.save)
        self._mask_old_output(drafts)
        return drafts

    def remove_records(self, records: Sequence[TaskRecord]) -> None:
        self._check_removal(records)
        removals = [self._removal(record, self._writer.author) for record in records]
        self._store.save([], removals=removals)
        self._writer.announce()

    def restore(self, wanted: Collection[int | str], rename: str | None) -> list[str]:
        """Each is an id, or the name of the last task to be removed under it. Return the names."""
        if rename is not None:
            check_name(rename)
            if len(wanted) != 1:
                raise InputError("A new name is for one task, since no two can share a name.")
        records = removed_tasks(self._store, wanted)
        ids, names = [record.id for record in records], [rename or r.name for r in records]
        while records:
            at = self._writer.circumstances()
            drafts = [Draft(record, at) for record in records]
            for draft in drafts:
                draft.author = self._writer.author
                edits.restore(draft)
                if rename is not None:
                    edits.refuse_if_broken(draft.record)
                    task = replace(draft.task, name=rename)
                    draft.record = replace(draft.record, name=rename, task=task)
            self._check_return(drafts)
            self._settle([draft for draft in drafts if draft.record.task])
            try:
                changes = [draft.change() for draft in drafts]
                self._store.restore(changes, planned_by=at.calendars.revision)
                break
            except StaleError:
                records = self._store.removed(ids)
        self._writer.announce()
        return names

    def resume(self, draft: Draft) -> None:
        edits.resume(draft)
        events.count_from_now(draft, partial(probes.read, ignored=self._deployment.home.folder))

    def check(self, task: Task) -> None:
        task = self.prepare(task)
        self._check_new([task])
        edits.new_draft(Saving(task), self._writer.circumstances())
        self._check_links([task], gone=())

    def _named(self, names: Collection[str]) -> dict[str, TaskRecord]:
        records = self._store.records(self._store.ids_by_name(names).values())
        return {record.name: record for record in records}

    def _as_they_were(self, records: Sequence[TaskRecord]) -> list[TaskRecord]:
        """Those that are still there, unless one has been edited or taken by another file since."""
        seen = {record.id: (record.version, record.progress.source) for record in records}
        current = self._store.records(seen) if seen else []
        for record in current:
            if (record.version, record.progress.source) != seen[record.id]:
                raise EditConflictError(record.name)
        return current

    def _check_removal(self, leaving: Sequence[TaskRecord], drafts: Sequence[Draft] = ()) -> None:
        """`drafts` are of the tasks that are saved in the same write."""
        if not leaving:
            return
        undo.refuse_removing(leaving)
        saved = {draft.record.name: draft.record for draft in drafts}
        names = [record.name for record in leaving if record.name not in saved]
        followers = [record for record in self._store.followers(names) if record.name not in saved]
        links.refuse_orphaning(names, followers)

    def _removal(self, record: TaskRecord, author: Author) -> Removal:
        now = self._deployment.clock.now()
        entry = author.entry(now, Logged.REMOVED, record.version)
        return Removal(record.id, now + kept_for(record), entry)

    def _check_return(self, drafts: Sequence[Draft]) -> None:
        names = [draft.record.name for draft in drafts]
        for name in self._store.ids_by_name(names):
            error = DuplicateNameError(name)
            error.args = (
                f'A different task is already called "{name}". Rename that task, or restore this '
                "one under a new name (--rename).",
            )
            raise error
        parents = {p for draft in drafts if draft.record.task for p in draft.task.parents}
        missing = parents.difference(names, self._store.ids_by_name(parents))
        if missing and (removed := missing.intersection(r.name for r in self._store.removed())):
            needed = listed_briefly([f'"{name}"' for name in sorted(removed)], most=10)
            raise InputError(
                f"Nothing was restored, since a task would run after {needed}, which has been "
                "removed too. Restore them together."
            )

    def _not_added_before(self, savings: list[Saving]) -> list[Saving]:
        """Leave out those that the first release stored, from the same words, in its own way."""
        names = [saving.task.name for saving in savings if isinstance(saving.task, Task)]
        stored = self._named([name for name in names if isinstance(name, str)])
        old = {name: r.task for name, r in stored.items() if r.task and r.progress.upgraded}
        if not old:
            return savings
        keep, zone = Extraction(self._deployment.vault).keep, self._deployment.clock.zone()

        def reading(task: Task) -> Task:
            return _as_first_read(
                self._deployment.spelled_out(self._runners.prepare(task, keep)), zone
            )

        def is_stored(task: Task) -> bool:
            if task.name not in old:
                return False
            as_text = replace(task, action=task.action.as_plain_text())
            return reading(old[task.name]) in (reading(task), reading(as_text))

        return [saving for saving in savings if not is_stored(saving.task)]

    def _write(
        self,
        make_drafts: Callable[[CalendarEdit], _Plan],
        extraction: Extraction,
        calendars: Sequence[CalendarRecord] = (),
    ) -> list[str]:
        with reserving(self._store) as lost_race:
            while True:
                edit = CalendarEdit(self._writer, partial(over_stored, calendars))
                new, old, removals, removed_names = make_drafts(edit)
                self._settle([*new, *old], removed_names)
                leaving = {removal.task_id for removal in removals}
                old = self._writer.with_followers(old + edit.drafts_besides(old))
                old = [draft for draft in old if draft.record.id not in leaving]
                added = [draft.record for draft in new]
                entries = [first_entry(d.author, d.at.now, d.record) for d in new if d.author]
                extraction.save()
                # If somebody else got there first, the next round sees what they did.
                with suppress(DuplicateNameError, StaleError):
                    edit.save(added, old, first_entries=entries, removals=removals)
                    break
                lost_race([draft.record.id for draft in old])
        self._mask_old_output(old)
        self._note_old_files([*new, *old])
        return [record.name for record in added]

    def _note_old_files(self, drafts: Iterable[Draft]) -> None:
        names = [
            draft.record.name
            for draft in drafts
            # Of most tasks it is quick to see that they have no files, now or before.
            if (task := draft.record.task)
            and (draft.record.progress.sights or Watch in map(type, task.triggers))
            and not files.is_listed(draft.record)
            and task.belongs_on(draft.at.host)
        ]
        for task_id in self._store.ids_by_name(names).values() if names else ():
            note_old_files(self._writer, task_id)

    def _mask_old_output(self, drafts: Iterable[Draft]) -> None:
        outputs, vault = self._deployment.outputs, self._deployment.vault
        for draft in drafts:
            old, new = draft.original.task, draft.record.task
            if old and new and old.action != new.action:
                task_id = draft.record.id
                mask_old_output(self._store, outputs, vault, task_id, old.action, new.action)

    def _redefine(self, draft: Draft, task: Task, *, restored: bool) -> None:
        if not restored:
            self._check_new([task], draft.record.task)
        history = partial(self._store.runs, draft.record.id)
        edits.redefine(draft, task, history, restored=restored)
        lifecycle.take_back(draft)

    def _check_new(self, tasks: Sequence[Task], old: Task | None = None) -> None:
        """Only what differs from `old` can be refused."""
        for task in tasks:
            if old is None or (old.queue, old.host) != (task.queue, task.host):
                self._deployment.check_placement(task)
            # On a shared store, another machine may be the one to judge them.
            if task.needs and not self._deployment.has_peers:
                check_new_conditions(task, old)
            for index, trigger in enumerate(task.triggers):
                is_new = old is None or trigger not in old.triggers
                if isinstance(trigger, Watch) and is_new and task.belongs_on(self._deployment.host):
                    with in_field("when", index, "path"):
                        folders.check_new(trigger)
        self._runners.check_new(t.action for t in tasks if old is None or old.action != t.action)

    def _check_on_server(
        self, tasks: Iterable[tuple[Task, Task]], stored: Mapping[str, TaskRecord]
    ) -> None:
        """Each comes as typed and as prepared. Its passwords are not in the vault yet."""
        old = {name: record.task.action for name, record in stored.items() if record.task}
        self._runners.check_on_server(
            typed.action for typed, task in tasks if task.action != old.get(task.name)
        )

    def _settle(self, drafts: Sequence[Draft], leaving: Collection[str] = ()) -> None:
        """Check the drafts against other tasks and the calendars, and read their sources."""
        sighted = []
        for draft in drafts:
            if rules := (task := draft.task).day_rules:
                rules.check_names(draft.at.calendars)
            if task.awaits_events or draft.record.progress.sights:
                sighted.append(draft)
        if any(draft.task.awaits_events for draft in sighted):
            gone = {*leaving, *(d.original.name for d in drafts)} - {d.record.name for d in drafts}
            self._check_links([draft.task for draft in drafts], gone)
        self._deployment.count_from_this_boot(drafts)
        read = partial(probes.read, ignored=self._deployment.home.folder, limited=True)
        for draft in sighted:
            events.count_from_now(draft, read)

    def _check_links(self, tasks: Sequence[Task], gone: Collection[str]) -> None:
        """`tasks` are as they will be, and `gone` are the names that they will give up."""
        parents = {task.name: task.parents for task in tasks}
        wanted = {name for names in parents.values() for name in names} - parents.keys()
        found = self._named(wanted.difference(gone))
        for name in sorted(wanted - found.keys()):
            error = UnknownTaskError(name, self._store.ids_by_name().keys() - {name})
            raise error.at(*_link_to({name}, tasks))
        known = {task.name: task for task in tasks}
        # New links can make a join further on impossible.
        found |= {n: r for n, r in later_steps(self._store, known).items() if n not in gone}
        while found:
            known |= {name: record.task for name, record in found.items() if record.task}
            above = {name: r.task.parents if r.task else [] for name, r in found.items()}
            parents |= above
            found = self._named({n for names in above.values() for n in names if n not in parents})
        try:
            links.refuse_cycles(parents)
        except links.PipelineCycleError as cycle:
            cycle.at(*_link_to(cycle.names, tasks))
            raise
        joins.refuse_impossible(known)


@contextmanager
def _syncing(task: Task) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if isinstance(task, Task):
            error.args = (f'Nothing was synced, because of "{task.name}". {error}',)
        raise


def _link_to(names: Collection[str], tasks: Iterable[Task]) -> FieldPath:
    """Where the first of the tasks that runs after one of `names` says so."""
    for task in tasks:
        for index, trigger in enumerate(task.triggers):
            if isinstance(trigger, After) and trigger.task in names:
                return "when", index, "task"
    return ()


def _as_first_read(task: Task, zone: ZoneInfo) -> Task:
    """Every line had the system's shell then, and a date as an end left its day out."""
    action = task.action
    if isinstance(action, Shell):
        action = replace(action, shell=action.shell or native.PROGRAM)

    def ended_early(trigger: Trigger) -> Trigger:
        if not (isinstance(trigger, Repeating) and trigger.end):
            return trigger
        own = trigger.zone(Frame(zone, trigger.end))
        day = trigger.end.astimezone(own).date()
        is_a_date = trigger.end == end_of_day(day, own)
        return replace(trigger, end=start_of_day(day, own)) if is_a_date else trigger

    return replace(task, action=action, when=tuple(map(ended_early, task.triggers)))
