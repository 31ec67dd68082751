import numpy as np
import polars as pl
import pytest

from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError
from outsample.core.folds import Rows
from outsample.engine.candidate import Candidate
from outsample.engine.loop import forecast
from outsample.engine.pool import Pool
from outsample.engine.schemes import WalkForward
from outsample.engine.state import from_bytes, to_bytes
from outsample.models.esn import EchoStateNetwork
from outsample.models.readout import shared_readout
from outsample.models.reservoir import Reservoir
from outsample.simulate.paths import mackey_glass


def sample(rows=300, columns=30):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(rows, columns))
    return X, X[:, -1] + 0.5 * X[:, -3] + 0.3 * generator.normal(size=rows)


def test_it_learns_mackey_glass_as_well_as_reservoirpy():
    from reservoirpy.nodes import Reservoir as Peer
    from reservoirpy.nodes import Ridge

    series = mackey_glass(2010)
    series = 2 * (series - series.min()) / np.ptp(series) - 1
    X, y = series[:-10, None], series[10:]
    ours, theirs = [], []
    for seed in range(3):
        network = EchoStateNetwork(mode="series", washout=100, random_state=seed).fit(X[:1500], y[:1500])
        peer = Peer(130, lr=0.3, sr=1.25, seed=seed) >> Ridge(ridge=1e-7)
        peer.fit(X[:1500], y[:1500, None], warmup=100)
        ours.append(np.sqrt(np.mean((network.predict(X[1500:]) - y[1500:]) ** 2)) / y.std())
        theirs.append(np.sqrt(np.mean((peer.run(X[1500:])[:, 0] - y[1500:]) ** 2)) / y.std())
    assert np.median(ours) <= np.median(theirs) < 0.1


def test_the_readout_is_weighted_ridge_regression():
    from sklearn.linear_model import Ridge

    X, y = sample(5000, 8)
    weight = np.random.default_rng(1).uniform(0, 2, len(y))
    expected = Ridge(30, fit_intercept=False).fit(X, y, weight).coef_
    np.testing.assert_allclose(shared_readout(X, y[:, None], weight, 30, [])[:, 0], expected, rtol=1e-9)


def test_a_readout_per_row_equals_a_loop_over_rows_and_steps():
    X = 0.01 * sample(3, 40)[0]
    network = EchoStateNetwork(size=20, mode="per-row", washout=5, ridge=0.5).fit(X, np.zeros((3, 6)))
    weights = network.weights_.astype(float)

    def step(state, value):
        return 0.7 * state + 0.3 * np.tanh(weights @ [*state, value, 1])

    for row, forecasts in zip(X, network.predict(X), strict=True):
        unit, states = np.sqrt(np.mean(row**2)), [np.zeros(20)]
        for value in row / unit:
            states.append(step(states[-1], value))
        seen, state = np.array(states[6:-1]), states[-1]
        readout = np.linalg.solve(seen.T @ seen + 0.5 * np.eye(20), seen.T @ row[6:] / unit)
        for value in forecasts:
            assert value == pytest.approx(unit * readout @ state, abs=1e-7)
            state = step(state, readout @ state)


def test_the_pooled_readout_finds_what_only_the_reservoir_remembers():
    X, y = sample(2000)
    network = EchoStateNetwork(direct=0, leak=1, radius=0.6).fit(X[:1500], y[:1500])
    assert network.score(X[1500:], y[1500:]) > 0.85


@pytest.mark.parametrize("mode", ["pooled", "per-row", "series"])
def test_no_state_is_kept_between_calls_and_row_order_changes_nothing(mode):
    X, y = sample()
    X[::7, 4] = np.nan
    step = np.arange(300) // 3
    rows, order = Rows(step, step + 1, np.arange(300) % 3), np.random.default_rng(0).permutation(np.arange(240, 300))
    network = EchoStateNetwork(size=20, mode=mode).fit(X[:240], y[:240], rows=rows[np.arange(240)])
    first = network.predict(X[240:], rows[np.arange(240, 300)])
    assert np.isfinite(first).all()
    for model in (network, from_bytes(to_bytes(network))):
        np.testing.assert_allclose(model.predict(X[order], rows[order]), first[order - 240], rtol=1e-10)


def test_a_series_continues_from_where_training_ended():
    X, y = sample(200, 3)
    network = EchoStateNetwork(size=20, mode="series", ridge=1.0, direct=0).fit(X[:150], y[:150])
    reservoir = Reservoir(network.weights_, 0.3)
    scaled = (X - X[:150].mean(axis=0)) / X[:150].std(axis=0)
    states = reservoir.advance(reservoir.at_rest(1), scaled[..., None], keep=True)[150:, :, 0]
    expected = states @ network.readout_[:-1, 0] + network.readout_[-1, 0] + network.level_
    np.testing.assert_allclose(network.predict(X[150:]), expected, atol=1e-5)


def test_walking_forward_with_extra_inputs_ignores_the_future_and_the_worker_count():
    X = sample(400, 3)[0]
    frame = pl.DataFrame({"time": np.arange(400), "entity": "A", "a": X[:, 0], "b": X[:, 1], "y": np.roll(X[:, 1], 1)})
    frame = frame.with_columns(y=pl.col("y") + pl.col("a"))
    wild = frame.with_columns(pl.col("a", "b", "y") * pl.when(pl.col("time") > 320).then(1000).otherwise(1))

    def walk(data, jobs):
        network = Candidate("esn", EchoStateNetwork(size=30, mode="series", leak=1, radius=0.5))
        made = forecast(Dataset(data, ["a", "b"], [Target("y")]), WalkForward(200, 50), [network], pool=Pool(jobs))
        return made.forecasts.targets[0].frame["pred:esn"].to_numpy()

    plain = walk(frame, 1)
    assert np.corrcoef(plain[200:], frame["y"][200:])[0, 1] > 0.95
    np.testing.assert_array_equal(walk(wild, 2)[:321], plain[:321])


def test_scaling_by_row_follows_the_rows_unit_and_gives_a_flat_row_zero():
    X, y = sample()
    network = EchoStateNetwork(size=20, scale="row").fit(X, y)
    np.testing.assert_allclose(network.predict(X * 1024), 1024 * network.predict(X), rtol=1e-9)
    assert network.predict(np.array([[0.0] * 30, [np.nan] * 30])).tolist() == [0, 0]


def test_it_works_in_a_scikit_learn_search_with_constant_and_empty_columns():
    from sklearn.model_selection import GridSearchCV

    X, y = sample()
    X[:, 0], X[:, 1] = 0.1, np.nan
    assert GridSearchCV(EchoStateNetwork(size=10), {"leak": [0.3, 1]}, cv=2).fit(X, y).best_score_ > 0.7


@pytest.mark.parametrize(
    "settings", [{"size": 0}, {"size": 10**6}, {"leak": 1.5}, {"radius": -1}, {"mode": "polled"}, {"ridge": "a"}]
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        EchoStateNetwork(**settings).fit(*sample())
