"""Ridge readouts from a reservoir's states."""

import numpy as np

from outsample.core.arrays import Floats, Ints

# Penalties per training row, from a noiseless system to one with nothing to learn.
_PENALTIES = 10.0 ** np.arange(3, -11, -0.5)
_ROWS_AT_ONCE = 4096


def _products(design: Floats, y: Floats, weight: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """Weighted X'X and X'y of some rows, in 64 bits."""
    gram, cross = np.zeros((design.shape[1],) * 2), np.zeros((design.shape[1], y.shape[1]))
    for begin in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[begin : begin + _ROWS_AT_ONCE]
        root = np.sqrt(weight[part])[:, None]
        scaled = design[part] * root
        gram += scaled.T @ scaled
        cross += scaled.T @ (y[part] * root)
    return gram, cross


def _solutions(gram: Floats, cross: Floats, penalties: Floats) -> Floats:
    """Coefficients by try, feature and target, for penalties by try and target."""
    values, vectors = np.linalg.eigh(gram)
    return vectors @ (vectors.T @ cross / (np.maximum(values, 0)[:, None] + penalties[:, None]))


def shared_readout(
    design: Floats, y: Floats, weight: Floats, ridge: float | None, splits: list[tuple[Ints, Ints]]
) -> Floats:
    """Feature by target. Without `ridge`, each target's penalty is chosen on the `splits`."""
    gram, cross = _products(design, y, weight, np.arange(len(y)))
    errors = np.zeros((len(splits), len(_PENALTIES), y.shape[1]))
    for error, (train, test) in zip(errors, splits, strict=True):
        held_gram, held_cross = _products(design, y, weight, test)
        is_the_rest = len(train) + len(test) == len(y)
        fitted = (gram - held_gram, cross - held_cross) if is_the_rest else _products(design, y, weight, train)
        tries = _solutions(fitted[0], fitted[1], _PENALTIES[:, None] * len(train))
        error[:] = (tries * (held_gram @ tries - 2 * held_cross)).sum(axis=1)
    penalty = _chosen(errors) * len(y) if ridge is None else np.full(y.shape[1], ridge)
    return _solutions(gram, cross, penalty[None])[0]


def _chosen(errors: Floats) -> Floats:
    """From squared errors by split, penalty and target: each target's best penalty, among those that beat the
    strongest by more than a standard error. Otherwise most targets that are pure noise would fit some of it."""
    if not len(errors):
        return np.full(errors.shape[2], _PENALTIES[0])
    gains = errors[:, :1] - errors
    gain, doubt = gains.mean(axis=0), gains.std(axis=0) / np.sqrt(max(len(gains) - 1, 1))
    return _PENALTIES[np.where(gain > doubt, gain, 0).argmax(axis=0)]


def own_readouts(states: Floats, y: Floats, ridge: float) -> Floats:
    """Series by unit: for each series, the ridge fit of its `y` (series by step) on its own `states` (series by
    step by unit). There are about as few steps as units, so the system is solved over the steps."""
    kernel = states @ states.transpose(0, 2, 1)
    steps = np.arange(kernel.shape[1])
    kernel[:, steps, steps] += ridge
    return (np.linalg.solve(kernel, y[..., None]).transpose(0, 2, 1) @ states)[:, 0]
