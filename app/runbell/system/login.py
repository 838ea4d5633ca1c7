"""What the user's own shell would give a command."""

import os
import subprocess
from functools import cache

_MARK = "__runbell_path__"


@cache
def login_path() -> str:
    """The login shell's PATH. A program started from a desktop menu often has a shorter one."""
    try:
        # Start-up files may print, so the value is fenced.
        printed = subprocess.run(
            [os.environ.get("SHELL", "/bin/sh"), "-l", "-c", f"echo {_MARK}; printenv PATH"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return os.environ.get("PATH", os.defpath)
    return os.fsdecode(printed).rpartition(f"{_MARK}\n")[2].partition("\n")[0]
