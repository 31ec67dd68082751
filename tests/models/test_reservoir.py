import numpy as np
import pytest

from outsample.models.reservoir import Reservoir, random_weights


@pytest.mark.parametrize(("size", "inputs", "leak"), [(130, 1, 0.3), (40, 3, 1.0), (2, 1, 0.5)])
def test_states_equal_reservoirpys_given_the_same_weights(size, inputs, leak):
    from reservoirpy.nodes import Reservoir as Peer

    weights = random_weights(size, inputs, radius=1.25 if leak < 1 else 0.9, input_scaling=1, seed=3)
    series = np.random.default_rng(0).normal(size=(5, 120, inputs))
    wide = weights.astype(np.float64)
    expected = Peer(W=wide[:, :size], Win=wide[:, size:-1], bias=wide[:, -1], lr=leak).run(series)
    reservoir = Reservoir(weights, leak)
    states = reservoir.advance(reservoir.at_rest(5), series.transpose(1, 2, 0), keep=True)
    np.testing.assert_allclose(states.transpose(2, 0, 1), expected, atol=2e-5)


def test_the_activation_is_tanh_over_its_whole_range():
    values = np.append(np.linspace(-12, 12, 4001), [1e-20, 1e30, -1e30])
    states = Reservoir(np.array([[0.0, 1.0, 0.0]]), leak=1).final_states(values[:, None])
    np.testing.assert_allclose(states[:, 0], np.tanh(values), rtol=1e-6)


@pytest.mark.parametrize("size", [1, 7, 130])
def test_the_weights_have_the_spectral_radius_asked_for(size):
    weights = random_weights(size, 1, radius=1.25, input_scaling=1, seed=size)
    assert np.abs(np.linalg.eigvals(weights[:, :size].astype(float))).max() == pytest.approx(1.25, rel=1e-5)


def test_a_rows_state_does_not_depend_on_its_neighbours():
    reservoir = Reservoir(random_weights(30, 1, 1.25, 1, 0), 0.3)
    rows = np.random.default_rng(0).normal(size=(301, 50))
    states = reservoir.final_states(rows)
    np.testing.assert_array_equal(reservoir.final_states(rows[::-1])[::-1], states)
    np.testing.assert_array_equal(reservoir.final_states(rows[7:8]), states[7:8])
