"""The machine's user accounts."""

import getpass
import shutil
import sys
from functools import cache, lru_cache


@cache
def current_user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


@lru_cache(maxsize=256)
def is_account(word: str) -> bool:
    """Whether the word names a user and, unlike "sync" or "mail", no program."""
    if sys.platform == "win32":
        return False
    import pwd

    try:
        pwd.getpwnam(word)
    except (KeyError, ValueError):
        return False
    return shutil.which(word) is None
