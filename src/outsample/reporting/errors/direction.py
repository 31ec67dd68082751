"""Over- against under-prediction, and loss by what happened."""

import polars as pl

from outsample.core.words import number, percent
from outsample.reporting.charts import BASELINE, CHANCE, MODEL, Chart, bars, line
from outsample.reporting.errors.columns import slice_grid
from outsample.reporting.errors.rows import worst_grid
from outsample.reporting.formats import PERCENT_AXIS
from outsample.reporting.sections import Grid, Section, View


def direction(view: View) -> Section | None:
    # A probability is too low whenever the event happens; calibration asks the useful question.
    if "error_direction" not in view.tables or view.of_probabilities:
        return None
    parts: list[Chart | Grid] = [_sides(view)]
    if "by_actual" in view.tables:
        parts.append(_by_actual(view.tables["by_actual"]))
    parts.append(worst_grid(view, "The largest misses on each side", {"over": 3, "under": 3}))
    if len(slices := view.tables.get("outcome_slices", pl.DataFrame())):
        parts.append(slice_grid(view, "Not actionable: outcomes on which it does badly", slices))
    return Section(
        "Does it forecast too high or too low?",
        "This section sorts rows by what happened, which nobody knew in advance: it explains the loss, but gives no "
        "rule to act on. Even a sound forecast is too low on the largest outcomes and too high on the smallest.",
        parts,
    )


def _sides(view: View) -> Chart:
    traces = []
    for role, label, color in (("model", "Best model", MODEL), ("baseline", "Baseline", BASELINE)):
        rows = view.tables["error_direction"].filter(pl.col("model") == view.focus[role])
        notes = [f"{percent(share)} of rows" for share in rows["row_share"]]
        sides = ["Forecast too high", "Forecast too low"]
        traces.append(bars(sides, rows["loss_share"], label, color, text=notes, insidetextanchor="start"))
    return Chart(
        "Loss from over- and under-prediction",
        traces,
        "",
        "Share of own loss",
        yaxis=PERCENT_AXIS,
        at_y=[(0.5, "Even")],
        height=300,
    )


def _by_actual(sizes: pl.DataFrame) -> Chart:
    x = list(range(len(sizes)))
    return Chart(
        "Loss by the size of the actual",
        [
            bars(x, sizes["loss_share"], "Best model", MODEL),
            bars(x, sizes["baseline_loss_share"], "Baseline", BASELINE),
            line(x, sizes["chance_share"], "If size did not matter", CHANCE, "dash"),
        ],
        "Mean actual of each group of rows",
        "Share of own loss",
        xaxis={"tickvals": x, "ticktext": [number(value, 3) for value in sizes["mean_actual"]]},
        yaxis=PERCENT_AXIS,
        height=300,
    )
