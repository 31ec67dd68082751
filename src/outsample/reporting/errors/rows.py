"""How much of the loss the worst rows hold, and which rows they are."""

from typing import Any

import polars as pl

from outsample.core.words import number, percent
from outsample.reporting.charts import BASELINE, CHANCE, MODEL, Chart, line
from outsample.reporting.errors.columns import keys
from outsample.reporting.formats import PERCENT_AXIS
from outsample.reporting.sections import Grid, Section, View, grid


def few_rows(view: View) -> Section | None:
    # Modest probabilities cost about the same on every row, which would fill the section with nothing.
    if view.of_probabilities and not view.found("few-rows", "wild-row", "concentration"):
        return None
    parts: list[Chart | Grid] = []
    text = "A row's loss is its part in the score, such as its squared error."
    if "decisive_rows" in view.tables:
        parts.append(_decisive(view))
    if "loss_concentration" in view.tables:
        held = view.tables["loss_concentration"]
        fifth = held.row(by_predicate=pl.col("share_of_rows") == 0.2, named=True)
        chance = "Honest probabilities" if view.of_probabilities else "Bell-curve errors"
        text += (
            f" The worst 20% of rows hold {percent(fifth['model'])} of it. Some of that is normal: the grey line "
            f"({percent(fifth['chance'])}) is what chance alone gives."
        )
        parts += [_concentration(held, chance), _distribution(view.tables["loss_distribution"], chance)]
    if parts and "worst_rows" in view.tables:
        parts.append(worst_grid(view, "The costliest rows", {"loss": 5}))
    return Section("Do a few rows carry the loss?", text, parts) if parts else None


def worst_grid(view: View, title: str, most: dict[str, int]) -> Grid:
    """`most` says how many rows to take from each list of `worst_rows`."""
    rows = pl.concat([view.tables["worst_rows"].filter(pl.col("by") == by).head(n) for by, n in most.items()])
    columns: dict[str, Any] = ({"by": "Side"} if len(most) > 1 else {}) | keys(view)
    for name in ("actual", "forecast", "baseline"):
        pairs = zip(rows[name], rows[f"{name}_percentile"], strict=True)
        rows = rows.with_columns(pl.Series(name, [f"{number(value)} ({rank:.1f})" for value, rank in pairs], pl.String))
        columns[name] = f"{name.capitalize()} (percentile)"
    columns |= {"loss": "Loss", "baseline_loss": "Baseline's loss", "loss_share": ("Share of loss", percent)}
    return grid(title, rows, columns)


def _decisive(view: View) -> Grid:
    rows = view.tables["decisive_rows"]
    columns = keys(view) | {"actual": "Actual"}
    for measure in ("forecast", "loss"):
        columns |= {f"{side}_{measure}": f"{measure.capitalize()}: {rows[side][0]}" for side in ("ahead", "behind")}
    return grid("The rows that decide the ranking", rows, columns)


def _curves(title: str, rows: pl.DataFrame, x: str, chance: str, axes: dict[str, Any]) -> Chart:
    traces = [
        line(rows[x], rows["chance"], chance, CHANCE, "dash"),
        line(rows[x], rows["baseline"], "Baseline", BASELINE),
        line(rows[x], rows["model"], "Best model", MODEL),
    ]
    return Chart(title, traces, yaxis=PERCENT_AXIS, height=300, **axes)


def _concentration(held: pl.DataFrame, chance: str) -> Chart:
    axes = {"x": "Share of rows, worst first", "y": "Share of all loss", "xaxis": PERCENT_AXIS, "at_x": [(0.2, "")]}
    return _curves("Share of the loss held by the worst rows", held, "share_of_rows", chance, axes)


def _distribution(bins: pl.DataFrame, chance: str) -> Chart:
    scale = {"type": "log", "minexponent": 3}
    axes = {"x": "Loss, on a log scale; the first point holds all smaller", "y": "Share of rows", "xaxis": scale}
    return _curves("How large the losses of single rows are", bins, "loss_to", chance, axes)
