"""Who is asking, and which jobs they may see one by one."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from ..errors import JobfateError
from ..jobs.arrays import Bools
from ..jobs.schema import UNASSIGNED
from ..settings import Settings


class Role(IntEnum):
    """Each role may do all that the ones before it may. An account lead is a user with `leads`."""

    USER = 1
    MANAGER = 2
    ADMIN = 3


class ForbiddenError(JobfateError):
    """The viewer's role does not allow this."""


@dataclass(frozen=True)
class Viewer:
    name: str
    role: Role
    groups: tuple[str, ...] = ()  # as the sign-in gave them
    leads: tuple[str, ...] = ()  # accounts
    pseudonyms: bool = False  # for every name, their own too

    @classmethod
    def signed_in(cls, settings: Settings, name: str, groups: Collection[str] = ()) -> "Viewer":
        """With the role that the settings give this name or one of these groups."""
        name = name.removesuffix(settings.user_suffix)
        # A user must not get a group's role by being named like its entry.
        entries = {*([] if name.startswith("@") else [name]), *(f"@{group}" for group in groups)}
        listed = ((Role.ADMIN, settings.admins), (Role.MANAGER, settings.managers))
        role = next((role for role, members in listed if entries & set(members)), Role.USER)
        leads = sorted(account for account, members in settings.account_leads.items() if entries & set(members))
        return cls(name, role, tuple(sorted(groups)), tuple(leads))

    @property
    def sees_all(self) -> bool:
        return self.role >= Role.MANAGER

    @property
    def sees_real_names(self) -> bool:
        return self.sees_all and not self.pseudonyms

    @property
    def scope(self) -> Hashable:
        """Viewers with the same scope see the same, so caches key on it."""
        return None if self.sees_all else (self.name, self.leads), self.pseudonyms

    @property
    def title(self) -> str:
        return "account lead" if self.leads and not self.sees_all else self.role.name.lower()

    def with_pseudonyms(self) -> "Viewer":
        """Imports and rules hold real names, so an admin becomes a manager."""
        return replace(self, role=min(self.role, Role.MANAGER), pseudonyms=True)

    def require(self, role: Role) -> None:
        if self.role < role:
            raise ForbiddenError(f"This needs the {role.name.lower()} role. Ask the centre's staff.")

    def may_see(self, jobs: pd.DataFrame) -> Bools:
        """Which rows, with their real names, this viewer may see as single jobs."""
        if self.sees_all:
            return np.ones(len(jobs), bool)
        is_owner = (jobs["user"] == self.name) & (self.name not in {"", UNASSIGNED})
        return np.asarray(is_owner | jobs["account"].isin(self.leads) if self.leads else is_owner)


# Whoever can read the home, or holds the server's token.
OPERATOR = Viewer("operator", Role.ADMIN)
# Has no job and knows no name, so what is worked out for this viewer can be shown to anyone.
ANYONE = Viewer("", Role.USER)
