"""One job's fits in a store: each fold's forecasts, and the model of its last fold."""

from collections.abc import MutableMapping

import numpy as np

from outsample.core.folds import Folds
from outsample.engine.fingerprint import digest, recipe, rows_key, runs_users_code
from outsample.engine.inputs import Inputs, Job
from outsample.engine.pool import call, one_thread
from outsample.engine.problem import FoldResult, fit_fold
from outsample.engine.state import from_bytes, to_bytes

Store = MutableMapping[str, bytes]
# Starts the keys that point to each job's last model. All other keys are made from their contents.
LATEST = "model:"


def _name(job: Job) -> str:
    return LATEST + digest(job.candidate.name, job.targets, job.features)


def final_model(store: Store, job: Job) -> bytes | None:
    """The model that the job's last fold left, whatever rows it was fitted on."""
    return store.get(store.get(_name(job), b"").decode())


class StoredFold:
    """A model is keyed by its recipe and training rows; its forecasts also by the rows that they are for."""

    def __init__(self, store: Store, job: Job, model_key: str, result_key: str) -> None:
        self.store, self.job, self.model_key, self.result_key = store, job, model_key, result_key

    def model(self) -> bytes | None:
        return self.store.get(self.model_key) or None

    def result(self) -> FoldResult | None:
        stored = self.store.get(self.result_key)
        return FoldResult(*from_bytes(stored)) if stored else None

    def forget(self) -> None:
        # Blanked, since `predict` cannot delete from the run's store.
        self.store[self.model_key] = self.store[self.result_key] = b""

    def save_model(self, model: bytes | None) -> None:
        if model is not None:
            self.store[self.model_key] = model
            self.store[_name(self.job)] = self.model_key.encode()

    def save(self, result: FoldResult) -> None:
        # The model first: a kill between the two must not leave a finished fold without it.
        self.save_model(result.model)
        self.store[self.result_key] = to_bytes((result.forecast, result.details))


def stored_folds(
    store: Store, inputs: Inputs, job: Job, folds: Folds, which: range, seed: int
) -> dict[int, StoredFold]:
    estimator = job.candidate.estimator
    base = digest(made := recipe(estimator), job.features, seed)
    features, labelled = inputs.hashes(job)
    tested = labelled if hasattr(estimator, "describe") else features
    trained = {fold: rows_key(base, labelled, folds.train(fold)) for fold in which}
    stored = {
        fold: StoredFold(store, job, key, rows_key(key, tested, folds.test(fold))) for fold, key in trained.items()
    }
    if runs_users_code(made) and not _still_holds(stored, inputs, job, folds, seed):
        for fold in stored.values():  # The one that was checked goes last, in case of a kill.
            fold.forget()
    return stored


def _still_holds(stored: dict[int, StoredFold], inputs: Inputs, job: Job, folds: Folds, seed: int) -> bool:
    """Whether the latest stored fold, fitted again, gives its stored forecasts."""
    for fold in reversed(stored):
        if (old := stored[fold].result()) is not None and old.forecast.size:
            who, arrays = (job.candidate.name, job.candidate.estimator, seed), (inputs.matrix(job), inputs.labels(job))
            with one_thread("blas"):
                new = call(fit_fold, *who, *arrays, folds, fold, False)
            return np.array_equal(old.forecast, new.forecast, equal_nan=True)
    return True
