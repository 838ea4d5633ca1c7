"""The row of buttons at the foot of a dialog."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QDialogButtonBox


class ConfirmOrCancel(QDialogButtonBox):
    """Enter confirms. `on_confirmed` closes the dialog, once it has what it needs."""

    def __init__(self, dialog: QDialog, verb: str, on_confirmed: Callable[[], None]) -> None:
        super().__init__(dialog)
        self.confirm = self.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        cancel = self.addButton(self.tr("Cancel"), QDialogButtonBox.ButtonRole.RejectRole)
        cancel.setAutoDefault(False)
        self.confirm.setDefault(True)
        self.accepted.connect(on_confirmed)
        self.rejected.connect(dialog.reject)
