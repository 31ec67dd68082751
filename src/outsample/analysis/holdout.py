"""A final stretch that takes no part in choosing the model, and is then scored for that model alone."""

from dataclasses import replace
from typing import Any

import polars as pl

from outsample.analysis.scored import Scored
from outsample.analysis.verdict import judge
from outsample.core.errors import InputError
from outsample.core.evaluation import Evaluation
from outsample.core.forecasts import Forecasts
from outsample.core.notes import Finding, Notice
from outsample.core.words import count, p_value, percent


def _first_held(forecasts: Forecasts, times: int) -> Any:
    frame = forecasts.targets[0].frame
    clock = frame["time"].filter(frame["actual"].cast(pl.Float64).is_not_nan()).unique(maintain_order=True)
    if forecasts.scheme != "walk-forward":
        raise InputError("A holdout is the end of a walk forward, and grouped folds have no end. Remove one of them.")
    if times >= len(clock):
        raise InputError(f"The holdout of {times:,} times leaves nothing of the {len(clock):,}. Make it shorter.")
    return clock[-times]


def without_holdout(forecasts: Forecasts, times: int) -> Forecasts:
    """The rows whose outcome was known when the holdout began."""
    known = pl.col("known_at") <= _first_held(forecasts, times)
    return replace(forecasts, targets=[t.with_frame(t.frame.filter(known)) for t in forecasts.targets])


def score_holdout(forecasts: Forecasts, times: int, focus: Scored, seed: int) -> tuple[Forecasts, Evaluation]:
    """The forecasts with the other candidates' holdout blanked, so nobody picks on it, and the chosen one's result."""
    first = _first_held(forecasts, times)
    held, targets = pl.col("time") >= first, []
    for target in forecasts.targets:
        others = [m.column for m in target.models if m.role == "candidate" and m.name != focus.best]
        targets.append(target.with_frame(target.frame.with_columns(pl.when(~held).then(c).alias(c) for c in others)))
    source = next(target for target in targets if target.name == focus.target)
    models = [model for model in source.models if model.role == "baseline" or model.name == focus.best]
    alone = Forecasts([source.with_frame(source.frame.filter(held), models)], forecasts.scheme)
    facts = judge(alone, focus.metric, seed)[0].facts
    score = next(score for score in facts["scores"] if score["model"] == focus.best)
    tested = "too short to test" if facts["verdict"] == "too-little-data" else f"p-value {p_value(score['p_value'])}"
    text = (
        f"On the holdout (the last {count(times, 'time')}, from {first}), which played no part in choosing it, "
        f"{focus.best} has a skill of {percent(score['skill'], signed=True)} ({tested})."
    )
    left_out = source.frame.height - focus.source.frame.height
    notice = f"{count(left_out, 'row')} left out of the leaderboard: the outcome was unknown when the holdout began."
    return replace(forecasts, targets=targets), Evaluation(
        findings=[Finding("holdout", text, 1)],
        notices=[Notice("holdout", notice, left_out)],
        facts={"holdout": score | {"verdict": facts["verdict"], "rows": facts["rows"], "first_time": first}},
    )
