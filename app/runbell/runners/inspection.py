"""Note what a job runs with: its program, its variables and its secrets.

While nothing changes, that takes one `stat` for a command, and a digest only for a job that uses
secrets. More is looked at when there is news, and after a failure.
"""

import logging
import os
import re
import shutil
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runbell.model.actions import Action, Call, Command, Http, Remind, Shell, Sql
from runbell.model.files import printable
from runbell.model.ran_with import ProgramFile, Setup
from runbell.model.secrets import ANY_REFERENCE
from runbell.runners.call_imports import source_of
from runbell.runners.launching import inherited_variables
from runbell.runners.named_files import Named, named_by
from runbell.secrets.vault import Vault

logger = logging.getLogger(__name__)

_LARGEST_READ = 4 << 20
_MOST_REMEMBERED = 20_000
_MOST_ENVIRONMENTS = 256
# They differ between logins and boots, or between a terminal, a desktop and a service.
_OF_A_SESSION = re.compile(
    r"""(?ix) _.* | (?:OLD)?PWD | SHLVL | SHELL | MAIL | LINES | COLUMNS | PS[0-4] | PROMPT.*
    | HIST(?:FILE|SIZE|FILESIZE|CONTROL|TIMEFORMAT) | LESS.* | (?:MAN)?PAGER | EDITOR | VISUAL
    | LS_?COLORS | (?:CLI)?COLOR.* | TERM(?:_.*|INFO.*|CAP|INAL_.*|INATOR_.*)? | TMUX.* | STY | ZSH
    | WINDOW(?:ID|PATH)? | DISPLAY | (?:X|ICE)AUTHORITY | XMODIFIERS | TMPDIR | SHELL_SESSION.*
    | SESSION(?:NAME|_MANAGER) | (?:GDM|SECURITY)SESSION(?:ID)? | CLIENTNAME | LOGONSERVER
    | XDG_(?!(?:CONFIG|DATA|CACHE|STATE)_HOME).* | SSH_(?:AUTH_SOCK|AGENT_.*|CLIENT|CONNECTION|TTY)
    | (?:RUNBELL|DBUS|DESKTOP|WAYLAND|GNOME|GIO|GJS|GTK2?|GDK|GDM|KDE|QT|XCURSOR|IM_CONFIG|XPC|VTE
      |KONSOLE|KITTY|ITERM|ALACRITTY|WEZTERM|GHOSTTY|ZELLIJ|WT|VSCODE|STARSHIP|ATUIN|MOTD|SUDO
      |SYSTEMD|LISTEN|WATCHDOG|MEMORY_PRESSURE|EFC|BASH_FUNC|PYSIDE6|LC_TERMINAL)_.*
    | INVOCATION_ID | JOURNAL_STREAM | MANAGERPID.* | NOTIFY_SOCKET | GPG_(?:TTY|AGENT_INFO)
    | (?:SWAY|I3)SOCK | WSL_INTEROP | KRB5CCNAME | LAUNCHINSTANCEID | COMMAND_MODE | LC_TERMINAL
    | HOSTNAME | .*SESSION_?ID | .*_PID"""
)
_READ_BY: dict[type, re.Pattern[str]] = {
    Http: re.compile(r"(?i).*_proxy|SSL_CERT_.*|.*_CA_BUNDLE"),
    Sql: re.compile(r"PG.*|MYSQL_.*"),
}


class Sight(Struct, frozen=True):
    """How things stood as a job began."""

    at: datetime
    variables: Mapping[str, str]
    digests: Setup
    """Of those variables, with no secrets."""
    named: tuple[Named, ...] = ()
    program: ProgramFile | None = None


class _Environment(Struct, frozen=True):
    """What all jobs share that are of one kind and have the same variables of their own."""

    inherited: Mapping[str, str]
    variables: Mapping[str, str]
    digests: Setup


