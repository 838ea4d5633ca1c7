"""Poll the files of a task that runs for each, and give them their runs once they are at rest."""

import os
import time
from collections import ChainMap, OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from runbell.model.files import FileState, printable
from runbell.model.message import Say
from runbell.model.record import TaskRecord
from runbell.model.run import Run, RunState
from runbell.model.triggers import Watch
from runbell.planning import files
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.own_writes import REST_FROM_DEPTH, Authorship, RecentWork, rest_after
from runbell.service import handled_files
from runbell.service.editing import TaskWriter
from runbell.system.folders import Listing, folder_marks, list_files, open_for_writing, state_of

QUIET_SECONDS = 2
# A large folder is looked at less often, so that it costs a twentieth of a core at most.
REST_PER_SECOND_LOOKING = 20
# While no name comes or goes, only a file that is written to in place can be news.
_IDLE_REST_PER_NAME = 0.002
# A log may never be closed.
_LONGEST_STALL_SECONDS = 600
# Many programs create a file first, and open it again when they have something to write.
_EMPTY_FILE_SECONDS = 30
_RUNS_READ = 1000

_Notes = dict[str, FileState | None]


class _Sighting(NamedTuple):
    state: FileState
    since: float
    first_seen: datetime
    authorship: Authorship


class FilePolling:
    """For one task. All that it holds can be found again from the store and the folder."""

    def __init__(
        self,
        task_id: int,
        watches: Collection[Watch],
        writer: TaskWriter,
        circumstances: Callable[[], Circumstances],
    ) -> None:
        self.watches = watches
        self._task_id = task_id
        self._writer = writer
        self._circumstances = circumstances
        self._handled: dict[str, FileState] = {}
        self._revision: int | None = None
        """That of the stored notes from which `_handled` comes."""
        self._unwritten: _Notes = {}
        self._new = OrderedDict[str, _Sighting]()
        """The files that have yet to get a run, longest at rest first."""
        self._own: dict[str, _Sighting] = {}
        """Those that the task has written itself, until that is on record."""
        self._depths: dict[str, int] = {}
        self._rest_ends = self._rested_at = 0.0
        """When the task will have been idle long enough to show another writer, and last had."""
        self._being_written: set[str] = set()
        self._writers_found_at = float("-inf")
        self._compared: Listing | None = None
        self._next_listing = 0.0
        self._next_idle_listing = 0.0
        self._marks: list[tuple[int, ...]] = []
        self._is_under_way = False
        self._is_idle = False
        self._tell_at: datetime | None = None
        self._closed: dict[int, Run | None] = {}

    @property
    def has_new_files(self) -> bool:
        return bool(self._new)

    def look(self) -> None:
        listing = self._list()
        is_to_tell = self._tell_at and self._tell_at <= self._writer.clock.now()
        if self._is_idle and listing in (None, self._compared) and not is_to_tell:
            return
        self._is_idle = False
        # After the listing, so that a run which still waits cannot have moved its file.
        if not (record := self._record()):
            return
        draft = Draft(record, self._circumstances())
        self._settle(draft)
        if listing and listing != self._compared:
            self._compare(listing, draft)
        notes = self._withdraw(draft) | self._after_restore(draft)
        notes |= self._pass_over_own(draft)
        notes |= self._admit(draft, notes)
        if seen := self._compared:
            files.note_reach(draft, seen.out_of_reach, seen.is_folder)
        if not files.progress_of(draft.record).out_of_reach and (seen or notes):
            given = sum(path in self._new for path, state in notes.items() if state)
            files.note_waiting(draft, len(self._new) - given)
        if handled_files.commit(self._writer, draft, self._unwritten | notes):
            self._committed(draft.record, notes)

    def _list(self) -> Listing | None:
        if self._awake() < self._next_listing:
            return None
        marks = folder_marks(self.watches)
        is_still = self._compared and marks == self._marks and not self._is_under_way
        if is_still and self._awake() < self._next_idle_listing:
            return None
        began = time.thread_time()
        listing, self._marks = list_files(self.watches), marks
        self._next_listing = self._awake() + (time.thread_time() - began) * REST_PER_SECOND_LOOKING
        self._next_idle_listing = self._awake() + listing.names * _IDLE_REST_PER_NAME
        return listing

    def _record(self) -> TaskRecord | None:
        """None if it has been edited, or its notes had to be read, which outdates a listing."""
        store = self._writer.store
        record = next(iter(store.records([self._task_id])), None)
        if not (record and record.task and set(record.task.file_watches) == set(self.watches)):
            return None
        if not files.is_listed(record):
            # It was saved on another machine, which could not look.
            handled_files.note_old_files(self._writer, record.id, record.progress.changed_at)
            return None
        if (revision := files.progress_of(record).revision) == self._revision:
            return record
        self._handled, self._revision = store.handled_files(record.id), revision
        self._unwritten, self._compared, self._next_listing = {}, None, 0
        self._new.clear()
        self._own.clear()
        return None

    def _settle(self, draft: Draft) -> None:
        """Follow the files that are under way, and let go of those whose steps have all ended."""
        record, under_way = draft.record, files.under_way(draft.record)
        if not under_way:
            return
        steps = [record, *self._followers(record)]
        in_use = {run.file for step in steps for run in step.open_runs}
        rest = rest_after(step.last for step in steps if step.last and step.last.file)
        if any(run.file for step in steps for run in step.running):
            self._rest_ends = self._awake() + rest
        own = {run.number: run for run in record.open_runs}
        for number, path in under_way.items():
            if number not in own and number not in self._closed:
                self._closed[number] = self._writer.store.run((record.id, number))
            run, is_over = own.get(number) or self._closed[number], printable(path) not in in_use
            if run and files.is_to_come_again(run):
                self._note(path, None)
                self._compared, is_over = None, True
            if is_over:
                self._rest_ends = self._awake() + rest
                files.settle(draft, number)

    def _followers(self, record: TaskRecord) -> Iterator[TaskRecord]:
        """The nearest first, so that a file which moves on meanwhile is still seen."""
        names, seen = {record.name}, set[str]()
        while names:
            found = self._writer.store.followers(names)
            yield from found
            seen |= names
            names = {follower.name for follower in found} - seen

    def _compare(self, listing: Listing, draft: Draft) -> None:
        """Forget the handled files that have left, and find the new ones."""
        waiting, renamed = {run.file for run in files.first_attempts(draft.record)}, set()
        for path, state in [each for each in self._handled.items() if listing.lacks(*each)]:
            self._note(path, None)
            if printable(path) not in waiting:
                renamed.add((state.inode, state.size, state.modified))
        found = {}
        for path, state in listing.files.items():
            if (known := self._handled.get(path)) == state:
                continue
            is_renamed = (state.inode, state.size, state.modified) in renamed
            if is_renamed or (known and state.is_still(known)):
                self._note(path, state)
            else:
                found[path] = state
        self._sight(found, draft)
        self._compared = listing

    def _sight(self, found: dict[str, FileState], draft: Draft) -> None:
        """Judge who wrote each file when it is seen, since the runs of that time are recent."""
        earlier, now, awake = {**self._new, **self._own}, draft.at.now, self._awake()
        sightings = {path: old for path, old in earlier.items() if found.get(path) == old.state}
        if fresh := sorted(found.keys() - sightings.keys(), key=lambda p: (found[p].modified, p)):
            work, has_other_writer = self._recent_work(draft, found), False
            for path in fresh:
                first_seen = earlier[path].first_seen if path in earlier else now
                authorship = work.authorship(path, found[path], self._handled.get(path), first_seen)
                sightings[path] = _Sighting(found[path], awake, first_seen, authorship)
                has_other_writer |= authorship == Authorship()
            if has_other_writer:
                self._depths.clear()
                for path, each in sightings.items():
                    if each.authorship.depth:
                        sightings[path] = each._replace(authorship=Authorship())
        self._own = {p: each for p, each in sightings.items() if each.authorship.is_passed_over}
        self._new = OrderedDict(each for each in sightings.items() if each[0] not in self._own)

    def _recent_work(self, draft: Draft, found: dict[str, FileState]) -> RecentWork:
        steps = (draft.record, *self._followers(draft.record))
        runs = [run for step in steps for run in self._writer.store.runs(step.id, _RUNS_READ)]
        running = [run for step in steps for run in step.running if run not in runs]
        in_folder = ChainMap(found, self._handled)
        without_results = {
            (step.id, step.version)
            for step in steps
            if step.task and not step.task.action.may_write_results
        }
        now = self._writer.clock.now()
        return RecentWork([*runs, *running], now, self._depths, in_folder, without_results)

    def _withdraw(self, draft: Draft) -> _Notes:
        """Close the waiting runs whose files are no longer what they were."""
        notes: _Notes = {}
        paths = files.under_way(draft.record)
        for run in files.first_attempts(draft.record):
            known = self._handled.get(path := paths[run.number])
            state = _state_now(path, known.folder if known else "")
            if not (state and known and state.is_still(known)):
                reason = Say.FILE_CHANGED_AGAIN if state else Say.FILE_GONE
                draft.pass_over(run, RunState.SKIPPED, reason())
                files.settle(draft, run.number)
                notes[path] = None
        return notes

    def _after_restore(self, draft: Draft) -> _Notes:
        """What is new to a restored store may have had its run."""
        restored = [watch for watch in self.watches if files.is_restored(draft, watch)]
        if not (restored and self._compared and self._compared.folders):
            return {}
        for path in self._new:
            files.admit_unknown(draft, path)
        draft.note(resighted=draft.progress.resighted | {w.key: draft.at.now for w in restored})
        return {path: sighting.state for path, sighting in self._new.items()}

    def _pass_over_own(self, draft: Draft) -> _Notes:
        """Ahead of the files that wait, and in a pause too, so that a restart finds few."""
        notes: _Notes = {}
        busy, quiet_since = set(files.under_way(draft.record).values()), self._quiet_since()
        for path, each in self._own.items():
            if each.since <= quiet_since and path not in busy and self._is_as_seen(path, each):
                files.pass_over(draft, path, each.authorship)
                notes[path] = each.state
        return notes

    def _admit(self, draft: Draft, dealt_with: Collection[str]) -> _Notes:
        notes: _Notes = {}
        room, quiet_since = files.room(draft), self._quiet_since()
        busy = set(files.under_way(draft.record).values())
        if self._rest_ends <= self._awake() and not files.first_attempts(draft.record):
            self._rested_at = self._awake()
        for path, each in self._new.items():
            if len(notes) >= room or each.since > quiet_since:
                break
            if path in dealt_with or (path in busy and path in self._handled):
                continue
            awaits_rest = each.authorship.depth >= REST_FROM_DEPTH and each.since >= self._rested_at
            if awaits_rest or self._is_stalled(path, each):
                continue
            if self._is_as_seen(path, each):
                files.admit(draft, path)
                notes[path] = each.state
        return notes

    def _is_stalled(self, path: str, sighting: _Sighting) -> bool:
        """Whether it may yet be filled, or a program has it open to write, as a download does."""
        now = self._awake()
        if not sighting.state.size and now - sighting.since < _EMPTY_FILE_SECONDS:
            return True
        if now - sighting.since >= _LONGEST_STALL_SECONDS:
            return False
        real = os.path.realpath(path)
        may_be_closed = (
            real in self._being_written and self._writers_found_at <= now - QUIET_SECONDS
        )
        if may_be_closed or self._writers_found_at <= sighting.since:
            self._being_written, self._writers_found_at = open_for_writing(), now
        return real in self._being_written

    def _is_as_seen(self, path: str, sighting: _Sighting) -> bool:
        """If not, the folder is soon listed again."""
        is_same = _state_now(path, sighting.state.folder) == sighting.state
        if not is_same:
            self._compared = None
        return is_same

    def _committed(self, record: TaskRecord, notes: _Notes) -> None:
        for path, state in notes.items():
            self._note(path, state)
            self._own.pop(path, None)
            self._depths.pop(printable(path), None)
            if state is None:
                self._compared = None
            elif (sighting := self._new.pop(path, None)) and sighting.authorship.depth:
                self._depths[printable(path)] = sighting.authorship.depth
        progress = files.progress_of(record)
        self._unwritten, self._revision = {}, progress.revision
        self._closed = {n: run for n, run in self._closed.items() if n in progress.under_way}
        self._is_under_way = bool(progress.under_way)
        self._is_idle = not (self._new or self._own or progress.under_way)
        self._tell_at = files.time_to_tell(progress.out_of_reach)

    def _quiet_since(self) -> float:
        return self._awake() - QUIET_SECONDS

    def _note(self, path: str, state: FileState | None) -> None:
        self._unwritten[path] = state
        if state:
            self._handled[path] = state
        else:
            self._handled.pop(path, None)

    def _awake(self) -> float:
        return self._writer.clock.read().awake


def _state_now(path: str, folder: str) -> FileState | None:
    with suppress(OSError):
        return state_of(path, folder)
    return None
