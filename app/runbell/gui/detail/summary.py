"""The head of a task's details: how it stands, its note and its next times."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QFontDatabase
from PySide6.QtWidgets import QSizePolicy, QWidget

from runbell.gui.tasks.catalog import Entry
from runbell.gui.theme import Tone, task_style
from runbell.gui.widgets.controls import Segments
from runbell.gui.widgets.labels import (
    IconLabel,
    LineLabel,
    Note,
    PlainLabel,
    ProseLabel,
    embolden,
    set_tooltip,
)
from runbell.gui.widgets.layouts import across, down, em, flat_button, panel
from runbell.gui.wording import for_window
from runbell.model.message import worded
from runbell.planning.explain import cautions_of
from runbell.system.clock import Clock

_LONGEST_ACTION = 300


class Summary(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = LineLabel()
        self.caution = Note()
        self.why = ProseLabel(most_lines=4)
        self.note = ProseLabel(most_lines=3)
        self.next_times = PlainLabel(wrap=False)
        self.tabs = Segments(self.tr("Part of the task"), [self.tr("Runs"), self.tr("Log")])
        self.tab_stops: list[QWidget] = [self.tabs]
        self._icon = IconLabel(1.4)
        self._action = LineLabel(tone=Tone.MUTED)
        self._action.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._action.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        embolden(self.title, 1.2)
        self._lay_out()

    def offer(self, *actions: QAction) -> None:
        """Each has a button beside the name, for as long as it is visible."""
        for each in actions:
            button = flat_button(each)
            self._heading.insertWidget(self._heading.indexOf(self.tabs), button)
            self.tab_stops.insert(-1, button)
            each.visibleChanged.connect(lambda a=each, b=button: b.setVisible(a.isVisible()))

    def show_task(self, entry: Entry, why: str, next_times: Sequence[str], clock: Clock) -> None:
        record = entry.record
        style, task = task_style(record), record.task
        self._icon.set_icon(style.icon, style.tone)
        self._icon.setAccessibleName(style.words)
        set_tooltip(self._icon, style.words)
        self.title.setText(entry.name)
        set_tooltip(self.title, f"{entry.name}\n{task.describe_policies() if task else ''}")
        self._action.setText(task.action.headline()[:_LONGEST_ACTION] if task else "")
        set_tooltip(self._action, entry.action)
        cautions = (worded(text, clock.zone(), clock.now()) for text in cautions_of(record))
        self.caution.warn(for_window(" ".join(cautions)))
        self.why.setText(why)
        self.note.setText(task.note.strip() if task else "")
        self._noted.setVisible(bool(self.note.text()))
        self.next_times.setText("\n".join(next_times))
        self._upcoming.setVisible(bool(next_times))

    def _lay_out(self) -> None:
        self.tabs.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.tabs.setMinimumWidth(self.tabs.sizeHint().width() + em(self) * 2)
        self.next_times.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note.setAccessibleName(self.tr("Note"))
        caption, mark = LineLabel(self.tr("Next times"), Tone.MUTED), IconLabel(1)
        mark.set_icon("note-text-outline", Tone.MUTED)
        self._noted = panel(across(down(mark, None), (self.note, 1), spacing=6))
        self._upcoming = panel(down(caption, (self.next_times, 1), spacing=2))
        self._heading = across(self._icon, self.title, (self._action, 1), self.tabs)
        words = down(self._heading, self.caution, (self.why, 1), self._noted, spacing=6)
        self.setLayout(across((words, 1), self._upcoming, spacing=28, margins=(12, 10)))
