"""Whether probabilities mean what they say."""

from outsample.analysis.scored import Scored
from outsample.core.evaluation import Evaluation


def explain_probabilities(scored: Scored, seed: int) -> Evaluation:
    return Evaluation()
