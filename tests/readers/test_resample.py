from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from outsample import InputError
from outsample.readers.bars import read_bars
from outsample.readers.resample import resample

RULES = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def simulated(times, seed=0):
    values = np.random.default_rng(seed).uniform(90, 110, (len(times), 5))
    return pd.DataFrame(values, pd.DatetimeIndex(times, name="time"), list(RULES))


def sessions(first, last):
    times = pd.date_range(first, last, freq="30min")
    return times[(times.day_of_week < 5) & (times.hour >= 10) & (times.hour < 16)]


@pytest.mark.parametrize(
    ("ours", "theirs"), [("2h", "2h"), ("1d", "1D"), ("1w", "W-FRI"), ("1mo", "ME"), ("quarter", "QE")]
)
def test_bars_equal_pandas(ours, theirs):
    times = sessions("2022-01-03", "2022-09-30 23:00")
    keep = np.random.default_rng(1).random(len(times)) < 0.9
    keep[-1] = True
    frame = simulated(times[keep])
    expected = frame.resample(theirs).agg(RULES).dropna()
    np.testing.assert_allclose(resample(read_bars(frame), ours).frame.select(*RULES), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("times", "period", "last", "left_out"),
    [
        (pd.bdate_range("2024-01-01", "2024-01-23"), "1w", date(2024, 1, 19), 2),
        (pd.bdate_range("2024-01-01", "2024-01-26"), "1w", date(2024, 1, 26), 0),
        (pd.bdate_range("2024-01-01", "2024-03-29"), "1mo", date(2024, 3, 29), 0),
        (pd.date_range("2024-01-01", "2024-03-29"), "1mo", date(2024, 2, 29), 29),
        (pd.date_range("2024-01-01", periods=5, freq="W-MON"), "1w", date(2024, 1, 29), 0),
        (sessions("2024-01-01", "2024-01-19 12:00"), "1d", date(2024, 1, 18), 5),
        (sessions("2024-01-01", "2024-01-19 12:00"), "1w", date(2024, 1, 12), 53),
        (sessions("2024-01-01", "2024-01-19 15:30"), "1w", date(2024, 1, 19), 0),
    ],
)
def test_an_unfinished_last_period_is_left_out_with_a_notice(times, period, last, left_out):
    bars = resample(read_bars(simulated(times)), period)
    assert bars.frame["time"][-1] == last
    assert sum(notice.rows for notice in bars.notices if notice.kind == "unfinished-period") == left_out


def test_symbols_share_one_clock_and_missing_weeks_show():
    days = [date(2024, 1, day) for day in (3, 4, 18, 19, 4, 5, 18)]
    frame = pl.DataFrame({"date": days, "ticker": list("AAAABBB"), "close": range(10, 17)})
    weeks = resample(read_bars(frame), "1w").frame
    assert weeks["time"].dt.day().to_list() == [5, 19, 5, 19]
    assert (weeks["period"] - weeks["period"][0]).to_list() == [0, 2, 0, 2]
    assert weeks["close"].to_list() == [11, 13, 15, 16]


def test_days_are_numbered_without_weekends():
    bars = read_bars(simulated(pd.bdate_range("2024-01-01", periods=12)))
    assert resample(bars, "1d").frame["period"].to_list() == list(range(12))


def test_a_period_finer_than_the_bars_or_longer_than_the_file_is_refused():
    bars = read_bars(simulated(pd.bdate_range("2024-01-01", periods=12)))
    for period, message in (("1h", "cannot make 1h"), ("36h", "whole days"), ("1y", "do not fill")):
        with pytest.raises(InputError, match=message):
            resample(bars, period)
