"""Keep a task's earlier definitions. Erase from them, and from output, a password that it drops."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from runbell.model.actions import Action
from runbell.model.errors import SecretError
from runbell.model.record import TaskRecord
from runbell.model.secrets import reference
from runbell.model.task import Task
from runbell.secrets.masking import Masking
from runbell.secrets.typed_passwords import leaving, passwords, without
from runbell.secrets.vault import Vault
from runbell.store.coding import as_json
from runbell.store.protocol import Outputs, Store

VERSIONS_KEPT = 1000

Definitions = Mapping[int, bytes]
"""As they are stored, by version."""

# To mask a shorter one for good would spoil the output, and show what it was.
_SHORTEST = 4


def to_keep(
    record: TaskRecord, replaced: bytes, earlier: Callable[[], Definitions]
) -> dict[int, str]:
    """The versions to write when the record's task takes the place of the definition `replaced`."""
    kept = _readable({record.version - 1: replaced})
    new = json.decode(as_json(record.task and record.task.action))
    if dropped := {each for old in kept.values() for each in leaving(old["action"], new)}:
        kept = _readable(earlier()) | kept
        for definition in kept.values():
            definition["action"] = without(definition["action"], dropped)
    return {version: as_json(definition) for version, definition in kept.items()}


def read_versions(stored: Definitions) -> dict[int, Task]:
    """Oldest first, without any that cannot be read."""
    tasks = {}
    for version in sorted(stored):
        with suppress(DecodeError, UnicodeError):
            tasks[version] = json.decode(stored[version], type=Task)
    return tasks


def has_erased_password(task: Task) -> bool:
    return reference("erased") in as_json(task.action)


def has_typed_password(task: Task) -> bool:
    return bool(passwords(json.decode(as_json(task.action))))


def _readable(stored: Definitions) -> dict[int, dict[str, Any]]:
    definitions = {}
    for version, text in stored.items():
        with suppress(DecodeError, UnicodeError):
            if isinstance((definition := json.decode(text, type=dict)).get("action"), dict):
                definitions[version] = definition
    return definitions


def mask_old_output(
    store: Store, outputs: Outputs, vault: Vault, task_id: int, old: Action, new: Action
) -> None:
    """Mask, in what the task's runs have printed, each typed password that has left it."""
    before, after = json.decode(as_json([old, new]))
    if not leaving(before, after):
        return
    typed = passwords(before) - passwords(after)
    for name in set(new.secret_names).difference(old.secret_names):
        with suppress(SecretError):
            typed.add(vault.fetch(name))
    if not (typed := {password for password in typed if len(password) >= _SHORTEST}):
        return
    masking = Masking(vault)
    masking.hide_with_parts(*typed)
    for run in store.runs(task_id):
        printed = outputs.read(run.key) if run.started else b""
        if (masked := masking.mask_in_place(printed)) != printed:
            outputs.overwrite(run.key, masked)
