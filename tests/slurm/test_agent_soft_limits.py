"""The mode of Slurm 23.11 and later, against captured 25.11 output and the commands that the agent would run."""

import shutil
import time
from contextlib import suppress
from unittest import mock

import pytest

from jobfate.app.ui import account
from jobfate.core.access.viewer import OPERATOR, ForbiddenError, Role, Viewer
from jobfate.core.errors import JobfateError
from jobfate.core.jobs.site import TRES_MINUTES, Place, Site
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.agent import record, safety
from jobfate.core.services.agent.cycle import Agent, UnsafeError, only_agent
from jobfate.core.services.changes import compare, sides
from jobfate.core.slurm.client import SlurmError
from jobfate.core.slurm.queue import parse_queue
from jobfate.core.slurm.time_min import lacks_its_time
from jobfate.core.store import audit
from tests.app.views import opened
from tests.slurm.captured import LISTING, CapturedSlurm, waiting, with_quick_history
from tests.support import EVERYTHING, SANDBOX, import_rows, job

USERS = [f"user{n:02}" for n in range(1, 9)]
SUBMITTED_TS = parse_queue(LISTING)["59"].submit_ts


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    centre = with_quick_history(Centre(tmp_path_factory.mktemp("agent")), USERS)
    centre.database.close()
    return centre.home


@pytest.fixture
def centre(trained_home, tmp_path):
    return Centre(shutil.copytree(trained_home, tmp_path / "home"))


def cycle(centre, slurm, apply=True):
    """Each by a new agent, as after a restart."""
    return Agent(centre, slurm, apply).cycle()


def actions(centre):
    return record.actions(centre, OPERATOR, "sandbox").set_index("job_id")


@pytest.mark.parametrize("version", ["22.05", "25.11"])
def test_the_captured_queues_are_read(version):
    queue = parse_queue((SANDBOX / version / "scontrol-show-job.txt").read_text())
    job = queue["59"]
    assert (job.user, job.limit_s, job.cpus, job.nodes, job.mem_mb, job.is_pending) == (
        "user02",
        3600,
        6,
        6,
        3000,
        True,
    )
    assert {f"50_{task}" for task in range(5, 21)} <= {own.job_id for own in queue.values() if own.is_pending}


def test_only_time_min_is_written_by_task_and_only_once(centre):
    slurm = CapturedSlurm()
    done = cycle(centre, slurm)
    assert {"JobId=59 TimeMin=1", "JobId=50_5 TimeMin=1", "JobId=50_20 TimeMin=1"} <= set(slurm.updates)
    assert all(len(update.split()) == 2 and " TimeMin=" in update for update in slurm.updates)
    assert not {"JobId=50", "JobId=35", "JobId=51", "JobId=50_3"} & {update.split()[0] for update in slurm.updates}
    assert (done.mode, done.changed) == ("soft limit", len(slurm.updates))
    assert sum(command[-1] == "job" for command in slurm.commands) == 1
    assert cycle(centre, slurm).changed == 0


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"TimeMin": "00:10:00"}, "own TimeMin"),
        ({"Deadline": "2027-01-01T00:00:00"}, "deadline"),
        ({"HetJobId": "1"}, "heterogeneous"),
        ({"TimeLimit": "3-00:00:00"}, "more time than it may"),
        ({"QOS": "short"}, "more time than it may"),
        ({"TimeLimit": "UNLIMITED"}, "no time limit"),
        ({"TimeLimit": "1-12:00:00"}, "reservation"),
        ({"FedOrigin": "west", "FedViableSiblings": "west,east"}, "federated"),
        ({"Reason": "Dependency"}, "may not start yet"),
        ({"Reason": "AssocGrpCPURunMinutesLimit"}, "minutes of use"),
        ({"Comment": "please NoJobfate"}, "opted out"),
        ({"Account": "closed"}, "scope"),
        ({"Partition": "batch,gpu"}, "scope"),
    ],
)
def test_jobs_that_it_could_harm_or_may_not_touch_are_skipped(centre, fields, reason):
    centre.settings.agent_accounts, centre.settings.agent_partitions = ["!closed"], ["batch"]
    slurm = CapturedSlurm(waiting(1, **fields) + waiting(2))
    slurm.answers["reservation"] = f"ReservationName=maintenance StartTime={time.time() + 86_400:.0f}"
    (skipped,) = cycle(centre, slurm).skipped
    assert (reason in skipped, slurm.updates) == (True, ["JobId=2 TimeMin=1"])


