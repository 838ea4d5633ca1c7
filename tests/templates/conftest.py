import pytest

from runbell.templates import template
from tests.support import ended


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "Documents").mkdir()
    (folder / "letter.txt").write_text("Dear Ann")
    return folder


@pytest.fixture
def to(tmp_path):
    return tmp_path / "Backups"


@pytest.fixture
def add(scheduler):
    """Save a template's task. Return a function that runs it to its end."""

    def add(key, name="job", **answers):
        scheduler.add(template(key).task(scheduler, name, **answers))
        return lambda **values: ended(scheduler, scheduler.run_now(name, values=values))

    return add
