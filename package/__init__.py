"""jobfate: how a Slurm centre is used, why its jobs end as they do, and what other limits would change."""

import sys

from jobfate.old_names import OldNameFinder

sys.meta_path.insert(0, OldNameFinder())
