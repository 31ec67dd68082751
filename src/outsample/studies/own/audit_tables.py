"""The tables on either side of audited code: what may change in the one it reads, and the one it writes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample.analysis.screen import forward_moves
from outsample.core.arrays import Ints
from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError, listing
from outsample.core.notes import Notice
from outsample.core.reading import Reading
from outsample.core.words import count
from outsample.engine.audit_outputs import Output
from outsample.readers.keys import comparable, entity_column, time_column
from outsample.readers.layouts import role_of
from outsample.readers.tables import Table, read_table

_ROW_NUMBERS = ("column_1", "Unnamed: 0", "index", "level_0")
# These may also name what is known at once: a forward P/E, a target rate, or the series itself as `y`.
_MAYBE_LABEL = re.compile(r"(y|target|label|fwd|forward|future|next)(\b|_|\d)", re.IGNORECASE)
_FORWARD_RETURN = re.compile(r"(fwd|forward|future|next)\w*?ret(urns?)?(\b|_|\d)|ret(urn)?_?(fwd|next)", re.IGNORECASE)


def changeable(frame: pl.DataFrame, keys: Sequence[str | None]) -> pl.DataFrame:
    """Without the keys, and the columns that only spell out the time or count the rows."""

    def is_fixed(column: pl.Series) -> bool:
        if column.dtype.is_float():
            return False
        epochs = column.dtype.is_integer() and (column >= 1e9).all() and "time" in column.name.lower()
        return epochs or role_of(column.name) in ("time", "clock") or _counts_rows(column)

    return frame.drop(column.name for column in frame if column.name in keys or is_fixed(column))


def _counts_rows(column: pl.Series) -> bool:
    return column.name in _ROW_NUMBERS and column.dtype.is_integer()


def series_column(table: Table, times: pl.Series) -> str | None:
    """The entity column by its name, or else the column of fewest values that tells one time's rows apart."""
    if (name := entity_column(table)) or not times.drop_nulls().is_duplicated().any():
        return name
    ids = [c for c in table.frame if c.dtype.is_integer() or c.dtype in (pl.String, pl.Categorical, pl.Enum)]
    for column in sorted(ids, key=pl.Series.n_unique):
        pairs = pl.DataFrame({"time": times, "id": column}).drop_nulls()
        if 3 * column.n_unique() <= pairs.height and not pairs.is_duplicated().any():
            return column.name
    return None


def find_labels(
    table: Table, values: pl.DataFrame, keys: pl.DataFrame, named: Mapping[str, int | None], notices: list[Notice]
) -> dict[str, Ints]:
    """The step at which each row's label became known, for the `named` columns and any other that is plainly one.

    A named column with no horizon gets the one that the data shows, or 1. A horizon of 0 says that it is no label.
    """
    keys = keys.with_row_index("row").drop_nulls().sort("time")
    numbers = values.select(pl.selectors.numeric() | pl.selectors.boolean())
    shown = _horizons(table, numbers[keys["row"]], keys) if numbers.width else {}
    horizons = shown | {name: shown.get(name, 1) if given is None else given for name, given in named.items()}
    if guessed := [f"{name} ({count(h, 'row')} later)" for name, h in horizons.items() if named.get(name) is None]:
        notices.append(Notice("labels", f"Audited as labels, known only after their row: {listing(guessed)}."))
    known = {name: np.full(values.height, -1) for name, horizon in horizons.items() if horizon}
    for name, steps in known.items():
        dataset = Dataset(keys, [], [Target("row", horizons[name])])
        steps[dataset.frame["row"].to_numpy()] = dataset.known_steps("row")
    return known


def possible_labels(names: Sequence[str]) -> list[Notice]:
    """A notice about columns that are named like labels, though the data shows no horizon for them."""
    doubtful = list(filter(_MAYBE_LABEL.match, names))
    text = (
        f"Taken to be known at their own row's time: {listing(doubtful)}. If one is a label, training on it too early "
        "was not tested: name it with --target and --horizon."
    )
    return [Notice("possible-labels", text)] if doubtful else []


