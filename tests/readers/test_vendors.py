"""Real exports against their recorded values, and each vendor's layout with made-up prices."""

import csv
from datetime import UTC, date, datetime

import pytest

import outsample
from outsample.readers.bars import read_bars
from outsample.readers.tables import read_table


def test_real_exports_give_their_recorded_values(shared):
    with (shared / "formats/expected.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) > 30
    for row in rows:
        path, flags = shared / "formats" / row["file"], {}
        if row["kind"] != "prices":
            assert read_table(path).frame.height == int(row["rows"]), path.name
            continue
        if row["note"].startswith("ambiguous"):
            with pytest.raises(outsample.InputError, match="--date-order"):
                outsample.inspect(path)
            flags = {"date_order": "dmy"}
        expected = {"rows": int(row["rows"]), "entities": int(row["symbols"])}
        expected |= {name: row[name] for name in ("first_time", "last_time")}
        expected |= {name: float(row[name]) for name in ("first_close", "last_close")}
        summary = outsample.inspect(path, **flags).summary
        assert {name: summary[name] for name in expected} == expected, path.name


@pytest.mark.parametrize(
    ("name", "rows", "symbols", "size"),
    [
        ("btc_30m.feather", 87_602, 1, "30m"),
        ("sp500_471_daily.parquet", 471 * 1440, 471, "1d"),
        ("us100_1min.parquet", 1_719_427, 100, "1m"),
    ],
)
def test_real_panels_and_feather_load_whole(shared, name, rows, symbols, size):
    summary = outsample.inspect(shared / "data/prices" / name).summary
    assert (summary["rows"], summary["entities"], summary["bar_size"]) == (rows, symbols, size)


COMMAS = '"1.234,50","1.230,00","1.240,25","1.220,75","1,5M","0,46%"'
POINTS = '"1,234.50","1,230.00","1,240.25","1,220.75","1.5M","0.46%"'
BAR = "1230,1240.25,1220.75,1234.5,1500000"
DAY, NOON = date(2024, 3, 15), datetime(2024, 3, 15, 12, 30)
UTC_NOON = NOON.replace(tzinfo=UTC)
KLINE = f"{BAR},1710505859999,9,9,9,9,0"
LAYOUTS = {
    "investing de": ('"Datum","Zuletzt","Eröffn.","Hoch","Tief","Vol.","+/- %"', f'"#.03.2024",{COMMAS}'),
    "investing fr": ('"Date","Dernier","Ouv."," Plus Haut","Plus Bas","Vol.","Variation %"', f'"#/03/2024",{COMMAS}'),
    "investing pt": ('"Data","Último","Abertura","Máxima","Mínima","Vol.","Var%"', f'"#.03.2024",{COMMAS}'),
    "investing it": ('"Data","Ultimo","Apertura","Massimo","Minimo","Vol.","Var. %"', f'"#.03.2024",{COMMAS}'),
    "investing tr": ('"Tarih","Şimdi","Açılış","Yüksek","Düşük","Hac.","Fark %"', f'"#.03.2024",{COMMAS}'),
    "investing ru": ('"Дата","Цена","Откр.","Макс.","Мин.","Объём","Изм. %"', f'"#.03.2024",{COMMAS}'),
    "investing zh": ('"日期","收盘","开盘","高","低","交易量","涨跌幅"', f'"2024年3月#日",{POINTS}'),
    "investing ja": ('"日付け","終値","始値","高値","安値","出来高","変化率 %"', f'"2024/03/#",{POINTS}'),
    "investing ko": ('"날짜","종가","시가","고가","저가","거래량","변동 %"', f'"2024- 03- #",{POINTS}'),
    "investing en": ('"Date","Price","Open","High","Low","Vol.","Change %"', f'"03/#/2024",{POINTS}'),
    "yahoo es": ("Fecha,Cierre,Apertura,Máximo,Mínimo,Volumen,Var", f"# de mar. de 2024,{COMMAS}"),
    "alpha vantage": ("date,1. open,2. high,3. low,4. close,5. volume", f"2024-03-#,{BAR}"),
    "alpha vantage crypto": ("timestamp,open (USD),high (USD),low (USD),close (USD),volume", f"2024-03-#,{BAR}"),
    "quantmod": ('"","X.Open","X.High","X.Low","X.Close","X.Volume"', f'"2024-03-#",{BAR}'),
    "nse index": ("Date ,Open ,High ,Low ,Close ,Shares Traded ", f"#-MAR-2024,{BAR}"),
    "nse bhavcopy": ("TradDt,TckrSymb,SctySrs,OpnPric,HghPric,LwPric,ClsPric,TtlTradgVol", f"2024-03-#,X,EQ,{BAR}"),
    "coinmarketcap sheet": ("timeOpen,priceOpen,priceHigh,priceLow,priceClose,volume", f"2024-03-#,{BAR}"),
    "nasdaq with a live quote": (f"date,open,high,low,close,volume\n16:00,{BAR}", f"2024/03/#,{BAR}"),
    "metastock": ("", f"ABC,202403#,{BAR}"),
    "metatrader daily": ("<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<TICKVOL>,<VOL>", f"2024.03.#,{BAR},0"),
    "dukascopy daily": ("Local time,Open,High,Low,Close,Volume", f"#.03.2024 00:00:00.000 GMT+0900,{BAR}"),
    "yfinance tokyo": ("Date,Open,High,Low,Close,Volume", f"2024-03-# 00:00:00+09:00,{BAR}"),
    "yfinance reset": ("Date,Open,High,Low,Close,Volume\n,X,X,X,X,X", f"2024-03-#,{BAR}"),
    "yfinance by ticker": ("Ticker,X,X,X,X,X\nPrice,Open,High,Low,Close,Volume\nDate,,,,,", f"2024-03-#,{BAR}"),
}
INTRADAY = {
    "binance futures": (
        "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,"
        f"taker_buy_quote_volume,ignore\n1710505800000,{KLINE}\n1710505860000,{KLINE}",
        UTC_NOON,
    ),
    "dukascopy local": (
        f"Local time,Open,High,Low,Close,Volume\n15.03.2024 18:00:00.000 GMT+0530,{BAR}\n"
        f"15.03.2024 18:01:00.000 GMT+0530,{BAR}",
        UTC_NOON,
    ),
    "tradingview iso": (
        f"time,open,high,low,close,Volume,MA,MA\n2024-03-15T08:30:00-04:00,{BAR},NaN,NaN\n"
        f"2024-03-15T08:31:00-04:00,{BAR},1,2",
        UTC_NOON,
    ),
    "stooq": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\n"
        f"X,5,20240315,123000,{BAR}\nX,5,20240315,123500,{BAR}",
        NOON,
    ),
    "kraken api": ("1710505800,1230,1240.25,1220.75,1234.5,9,1500000,9\n1710505860,9,9,9,9,9,9,9", UTC_NOON),
    "histdata metastock": (f"EURUSD,202403151230,{BAR}\nEURUSD,202403151231,{BAR}", NOON),
    "metatrader chart": (f"2024.03.15 12:30,{BAR},0\n2024.03.15 12:31,{BAR},0", NOON),
    "twelve hours": (f"Date,Time,Open,High,Low,Close,Vol\n3/15/2024,12:30 PM,{BAR}\n3/15/2024,1:30 PM,{BAR}", NOON),
}
FIELDS = ("time", "open", "high", "low", "close", "volume")
VALUES = (1230, 1240.25, 1220.75, 1234.5, 1_500_000)


