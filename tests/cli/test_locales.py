"""What a person reads follows their locale. What a program reads does not."""

import subprocess
import sys

import pytest

from runbell.model.time_format import STANDARD
from runbell.system.user_locale import environment_time_format

ADD = "add job --when 'once, on 2090-04-07 18:00' -- true"


@pytest.mark.parametrize(
    ("locale", "said"),
    [
        ("C.UTF-8", "Fri 7 Apr 2090 18:00"),
        ("en_US.UTF-8", "Fri Apr 7, 2090 6:00 PM"),
        ("en_GB.UTF-8", "Fri 7 Apr 2090 18:00"),
        ("de_DE@euro", "Fri 7 Apr 2090 18:00"),
        ("en_AU", "Fri 7 Apr 2090 6:00 PM"),
        ("ja_JP.UTF-8", "Fri 2090-04-07 18:00"),
        ("no such locale", "Fri 7 Apr 2090 18:00"),
    ],
)
def test_a_list_follows_the_locale(cli, monkeypatch, locale, said):
    cli(ADD)
    monkeypatch.setenv("LC_TIME", locale)
    assert f"Once, on {said}\n" in cli("list").out


@pytest.mark.parametrize("line", ["list --json", "show job --json", "why job --json", "export"])
def test_json_and_exports_are_the_same_in_every_locale(cli, monkeypatch, line):
    cli(ADD)
    plain = cli(line)
    monkeypatch.setenv("LC_TIME", "en_US.UTF-8")
    assert "2090" in plain.out
    assert cli(line) == plain


def test_lc_all_comes_first(monkeypatch):
    monkeypatch.setenv("LC_TIME", "en_US.UTF-8")
    monkeypatch.setenv("LC_ALL", "C")
    assert environment_time_format() == STANDARD


@pytest.mark.parametrize(("locale", "flags"), [("C", []), ("en_US", ["--json"])])
def test_babel_is_loaded_only_to_write_a_time_in_a_locale(cli, monkeypatch, locale, flags):
    cli(ADD)
    monkeypatch.setenv("LC_TIME", locale)
    program = (
        "import sys; from runbell.cli.main import run; "
        "sys.exit(run(sys.argv[1:]) or 'babel' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, "list", *flags], check=True)


def test_the_examples_in_an_error_are_on_the_readers_clock(cli, monkeypatch):
    monkeypatch.setenv("LC_TIME", "en_US.UTF-8")
    assert '"tomorrow 9:00 AM"' in cli("add job --at someday --remind hello").err
    assert cli("add job --at 'tomorrow 9:00 AM' --remind hello").status == 0
