"""Ask a home's window, from any process, to come forward and perhaps to show one run."""

from contextlib import suppress

import msgspec

from runbell.system.files import write_whole
from runbell.system.home import Home
from runbell.system.post import Post


class Place(msgspec.Struct, frozen=True):
    task_id: int
    run_number: int | None


class WindowPost(Post):
    """A nudge carries no words, so the place to show is left in a file."""

    def __init__(self, home: Home) -> None:
        super().__init__(home, "window")
        self._request = home.locks / "window.request"

    def summon(self, place: Place | None = None) -> None:
        if place and self.holder():
            with suppress(OSError):
                write_whole(self._request, msgspec.json.encode(place))
        self.nudge()

    def take_place(self) -> Place | None:
        """Where the last summons pointed. Each is given once."""
        try:
            request = self._request.read_bytes()
            self._request.unlink()
            return msgspec.json.decode(request, type=Place)
        except (OSError, msgspec.DecodeError):
            return None
