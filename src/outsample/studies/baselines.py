"""The automatic baselines for a target, for `evaluate` and for users' own studies."""

from collections.abc import Sequence

import polars as pl

from outsample.core.arrays import alike
from outsample.core.forecasts import PREFIX
from outsample.core.metrics import Metric
from outsample.engine.candidate import Candidate
from outsample.engine.schemes import GroupedFolds, Scheme, WalkForward
from outsample.models.baselines import Average, Constant, EntityLevel, Mean, Quantile, Rescale

LAST_KNOWN = "last known value"


def last_known(frame: pl.DataFrame, actual: str, known_at: pl.Series) -> pl.Series:
    """For each row of a frame in time order, its entity's latest outcome that was known by the row's time."""
    outcome = pl.col(actual).cast(pl.Float64).fill_nan(None)
    times, known = alike(frame["time"], known_at)
    outcomes = frame.select("entity", outcome.alias(LAST_KNOWN), time=known).drop_nulls()
    return frame.select("entity", time=times).join_asof(
        outcomes.sort("time", maintain_order=True), on="time", by="entity", check_sortedness=False
    )[LAST_KNOWN]


def automatic_baselines(metric: Metric, scheme: Scheme, panel: bool) -> list[Candidate]:
    """What a forecaster with no skill could do. On a walk forward they include the last known value, which
    needs `last_known` among the dataset's features under the name `LAST_KNOWN`."""
    walking = scheme.kind == "walk-forward"
    always = WalkForward(min_train=1) if walking else scheme
    # Quantiles have no running form, so they are renewed as history grows by a tenth.
    sometimes = WalkForward(min_train=1, growth=0.1) if walking else scheme

    def baseline(name: str, estimator: object, pace: Scheme = always, features: Sequence[str] = ()) -> Candidate:
        return Candidate(name, estimator, features, role="baseline", scheme=pace)

    probability = metric.domain == "probability"
    level, prior = ("base rate", 1.0) if probability else ("past mean", 0.0)
    baselines = [baseline("zero", Constant())] if metric.domain == "real" else []
    baselines.append(baseline(level, Mean(prior)))
    if panel and walking:
        baselines.append(baseline(f"entity's {level}", Mean(prior), WalkForward(min_train=1, per_entity=True)))
    elif panel:
        baselines.append(baseline(f"entity's {level}", EntityLevel(prior=prior)))
    if metric.quantile is not None:
        name = "past median" if metric.quantile == 0.5 else "past quantile"
        baselines.append(baseline(name, Quantile(metric.quantile), sometimes))
        baselines += [baseline(f"entity's {name}", EntityLevel(metric.quantile), sometimes)] if panel else []
    if walking and not probability:
        baselines.append(baseline(LAST_KNOWN, Average(), features=[LAST_KNOWN]))
    return baselines


def rescaled_baselines(names: Sequence[str], metric: Metric, scheme: Scheme) -> list[Candidate]:
    """Under RMSPE or QLIKE, a twin of each named baseline that is rescaled out of sample; otherwise none."""
    if metric.name not in ("rmspe", "qlike"):
        return []
    pace = scheme if isinstance(scheme, GroupedFolds) else WalkForward(min_train=1)
    return [
        Candidate(f"{name}, rescaled", Rescale(metric.name), [PREFIX + name], role="baseline", scheme=pace)
        for name in names
        if not name.endswith(", rescaled") and f"{name}, rescaled" not in names
    ]
