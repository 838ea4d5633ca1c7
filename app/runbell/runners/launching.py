"""What the launchers of all systems share. Each has the same methods, as does its `Tree`."""

import os
import random
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, NamedTuple

from runbell.model.actions import Command, Shell
from runbell.model.values import FILE_VARIABLE, VARIABLE_PREFIX
from runbell.system import forks
from runbell.system.program import child_environment


class Launch(NamedTuple):
    action: Command | Shell
    variables: Mapping[str, str]
    """Those to set on top of the user's own."""
    stdin: IO[bytes] | int
    values_file: str = ""
    """To be removed even if Runbell dies, since what is in it is not masked."""
    ok_exit: Sequence[int] = ()


class _Inherited:
    """Reading `os.environ` takes longer than a quick job, so it is done only after a change."""

    def __init__(self) -> None:
        self._known: tuple[object, Mapping[str, str]] = None, {}

    def variables(self) -> Mapping[str, str]:
        """The user's own, as one and the same object for as long as none of them changes.

        If a job has started this Runbell, that job's values are not among them.
        """
        # Only the dictionary behind it can be compared without decoding each variable.
        encoded = getattr(os.environ, "_data", os.environ)
        before, variables = self._known
        if encoded != before:
            before, stale = encoded.copy(), (FILE_VARIABLE, VARIABLE_PREFIX)
            variables = {k: v for k, v in child_environment().items() if not k.startswith(stale)}
            # Another thread may have changed one meanwhile.
            if encoded == before:
                self._known = before, variables
        return variables


inherited_variables = _Inherited().variables


# Not the module's own, which a program may seed. Nor `secrets`, which makes a system call.
_names = random.Random()
forks.in_child(_names.seed)


def unique_name() -> str:
    return _names.randbytes(8).hex()


def let_go(
    process: "subprocess.Popen[bytes]", afterwards: Callable[[], None] | None = None
) -> None:
    def reap() -> None:
        process.wait()
        if afterwards:
            afterwards()

    threading.Thread(target=reap, name="runbell-reaper", daemon=True).start()
