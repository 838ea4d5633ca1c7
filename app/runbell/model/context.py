"""What a called function can know of its run."""

import threading
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Context:
    """Given to a function that has a parameter named `context`."""

    task: str
    run: str
    due: datetime
    attempt: int
    cancel: threading.Event
    """Set when the run is stopped or times out. The function should then return soon."""
