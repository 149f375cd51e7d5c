"""Every speed and quality target: `make bench`, or some of them: `make bench ARGS="pages sync --jobs=1000000"`.

Flags are written with `=`, and `--help` lists them.
"""

import os
import subprocess
import sys
import time

from tests.benchmarks.sides import HOMES, options

BESIDE_THE_RELEASE = ("homes", "training", "importing", "pages", "commands", "clusters", "sync")
PARTS = (*BESIDE_THE_RELEASE, "start", "crowd", "models", "advice", "replay", "slurm_replay", "agent", "search")
PARTS += ("comparison", "waits", "bad_nodes", "client", "campaigns", "similarity", "energy", "drafts")

names = [argument for argument in sys.argv[1:] if not argument.startswith("-")]
flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
options(flags)
if unknown := set(names) - set(PARTS):
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(PARTS)}.")
statuses, sharing_homes = [], os.environ | {"BENCH_HOMES": str(HOMES)}
for name in names or PARTS:
    print(f"\n{name}", flush=True)
    began_s = time.perf_counter()
    statuses.append(subprocess.call([sys.executable, "-m", f"tests.benchmarks.{name}", *flags], env=sharing_homes))
    print(f"        ({name} took {time.perf_counter() - began_s:.0f} s)", flush=True)
sys.exit(max(statuses))
