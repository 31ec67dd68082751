"""Someone else's forecasts, made ready to judge: one table per target, each with its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample.analysis.plausibility import span
from outsample.core.arrays import Floats, floats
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
from outsample.studies.head_starts import after_gaps, at_the_leaders_level, is_level

# The space keeps it apart from any column of the user's.
_LAST = " last known"


def given_forecasts(
    read: Predictions, metric: Metric, horizon: int | None, ordered: bool, context: Context
) -> tuple[Forecasts, list[Notice]]:
    frame, targets = read.frame, []
    notices: list[Notice] = []
    baselines = _Baselines(metric, ordered, read.automatic, context)
    if read.leads and read.automatic and ordered:
        frame, notices = _with_value_at_cutoff(frame.sort("time"))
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
    if rows := baselines.after_gaps:
        text = (
            f"Outcomes are missing just before {count(rows, 'row')}, and the best forecast has seen them. There the "
            "last known value copies that forecast. To test those rows too, name your own with --baseline."
        )
        notices.append(Notice("baseline-gaps", text, rows))
    groups = {"all": [target.name for target in targets]} if read.leads and len(targets) > 1 else {}
    return Forecasts(targets, "external", ordered, groups), notices


def _with_value_at_cutoff(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[Notice]]:
    """The naive forecast of any step ahead is the outcome at the cutoff, which sits in another step's row.

    With cutoffs further apart than the last step it is in none, and only Nixtla's own `Naive` model has it.
    """
    if (naive := PREFIX + "Naive") in frame.columns:
        return frame.with_columns(pl.col(naive).alias(_LAST)), []
    last = last_known(frame, "actual", frame["known_at"]).alias(_LAST)
    stale = (last.is_not_null() & ~frame["time"].is_in(frame["known_at"].unique().implode())).sum()
    text = (
        f"On {count(int(stale), 'row')} the file lacks the value at the cutoff, so the last known value is older than "
        "what the models saw, and too easy to beat. Add Nixtla's Naive model to the cross-validation."
    )
    warn = stale and is_level(floats(last), frame)
    return frame.with_columns(last), [Notice("stale-baseline", text, int(stale))] if warn else []


@dataclass
class _Baselines:
    """Adds the baselines that a target lacks, and counts the rows on which one had to copy the best forecast."""

    metric: Metric
    ordered: bool
    automatic: bool
    context: Context
    warming_up: int = 0
    after_gaps: int = 0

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
            made = self._fair(made, scorable, target)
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

    def _fair(self, made: dict[str, Floats], frame: pl.DataFrame, target: TargetForecasts) -> dict[str, Floats]:
        """The baselines, with any head start that the best forecast has on them taken away."""
        named = [model for model in target.models if model.role == "baseline"]
        leader = self._leader(frame, target.models)
        made = self._warmed_up(made, leader if self.automatic else self._leader(frame, named))
        if LAST_KNOWN in made and (gaps := after_gaps(leader, made[LAST_KNOWN], frame)) is not None:
            made[LAST_KNOWN] = np.where(gaps, leader, made[LAST_KNOWN])
            self.after_gaps += int(gaps.sum())
        every = made | {model.name: floats(frame[model.column]) for model in named}
        bases: dict[str, Floats | float] = {"average forecast": 1.0} if self.automatic else {}
        bases |= {f"{name}, at the forecast's scale": every[name] for name in every if f"{name}, rescaled" in made}
        return made | at_the_leaders_level(leader, bases, frame, self.ordered)

    def _leader(self, frame: pl.DataFrame, models: Sequence[Model]) -> Floats:
        """The forecasts of the model with the least loss."""
        if len(models) == 1:
            return floats(frame[models[0].column])
        rows = frame.select("actual", *(model.column for model in models), *{"weight"} & {*frame.columns}).drop_nulls()
        actual, weight = floats(rows["actual"]), floats(rows["weight"]) if "weight" in rows.columns else 1
        with np.errstate(all="ignore"):  # Forecasts that the metric cannot score are refused later, by name.
            losses = [np.sum(self.metric.loss(actual, floats(rows[model.column])) * weight) for model in models]
        return floats(frame[models[int(np.argmin(losses))].column])

    def _warmed_up(self, made: dict[str, Floats], leader: Floats) -> dict[str, Floats]:
        """Until a baseline has an outcome to learn from, it copies the leader. The user's rows are then all scored,
        and no model's total gain can exceed what the leader earns on the other rows."""
        ready = {name: values > (0 if self.metric.domain == "positive" else -np.inf) for name, values in made.items()}
        self.warming_up += int((~np.logical_and.reduce(list(ready.values()))).sum())
        return {name: np.where(ready[name], values, leader) for name, values in made.items()}
