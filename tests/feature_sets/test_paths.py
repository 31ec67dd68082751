from datetime import datetime, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from outsample.core.paths import INTRADAY, PAST_DAYS, PATH, TARGETS
from outsample.feature_sets.paths import KNOWN_AT, path_rows, path_summaries
from outsample.simulate.paths import minute_bars, winton_rows

BARS = minute_bars(7, symbols=2).rename({"symbol": "entity", "close": "price"})


def at(day, minute):
    return datetime(2020, 1, 6, 9, 30) + timedelta(days=day, minutes=minute)


def row_of(bars, day, minute):
    return path_rows(bars).frame.filter(entity="SIM1", time=at(day, minute)).row(0, named=True)


def move(start, end):
    prices = BARS.filter(entity="SIM1")
    return pytest.approx(log(prices.filter(time=at(*end))["price"][0] / prices.filter(time=at(*start))["price"][0]))


def test_each_return_spans_the_bars_that_its_name_says():
    row = row_of(BARS, 2, 299)
    assert row["Ret_MinusTwo"] == move((0, 389), (1, 389))
    assert row["Ret_MinusOne"] == move((1, 389), (2, 180))
    assert row["Ret_2"] == move((2, 180), (2, 181))
    assert row["Ret_120"] == move((2, 298), (2, 299))
    assert row["Ret_121"] == move((2, 299), (2, 300))
    assert row["Ret_180"] == move((2, 358), (2, 359))
    assert row["Ret_PlusOne"] == move((2, 359), (3, 389))
    assert row["Ret_PlusTwo"] == move((3, 389), (4, 389))
    assert [row[KNOWN_AT[name]] for name in TARGETS[-3:]] == [at(2, 359), at(4, 0), at(5, 0)]


def test_a_missing_bar_loses_no_move_and_delays_the_outcome():
    row = row_of(BARS.filter(~pl.col("time").is_in([at(2, 10), at(2, 130), at(2, 179)])), 2, 119)
    assert (row["Ret_11"], row["Ret_12"]) == (None, move((2, 9), (2, 11)))
    assert (row["Ret_131"], row["Ret_132"]) == (0, move((2, 129), (2, 131)))
    assert row["known_minutes"] == at(2, 180)


def test_a_symbol_that_stops_trading_earns_no_zeros():
    row = row_of(BARS.filter((pl.col("entity") == "SIM0") | (pl.col("time") < at(2, 150))), 2, 119)
    assert {row[name] for name in TARGETS} == {None}


def test_thin_and_short_windows_are_counted():
    made = path_rows(BARS.filter((pl.col("entity") == "SIM0") | ~pl.col("time").is_between(at(1, 0), at(1, 70))))
    assert {notice.kind: notice.rows for notice in made.notices} == {"thin-windows": 1, "short-windows": 14}
    assert (made.frame.height, made.per_session) == (27, 2)


@pytest.mark.parametrize("cut", [at(3, 119), at(3, 150), at(4, 299), at(4, 389), at(5, 0)])
def test_cutting_off_the_future_keeps_the_inputs_and_exactly_the_known_outcomes(cut):
    bars = BARS.filter((np.random.default_rng(0).random(len(BARS)) > 0.1) | (BARS["time"] == cut).to_numpy())
    whole = path_rows(bars).frame.filter(pl.col("time") <= cut)
    known = [pl.when(pl.col(KNOWN_AT[name]) <= cut).then(name) for name in TARGETS]
    inputs = ["time", "entity", *PAST_DAYS, *PATH]
    early = path_rows(bars.filter(pl.col("time") <= cut)).frame
    assert_frame_equal(early.select(*inputs, *TARGETS), whole.select(*inputs, *known), check_exact=True)


def test_a_clock_change_gives_the_rows_of_the_utc_copy():
    local = BARS.with_columns(pl.col("time").dt.offset_by("59d").dt.replace_time_zone("America/New_York"))
    utc = local.with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    assert_frame_equal(*(path_rows(bars).frame.select(*PATH, *TARGETS) for bars in (local, utc)))


def test_summaries_describe_the_first_120_minutes_alone():
    rows = winton_rows(3)
    summary = path_summaries(rows.drop(INTRADAY)).row(1, named=True)
    path = np.array([value or 0 for value in rows.select(PATH).row(1)])
    assert summary["path_return_30"] == pytest.approx(path[-30:].sum(), rel=1e-4)
    assert summary["path_volatility"] == pytest.approx(np.sqrt(np.mean(path**2)), rel=1e-4)
    assert summary["path_autocorrelation"] == pytest.approx(path[1:] @ path[:-1] / (path @ path), rel=1e-4)
    assert summary["path_below_high"] == pytest.approx(max(0, *path.cumsum()) - path.sum(), abs=1e-7)
    assert summary["path_blank_share"] == pytest.approx(np.mean(path == 0))
