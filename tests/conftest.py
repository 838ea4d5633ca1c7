import os
from pathlib import Path

import pytest

# Before Qt or tzlocal is loaded: no test needs, or may touch, the desktop of whoever runs it.
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["TZ"] = "UTC"
os.environ["LC_TIME"] = "C"
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={Path(__file__).parent / 'no-system-bus'}"
os.environ["PATH"] = f"{Path(__file__).parent / 'bin'}{os.pathsep}{os.environ['PATH']}"
for name in [
    *(n for n in os.environ if n.startswith("RUNBELL_")),
    "DBUS_SESSION_BUS_ADDRESS",
    "LC_ALL",
]:
    os.environ.pop(name, None)

from hypothesis import HealthCheck, settings  # noqa: E402

from runbell import Scheduler  # noqa: E402
from runbell.model.time_format import take_time_format_from  # noqa: E402
from runbell.model.zones import trust_tz_variable  # noqa: E402
from runbell.system.autostart import login_item  # noqa: E402
from runbell.system.native import reset_zone  # noqa: E402
from tests.cron import cron_user, crontab  # noqa: E402, F401
from tests.simulation import Simulation  # noqa: E402
from tests.support import AdsDatabase, move_user_to  # noqa: E402
from tests.web import WebServer  # noqa: E402

pytest_plugins = [
    "tests.databases.fixtures",
    "tests.store.redis_server",
    "tests.buses",
    "tests.session_bus",
    "tests.desktop",
    "tests.laptop",
    "tests.platforms",
    "tests.processes",
]

trust_tz_variable()
reset_zone()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _application_first(qapp):
    """A host with windows makes its QApplication before any scheduler starts."""


@pytest.fixture(autouse=True)
def _standard_time_format():
    """The window and the command line each set the format for the whole process."""
    yield
    take_time_format_from(None)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def login(home, tmp_path, monkeypatch):
    """The home's login item, kept away from those of whoever runs the tests."""
    move_user_to(tmp_path, monkeypatch)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    item = login_item(home)
    yield item
    item.turn_off()


@pytest.fixture
def scheduler(home):
    """A real scheduler on a new home, not yet started."""
    made = Scheduler(home, catch_up_delay="0s")
    yield made
    made.stop()


@pytest.fixture
def simulate(home):
    """Make a simulation that begins on Monday 4 January 2027 at 00:00 UTC."""
    made = []

    def make(clock=None, **settings):
        made.append(Simulation(home, clock, **settings))
        return made[-1]

    yield make
    for simulation in made:
        simulation.crash()


@pytest.fixture
def sim(simulate):
    return simulate()


@pytest.fixture
def ads(tmp_path):
    database = AdsDatabase(tmp_path / "ads.db")
    yield database
    database.connection.close()


@pytest.fixture
def serve_web():
    servers = []

    def serve(tls=None):
        servers.append(WebServer(tls))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()


@pytest.fixture
def web(serve_web):
    return serve_web()