class Inspector:
    """Safe from any thread, since each thing that it remembers is replaced whole."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._environments: dict[object, _Environment] = {}
        self._setups: dict[str, Setup] = {}
        self._named: dict[object, tuple[Named, ...]] = {}
        self._programs: dict[object, tuple[Named, str] | None] = {}
        self._files: dict[tuple[str, str], tuple[object, ProgramFile]] = {}
        self._modules: dict[tuple[str, str | None], ProgramFile | None] = {}

    def make_ready(self, action: Action) -> None:
        """The first digest reads the home's key, or makes it. Programs may yet change."""
        if not isinstance(action, Remind):
            self._environment_of(action)

    def before(self, action: Action) -> Sight | None:
        if isinstance(action, Remind):
            return None
        now, environment = datetime.now(UTC), self._environment_of(action)
        variables, digests = environment.variables, environment.digests
        named: tuple[Named, ...] = ()
        program = None
        try:
            if isinstance(action, Call):
                program = self._module(action)
            elif isinstance(action, (Command, Shell)):
                named = self._named_by(action, variables, digests)
                program = self._program(named, variables)
        except Exception:
            # A job must never fail for the sake of what is noted about it.
            logger.exception("The program of a job could not be looked at.")
        return Sight(now, variables, digests, named, program)

    def after(
        self, sight: Sight | None, secrets: Mapping[str, str], *, succeeded: bool
    ) -> Setup | None:
        """`secrets` are those that the job has used."""
        if sight is None:
            return None
        digests = self._digests(sight.variables, secrets) if secrets else sight.digests
        setup = replace(digests, at=sight.at, program=sight.program)
        if succeeded:
            return setup
        self._forget_if_not_imported(sight.program)
        return self._with_all_programs(setup, sight)

    def _environment_of(self, action: Action) -> _Environment:
        """The task's own are taken as typed, since what is filled in differs from run to run."""
        inherited, kind = inherited_variables(), type(action)
        own = action.env if isinstance(action, (Command, Shell)) else {}
        known = self._environments.get(key := (kind, *own.items()))
        if known is None or known.inherited is not inherited:
            variables = {name: inherited[name] for name in _lasting(tuple(inherited), kind)}
            variables.update(own)
            known = _Environment(inherited, variables, self._digests(variables, {}))
            if len(self._environments) >= _MOST_ENVIRONMENTS:
                self._environments.clear()
            self._environments[key] = known
        return known

    def _digests(self, variables: Mapping[str, str], secrets: Mapping[str, str]) -> Setup:
        whole = self._digest(ascii((sorted(variables.items()), sorted(secrets.items()))).encode())
        if (known := self._setups.get(whole)) is None:
            key, lines = self._digest(b""), self._lines
            known = Setup(datetime.now(UTC), key, whole, lines(variables), lines(secrets))
            self._make_room()
            self._setups[whole] = known
        return known

    def _lines(self, values: Mapping[str, str]) -> str:
        return "\n".join(
            f"{printable(name)}={self._digest(ascii((name, value)).encode(), size=4)}"
            for name, value in sorted(values.items())
        )

    def _digest(self, data: bytes, size: int = 6) -> str:
        return blake2b(data, key=self._vault.digest_key[:64], digest_size=size).hexdigest()

    def _named_by(
        self, action: Command | Shell, variables: Mapping[str, str], digests: Setup
    ) -> tuple[Named, ...]:
        words = (action.line, action.shell) if isinstance(action, Shell) else tuple(action.argv)
        key = type(action), words, action.cwd, digests.digest
        if (named := self._named.get(key)) is None:
            self._make_room()
            named = self._named[key] = named_by(action, variables)
        return named

    def _program(
        self, names: tuple[Named, ...], variables: Mapping[str, str]
    ) -> ProgramFile | None:
        """The first of the named files that exists. It is searched for only once."""
        search = _search_of(names, variables)
        if search in self._programs:
            found = self._programs[search]
            if found is None or (file := self._file(found[0].name, found[1])).path:
                return found and file
        paths = ((named, _find(named, variables)) for named in names)
        self._make_room()
        found = self._programs[search] = next(((n, path) for n, path in paths if path), None)
        return found and self._file(found[0].name, found[1])

    def _with_all_programs(self, setup: Setup, sight: Sight) -> Setup:
        self._programs.pop(_search_of(sight.named, sight.variables), None)
        program, others = sight.program, []
        for named in sight.named:
            path = _find(named, sight.variables)
            file = self._file(named.name, path) if path else ProgramFile(printable(named.name))
            if not (program and program.name == file.name):
                others.append(file)
            elif program.path != file.path:
                # The file that was remembered is not the one that PATH leads to now.
                others.append(program)
                program = file
        return replace(setup, program=program, other_programs=tuple(others))

    def _module(self, action: Call) -> ProgramFile | None:
        """Python reads a module once, so a later edit is no part of this process's runs."""
        key = (str(action.function).partition(":")[0], action.folder)
        if key not in self._modules:
            path = _source_of(*key)
            self._modules[key] = self._file(Path(path).name, path) if path else None
        return self._modules.get(key)

    def _forget_if_not_imported(self, program: ProgramFile | None) -> None:
        for key, file in list(self._modules.items()):
            is_ours = file == program
            if is_ours and not any(f".{name}".endswith(f".{key[0]}") for name in list(sys.modules)):
                self._modules.pop(key, None)

    def _file(self, name: str, path: str) -> ProgramFile:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            signs = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            known = self._files.get((name, path))
            if known is None or known[0] != signs:
                known = self._files[name, path] = (signs, self._read(name, Path(path), status))
            return known[1]
        return ProgramFile(printable(name))

    def _read(self, name: str, path: Path, status: os.stat_result) -> ProgramFile:
        contents = f"{status.st_size} {status.st_mtime_ns}".encode()
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ:
            with suppress(OSError):
                contents = path.read_bytes()
        target = path.resolve()
        return ProgramFile(
            printable(name),
            printable(str(path)),
            printable(str(target)) if target != path else None,
            self._digest(contents),
            _instant(status.st_mtime),
            stat.S_IMODE(status.st_mode),
            _instant(max(status.st_ctime, path.lstat().st_ctime)),
        )

    def _make_room(self) -> None:
        for memory in (self._setups, self._named, self._programs, self._files):
            if len(memory) > _MOST_REMEMBERED:
                memory.clear()


@lru_cache(maxsize=16)
def _lasting(names: tuple[str, ...], kind: type) -> list[str]:
    read = _READ_BY.get(kind)
    return [n for n in names if (read.fullmatch(n) if read else not _OF_A_SESSION.fullmatch(n))]


def _search_of(names: tuple[Named, ...], variables: Mapping[str, str]) -> object:
    return names, variables.get("PATH")


def _find(named: Named, variables: Mapping[str, str]) -> str | None:
    with suppress(OSError, ValueError):
        folder = Path(named.folder).absolute()
        if not named.is_on_path:
            return str(folder / named.name) if (folder / named.name).is_file() else None
        if not ANY_REFERENCE.search(variables.get("PATH", "")):
            entries = (os.path.join(folder, e) for e in os.get_exec_path(variables))  # noqa: PTH118
            found = shutil.which(named.name, path=os.pathsep.join(entries))
            return found and str(Path(found))
    return None


def _source_of(module: str, folder: str | None) -> str | None:
    if not folder and module in sys.modules:
        return getattr(sys.modules[module], "__file__", None)
    return source_of(module, folder)


def _instant(seconds: float) -> datetime | None:
    with suppress(OverflowError, OSError, ValueError):
        return datetime.fromtimestamp(seconds, UTC)
    return None