@pytest.mark.parametrize("limit", [*TRES_MINUTES, "GrpWall"])
@pytest.mark.parametrize("holder", ["its QOS", "its partition's QOS", "its account", "a parent"])
def test_any_limit_in_minutes_on_any_holder_counts(limit, holder):
    records = {
        "its QOS": {"Name": "normal"},
        "its partition's QOS": {"Name": "part"},
        "its account": {"Account": "chem", "User": "ada"},
        "a parent": {"Account": "science"},
    }
    qos, associations = (
        [*records.values()][:2],
        [*[*records.values()][2:], {"Account": "chem", "ParentName": "science"}],
    )
    site, place = (
        Site({}, [{"PartitionName": "batch", "QoS": "part"}], qos, associations),
        Place("ada", "chem", "batch", "normal"),
    )
    assert not site.counts_minutes(place)
    records[holder][limit] = "cpu=70"
    assert site.counts_minutes(place)


@pytest.mark.parametrize(("flags", "is_skipped"), [("MAGNETIC", True), ("HOURLY", True), ("SPEC_NODES", False)])
def test_a_reservation_under_way_counts_if_it_takes_jobs_in_or_comes_again(centre, flags, is_skipped):
    slurm, now_ts = CapturedSlurm(waiting(1)), int(time.time())
    slurm.answers["reservation"] = f"ReservationName=r StartTime={now_ts - 60} EndTime={now_ts + 600} Flags={flags}"
    assert (bool(cycle(centre, slurm).skipped), bool(slurm.updates)) == (is_skipped, not is_skipped)


def test_a_new_user_and_a_job_that_someone_forged_are_left_alone(centre):
    slurm = CapturedSlurm(waiting(1, UserId="newcomer(9)") + waiting(2) + waiting(2, TimeLimit="00:05:00"))
    cycle(centre, slurm)
    assert (slurm.updates, actions(centre).loc["1", "note"]) == ([], "too little history")


def test_the_cap_holds_over_restarts_and_serves_the_head_first(centre):
    centre.settings.agent_updates_a_minute = 2
    slurm = CapturedSlurm("".join(waiting(n, Priority=n) for n in range(1, 6)))
    assert [cycle(centre, slurm).predicted for _ in range(2)] == [5, 0]
    assert slurm.updates == ["JobId=5 TimeMin=1", "JobId=4 TimeMin=1"]


def test_a_change_is_on_record_before_it_is_made_and_is_made_good_after_a_death(centre):
    def die():
        raise KeyboardInterrupt

    slurm = CapturedSlurm(waiting(1))
    slurm.before_update = die
    with pytest.raises(KeyboardInterrupt):
        cycle(centre, slurm)
    assert actions(centre).loc["1", ["state", "requested_s", "predicted_s"]].tolist() == ["setting", 3600, 60]
    slurm.before_update = lambda: None
    assert cycle(centre, slurm).changed == 1


def test_nothing_is_forgotten_while_slurmctld_is_down_and_losing_the_setting_undoes_all(centre):
    slurm = CapturedSlurm(waiting(1))
    running = Agent(centre, slurm, apply=True)
    running.cycle()
    slurm.is_down = True
    with pytest.raises(SlurmError):
        running.cycle()
    slurm.is_down, slurm.answers["config"] = False, "ClusterName = sandbox\nSLURM_VERSION = 25.11.7"
    with pytest.raises(UnsafeError, match="time_min_as_soft_limit"):
        running.cycle()
    assert slurm.updates == ["JobId=1 TimeMin=1", "JobId=1 TimeMin=0"]


def test_a_proof_that_arrives_during_a_cycle_never_leads_to_a_plan_without_its_mark(centre, monkeypatch):
    def check_ends_meanwhile(*_):
        audit.set_fact(centre.database, "sandbox", "proof", {"of": "/etc/prolog on (22, 5)", "ts": time.time()})
        return 0

    slurm = CapturedSlurm(waiting(1))
    slurm.answers["config"] = "ClusterName = sandbox\nSLURM_VERSION = 22.05.8\nPrologSlurmctld = /etc/prolog"
    slurm.answers["user"] = "Administrator"
    monkeypatch.setattr(safety, "undo", undo := mock.Mock(side_effect=check_ends_meanwhile))
    with suppress(UnsafeError):
        cycle(centre, slurm)
    assert (undo.called, slurm.updates) == (True, [])


def test_only_one_agent_acts(centre):
    with only_agent(centre, CapturedSlurm(), True), pytest.raises(JobfateError, match="Another agent"):
        only_agent(Centre(centre.home), CapturedSlurm(), True).__enter__()


def test_only_an_admin_has_the_switch_and_it_clears_everything(centre, monkeypatch):
    slurm, manager = CapturedSlurm(waiting(1)), Viewer("boss", Role.MANAGER)
    cycle(centre, slurm)
    opened(centre, "agent").main.button[0].click().run()
    assert (cycle(centre, slurm).released, slurm.updates[-1]) == (1, "JobId=1 TimeMin=0")
    monkeypatch.setattr(account, "signed_in_viewer", lambda *_: manager)
    assert not opened(centre, "agent").main.button
    with pytest.raises(ForbiddenError):
        safety.resume(centre, manager, "sandbox")


