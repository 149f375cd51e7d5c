"""Nodes, partitions, capacity and downtime."""

import pytest

from tests.core.readers.support import holds, read_content, read_path, values
from tests.support import HOUR, SANDBOX, T0

EVENTS = """Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES
alpha||2026-01-05T00:00:00|Unknown||Cluster Registered TRES|cpu=64,node=2,gres/gpu=4
alpha|cn01|2026-01-05T01:00:00|2026-01-05T02:00:00|DOWN|fan|disk|cpu=32
alpha|cn02|2026-01-05T01:00:00|Unknown|DRAIN|memory|cpu=32
"""


@pytest.mark.parametrize("name", ["scontrol-show-node.txt", "sinfo-nodes.txt", "sinfo.txt"])
@pytest.mark.parametrize("version", ["22.05", "25.11"])
def test_a_node_in_several_partitions_is_one_node(version, name):
    read = read_path(SANDBOX / version / name)
    nodes = read.machine.nodes
    assert (values(nodes["node"]), read.problems) == ([f"node0{n}" for n in range(1, 7)], [])
    holds(nodes.iloc[0], partitions="batch,scavenge")
    if name == "sinfo.txt":
        assert "does not give the nodes' CPUs" in read.warnings
    else:
        holds(nodes.iloc[0], cpus=4, mem_mb=4000)


def test_scontrol_gives_usable_cpus_gpus_and_limits():
    read = read_content(
        "NodeName=g1 CPUEfctv=62 CPUTot=64 Gres=gpu:a100:2(S:0-1),gpu:1g.5gb:7 State=IDLE\n"
        "NodeName=g2 CPUTot=64 State=FUTURE\n"
        "NodeName=cn[01-10] CPUs=32\n"
        "PartitionName=long\n   MaxTime=7-00:00:00\nada@login:~$ \n"
        "PartitionName=open MaxTime=UNLIMITED\n",
        as_of_ts=T0,
    )
    assert values(read.machine.nodes["node"]) == ["g1"]
    holds(read.machine.nodes.iloc[0], cpus=62, gpus=9, start_ts=T0)
    assert values(read.machine.partitions["max_limit_s"]) == [7 * 24 * HOUR, None]
    assert (list(read.rejected), "FUTURE" in read.warnings) == ([3], True)


def test_long_sinfo_with_a_blank_reservation_and_a_repeated_header():
    listing = (
        "PARTITION AVAIL  TIMELIMIT   JOB_SIZE NODES STATE RESERVATION NODELIST\n"
        "batch*       up    4:00:00 1-infinite     2  idle             cn[01-02]\n"
    )
    read = read_content(f"Mon Jan  5 00:00:00 2026\n{listing}{listing}")
    assert values(read.machine.nodes["node"]) == ["cn01", "cn02"]
    holds(read.machine.nodes.iloc[0], partitions="batch", start_ts=T0)
    holds(read.machine.partitions.iloc[0], partition="batch", max_limit_s=4 * HOUR)


@pytest.mark.parametrize("text", [EVENTS, EVENTS.replace("Time", "Time ").replace("|", ";")])
def test_events_give_downtime_and_capacity(text):
    machine = read_content(text).machine
    holds(machine.capacity.iloc[0], cluster="alpha", cpus=64, gpus=4, start_ts=T0, end_ts=None)
    holds(machine.downtime.iloc[0], node="cn01", start_ts=T0 + HOUR, end_ts=T0 + 2 * HOUR)
    assert machine.downtime["reason"].iloc[0] in {"fan|disk", "fan;disk"}
    holds(machine.downtime.iloc[1], node="cn02", state="DRAIN", end_ts=None)


def test_an_unreadable_end_does_not_leave_a_node_down_for_ever():
    read = read_content(EVENTS.replace("2026-01-05T02:00:00", "2026-01-0+"))
    assert (values(read.machine.downtime["node"]), list(read.rejected)) == (["cn02"], [3])


@pytest.mark.parametrize("version", ["22.05", "25.11"])
def test_real_events(version):
    downtime = read_path(SANDBOX / version / "sacctmgr-events.txt").machine.downtime
    holds(downtime.iloc[0], node="node06", state="DOWN", reason="simulated failure")


def test_a_jobcomp_line_that_lost_its_beginning_is_listed():
    first, second, third = (SANDBOX / "25.11/jobcomp.txt").read_text("utf-8").splitlines()[:3]
    read = read_content(f"{first}\n{second[3:]}\n{third}\n")
    assert (read.column("line"), list(read.rejected)) == ([1, 3], [2])
