"""Whether there is a screen. Without one Qt aborts the process, so this is asked first."""

import os
import sys


def has_display() -> bool:
    if sys.platform != "linux":
        return True
    return any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
