"""Builds each candidate's arrays from the dataset, once for all the candidates that share them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from outsample.core.arrays import Floats, complete, floats
from outsample.core.dataset import Dataset
from outsample.core.errors import InputError, unknown
from outsample.core.estimator import allows_blanks
from outsample.core.folds import Folds, Rows
from outsample.core.forecasts import PREFIX
from outsample.engine.candidate import Candidate
from outsample.engine.fingerprint import row_hashes
from outsample.engine.problem import Labels
from outsample.engine.schemes import Scheme, Timeline


@dataclass(frozen=True)
class Job:
    """One candidate's walk over one target, or over all of its targets if it is joint."""

    candidate: Candidate
    features: tuple[str, ...]
    targets: tuple[str, ...]
    scheme: Scheme

    @property
    def matrix_key(self) -> tuple[Any, ...]:
        return self.features, self.targets if self.candidate.members else None


class Inputs:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.made: dict[tuple[str, str], Floats] = {}
        self._built: dict[tuple[Any, ...], Any] = {}

    def jobs(self, candidates: Sequence[Candidate], scheme: Scheme) -> list[Job]:
        dataset, jobs, seen = self.dataset, [], set()
        allowed = set(dataset.features)
        for candidate in candidates:
            features = dataset.features if candidate.features is None else tuple(candidate.features)
            targets = tuple(candidate.targets or dataset.targets)
            for name in features:
                if name not in allowed and not name.startswith(PREFIX):
                    raise unknown("feature", name, dataset.features)
            for name in targets:
                if name not in dataset.targets:
                    raise unknown("target", name, dataset.targets)
                if (candidate.name, name) in seen:
                    raise InputError(f"Two models are called {candidate.name!r}. Give each its own name.")
                seen.add((candidate.name, name))
            sets = [targets] if candidate.joint else [(name,) for name in targets]
            jobs += [Job(candidate, features, names, candidate.scheme or scheme) for names in sets]
        return jobs

    def _once(self, key: tuple[Any, ...], build: Callable[[], Any]) -> Any:
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def has_members(self, job: Job) -> bool:
        return all((member, job.targets[0]) in self.made for member in job.candidate.members)

    def matrix(self, job: Job) -> Floats:
        """The features by name, in the candidate's order. They stay 32-bit if they all are."""

        def build() -> Floats:
            frame = self.dataset.frame
            columns = [
                pl.Series(name, self.made[name.removeprefix(PREFIX), job.targets[0]])
                if name.startswith(PREFIX)
                else frame[name]
                for name in job.features
            ]
            if len(columns) < 2:
                X = floats(columns[0])[:, None] if columns else np.empty((frame.height, 0))
            else:
                width = pl.Float32 if all(column.dtype == pl.Float32 for column in columns) else pl.Float64
                X = pl.DataFrame([column.cast(width) for column in columns]).to_numpy(order="c")
            # An estimator that wrote into its training rows would corrupt every later fold.
            X.flags.writeable = False
            return X

        return self._once(("matrix", job.matrix_key), build)

    def labels(self, job: Job) -> Labels:
        def build() -> tuple[Floats, Floats | None, Any]:
            dataset = self.dataset
            y = [dataset.column(name) for name in job.targets]
            names = [dataset.targets[name].weight for name in job.targets]
            weights = [dataset.column(name) if name else np.ones(len(y[0])) for name in names]
            weight = np.column_stack(weights) if len(set(names)) > 1 else weights[0] if names[0] else None
            known = np.maximum.reduce([dataset.known_steps(name) for name in job.targets])
            return np.column_stack(y) if job.candidate.joint else y[0], weight, known

        def with_names() -> Labels:
            y, weight, known = self._once(("labels", job.targets, job.candidate.joint), build)
            dataset = self.dataset
            return Labels(y, weight, Rows(dataset.steps, known, dataset.entity_ids, dataset.ordered, job.features))

        return self._once(("named", job.targets, job.candidate.joint, job.features), with_names)

    def timeline(self, job: Job) -> Timeline:
        estimator = job.candidate.estimator
        blanks = self._once(("blanks", id(estimator)), lambda: allows_blanks(estimator))

        def build() -> Timeline:
            labels, X = self.labels(job), self.matrix(job)
            labelled = complete(labels.y)
            usable = np.ones(len(X), dtype=bool) if blanks else complete(X)
            return Timeline(labels.rows.step, labels.rows.known, self.dataset.entities, labelled, usable)

        return self._once(("timeline", job.matrix_key, job.targets, blanks), build)

    def labelled(self, job: Job) -> bool:
        return bool(self.timeline(job).labelled.any())

    def folds(self, job: Job) -> Folds:
        timeline = self.timeline(job)
        return self._once(("folds", id(timeline), job.scheme), lambda: job.scheme.folds(timeline))

    def hashes(self, job: Job) -> tuple[Any, Any]:
        """A hash per row of what a forecast sees, and one of what a fit sees."""
        labels, rows = self.labels(job), self.labels(job).rows
        seen = self._once(("seen", job.matrix_key), lambda: row_hashes(self.matrix(job), rows.step, rows.entity))
        weight = () if labels.weight is None else (labels.weight,)
        known = (rows.known,) if rows.ordered else ()
        key = ("fitted", job.matrix_key, job.targets)
        return seen, self._once(key, lambda: seen * np.uint64(3) + row_hashes(labels.y, *known, *weight))
