import pytest

from runbell import Cron, InputError, RunState
from runbell.templates import template


@pytest.mark.parametrize(
    ("key", "answers", "field", "told"),
    [
        ("backup", {"to": "new"}, "folder", "needs an answer"),
        ("backup", {"folder": "absent", "to": "new"}, "folder", "does not exist"),
        ("backup", {"folder": "Documents/letter.txt", "to": "new"}, "folder", "is not a folder"),
        ("backup", {"folder": "Documents", "to": "Documents/."}, "to", "folder to back up"),
        ("backup", {"folder": "Documents", "to": "no disk/new"}, "to", "drive connected"),
        ("backup", {"folder": "Documents", "to": "new", "keep": 0}, "keep", "from 1 to"),
        ("backup", {"folder": "Documents", "to": "new", "keep": "-1"}, "keep", "whole number"),
        ("backup", {"folder": "Documents", "to": "new", "when": "soonish"}, "when", "soonish"),
        ("disk", {"folder": "Documents", "disk": "."}, "disk", "holds the folder"),
        ("disk", {"folder": "Documents", "disk": "usb", "when": "daily"}, "when", "no set time"),
        ("dump", {"database": "absent.db", "to": "new"}, "database", "no database file"),
        ("dump", {"database": "oracle://a/b", "to": "new"}, "database", "kind of database"),
        ("drop", {"folder": "Documents", "to": "Documents"}, "to", "drop folder itself"),
        ("drop", {"folder": "Documents", "to": "new", "files": "../*"}, "files", "one pattern"),
        ("website", {"url": "my site"}, "url", "site's address"),
    ],
)
@pytest.mark.usefixtures("source")
def test_a_wrong_answer_names_its_question(
    scheduler, tmp_path, monkeypatch, key, answers, field, told
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=told) as raised:
        template(key).task(scheduler, **answers)
    assert raised.value.field_path[0] == field


def test_a_misspelt_template_or_question_gets_a_hint(scheduler):
    with pytest.raises(InputError, match='Did you mean "backup"'):
        template("bakup")
    with pytest.raises(InputError, match='Did you mean "folder"'):
        template("backup").task(scheduler, foldr="x")


def test_a_website_must_answer_and_say_its_words(add, scheduler, web):
    up = add("website", "up", url=web.url)()
    assert up.state is RunState.SUCCEEDED
    word = scheduler.output(up).decode().split()[-1]
    assert add("website", "says", url=web.url, text=word)().state is RunState.SUCCEEDED
    assert add("website", "lacks", url=web.url, text=".* (a)")().state is RunState.FAILED


def test_an_address_without_a_scheme_is_https(scheduler):
    assert (
        template("website").task(scheduler, url="example.com").action.url == "https://example.com"
    )


def test_a_reminder_shows_its_text(add, scheduler):
    add("reminder", text="Stretch.", when="every day at 9")()
    assert scheduler.task("job").task.triggers == (Cron("0 9 * * *"),)
    assert [notice.body for notice in scheduler.notices()] == ["Stretch."]
