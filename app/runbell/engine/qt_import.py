"""Load Qt for a process that is Runbell's own."""

import builtins


def import_without_hook() -> None:
    """PySide takes over `import`, to offer `from __feature__ import …`, which Runbell never uses.

    It then reads the source of every module that is imported, and keeps it. A program that uses
    Runbell as a library may want those features, so there the hook stays.
    """
    usual = builtins.__import__
    import shiboken6  # noqa: F401

    builtins.__import__ = usual
