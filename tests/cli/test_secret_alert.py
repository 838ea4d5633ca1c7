import io

import pytest


@pytest.fixture
def piped(cli, monkeypatch):
    def piped(line, data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli(line)

    return piped


@pytest.mark.parametrize(("data", "value"), [(b"a b\n", "a b"), (b"a\r\n", "a"), (b"a\n\n", "a\n")])
def test_secret_set_drops_one_final_newline_and_says_where_it_is(piped, scheduler, data, value):
    assert "secrets.json, which only you can read" in piped("secret set key", data).out
    assert scheduler.secrets.get("key") == value


@pytest.mark.parametrize("data", [b"", b"\xff\xfe", b"x" * 70_000])
def test_a_secret_that_is_no_usable_text_is_refused(piped, scheduler, data):
    assert (piped("secret set key", data).status, scheduler.secrets.names()) == (2, {})


def test_secrets_are_listed_with_their_users_and_without_values(cli, piped):
    piped("secret set key", b"hunter2")
    cli("add job --every 1h --env 'A=${secret:key}' --env 'B=${secret:gone}' -- true")
    assert (
        cli("secret list").out == "NAME  KEPT IN  USED BY\ngone  not set  job\nkey   file     job\n"
    )
    assert "job will fail until it is set again" in cli("secret remove key").err
    assert cli("secret remove key").status == 2


def test_a_removed_task_is_a_user_of_the_secrets_that_are_set(cli, piped):
    piped("secret set key", b"hunter2")
    cli("add job --every 1h --env 'A=${secret:key}' --env 'B=${secret:gone}' -- true")
    cli("remove job")
    assert cli("secret list").out == "NAME  KEPT IN  USED BY\nkey   file     the removed task job\n"


def test_add_says_where_a_typed_credential_went(cli):
    added = cli(
        "add job --every 1h --http https://example.org --header 'Authorization: Bearer abc'"
    )
    assert 'is now the secret "example.org.authorization", kept in ' in added.out
    assert "abc" not in added.out + cli("show job").out


def test_a_secret_in_the_wrong_place_is_refused(cli):
    added = cli("add job --every 1h --shell 'echo ${secret:key}'")
    assert added.status == 2
    assert "not filled in on a command line" in added.err


def test_an_alert_is_added_tried_and_removed(cli, piped, web):
    assert piped("alert add --name chat", f"json://{web.address}/\n".encode()).status == 0
    assert (cli("alert test").status, len(web.received)) == (0, 1)
    web.answers["/"] = (500, {}, [])
    assert cli("alert test chat").status == 1
    assert cli("alert list").out == "NAME  UNSENT\nchat  0 notices\n"
    assert [cli("alert remove chat").status for _ in range(2)] == [0, 2]
