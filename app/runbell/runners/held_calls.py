"""The callables of a scheduler in memory, which cannot be stored and need not be."""

import re
import threading
from collections.abc import Hashable
from types import BuiltinMethodType, MethodType

from runbell.model.actions import Call

_PLAIN_VALUES = (str, int, float, bytes, type(None))


class HeldCalls:
    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}
        self._paths: dict[Hashable, str] = {}
        self._lock = threading.Lock()

    def stand_in(self, call: Call) -> Call:
        """Keep the call, and return one that can be stored. The same call gives the same one."""
        with self._lock:
            identity = _identity(call)
            if identity not in self._paths:
                name = getattr(call.function, "__name__", type(call.function).__name__)
                path = f"memory.{len(self._calls) + 1}:" + re.sub(r"\W", "", name)
                self._paths[identity], self._calls[path] = path, call
            return Call(self._paths[identity])

    def live(self, stand_in: Call) -> Call | None:
        return self._calls.get(stand_in.summary())


def _identity(call: Call) -> Hashable:
    return (
        _token(call.function),
        tuple(map(_token, call.args)),
        tuple((name, _token(value)) for name, value in call.kwargs.items()),
    )


def _token(value: object) -> Hashable:
    # Two empty lists are equal, but a job must append to the one that it was given.
    by_value = isinstance(value, (*_PLAIN_VALUES, MethodType, BuiltinMethodType))
    return (type(value), value) if by_value else id(value)
