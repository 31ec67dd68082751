"""What the outcomes themselves say about forecasts whose timing nobody has verified."""

import numpy as np
import polars as pl

from outsample.analysis.scored import Scored
from outsample.analysis.side_metrics import auc
from outsample.core.arrays import Floats, Ints, codes, floats
from outsample.core.dataset import steps_until_known
from outsample.core.notes import Finding, Notice
from outsample.core.words import percent

_MOST_ROWS, _LONGEST_HORIZON = 200_000, 400
_SUSPECT_CORRELATION, _SUSPECT_AUC = 0.3, 0.65


def _autocorrelations(values: Floats, entity: Ints, lags: int) -> Floats:
    """Pooled over entities, each standardised on its own, for rows sorted by entity and then time."""
    sizes = np.maximum(np.bincount(entity), 1)
    centred = values - (np.bincount(entity, values) / sizes)[entity]
    spread = np.sqrt(np.bincount(entity, np.square(centred)) / sizes)[entity]
    # Zeros between the entities keep one from being paired with the next.
    padded = np.zeros(len(values) + lags * (entity[-1] + 1))
    padded[np.arange(len(values)) + lags * entity] = centred / np.where(spread > 0, spread, 1)
    size = 1 << len(padded).bit_length()
    products = np.fft.irfft(np.square(np.abs(np.fft.rfft(padded, size))), size)[: lags + 1]
    return products / (products[0] or 1)


def _whitened(correlations: Floats) -> Floats:
    """The autocorrelations, one fewer, of what is left once each value's carry-over from the last is taken out."""
    carry = max(correlations[1], 0)
    before = np.concatenate([correlations[1:2], correlations[:-2]])
    left = (1 + carry**2) * correlations[:-1] - carry * (before + correlations[1:])
    return left / (left[0] or 1)


def _by_entity(values: Floats, entity: Ints) -> tuple[Floats, Ints]:
    """The known values of as many whole entities as make a large enough sample."""
    sizes = np.bincount(entity)
    rows = np.flatnonzero((np.cumsum(sizes) - sizes < _MOST_ROWS)[entity] & np.isfinite(values))
    rows = rows[np.argsort(entity[rows], kind="stable")][:_MOST_ROWS]
    return values[rows], entity[rows]


def overlap(frame: pl.DataFrame) -> int:
    """The number of steps that `actual` plainly spans, or 1. The frame is in time order.

    A rolling sum of h shocks drops each one exactly h steps after taking it in, so its changes have one sharp
    negative autocorrelation, at lag h. A series that is merely persistent, like volatility, has none. Shocks
    that are persistent themselves, as an economy's are, would blur it, so that is taken out first.
    """
    values, entity = _by_entity(floats(frame["actual"]), codes(frame["entity"]))
    lags = min(np.bincount(entity, minlength=1).max() // 2, _LONGEST_HORIZON)
    if lags < 4:
        return 1
    within = entity[1:] == entity[:-1]
    if ((values == 0) | (values == 1)).all():
        return _overlap_of_signs(values, entity, lags)
    steps = np.diff(values)[within]
    # Two spikes would otherwise make a correlation at whatever lag parts them.
    steps = np.clip(steps, *np.quantile(steps, [0.03, 0.97]))
    changes = _whitened(_autocorrelations(steps, entity[1:][within], lags + 1))
    lag = 2 + int(changes[2:-1].argmin())
    deep = changes[lag] < -max(0.3, 3.3 / np.sqrt(len(values)))
    sharp = min(changes[lag - 1], changes[lag + 1]) > 0.6 * changes[lag]
    smooth = _autocorrelations(values, entity, 1)[1] > 0.7 * (lag - 1) / lag
    return lag if deep and sharp and smooth else 1


def _overlap_of_signs(values: Floats, entity: Ints, longest: int) -> int:
    """Signs have no sharp lag. But neighbouring sums of h shocks correlate by 1 - 1/h, and the correlation of their
    signs is 2/π times the arcsine of that."""
    agreement = _autocorrelations(values, entity, 1)[1]
    if agreement < max(0.25, 3.3 / np.sqrt(len(values))):
        return 1
    return min(round(1 / max(1 - np.sin(np.pi / 2 * agreement), 1e-6)), int(longest))


def span(frame: pl.DataFrame, given: int | None, ordered: bool, stated: int = 1) -> tuple[int, list[Notice]]:
    """The steps to allow for: those `given`, those until `known_at`, or else the longer of those `stated` in the
    table and those over which the actuals overlap."""
    if ordered and "known_at" in frame.columns:
        return max(steps_until_known(frame), given or 1), []
    found = overlap(frame) if ordered or frame["time"].dtype.is_temporal() else 1
    steps = (given or max(found, stated)) if ordered else 1
    expected = given or (max(stated, 1) if ordered else 1)
    if found <= expected:
        return steps, []
    flag = f"--horizon {given}" if ordered else "--unordered"
    done = "the tests and baselines allow for that. Set it with --horizon"
    if steps < found:
        done = f"as you gave {flag}, that is not allowed for, and luck may pass as skill"
    return steps, [Notice("overlap", f"The actuals overlap as outcomes that span {found} time steps do; {done}.")]


def _like_returns(scored: Scored) -> bool:
    """Outcomes that centre near zero (or one half), and say little about the next ones that do not overlap."""
    values, entity = _by_entity(scored.actual, scored.entity)
    centre = 0.5 if scored.metric.domain == "probability" else 0
    if not abs(values.mean() - centre) < 0.5 * values.std():
        return False
    return not scored.ordered or _autocorrelations(values, entity, scored.horizon)[-1] < 0.25


def too_good(scored: Scored, above: float = _SUSPECT_CORRELATION) -> list[Finding]:
    """A warning when the best model foresees return-like outcomes better than markets allow: with a
    correlation `above` that."""
    forecast = scored.forecast(scored.best)
    if len(forecast) < max(30, scored.horizon) or not forecast.std() or not _like_returns(scored):
        return []
    correlation = np.corrcoef(forecast, scored.actual)[0, 1]
    if correlation < max(above, 3 * np.sqrt(scored.horizon / len(forecast))):
        return []
    if scored.metric.domain != "probability":
        evidence = f"explains {percent(correlation**2)} of their variance (correlation {correlation:.2f})"
    elif (area := auc(scored.actual, forecast)) > _SUSPECT_AUC:
        evidence = f"has an AUC of {area:.2f}"
    else:
        return []
    text = (
        f"Too good to be true? The outcomes look like market moves, and {scored.best} {evidence}. Honest forecasts "
        "of returns seldom explain more than a few percent. Suspect a leak: check the code that made them with "
        "outsample audit."
    )
    return [Finding("too-good", text, 0)]
