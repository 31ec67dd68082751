"""Order bars, settle repeated times, and count what looks wrong."""

import polars as pl

from outsample.core.errors import InputError, listing
from outsample.core.notes import Notice
from outsample.readers.periods import DAY, Period, nearest_period

_STALE_DAILY, _STALE_INTRADAY = 5, 60
_LONGEST_HOLIDAY = 5 * DAY
_SAME = pl.col("entity") == pl.col("entity").shift()
_STEP = pl.col("time").diff()


def in_order(frame: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
    """Sorted by symbol and time, with one bar for each. Repeats that differ in price are refused."""
    ticks = pl.col("time").to_physical()
    ascending = (_SAME & (ticks > ticks.shift())) | (pl.col("entity") > pl.col("entity").shift())
    if all(part.lazy().select(ascending.all()).collect().item() for part in (frame.head(10_000), frame)):
        return frame
    frame = _sorted(frame)
    repeat = frame.select((_SAME & (ticks == ticks.shift())).fill_null(False)).to_series()
    if not repeat.any():
        return frame
    for name in ("close", "price"):
        clashes = frame.filter(repeat & (frame[name] != frame[name].shift()))
        if clashes.height:
            entity, time = clashes.select("entity", "time").row(0)
            values = frame.filter(pl.col("entity") == entity, pl.col("time") == clashes["time"].head(1))[name]
            raise InputError(
                f"{len(values)} rows share the time {time} for {entity} but differ in {name} "
                f"({listing(values, 4)}). Remove one, or name the column that tells them apart with --entity."
            )
    # The fullest of the repeats stays, whatever their order in the file.
    others = [name for name in ("volume", "high", "low", "open") if name in frame.columns]
    frame = frame.sort("entity", "time", *others, descending=[False, False] + [True] * len(others), nulls_last=True)
    notices += _notice("duplicates", frame.filter(repeat), "row(s) repeat another's time and close and were left out")
    return frame.filter(~repeat)


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    """Sorting small codes is several times quicker than sorting by the symbols' text."""
    symbols = frame["entity"].unique().sort()
    if len(symbols) == 1:
        return frame.reverse() if frame["time"].is_sorted(descending=True) else frame.sort("time")
    if not frame["time"].is_sorted():
        frame = frame.sort("time")
    code = pl.col("entity").cast(pl.Enum(symbols)).to_physical().cast(pl.Int64)
    rows = frame.select((code * frame.height + pl.int_range(frame.height)).sort() % frame.height)
    order = rows.to_series().cast(pl.get_index_type())
    return pl.DataFrame([column.rechunk().gather(order) for column in frame])


def bar_size(frame: pl.DataFrame) -> Period:
    """The usual step between a symbol's bars: the lower quartile, as nights, weekends and holes only lengthen it."""
    block = 50_000
    starts = range(0, frame.height, max(block, frame.height // 4))
    steps = pl.concat(frame.slice(start, block).select(_STEP.filter(_SAME)) for start in starts).to_series()
    if steps.is_empty():
        return Period("1d")
    return nearest_period(steps.sort()[(len(steps) - 1) // 4])


def oddities(frame: pl.DataFrame, size: Period) -> list[Notice]:
    """Notices of what is kept but may be wrong."""
    close, price = pl.col("close"), pl.col("price")
    run = _STALE_DAILY if size.length >= DAY else _STALE_INTRADAY
    ratio = price / price.shift()
    ticks = pl.col("time").to_physical()
    per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}.get(getattr(frame["time"].dtype, "time_unit", ""), 1 / 86_400)
    masks = frame.select(
        low=(price <= 0) | (close <= 0),
        crossed=pl.col("high") < pl.col("low") if {"high", "low"} <= set(frame.columns) else False,
        jump=(ratio > 1.85) | (ratio < 1 / 1.85),
        flat=close == close.shift(run - 1),
        late=ticks - ticks.shift() > int(1.5 * size.length.total_seconds() * per_second),
    )
    return [
        *_gaps(frame, _with_previous(frame, masks["late"]), size),
        *_notice("high-below-low", frame.filter(masks["crossed"]), "bar(s) have a high below their low"),
        *_stale(frame, masks["flat"].arg_true(), run),
        *_notice("non-positive", frame.filter(masks["low"]), "price(s) are zero or negative"),
        *_splits(_with_previous(frame, masks["jump"])),
    ]


def _with_previous(frame: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """The marked rows, each with the time and price of the same symbol's bar before it."""
    rows, bars = mask.arg_true(), frame.select("entity", "time", "price")
    before = bars[rows - 1]
    marked = bars[rows].with_columns(since=before["time"], was=before["price"])
    return marked.filter(pl.col("entity") == before["entity"])


def _notice(kind: str, rows: pl.DataFrame, what: str) -> list[Notice]:
    if rows.is_empty():
        return []
    entity, time = rows.select("entity", "time").row(0)
    return [Notice(kind, f"{rows.height:,} {what}; the first is {entity} at {time}.", rows.height)]


def _gaps(frame: pl.DataFrame, late: pl.DataFrame, size: Period) -> list[Notice]:
    """Steps that no night, weekend or holiday explains. A market that never closes has no such excuse."""
    if late.is_empty():
        return []
    step = pl.col("time") - pl.col("since")
    if size.length <= DAY:
        runs = frame["entity"].rle().struct.unnest()
        ends = runs["len"].cum_sum()
        spans = frame["time"].gather(ends - 1) - frame["time"].gather(ends - runs["len"])
        covered = runs["len"] * size.length.total_seconds() / spans.dt.total_seconds()
        never_closed = pl.col("entity").is_in(runs["value"].filter(covered > 0.9).implode())
        same_day = pl.col("time").dt.date() == pl.col("since").dt.date()
        late = late.filter(never_closed | same_day | (step > _LONGEST_HOLIDAY))
    if late.is_empty():
        return []
    entity, since, until = late.sort(step, maintain_order=True).select("entity", "since", "time").row(-1)
    text = (
        f"{late.height:,} gap(s) in the {size} bars, left unfilled; "
        f"the longest is in {entity}, between {since} and {until}."
    )
    return [Notice("gaps", text, late.height)]


def _stale(frame: pl.DataFrame, rows: pl.Series, run: int) -> list[Notice]:
    """`rows` close where they did `run - 1` bars before; keep those that did so at every bar between."""
    close = frame["close"]
    for back in range(1, run - 1):
        if rows.is_empty():
            return []
        rows = rows.filter(close.gather(rows) == close.gather(rows - back))
    rows = rows.filter(frame["entity"].gather(rows) == frame["entity"].gather(rows - (run - 1)))
    return _notice("stale", frame[rows], f"bar(s) end a run of {run} with the same close")


def _splits(jumps: pl.DataFrame) -> list[Notice]:
    ratio = pl.col("price") / pl.col("was")
    factor = pl.max_horizontal(ratio, 1 / ratio)
    splits = jumps.filter(ratio > 0, ratio.is_finite(), (factor / factor.round() - 1).abs() < 0.06)
    return _notice("split", splits, "jump(s) by a whole factor look like an unadjusted split")
