"""Where a reference is not filled in, a job would take its text, or nothing, for the password."""

import pytest

from runbell import Call, Command, InputError, OnRequest, Shell, Sql, Task

URL = "postgresql://db.invalid/shop"


@pytest.mark.parametrize(
    ("action", "place"),
    [
        (Command(["zip", "-P", "${secret:zip}", "a.zip"]), "on a command line"),
        (Shell('tar c . | 7z a -si -p"${secret:7z}" a.7z'), "on a command line"),
        (Command(["gpg", "-c"], input="${secret:gpg}\n"), "in a command's input"),
        (Command(["mail", "ann"], input="Saved ${value:file}"), "in a command's input"),
        (Sql(URL, "ALTER USER ann PASSWORD '${secret:ann}'"), "in SQL"),
        (Sql(URL, "INSERT INTO keys VALUES (:key)", {"key": "${secret:api}"}), "in SQL"),
        (Call("shop:log_in", ["ann", "${secret:ann}"]), "in a call's arguments"),
        (Call("shop:send", kwargs={"day": "${due:%F}"}), "in a call's arguments"),
    ],
)
def test_such_a_task_is_refused(scheduler, action, place):
    with pytest.raises(InputError, match=f"is not filled in {place}"):
        scheduler.add(Task("job", OnRequest(), action))


@pytest.mark.parametrize(
    "action",
    [
        Shell("secret=$(pwgen); echo ${secret:4} ${secret:0:4} ${secret:-none}"),
        Command(["sh"], input="value=abc; n=1; echo ${value:n} ${due}"),
        Sql(URL, "INSERT INTO tips VALUES (:tip)", {"tip": "Write ${secret:NAME} there"}),
        Call("shop:send", ["${due}", "Your ${value:item} is here"]),
    ],
)
def test_a_shells_own_variable_and_other_text_are_not(scheduler, action):
    assert scheduler.add(Task("job", OnRequest(), action)) == ["job"]
