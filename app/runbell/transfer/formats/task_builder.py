"""Turn a file that describes one job into a task, and account for what is lost on the way."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from runbell.model.actions import Command, Shell
from runbell.model.conditions import Condition
from runbell.model.errors import InputError
from runbell.model.secrets import without_passwords
from runbell.model.task import MOST_TRIGGERS, Task
from runbell.model.triggers import Frame, OnRequest, Trigger
from runbell.model.wording import listed_briefly, shortened
from runbell.planning.draft import Circumstances
from runbell.runners.variables import typed_passwords
from runbell.service import computer, waking
from runbell.system import probes
from runbell.transfer.formats.entries import Contents, Entry, Problem, digest_of
from runbell.transfer.formats.owners import why_not_yours

_MOST_NAMED = 20


class Place(NamedTuple):
    file: str
    line: int
    """0 stands for the file as a whole."""


class RefusalError(Exception):
    """The job cannot be imported, because of what stands at `place`."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def located_at(place: Place) -> Iterator[None]:
    """Give a place to the InputError that is raised within."""
    try:
        yield
    except InputError as error:
        raise RefusalError(place, str(error)) from None


class TaskBuilder:
    """Collects a job's triggers and remarks. Used with `with`, it records a refusal."""

    def __init__(self, file: str, at: Circumstances) -> None:
        self.contents = Contents(file)
        self.frame = Frame(at.zone, at.now)
        self._due: list[Trigger] = []
        self._spent: list[tuple[Place, Trigger]] = []
        self._count = 0
        self._stays_paused: str | None = None

    def __enter__(self) -> "TaskBuilder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, RefusalError):
            self.contents.problems[:] = [Problem(*error.place, str(error), fatal=True)]
        return isinstance(error, RefusalError)

    def remark(self, place: Place, message: str) -> None:
        self.contents.problems.append(Problem(*place, message, fatal=False))

    def leave_out(self, place: Place, names: Sequence[str], consequence: str) -> None:
        """Say that the settings do not carry over. Their values are not shown: some are secret."""
        shown = [shortened(name, 60) for name in dict.fromkeys(names)]
        verb = "does" if len(shown) == 1 else "do"
        named = listed_briefly(shown, _MOST_NAMED)
        self.remark(place, f"{named} {verb} not carry over: {consequence}.")

    def can_judge(self, place: Place, name: str, condition: Condition) -> bool:
        """If this machine cannot, the setting `name` is reported as left out."""
        if why := probes.why_not_judged(condition):
            self.leave_out(place, [name], f"it does not wait {condition.describe()}, since {why}")
        return why is None

    def note_disabled(self, place: Place, scheduler: str) -> None:
        self.contents.disabled = True
        self.remark(
            place, f"It is disabled in {scheduler}, so it stays paused until you resume it."
        )

    def note_user(self, scheduler: str, user: str | None) -> None:
        self._stays_paused = self._stays_paused or why_not_yours(scheduler, user)

    def add(self, place: Place, *triggers: Trigger) -> None:
        """Add what one of the file's triggers has become, unless it will never be due again."""
        self._count += len(triggers)
        if self._count > MOST_TRIGGERS:
            raise RefusalError(place, "The job needs more than the limit of 1,000 triggers.")
        with located_at(place):
            for trigger in triggers:
                trigger.check()
        due = [trigger for trigger in triggers if self._will_be_due(trigger)]
        self._due += due
        if not due:
            self._spent.append((place, triggers[-1]))

    @property
    def triggers(self) -> list[Trigger]:
        """If all are spent they are kept, so that the import refuses the task as never due."""
        spent = [trigger for _, trigger in self._spent]
        return list(dict.fromkeys(self._due)) or spent or [OnRequest()]

    def finish(self, line: int, task: Task, kind: str, definition: object) -> None:
        """`definition` is what the file says, in a form that is the same however it was saved."""
        place = Place(self.contents.file, line)
        digest = digest_of(_without_passwords(definition, task))
        with located_at(place):
            task = replace(task, import_key=f"{kind}:{digest}").checked()
        if self._due:
            for spent, trigger in self._spent:
                said = trigger.describe(self.frame.zone)
                self.remark(spent, f'"{said}" is left out, because it will never be due.')
        elif not self._spent:
            self.remark(place, "No trigger carries over, so it runs only when you run it.")
        for warning in (*waking.warnings(task, host=""), *computer.warnings(task, host="")):
            self.remark(place, warning)
        first_key = f"{kind}:{digest_of(definition)}"
        self.contents.entries.append(Entry(line, task, self._stays_paused, first_key))

    def _will_be_due(self, trigger: Trigger) -> bool:
        try:
            trigger.check()
            trigger.check_new(self.frame.added, self.frame.zone)
        except InputError:
            return False
        return True


def as_name(label: str) -> str:
    """A label of another scheduler as a task's name, or nothing if there is no text in it."""
    return shortened("".join(c if c.isprintable() else " " for c in label[:1000]), 100)


def _without_passwords(definition: object, task: Task) -> object:
    text = ascii(definition)
    variables = task.action.env if isinstance(task.action, Command | Shell) else {}
    passwords = {each for found in typed_passwords(variables).values() for each in found}
    for password in sorted(passwords, key=lambda each: (-len(each), each)):
        text = text.replace(ascii(password)[1:-1], "")
    text = without_passwords(text)
    return definition if text == ascii(definition) else text
