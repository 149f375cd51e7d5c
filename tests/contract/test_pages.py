"""Saved links still open what they did. The home has a model, or some pages would start training one."""

from contextlib import closing

import pytest

from jobfate.core.services.centre import Centre
from tests.contract import pages
from tests.contract.frozen import assert_kept, recorded

PAGES = recorded("pages")


@pytest.fixture(scope="module")
def centre(trained_home):
    opened = Centre(trained_home)
    with closing(opened.database):
        yield opened


@pytest.mark.parametrize("address", PAGES)
def test_address(centre, address):
    assert_kept(PAGES[address], pages.shown(centre, address))
