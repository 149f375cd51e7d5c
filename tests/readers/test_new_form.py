"""A new form takes one file in `core/readers/forms`, and no change to any other."""

import sys

import pytest

from jobfate.core.readers import forms
from tests.support import import_text, jobs_in

EPILOG_LOG = '''
"""A site's epilog log: `EPILOG JOB USER STATE START END`."""

from collections.abc import Iterator

import numpy as np

from ..lines import Lines, line_blocks
from ..reading import Batch, Form, Reading, ReadOptions, Rows, Text, rows_of_records
from ..records import batches_of

_FIELDS = ("JobID", "User", "State", "Start", "End")  # sacct's names


def _rows(block: Lines) -> Rows:
    records = [dict(zip(_FIELDS, line.split()[1:], strict=False)) for line in block.text.to_pylist()]
    return rows_of_records(records, block.first_number + np.arange(len(records)), [])


def _read(text: Text, options: ReadOptions, reading: Reading) -> Iterator[Batch]:
    return batches_of(map(_rows, line_blocks(text.blocks)), options, reading)


FORM = Form("epilog log", lambda head, _: head.startswith("EPILOG "), _read)
'''


@pytest.fixture
def _added(tmp_path, monkeypatch):
    (tmp_path / "epilog_log.py").write_text(EPILOG_LOG)
    monkeypatch.setattr(forms, "__path__", [*forms.__path__, str(tmp_path)])
    yield
    sys.modules.pop(f"{forms.__name__}.epilog_log", None)


@pytest.mark.usefixtures("_added")
def test_a_module_among_the_forms_is_all_that_an_import_needs(centre):
    report = import_text(centre, "EPILOG 17 ada TIMEOUT 1767571200 1767574800\nEPILOG oops\n")

    assert (report.form, report.attempts_added, report.rows_rejected) == ("epilog log", 1, 1)
    [job] = jobs_in(centre).itertuples()
    assert (job.job_id, job.user, job.outcome, job.elapsed_s) == ("17", "ada", "timeout", 3600)
