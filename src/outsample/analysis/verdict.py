"""The leaderboard and the verdict, for any table of forecasts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outsample.analysis.comparisons import compare
from outsample.analysis.family import LEVEL, Contest, adjusted_p_values
from outsample.analysis.headline import headline, test_description
from outsample.analysis.overview import overview
from outsample.analysis.scored import Scored
from outsample.analysis.side_metrics import rank_ic, side_metrics
from outsample.core.arrays import Floats, codes
from outsample.core.errors import InputError, require_count
from outsample.core.evaluation import Evaluation
from outsample.core.forecasts import Forecasts, Model
from outsample.core.metrics import Metric
from outsample.core.notes import Notice
from outsample.core.words import count

Score = dict[str, Any]
# Ranking within every time is the dearest metric, so in a large run only the leaders get it.
_RANKED_CELLS = 2_000_000


@dataclass(frozen=True)
class _Board:
    """One target, or one pooled group of them: summed losses, time by model."""

    name: str
    members: Sequence[Scored]
    models: Sequence[Model]
    losses: Floats
    seed: int

    @cached_property
    def totals(self) -> Floats:
        return self.losses.sum(axis=0)

    def ranked(self, role: str) -> list[int]:
        return [int(i) for i in np.argsort(self.totals, kind="stable") if self.models[i].role == role]

    @cached_property
    def contest(self) -> Contest:
        first = self.members[0]
        return Contest(
            self.losses[:, self.ranked("candidate")],
            self.losses[:, self.ranked("baseline")],
            max(member.horizon for member in self.members),
            first.ordered,
            any(member.skewed for member in self.members),
            self.seed,
            sum(member.rare_outcomes for member in self.members),
        )

    def scores(self, p_values: Floats) -> list[Score]:
        metric, size = self.members[0].metric, len(self.models)
        denominator = sum(member.denominator.sum() for member in self.members)
        adjusted, low, high = np.ones(size), np.full(size, np.nan), np.full(size, np.nan)
        adjusted[self.ranked("candidate")] = p_values
        if self.contest.testable:
            high, low = (metric.skill(ratio, 1) for ratio in self.contest.ratio_interval(self.losses))
        columns = {
            "score": metric.finish(self.totals, denominator),
            "skill": metric.skill(self.totals, self.totals[self.ranked("baseline")[0]]),
            "skill_low": low,
            "skill_high": high,
            "p_value": adjusted,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [
            {"model": model.name, "target": self.name, "role": model.role, "params": dict(model.params)}
            | dict(zip(columns, row, strict=True))
            | {"metrics": {}}
            for model, row in zip(self.models, rows, strict=True)
        ]


def _pooled(name: str, members: Sequence[Scored], seed: int) -> _Board:
    models = [model for model in members[0].models if all(model.name in member.names for member in members)]
    position = codes(pl.concat([member.times for member in members]))
    losses, begin = np.zeros((position.max() + 1, len(models))), 0
    for member in members:
        columns = [member.names.index(model.name) for model in models]
        losses[position[begin : begin + len(member.times)]] += member.loss_by_time[:, columns]
        begin += len(member.times)
    return _Board(name, members, models, losses, seed)


def judge(
    forecasts: Forecasts, metric: Metric, seed: int = 0, prior_trials: int = 0
) -> tuple[Evaluation, dict[str, Scored], Scored]:
    """The evaluation, each target's scored rows, and those of the target that the report should explain."""
    require_count("--prior-trials", prior_trials, least=0)
    for target in forecasts.targets:
        for role in {"candidate", "baseline"} - {model.role for model in target.models}:
            raise InputError(f"{target.name!r} has no {role} to compare. Give it at least one.")
    scored = {target.name: Scored(target, metric, forecasts.ordered) for target in forecasts.targets}
    boards = {name: _Board(name, [one], one.models, one.loss_by_time, seed) for name, one in scored.items()}
    boards |= {name: _pooled(name, [scored[t] for t in names], seed) for name, names in forecasts.groups.items()}
    p_values = adjusted_p_values([board.contest for board in boards.values()], prior_trials)
    scores = [score for board, p in zip(boards.values(), p_values, strict=True) for score in board.scores(p)]
    scores.sort(key=lambda score: np.nan_to_num(-score["skill"], nan=np.inf))

    testable = {name for name, board in boards.items() if board.contest.testable}
    best = _best(scores, testable, list(forecasts.groups))
    board = boards[best["target"]]
    focus = max(board.members, key=lambda member: _interest(member, best["model"]))
    focus.best = best["model"]
    p_value = min(score["p_value"] for score in scores)
    facts = {
        "rows": sum(len(one.rows) for one in scored.values()),
        "trials": len({(s["model"], repr(s["params"])) for s in scores if s["role"] == "candidate"}) + prior_trials,
        "prior_trials": prior_trials,
        "verdict": "skill" if p_value <= LEVEL else "no-evidence" if testable else "too-little-data",
        "p_value": p_value,
    }
    baseline = board.models[board.ranked("baseline")[0]].name
    facts |= {
        "headline": headline(facts, best, baseline, board.contest, metric, several_targets=len(boards) > 1),
        "best": {"model": best["model"], "target": best["target"], "baseline": baseline},
        "focus": {"model": focus.best, "target": focus.target, "baseline": focus.baseline},
        "ordered": forecasts.ordered,
        "groups": list(forecasts.groups),
        "first_time": min(one.times[0] for one in scored.values()),
        "last_time": max(one.times[-1] for one in scored.values()),
        "test": test_description(board.contest),
        "scores": scores,
    }
    evaluation = Evaluation(facts=facts, notices=_notices(scored, testable))
    evaluation.tables |= _add_side_metrics(scores, scored, focus)
    evaluation.tables["scores"] = _score_table(scores)
    evaluation.add(compare(focus, boards[focus.target].contest))
    evaluation.add(overview(focus))
    return evaluation, scored, focus


