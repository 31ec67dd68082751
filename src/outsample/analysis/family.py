"""Does any candidate beat every baseline, allowing for all that were tried?

Hansen's (2005) test of superior predictive ability, with Romano and Wolf's (2005) step-down p-values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample.analysis.resampling import DRAWS, Resampler, batch_starts, studentized, times_needed
from outsample.core.arrays import Floats

LEVEL = 0.05
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Contest:
    """One target's summed losses, time by model. Baselines are ordered best first."""

    candidates: Floats
    baselines: Floats
    horizon: int = 1
    ordered: bool = True
    skewed: bool = False
    seed: int = 0

    @property
    def testable(self) -> bool:
        return len(self.candidates) >= times_needed(self.horizon if self.ordered else 1)

    @cached_property
    def resampler(self) -> Resampler:
        starts = batch_starts(self.baselines[:, :1] - self.candidates, self.horizon, self.ordered)
        # Outcomes near a batch's edge overlap with the next batch's. For rolling sums, this is how much.
        unseen = (self.horizon - 1 / self.horizon) * len(starts) / (3 * len(self.candidates)) if self.ordered else 0
        return Resampler(starts, self.seed, self.skewed, unseen)

    def gains(self, baseline: int) -> Floats:
        """Batch by candidate: the loss saved against the baseline of that rank (or the last there is)."""
        column = min(baseline, self.baselines.shape[1] - 1)
        base = self.resampler.sums(self.baselines[:, column : column + 1])
        gains = base - self.resampler.sums(self.candidates)
        # A copy of the baseline must not win on rounding errors.
        return np.where(np.abs(gains) > _ROUNDING * base, gains, 0)

    def ratio_interval(self, losses: Floats) -> tuple[Floats, Floats]:
        """A 90% interval for each column's total loss over the best baseline's."""
        sums, base = self.resampler.sums(losses), self.resampler.sums(self.baselines[:, :1])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratio = sums.sum(axis=0) / base.sum()
            influence = np.nan_to_num(sums / sums.mean(axis=0) - base / base.mean())
            error = influence.std(axis=0) / np.sqrt(len(sums) - 1)
            draws = np.sort(self.resampler.null_t(influence), axis=1)
            tail = int(LEVEL * DRAWS)
            # Past this, a single wild batch is speaking, and the bound would overflow.
            low, high = np.clip(draws[:, [-1 - tail, tail]].T * error, -7, 7)
            return ratio * np.exp(-np.maximum(low, 0)), ratio * np.exp(-np.minimum(high, 0))


def adjusted_p_values(contests: Sequence[Contest], prior_trials: int = 0) -> list[Floats]:
    """For each contest and candidate, the p-value for "beats every baseline", adjusted for all candidates
    in all contests. A contest too short to test gets ones."""
    results: list[Floats] = [np.ones(contest.candidates.shape[1]) for contest in contests]
    tested = [position for position, contest in enumerate(contests) if contest.testable]
    if not tested:
        return results
    family = [contests[position] for position in tested]
    # Beating every baseline is an intersection of claims, so its p-value is the largest of theirs.
    ranks = range(max(contest.baselines.shape[1] for contest in family))
    p_values = np.maximum.reduce([_against(family, rank, prior_trials) for rank in ranks])
    edges = np.cumsum([contest.candidates.shape[1] for contest in family])
    for position, part in zip(tested, np.split(p_values, edges[:-1]), strict=True):
        results[position] = part
    return results


def _against(family: Sequence[Contest], rank: int, prior_trials: int) -> Floats:
    statistics, nulls, contenders, freedom = [], [], [], []
    for contest in family:
        gains = contest.gains(rank)
        t, _ = studentized(gains)
        # Hansen: a candidate that is clearly worse than the baseline cannot be the lucky winner.
        contends = t > -np.sqrt(2 * np.log(np.log(len(contest.candidates))))
        statistics.append(t[contends])
        nulls.append(contest.resampler.null_t(gains[:, contends]))
        contenders.append(contends)
        freedom.append(np.full(contends.sum(), len(gains) - 1))
    t, null, contends = np.concatenate(statistics), np.concatenate(nulls), np.concatenate(contenders)
    p_values = np.ones(len(contends))
    if (t > 0).any():
        adjusted = _step_down(t, null)
        if prior_trials:
            adjusted = 1 - (1 - adjusted) * (1 - _unadjusted(t, null, np.concatenate(freedom))) ** prior_trials
        p_values[contends] = np.where(t > 0, adjusted, 1)
    return p_values


def _step_down(t: Floats, null: Floats) -> Floats:
    # One blown-up forecast, or few batches, gives a candidate wild draws that would drown out all the
    # others. Those with wider draws than is typical are put on the typical scale.
    upper = np.partition(null, -DRAWS // 100, axis=1)[:, -DRAWS // 100]
    scale = np.maximum(upper / np.clip(np.median(upper), 1, 4), 1)
    order = np.argsort(t / scale, kind="stable")
    # Slightly under the statistic, so that the draw which repeats the sample counts despite 32-bit rounding.
    threshold = (t / scale)[order] * (1 - 1e-4)
    largest, exceeded = np.full(DRAWS, -np.inf, dtype=np.float32), np.empty(len(t))
    for position, candidate in enumerate(order):
        np.maximum(largest, null[candidate] / scale[candidate], out=largest)
        exceeded[position] = np.count_nonzero(largest >= threshold[position])
    p_values = np.empty(len(t))
    p_values[order] = np.maximum.accumulate((exceeded[::-1] + 1) / (DRAWS + 1))[::-1]
    return p_values


def _unadjusted(t: Floats, null: Floats, freedom: Floats) -> Floats:
    """Each candidate's p-value alone. Beyond the reach of the draws, Student's t supplies the tail."""
    from scipy.special import stdtr

    exceeded = (null >= t[:, None]).sum(axis=1)
    resampled = (exceeded + 1) / (DRAWS + 1)
    return np.where(exceeded > 0, resampled, np.minimum(resampled, stdtr(freedom, -t)))
