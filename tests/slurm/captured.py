"""Slurm 25.11 as its captured output, with every command recorded. A TimeMin that is set shows in the next listing."""

import re

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.units import slurm_duration
from jobfate.core.services.models import training
from jobfate.core.slurm.client import Slurm, SlurmError
from jobfate.core.slurm.queue import parse_queue
from tests.support import HOUR, SANDBOX, import_rows, job

LISTING = (SANDBOX / "25.11" / "scontrol-show-job.txt").read_text()
WAITING = re.search(r"JobId=59 .*?\n\n", LISTING, re.DOTALL)[0]


def waiting(job_id, **fields):
    """A copy of a captured job that waits for resources, with a limit of an hour."""
    record = WAITING.replace("JobId=59", f"JobId={job_id}")
    for key, value in fields.items():
        record, found = re.subn(rf"(?<= ){key}=\S*", f"{key}={value}", record, count=1)
        record = record if found else f"{record[:-1]}   {key}={value}\n\n"
    return record


def with_quick_history(centre, users):
    """These users ask for an hour, and run for 20 s."""
    own = {"Cluster": "sandbox", "Timelimit": "01:00:00", "NCPUS": 1}
    rows = [job(900_000 + n, n * HOUR, ran=20, User=users[n % len(users)], **own) for n in range(100)]
    import_rows(centre, rows)
    training.train(centre, OPERATOR)
    return centre


class CapturedSlurm(Slurm):
    def __init__(self, listing=LISTING):
        super().__init__(1)
        self.listing, self.commands, self.is_down, self.before_update = listing, [], False, lambda: None
        self.answers = {
            "config": "ClusterName = sandbox\nSLURM_VERSION = 25.11.7\nSchedulerParameters = time_min_as_soft_limit",
            "partition": "PartitionName=batch MaxTime=2-00:00:00 QoS=N/A",
            "qos": "normal|\nshort|00:30:00",
            "user": "Operator",
        }

    @property
    def updates(self):
        return [" ".join(command[2:]) for command in self.commands if command[1] == "update"]

    def change(self, job_id, key, value):
        self.listing = re.sub(
            rf"(JobId={job_id} .*? {key}=)\S*", rf"\g<1>{value}", self.listing, count=1, flags=re.DOTALL
        )

    def ask(self, *command):
        if self.is_down:
            raise SlurmError("Unable to contact slurm controller")
        if command[1] == "update":
            self.before_update()
            minutes = int(command[3].removeprefix("TimeMin="))
            self.change(
                command[2].removeprefix("JobId="), "TimeMin", slurm_duration(60 * minutes) if minutes else "N/A"
            )
        self.commands.append(command)
        if command[0] == "squeue":
            found = parse_queue(self.listing).get(command[3].removeprefix("--jobs="))
            return f"{found.state}|{slurm_duration(found.limit_s)}|(null)\n" if found else ""
        return self.listing if command[-1] == "job" else next((a for w, a in self.answers.items() if w in command), "")
