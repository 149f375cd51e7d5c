import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.advise.script import request_in, with_options
from jobfate.core.errors import InputError
from jobfate.core.jobs.sbatch import parse_memory_mb, parse_time_s, requested_limit_s


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1:01", 2), ("2:30:00", 150), ("1-12", 2160), ("1-0:30", 1470), ("2-03:00:00", 3060)],
)
def test_every_spelling_of_a_time(text, minutes):
    assert parse_time_s(text) == 60 * minutes


@pytest.mark.parametrize(("text", "mb"), [("4000", 4000), ("500M", 500), ("16g", 16_384), ("1TB", 2**20), ("2048K", 2)])
def test_every_spelling_of_memory(text, mb):
    assert parse_memory_mb(text) == mb


def test_short_long_and_abbreviated_options():
    script = """#!/bin/bash
        # a comment
#SBATCH -J "my run" -p gpu,long -t10   # the first time
##SBATCH --mem=1T
#SBATCH --nodes 2 --ntasks-per-node=4 -c 3 --mem-per-cpu=1G --exclusive
#SBATCH --gres=gpu:a100:2 --array=1-9%2 --time-min=5 --acc=physics
#SBATCH --time=2:00:00
srun solve
#SBATCH --time=99:00:00
"""
    found = request_in(script, "ada", "job.sh")
    assert (found.name, found.partition, found.account, found.limit_s) == ("my run", "gpu", "physics", 7200)
    assert (found.nodes, found.cpus, found.gpus, found.mem_mb, found.is_array) == (2, 24, 4, 24 * 1024, True)


def test_a_bare_script_leaves_everything_to_slurm():
    found = request_in("echo hello", "ada", "job.sh")
    assert (found.name, found.cpus, math.isnan(found.limit_s), math.isnan(found.mem_mb)) == ("job.sh", 1, True, True)


def test_a_bad_value_is_named():
    with pytest.raises(InputError, match="'soon' is not a time"):
        request_in("#SBATCH -t soon", "ada")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "#SBATCH -J a -t 10 --mem-per-cpu=1G # why\nrun -t 5",
            "#SBATCH -J a --time=01:00:00 --mem=2G # why\nrun -t 5",
        ),
        ("#!/bin/sh\r\nrun\r\n", "#!/bin/sh\r\n#SBATCH --time=01:00:00\r\n#SBATCH --mem=2G\r\nrun\r\n"),
        ("#SBATCH --mem=9G\n\nrun", "#SBATCH --mem=2G\n#SBATCH --time=01:00:00\n\nrun"),
    ],
)
def test_rewriting_touches_nothing_else(before, after):
    assert with_options(before, {"time": "01:00:00", "mem": "2G"}) == after


@given(
    st.lists(st.sampled_from(["#SBATCH", " ", "\n", "-t", "--time=", "--mem", "-N", "2", "1:00", "x", "="])).map(
        "".join
    )
)
def test_a_script_that_can_be_read_reads_back_as_rewritten(script):
    with suppress(InputError):
        request_in(script, "ada")
        assert request_in(with_options(script, {"time": "7"}), "ada").limit_s == 420


def test_the_limit_of_a_submit_line_ignores_the_wrapped_command():
    assert requested_limit_s("sbatch -J x -t 60 --wrap srun -t 1 sleep") == 3600
    assert math.isnan(requested_limit_s("sbatch --wrap srun -t 1 sleep"))


def test_a_flag_is_added_once_below_what_would_undo_it():
    script, options = (
        "#!/bin/sh\n#SBATCH -t 5 --signal TERM\n#SBATCH --no-requeue\nrun\n",
        {"requeue": "", "signal": "USR1"},
    )
    corrected = with_options(script, options)
    assert corrected == "#!/bin/sh\n#SBATCH -t 5 --signal=USR1\n#SBATCH --no-requeue\n#SBATCH --requeue\nrun\n"
    assert with_options(corrected, options) == corrected
