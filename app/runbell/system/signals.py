"""Wait on the main thread without going deaf to signals."""

import threading


def wait_for(event: threading.Event) -> None:
    # A signal that lands on another thread does not wake this one, which alone runs handlers.
    while not event.wait(1):
        pass
