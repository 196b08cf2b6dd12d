import pytest

from runtime.repository.components import components


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_repository_of_the_first_release_opens_whole(released, kind):
    old = released(kind)
    first = {each["name"]: (each["from"], each["to"]) for each in old("migrate")["tables"]}
    assert first["history"][0] == first["users"][0] == first["ledger"][0] == 1
    assert first["audit"][0] == 0
    assert all(each["from"] == each["to"] for each in old("migrate")["tables"])
    old.assert_goes_on()


def test_components_keep_the_names_and_files_that_repositories_have():
    assert {each.name: each.part for each in components()}.items() >= {
        "audit": "audit",
        "history": "runs",
        "ledger": "",
        "lineage": "audit",
        "logins": "",
        "nonces": "nonces.db",
        "refresh_dates": "plans",
        "schedules": "schedules",
        "sequences": "sequences",
        "subscriptions": "subscriptions",
        "topic_rows": "topics_rows",
        "topics": "topics",
        "users": "",
    }.items()
