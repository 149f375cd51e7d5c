"""What the query layer promises: stored totals and tiles change no answer, and a fault gives no wrong figure."""

import errno
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.access.erasure import digest_of
from jobfate.core.access.viewer import OPERATOR, Role, Viewer
from jobfate.core.errors import JobfateError
from jobfate.core.jobs.domains import DomainRule
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.admin import domains, erasure
from jobfate.core.services.ingest import importing
from jobfate.core.services.usage import occupancy, overview
from jobfate.core.services.whatif import replays
from jobfate.core.store import parts, query, rollups
from jobfate.core.store.sql import literal
from tests.support import EVERYTHING, HOUR, T0, document, import_rows, import_text, job

DAY = 24 * HOUR


@pytest.fixture(autouse=True)
def _every_month_is_large(monkeypatch):
    monkeypatch.setattr(query, "FEWEST_ROWS_TO_STORE", 0)


@pytest.fixture
def months(centre):
    """Three jobs in each of January, February and March."""
    users = ["ada", "bo", "cyrus"] * 3
    import_rows(centre, [job(n + 1, submit=(n // 3 * 30 + n) * DAY, User=user) for n, user in enumerate(users)])
    return centre


@pytest.fixture
def scanned(monkeypatch):
    """The months of the files that queries read."""
    seen, run = set(), query.JobQueries._run

    def noting(self, files, *arguments, **tables):
        seen.update(part.month for part in files)
        return run(self, files, *arguments, **tables)

    monkeypatch.setattr(query.JobQueries, "_run", noting)
    return seen


def jobs_by_user(centre, viewer=OPERATOR):
    return dict(centre.data(viewer).rollup(EVERYTHING, ["user"]).to_numpy())


def disk_is_full(*_arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


@given(st.text(st.characters(codec="utf-8")) | st.floats(allow_nan=False, min_value=-1e15, max_value=1e15))
def test_any_value_stays_a_value(value):
    assert query.run(f"SELECT {literal(value)}")[0][0].as_py() == value


def test_a_name_that_is_also_a_column_is_only_a_name(centre):
    import_rows(centre, [job(1, Partition="span_first", NodeList="cn[01,03]", NNodes=2), job(2)])
    assert overview.summary(centre, OPERATOR, JobFilter(partition=("span_first",))).jobs == 1


def test_after_an_import_only_its_month_is_scanned_again(months, scanned):
    assert jobs_by_user(months) == {"ada": 3, "bo": 3, "cyrus": 3}
    import_rows(months, [job(10, submit=70 * DAY)])
    scanned.clear()
    assert jobs_by_user(months) == {"ada": 4, "bo": 3, "cyrus": 3}
    assert scanned == {"2026-03"}


def test_a_large_import_leaves_the_summary_nothing_to_scan(centre, monkeypatch, scanned):
    monkeypatch.setattr(importing, "MOST_ATTEMPTS_LOADED", 3)
    import_text(centre, "PARTITION|CPUS|NODELIST\nbatch|8|cn01\n", cluster="alpha")
    import_rows(centre, [job(n + 1, submit=n * 20 * DAY) for n in range(5)])
    scanned.clear()
    assert document("summary", "--home", centre.home)["jobs"] == 5
    assert not scanned


def test_small_months_are_stored_by_quarter_and_still_give_any_period(months, monkeypatch):
    monkeypatch.setattr(query, "FEWEST_ROWS_TO_STORE", 2)
    import_rows(months, [job(10, submit=100 * DAY), job(11, submit=101 * DAY, State="PENDING", Start="", End="")])
    for days, jobs in ((200, 11), (90, 9), (45, 6), (34, 4), (200, 11)):
        assert Centre(months.home).data(OPERATOR).count(JobFilter(until_ts=T0 + days * DAY)) == jobs


def test_months_that_were_scanned_together_keep_their_own_totals(months, scanned):
    data, failed = months.data(OPERATOR), "outcome = 'failed'"
    assert (data.count(EVERYTHING, "job_number < 6"), data.count(EVERYTHING, failed)) == (5, 0)
    scanned.clear()
    each_month = [JobFilter(since_ts=T0 + (30 * n - 1) * DAY, until_ts=T0 + (30 * n + 20) * DAY) for n in range(3)]
    assert [data.count(month, "job_number < 6") for month in each_month] == [3, 2, 0]
    assert [data.count(month, failed) for month in each_month] == [0, 0, 0]
    assert not scanned


def test_a_corrected_job_leaves_the_totals_of_its_old_month(months):
    import_rows(months, [job(20, submit=20 * DAY, State="RUNNING", End="Unknown")])
    january = JobFilter(until_ts=T0 + 27 * DAY)
    assert overview.summary(months, OPERATOR, january).jobs == 4
    import_rows(months, [job(20, submit=20 * DAY, ran=10 * DAY)])
    assert overview.summary(months, OPERATOR, january).jobs == 3
    assert overview.summary(months, OPERATOR, EVERYTHING).outcomes["completed"] == 10


def test_a_changed_rule_applies_at_once_to_stored_totals(months):
    for user in ("ada", "bo"):
        domains.save_rules(months, OPERATOR, [DomainRule("user", user, "Physics")])
        physics = occupancy.usage_by(months, OPERATOR, JobFilter(domain=("Physics",)), "user")
        assert dict(physics[["user", "attempts"]].to_numpy()) == {user: 3}


def test_totals_that_an_admin_had_stored_are_masked_for_a_user(months, scanned):
    jobs_by_user(months)
    ada = Viewer("ada", Role.USER)
    months.data(ada).categories("user")
    scanned.clear()
    assert {name for name in jobs_by_user(months, ada) if not name.startswith("user-")} == {"ada"}
    assert not scanned


def test_an_erased_name_is_in_no_stored_total(months):
    def files_naming_him():
        return [path for path in months.home.glob("snapshot/rollups/*") if b"cyrus" in path.read_bytes()]

    jobs_by_user(months)
    assert files_naming_him()
    erasure.forget(months, OPERATOR, digest_of(months.database, "cyrus"))
    assert "cyrus" not in jobs_by_user(months)
    assert not files_naming_him()


def test_a_damaged_total_is_worked_out_again(months):
    expected = jobs_by_user(months)
    threes, sevens = (count.to_bytes(8, "little") * 3 for count in (3, 7))  # each of three users has three jobs
    totals = [path for path in months.home.glob("snapshot/rollups/*") if threes in path.read_bytes()]
    assert totals
    for path in totals:
        path.write_bytes(path.read_bytes().replace(threes, sevens))
    assert jobs_by_user(Centre(months.home)) == expected


def test_totals_that_cannot_be_stored_are_still_right(months, monkeypatch):
    monkeypatch.setattr(rollups, "_write", disk_is_full)
    assert jobs_by_user(months) == {"ada": 3, "bo": 3, "cyrus": 3}


def test_a_full_disk_gives_an_error_and_not_the_old_figures(months, monkeypatch):
    assert overview.summary(months, OPERATOR, EVERYTHING).jobs == 9
    with monkeypatch.context() as full:
        full.setattr(parts, "write_part", disk_is_full)
        import_rows(Centre(months.home), [job(10, submit=70 * DAY)])
        for _ in range(2):
            with pytest.raises(JobfateError, match=r"No space left.*Nothing is lost"):
                overview.summary(months, OPERATOR, EVERYTHING)
    assert overview.summary(months, OPERATOR, EVERYTHING).jobs == 10


def test_files_that_vanish_give_an_error_or_the_right_figures(months):
    data = months.data(OPERATOR)
    shutil.rmtree(months.home / "snapshot")
    with pytest.raises(JobfateError, match="could not be read"):
        data.count(EVERYTHING)
    assert overview.summary(months, OPERATOR, EVERYTHING).jobs == 9


def test_quantiles_from_lumps_are_exact(centre):
    waits_s = np.random.default_rng(0).lognormal(8, 0.3, 400).astype(int) * (np.arange(400) % 9 > 0)
    import_rows(centre, [job(n + 1, submit=n * 5 * HOUR, wait=int(wait_s)) for n, wait_s in enumerate(waits_s)])
    (row,) = occupancy.waits_by_size(centre, OPERATOR, EVERYTHING).itertuples()
    assert [row.median_wait_s, row.p90_wait_s] == pytest.approx(np.percentile(waits_s, [50, 90]), abs=1e-6)


def test_a_calibration_is_kept_until_its_jobs_change(centre, monkeypatch):
    import_rows(centre, [job(n + 1, submit=n * HOUR // 2, wait=n % 5 * 600) for n in range(80)])
    stage, made, calibrate = replays.ReplayScope.of(EVERYTHING), [], replays.calibrated_pools
    monkeypatch.setattr(replays, "calibrated_pools", lambda *given: made.append(calibrate(*given)) or made[-1])

    for restarted in (centre, Centre(centre.home)):
        (pool,) = replays.workload(restarted, OPERATOR, stage).pools
        assert len(made) == 1
        assert pool.resources.usable.tolist() == made[0][0].resources.usable.tolist()
    import_rows(centre, [job(100, submit=50 * HOUR)])
    replays.workload(centre, OPERATOR, stage)
    assert len(made) == 2
