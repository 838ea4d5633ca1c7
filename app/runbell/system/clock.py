"""The machine's clocks, zone and boot. Tests put a virtual clock in their place."""

from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from runbell.model.downtime import Reading
from runbell.model.zones import forget_zones, local_zone, machines_tz_variable
from runbell.system import native


class Clock:
    is_steady = False
    """Whether it never sleeps or jumps unannounced, so that nobody need wake to check."""
    _zone_source: object = None

    def now(self) -> datetime:
        return datetime.now(UTC)

    def read(self) -> Reading:
        awake, asleep = native.uptime()
        return Reading(self.now(), awake, asleep)

    def zone(self) -> ZoneInfo:
        return local_zone()

    def today(self) -> date:
        return self.now().astimezone(self.zone()).date()

    def refresh_zone(self) -> None:
        """Look the machine's zone up again, since it may have been changed."""
        source = _zone_source()
        if source is not None and source == self._zone_source:
            return
        self._zone_source = source
        native.reset_zone()
        forget_zones()

    def boot(self) -> str:
        """A name for this boot of the machine or, on Windows, this logon."""
        return native.boot()


def _zone_source() -> object:
    """Something that changes whenever the zone does, or None if there is no such thing."""
    variable = (machines_tz_variable() or "").removeprefix(":")
    try:
        file = Path(variable if variable.startswith("/") else "/etc/localtime").stat()
    except OSError:
        return None
    return variable, file.st_ino, file.st_mtime_ns
