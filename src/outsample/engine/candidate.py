"""A model as the engine sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from outsample.core.forecasts import PREFIX, Role
from outsample.engine.schemes import Scheme


@dataclass(frozen=True, eq=False)
class Candidate:
    """A name and a scikit-learn estimator, which is cloned and seeded for every fit.

    `features` and `targets` default to all of the dataset's. A feature `pred:<name>` is another candidate's
    out-of-sample forecast of the same target, which is how a blend is made. With `joint`, one fit forecasts
    all the targets at once. `scheme` replaces the study's, for a candidate with its own window or pace.
    `params` are shown beside its score. Candidates may share a name if their targets differ.
    """

    name: str
    estimator: Any
    features: Sequence[str] | None = None
    role: Role = "candidate"
    params: Mapping[str, Any] = field(default_factory=dict)
    targets: Sequence[str] | None = None
    joint: bool = False
    scheme: Scheme | None = None

    @cached_property
    def members(self) -> list[str]:
        """The candidates whose forecasts this one needs."""
        return [name.removeprefix(PREFIX) for name in self.features or () if name.startswith(PREFIX)]


def with_members(candidates: Sequence[Candidate], names: set[str]) -> list[Candidate]:
    """The named candidates and everything they need, in their original order."""
    while more := {member for c in candidates if c.name in names for member in c.members} - names:
        names = names | more
    return [candidate for candidate in candidates if candidate.name in names]
