from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError
from outsample.engine.candidate import Candidate
from outsample.engine.inputs import Inputs
from outsample.engine.schemes import GroupedFolds, WalkForward
from outsample.models.baselines import Mean

START = date(2020, 1, 1)


def panel(spans, horizon=1, seed=0, ordered=True):
    rows = [(START + timedelta(day), name) for name, days in spans.items() for day in days]
    frame = pl.DataFrame(rows, schema=["time", "entity"], orient="row").sample(fraction=1, shuffle=True, seed=seed)
    return Dataset(frame.with_columns(y=1.0), [], [Target("y", horizon)], ordered=ordered)


def folds_of(dataset, scheme):
    inputs = Inputs(dataset)
    return inputs.folds(inputs.jobs([Candidate("m", Mean())], scheme)[0])


def days(dataset, rows):
    return [(time - START).days for time in dataset.frame["time"].gather(rows)]


@pytest.mark.parametrize("per_entity", [False, True])
@pytest.mark.parametrize("horizon", [1, 2, 12])
def test_every_known_label_trains_and_no_other(horizon, per_entity):
    dataset = panel({"A": range(40)}, horizon)
    folds = list(folds_of(dataset, WalkForward(min_train=3, per_entity=per_entity)))
    assert [days(dataset, test) for _, test in folds] == [[day] for day in range(horizon + 2, 40)]
    for train, test in folds:
        assert days(dataset, train) == list(range(days(dataset, test)[0] - horizon + 1))


@pytest.mark.parametrize("per_entity", [False, True])
def test_a_rolling_window_holds_the_latest_known_labels_until_the_next_refit(per_entity):
    dataset = panel({"A": range(11)}, horizon=2)
    folds = folds_of(dataset, WalkForward(min_train=3, step=3, window=3, per_entity=per_entity))
    assert [(days(dataset, train), days(dataset, test)) for train, test in folds] == [
        ([0, 1, 2], [4, 5, 6]),
        ([3, 4, 5], [7, 8, 9]),
        ([6, 7, 8], [10]),
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_ragged_panel_has_one_clock_whatever_the_order_of_rows(seed):
    random = np.random.default_rng(seed)
    spans = {name: [d for d in range(*sorted(random.integers(0, 60, 2))) if random.random() > 0.1] for name in "ABCD"}
    dataset = panel(spans | {"E": range(0, 60, 2)}, horizon=int(random.integers(1, 5)), seed=seed)
    scheme = WalkForward(2, int(random.integers(1, 4)), growth=0.2 * (seed % 3 == 0), per_entity=seed % 2 == 0)
    frame = dataset.frame.with_row_index().with_columns(known=dataset.known_at("y"))
    forecast = []
    for train, test in folds_of(dataset, scheme):
        origin = frame["time"][int(test[0])]
        known = frame.filter(pl.col("known") <= origin)
        if scheme.per_entity:
            known = known.filter(entity=frame["entity"][int(test[0])])
        assert set(train) <= set(known["index"])
        if scheme.step == 1 and not scheme.growth:
            assert list(train) == known["index"].to_list()
        forecast += list(test)
    assert len(forecast) == len(set(forecast)) > 0


def test_growing_refits_do_not_depend_on_where_the_data_ends():
    scheme = WalkForward(min_train=10, growth=0.2)
    short, long = (folds_of(panel({"A": range(length)}), scheme) for length in (70, 200))
    assert list(short.fold_of) == list(long.fold_of[:70])
    assert list(short.stop[:4]) == [10, 12, 14, 16]


def test_grouped_folds_keep_each_id_whole_and_forecast_unlabelled_rows_from_all():
    labelled = panel({"A": range(23), "B": range(23)}, ordered=False).frame
    frame = labelled.with_columns(pl.when(pl.col("time") < START + timedelta(20)).then("y"))
    dataset = Dataset(frame, [], [Target("y")], ordered=False)
    *crossed, final = [(set(days(dataset, a)), set(days(dataset, b))) for a, b in folds_of(dataset, GroupedFolds(5))]
    assert sorted(day for _, test in crossed for day in test) == list(range(20))
    assert all(train == set(range(20)) - test and len(test) == 4 for train, test in crossed)
    assert final == (set(range(20)), {20, 21, 22})


def test_inner_splits_obey_known_at():
    dataset = panel({"A": range(60), "B": range(20, 60)}, horizon=5)
    inputs = Inputs(dataset)
    rows = inputs.labels(inputs.jobs([Candidate("m", Mean())], WalkForward())[0]).rows
    assert [(max(days(dataset, a)), min(days(dataset, b))) for a, b in rows.splits(2)] == [(15, 20), (35, 40)]


def test_bad_datasets_are_refused():
    frame = pl.DataFrame({"time": [1, 2], "entity": "A", "x": [1.0, 2.0], "y": [1.0, 2.0], "known": [2, 2]})
    with pytest.raises(InputError, match="cannot be a feature"):
        Dataset(frame, ["y"], [Target("y")])
    with pytest.raises(InputError, match="not after its own row"):
        Dataset(frame, ["x"], [Target("y", known_at="known")])
    with pytest.raises(InputError, match="Duplicate keys"):
        Dataset(frame.with_columns(time=1), ["x"], [Target("y")])
    with pytest.raises(InputError, match="infinite"):
        Dataset(frame.with_columns(x=float("inf")), ["x"], [Target("y")])
