import numpy as np
import polars as pl
import pytest

from outsample.feature_sets.books import book_features, trade_features, window_features


def random_book(seed, step=1e-4, rows=300):
    generator = np.random.default_rng(seed)
    bid = 50 * np.exp(np.cumsum(step * generator.integers(-1, 2, rows)))
    ask = bid * (1 + 1e-4 * generator.integers(1, 3, rows))
    names = [f"{side}_size{level}" for level in ("1", "2", "_deep") for side in ("bid", "ask")]
    sizes = {name: generator.uniform(1, 99, rows) for name in names}
    when = {"window": generator.integers(0, 3, rows) * 7, "second": generator.integers(0, 600, rows) * 1.0}
    when = pl.DataFrame(when).sort("window", "second")
    return when.with_columns(bid1=bid, ask1=ask, bid2=bid * 0.999, ask2=ask * 1.001, **sizes)


def longhand(rows):
    b1, a1, b2, a2, bs1, as1, bs2, as2, bs3, as3 = rows.drop("window", "second").to_numpy().T
    tenth = rows["second"].to_numpy() // 60
    top1, top2 = b1 * as1 + a1 * bs1, b2 * as2 + a2 * bs2
    waps = {"rv": top1 / (bs1 + as1), "rv2": top2 / (bs2 + as2), "rv12": (top1 + top2) / (bs1 + as1 + bs2 + as2)}
    result = {"updates": len(rows), "updates_late_early": (tenth >= 5).sum() / (tenth < 5).sum()}
    for name, wap in waps.items():
        changes = np.diff(np.log(wap))
        tenths = [np.linalg.norm(changes[tenth[1:] == k]) for k in range(10)]
        result[name] = np.linalg.norm(changes)
        result |= {f"{name}_tenth{k + 1}": tenths[k] for k in range(10)}
        result |= {f"{name}_last{n}": np.linalg.norm(changes[tenth[1:] >= 10 - n]) for n in (8, 5, 3)}
        for decay in (99, 95, 90, 85, 75, 65, 55, 45):
            weights = (decay / 100) ** np.arange(10)
            result[f"{name}_start{decay}"] = np.average(tenths, weights=weights)
            result[f"{name}_end{decay}"] = np.average(tenths[::-1], weights=weights)
    wap = waps["rv"]
    changes = np.diff(np.log(wap))
    result |= {
        "return": changes.sum(),
        "range": np.log(wap.max() / wap.min()),
        "deviation": np.std(wap / wap[0]),
        "bipower": np.sqrt(np.pi / 2 * np.abs(changes[1:] * changes[:-1]).sum()),
        "quarticity": len(changes) / 3 * (changes**4).sum(),
        "rv_up": np.linalg.norm(changes[changes > 0]),
        "rv_down": np.linalg.norm(changes[changes < 0]),
    }
    flow = np.zeros(len(rows))
    for i in range(1, len(rows)):
        flow[i] += bs1[i] if b1[i] > b1[i - 1] else -bs1[i - 1] if b1[i] < b1[i - 1] else bs1[i] - bs1[i - 1]
        flow[i] -= as1[i] if a1[i] < a1[i - 1] else -as1[i - 1] if a1[i] > a1[i - 1] else as1[i] - as1[i - 1]
    bids, asks = bs1 + bs2 + bs3, as1 + as2 + as3
    states = {"spread": 2 * (a1 - b1) / (a1 + b1), "depth": bids + asks, "imbalance": (bids - asks) / (bids + asks)}
    for name, values in (states | {"order_flow": flow}).items():
        sizes = [abs(values[tenth == k].sum()) for k in range(10)]
        result |= {name: values.mean(), f"{name}_deviation": values.std()}
        result[f"{name}_late_early"] = sum(sizes[5:]) / sum(sizes[:5]) / result["updates_late_early"]
        for decay in (85, 55):
            result[f"{name}_end{decay}"] = np.average(values, weights=(decay / 100) ** (9 - tenth))
            result[f"{name}_start{decay}"] = np.average(values, weights=(decay / 100) ** tenth)
    return result


@pytest.mark.parametrize(("seed", "step"), [(0, 1e-4), (1, 1e-6), (2, 0.015), (3, 0.3)])
def test_every_book_feature_equals_its_longhand_definition(seed, step):
    book = random_book(seed, step)
    for row in book_features(book).iter_rows(named=True):
        expected = longhand(book.filter(window=row.pop("window")))
        assert row == pytest.approx(expected, rel=1e-5, abs=0)
        assert row["rv"] == pytest.approx(expected["rv"], rel=1e-10)


def test_a_price_that_never_moves_has_a_volatility_of_exactly_zero():
    sizes = np.arange(1.0, 301)
    book = random_book(0).with_columns(bid1=0.1, ask1=0.3, bid_size1=sizes, ask_size1=3 * sizes)
    assert book_features(book)["rv"].to_list() == [0, 0, 0]


def test_a_window_of_one_quote_has_blank_ratios_and_nothing_infinite():
    row = book_features(random_book(0).tail(1)).row(0, named=True)
    assert (row["rv"], row["updates"], row["spread_late_early"]) == (0, 1, None)
    assert np.isfinite([value for value in row.values() if value is not None]).all()


def test_trades_join_the_book_and_a_window_without_any_has_no_volume():
    trades = pl.DataFrame(
        {"window": 7, "second": [1.0, 400, 500], "price": [10.0, 11, 10], "size": [2.0, 4, 6], "orders": [1, 1, 2]}
    )
    joined = window_features(random_book(0), trades)
    assert joined["trade_volume"].to_list() == [0, 12, 0]
    row = joined.row(1, named=True)
    assert (row["trade_count"], row["trade_order_size"], row["trade_volume_late_early"]) == (3, 3, 5)
    assert row["trade_volume_over_depth"] == pytest.approx(12 / row["depth"])
    assert trade_features(trades, alone=True)["rv"][0] == pytest.approx(np.sqrt(2) * np.log(1.1))
