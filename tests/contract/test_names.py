from tests.contract import names
from tests.contract.frozen import assert_no, recorded


def test_every_released_name_imports_and_takes_its_old_calls():
    assert_no(names.faults(recorded("names")))
