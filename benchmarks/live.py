"""Live forecasts, resuming, redrawing and parallel fits, each beside doing the work again."""

import json
import shutil

import numpy as np
import polars as pl

import outsample
from benchmarks.harness import Case, command
from outsample.simulate.bars import random_bars


def same_forecast(live, rerun):
    live, rerun = json.loads(live)["forecasts"][0], pl.read_parquet(rerun / "forecasts.parquet")
    assert np.isclose(live["forecast"], rerun[f"pred:{live['model']}"][-1], rtol=1e-12)


def same_scores(ours, theirs):
    assert ours.summary["scores"] == theirs.summary["scores"]


def cases(size, folder):
    bars = random_bars({"small": 1500, "usual": 8000, "large": 80_000}[size], seed=7)
    bars[:-1].write_parquet(path := folder / "bars.parquet")
    run = outsample.direction(path, out=folder / "run").folder
    serial = lambda: outsample.direction(path, jobs=1)  # noqa: E731
    yield Case(
        f"Direction, {len(bars):,} bars, all cores", lambda: outsample.direction(path), "one core", serial, same_scores
    )
    resumed = lambda: outsample.direction(path, out=run)  # noqa: E731
    yield Case(
        "The same into a folder that has its fits",
        resumed,
        "from nothing",
        lambda: outsample.direction(path),
        same_scores,
    )
    yield Case("`report`", command("report", run))

    def rerun():
        shutil.rmtree(folder / "rerun", ignore_errors=True)
        return outsample.direction(path, out=folder / "rerun").folder

    bars.write_parquet(path)
    yield Case(
        "`predict` one bar later",
        command("predict", run, path, "--model", "blend", "--json"),
        "a rerun from Python",
        rerun,
        same_forecast,
    )
    yield Case("`predict` from Python", lambda: outsample.predict(run, path, model="blend"))
