"""Where the best forecast fails."""

from outsample.analysis.scored import Scored
from outsample.core.evaluation import Evaluation


def diagnose(scored: Scored, seed: int) -> Evaluation:
    return Evaluation()