def _interest(scored: Scored, model: str) -> tuple[bool, float]:
    """Of a group's targets, the report explains the costliest on which the model is not just a baseline."""
    totals = dict(zip(scored.names, scored.totals, strict=True))
    return all(totals[model] != totals[name] for name in scored.baselines), min(totals.values())


def _best(scores: list[Score], testable: set[str], groups: list[str]) -> Score:
    """The most skilful candidate among those that passed, or else among those that could be tested.

    Pooled groups come before single targets, in their order.
    """
    rank = {name: position for position, name in enumerate(groups)}
    return min(
        (score for score in scores if score["role"] == "candidate"),
        key=lambda s: (s["p_value"] > LEVEL, s["target"] not in testable, rank.get(s["target"], len(rank))),
    )


def _add_side_metrics(scores: list[Score], scored: dict[str, Scored], focus: Scored) -> dict[str, pl.DataFrame]:
    side = {name: side_metrics(one) for name, one in scored.items()}
    leaders = list(dict.fromkeys([focus.best, focus.baseline, *focus.candidates, *focus.baselines]))
    by_time = rank_ic(focus, leaders[: max(2, _RANKED_CELLS // len(focus.rows))])
    for model, values in by_time.items():
        side[focus.target][model]["rank_ic"] = float(np.nanmean(values))
    for score in scores:
        score["metrics"] = side.get(score["target"], {}).get(score["model"], {})
    frames = [
        pl.DataFrame({"time": focus.times, "model": model, "rank_ic": values}, nan_to_null=True)
        for model, values in list(by_time.items())[:10]
    ]
    return {"rank_ic": pl.concat(frames)} if frames else {}


def _score_table(scores: list[Score]) -> pl.DataFrame:
    rows = [{k: v for k, v in score.items() if k not in ("params", "metrics")} | score["metrics"] for score in scores]
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def _notices(scored: dict[str, Scored], testable: set[str]) -> list[Notice]:
    rows: Counter[tuple[str, str]] = Counter()
    for one in scored.values():
        rows.update({(notice.kind, notice.text): notice.rows for notice in one.notices})
    notices = [Notice(kind, f"{count(amount, 'row')} {what}.", amount) for (kind, what), amount in rows.items()]
    if testable and (short := [name for name in scored if name not in testable]):
        text = f"Too little data to test {', '.join(short)}: scored, but unable to earn a verdict of skill."
        notices.append(Notice("untested-targets", text, sum(len(scored[name].rows) for name in short)))
    return notices
