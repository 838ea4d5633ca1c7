"""Which field of a cron expression is where, also while it is only half typed."""

import re

from runbell.model.cron.syntax import FIELDS, Field


def fields_of(expression: str) -> tuple[Field, ...]:
    """Its fields in order: none for a macro, and seconds first once there are six words."""
    if expression.lstrip().startswith("@"):
        return ()
    return FIELDS if len(expression.split()) >= len(FIELDS) else FIELDS[1:]


def spans_of(expression: str) -> dict[Field, tuple[int, int]]:
    words = (word.span() for word in re.finditer(r"\S+", expression))
    return dict(zip(fields_of(expression), words, strict=False))


def field_at(expression: str, cursor: int) -> Field | None:
    """The field that the cursor touches, or that would be typed next."""
    fields = fields_of(expression)
    passed = sum(word.end() < cursor for word in re.finditer(r"\S+", expression))
    return fields[passed] if passed < len(fields) else None
