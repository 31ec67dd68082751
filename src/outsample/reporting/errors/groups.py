"""Loss by entity and by time."""

from typing import Any

import polars as pl

from outsample.core.words import number, percent
from outsample.reporting.charts import ACTUAL, BASELINE, CHANCE, MODEL, WORSE, Chart, bars, line, points
from outsample.reporting.formats import PERCENT_AXIS, SKILL, two_places
from outsample.reporting.sections import Grid, Section, View, grid

_NAMED, _LISTED = 30, 12
_LOSS_AXIS = {"overlaying": "y", "side": "right", "tickmode": "auto", "showgrid": False, "automargin": True}
_SERIES = {"actual": ("Actual", ACTUAL), "forecast": ("Best model", MODEL), "baseline": ("Baseline", BASELINE)}


def entities(view: View) -> Section | None:
    if "entity_spread" not in view.tables:
        return None
    return Section(
        "Which entities does it fail on?",
        f"A high {view.metric} marks an entity that is hard to forecast. Low skill marks one where the model itself "
        "falls short of the baseline. Points near the grey line differ from the rest no more than "
        f"chance would make them.{_middle(view, 'entity', 'entities')}",
        [*_spreads(view, "entity", "Entities"), _extremes(view, "entity")],
    )


def times(view: View) -> Section | None:
    if "time_spread" not in view.tables:
        return None
    return Section(
        "When does it fail, and is it one row or the whole market?",
        "Each point is one time, across all entities. Points that leave the grey line mean that entities have their "
        f"bad moments together.{_middle(view, 'time', 'times')} The last charts open up the worst time and the best; "
        "Standardised puts their series on one scale.",
        [
            *_spreads(view, "time", "Times"),
            _extremes(view, "time"),
            *(_cross_section(view, end) for end in view.tables["cross_sections"]["end"].unique(maintain_order=True)),
        ],
    )


def _middle(view: View, by: str, plural: str) -> str:
    rows = view.tables[f"{by}_spread"].filter(pl.col("measure") == "score")
    if len(rows) <= _LISTED:
        return ""
    low, *_, high = rows.filter(pl.col("quantile").is_between(0.095, 0.905)).rows(named=True)
    return (
        f" Eight in ten {plural} score from {number(low['model'], 3)} to {number(high['model'], 3)}; chance alone "
        f"gives {number(low['shuffled'], 3)} to {number(high['shuffled'], 3)}."
    )


def _spreads(view: View, by: str, plural: str) -> list[Chart]:
    charts = []
    for (measure,), rows in view.tables[f"{by}_spread"].group_by("measure", maintain_order=True):
        is_score, named = measure == "score", len(rows) <= _NAMED
        # One disaster would flatten the rest. The table below has it.
        values = -rows["model"].reverse() if is_score else rows["model"]
        cropped = not named and values[0] < 3 * values[1] - 2 * values[-1]
        rows = rows if not cropped else rows[:-1] if is_score else rows[1:]
        names, note = [str(key) for key in rows["key"]], " (the worst is off the scale)" if cropped else ""
        x = names if named else rows["quantile"]
        traces = [line(x, rows["shuffled"], "Chance", CHANCE, "dash")]
        if is_score:
            traces.append(points(x, rows["baseline"], "Baseline", BASELINE, 8 if named else 4, text=names))
        traces.append(points(x, rows["model"], "Best model", MODEL, 9 if named else 5, text=names))
        charts.append(
            Chart(
                f"Difficulty: {plural.lower()} from easiest to hardest"
                if is_score
                else f"The model's own record: {plural.lower()} from least to most skill",
                traces,
                by.capitalize() if named else f"{plural}, as a percentile{note}",
                view.metric if is_score else "Skill against the baseline",
                xaxis={"type": "category"} if named else PERCENT_AXIS,
                yaxis=_scale(rows["model"].to_list()) if is_score else PERCENT_AXIS,
                at_y=[] if is_score else [(0, "")],
                height=300,
            )
        )
    return charts


def _scale(ascending: list[float]) -> dict[str, Any]:
    """Logarithmic where the largest value would flatten the rest."""
    if not 0 < 5 * ascending[0] < ascending[-1]:
        return {}
    return {"type": "log", "tickformat": "~g", "dtick": "D2" if ascending[-1] < 300 * ascending[0] else 1}


def _extremes(view: View, by: str) -> Grid:
    columns: dict = {"key": (by.capitalize(), str), "score": view.metric, "baseline_score": "Baseline"}
    columns |= {**SKILL, "loss_share": ("Share of loss", percent)}
    rows, title = view.tables[f"{by}_profile"], "From hardest to easiest"
    if len(rows) <= _LISTED:
        rows = rows.sort("score", descending=True, nulls_last=True)
    else:
        rows, title, columns = view.tables[f"{by}_extremes"], "The worst and the best", {"end": ""} | columns
    for name, whose in (("forecast", "model"), ("baseline", "baseline")):
        columns[f"{name}_correlation"] = (f"Correlation: {whose} with actual", two_places)
    columns["top_row_share"] = ("Worst row's part", percent)
    if by == "time" and "cause" in rows.columns:
        columns["cause"] = "Extra loss is in"
    return grid(title, rows, columns)


def _cross_section(view: View, end: str) -> Chart:
    rows = view.tables["cross_sections"].filter(pl.col("end") == end)
    rows = rows.filter(pl.col("time") == pl.col("time").first())
    names, size = [str(entity) for entity in rows["entity"]], 8 if len(rows) <= _NAMED else 5
    raw = [bars(names, rows["loss"], "Loss (right axis)", WORSE, opacity=0.45, yaxis="y2")]
    standardised = [bars(names, rows["loss_z"], "Loss", WORSE, opacity=0.45, visible=False)]
    for name, (label, color) in _SERIES.items():
        raw.append(points(names, rows[name], label, color, size))
        standardised.append(points(names, rows[f"{name}_z"], label, color, size, visible=False))

    def button(label: str, is_raw: bool, axis: str) -> dict[str, Any]:
        shown = {"visible": [is_raw] * len(raw) + [not is_raw] * len(standardised)}
        return {"label": label, "method": "update", "args": [shown, {"yaxis.title.text": axis}]}

    buttons = [button("Raw", True, "Value"), button("Standardised", False, "Standard deviations from the mean")]
    place = {"x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
    return Chart(
        f"The {end} time, {rows['time'][0]}, entity by entity",
        raw + standardised,
        "Entities, from lowest to highest actual",
        "Value",
        xaxis={"type": "category", "showgrid": False, "showticklabels": len(rows) <= _NAMED},
        layout={
            "yaxis2": _LOSS_AXIS,
            "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
            "updatemenus": [{"type": "buttons", "direction": "right", "buttons": buttons, **place}],
        },
        height=400,
    )
