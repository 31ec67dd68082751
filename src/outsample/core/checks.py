"""Checks shared by datasets and tables of forecasts. Both are keyed by `time` and `entity`."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from outsample.core.arrays import codes
from outsample.core.errors import InputError


def place(frame: pl.DataFrame, row: int) -> str:
    """A row's key in words."""
    return f"time {frame['time'][row]}, entity {frame['entity'][row]}"


def _in_order(time: pl.Series, entity: pl.Series) -> bool:
    """Comparing neighbours is far quicker than ranking many different names."""
    if entity.dtype != pl.String or not time.is_sorted() or isinstance(time.dtype, pl.Categorical | pl.Enum):
        return False
    return bool(((time[1:] != time[:-1]) | (entity[1:] > entity[:-1])).all())


def sorted_by_key(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame ordered by time then entity. Blank and repeated keys are refused."""
    for key in ("time", "entity"):
        if blanks := frame[key].null_count():
            raise InputError(f"{blanks:,} rows have no {key}. Fill it in or remove those rows.")
    if frame.is_empty() or _in_order(frame["time"], frame["entity"]):
        return frame
    entity = codes(frame["entity"])
    key = codes(frame["time"]) * (entity.max() + 1) + entity
    if (key[1:] > key[:-1]).all():
        return frame
    order = pl.Series(key).arg_sort()
    key = key[order.to_numpy()]
    frame = frame[order]
    repeats = np.flatnonzero(key[1:] == key[:-1])
    if repeats.size:
        raise InputError(
            f"Duplicate keys: {repeats.size:,} rows repeat an earlier one, first at "
            f"{place(frame, int(repeats[0]))}. Remove them, or name the column that tells them apart "
            "with --entity."
        )
    return frame


def require_finite(frame: pl.DataFrame, columns: Iterable[str]) -> None:
    """Refuse infinities, and columns that do not hold numbers."""
    for name in columns:
        column = frame.get_column(name)
        if not (dtype := column.dtype).is_float():
            if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
                raise InputError(f"Column {name!r} holds {dtype}, not numbers. Convert it or leave it out.")
        elif (infinite := np.isinf(column.to_numpy())).any():
            row = int(infinite.argmax())
            raise InputError(
                f"Column {name.removeprefix('pred:')!r} is infinite ({column[row]}) in {infinite.sum():,} rows, "
                f"first at {place(frame, row)}. Replace those values or leave the cells blank."
            )


def require_weights(frame: pl.DataFrame, name: str, actual: str) -> None:
    """Refuse negative weights, and blank ones on rows that have an outcome."""
    weight = frame[name].cast(pl.Float64).fill_nan(None)
    has_outcome = frame[actual].cast(pl.Float64).fill_nan(None).is_not_null()
    bad = (weight < 0).fill_null(has_outcome)
    if bad.any():
        row = bad.arg_true()[0]
        value = "blank" if weight[row] is None else f"negative ({weight[row]})"
        raise InputError(
            f"The weight in column {name!r} is {value} at {place(frame, row)}. Weights must be zero or more."
        )
