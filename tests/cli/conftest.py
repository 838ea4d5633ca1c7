import json
import shlex
from typing import NamedTuple

import pytest

from runbell.cli.main import run


class Printed(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(home, tmp_path, capsys, monkeypatch):
    """Carry out a command line in this process, from an empty folder."""
    monkeypatch.setenv("RUNBELL_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    return lambda line: Printed(run(shlex.split(line)), *capsys.readouterr())
