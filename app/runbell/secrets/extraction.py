"""Move the passwords that were typed into tasks out of them, and into the vault."""

from runbell.model.secrets import check_secret_value, names_from, reference
from runbell.secrets.vault import Vault


class Extraction:
    """Nothing is written until `save`, so a task that is refused leaves no trace."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._unsaved: dict[str, str] = {}
        self._references: dict[tuple[str, str], str] = {}

    def keep(self, suggested: str, value: str) -> str:
        """Other tasks may rely on a secret, so a different value never takes its name."""
        check_secret_value(value)
        if (suggested, value) not in self._references:
            self._references[suggested, value] = reference(self._name_for(suggested, value))
        return self._references[suggested, value]

    def save(self) -> None:
        for name, value in self._unsaved.items():
            self._vault.set(name, value)
        self._unsaved.clear()

    def _name_for(self, suggested: str, value: str) -> str:
        names, taken = names_from(suggested), self._vault.names()
        while True:
            name = next(names)
            held = (
                self._vault.fetch(name) if name in taken else self._unsaved.setdefault(name, value)
            )
            if held == value:
                return name
