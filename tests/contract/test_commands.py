import pytest

from tests.contract import commands
from tests.contract.frozen import assert_kept, assert_no, recorded


def test_commands_keep_their_options():
    assert_kept(recorded("commands"), commands.interface())


def test_no_command_needs_more_than_it_did():
    now = commands.interface()
    assert_no(
        f"{command} needs {name}"
        for command, old in recorded("commands").items()
        for name, facts in now[command].items()
        if facts["required"] and name not in old
    )


def test_settings_keep_their_defaults():
    assert_kept(recorded("settings"), commands.settings())


@pytest.mark.parametrize(("line", "old"), recorded("statuses").items(), ids=list(recorded("statuses")))
def test_bad_input_keeps_its_status(fixed_home, line, old):
    assert_kept(old, commands.answer(fixed_home, line))
