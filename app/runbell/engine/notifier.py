"""Send stored notices to the desktop."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from runbell.engine.parts import Parts
from runbell.model.notice import Notice
from runbell.system.notifications import has_notification_bus, show_notification
from runbell.system.summons import Place, WindowPost

_MOST_AT_ONCE = 4


def send_notices(parts: Parts, unstored: Sequence[Notice] = ()) -> None:
    """With no desktop here they stay unsent, for a window that has one."""
    if not (parts.settings.notifications and has_notification_bus()):
        return
    window = WindowPost(parts.home)
    for notice in gathered(unstored or parts.store.take_unsent_notices()):
        on_click = partial(window.summon, place_of(notice)) if window.holder() else None
        show_notification(notice.title, notice.body, trouble=notice.trouble, on_click=on_click)


def place_of(notice: Notice) -> Place | None:
    return None if notice.task_id is None else Place(notice.task_id, notice.run_number)


def gathered(notices: Sequence[Notice]) -> Sequence[Notice]:
    """Fold a flood into one notice, so that people keep notifications on. Reminders stay whole."""
    reminders = [notice for notice in notices if notice.is_reminder]
    return [*reminders, *_folded([notice for notice in notices if not notice.is_reminder])]


def _folded(notices: Sequence[Notice]) -> Sequence[Notice]:
    if len(notices) <= _MOST_AT_ONCE:
        return notices
    titles = [notice.title for notice in notices[:_MOST_AT_ONCE]]
    more = f"and {len(notices) - _MOST_AT_ONCE:,} more, which Runbell's window lists."
    return [
        replace(
            notices[-1],
            title=f"{len(notices):,} notices from Runbell",
            body="\n".join([*titles, more]),
            trouble=any(notice.trouble for notice in notices),
            task_id=None,
        )
    ]
