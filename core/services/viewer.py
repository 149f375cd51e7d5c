"""Who is asking, and what they may see. Every service passes through here."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from ..errors import JobfateError
from ..jobs.arrays import Bools


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    USER = 1
    MANAGER = 2
    ADMIN = 3


@dataclass(frozen=True)
class Viewer:
    name: str
    role: Role

    @property
    def scope(self) -> str | None:
        """Viewers with the same scope see the same, so caches key on it. None is everything."""
        return None if self.role >= Role.MANAGER else self.name

    def require(self, role: Role) -> None:
        if self.role < role:
            raise JobfateError(f"This needs the {role.name.lower()} role. Ask the centre's staff.")

    def may_see(self, jobs: pd.DataFrame) -> Bools:
        """Which rows this viewer may see as single jobs."""
        if self.scope is None:
            return np.ones(len(jobs), bool)
        return np.asarray(jobs["user"] == self.name)

    def conceal(self, jobs: pd.DataFrame) -> pd.DataFrame:
        """The job table with every row, but without the names and ids of other people's jobs."""
        if self.scope is None:
            return jobs
        own = self.may_see(jobs)
        hidden = {name: jobs[name].where(own) for name in ("job_id", "name")}
        hidden["name"] = hidden["name"].cat.remove_unused_categories()
        for field in ("user", "account", "group"):
            known = set(jobs.loc[own, field])
            names = jobs[field].cat.categories
            aliases = [n if n in known else f"another {field} ({i})" for i, n in enumerate(names, 1)]
            hidden[field] = jobs[field].cat.rename_categories(aliases)
        return jobs.assign(**hidden)


# Whoever can read the home, or holds the server's token.
OPERATOR = Viewer("operator", Role.ADMIN)
