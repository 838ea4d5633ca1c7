"""Change `settings.toml`, keeping the user's comments and order."""

from collections.abc import Mapping
from pathlib import Path

from runbell.model.errors import InputError, RunbellError
from runbell.system.files import write_whole
from runbell.system.settings import load_settings
from runbell.system.text import decode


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
