"""Values in a SQL action: filled in for a run, and stood in for when it is only checked."""

import re
from datetime import datetime

from msgspec.structs import replace

from runbell.model.actions import Sql
from runbell.model.errors import InputError
from runbell.model.references import (
    RUN_REFERENCE,
    Filling,
    key_of,
    keys_in,
    needs_filling,
    with_stand_ins,
)
from runbell.model.secrets import NAMING_REFERENCE
from runbell.model.values import Received
from runbell.model.zones import local_zone

# Such as 'Pay by ${due}', which is data for some other program to fill in.
_SENTENCE_OR_QUOTED = re.compile(r"(?P<sentence>'[^'\s]*\s[^']*')|'[^']*'")


def to_fill(action: Sql) -> dict[str, str]:
    """The parameters that hold a reference, or an escaped one."""
    texts = ((name, value) for name, value in action.params.items() if isinstance(value, str))
    return {name: text for name, text in texts if needs_filling(text)}


def with_parameters(action: Sql, filling: Filling) -> Sql:
    filled = {name: filling.text(typed) for name, typed in to_fill(action).items()}
    return replace(action, params={**action.params, **filled})


def for_checking(action: Sql) -> Sql:
    """With something that would do in the place of each reference."""
    params, path = to_fill(action), action.save_to
    if not (params or RUN_REFERENCE.search(path or "")):
        return action
    now = Filling(Received(), datetime.now(local_zone()))
    stand_ins = {
        name: _any_value(name, action.text) if any(keys_in(typed)) else now.text(typed)
        for name, typed in params.items()
    }
    if path and (first := RUN_REFERENCE.search(path)):
        # A folder that only a run knows cannot be looked at.
        path = None if re.search(r"[/\\]", path[first.start() :]) else with_stand_ins(path, "…")
    return replace(action, params={**action.params, **stand_ins}, save_to=path)


def check_places(action: Sql) -> None:
    """Raise InputError for a reference where none is filled in."""
    if RUN_REFERENCE.search(action.url):
        raise InputError(
            "Values are not filled in in a database's URL. Give each database a task of its own."
        ).at("url")
    for value in action.params.values():
        if isinstance(value, str) and NAMING_REFERENCE.fullmatch(value):
            raise _misplaced_secret(value).at("params")
    if "${" not in action.text:
        return
    if secret := NAMING_REFERENCE.search(action.text):
        raise _misplaced_secret(secret[0]).at("text")
    text = _SENTENCE_OR_QUOTED.sub(
        lambda found: found[0].replace("${due}", "") if found["sentence"] else found[0], action.text
    )
    if found := RUN_REFERENCE.search(text):
        name = re.sub(r"\W", "_", key_of(found[0]) or "due")
        raise InputError(
            f"{found[0]} is not filled in in SQL, where text could be obeyed. Write :{name} there "
            f"with no quotes, and add --param '{name}={found[0]}'."
        ).at("text")


def _misplaced_secret(reference: str) -> InputError:
    return InputError(
        f"{reference} is not filled in in SQL or its parameters. Only the database's URL can "
        "refer to a secret. To send one to the database, use a command or a Python call."
    )


def _any_value(name: str, sql: str) -> str | None:
    """NULL suits every type, but is no count of rows."""
    is_count = re.search(rf"(?i)\b(?:LIMIT(?:\s+\S+\s*,)?|OFFSET)\s*:{re.escape(name)}\b", sql)
    return "1" if is_count else None
