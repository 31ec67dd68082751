"""Users' own studies on a simulated panel, beside bare LightGBM fits and mlforecast; and the audit."""

import warnings

import numpy as np
import polars as pl

import outsample
from benchmarks.harness import Case
from outsample.core.dataset import Dataset, Target
from outsample.engine.candidate import Candidate
from outsample.engine.loop import forecast
from outsample.engine.pool import Pool
from outsample.engine.schemes import WalkForward
from outsample.simulate.prices import random_walk

LAGS, REFITS = 5, 20
FEATURES = [f"lag{n}" for n in range(1, LAGS + 1)]
TREES = {"n_estimators": 50, "num_leaves": 15, "n_jobs": 1, "random_state": 0, "verbosity": -1, "force_col_wise": True}


def returns(days, stocks):
    """In mlforecast's layout, with whole numbers for days."""
    prices = random_walk(days + 1, stocks, persistence=0.05)
    change = pl.col("close").log().diff().over("symbol")
    return prices.select(unique_id="symbol", ds=pl.col("date").rle_id().cast(pl.Int64), y=change).drop_nulls()


def with_lags(frame):
    """Each row is an origin: the last five returns, and the next one."""
    lags = {name: pl.col("y").shift(n).over("unique_id") for n, name in enumerate(FEATURES)}
    return frame.with_columns(**lags, next=pl.col("y").shift(-1).over("unique_id"))


def our_study(frame, min_train):
    study = {
        "target": {"column": "next", "horizon": 1},
        "features": {"columns": FEATURES},
        "scheme": {"min_train": min_train},
        "models": [{"kind": "ols"}],
    }
    return outsample.run(study, with_lags(frame)).forecasts.drop_nulls(["actual", "pred:ols"])


def their_cross_validation(frame):
    from mlforecast import MLForecast
    from sklearn.linear_model import LinearRegression

    with warnings.catch_warnings(action="ignore"):
        model = MLForecast([LinearRegression()], freq=1, lags=range(1, LAGS + 1), num_threads=Pool().jobs)
        return model.cross_validation(frame, n_windows=REFITS, h=1, step_size=1, refit=True)


def same_lines(ours, theirs):
    theirs = theirs.sort("cutoff", "unique_id")
    assert ours["time"].to_list() == theirs["cutoff"].to_list()
    np.testing.assert_allclose(ours["pred:ols"], theirs["LinearRegression"], atol=1e-9)


def engine_trees(frame, scheme):
    from lightgbm import LGBMRegressor

    dataset = Dataset(frame, FEATURES, [Target("next")])
    with warnings.catch_warnings(action="ignore"):
        made = forecast(dataset, scheme, [Candidate("trees", LGBMRegressor(**TREES))], pool=Pool(jobs=1))
    return made.forecasts.targets[0].frame["pred:trees"].to_numpy()


def bare_trees(X, y, stocks, scheme):
    from lightgbm import LGBMRegressor

    result = np.full(len(y), np.nan)
    for origin in range(scheme.min_train * stocks, len(y), scheme.step * stocks):
        test = slice(origin, origin + scheme.step * stocks)
        result[test] = LGBMRegressor(**TREES).fit(X[:origin], y[:origin]).booster_.predict(X[test], num_threads=1)
    return result


def audited(frame):
    def features(data):
        own = pl.col("y")
        return data.select("ds", "unique_id", mean=own.rolling_mean(20).over("unique_id"), rank=own.rank().over("ds"))

    assert outsample.audit(frame, features).clean == ["mean", "rank"]


def cases(size, folder):
    days, stocks = {"small": (250, 20), "usual": (2500, 500), "large": (2500, 5000)}[size]
    frame = returns(days, stocks)
    yield Case(
        f"Linear study with verdict, {stocks:,} stocks, {REFITS} daily refits",
        lambda: our_study(frame, days - LAGS - REFITS),
        "" if size == "large" else "mlforecast's cross_validation",
        None if size == "large" else lambda: their_cross_validation(frame),
        same_lines,
        goal="5x",
    )
    yield Case(f"The same with {days - LAGS - 19:,} daily refits", lambda: our_study(frame, 20))
    rows = with_lags(returns(days, stocks // 5)).rename({"ds": "time", "unique_id": "entity"}).sort("time", "entity")
    X, y, scheme = rows[FEATURES].to_numpy(order="c"), rows["next"].to_numpy(), WalkForward(days // 5, days // 10)
    yield Case(
        f"LightGBM walk on one core, {stocks // 5:,} stocks",
        lambda: engine_trees(rows, scheme),
        "bare fits of the same folds",
        lambda: bare_trees(X, y, stocks // 5, scheme),
        np.testing.assert_array_equal,
        goal="0.91x",
    )
    yield Case(f"Audit of a function, {stocks:,} stocks", lambda: audited(frame))
