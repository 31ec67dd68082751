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
    """Feature by target. Without `ridge`, each target takes the penalty with the least squared error on the
    `splits`; with none of those either, the strongest."""
    penalty = np.full(y.shape[1], ridge)
    if ridge is None:
        errors = np.zeros((len(_PENALTIES), y.shape[1]))
        for train, test in splits:
            tries = _solutions(*_products(design, y, weight, train), _PENALTIES[:, None] * len(train))
            gram, cross = _products(design, y, weight, test)
            errors += (tries * (gram @ tries - 2 * cross)).sum(axis=1)
        penalty = _PENALTIES[errors.argmin(axis=0)] * len(y)
    return _solutions(*_products(design, y, weight, np.arange(len(y))), penalty[None])[0]


def own_readouts(states: Floats, y: Floats, ridge: float) -> Floats:
    """Series by unit: for each series, the ridge fit of its `y` (series by step) on its own `states` (series by
    step by unit). There are about as few steps as units, so the system is solved over the steps."""
    kernel = states @ states.transpose(0, 2, 1)
    steps = np.arange(kernel.shape[1])
    kernel[:, steps, steps] += ridge
    return (np.linalg.solve(kernel, y[..., None]).transpose(0, 2, 1) @ states)[:, 0]
