"""What a command line asks of values. They reach it as variables, and are never a part of it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from runbell.model.actions import Command, Shell
from runbell.model.errors import InputError
from runbell.model.references import RUN_REFERENCE, key_of, keys_in
from runbell.model.run import Run
from runbell.model.secrets import NAMING_REFERENCE
from runbell.model.values import VARIABLE_PREFIX, MissingValueError, Received, variable_name
from runbell.runners.inspection import Sight

_LARGEST_SCRIPT = 1 << 20
_USE = re.compile(
    rf"""\$(?P<brace>\{{[#!]?)?(?i:env:)?(?P<name>{VARIABLE_PREFIX}\w+)
        (?(brace)(?P<operator>:?[-=+]|[*@])?)
    | (?P<sign>[%!])(?P<in_cmd>{VARIABLE_PREFIX}\w+)(?::[^%!\n]*)?(?P=sign)
    | (?<![^\s;&|(])(?P<assigned>{VARIABLE_PREFIX}\w+)=""",
    re.VERBOSE,
)
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_READS_OTHER_CODE = re.compile(r"(?:\A|[\n;&|('\"])[ \t]*(?:\.|source|eval)[ \t]")
_ASKS_IF_EMPTY = re.compile(r'(?:\[|\btest) +(?:! +)?-[nz] +"?\Z')
_STOPS_IF_UNSET = re.compile(r"(?m)(?:^[ \t]*set|\A#!.*) (?:-[a-z]* )?(?:-[a-z]*u|-o nounset)")
_SETTERS = "for|select|read|getopts|local|declare|export|const|let|var|-v"


def check_needs(action: Command | Shell, values: Received) -> None:
    """Raise MissingValueError if the line reads a value's variable that would not be set."""
    if VARIABLE_PREFIX in (line := "\n".join(action.argv)):
        _check_uses(line, set(action.env), values)


def check_scripts(action: Command | Shell, sight: Sight, run: Run) -> None:
    """Likewise for scripts in files. Outside a pipeline, only the first, and once per version."""
    program, texts = sight.program, {}
    if program and program.path:
        texts[program.name] = _text_of_version(program.path, program.fingerprint)
    for named in sight.named if run.parent or run.received else ():
        if not named.is_on_path and named.name not in texts:
            texts[named.name] = _text_to_check(Path(named.folder, named.name))
    for name, text in texts.items():
        if not text:
            continue
        assigned = (use["assigned"] for use in _USE.finditer(" ".join(action.argv)))
        try:
            _check_uses(text, {*action.env, *filter(None, assigned)}, Received(run.received))
        except MissingValueError as error:
            raise MissingValueError(f"{error} It is used in {name}.") from None


@lru_cache(maxsize=4096)
def _text_of_version(path: str, _fingerprint: str | None) -> str:
    return _text_to_check(Path(path))


def _text_to_check(path: Path) -> str:
    """Empty if it is no script, uses no value, or has `set -u`, which knows which lines run."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
            data = path.read_bytes()
            if b"\0" not in data and VARIABLE_PREFIX.encode() in data:
                text = data.decode(errors="replace")
                return "" if _STOPS_IF_UNSET.search(text) else text
    return ""


def _check_uses(line: str, has_its_own: set[str], values: Received) -> None:
    line = _COMMENT_LINE.sub("", line)
    guarded_until = dict[str, int]()
    for use in _USE.finditer(line):
        name, operator = use["name"] or use["in_cmd"], use["operator"] or ""
        if use["assigned"]:
            # It has no text of its own yet in A=$A/old.
            if not re.match(rf"\S*\$\{{?{use['assigned']}\b", line[use.end() : use.end() + 500]):
                has_its_own.add(use["assigned"])
        elif operator not in ("*", "@"):
            if _ASKS_IF_EMPTY.search(line, max(use.start() - 12, 0), use.start()):
                has_its_own.add(name)
            is_guarded = name in has_its_own or use.start() < guarded_until.get(name, 0)
            values.check_variable(name, has_default=bool(operator) or is_guarded)
            if operator.endswith("="):
                has_its_own.add(name)
            elif operator.endswith("+"):
                guarded_until[name] = line.find("}", use.end())


def check_line(action: Command | Shell) -> None:
    """Raise InputError if it expects a value or a secret to be filled in where none is."""
    if RUN_REFERENCE.search(action.cwd or ""):
        raise InputError(
            "Values are not filled in in a task's folder. Have the command change to the folder, "
            'as in: cd "$RUNBELL_VALUE_DIR" && make.'
        ).at("cwd")
    line, field = "\n".join(action.argv), "line" if isinstance(action, Shell) else "argv"
    for reference in dict.fromkeys(RUN_REFERENCE.findall(line)):
        if not _is_the_shells_own(reference, line, action):
            raise InputError(_why_not_filled(reference, action)).at(field)
    if problem := pasted_by_cmd(action):
        raise InputError(problem).at(field)
    if found := NAMING_REFERENCE.search(line):
        raise InputError(
            f"{found[0]} is not filled in on a command line, where other users could read it. "
            f"Add --env 'KEY={found[0]}', and have the command use that variable."
        ).at(field)
    if action.input and (reference := _reference_in(action.input, action)):
        raise InputError(
            f"{reference} is not filled in in a command's input. "
            f"Add --env 'KEY={reference}', and have the command use that variable."
        ).at("input")


def _reference_in(text: str, action: Command | Shell) -> str | None:
    """The text may be a script, with variables of its own."""
    found = (each for each in RUN_REFERENCE.findall(text) if each != "${due}")
    meant = (each for each in found if not _is_the_shells_own(each, text, action))
    return next(iter(NAMING_REFERENCE.findall(text)), None) or next(meant, None)


def pasted_by_cmd(action: Command | Shell) -> str | None:
    """cmd.exe puts %NAME% into a line before it reads it, so an & in a value would be obeyed."""
    line = " ".join(action.argv)
    if "%" not in line or PureWindowsPath(action.argv[0]).stem.lower() != "cmd":
        return None
    filled = {name.upper() for name, typed in action.env.items() if any(keys_in(typed))}
    for name in re.findall(r"%(?=(\w+)(?::[^%]*)?%)", line):
        if name.upper().startswith(VARIABLE_PREFIX) or name.upper() in filled:
            return (
                f"cmd.exe would make %{name}% a part of the command line, and obey an & in it. "
                f'Write "!RUNBELL_VALUE_…!" in a shell line, or use PowerShell and $env:{name}.'
            )
    return None


def _is_the_shells_own(reference: str, line: str, action: Command | Shell) -> bool:
    """To a shell, ${due} is a variable, and ${value:n} is the end of one."""
    key = key_of(reference)
    if key is None and reference != "${due}":
        return False
    if key and key[0].isdecimal():
        return True
    name, rest = "value" if key else "due", RUN_REFERENCE.sub("\0", line)
    sets_it = rf"""(?x) (?<![\w$?&/.-]){name}(?:\ ?=(?![\ "']*\0)|:=)
        | (?<![\w-])(?:{_SETTERS})(?:[ \t]+[\w-]+){{0,20}}[ \t]+{name}\b(?!=)"""
    may_be_read = key is None and _READS_OTHER_CODE.search(rest)
    return name in action.env or bool(re.search(sets_it, rest) or may_be_read)


def _why_not_filled(reference: str, action: Command | Shell) -> str:
    where = "" if isinstance(action, Shell) else " in a shell line (--shell)"
    if key := key_of(reference):
        remedy = f'Write "${variable_name(key)}"{where} instead'
    else:
        remedy = f"Add --env 'DUE={reference}', and write \"$DUE\"{where} instead"
    return f"{reference} is not filled in on a command line, where text could be obeyed. {remedy}."
