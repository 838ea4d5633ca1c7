"""Tell which files a task has written itself, into the folder that it watches.

Nothing says who wrote a file, so this goes by the times of the runs on record, and by names. A file
with an unrelated name may come from anybody. But other writers do not stop when the task rests, so
a rest tells them from a task that sets itself off.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from runbell.model.files import FileState, name_in, printable
from runbell.model.message import Say
from runbell.model.run import Run, RunState
from runbell.model.zones import to_stamp

REST_FROM_DEPTH = 2
"""Such a file runs only once the task has been idle for a while."""
LOOP_DEPTH = 6
_SHORTEST_REST = 5
_REST_PER_SECOND_RUNNING = 3

_SECOND = 10**9
# A file's times come from a coarser clock than a run's, and some drives keep only even seconds.
_SLACK, _SLACK_FOR_WHOLE_SECONDS = _SECOND // 50, 2 * _SECOND

_WORD = re.compile(r"[^\W_]+")
# As scanners, browsers and file managers name the next file: "a (1)", "a_002", "a - Copy".
_NUMBERING = re.compile(r"(?:[\W\d_]|copy(?: of)?)+", re.IGNORECASE)

Step = tuple[int, int | None]
"""A task's id, and the version of the definition that it ran."""


class Authorship(NamedTuple):
    result_of: str | None = None
    """The name of the file whose run has almost surely written it."""
    depth: int = 0
    """How many files in a row, up to this one, each came during a run for the one before."""
    is_doubtful: bool = False
    """Whether it is taken for a result though some earlier runs gave none."""

    @property
    def is_passed_over(self) -> bool:
        return self.result_of is not None or self.depth >= LOOP_DEPTH


class _Work(NamedTuple):
    file: str
    started: int
    ended: int
    step: Step
    has_succeeded: bool

    def was_going_at(self, time: int) -> bool:
        return self.started <= _latest_meant_by(time) and time <= self.ended


class RecentWork:
    """When a task and its later steps were at work on which file."""

    def __init__(
        self,
        runs: Collection[Run],
        now: datetime,
        depths: Mapping[str, int],
        in_folder: Mapping[str, FileState],
        without_results: Collection[Step],
    ) -> None:
        """`depths` are those of the files that have been given runs, by printable path."""
        works = (
            _Work(
                run.file,
                _nanoseconds(run.started),
                _nanoseconds(run.ended or now),
                (run.task_id, run.version),
                run.state is RunState.SUCCEEDED,
            )
            for run in runs
            if run.file and run.started
        )
        self._works = sorted(works, key=attrgetter("started"))
        self._last_to_end = list(accumulate(self._works, _later_to_end))
        self._depths = depths
        self._in_folder = in_folder
        self._has_changed_a_file = any(
            run.why == Say.FILE_FROM_OWN_RUN(name=run.file_name) for run in runs if run.file_name
        )
        self._why_skipped = {run.why for run in runs if run.state is RunState.SKIPPED}
        self._by_stem = defaultdict[str, list[_Work]](list)
        for work in self._works:
            if work.step not in without_results:
                self._by_stem[_stem(work.file)].append(work)

    def authorship(
        self, path: str, state: FileState, handled: FileState | None, first_seen: datetime
    ) -> Authorship:
        """`handled` is what the file was before, if it has been at this path all along."""
        file, seen = printable(path), _nanoseconds(first_seen)
        if handled and self._has_changed_it(file, state, handled):
            return Authorship(result_of=name_in(file))
        for work in () if handled else self._named_after(file):
            if work.started <= seen and work.was_going_at(state.modified):
                gave = [self._gave_a_result(each) for each in self._earlier_like(work)]
                if any(gave) or not gave:
                    return Authorship(result_of=name_in(work.file), is_doubtful=not all(gave))
        cause = self._going_at(state.changed) or self._going_at(state.modified)
        return Authorship(depth=self._depths.get(cause.file, 0) + 1 if cause else 0)

    def _has_changed_it(self, file: str, state: FileState, handled: FileState) -> bool:
        # Another file that was moved over it keeps the time at which it was written elsewhere.
        is_the_same = state.inode == handled.inode or state.modified == handled.modified
        return any(
            work.was_going_at(state.modified) or (is_the_same and work.was_going_at(state.changed))
            for work in self._by_stem.get(_stem(file), ())
            if work.file == file and not self._leaves_files_alone(work)
        )

    def _leaves_files_alone(self, work: _Work) -> bool:
        """Whether earlier runs of its step show that, so that a change is a user's save."""
        changed = [
            each.was_going_at(state.modified)
            for each in self._earlier_like(work)
            if (state := self._in_folder.get(each.file))
        ]
        return bool(changed) and not (any(changed) or self._has_changed_a_file)

    def _earlier_like(self, work: _Work) -> Iterator[_Work]:
        """A job may treat one kind of file otherwise than another, so only this kind counts."""
        for each in self._works:
            is_earlier = each.has_succeeded and each.ended <= work.started
            if is_earlier and each.step == work.step and _ending(each.file) == _ending(work.file):
                yield each

    def _gave_a_result(self, work: _Work) -> bool:
        is_on_record = Say.FILE_FROM_OWN_RUN(name=name_in(work.file)) in self._why_skipped
        return is_on_record or work in self._with_a_result_in_folder

    @cached_property
    def _with_a_result_in_folder(self) -> set[_Work]:
        """A result may not be on record yet. A file that was given a run is none."""
        given_a_run = {work.file for work in self._works}
        return {
            work
            for path, state in self._in_folder.items()
            if self._going_at(state.modified) and printable(path) not in given_a_run
            for work in self._named_after(printable(path))
            if work.was_going_at(state.modified)
        }

    def _named_after(self, file: str) -> Iterator[_Work]:
        stem = _stem(file)
        words = list(_WORD.finditer(stem))
        starts = {0, *(word.start() for word in words)}
        ends = {len(stem), *(word.end() for word in words)}
        for start, end in ((start, end) for start in starts for end in ends if start < end):
            works = self._by_stem.get(stem[start:end])
            if works and not _NUMBERING.fullmatch(stem[:start] + stem[end:]):
                yield from (work for work in works if work.file != file)

    def _going_at(self, time: int) -> _Work | None:
        begun = bisect(self._works, _latest_meant_by(time), key=attrgetter("started"))
        work = self._last_to_end[begun - 1] if begun else None
        return work if work and work.was_going_at(time) else None


def rest_after(runs: Iterable[Run]) -> float:
    """Seconds in which a writer that has met each of such runs would be sure to show itself."""
    took = sum((r.ended - r.started).total_seconds() for r in runs if r.started and r.ended)
    return max(took * _REST_PER_SECOND_RUNNING, _SHORTEST_REST)


def form_of(name: str, source: str) -> str:
    """How a result is named after its source, as in "*.ocr.pdf"."""
    return name.replace(_stem(source), "*", 1)


def _later_to_end(one: _Work, other: _Work) -> _Work:
    return one if one.ended > other.ended else other


def _latest_meant_by(time: int) -> int:
    return time + (_SLACK if time % _SECOND else _SLACK_FOR_WHOLE_SECONDS)


def _nanoseconds(moment: datetime) -> int:
    return to_stamp(moment) * 1000


def _stem(file: str) -> str:
    name = name_in(file)
    return name.rpartition(".")[0] or name


def _ending(file: str) -> str:
    return name_in(file).removeprefix(_stem(file)).lower()
