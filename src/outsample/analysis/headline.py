"""The verdict, and how it was reached, in plain words."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from outsample.analysis.family import MIN_RARE, Contest
from outsample.analysis.resampling import DRAWS
from outsample.core.metrics import Metric
from outsample.core.words import count, p_value, percent


def headline(
    facts: Mapping[str, Any],
    best: Mapping[str, Any],
    baseline: str,
    contest: Contest,
    metric: Metric,
    several_targets: bool,
) -> str:
    trials, skill = facts["trials"], best["skill"]
    target = "all targets" if best["target"] == "all" else best["target"]
    model = f"{best['model']} on {target}" if several_targets else best["model"]
    # Against a baseline with no loss at all, skill is not finite.
    size = f"{percent(abs(skill))} {'lower' if skill > 0 else 'higher'}" if skill and isfinite(skill) else "no lower"
    gap = f"{metric.label} is {size} than that of the best baseline ({baseline})"
    p = "p < 0.001" if best["p_value"] < 0.001 else f"p = {p_value(best['p_value'])}"
    if facts["verdict"] == "skill":
        counted = f", even counting all {trials:,} models tried" if trials > 1 else ""
        return f"{model} beats every baseline by more than luck explains{counted}: its {gap}, {p}."
    if facts["verdict"] == "too-little-data":
        have, needed = count(len(contest.candidates), "scored time"), f"{contest.times_needed:,}"
        if len(contest.candidates) >= contest.times_needed:
            kind = "of the rarer kind" if metric.quantile is None else "expected beyond the quantile"
            have, needed = f"{count(contest.rare_outcomes, 'outcome')} {kind}", str(MIN_RARE)
        elif contest.horizon > 1:
            needed += f" for outcomes that span {contest.horizon} steps"
        return f"With {have}, skill cannot be told from luck: that takes at least {needed}. For {model}, {gap}."
    subject = f"None of the {trials:,} models tried beats" if trials > 1 else f"{model} does not beat"
    whose = f"For the best, {model}," if trials > 1 else "Its"
    hiding = f"a true gain of up to {percent(best['skill_high'])} could still be hiding"
    outlook = hiding if best["skill_high"] > 0 else "it is reliably no better"
    luck = f" by more than luck explains ({p})" if skill > 0 else ""
    return f"{subject} doing nothing{luck}. {whose} {gap}; {outlook}."


def test_description(contest: Contest) -> str:
    if not contest.testable:
        return "No test was run: there is too little data."
    batches = len(contest.resampler.starts)
    what = "consecutive times" if contest.ordered else "whole time ids"
    how = "random sign flips" if contest.resampler.flips else "bootstrap draws"
    return (
        "All models are scored on the same rows. Losses are summed per time, since assets share their shocks, and "
        f"then in {batches} batches of {what} (about {len(contest.candidates) / batches:,.0f} each). {DRAWS:,} {how} "
        "of those batches show how good the best of all the candidates would look by luck (Hansen's test of "
        "superior predictive ability, with Romano-Wolf p-values). A verdict of skill needs one candidate to beat "
        "every baseline at 5%."
    )
