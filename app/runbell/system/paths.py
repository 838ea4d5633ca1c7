"""Paths as people type them."""

import os
from pathlib import Path

from runbell.model.errors import InputError


def absolute(typed: str | os.PathLike[str]) -> Path:
    """Expand "~", and take a relative path from the current folder."""
    if "\0" in os.fspath(typed):
        raise InputError("A path cannot hold a NUL character. Take it out.")
    try:
        return Path(typed).expanduser().absolute()
    except RuntimeError:
        raise InputError(f'"{typed}" starts with the home of a user who is not known.') from None
    except OSError:
        raise InputError("The current folder no longer exists. Change to another.") from None
