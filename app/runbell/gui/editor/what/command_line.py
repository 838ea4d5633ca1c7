"""Turn a typed line into the action that does what the same line would do in a terminal."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QCoreApplication

from runbell.model.actions import Command, Shell
from runbell.model.errors import InputError

DEFAULT_SHELL = Shell("").shell

# What means nothing to a shell: quoted text with no expansion in it, and escaped characters.
_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*"|\\[^\n]""")
_SPECIAL = re.compile(r"""[|&;<>()$`*?\[~#"\r\n]""")
_ONLY_IN_A_SHELL = re.compile(
    r"\w+=|(?:[.:!]|alias|cd|command|eval|exec|exit|export|set|source|trap|type|ulimit|umask)"
    r"(?:\s|$)"
)


def needs_shell(line: str) -> bool:
    line = line.strip()
    return bool(_ONLY_IN_A_SHELL.match(line) or _SPECIAL.search(_LITERAL.sub("", line)))


def action_for(line: str, shell: str | None, **process: Any) -> Command | Shell:
    """With no `shell` named, one is used only if the line needs it."""
    if shell is not None or needs_shell(line):
        return Shell(line, DEFAULT_SHELL if shell is None else shell, **process)
    try:
        return Command(shlex.split(line), **process)
    except ValueError:
        raise InputError(
            QCoreApplication.translate(
                "CommandLine", "The command has a quote that is never closed, or ends in a \\."
            )
        ) from None


def typed_form(action: Command | Shell) -> tuple[str, str | None]:
    """The line and shell from which `action_for` makes this action."""
    if isinstance(action, Command):
        return _line_for(action.argv), None
    automatic = action.shell == DEFAULT_SHELL and needs_shell(action.line)
    return action.line, None if automatic else action.shell


def _line_for(argv: Sequence[str]) -> str:
    line = shlex.join(argv)
    # Quotes keep a program called "exit" or "a=b" from being taken for the shell's own.
    return " ".join([f"'{argv[0]}'", *map(shlex.quote, argv[1:])]) if needs_shell(line) else line
