import json

import numpy as np
import pytest

from jobfate.core.access.viewer import OPERATOR, Role, Viewer
from jobfate.core.advise.request import NoteKind
from jobfate.core.advise.script import Request
from jobfate.core.jobs.sbatch import parse_memory_mb
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.models import training
from jobfate.core.services.models.advice import advise
from tests.support import HOUR, import_rows, import_text, job, job_numbered, run_jobfate, why

RUNS_S = np.random.default_rng(0).uniform(HOUR, 3 * HOUR, 300).astype(int)


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    """ada runs 1 to 3 h of her 24, in 4 of her 32 GiB. bo always times out, and nobody measures his memory."""
    opened = Centre(tmp_path_factory.mktemp("advice"))
    ada = {"Timelimit": "1-00:00:00", "ReqMem": "32G", "MaxRSS": "4G", "JobName": "align"}
    bo = {"User": "bo", "Timelimit": "1-00:00:00", "State": "TIMEOUT", "ReqMem": "8G", "JobName": "md"}
    rows = [job(2 * n + 1, submit=n * 4 * HOUR, wait=600, ran=ran, **ada) for n, ran in enumerate(RUNS_S)]
    rows += [job(2 * n + 2, submit=n * 9 * HOUR, wait=600, ran=24 * HOUR, **bo) for n in range(130)]
    import_rows(
        opened,
        [*rows, job(998, State="OUT_OF_MEMORY", **ada), job(999, User="cy", State="TIMEOUT", Timelimit="01:00:00")],
    )
    import_text(opened, "PARTITION|TIMELIMIT|CPUS|MEMORY|NODELIST\nbatch|1-00:00:00|8|64000|cn01\n")
    training.train(opened, OPERATOR)
    return opened


def test_the_advice_keeps_to_the_risk_and_frees_what_is_not_needed(centre):
    careful, bold = (advise(centre, OPERATOR, Request("ada", name="align", cpus=4), risk) for risk in (0.02, 0.5))
    assert np.mean(careful.advice.limit_s < RUNS_S) <= 0.02
    assert bold.advice.limit_s < careful.advice.limit_s <= 5 * HOUR
    assert 4096 < parse_memory_mb(careful.advice.options["mem"]) <= 6144
    assert careful.wait_as_asked_s == 600


def test_a_limit_that_is_too_short_is_raised(centre):
    found = advise(centre, OPERATOR, Request("ada", name="align", cpus=4, limit_s=HOUR)).advice
    assert found.limit_s >= 2 * HOUR
    assert (np.diff(found.timeout_chances) <= 1e-9).all()


def test_it_never_passes_the_partitions_maximum_nor_guesses_memory(centre):
    found = advise(centre, OPERATOR, Request("bo", name="md", cpus=4, limit_s=96 * HOUR)).advice
    assert found.options == {"time": "1-00:00:00"}
    assert [note.kind for note in found.notes] == [NoteKind.MEMORY_NOT_MEASURED, NoteKind.PARTITION_MAXIMUM]


@pytest.mark.parametrize(("viewer", "user"), [(OPERATOR, "cy"), (OPERATOR, "nobody"), (Viewer("bo", Role.USER), "ada")])
def test_with_too_little_history_it_says_so(centre, viewer, user):
    found = advise(centre, viewer, Request(user)).advice
    assert found.options == {}
    assert found.notes[0].kind is NoteKind.TOO_LITTLE_HISTORY


def test_the_command_reads_a_script_and_never_runs_it(centre, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/bash\n#SBATCH -J align -c 4 -t 1-0\n#SBATCH --mem=32G\ntouch {tmp_path / 'ran'}\n")
    found = json.loads(run_jobfate("advise", script, "--user", "ada", "--json", "--home", centre.home).stdout)
    assert f"+#SBATCH -J align -c 4 --time={found['time']}\n+#SBATCH --mem={found['mem']}" in found["diff"]
    assert f"#SBATCH --time={found['time']}" in run_jobfate("advise", "--job", "1", "--home", centre.home).stdout
    assert not (tmp_path / "ran").exists()


def test_a_script_is_corrected_by_the_verdict_of_its_job_even_without_history(centre, tmp_path):
    script, fixed = tmp_path / "job.sh", tmp_path / "fixed.sh"
    script.write_text("#!/bin/bash\n#SBATCH -t 60\nsolve\n")
    run_jobfate("advise", script, "--job", "999", "--output", fixed, "--home", centre.home)
    assert fixed.read_text() == "#!/bin/bash\n#SBATCH --time=02:00:00\nsolve\n"
    assert why(centre, 999).sbatch == ["#SBATCH --time=02:00:00"]


def test_after_a_job_the_advice_is_never_below_its_verdict_nor_against_it(centre):
    short_of_memory, at_the_maximum = (advise(centre, OPERATOR, job_numbered(centre, n)).advice for n in (998, 2))
    assert short_of_memory.options["mem"] == why(centre, 998).options["mem"] == "64000M"
    assert short_of_memory.limit_s <= 5 * HOUR
    assert at_the_maximum.options == {"signal": "B:USR1@300"}


def test_a_script_gets_more_than_its_last_run_was_killed_with(tmp_path):
    small = Centre(tmp_path)
    rows = [job(n + 1, submit=n * HOUR, JobName="fine", ReqMem="1G", MaxRSS="100M") for n in range(40)]
    greedy = {"submit": 50 * HOUR, "JobName": "greedy", "ReqMem": "50M", "MaxRSS": "900M"}
    import_rows(small, [*rows, job(50, **greedy), job(51, **greedy | {"JobName": "killed", "State": "OUT_OF_MEMORY"})])
    training.train(small, OPERATOR)
    for name in ("greedy", "killed"):
        found = advise(small, OPERATOR, Request("ada", name=name, cpus=4, mem_mb=50)).advice
        assert parse_memory_mb(found.options["mem"]) > 900
    assert found.notes[0].job_id == "51"
    already_raised = advise(small, OPERATOR, Request("ada", name="killed", cpus=4, mem_mb=1000)).advice
    assert parse_memory_mb(already_raised.options["mem"]) >= parse_memory_mb(why(small, 51).options["mem"])


def test_a_new_site_gets_advice_as_soon_as_it_has_enough_jobs(tmp_path):
    new, rows = Centre(tmp_path), [job(n + 1, submit=n * HOUR) for n in range(40)]
    for count, expected in ((24, "too little history"), (40, "#SBATCH --time=")):
        import_rows(new, rows[:count])
        assert expected in run_jobfate("advise", "--job", "1", "--home", tmp_path).stdout
