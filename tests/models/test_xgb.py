import numpy as np
import pytest

from outsample.engine.state import from_bytes, to_bytes
from outsample.models.xgb import PUBLISHED, XGBoost


def test_it_minimises_weighted_absolute_error_whatever_the_weights_unit():
    generator = np.random.default_rng(0)
    y, X = generator.exponential(size=4000), np.zeros((4000, 1))
    expected = np.quantile(y, 0.5, weights=y, method="inverted_cdf")
    for unit in (1e-6, 1e6):
        assert XGBoost().fit(X, y, y * unit).predict(X[:1])[0] == pytest.approx(expected, rel=0.03)


def test_an_interaction_is_found_among_blanks_and_named_by_importance():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 8))
    y = np.sign(X[:, 2] * X[:, 5]) + generator.normal(size=3000)
    X[generator.random(X.shape) < 0.05], X[:, 0] = np.nan, np.nan
    model = XGBoost().fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.25
    assert set(model.describe(X[2000:], y[2000:], None, None)["importance"].argsort()[-2:]) == {2, 5}
    np.testing.assert_array_equal(from_bytes(to_bytes(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("usual", [0, np.nan])
def test_a_rare_value_survives_the_sampling_of_bin_edges(usual):
    X = np.full((20_000, 1), usual, dtype=float)
    X[1::2000] = 1
    model = XGBoost("regression", min_child_weight=1).fit(X, np.nan_to_num(X[:, 0]))
    np.testing.assert_allclose(model.predict(X[:2]), [0, 1], atol=0.1)


def test_the_published_preset_grows_500_deep_trees():
    X = np.random.default_rng(0).normal(size=(60, 2))
    booster = XGBoost(**PUBLISHED).fit(X, X[:, 0]).booster_
    assert booster.num_boosted_rounds() == 500
    assert '"max_depth":"9"' in booster.save_config()
