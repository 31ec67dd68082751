"""Someone else's forecasts, made ready to judge: one table per target, each with its baselines."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample.analysis.plausibility import span
from outsample.core.arrays import Floats, codes, floats
from outsample.core.checks import sorted_by_key
from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError
from outsample.core.forecasts import PREFIX, Forecasts, Model, TargetForecasts
from outsample.core.metrics import Metric
from outsample.core.notes import Notice
from outsample.core.words import count
from outsample.engine.candidate import Candidate
from outsample.engine.loop import forecast
from outsample.engine.schemes import GroupedFolds, WalkForward
from outsample.models.baselines import Average
from outsample.readers.predictions import Predictions
from outsample.runs.plan import Context
from outsample.studies.baselines import LAST_KNOWN, automatic_baselines, last_known, rescaled_baselines

# The space keeps it apart from any column of the user's.
_LAST = " last known"


def given_forecasts(
    read: Predictions, metric: Metric, horizon: int | None, ordered: bool, context: Context
) -> tuple[Forecasts, list[Notice]]:
    frame, targets, notices = read.frame, [], []
    baselines = _Baselines(metric, ordered, read.automatic, context)
    if read.leads and read.automatic and ordered:
        # The naive forecast of any step ahead is the outcome at the cutoff, which sits in another step's row.
        frame = frame.sort("time")
        frame = frame.with_columns(last_known(frame, "actual", frame["known_at"]).alias(_LAST))
    parts = frame.partition_by("target") if frame["target"].n_unique() > 1 else [frame]
    for part in parts:
        name, part = part["target"][0], sorted_by_key(part.drop("target"))
        models = [model for model in read.models if len(parts) == 1 or part[model.column].count()]
        steps, said = span(part, horizon, ordered, read.horizons.get(name, 1))
        targets.append(baselines.added_to(TargetForecasts(name, part, models, steps, read.context)))
        notices += said
    if rows := baselines.warming_up:
        text = (
            f"On {count(rows, 'row')} an automatic baseline had no earlier outcome to learn from. There it copies "
            "the best of the given forecasts, so those rows are scored but earn no skill."
        )
        notices.append(Notice("baseline-warm-up", text, rows))
    groups = {"all": [target.name for target in targets]} if read.leads and len(targets) > 1 else {}
    return Forecasts(targets, "external", ordered, groups), notices


@dataclass
class _Baselines:
    """Adds the baselines that a target lacks. `warming_up` counts the rows on which one had nothing to go by."""

    metric: Metric
    ordered: bool
    automatic: bool
    context: Context
    warming_up: int = 0

    def added_to(self, target: TargetForecasts) -> TargetForecasts:
        """The target with `known_at` and its new baselines."""
        frame, weight = target.frame, "weight" if target.weighted else None
        label = Target("actual", target.horizon, "known_at" if "known_at" in frame.columns else None, weight)
        known_at = Dataset(frame, [], [label], ordered=self.ordered).known_at("actual").alias("known_at")
        frame = frame.with_columns(known_at)
        # Outcomes that the metric cannot score would mislead the baselines too.
        scorable = frame.with_columns(pl.when(pl.Series(self.metric.defined(floats(frame["actual"])))).then("actual"))
        made = self._made(scorable, replace(label, known_at="known_at"), target)
        if made:
            rivals = [model for model in target.models if self.automatic or model.role == "baseline"]
            leader = self._leader(scorable, rivals)
            made = self._warmed_up(made, leader)
            if self.automatic and _nearly_constant(leader, scorable):
                made["average forecast"] = _running_mean(leader, frame["time"], self.ordered)
        taken = {model.name for model in target.models}
        models = [Model(f"{name} (automatic)" if name in taken else name, "baseline") for name in made]
        columns = [pl.Series(model.column, values) for model, values in zip(models, made.values(), strict=True)]
        return target.with_frame(frame.with_columns(columns).drop(_LAST, strict=False), [*target.models, *models])

    def _made(self, frame: pl.DataFrame, label: Target, target: TargetForecasts) -> dict[str, Floats]:
        ids = frame["time"].filter(frame["actual"].is_not_null()).n_unique()
        if ids < 2 and self.automatic and not self.ordered:
            raise InputError("With one time id there is nothing to learn a baseline from. Name one with --baseline.")
        scheme = WalkForward(min_train=1) if self.ordered else GroupedFolds(min(max(ids, 2), 5), self.context.seed)
        named = [model for model in target.models if model.role == "baseline" and not self.automatic]
        features = {f"given:{model.name}": frame[model.column] for model in named}
        copies = [Candidate(model.name, Average(), [f"given:{model.name}"], "baseline") for model in named]
        new = [] if named else automatic_baselines(self.metric, scheme, panel=frame["entity"].n_unique() > 1)
        if any(LAST_KNOWN in (baseline.features or ()) for baseline in new):
            ready = _LAST in frame.columns
            features[LAST_KNOWN] = frame[_LAST] if ready else last_known(frame, "actual", frame["known_at"])
        new += rescaled_baselines([baseline.name for baseline in copies + new], self.metric, scheme)
        if not new or (ids < 2 and named):
            return {}
        rows = frame.select("time", "entity", "actual", "known_at", *filter(None, [label.weight]), **features)
        dataset = Dataset(rows, list(features), [label], ordered=self.ordered)
        outcome = forecast(dataset, scheme, copies + new, seed=self.context.seed, pool=self.context.pool)
        return {baseline.name: floats(outcome.forecasts.targets[0].frame[PREFIX + baseline.name]) for baseline in new}

    def _leader(self, frame: pl.DataFrame, models: list[Model]) -> Floats:
        """The forecasts of the model with the least loss."""
        if len(models) == 1:
            return floats(frame[models[0].column])
        rows = frame.select("actual", *(model.column for model in models), *{"weight"} & {*frame.columns}).drop_nulls()
        actual, weight = floats(rows["actual"]), floats(rows["weight"]) if "weight" in rows.columns else 1
        with np.errstate(all="ignore"):  # Forecasts that the metric cannot score are refused later, by name.
            losses = [np.sum(self.metric.loss(actual, floats(rows[model.column])) * weight) for model in models]
        return floats(frame[models[np.argmin(losses)].column])

    def _warmed_up(self, made: dict[str, Floats], leader: Floats) -> dict[str, Floats]:
        """Until a baseline has an outcome to learn from, it copies the leader. The user's rows are then all scored,
        and no model's total gain can exceed what the leader earns on the other rows."""
        ready = {name: values > (0 if self.metric.domain == "positive" else -np.inf) for name, values in made.items()}
        self.warming_up += int((~np.logical_and.reduce(list(ready.values()))).sum())
        return {name: np.where(ready[name], values, leader) for name, values in made.items()}


def _nearly_constant(values: Floats, frame: pl.DataFrame) -> bool:
    """Learning a mean over T times costs about log T variances. A forecast that varies by less than a few times
    that could beat the past mean merely by starting at the right level, as 50% does for a coin."""
    times = frame["time"].n_unique()
    spread, outcomes = (pl.Series(side, nan_to_null=True).var() or 0 for side in (values, floats(frame["actual"])))
    return bool(times * spread < 4 * np.log(times) * outcomes)


def _running_mean(values: Floats, time: pl.Series, ordered: bool) -> Floats:
    """The mean of the forecasts made by each row's time; exactly the constant if they are all equal."""
    step, present = codes(time) * ordered, ~np.isnan(values)
    first = values[present.argmax()]
    sums, sizes = (np.cumsum(np.bincount(step, part)) for part in (np.where(present, values - first, 0), present))
    return first + (sums / np.maximum(sizes, 1))[step]
