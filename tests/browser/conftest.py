import pytest

from tests.browser.dashboard import chromium, chromium_path


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        pytest.skip("Chromium is not installed")
    with chromium() as launched:
        yield launched
