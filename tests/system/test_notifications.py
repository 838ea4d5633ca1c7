"""Against a private session bus, with a notification daemon made here."""

import shutil
import subprocess
import threading
from contextlib import suppress
from queue import Queue

import pytest

from runbell import Cron, Shell, Task
from runbell.system import notifications
from runbell.system.notifications import Desktop, show_notification
from runbell.system.summons import Place, WindowPost
from tests.support import PATIENCE, eventually

jeepney = pytest.importorskip("jeepney")
blocking = pytest.importorskip("jeepney.io.blocking")
pytestmark = pytest.mark.skipif(not shutil.which("dbus-daemon"), reason="needs dbus-daemon")

SERVICE = "org.freedesktop.Notifications"
# It names no service folders, so nothing that is installed starts by itself.
CONFIG = """<busconfig><type>session</type><listen>unix:dir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


class Daemon:
    def __init__(self):
        self.abilities = ["actions", "body-markup"]
        self.shown = Queue()
        self._senders = []
        self._ending = threading.Event()
        self._bus = blocking.open_dbus_connection()
        self._bus.send_and_get_reply(jeepney.message_bus.RequestName(SERVICE))
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def next_shown(self):
        return self.shown.get(timeout=PATIENCE)

    def click(self, number):
        """As real daemons do, tell only the sender."""
        source = jeepney.DBusAddress("/org/freedesktop/Notifications", interface=SERVICE)
        signal = jeepney.new_signal(source, "ActionInvoked", "us", (number, "default"))
        signal.header.fields[jeepney.HeaderFields.destination] = self._senders[number - 1]
        self._bus.send(signal)

    def close(self):
        self._ending.set()
        self._thread.join()
        self._bus.close()

    def _serve(self):
        while not self._ending.is_set():
            with suppress(TimeoutError):
                self._answer(self._bus.receive(timeout=0.02))

    def _answer(self, call):
        member = call.header.fields.get(jeepney.HeaderFields.member)
        if member == "GetCapabilities":
            self._bus.send(jeepney.new_method_return(call, "as", (self.abilities,)))
        elif member == "Notify":
            self._senders.append(call.header.fields[jeepney.HeaderFields.sender])
            self._bus.send(jeepney.new_method_return(call, "u", (len(self._senders),)))
            self.shown.put(call.body[3:6])


@pytest.fixture
def bus(tmp_path, monkeypatch):
    (tmp_path / "bus.conf").write_text(CONFIG)
    command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={tmp_path}/bus.conf"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", process.stdout.readline().strip())
        monkeypatch.setattr(notifications, "_desktop", Desktop())
        yield process
        notifications._desktop.close()
        process.terminate()


@pytest.fixture
def daemon(bus):
    made = Daemon()
    yield made
    made.close()


def test_the_body_is_escaped_only_where_it_would_be_read_as_markup(daemon):
    show_notification("<b>", "a < b", trouble=False)
    daemon.abilities = []
    show_notification("<b>", "a < b", trouble=False)
    assert [daemon.next_shown(), daemon.next_shown()] == [
        ("<b>", "a &lt; b", []),
        ("<b>", "a < b", []),
    ]


def test_a_click_reaches_the_notification_that_was_clicked(daemon):
    clicked = Queue()
    for name in ("first", "second"):
        show_notification(name, "", trouble=True, on_click=lambda name=name: clicked.put(name))
    daemon.click(1)
    assert clicked.get(timeout=PATIENCE) == "first"


def test_a_missing_daemon_is_logged_and_a_later_one_is_used(bus, caplog, request):
    show_notification("lost", "", trouble=False)
    assert "could not be shown" in caplog.text
    daemon = request.getfixturevalue("daemon")
    show_notification("found", "", trouble=False)
    assert daemon.next_shown()[0] == "found"


def test_a_bus_that_has_gone_is_no_error(bus, caplog):
    daemon = Daemon()
    show_notification("before", "", trouble=False)
    daemon.close()
    bus.terminate()
    bus.wait()
    show_notification("after", "", trouble=False)
    assert "could not be shown" in caplog.text


def test_clicking_a_failure_summons_the_window_to_its_run(daemon, scheduler):
    window = WindowPost(scheduler.home)
    window.take()
    scheduler.add(Task("job", Cron("0 0 29 2 *"), Shell("false")))
    with scheduler:
        scheduler.run_now("job")
        assert daemon.next_shown() == ("job failed", "It exited with code 1.", ["default", "Open"])
        daemon.click(1)
        assert eventually(window.take_place) == Place(task_id=1, run_number=1)
    window.leave()
