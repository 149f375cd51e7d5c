"""What commands and routes say about the fixed home, without a model."""

import pytest

from tests.contract import commands, routes
from tests.contract.frozen import assert_kept, recorded

ANSWERS, IMPORTS = recorded("answers"), recorded("imports")


@pytest.mark.parametrize("line", ANSWERS)
def test_command(fixed_home, line):
    assert_kept(ANSWERS[line], commands.answer(fixed_home, line))


@pytest.mark.parametrize("name", IMPORTS)
def test_import(tmp_path, name):
    assert_kept(IMPORTS[name], commands.imported(tmp_path, name))


def test_the_released_backup_restores(tmp_path):
    assert_kept(recorded("restored"), commands.restored(tmp_path))


def test_routes_keep_their_parameters(fixed_home):
    assert_kept(recorded("routes"), routes.description(fixed_home))


@pytest.mark.parametrize("user", routes.USERS)
def test_routes(fixed_home, user):
    old = recorded("route_answers")[user]
    assert_kept(old, routes.answers(fixed_home, user, old))
