"""What a run ran with, and how that differs from the task's last success. No value is in it."""

import sys
from datetime import datetime

from msgspec import Struct
from msgspec.structs import force_setattr

from runbell.model.message import Text


class ProgramFile(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """A program, a script or a module, as a run found it."""

    name: str
    """As the task spells it."""
    path: str | None = None
    """None if it was not found."""
    target: str | None = None
    """Where symbolic links lead, if that is not `path`."""
    fingerprint: str | None = None
    """A keyed digest of its contents or, for a large file, of its size and time."""
    modified: datetime | None = None
    mode: int = 0
    """Its permissions."""
    changed: datetime | None = None
    """When it was last written, put in its place or given other permissions."""


class Setup(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """All that was seen for one run. A task keeps only that of its last success."""

    at: datetime
    """By the clock that files go by."""
    key: str
    """Tells one key from another. Digests by different keys cannot be compared."""
    digest: str
    """Of all its variables and secrets together."""
    variables: str = ""
    """A line of `NAME=digest` for each. One text is far quicker to read than a mapping."""
    secrets: str = ""
    program: ProgramFile | None = None
    other_programs: tuple[ProgramFile, ...] = ()
    """Looked at only after a failure."""
    version: int | None = None
    host: str | None = None

    def __post_init__(self) -> None:
        # Thousands of tasks have the same, which is larger than all the rest of a record.
        force_setattr(self, "variables", sys.intern(self.variables))

    @property
    def brief(self) -> "RanWith":
        if self.program is None:
            return RanWith(self.digest)
        return RanWith(self.digest, self.program.path, self.program.fingerprint)


class RanWith(Struct, frozen=True, omit_defaults=True, array_like=True, gc=False):
    """What each run keeps of its `Setup`, beside its own version and host."""

    variables: str
    program: str | None = None
    fingerprint: str | None = None


class SinceSuccess(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """What differed between a failed run and the last success before it, or that nothing did."""

    text: Text
    comes_first: bool = False
    """Whether it tells more than the run's reason does."""
