"""CSV files in which users' text stays text when a spreadsheet opens them."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

import polars as pl

_FORMULA_START = r"^([=+\-@\t\r'])"


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, in cells and headings."""
    headings = pl.Series(frame.columns).str.replace(_FORMULA_START, "'$1")
    # Streamed, so that a submission of millions of rows is not copied.
    cells = frame.lazy().with_columns(pl.col(pl.String).str.replace(_FORMULA_START, "'$1"))
    cells.rename(dict(zip(frame.columns, headings, strict=True))).sink_csv(target, include_header=header)


def kinds(frame: pl.DataFrame) -> dict[str, str]:
    """What `read_csv` needs to restore the columns' types."""

    def kind(dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Datetime):
            return f"datetime {dtype.time_zone or ''}".strip()
        simple = {"int": dtype.is_integer(), "float": dtype.is_float(), "date": dtype == pl.Date}
        return next((name for name, fits in simple.items() if fits), "bool" if dtype == pl.Boolean else "text")

    return {name: kind(dtype) for name, dtype in frame.schema.items()}


def read_csv(path: Path, columns: Mapping[str, str]) -> pl.DataFrame:
    """The frame that `write_csv` wrote."""
    types = {"int": pl.Int64, "float": pl.Float64, "date": pl.Date, "bool": pl.Boolean, "text": pl.String}
    schema = {
        name: types.get(kind) or pl.Datetime("us", kind.partition(" ")[2] or None) for name, kind in columns.items()
    }
    frame = pl.read_csv(path.read_bytes(), schema=schema, has_header=False, skip_rows=1, raise_if_empty=False)
    return frame.with_columns(pl.col(pl.String).str.strip_prefix("'"))
