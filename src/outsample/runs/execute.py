"""From a plan to a result: forecast, judge, explain."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from outsample.analysis.coverage import coverage
from outsample.analysis.diagnosis import diagnose
from outsample.analysis.holdout import score_holdout, without_holdout
from outsample.analysis.importance import importance
from outsample.analysis.intervals import with_intervals
from outsample.analysis.probability import explain_probabilities
from outsample.analysis.verdict import judge
from outsample.engine.loop import Outcome, forecast
from outsample.engine.stored import Store
from outsample.runs.plan import Context, Given, Judged, Plan
from outsample.runs.result import Result
from outsample.runs.summary import summarise


def make_forecasts(plan: Plan, context: Context, store: Store | None) -> Outcome:
    outcome = forecast(plan.dataset, plan.scheme, plan.candidates, seed=context.seed, pool=context.pool, store=store)
    return replace(outcome, forecasts=replace(outcome.forecasts, groups=plan.groups))


def execute(plan: Plan | Given, context: Context, record: Mapping[str, Any], store: Store | None) -> Result:
    """`record` is what the summary keeps about how the run was called."""
    if isinstance(plan, Given):
        forecasts, details, holdout = plan.forecasts, {}, 0
    else:
        outcome = make_forecasts(plan, context, store)
        forecasts, details, holdout = outcome.forecasts, outcome.details, plan.holdout
    compared = without_holdout(forecasts, holdout) if holdout else forecasts
    evaluation, scored, focus = judge(compared, plan.metric, context.seed, plan.prior_trials)
    if holdout:
        forecasts, held = score_holdout(forecasts, holdout, focus, evaluation.facts["best"]["target"], context.seed)
        evaluation.add(held)
    if isinstance(plan, Plan):
        forecasts = with_intervals(forecasts, focus)
        features = {c.name: c.features or plan.dataset.features for c in plan.candidates}
        evaluation.add(importance(details, features))
    evaluation.add(coverage(forecasts))
    evaluation.add(diagnose(focus, context.seed, name_target=len(forecasts.targets) > 1))
    if plan.metric.domain == "probability":
        evaluation.add(explain_probabilities(focus, context.seed))
    if plan.explain:
        evaluation.add(plan.explain(Judged(compared, scored, focus, details, evaluation)))
    summary = summarise(record, plan, forecasts, evaluation)
    return Result(summary, evaluation.tables, forecasts, evaluation.files)
