def add(cli, sqlite, text):
    assert cli(f"add change --every 1h --db {sqlite.url} --sql '{text}'").status == 0


def test_preview_prints_the_count_and_the_first_rows(cli, sqlite):
    add(cli, sqlite, "DELETE FROM ads WHERE id < 4")
    assert cli("preview change --limit 2").out.splitlines() == [
        "DELETE FROM ads WHERE id < 4 matches 3 rows now.",
        "id  code  live  views",
        "1   ad_1  0     0",
        "2   ad_2  0     0",
        "… and 1 more.",
    ]


def test_preview_as_json_holds_any_value_and_writes_nothing(cli, sqlite):
    sqlite.execute("UPDATE ads SET code = x'00ff', live = NULL, views = 9e999")
    add(cli, sqlite, "DELETE FROM ads WHERE id = 1")
    before = sqlite.path.read_bytes()
    printed = cli("preview change --json").json
    assert printed["count"] == 1
    assert printed["rows"] == [{"id": 1, "code": "\\x00ff", "live": None, "views": "inf"}]
    assert sqlite.path.read_bytes() == before


def test_preview_shows_old_beside_new(cli, sqlite):
    sqlite.add_clicks()
    add(cli, sqlite, "UPDATE ads SET live = 1 WHERE id = 1; DELETE FROM ads WHERE id = 2")
    assert cli("preview change --limit 1").out.splitlines()[6:9] == [
        "Table   Row       Change",
        "ads     id = 1    live: 0 → 1",
        "clicks  id = 201  delete",
    ]
    before = {"id": 1, "code": "ad_1", "live": 0, "views": 0}
    first = {"table": "ads", "before": before, "after": before | {"live": 1}}
    assert cli("preview change --json").json["changes"][0] == first


def test_a_preview_that_cannot_be_derived_has_no_count(cli, sqlite):
    add(cli, sqlite, "DROP TABLE ads")
    note = 'There is no preview of "DROP TABLE ads", as it is not an UPDATE or a DELETE.'
    assert cli("preview change").out == f"{note}\n"
    expected = {"count": None, "rows": [], "changes": [], "statements": [], "notes": [note]}
    assert cli("preview change --json").json == expected


def test_a_preview_that_the_database_refuses_fails(cli, sqlite):
    add(cli, sqlite, "DELETE FROM nowhere WHERE 1")
    assert cli("preview change") == (1, "", "The database said: no such table: nowhere.\n")


def test_the_preview_of_a_one_off_that_matches_nothing_says_that_it_would_fail(cli, sqlite):
    cli(f"add change --at 2099-01-01 --db {sqlite.url} --sql 'DELETE FROM ads WHERE id = 77'")
    assert cli("preview change").out.endswith("at least 1 row, so a run now would fail.\n")


def test_add_warns_of_a_mistyped_column_and_preview_and_doctor_fail(cli, database):
    text = "UPDATE ads SET staus = 0 WHERE id = 7"
    added = cli(f"add change --every 1h --db {database.url} --sql '{text}'")
    assert (added.status, "Warning: The database said: " in added.err) == (0, True)
    for printed in (cli("preview change"), cli("doctor")):
        assert (printed.status, "staus" in printed.out + printed.err) == (1, True)


def test_preview_tries_the_values_that_it_is_given(cli, sqlite):
    sql = "--sql 'DELETE FROM ads WHERE id < :n' --param 'n=${value:n}'"
    assert cli(f"add change --every 1h --db {sqlite.url} {sql}").status == 0
    assert cli("preview change --value n=4 --json").json["count"] == 3
    assert "--value n=TEXT" in cli("preview change").err
    assert '"n" twice' in cli("preview change --value n=4 --value n=5").err
