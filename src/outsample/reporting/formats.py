"""How numbers are written in the report's tables and on its axes."""

from collections.abc import Callable
from functools import partial
from math import floor, log10
from typing import Any

import polars as pl

from outsample.core.words import p_value, percent

signed = partial(percent, signed=True)
two_places, three_places = "{:z,.2f}".format, "{:z.3f}".format
SKILL = {"skill": ("Skill", signed)}
P_VALUE = {"p_value": ("p", p_value)}
P_IF_TESTED = pl.when(pl.col("skill_low").is_not_null()).then("p_value")
PERCENT_AXIS = {"tickformat": ".3~%"}

_FEWEST_DIGITS, _MOST_DIGITS = 4, 6
_LONG_GAP, _MOST_GAPS = 10, 100


def aligned(values: pl.Series) -> Callable[[float], str]:
    """One number of decimals for a whole column: enough to tell its values apart."""
    distinct = values.drop_nulls().unique().to_list()
    magnitude = floor(log10(min((abs(value) for value in distinct if value), default=1)))
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS + 1):
        show = (f"{{:,.{max(digits - 1 - magnitude, 0)}f}}" if -5 < magnitude < 12 else f"{{:.{digits - 1}e}}").format
        if len(set(map(show, distinct))) == len(distinct):
            break
    return show


def ranges(frame: pl.DataFrame, name: str, show: Callable[[float], str]) -> pl.Series:
    """`<name>_low` to `<name>_high` in words, as the column `range`."""
    bounds = frame.select(f"{name}_low", f"{name}_high").iter_rows()
    words = [f"{show(low)} to {show(high)}" if low is not None and high - low > 1e-12 else "" for low, high in bounds]
    return pl.Series("range", words, pl.String)


def time_axis(times: pl.Series) -> dict[str, Any]:
    """Skips the hours when the market is closed, if they would take up much of the chart."""
    if not isinstance(times.dtype, pl.Datetime) or len(times) < 3:
        return {}
    clock = times.dt.replace_time_zone(None).to_frame("to").with_columns(gap=pl.col("to").diff())
    gap, usual = pl.col("gap"), pl.col("gap").median()
    closed = clock.with_columns(start=pl.col("to") - gap + usual / 2, end=pl.col("to") - usual / 2)
    closed = closed.filter(gap > _LONG_GAP * usual)
    if len(closed) > _MOST_GAPS or 4 * closed["gap"].sum() < clock["gap"].sum():
        return {}
    return {"rangebreaks": [{"bounds": [str(start), str(end)]} for start, end in closed["start", "end"].iter_rows()]}


def trace_title(trace: pl.DataFrame) -> str:
    """A single series has the entity `all`, which would read as every entity."""
    whose = "" if trace["entity"][0] == "all" else f" for {trace['entity'][0]}"
    return f"The last {len(trace):,} scored forecasts{whose}"
