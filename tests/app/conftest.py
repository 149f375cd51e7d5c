"""A home with three jobs, for the tests of commands."""

import pytest

from tests.support import HOUR, job, run_jobfate, sacct_text

EXPORT = sacct_text(
    [
        job(1, ReqMem="2G", JobName="größe"),
        job(2, submit=HOUR, ran=4 * HOUR, State="TIMEOUT", User="bo", JobName='=HYPERLINK("x")'),
        job(3, submit=2 * HOUR, ran=0, State="CANCELLED", NodeList="None assigned", JobName="\x1b]0;x[red]"),
    ]
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    assert run_jobfate("import", "-", "--home", folder, input=EXPORT).returncode == 0
    return folder
