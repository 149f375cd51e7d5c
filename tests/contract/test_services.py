"""What the services return for the fixed home, without a model."""

from contextlib import closing

import pytest

from jobfate.core.services.centre import Centre
from tests.contract import analyses, results
from tests.contract.frozen import assert_kept, recorded

RESULTS = recorded("results")


@pytest.fixture(scope="module")
def centre(fixed_home):
    opened = Centre(fixed_home)
    with closing(opened.database):
        yield opened


@pytest.mark.parametrize(("viewer", "chosen"), results.CASES)
def test_results_for_a_filter(centre, viewer, chosen):
    old = RESULTS[f"{viewer}, {chosen}"]
    assert_kept(old, results.answers(results.of_filter(centre, results.VIEWERS[viewer], results.FILTERS[chosen]), old))


@pytest.mark.parametrize("viewer", results.VIEWERS)
def test_results_for_a_viewer(centre, viewer):
    old = RESULTS[viewer]
    assert_kept(old, results.answers(results.of_viewer(centre, results.VIEWERS[viewer], recorded("job_ids")), old))


def test_results_of_the_analyses(centre):
    old = recorded("analyses")
    assert_kept(old, results.answers(analyses.of_tables(centre) | analyses.of_rules(centre), old))
