"""The time and entity of each row of any table, and one table's times in the terms of another's."""

import polars as pl

from outsample.core.errors import InputError
from outsample.readers.layouts import key
from outsample.readers.tables import FILE_COLUMN, Table


def time_column(table: Table, how_to_name: str) -> str:
    """The time column, which may be the unnamed index that pandas writes first."""
    first = table.frame[:, 0]
    name = table.find("time") or (first.name if first.name == "column_1" else None)
    if name is None:
        raise table.lacks("No column holds times", how_to_name)
    return name


def entity_column(table: Table) -> str | None:
    """The column that tells series apart, if there is one. A measurement is not one, whatever its name."""
    name = table.find("entity")
    if name and table.reading.entity:
        return name
    if name and (column := table.frame[name]).count():
        # CoinMarketCap's "name" is one number for every coin.
        is_placeholder = key(name) == "name" and column.dtype.is_numeric() and column.n_unique() == 1
        if not is_placeholder and not column.dtype.is_float():
            return name
    return FILE_COLUMN if FILE_COLUMN in table.frame.columns else None


def times_or_counts(table: Table, name: str) -> pl.Series:
    """A column as dates and times, or as it is if its numbers merely count steps."""
    column = table.frame[name]
    if not column.dtype.is_numeric():
        return table.times(name)
    try:
        return table.times(name) if column.abs().min() >= 100_000 else column  # type: ignore[operator]
    except (InputError, TypeError):
        return column


def comparable(table: Table, name: str, clock: pl.Series, whole_days: bool = False) -> tuple[pl.Series, pl.Series]:
    """A column's times and the `clock`, in one type. A time of no known zone is taken to be in the other's.

    Beside times of day, a date is its midnight; with `whole_days`, the column's dates are their last instant.
    """
    if clock.dtype.is_numeric():
        times = table.frame[name]
        if not (times.dtype.is_numeric() or times.dtype == pl.Null):
            raise InputError(
                f"{table.source.name}: Column {name!r} holds {times.drop_nulls().first()!s}, but the data's times are "
                f"numbers such as {clock[0]}. Write both alike."
            )
        common = pl.Int64 if times.dtype.is_integer() and clock.dtype.is_integer() else pl.Float64
        return times.cast(common), clock.cast(common)
    times = table.times(name)
    if times.dtype == clock.dtype:
        return times, clock
    zone = getattr(clock.dtype, "time_zone", None) or getattr(times.dtype, "time_zone", None)
    unit = "ns" if "ns" in (getattr(side.dtype, "time_unit", None) for side in (times, clock)) else "us"
    if whole_days and times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us")).dt.offset_by("1d").dt.offset_by("-1us")
    return _instants(times, zone, unit), _instants(clock, zone, unit)


def _instants(times: pl.Series, zone: str | None, unit: str) -> pl.Series:
    if zone and getattr(times.dtype, "time_zone", None):
        times = times.dt.convert_time_zone(zone)
    elif zone:
        times = times.cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
    return times.cast(pl.Datetime(unit, zone))  # type: ignore[arg-type]
