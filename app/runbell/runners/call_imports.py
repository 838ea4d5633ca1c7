"""Find and import the module of a Python call, and tell if this process has a function already."""

import importlib
import sys
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from importlib.machinery import PathFinder
from types import ModuleType
from typing import cast

_is_importing = ContextVar("is_importing_for_a_call", default=False)
_imported: dict[str, ModuleType] = {}
"""`sys.modules` also holds those that another thread is half way through."""


def source_of(module: str, folder: str | None) -> str | None:
    """The module's file. Nothing is imported, because importing runs code."""
    folders, spec = [*filter(None, [folder]), *sys.path], None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, folders)
        folders = list((spec and spec.submodule_search_locations) or ())
    return spec.origin if spec else None


def import_for_a_call(module: str) -> ModuleType:
    if (known := sys.modules.get(module)) is None:
        importlib.invalidate_caches()
    elif known is _imported.get(module):
        return known
    token = _is_importing.set(True)
    try:
        _imported[module] = importlib.import_module(module)
    finally:
        _is_importing.reset(token)
    return _imported[module]


def is_importing_for_a_call() -> bool:
    """Whether the caller is the top level of a module that is wanted only for a function.

    An application syncs and stands by there. A worker that did so for it would store the schedule
    of whatever code it has, and become a scheduler.
    """
    return _is_importing.get()


def loaded(path: str) -> object:
    """What the path names, if its module has been imported already. Otherwise None."""
    module, _, name = path.partition(":")
    with suppress(KeyError, AttributeError):
        return reduce(getattr, name.split("."), cast("object", sys.modules[module]))
    return None
