"""`compare`."""

from tests.support import document


def test_compare_takes_the_saved_change_two_periods_or_two_groups(demo):
    home = "--home", demo.home
    around = document("compare", *home)
    assert around["measures"]["timeout_rate"]["clear"]
    periods = document("compare", "--before=2026-06-09..2026-09-01", "--after=2026-09-01..2026-11-24", *home)
    assert periods == around
    groups = document("compare", "--groups=partition", "--first=gpu", *home)
    unlike = document("compare", "--groups=partition", "--first=gpu", "--second=cpu", *home)
    assert unlike["verdict"].startswith("This data cannot tell")
    assert (
        groups["first"]["outcomes"]["completed"]
        == document("summary", "--partition=gpu", *home)["outcomes"]["completed"]
    )
