"""A fixed random network that turns a sequence into a state which remembers it."""

from functools import lru_cache

import numpy as np

from outsample.core.arrays import Floats

# Series advanced together: enough to fill the vector units, few enough to stay in the cache.
BATCH = 256
_LINKS, _BIAS = 10, 0.2


@lru_cache(maxsize=16)
def _unit_radius(size: int, seed: int) -> Floats:
    generator = np.random.default_rng([seed, 0])
    # With as many links into every unit, the cost grows with the size and not with its square.
    linked = generator.random((size, size)).argsort(axis=1) < _LINKS
    recurrent = generator.normal(size=(size, size)) * linked
    return recurrent / np.abs(np.linalg.eigvals(recurrent)).max()


def random_weights(size: int, inputs: int, radius: float, input_scaling: float, seed: int) -> Floats:
    """A row per unit: its weights on the units (ten of which are linked), on the inputs, and last its bias."""
    generator = np.random.default_rng([seed, 1])
    feed = generator.uniform(-1, 1, (size, inputs)) * input_scaling / np.sqrt(inputs)
    bias = generator.uniform(-_BIAS, _BIAS, size)
    return np.column_stack([radius * _unit_radius(size, seed), feed, bias]).astype(np.float32)


class Reservoir:
    """state <- (1 - leak) state + leak tanh(weights @ [state, input, 1]), in 32 bits. It keeps no state itself."""

    def __init__(self, weights: Floats, leak: float) -> None:
        self.size, self.leak = len(weights), np.float32(leak)
        linked = weights != 0
        counts = -(-linked.sum(axis=1) // 4) * 4
        # Each unit's links come first, and are padded to a multiple of four with links of weight zero.
        padded = np.pad(weights, ((0, 0), (0, 3))).astype(np.float32)
        order = np.argsort(padded == 0, axis=1, kind="stable")
        used = np.arange(padded.shape[1]) < counts[:, None]
        self._links = (
            np.append(0, np.cumsum(counts)).astype(np.uint32),
            np.minimum(order[used], weights.shape[1] - 1).astype(np.uint32),
            np.take_along_axis(padded, order, axis=1)[used],
        )

    def at_rest(self, series: int) -> Floats:
        return np.zeros((self.size, series), dtype=np.float32)

    def advance(self, state: Floats, inputs: Floats, keep: bool = False) -> Floats:
        """Move `state` (unit by series) in place through `inputs` (step by input by series).

        Returns every step's state if `keep`, and otherwise an empty array.
        """
        from outsample.models.reservoir_kernel import advance

        history = np.empty((len(inputs) if keep else 0, *state.shape), dtype=np.float32)
        advance(*self._links, self.leak, state, np.array(inputs, dtype=np.float32, order="C"), history)
        return history

    def final_states(self, sequences: Floats) -> Floats:
        """Row by unit: the state after each row of `sequences`, read from rest, left to right."""
        states = np.empty((len(sequences), self.size), dtype=np.float32)
        for begin in range(0, len(sequences), BATCH):
            batch = sequences[begin : begin + BATCH]
            state = self.at_rest(len(batch))
            self.advance(state, batch.T[:, None])
            states[begin : begin + BATCH] = state.T
        return states
