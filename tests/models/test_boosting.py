import numpy as np
import pytest

from outsample import InputError
from outsample.core.folds import Rows
from outsample.core.metrics import METRICS
from outsample.engine.state import from_bytes, to_bytes
from outsample.models.boosting import LightGBM
from outsample.models.importance import shuffle_importance

STEP = np.arange(2000)
ROWS = Rows(STEP, STEP + 5, STEP * 0)


def sample(seed, signal=1.0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(len(STEP), 4))
    y = signal * X[:, 1] + generator.normal(size=len(STEP))
    X[::9, 1] = np.nan
    return X, y


@pytest.mark.parametrize("objective", ["regression", "l1", "binary"])
def test_it_finds_the_one_useful_feature_despite_blanks(objective):
    (X, y), (new, outcome) = sample(0), sample(1)
    if objective == "binary":
        y, outcome = (y > 0) * 1.0, (outcome > 0) * 1.0
    model = from_bytes(to_bytes(LightGBM(objective).fit(X, y)))
    importance = model.describe(new, outcome, None, ROWS)["importance"]
    assert importance[1] > 0.2
    assert np.abs(np.delete(importance, 1)).max() < 0.02


def test_the_seed_decides_the_model_and_the_unit_of_the_weights_does_not():
    X, y = sample(2)
    weight = 1 + np.abs(X[:, 0])

    def forecast(seed, unit):
        return LightGBM(n_estimators=20, random_state=seed).fit(X, y, weight * unit).predict(X)

    np.testing.assert_array_equal(forecast(1, 1), forecast(1, 2**20))
    assert not np.array_equal(forecast(1, 1), forecast(2, 1))


def test_weights_pull_the_forecast():
    X, y = sample(3, signal=0)
    assert LightGBM(n_estimators=5).fit(X, y, (y > 0) * 1.0).predict(X).min() > 0.5
    assert LightGBM("binary", positive_weight=3).fit(X, y > 0).predict(X).mean() == pytest.approx(0.75, abs=0.03)


def test_early_stopping_keeps_few_trees_on_noise_and_many_on_a_signal():
    noise, signal = (LightGBM(early_stopping=10).fit(*sample(4, s), rows=ROWS).booster_.num_trees() for s in (0, 1))
    assert noise < 25 < 60 < signal


def test_an_unknown_objective_is_named():
    with pytest.raises(InputError, match=r"'binery'\. Did you mean 'binary'"):
        LightGBM("binery").fit(*sample(5))


def test_shuffle_importance_is_the_relative_rise_in_loss_on_a_capped_sample():
    generator, seen = np.random.default_rng(6), []
    X = generator.normal(size=(50_000, 2))
    X.flags.writeable = False

    def predict(rows):
        seen.append(len(rows))
        return rows[:, 0]

    y = X[:, 0] + generator.normal(size=len(X))
    rises = shuffle_importance(predict, X, y, np.ones(len(X)), METRICS["mse"].loss, most_rows=20_000)
    # Shuffling a unit-variance term adds 2 to an error variance of 1.
    np.testing.assert_allclose(rises, [2, 0], atol=0.1)
    assert set(seen) == {20_000}
