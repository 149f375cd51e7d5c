"""What a site's Slurm is configured to do, and what it allows."""

import getpass
import math
import os
import re
from dataclasses import dataclass

from .client import Slurm, SlurmError
from .queue import QueuedJob, duration_s, moment_ts

SOFT_LIMITS_SINCE = (23, 11)


@dataclass(frozen=True)
class Config:
    cluster: str
    version: tuple[int, ...]
    has_soft_limits: bool
    prolog: str  # all PrologSlurmctld programs
    slurm_user: str


@dataclass(frozen=True)
class Allowances:
    """The longest limits, in seconds."""

    partitions: dict[str, float]
    qos: dict[str, float]
    associations: dict[tuple[str, str], float]  # by account and user

    def longest_s(self, job: QueuedJob) -> float:
        maxima_s = [self.partitions.get(name, math.inf) for name in job.partition.split(",")]
        return min(*maxima_s, self.qos.get(job.qos, math.inf), self.associations.get((job.account, job.user), math.inf))


def read_config(slurm: Slurm) -> Config:
    pairs = re.findall(r"^([\w\[\]]+)\s*= (.*)$", slurm.ask("scontrol", "show", "config"), re.MULTILINE)
    values = {key: value.strip() for key, value in pairs if value.strip() != "(null)"}
    if "ClusterName" not in values:
        raise SlurmError("scontrol show config names no cluster. Check SLURM_CONF.")
    version = tuple(map(int, re.findall(r"\d+", values.get("SLURM_VERSION", ""))[:3]))
    parameters = values.get("SchedulerParameters", "").lower().split(",")
    return Config(
        cluster=values["ClusterName"].lower(),
        version=version,
        has_soft_limits=version >= SOFT_LIMITS_SINCE and "time_min_as_soft_limit" in parameters,
        prolog=" ".join(value for key, value in values.items() if re.fullmatch(r"PrologSlurmctld(\[\d+\])?", key)),
        slurm_user=values.get("SlurmUser", "").partition("(")[0],
    )


def admin_level(slurm: Slurm, config: Config) -> str:
    """This user's: `Administrator`, `Operator` or `None`."""
    if os.getuid() == 0 or getpass.getuser() == config.slurm_user:
        return "Administrator"
    return slurm.ask("sacctmgr", "-nP", "show", "user", getpass.getuser(), "format=AdminLevel").strip() or "None"


def shows_all_jobs(slurm: Slurm, config: Config) -> bool:
    """With PrivateData=jobs, sacct quietly shows an ordinary user their own jobs only."""
    is_private = re.search(r"^PrivateData\s*=.*jobs", slurm.ask("sacctmgr", "show", "config"), re.MULTILINE)
    return not is_private or admin_level(slurm, config) in {"Operator", "Administrator"}


def read_allowances(slurm: Slurm, cluster: str) -> Allowances:
    def walls_s(*query: str) -> dict[tuple[str, ...], float]:
        rows = [row.split("|") for row in slurm.ask("sacctmgr", "-nP", "show", *query).splitlines()]
        known = [(tuple(row[:-1]), duration_s(row[-1])) for row in rows if not math.isnan(duration_s(row[-1]))]
        return dict(sorted(known, key=lambda pair: -pair[1]))  # so that the shortest of several counts

    qos = {key[0]: wall_s for key, wall_s in walls_s("qos", "format=Name,MaxWall").items()}
    by_user = walls_s("assoc", f"cluster={cluster}", "format=Account,User,MaxWall")
    partitions = {}
    for record in _records(slurm, "partition"):
        stated_s = duration_s(record.get("MaxTime", ""))
        partitions[record["PartitionName"]] = min(qos.get(record.get("QoS", ""), math.inf), stated_s)
    return Allowances(partitions, qos, {(key[0], key[1]): wall_s for key, wall_s in by_user.items()})


def reservation_starts_ts(slurm: Slurm) -> list[float]:
    return [moment_ts(record["StartTime"]) for record in _records(slurm, "reservation") if "StartTime" in record]


def _records(slurm: Slurm, kind: str) -> list[dict[str, str]]:
    lines = slurm.ask("scontrol", "--all", "--oneliner", "show", kind).splitlines()
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if line.startswith(f"{kind.capitalize()}Name=")]
