import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from outsample import InputError
from outsample.core.reading import Reading
from outsample.readers.bars import read_bars
from outsample.readers.resample import resample


def daily(closes, **columns):
    return pl.DataFrame(
        {"date": pd.bdate_range("2024-01-01", periods=len(closes)).date.tolist(), "close": closes, **columns},
        strict=False,
    )


def counts(bars):
    return {notice.kind: notice.rows for notice in bars.notices if notice.kind != "price"}


def test_order_in_the_file_does_not_matter():
    frame = pl.concat(
        daily(np.arange(30.0) + 100 + n).with_columns(ticker=pl.lit(name)) for n, name in enumerate("ABC")
    )
    expected = read_bars(frame).frame
    assert expected["close"].equals(frame["close"])
    for other in (frame.reverse(), frame.sort("date"), frame.sample(fraction=1, shuffle=True, seed=1)):
        assert read_bars(other).frame.equals(expected)


@pytest.mark.parametrize("present", [0.9, 1])
def test_a_panel_in_order_of_date_equals_its_plain_sort(save, present):
    generator = np.random.default_rng(0)
    frame = daily([0.0] * 8).join(pl.DataFrame({"ticker": [f"S{n}" for n in range(300)]}), how="cross")
    frame = frame.with_columns(close=generator.uniform(99, 101, 2400), adj_close=generator.uniform(49, 51, 2400))
    frame = frame.filter(generator.random(2400) < present).sort("date", maintain_order=True)
    frame = frame.with_columns(volume=pl.when(pl.col("close") > 100).then(7))
    for rows in (frame, frame.reverse()):
        found = read_bars(save(rows.write_csv())).frame.select("time", "close", "entity", "price", "volume")
        assert found.rows() == frame.sort("ticker", "date").rows()


def test_a_missing_day_is_a_gap_only_in_a_market_that_never_closes():
    days = pl.date_range(date(2024, 1, 1), date(2024, 3, 1), eager=True)
    coin = pl.DataFrame({"date": days, "ticker": "COIN"}).filter(pl.col("date") != date(2024, 1, 10))
    share = coin.filter(pl.col("date").dt.weekday() < 6).with_columns(ticker=pl.lit("SHARE"))
    bars = read_bars(pl.concat([coin, share]).with_columns(close=pl.int_range(pl.len()) + 500))
    assert [notice.text for notice in bars.notices] == [
        "The price is 'close'.",
        "The bars have 1 gap, left unfilled: COIN from 2024-01-09 to 2024-01-11.",
    ]


def test_columns_are_read_by_name_and_the_price_used_is_stated():
    frame = daily([10.0, 11.0], **{"Adj Close": [9.0, 10.0]}).select("Adj Close", "date", "close")
    bars = read_bars(frame)
    assert bars.frame.select("close", "price").rows() == [(10, 9), (11, 10)]
    assert "'Adj Close'" in bars.notices[0].text
    for other in (read_bars(frame.drop("Adj Close")), read_bars(frame, Reading(price="CLOSE"))):
        assert other.frame["price"].to_list() == [10, 11]
        assert "'close'" in other.notices[0].text


def test_adjusted_and_plain_closes_are_never_mixed_in_one_symbol():
    frame = daily([10.0, 11.0, 12.0, 13.0], ticker=list("AABB"), adj_close=[5.0, None, None, None])
    assert read_bars(frame).frame["price"].to_list() == [5, 12, 13]


def test_weekends_and_holidays_raise_no_notice_and_no_row_is_invented():
    frame = daily(np.arange(100.0, 160)).filter(pl.col("date") != date(2024, 1, 15))
    bars = read_bars(frame)
    assert (bars.frame.height, bars.bar_size, counts(bars)) == (59, "1d", {})


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (daily([10, None, float("nan"), 11]), {"placeholders": 2}),
        (daily([10, 11])[[0, 1, 1, 1]], {"duplicates": 2}),
        (daily(range(100, 140))[[*range(10), *range(25, 40)]], {"gaps": 1}),
        (daily([10, 11], high=[11, 9], low=[9, 12]), {"high-below-low": 1}),
        (daily([9, *[10] * 6, 11, 10, 11, 10]), {"stale": 2}),
        (daily([10, -1, 0, 10]), {"non-positive": 2}),
        (daily([400, 404, 100, 101, 135]), {"split": 1}),
        (daily([400, 404, 100, 101], ticker=list("AABB")), {}),
    ],
)
def test_what_looks_wrong_is_counted(frame, expected):
    assert counts(read_bars(frame)) == expected


