"""The machine's clocks, zone and boot. Tests put a virtual clock in their place."""

import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from runbell.model.presence import Reading
from runbell.model.zones import local_zone


class Clock:
    _zone_source: object = None

    def now(self) -> datetime:
        return datetime.now(UTC)

    def read(self) -> Reading:
        awake = time.monotonic()
        asleep = 0.0
        if sys.platform == "linux":
            asleep = time.clock_gettime(time.CLOCK_BOOTTIME) - awake
        return Reading(self.now(), awake, asleep)

    def zone(self) -> ZoneInfo:
        return local_zone()

    def refresh_zone(self) -> None:
        """Look the machine's zone up again, since it may have been changed."""
        source = _zone_source()
        if source is not None and source == self._zone_source:
            return
        import tzlocal

        self._zone_source = source
        if sys.platform != "win32":
            time.tzset()
        tzlocal.reload_localzone()

    def boot(self) -> str:
        """A name for this boot of the machine."""
        if sys.platform == "linux":
            return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        import psutil

        return f"{psutil.boot_time() // 60:.0f}"


def _zone_source() -> object:
    """Something that changes whenever the zone does, or None if there is no such thing."""
    variable = os.environ.get("TZ", "").removeprefix(":")
    try:
        file = Path(variable if variable.startswith("/") else "/etc/localtime").stat()
    except OSError:
        return None
    return variable, file.st_ino, file.st_mtime_ns
