"""Settings, from `settings.toml`, then `RUNBELL_…` variables, then a program's own arguments."""

import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec

from runbell.model.durations import parse_duration
from runbell.model.errors import InputError, RunbellError, suggestion
from runbell.model.pings import check_address
from runbell.model.wording import listed
from runbell.system.files import decode, write_whole

MEGABYTE = 1_000_000

_Threads = Annotated[int, msgspec.Meta(ge=1, le=1000, description="a number from 1 to 1000")]
_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9, description="a whole number from 1")]
_Size = Annotated[float, msgspec.Meta(ge=0.001, le=10**9, description="a number from 0.001")]
_Switch = Annotated[bool, msgspec.Meta(description="true or false")]
_Text = Annotated[str, msgspec.Meta(description="text in quotes")]
_Delay = Annotated[timedelta, msgspec.Meta(description='a duration such as "15s"')]


class Settings(msgspec.Struct, frozen=True):
    workers: _Threads = 32
    catch_up_delay: _Delay = timedelta(seconds=15)
    history_limit: _Count = 1000
    run_output_mb: _Size = 2
    total_output_mb: _Size = 1000
    kept_rows_days: _Count = 30
    kept_rows_mb: _Size = 500
    notifications: _Switch = True
    store: _Text = ""
    """The URL of a Redis store. By default the schedule is in the home."""
    host: _Text = ""
    """What a shared schedule calls this machine. By default, its own name."""
    heartbeat: _Delay = timedelta(seconds=5)
    ping: _Text = ""
    """The address to which a scheduler reports that it is well."""
    ping_every: _Delay = timedelta(minutes=1)


def load_settings(file: Path | None, arguments: Mapping[str, object]) -> Settings:
    given = [(name, value, f"in {file}") for name, value in _read(file).items()]
    for name in Settings.__struct_fields__:
        variable = variable_for(name)
        if os.environ.get(variable):
            given.append((name, os.environ[variable], f"in the variable {variable}"))
    _refuse_misspelt_variables()
    given += [(name, value, "given to Scheduler") for name, value in arguments.items()]
    return Settings(**{name: _convert(name, value, place) for name, value, place in given})


def variable_for(setting: str) -> str:
    return f"RUNBELL_{setting.upper()}"


def overriding_variable(setting: str) -> str | None:
    """The name of its variable, if that is set here and so counts in place of the file."""
    variable = variable_for(setting)
    return variable if os.environ.get(variable) else None


def _refuse_misspelt_variables() -> None:
    """Jobs get RUNBELL_ variables too, so only one that is very like a setting's is a mistake."""
    known = [variable_for(name) for name in Settings.__struct_fields__]
    for variable in os.environ:
        if variable.startswith("RUNBELL_") and variable not in known:
            from difflib import get_close_matches

            for meant in get_close_matches(variable, known, n=1, cutoff=0.9):
                raise InputError(
                    f'The variable {variable} is not a setting. Did you mean "{meant}"?'
                )


def _read(file: Path | None) -> dict[str, Any]:
    if file is None or not file.exists():
        return {}
    from runbell.system.toml_text import parse_toml

    try:
        return parse_toml(decode(file.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(
            f'{file} cannot be read: {error}. Write each setting as catch_up_delay = "15s".'
        ) from None


def _convert(name: str, value: object, place: str) -> Any:
    kinds = Settings.__annotations__
    if name not in kinds:
        hint = suggestion(name, kinds) or f" The settings are {listed(kinds)}."
        raise InputError(f'"{name}" {place} is not a setting.{hint}')
    if name == "ping":
        return _checked_ping(value, place)
    try:
        if kinds[name] is not _Delay:
            return msgspec.convert(value, kinds[name], strict=False)
        if isinstance(value, timedelta) and value >= timedelta():
            return value
        # Zero is the one number that means the same in every unit.
        return timedelta() if value in (0, "0") else parse_duration(str(value))
    except (msgspec.ValidationError, InputError):
        wanted = kinds[name].__metadata__[0].description
        raise InputError(f'"{name}" {place} is {value!r}, but it must be {wanted}.') from None


def _checked_ping(value: object, place: str) -> str:
    address = "" if value is None else str(value).strip()
    try:
        if address:
            check_address(address)
    except InputError as error:
        raise InputError(f'"ping" {place} cannot be used. {error}') from None
    return address


def change_settings(file: Path, changes: Mapping[str, object]) -> None:
    """Write all of the changes, or raise and write none."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    load_settings(None, changes)
    try:
        document = tomlkit.parse(decode(file.read_bytes()) if file.exists() else "")
        document.update(changes)
        write_whole(file, tomlkit.dumps(document).encode())
    except TOMLKitError as error:
        raise InputError(f"{file} cannot be read: {error}. Mend it by hand first.") from None
    except OSError as error:
        raise RunbellError(f"{file} cannot be written: {error.strerror}.") from None
