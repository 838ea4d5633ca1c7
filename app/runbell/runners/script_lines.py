"""Which line of a task's script a failed run blames, in its reason or in its output."""

import re
from typing import NamedTuple

from runbell.model.actions import Action, Shell
from runbell.model.run import FAILURE_STATES, Run
from runbell.model.shells.scripts import NAME_IN_OUTPUT, has_several_lines
from runbell.runners.native import programs

_IN_A_REASON = re.compile(
    r"(?:It exited with code \d+\. |It went on after a failure\. )?"
    r"(?:Line|Part \d+ of the pipeline on line) (\d{1,7}) (?:failed|gave code)"
)
# As shells, Python, Perl and others name a line of the script.
_IN_ITS_FILE = re.compile(re.escape(NAME_IN_OUTPUT) + r'(?:(?::|",)? line |: ?)(\d{1,7})\b')
_FROM_A_SHELL = re.compile(r"(\S+?)(?:: -c)?(?:: line |: ?)(\d{1,7}): (.+)")
_OF_SYNTAX = re.compile(r"(?i)syntax error|parse error|unexpected EOF|unmatched")
_WORD = re.compile(r"[\w./+-]+")
_LONGEST_MESSAGE = 1000


class Mention(NamedTuple):
    line: int
    """Of the script."""
    start: int
    end: int
    """Where the message names it."""


class ScriptLines:
    """For the runs of one script. Making it may start a shell, to check the syntax."""

    def __init__(self, action: Shell) -> None:
        self.lines = action.line.rstrip().split("\n")
        self._shell = action.argv[0]
        self._mistake = programs.syntax_error(action)

    def mention_in(self, message: str) -> Mention | None:
        """`message` is one line of output."""
        message = message[:_LONGEST_MESSAGE]
        if found := _IN_ITS_FILE.search(message):
            line = int(found[1])
            # A shell finds that something is never closed on the line after the last.
            if self._mistake and line > len(self.lines):
                line = self._mistake.line
            return Mention(line, *found.span()) if self._has(line) else None
        if not (found := _FROM_A_SHELL.match(message)) or found[1] != self._shell:
            return None
        # Any shell that the script starts, as make does, has this name too. So the message must
        # also fit the line.
        line, words = int(found[2]), found[3]
        if self._mistake and _OF_SYNTAX.match(words):
            return Mention(self._mistake.line, 0, found.end(2))
        subjects = {word for part in words.split(": ") for word in _WORD.findall(part)[-1:]}
        if self._has(line) and subjects.intersection(_WORD.findall(self.lines[line - 1])):
            return Mention(line, 0, found.end(2))
        return None

    def blamed_by(self, run: Run, output: str) -> int | None:
        """The end of its output is enough."""
        if run.state not in FAILURE_STATES:
            return None
        if (found := _IN_A_REASON.match(run.reason or "")) and self._has(int(found[1])):
            return int(found[1])
        mentions = map(self.mention_in, reversed(output.splitlines()))
        return next((mention.line for mention in mentions if mention), None)

    def _has(self, line: int) -> bool:
        return 1 <= line <= len(self.lines)


def lines_of(action: Action) -> ScriptLines | None:
    """None unless it is a script of several lines."""
    if isinstance(action, Shell) and has_several_lines(action.line):
        return ScriptLines(action)
    return None
