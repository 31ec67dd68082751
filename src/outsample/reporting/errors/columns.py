"""Table columns that several of these sections share."""

from typing import Any

import polars as pl

from outsample.core.words import percent
from outsample.reporting.formats import SKILL, signed
from outsample.reporting.sections import Grid, View, grid


def keys(view: View) -> dict[str, Any]:
    """The columns that name a row; a lone series needs no entity."""
    several = view.tables["by_entity"]["key"].n_unique() > 1
    return {"time": ("Time", str)} | ({"entity": ("Entity", str)} if several else {})


def slice_grid(view: View, title: str, slices: pl.DataFrame) -> Grid:
    """A rule that was confirmed on both counts is listed once."""
    merged = slices.group_by("rule", maintain_order=True).agg(
        pl.col("worse_than").str.join(", "), pl.exclude("worse_than").first()
    )
    columns = {
        "rule": "Where",
        "worse_than": "Worse than",
        "row_share": ("Rows", percent),
        "loss_share": ("Loss", percent),
        "score": view.metric,
        "overall_score": "On all rows",
        **SKILL,
        "overall_skill": ("On all rows", signed),
    }
    return grid(title, merged, columns)
