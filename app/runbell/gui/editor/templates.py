"""The database change that the editor can start from. It names no row as it stands."""

import re
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication

from runbell.model.actions import Sql
from runbell.model.task import Task
from runbell.model.triggers import At
from runbell.system.clock import Clock

if TYPE_CHECKING:
    from runbell.runners.sql.names import Table


def database_change(clock: Clock) -> Task:
    tomorrow = clock.today() + timedelta(days=1)
    return Task(
        QCoreApplication.translate("Templates", "Publish an ad"),
        At(datetime.combine(tomorrow, time(9), clock.zone())),
        Sql("", "UPDATE ads SET is_del = 0 WHERE ads_id = :id", {"id": ""}),
    )


def change_to(table: "Table") -> tuple[str, dict[str, str | int | float | bool | None]]:
    """The same for one of the user's own tables. With its parameters empty, it names no row."""
    column, *_ = table.others
    marks = {name: name.plain for name in (column, *table.key)}
    if not all(mark.isascii() and mark.isidentifier() for mark in marks.values()):
        marks = {name: f"key{place}" if place else "value" for place, name in enumerate(marks)}
    setting, *conditions = (f"{name.in_sql} = :{mark}" for name, mark in marks.items())
    text = f"UPDATE {table.name.in_sql} SET {setting} WHERE {' AND '.join(conditions)}"
    return text, dict.fromkeys(marks.values(), "")


def is_about(text: str, table: "Table") -> bool:
    """Whether a template's statement, whose keywords are in capitals, fits the table as it is."""
    names = set(re.findall(r"(?<![:\w])[a-z]\w*", text))
    return table.name.plain in names and names <= {n.plain for n in (table.name, *table.columns)}
