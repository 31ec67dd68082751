"""The automatic baselines for a target, for `evaluate` and for users' own studies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from outsample.core.arrays import floats
from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError
from outsample.core.forecasts import PREFIX, Model, TargetForecasts
from outsample.core.metrics import Metric
from outsample.engine.candidate import Candidate
from outsample.engine.loop import forecast
from outsample.engine.pool import Pool
from outsample.engine.schemes import GroupedFolds, Scheme, WalkForward
from outsample.models.baselines import Average, Constant, EntityLevel, Mean, Quantile, Rescale

LAST_KNOWN = "last known value"


def last_known(frame: pl.DataFrame, actual: str, known_at: pl.Series) -> pl.Series:
    """For each row of a frame in time order, its entity's latest outcome that was known by the row's time."""
    outcome = pl.col(actual).cast(pl.Float64).fill_nan(None)
    times = pl.concat([frame.select("time"), known_at.to_frame("time")], how="vertical_relaxed")["time"]
    outcomes = frame.select("entity", outcome.alias(LAST_KNOWN), time=times[frame.height :]).drop_nulls()
    return frame.select("entity", time=times[: frame.height]).join_asof(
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


def with_baselines(
    target: TargetForecasts, metric: Metric, ordered: bool, seed: int, pool: Pool
) -> tuple[TargetForecasts, int]:
    """Someone else's forecasts, with `known_at`, and with the baselines that they lack; and the number of rows on
    which one of those was still warming up."""
    frame, named = target.frame, [model for model in target.models if model.role == "baseline"]
    weight = "weight" if target.weighted else None
    label = Target("actual", target.horizon, "known_at" if "known_at" in frame.columns else None, weight)
    # Outcomes that the metric cannot score would mislead the baselines too.
    scorable = frame.with_columns(pl.when(pl.Series(metric.defined(floats(frame["actual"])))).then("actual"))
    known_at = Dataset(scorable, [], [label], ordered=ordered).known_at("actual").alias("known_at")
    frame = frame.with_columns(known_at)
    ids = scorable["time"].filter(scorable["actual"].is_not_null()).n_unique()
    scheme = WalkForward(min_train=1) if ordered else GroupedFolds(min(max(ids, 2), 5), seed)
    features = {f"given:{model.name}": frame[model.column] for model in named}
    bases = [Candidate(m.name, Average(), [f"given:{m.name}"], "baseline") for m in named]
    if not named:
        bases = automatic_baselines(metric, scheme, panel=frame["entity"].n_unique() > 1)
        if any(LAST_KNOWN in (base.features or ()) for base in bases):
            ready = LAST_KNOWN in frame.columns
            features[LAST_KNOWN] = frame[LAST_KNOWN] if ready else last_known(scorable, "actual", known_at)
    new = [*([] if named else bases), *rescaled_baselines([base.name for base in bases], metric, scheme)]
    if not new or (ids < 2 and named):
        return target.with_frame(frame), 0
    if ids < 2 and not ordered:
        raise InputError("With one time id there is nothing to learn a baseline from. Name one with --baseline.")
    dataset = Dataset(
        scorable.select("time", "entity", "actual", *filter(None, [weight]), known_at, **features),
        list(features),
        [replace(label, known_at="known_at")],
        ordered=ordered,
    )
    made = forecast(dataset, scheme, [*bases, *new] if named else new, seed=seed, pool=pool).forecasts.targets[0].frame
    taken = {model.name for model in target.models}
    models = [Model(f"{c.name} (automatic)" if c.name in taken else c.name, "baseline") for c in new]
    columns = [made[PREFIX + c.name].alias(model.column) for c, model in zip(new, models, strict=True)]
    columns, borrowed = _warmed_up(columns, target, metric)
    return target.with_frame(frame.with_columns(columns), [*target.models, *models]), borrowed


def _warmed_up(columns: list[pl.Series], target: TargetForecasts, metric: Metric) -> tuple[list[pl.Series], int]:
    """Until a baseline has an outcome to learn from, it copies the median of the given forecasts.

    The user's rows are then all scored, and nobody is measured against a baseline that is only guessing.
    """
    blanks = [~(floats(column) > (0 if metric.domain == "positive" else -np.inf)) for column in columns]
    rows = np.flatnonzero(np.logical_or.reduce(blanks))
    given = [model.column for model in target.models if model.role == "baseline"]
    given = given or [model.column for model in target.models]
    stand_in = np.median(target.frame[given][rows].cast(pl.Float64).to_numpy(), axis=1)
    filled = [
        column.scatter(rows[blank[rows]], stand_in[blank[rows]]) if blank.any() else column
        for column, blank in zip(columns, blanks, strict=True)
    ]
    return filled, len(rows)
