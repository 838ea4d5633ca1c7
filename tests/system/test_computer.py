"""Linux's answers, from python-dbusmock's services and from files in place of the kernel's."""

import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta

import pytest

from runbell import ComputerEvent, MainsPower, NetworkUp, UserIdle
from runbell.system import probes
from tests import computer
from tests.buses import SYSTEM_PYTHON, SystemBus, system_bus  # noqa: F401
from tests.support import eventually

if sys.platform != "linux":
    pytest.skip("needs Linux's services", allow_module_level=True)

from runbell.system.computer import linux

WAKE, UNLOCK, ONLINE = ComputerEvent
TEN_MINUTES = UserIdle(timedelta(minutes=10))


@pytest.fixture
def bus(system_bus):  # noqa: F811
    return system_bus


def answer(condition):
    return probes.why_not_judged(condition) or probes.is_met(condition)


def test_mains_power_is_upower_s_answer(bus):
    bus.mock("upower")
    assert probes.is_met(MainsPower())
    computer.set_on_battery(bus, True)
    assert not probes.is_met(MainsPower())


DRAINING = {"type": "Battery", "status": "Discharging"}


@pytest.mark.parametrize(
    ("supplies", "is_on_mains"),
    [
        ({}, True),
        ({"hidpp_battery_0": DRAINING | {"scope": "Device", "online": "1"}}, True),
        ({"BAT0": DRAINING, "ADP1": {"type": "Mains", "online": "1"}}, True),
        ({"BAT0": DRAINING, "ucsi-source-psy-1": {"type": "USB", "online": "2"}}, True),
        ({"BAT0": DRAINING | {"online": "1"}, "ADP1": {"type": "Mains", "online": "0"}}, False),
        ({"BAT0": {"type": "Battery", "status": "Not charging"}, "BAT1": DRAINING}, False),
    ],
)
def test_with_no_upower_only_the_computer_s_own_battery_counts(
    tmp_path, monkeypatch, supplies, is_on_mains
):
    for name, files in supplies.items():
        (tmp_path / "sys" / name).mkdir(parents=True)
        for file, text in files.items():
            (tmp_path / "sys" / name / file).write_text(f"{text}\n")
    monkeypatch.setattr(linux, "_POWER_SUPPLIES", tmp_path / "sys")
    assert probes.is_met(MainsPower()) == is_on_mains


def test_network_manager_says_whether_there_is_a_network_and_whether_it_is_metered(bus):
    computer.start_network(bus)

    def answers(**values):
        computer.set_network(bus, **values)
        return answer(NetworkUp("any")), answer(NetworkUp("unmetered"))

    assert answers(State=70, Metered=4) == (True, True)
    assert answers(Metered=3) == (True, False)
    assert answers(Metered=0)[1] == "NetworkManager does not know whether this network is metered"
    assert answers(State=60, Connectivity=3, Metered=2) == (True, True)
    assert answers(Connectivity=2) == (False, False)
    assert answers(State=50, Connectivity=1) == (False, False)
    assert answers(State=0)[0] == "NetworkManager does not know the state of the network"


def test_with_no_network_manager_a_default_route_is_a_network_of_unknown_cost(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(linux, "_ROUTES", tmp_path)
    zeros = "0" * 32
    (tmp_path / "route").write_text("Iface\neth0 0002A8C0 00000000 0001 0 0 0 00FFFFFF 0 0 0\n")
    (tmp_path / "ipv6_route").write_text(f"{zeros} 00 {zeros} 00 {zeros} ff 1 0 00200200 lo\n")
    assert (answer(NetworkUp("any")), linux.is_reconnecting()) == (False, False)
    (tmp_path / "ipv6_route").write_text(f"{zeros} 00 {zeros} 00 {zeros} ff 1 0 00000003 eth0\n")
    assert answer(NetworkUp("any")) is True
    assert answer(NetworkUp("unmetered")).startswith("NetworkManager, which knows of metered")


def test_logind_s_idle_hint_counts_only_on_a_desktop_that_has_kept_it(bus):
    def minutes_ago(count):
        return int((time.time() - 60 * count) * 1e6)

    bus.mock("logind")
    computer.add_session(bus, "mine")
    computer.add_session(bus, "theirs", is_own=False)
    computer.set_session(bus, "mine", Type="wayland")
    assert answer(TEN_MINUTES) == "this desktop does not tell how long the user has been idle"
    computer.set_session(bus, "mine", IdleHint=True, IdleSinceHint=minutes_ago(9))
    assert answer(TEN_MINUTES) is False
    computer.set_session(bus, "mine", IdleSinceHint=minutes_ago(11))
    assert answer(TEN_MINUTES) is True
    computer.set_session(bus, "mine", IdleHint=False)
    assert answer(TEN_MINUTES) is False


@pytest.mark.parametrize(
    ("desktop", "method", "signature"),
    [(linux.GNOME_IDLE, "GetIdletime", "t"), (linux._SCREEN_SAVER, "GetSessionIdleTime", "u")],
)
def test_gnome_and_kde_tell_the_idle_time_in_milliseconds(
    bus, monkeypatch, desktop, method, signature
):
    bus.mock("logind")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.address)
    command = [SYSTEM_PYTHON, "-I", "-m", "dbusmock", *desktop]
    bus.start(desktop.service, command, stdout=subprocess.DEVNULL)
    definition = desktop.name, method, "", signature, "ret = 90500"
    bus.call(*desktop[:2], f"{computer.MOCK}.AddMethod", "sssss", *definition)
    assert linux.idle_seconds() == 90.5


def hear_until(listener, last):
    heard = []
    eventually(lambda: heard.extend(listener.wait(0.05).states) or last in heard)
    return heard


def test_only_the_unlocking_of_the_user_s_own_session_is_heard(bus):
    bus.mock("logind")
    computer.add_session(bus, "mine")
    computer.add_session(bus, "theirs", is_own=False)
    computer.set_session(bus, "mine", LockedHint=True)
    with closing(linux.listen({UNLOCK, WAKE}, mounts=False)) as listener:
        listener.wait(0)

        def unlockings():
            computer.announce_sleep(bus, begins=False)
            return hear_until(listener, (WAKE, True)).count((UNLOCK, True))

        for is_locked in (True, False):
            computer.set_session(bus, "theirs", LockedHint=is_locked)
        computer.ask_to_unlock(bus, "theirs")
        assert unlockings() == 0
        for _ in range(2):
            computer.set_session(bus, "mine", LockedHint=False)
        assert unlockings() == 1
        computer.ask_to_unlock(bus, "mine")
        assert unlockings() == 1


def test_a_restart_of_network_manager_or_of_the_bus_is_survived(bus, monkeypatch, tmp_path):
    monkeypatch.setattr(linux, "_SECONDS_TO_RECONNECT", (0.05,))
    first = computer.start_network(bus)
    with closing(linux.listen({ONLINE}, mounts=False)) as listener:
        assert listener.wait(0).states == [(ONLINE, True)]
        first.kill()
        eventually(lambda: not bus.has(computer.NETWORK[0]))
        assert listener.wait(0.05).states == []
        computer.start_network(bus)
        computer.set_network(bus, State=20)
        hear_until(listener, (ONLINE, False))
        with closing(SystemBus(tmp_path)) as second:
            computer.start_network(second)
            monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", second.address)
            bus.close()
            assert hear_until(listener, (ONLINE, True))[-1] == (ONLINE, True)