def _horizons(table: Table, numbers: pl.DataFrame, keys: pl.DataFrame) -> dict[str, int]:
    """A label follows the price's next move, or is named like one and is blank on each series' newest rows."""
    found = {}
    for column in numbers:
        # Beside `ds`, `y` is the series itself, and its blanks are the rows to forecast.
        is_label = _MAYBE_LABEL.match(column.name) and "ds" not in table.frame.columns and numbers.width > 1
        if is_label or _FORWARD_RETURN.match(column.name):
            rows = pl.DataFrame({"entity": keys["entity"], "x": column.cast(pl.Float64).fill_nan(None)})
            blanks = rows.group_by("entity").agg(pl.col("x").is_not_null().reverse().arg_max())["x"].to_numpy()
            if horizon := max(int(blanks.min()), int(bool(_FORWARD_RETURN.match(column.name)))):
                found[column.name] = horizon
    for price in (name for name in numbers.columns if name in (table.find("price"), table.find("close"))):
        found |= forward_moves(numbers.drop(price), numbers[price], keys["entity"])
    return found


class OutputReader:
    """Reads what the code made: a table keyed by the data's `time` and, unless it has a row per time, `entity`."""

    def __init__(self, clock: pl.Series, time: str, entity: str | None, reading: Reading, skip: Sequence[str]) -> None:
        self.clock, self.time, self.entity, self.skip = clock, time, entity, skip
        self.reading = Reading(date_order=reading.date_order)
        self._types: dict[str, pl.DataType] = {}
        self._same_clock = clock

    def __call__(self, made: Any) -> Output:
        if isinstance(made, str) or not (isinstance(made, Path) or hasattr(made, "shape")):
            raise InputError(f"The function returned {type(made).__name__}. It must return a pandas or Polars frame.")
        try:
            table = read_table(made, self.reading)
        except InputError as error:
            raise InputError(f"The code's output cannot be read: {str(error).partition(': ')[2]}") from error
        table = replace(table, source=replace(table.source, name="The code's output"))
        names = table.frame.columns
        time = self.time if self.time in names else time_column(table, f"Keep {self.time!r} among its columns")
        times, clock = comparable(table, time, self.clock, whole_days=True)
        self._same_clock = self._same_clock if self._types else clock
        entity = self.entity if self.entity in names else None
        entity = entity or (series_column(table, times) if times.is_duplicated().any() else None)
        keys = table.frame.select(time=times, entity=pl.col(entity).cast(pl.String) if entity else pl.lit(""))
        keys = keys.cast(self._types or {}, strict=False)  # type: ignore[arg-type]
        ignored = {time, entity, table.clock(time), *self.skip, *(c.name for c in table.frame if _counts_rows(c))}
        values = table.frame.select(pl.nth(at) for at, name in enumerate(names) if name not in ignored)
        keyed = keys["time"].is_not_null() & keys["entity"].is_not_null()
        if not self._types:
            self._check(keys.filter(keyed), values)
        step = clock.search_sorted(times.filter(keyed), side="right").to_numpy().astype(np.int64) - 1
        return Output(keys.filter(keyed), values.filter(keyed) if values.width else values, step)

    def matched(self, output: Output, keys: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
        """The output's values for each of the data's `keys`; blank where it has no such row."""
        on = ["time", "entity"] if (output.keys["entity"] != "").any() and self.entity else ["time"]
        if on == ["time"] and output.keys["time"].is_duplicated().any():
            raise InputError("The code's output has several rows for one time, and the data has one series. Keep one.")
        times = self._same_clock.gather(self.clock.search_sorted(keys["time"]))
        ours = keys.select(time=times, entity=pl.col("entity").cast(pl.String))
        rows = ours.join(output.keys.with_row_index("row"), on=on, how="left", maintain_order="left")["row"]
        if unmatched := output.keys.height - rows.drop_nulls().n_unique():
            text = f"{count(unmatched, 'row')} of the function's output left out: the data has no such time and entity."
            notices.append(Notice("unmatched", text, unmatched))
        return output.values.select(pl.all().gather(rows))

    def _check(self, keys: pl.DataFrame, values: pl.DataFrame) -> None:
        if keys.is_empty() or not values.width:
            raise InputError("The code's output needs times, and at least one other column besides the entity.")
        if (repeated := keys.is_duplicated()).any():
            fix = f"Keep {self.entity!r} among its columns" if self.entity else "Name the column for it with --entity"
            raise InputError(
                f"The code's output has several rows for the time {keys.filter(repeated)['time'][0]}, and nothing "
                f"tells them apart. It needs one row per time and entity. {fix}."
            )
        self._types = dict(keys.schema)
