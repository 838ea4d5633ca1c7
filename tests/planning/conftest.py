import pytest

from tests.simulation import Team
from tests.support import VirtualClock


@pytest.fixture
def steady_clock(monkeypatch):
    """For long spans with no sleep or jump: the loop wakes for its deadlines, and not each 5 s."""
    monkeypatch.setattr(VirtualClock, "is_steady", True)


@pytest.fixture(params=["sqlite", "redis"])
def either(request, tmp_path):
    """A simulation on each of the stores."""
    if request.param == "sqlite":
        yield request.getfixturevalue("sim")
        return
    sim = Team(tmp_path, request.getfixturevalue("redis_url")).join("east")
    yield sim
    sim.crash()