def test_after_a_stop_the_waiting_jobs_get_their_plans_back_unless_their_owners_changed_them(centre):
    slurm = CapturedSlurm(waiting(1) + waiting(2))
    cycle(centre, slurm)
    plan_of_first = next(update for update in slurm.updates if update.startswith("JobId=1 "))
    assert safety.stop_and_undo(centre, OPERATOR, slurm, "sandbox")[0] == 2
    assert cycle(centre, slurm).changed == 0
    slurm.listing = waiting(1) + waiting(2, TimeLimit="00:30:00")
    safety.resume(centre, OPERATOR, "sandbox")
    assert (cycle(centre, slurm).changed, slurm.updates[-1]) == (1, plan_of_first)
    assert actions(centre).loc[["1", "2"], "state"].tolist() == ["set", "released"]


def synced(job_id, submit_s, start_s, ran, **fields):
    moments = {"Submit": submit_s, "Start": start_s, "End": start_s + ran}
    return job(job_id, ran=ran, Cluster="sandbox", **fields) | {k: int(SUBMITTED_TS + s) for k, s in moments.items()}


def test_an_underestimate_gets_its_runtime_from_accounting_and_its_delay_to_others(centre):
    """Job 1 starts at 10, is planned to end at 70, and ends at 410. Job 7 came first, and starts at 300."""
    slurm = CapturedSlurm(waiting(1))
    cycle(centre, slurm)
    slurm.listing = ""
    import_rows(centre, [synced(1, 0, 10, 400), synced(7, -50, 300, 5)])
    cycle(centre, slurm)
    assert actions(centre).loc["1", ["runtime_s", "overrun_s", "delay_s"]].tolist() == [400, 340, 230]
    assert "let Slurm plan with 1 min" in opened(centre, "jobs", {"job": "1"}).info[0].value
    assert opened(centre, "agent", {"tab": "Underestimates"}).metric[3].value == "3 min 50 s"


def test_a_control_is_left_alone_and_compare_reads_the_effect(centre, monkeypatch):
    centre.settings.agent_control_share = 0.5
    monkeypatch.setattr(centre.database, "secret", lambda: "seed")
    slurm = CapturedSlurm("".join(waiting(n + 1, UserId=f"{USERS[n % 8]}(1)") for n in range(64)))
    cycle(centre, slurm)
    arms = audit.open_actions(centre.database, "sandbox").set_index("job_id")["arm"]
    assert sorted(update.split()[0][6:] for update in slurm.updates) == sorted(arms.index[arms == "agent"])
    assert arms.groupby(arms.index.astype(int) % 8).nunique().max() == 1
    waits_s = arms.map({"agent": 100, "control": 700})
    import_rows(
        centre, [synced(n, n * 50_000, n * 50_000 + waits_s[str(n)], 9, User=USERS[n % 8]) for n in range(1, 65)]
    )
    found = compare.compare(centre, OPERATOR, sides.trial(centre, OPERATOR, EVERYTHING)).measures["mean_wait_s"]
    assert (found.like_for_like, found.is_clear) == (pytest.approx(-600), True)


def test_a_plan_that_is_newer_than_the_listing_is_undone_too(centre):
    slurm = CapturedSlurm(waiting(1))
    stale = parse_queue(slurm.listing)
    cycle(centre, slurm)
    cleared = safety.undo(centre, slurm, safety.current_actions(centre, "sandbox", stale), stale)
    assert (cleared, slurm.updates[-1]) == (1, "JobId=1 TimeMin=0")


def test_a_job_that_is_requeued_after_its_end_is_still_undone(centre):
    slurm = CapturedSlurm(waiting(1))
    for state, restarts in (("PENDING", 0), ("FAILED", 0), ("PENDING", 1)):
        slurm.change(1, "JobState", state)
        slurm.change(1, "Restarts", restarts)
        cycle(centre, slurm)
    assert safety.stop_and_undo(centre, OPERATOR, slurm, "sandbox") == (1, 0)


@pytest.mark.parametrize(("stamp", "is_cut"), [("", True), (",restored=0", False)])
def test_a_job_requeued_with_a_cut_limit_is_told_from_one_that_its_owner_lowered(stamp, is_cut):
    (job,) = parse_queue(waiting(1, Restarts=1, TimeLimit="00:02:00", AdminComment=f"jobfate:orig=60{stamp}")).values()
    assert lacks_its_time(job) == is_cut
