"""The verdict and the error analysis for forecasts that someone else made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from outsample.analysis.plausibility import overlap, too_good
from outsample.core.checks import sorted_by_key
from outsample.core.errors import InputError, listing, require_count
from outsample.core.evaluation import Evaluation
from outsample.core.forecasts import Forecasts, TargetForecasts
from outsample.core.metrics import Metric, RowLoss, get_metric
from outsample.core.notes import Notice
from outsample.core.reading import Source
from outsample.core.words import count
from outsample.engine.fingerprint import digest
from outsample.readers.joining import is_array, with_predictions
from outsample.readers.predictions import Columns, Predictions, named, read_predictions, steps_until_known
from outsample.readers.tables import Table, about, read_table
from outsample.runs.family import merge_runs
from outsample.runs.load import is_run, load
from outsample.runs.plan import Context, Given, Judged
from outsample.runs.study import study
from outsample.studies.baselines import LAST_KNOWN, last_known, with_baselines

_UNVERIFIED = Notice(
    "timing-not-verified",
    "The timing of these forecasts is not verified: they were made elsewhere, and if they saw the future, so does "
    "this verdict.",
)


@study
def evaluate(
    data: Any,
    context: Context,
    *,
    actual: str | None = None,
    forecasts: Sequence[str] = (),
    baselines: Sequence[str] = (),
    predictions: Any = None,
    weight: str | None = None,
    model: str | None = None,
    known_at: str | None = None,
    contexts: Sequence[str] = (),
    lower: str | None = None,
    upper: str | None = None,
    level: float = 90,
    horizon: int | None = None,
    metric: str | Metric | RowLoss | None = None,
    unordered: bool = False,
    prior_trials: int = 0,
) -> Given:
    """Test forecasts against baselines, counting every one of them, and explain where the best fails.

    `data` is a table or frame, or a list of run folders. `predictions` adds tables (joined by key) or arrays
    (aligned by row). `horizon` is the number of time steps that an outcome spans. `metric` is a name, or a
    function of two arrays, actual and forecast, that returns a loss per row. `model` names the column of model
    names in a long table. docs/evaluating.md has the rest.
    """
    sources = _listed(data)
    if sources and all(map(is_run, sources)):
        return _saved_runs(sources, metric, prior_trials)
    if not sources or any(map(is_run, sources)):
        raise InputError("Give either run folders, or a table followed by any files of predictions for it.")
    if horizon is not None:
        require_count("--horizon", horizon)
    if not 0 < level < 100:
        raise InputError(f"--level is {level}. Give the interval's coverage in percent, such as 90.")
    table, names = read_table(sources[0], context.reading), [name for name in _listed(forecasts) if not is_array(name)]
    added: list[str] = []
    for source in [*sources[1:], *_listed(predictions), *filter(is_array, _listed(forecasts))]:
        table, columns_added = with_predictions(table, source)
        added += columns_added
    said = Columns(
        actual, names, _listed(baselines), weight, model, known_at, _listed(contexts), lower, upper, level,
        ordered=not unordered, added=added,
    )  # fmt: skip
    read = read_predictions(table, said)
    chosen = get_metric(metric or _usual_metric(table, read))
    with about(table.source.name):
        targets = _targets(read, chosen, horizon, not unordered, context)
    groups = {"all": [target.name for target in targets]} if read.leads and len(targets) > 1 else {}
    return Given(
        title=f"Forecasts in {table.source.name}",
        method="The forecasts are scored as they were given. Automatic baselines use only outcomes known at the time.",
        source=table.source,
        metric=chosen,
        notices=[_UNVERIFIED, *read.notices],
        forecasts=Forecasts(targets, "external", not unordered, groups),
        prior_trials=prior_trials,
        explain=_explain,
    )


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _usual_metric(table: Table, read: Predictions) -> str:
    """A log's own metric; log loss for outcomes of 0 and 1; otherwise RMSE."""
    if "metric" in table.frame.columns and named(table, "model") and table.frame["metric"].n_unique() == 1:
        return str(table.frame["metric"][0])
    actual = read.frame["actual"]
    return "logloss" if ((actual == 0) | (actual == 1)).all() and actual.min() != actual.max() else "rmse"


def _targets(
    read: Predictions, metric: Metric, horizon: int | None, ordered: bool, context: Context
) -> list[TargetForecasts]:
    frame, targets, warming_up = read.frame, [], 0
    automatic = all(model.role == "candidate" for model in read.models)
    if read.leads and automatic:
        # The naive forecast of any step ahead is the outcome at the cutoff, which sits in another step's row.
        frame = frame.sort("time")
        frame = frame.with_columns(last_known(frame, "actual", frame["known_at"]))
    parts = frame.partition_by("target") if frame["target"].n_unique() > 1 else [frame]
    for part in parts:
        name, part = part["target"][0], sorted_by_key(part.drop("target"))
        models = [model for model in read.models if len(parts) == 1 or part[model.column].count()]
        steps = _horizon(part, horizon, read.notices) if ordered else 1
        target = TargetForecasts(name, part, models, steps, read.context)
        target, rows = with_baselines(target, metric, ordered, context.seed, context.pool)
        targets.append(target)
        warming_up += rows
    if warming_up:
        text = (
            f"On {count(warming_up, 'row')} an automatic baseline had no earlier outcome to learn from. There it "
            "copies the given forecasts (their median), so those rows are scored but favour no one."
        )
        read.notices.append(Notice("baseline-warm-up", text, warming_up))
    return [t.with_frame(t.frame.drop(LAST_KNOWN)) if read.leads and automatic else t for t in targets]


def _horizon(frame: pl.DataFrame, given: int | None, notices: list[Notice]) -> int:
    if "known_at" in frame.columns:
        return max(steps_until_known(frame), given or 1)
    found = overlap(frame) if (given or 1) == 1 else 1
    if found > 1:
        done = "as you gave --horizon 1, it is not allowed for" if given else "the tests and baselines allow for that"
        text = f"The actuals overlap as outcomes that span {found} time steps do; {done}. Set it with --horizon."
        notices.append(Notice("overlap", text))
    return given or found


def _explain(judged: Judged) -> Evaluation:
    return Evaluation(findings=too_good(judged.focus))


def _saved_runs(folders: list[Any], metric: str | Metric | RowLoss | None, prior_trials: int) -> Given:
    paths = list(dict.fromkeys(Path(folder).resolve() for folder in folders))
    short = len({path.name for path in paths}) == len(paths)
    runs = {path.name if short else f"{path.name} {at}": load(path) for at, path in enumerate(paths, start=1)}
    summaries = [run.summary for run in runs.values()]
    metrics = {summary["metric"] for summary in summaries}
    if metric is None and len(metrics) > 1:
        raise InputError(f"The runs were scored by {listing(sorted(metrics))}. Choose one for all with --metric.")
    external = any(summary["scheme"] == "external" for summary in summaries)
    return Given(
        title=f"Runs {listing(runs)}, tested together",
        method="The saved forecasts of each run are tested as one family, so every model in any of them counts.",
        source=Source(listing(runs), digest([summary["run_id"] for summary in summaries])),
        metric=get_metric(metric or metrics.pop()),
        notices=[_UNVERIFIED] if external else [],
        forecasts=merge_runs(runs),
        prior_trials=prior_trials + sum(summary["settings"].get("prior_trials", 0) for summary in summaries),
        explain=_explain if external else None,
    )
