"""Fields that offer a fixed set of values."""

from collections.abc import Mapping
from typing import TypeVar

from PySide6.QtWidgets import QSpinBox

from runbell.gui.editor.widgets.controls import ComboBox, guard_wheel
from runbell.gui.editor.widgets.page import Field
from runbell.gui.widgets.check_box import CheckBox

T = TypeVar("T")


class ChoiceField(Field[T]):
    def __init__(self, titles: Mapping[T, str], *, fill: bool = False) -> None:
        self.combo = ComboBox()
        super().__init__(self.combo, fill=fill)
        self._choices = list(titles)
        self.combo.addItems(list(titles.values()))
        self.combo.setMaxVisibleItems(16)
        self.combo.currentIndexChanged.connect(self.changed)

    def _show(self, value: T) -> None:
        self.combo.setCurrentIndex(self._choices.index(value))

    def _shown(self) -> int:
        return self.combo.currentIndex()

    def _read(self) -> T:
        return self._choices[self._shown()]


class CheckField(Field[bool]):
    def __init__(self, title: str) -> None:
        self.box = CheckBox(title)
        super().__init__(self.box, fill=False)
        self.box.toggled.connect(self.changed)

    def set_name(self, name: str) -> None:
        self.box.setAccessibleDescription(name)

    def _show(self, value: bool) -> None:
        self.box.setChecked(value)

    def _shown(self) -> bool:
        return self.box.isChecked()

    def _read(self) -> bool:
        return self._shown()


class NumberField(Field[int]):
    def __init__(self, lowest: int, highest: int) -> None:
        self.spin = QSpinBox()
        super().__init__(self.spin, fill=False)
        guard_wheel(self.spin)
        self.spin.setRange(lowest, highest)
        self.spin.valueChanged.connect(self.changed)

    def _show(self, value: int) -> None:
        self.spin.setValue(value)

    def _shown(self) -> int:
        return self.spin.value()

    def _read(self) -> int:
        return self._shown()
