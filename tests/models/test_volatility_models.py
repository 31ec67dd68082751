import numpy as np
import pytest

from outsample.core.folds import Folds, Rows
from outsample.core.metrics import METRICS
from outsample.models.baselines import Rescale
from outsample.models.garch import Garch
from outsample.models.har import Har
from outsample.models.lookalikes import NAMES, Lookalikes
from outsample.models.positive import Ewma, Positive
from outsample.models.ratio_boosting import RatioBoosting


def sample(size=120, seed=0):
    generator = np.random.default_rng(seed)
    X = np.exp(generator.normal(0, 0.5, (size, 3)))
    return X, X.mean(axis=1) * np.exp(generator.normal(0, 0.3, size))


def rows_of(times, entities=1, ordered=True):
    step = np.arange(times).repeat(entities)
    return Rows(step, step + 1, np.tile(np.arange(entities), times), ordered, ("a", "b", "c"))


@pytest.mark.parametrize("metric", ["qlike", "rmspe"])
@pytest.mark.parametrize("logged", [0, 3])
@pytest.mark.parametrize("window", [30, 200])
def test_a_har_walk_equals_refitting(metric, logged, window):
    X, y = sample()
    y[40] = 0
    stop = np.arange(20, 120)
    folds = Folds(np.arange(120), np.maximum(stop - window, 0), stop, np.maximum(np.arange(120) - 20, -1))
    model = Har(metric=metric, logged=logged)
    refitted = [model.fit(X[train], y[train]).predict(X[test])[0] for train, test in folds]
    np.testing.assert_allclose(model.walk(X, y, None, [folds])[0].forecast[20:], refitted, rtol=1e-9)


def test_har_is_least_squares_weighted_for_the_metric_and_log_har_allows_for_the_variance():
    import statsmodels.api as sm

    X, y = sample()
    weighted = sm.WLS(y, sm.add_constant(X), weights=1 / y**2).fit().fittedvalues
    np.testing.assert_allclose(Har(metric="rmspe").fit(X, y).predict(X[:9]), weighted[:9])
    logs = sm.OLS(np.log(y), sm.add_constant(np.log(X))).fit()
    expected = np.exp(logs.fittedvalues + logs.resid.var() / 2)
    np.testing.assert_allclose(Har(logged=3).fit(X, y).predict(X[:9]), expected[:9])


def test_a_har_forecast_outside_the_training_range_becomes_the_mean():
    X, y = sample()
    assert Har().fit(X, y).predict(np.array([[1e3] * 3, [-1e3] * 3])) == pytest.approx([y.mean()] * 2)


def test_one_nearly_flat_window_does_not_take_over_a_percentage_fit():
    X, y = sample(2000)
    clean = Har(metric="rmspe").fit(X, y).predict(X)
    y[0] = 1e-9
    assert np.median(Har(metric="rmspe").fit(X, y).predict(X) / clean) > 0.9


def test_garch_forecasts_equal_archs_own():
    from arch import arch_model
    from arch.data import sp500

    returns = 100 * np.diff(np.log(sp500.load()["Adj Close"].to_numpy()))[:2000]
    X, rows = returns.reshape(-1, 5), rows_of(400)
    model = Garch().fit(X[:300], np.square(X[1:301]).sum(axis=1), rows[np.arange(300)])
    fitted = arch_model(returns, mean="Zero").fit(last_obs=1500, disp="off")
    expected = fitted.forecast(horizon=5, start=1504).variance.sum(axis=1).to_numpy()[::5]
    forecast = model.predict(X[300:], rows[np.arange(300, 400)])
    np.testing.assert_allclose(forecast / model.scale_.level_, expected, rtol=5e-3)


def test_ewma_takes_the_memory_that_did_best_in_training():
    X, _ = sample()
    assert Ewma("rmspe").fit(X, 2 * X[:, 1]).predict(X) == pytest.approx(2 * X[:, 1])


def test_a_blank_or_flat_window_gets_its_own_entitys_median():
    rows, y = rows_of(3, 2), np.array([1.0, 10, 2, 20, 3, 30])
    model = Positive(Rescale()).fit(y[:, None] / 2, y, rows)
    assert model.predict(np.array([[np.nan], [0], [4]]), rows[np.arange(3)]) == pytest.approx([2, 20, 8])


@pytest.mark.parametrize("ordered", [True, False])
def test_lookalikes_never_show_a_training_row_its_own_or_a_later_outcome(ordered):
    generator, rows = np.random.default_rng(0), rows_of(60, 3, ordered)
    level, outcome = generator.normal(size=(2, 180))
    hidden = rows.step >= 30 if ordered else rows.step == 30
    before, after = (
        Lookalikes().fit(level, values, rows).transform(level, rows, training=True)[rows.step == 30, 3:]
        for values in (outcome, outcome + 100 * hidden)
    )
    assert np.isfinite(before).all()
    np.testing.assert_array_equal(before, after)


def test_lookalikes_average_the_nearest_times_and_leave_a_new_entity_blank():
    generator, rows = np.random.default_rng(1), rows_of(50, 3)
    level, outcome = generator.normal(size=(2, 50, 3))
    model = Lookalikes().fit(level.ravel(), outcome.ravel(), rows)
    now = np.array([0.3, -0.2, 1.0, 5.0])
    found = model.transform(now, rows_of(1, 4))[:, NAMES.index("outcome in 5 similar windows")]
    nearest = np.argsort(np.square(level - now[:3]).sum(axis=1))[:5]
    np.testing.assert_allclose(found, [*outcome[nearest].mean(axis=0), np.nan], rtol=1e-5)


def test_boosting_is_trained_for_its_metric_and_credits_the_feature_that_matters():
    X, _ = sample(4000)
    y = X[:, 0] * X[:, 1] * np.exp(np.random.default_rng(1).normal(0, 0.5, 4000))
    rows, train, test = rows_of(4000), np.arange(3000), np.arange(3000, 4000)
    models = {name: RatioBoosting(name).fit(X[train], y[train], rows[train]) for name in ("rmspe", "qlike")}
    for name, model in models.items():
        scores = {key: METRICS[name].score(y[test], one.predict(X[test], rows[test])) for key, one in models.items()}
        assert min(scores, key=scores.get) == name
        details = model.describe(X[test], y[test], None, rows[test])
        assert details["feature"][details["importance"].argmax()] == "b"