def test_repeats_that_differ_are_refused():
    frame = daily([242.21, 60.55], ticker=["AAPL"] * 2).with_columns(date=date(2020, 3, 16))
    with pytest.raises(InputError, match=r"2 rows share the time 2020-03-16 for AAPL.*242.21.*--entity"):
        read_bars(frame)


def test_prices_without_a_logarithm_are_refused_where_one_is_needed():
    with pytest.raises(InputError, match=r"-37.63 for .* at 2024-01-02"):
        read_bars(daily([18.0, -37.63])).require_positive()
    with pytest.raises(InputError, match="infinite in data row 2"):
        read_bars(daily([18.0, float("inf")]))


def test_start_and_end_are_inclusive_and_may_be_a_month():
    frame = daily(range(100, 200))
    assert read_bars(frame, start="2024-01-03", end=date(2024, 1, 5)).frame.height == 3
    assert read_bars(frame, start="2024-02", end="2024-02").span == (date(2024, 2, 1), date(2024, 2, 29))
    with pytest.raises(InputError, match="they run from 2024-01-01"):
        read_bars(frame, start="2030")
    with pytest.raises(InputError, match="--end is 'soon'"):
        read_bars(frame, end="soon")


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Europe/London", "Asia/Tokyo", "Australia/Sydney", "America/Havana"]
)
def test_a_daily_bar_keeps_its_local_date_across_clock_changes(save, zone):
    days = pd.bdate_range("2023-01-02", "2023-12-29", tz=zone, name="Date")
    frame = pd.DataFrame({"Close": np.arange(len(days)) + 500.0}, days)
    for source in (frame, save(frame.to_csv()), frame.tz_convert("UTC")):
        assert read_bars(source).frame["time"].to_list() == list(days.date)


def test_intraday_bars_across_a_clock_change_equal_the_utc_copy(save):
    times = pd.date_range("2023-11-04", periods=200, freq="30min", tz="America/New_York", name="Datetime")
    frame = pd.DataFrame({"Close": np.arange(200) + 500.0}, times)
    local, utc = (resample(read_bars(save(f.to_csv())), "1h").frame for f in (frame, frame.tz_convert("UTC")))
    assert local.height == 100
    assert local.with_columns(pl.col("time").dt.convert_time_zone("UTC")).equals(utc)


def test_each_symbol_of_a_wide_panel_keeps_its_own_span():
    frame = daily([1.0, 1.1, None]).rename({"close": "LOW"}).with_columns(NEW=pl.Series([None, 2.0, 2.1]))
    assert read_bars(frame).frame.select("entity", "close").rows() == [
        ("LOW", 1),
        ("LOW", 1.1),
        ("NEW", 2),
        ("NEW", 2.1),
    ]
    assert read_bars(frame, Reading(price="new")).frame["close"].to_list() == [2, 2.1]


def test_tickers_that_spell_a_field_in_some_language_are_still_symbols():
    names = ["AAPL", "LOW", "NAV", "SON", "TIC"]
    frame = daily([1.0, 1.1]).with_columns(pl.col("close").alias(name) for name in names).drop("close")
    assert read_bars(frame).frame["entity"].unique().sort().to_list() == names


def test_a_folder_of_yfinance_files_takes_symbols_from_their_headers(save, tmp_path):
    for number, symbol in enumerate(["SPY", "QQQ"]):
        save(f"Price,Close,Low\nTicker,{symbol},{symbol}\nDate,,\n2024-01-02,2,1\n", f"{number}.csv")
    bars = read_bars(tmp_path)
    assert (bars.frame["entity"].to_list(), counts(bars)) == (["QQQ", "SPY"], {})


