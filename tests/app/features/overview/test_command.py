"""`summary`."""

from tests.support import document


def test_summary_with_and_without_filters(home):
    whole = document("summary", "--home", home)
    assert (whole["jobs"], whole["success_rate"], whole["cpu_hours"], whole["utilization"]) == (3, 0.5, 20, 1)
    assert {name: count for name, count in whole["outcomes"].items() if count} == dict.fromkeys(
        ("completed", "timeout", "cancelled"), 1
    )
    later = document("summary", "--home", home, "--user", "bo", "--since", "2026-01-05T03:00")
    assert (later["jobs"], later["success_rate"], later["cpu_hours"]) == (1, 0, 8)


def test_what_is_not_known_is_null():
    empty = document("summary")
    assert (empty["jobs"], empty["success_rate"], empty["utilization"]) == (0, None, None)
