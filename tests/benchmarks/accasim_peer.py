"""The peer for the engine's speed: AccaSim's EASY backfilling, on the same jobs."""

import collections
import collections.abc
import json
import time


def accasim_seconds(records, cpus, folder):
    collections.Mapping = collections.abc.Mapping  # AccaSim 1.1.3 predates Python 3.10
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import EASYBackfilling
    from accasim.base.simulator_class import Simulator

    machine = {"groups": {"node": {"core": 1, "mem": 1}}, "resources": {"node": cpus}}
    (folder / "machine.json").write_text(json.dumps(machine))
    ready_s = records["ready_ts"] - records["ready_ts"][0]
    lines = [
        f"{n} {ready:.0f} 0 {max(job['run_s'], 1):.0f} {job['cpus']:.0f} -1 1 {job['cpus']:.0f} "
        f"{job['limit_s']:.0f} 1 1 1 1 -1 -1 -1 -1 -1\n"
        for n, (ready, job) in enumerate(zip(ready_s, records, strict=True), 1)
    ]
    (folder / "jobs.swf").write_text("".join(lines))
    simulator = Simulator(
        *(str(folder / name) for name in ("jobs.swf", "machine.json")),
        EASYBackfilling(FirstFit()),
        scheduling_output=False,
        statistics_output=False,
        show_statistics=False,
        RESULTS_FOLDER_PATH=str(folder),
        LOG_LEVEL="ERROR",
    )
    began = time.perf_counter()
    simulator.start_simulation()
    assert simulator.dispatched_jobs == len(records)
    return time.perf_counter() - began
