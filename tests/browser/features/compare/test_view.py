"""From a comparison to another policy."""

import pytest

pytestmark = pytest.mark.browser


def test_a_manager_learns_that_timeouts_fell_and_goes_on_to_another_policy(visitor):
    visitor.open("compare")
    visitor.sees("Clearly better than before: timeouts")
    visitor.page.get_by_role("link", name="Try another policy").click()
    visitor.sees("Cap at 24 hours")
