"""How this program is started again, and what the processes that it starts inherit."""

import os
import sys
from pathlib import Path
from types import ModuleType

IS_BUNDLED: bool = getattr(sys, "frozen", False)
SUPERVISED = "_RUNBELL_SUPERVISED"
"""Set for a window that a supervisor has started. Its value stays the same through a restart."""
PING_VARIABLE = "RUNBELL_PING"
"""The scheduler's own address is a secret, and jobs print their variables."""


def window_command() -> list[str]:
    """Opens the window of this copy of Runbell, and on Windows no console with it."""
    program = Path(sys.executable)
    if sys.platform == "win32":
        twin = program.with_name("runbellw.exe" if IS_BUNDLED else "pythonw.exe")
        program = twin if twin.exists() else program
    elif not IS_BUNDLED and (script := program.with_name("runbell")).exists():
        return [str(script)]
    return [str(program)] if IS_BUNDLED else [str(program), "-P", "-m", "runbell"]


def helper_command(module: str) -> list[str]:
    """Runs one of Runbell's modules, given `helper_environment`. The bundle knows -m too."""
    return [sys.executable, *([] if IS_BUNDLED else ["-P"]), "-m", module]


def script_command(module: ModuleType) -> list[str]:
    """Runs a module that needs only the standard library, without first loading all of Runbell."""
    if IS_BUNDLED:
        return helper_command(module.__name__)
    return [sys.executable, "-P", "-S", str(module.__file__)]


def helper_environment() -> dict[str, str]:
    """With it a helper finds this copy of Runbell, even one that is not installed."""
    environment = child_environment()
    if not IS_BUNDLED:
        folders = [str(Path(__file__).parents[2]), environment.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    return environment


def child_environment() -> dict[str, str]:
    """The user's variables, for a job. The bundle has taken its own out at its start."""
    environment = dict(os.environ)
    environment.pop(PING_VARIABLE, None)
    # Importing PySide6 leaves its default here.
    if environment.get("PYSIDE6_OPTION_PYTHON_ENUM") == "True":
        del environment["PYSIDE6_OPTION_PYTHON_ENUM"]
    # On Windows it also puts its folder first, where a job would find our Qt in place of its own.
    if sys.platform == "win32" and (qt := sys.modules.get("PySide6")):
        ours = Path(qt.__path__[0]).resolve()
        folders = environment.get("PATH", "").split(os.pathsep)
        environment["PATH"] = os.pathsep.join(each for each in folders if Path(each) != ours)
    return environment