@pytest.mark.parametrize("vendor", LAYOUTS)
def test_daily_layouts_give_the_same_bar(save, vendor):
    header, row = LAYOUTS[vendor]
    bars = read_bars(save("\n".join([header, *(row.replace("#", day) for day in ("15", "14", "13"))])))
    assert bars.frame.height == 3
    assert bars.frame.select(FIELDS).row(-1) == (DAY, *VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("vendor", INTRADAY)
def test_intraday_layouts_give_the_same_bar(save, vendor, encoding):
    text, time = INTRADAY[vendor]
    frame = read_bars(save(text, encoding=encoding)).frame
    assert frame.height == 2
    assert frame.select(FIELDS).row(0) == (time, *VALUES)


def test_fred_takes_its_only_series_and_counts_holidays(save):
    bars = read_bars(save("observation_date,DGS10\n2024-07-03,4.36\n2024-07-04,\n2024-07-05,4.28\n"))
    assert bars.frame["close"].to_list() == [4.36, 4.28]
    assert (bars.notices[0].kind, bars.notices[0].rows) == ("placeholders", 1)


def test_yahoo_web_table_leaves_out_dividend_and_split_rows(save):
    text = (
        "Date\tOpen\tHigh\tLow\tClose*\tAdj Close**\tVolume\n"
        "Mar 15, 2024\t1.59 Dividend\n"
        "Mar 15, 2024\t10.00\t12.00\t9.00\t11.00\t10.50\t1,000\n"
        "Mar 14, 2024\t2:1 Stock Splits\n"
        "Mar 14, 2024\t10.00\t12.00\t9.00\t10.00\t9.50\t2,000\n"
        "Mar 13, 2024\t10.00\t12.00\t9.00\t9.00\t8.50\t-\n"
        "*Close price adjusted for splits.\n"
    )
    bars = read_bars(save(text))
    assert bars.frame.select("close", "price", "volume").rows() == [(9, 8.5, None), (10, 9.5, 2000), (11, 10.5, 1000)]
    assert {notice.kind: notice.rows for notice in bars.notices} == {"skipped-lines": 1, "events": 2, "price": 0}


def test_nse_block_deals_are_left_out(save):
    bars = read_bars(save("Date,series,close\n15-Mar-2024,BL,9\n15-Mar-2024,EQ,10\n14-Mar-2024,EQ,11\n"))
    assert (bars.frame["close"].to_list(), bars.notices[0].rows) == ([11, 10], 1)


def test_investing_months_have_a_short_year_but_days_without_a_year_are_refused(save):
    assert read_bars(save("Date,Price\nFeb 20,1\nJan 20,1\nDec 19,1\n")).span[0] == date(2019, 12, 1)
    with pytest.raises(outsample.InputError, match="no year"):
        read_bars(save("Date,Price\nFeb 20,1\nFeb 19,1\nFeb 18,1\n"))


def test_investing_summary_row_is_left_out(save):
    rows = "".join(f'"Mar {day}, 2024",{POINTS}\n' for day in (15, 14, 13))
    footer = '\n"","Highest:1,240.25","Lowest:1,220.75","Difference:19.50","Average:1,234.50","Change %:0.5"\n'
    assert read_bars(save(LAYOUTS["investing en"][0] + "\n" + rows + footer)).frame.height == 3


@pytest.mark.parametrize("symbols", [("LOW", "OPEN"), ("7203", "9984")])
def test_yfinance_symbols_may_look_like_fields_or_numbers(save, symbols):
    a, b = symbols
    text = f"Price,Close,Close,Low,Low\nTicker,{a},{b},{a},{b}\nDate,,,,\n2024-03-14,2,,1,\n2024-03-15,3,30,2,20\n"
    assert read_bars(save(text)).frame.select("entity", "close", "low").rows() == [(a, 2, 1), (a, 3, 2), (b, 30, 20)]
