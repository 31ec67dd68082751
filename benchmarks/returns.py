"""The reservoir beside reservoirpy's, and the whole returns study."""

import numpy as np

from benchmarks.harness import Case, command, real_file
from outsample.models.reservoir import Reservoir, random_weights
from outsample.simulate.paths import winton_rows

UNITS, STEPS, LEAK, MOST_FOR_PEER = 130, 120, 0.3, 1000


def reservoirpy_states(weights, sequences):
    from reservoirpy.nodes import Reservoir as Peer
    from scipy.sparse import csr_array

    weights = weights.astype(np.float64)
    peer = Peer(W=csr_array(weights[:, :UNITS]), Win=weights[:, UNITS:-1], bias=weights[:, -1], lr=LEAK)
    return peer.run(sequences[..., None])[:, -1]


def same_states(ours, theirs):
    np.testing.assert_allclose(ours[: len(theirs)], theirs, atol=1e-4)


def cases(size, folder):
    series, rows = {"small": (100, 400), "usual": (1000, 4000), "large": (10_000, 40_000)}[size]
    sequences = np.random.default_rng(0).normal(size=(series, STEPS))
    weights = random_weights(UNITS, inputs=1, radius=1.25, input_scaling=1, seed=0)
    yield Case(
        f"Reservoir of {UNITS} units, {series:,} series of {STEPS} steps",
        lambda: Reservoir(weights, LEAK).final_states(sequences),
        "reservoirpy",
        lambda: reservoirpy_states(weights, sequences[:MOST_FOR_PEER]),
        same_states,
        max(1, series / MOST_FOR_PEER),
        "25x",
    )
    winton_rows(rows, persistence=0.15, interaction=0.5).write_csv(folder / "train.csv")
    study = command("returns", folder / "train.csv", "--out", folder / "run")
    if size == "large":
        winton_rows(3 * rows, seed=1, test=True).write_csv(folder / "test.csv")
        name = f"Command, {rows:,} simulated rows and {3 * rows:,} test rows"
        yield Case(name, [*study, "--test", folder / "test.csv"], goal="5 min, 3 GB")
    elif size == "usual":
        yield Case(f"Command, {rows:,} simulated rows", study, goal="20 s")
        if bars := real_file("prices/us100_1min.parquet"):
            yield Case("Command, minute bars of 100 stocks", command("returns", bars, "--out", folder / "bars"))
    else:
        # Without a folder, since a repeat would only read the stored fits back.
        yield Case(f"Command, {rows:,} simulated rows, no report", command("returns", folder / "train.csv"))
