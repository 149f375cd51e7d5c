"""Every speed and quality target: `make bench`, or some of them: `make bench ARGS="pages models"`."""

import subprocess
import sys

PARTS = ("start", "importing", "pages", "crowd", "models", "replay", "agent", "search")

names = [argument for argument in sys.argv[1:] if not argument.startswith("-")]
flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
if unknown := set(names) - set(PARTS):
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(PARTS)}.")
statuses = []
for name in names or PARTS:
    print(f"\n{name}", flush=True)
    statuses.append(subprocess.call([sys.executable, "-m", f"tests.benchmarks.{name}", *flags]))
sys.exit(max(statuses))
