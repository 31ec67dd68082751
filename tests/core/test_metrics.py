import numpy as np
import pytest
from scipy.stats import gamma
from sklearn import metrics as reference

from outsample.core.errors import InputError
from outsample.core.metrics import get_metric

random = np.random.default_rng(0)
ACTUAL, FORECAST, WEIGHT = random.uniform(0.1, 0.9, (3, 200))
YES = (random.random(200) < 0.4).astype(float)


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    ("name", "actual", "function"),
    [
        ("rmse", ACTUAL, reference.root_mean_squared_error),
        ("MSE", ACTUAL, reference.mean_squared_error),
        ("mae", ACTUAL, reference.mean_absolute_error),
        ("log-loss", YES, reference.log_loss),
        ("brier", YES, reference.brier_score_loss),
        ("pinball:0.9", ACTUAL, lambda *a, **k: reference.mean_pinball_loss(*a, alpha=0.9, **k)),
        ("qlike", ACTUAL, lambda *a, **k: reference.mean_gamma_deviance(*a, **k) / 2),
        ("rmspe", ACTUAL, lambda y, f, **k: reference.root_mean_squared_error(y / y, f / y, **k)),
    ],
)
def test_scores_equal_scikit_learns(name, actual, function, weight):
    expected = function(actual, FORECAST, sample_weight=weight)
    assert get_metric(name).score(actual, FORECAST, weight) == pytest.approx(expected)


def test_weighted_mae_divides_by_the_row_count():
    assert get_metric("wmae").score(np.array([1.0, 2.0]), np.zeros(2), np.array([10.0, 30.0])) == 35


def test_qlike_is_least_at_the_mean():
    outcomes = gamma(2).ppf(np.linspace(0.0005, 0.9995, 1000))
    scores = [get_metric("qlike").score(outcomes, np.full(1000, level)) for level in (1.8, 2.0, 2.2)]
    assert np.argmin(scores) == 1


def test_an_unknown_metric_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'qlike'"):
        get_metric("qlik")
