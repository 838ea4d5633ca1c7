"""The files that ship with the program."""

from pathlib import Path

from PySide6.QtGui import QIcon

_PACKAGE = Path(__file__).resolve().parents[1]


def resource(name: str) -> Path:
    """A wheel has them inside the package; a checkout has them beside `app/`."""
    packaged = _PACKAGE / "resources" / name
    return packaged if packaged.exists() else _PACKAGE.parents[1] / "resources" / name


def program_icon(name: str = "runbell") -> QIcon:
    return QIcon(str(resource(f"icons/{name}.svg")))