def test_a_stray_cell_in_a_wide_panel_is_named_rather_than_its_symbol_dropped():
    with pytest.raises(InputError, match="'halted' in column 'B'"):
        read_bars(daily([1, 2, 3]).rename({"close": "A"}).with_columns(B=pl.Series(["1", "halted", "3"])))


def test_bars_in_an_unknown_language_are_not_taken_for_four_symbols():
    close = 100 + np.random.default_rng(0).normal(size=60).cumsum()
    frame = daily(close, abre=np.roll(close, 1)).rename({"close": "pecha"})
    frame = frame.with_columns(
        alto=pl.max_horizontal("abre", "pecha") + 1, baixo=pl.min_horizontal("abre", "pecha") - 1
    )
    with pytest.raises(InputError, match="--price"):
        read_bars(frame)
    assert read_bars(frame, Reading(price="pecha")).frame["close"].to_list() == list(close)


@pytest.mark.parametrize("by_ticker", [False, True])
def test_yfinance_frames_read_like_their_files(save, by_ticker):
    columns = pd.MultiIndex.from_product([["Close", "Low"], ["SPY", "LOW"]], names=["Price", "Ticker"])
    frame = pd.DataFrame(
        [[2.0, 20, 1, 10], [3, 30, 2, 20]], pd.bdate_range("2024-01-02", periods=2, name="Date"), columns
    )
    frame = frame.swaplevel(axis=1) if by_ticker else frame
    for source in (frame, save(frame.to_csv()), save(frame.to_parquet())):
        rows = read_bars(source).frame.select("entity", "close", "low").rows()
        assert rows == [("LOW", 20, 10), ("LOW", 30, 20), ("SPY", 2, 1), ("SPY", 3, 2)]


def test_months_in_milliseconds_and_microseconds_load_as_one_symbol(save, tmp_path):
    header = "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,a,b\n"
    save("1735689540000,1,1,1,1,1,0,0,0,0,0,0\n", "k/BTCUSDT-1m-2024-12.csv")
    save(header + "1735689600000000,1,1,1,1.5,1,0,0,0,0,0,0\n", "k/BTCUSDT-1m-2025-01.csv")
    new_year = datetime(2025, 1, 1, tzinfo=UTC)
    for source in (tmp_path / "k", tmp_path / "k/BTC*.csv"):
        rows = read_bars(source).frame.select("entity", "time", "close").rows()
        assert rows == [("BTCUSDT-1m", new_year - timedelta(minutes=1), 1), ("BTCUSDT-1m", new_year, 1.5)]


def test_a_file_per_symbol_makes_a_panel_even_if_names_look_like_years(save, tmp_path):
    for n, name in enumerate(["2018.HK", "2020.HK", "MAR"]):
        save(
            daily([10.0 + n, 11.0 + n]).rename({"close": ["close", "Close", "Zamkniecie"][n]}).write_csv(),
            f"{name}.csv",
        )
    assert read_bars(tmp_path).frame["entity"].to_list() == ["2018.HK"] * 2 + ["2020.HK"] * 2 + ["MAR"] * 2


def test_a_folder_with_a_file_of_another_kind_is_refused(save, tmp_path):
    save(daily([1.0, 2.0]).write_csv(), "a.csv")
    save("date,sector\n2024-01-01,Energy\n", "b.csv")
    with pytest.raises(InputError, match=r"b.csv has the columns"):
        read_bars(tmp_path)


def test_the_command_prints_the_summary_or_exits_with_2(save):
    def run(*arguments):
        command = [sys.executable, "-m", "outsample", "inspect", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, encoding="utf-8")

    path = save("Date,[red]x\n01/02/2024,1.5\n01/03/2024,2.5\n")
    summary = json.loads(run(path, "--json", "--date-order", "dmy").stdout)
    assert (summary["rows"], summary["first_time"], summary["last_close"]) == (2, "2024-02-01", 2.5)
    assert "close = [red]x" in run(path, "--date-order", "mdy").stdout
    assert run(path).returncode == 2
