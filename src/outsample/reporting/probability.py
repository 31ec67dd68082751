"""Sections about probabilities. Their tables name the model and target, which need not be the run's focus."""

from typing import Any

import polars as pl

from outsample.core.words import count, percent
from outsample.reporting.charts import ACTUAL, BASELINE, CHANCE, Chart, bars, line, points, whiskers
from outsample.reporting.formats import PERCENT_AXIS, ranges, three_places, time_axis, trace_title
from outsample.reporting.sections import Grid, Section, View, grid

_BRIER_PARTS = {
    "uncertainty": "Always forecasting the overall rate would score",
    "resolution": "Less: gain from telling cases apart (resolution)",
    "reliability": "Plus: loss from misstated probabilities (reliability)",
    "within_bins": "Plus: differences within the groups",
    "brier": "Brier score (lower is better)",
    "by_chance": "For comparison: what chance adds to the gain and to the loss",
}


def _about(table: pl.DataFrame) -> tuple[str, str]:
    return table["model"][0], f"“{table['target'][0]}”"


def thresholds(view: View) -> Section | None:
    if "thresholds" not in view.tables:
        return None
    table = view.tables["thresholds"]
    (model, target), base_rate = _about(table), table["base_rate"][0]
    # One row is enough to say that a threshold was never reached.
    level, idle = pl.col("threshold").cast(pl.String), pl.col("fires") == 0
    table = table.with_columns(
        ranges(table, "precision", percent),
        threshold=pl.when(idle, idle.sum() > 1).then(level + " to " + level.last()).otherwise(level),
    ).filter(idle.cum_sum() <= 1)
    columns: dict = {"threshold": "Threshold", "fires": ("Fires", "{:,}".format), "share": ("Of forecasts", percent)}
    columns |= {"precision": ("Precision", percent), "range": "90% range", "recall": ("Recall", percent)}
    parts: list[Chart | Grid] = [grid(f"Acting when {model} is at or above a threshold", table, columns)]
    if (curve := view.tables.get("roc")) is not None and len(curve) > 1:
        parts += _curves(curve, base_rate)
    return Section(
        "How often is a signal right?",
        f"Precision is how often {target} happened when the signal fired; firing at random would give "
        f"{percent(base_rate)}. Recall is the share of all such cases that the signal caught. The curves try every "
        "threshold: the further above the dashed line, the better.",
        parts,
    )


def _curves(curve: pl.DataFrame, base_rate: float) -> list[Chart]:
    roc = [
        line([0, *curve["false_positive_rate"]], [0, *curve["recall"]]),
        line([0, 1], [0, 1], "Chance", CHANCE, "dash"),
    ]
    precision = [line(curve["recall"], curve["precision"]), line([0, 1], [base_rate] * 2, "Chance", CHANCE, "dash")]
    return [
        Chart("Hits against false alarms (ROC curve)", roc, "False alarm rate", "Recall", PERCENT_AXIS, PERCENT_AXIS),
        Chart("Precision against recall", precision, "Recall", "Precision", PERCENT_AXIS, PERCENT_AXIS),
    ]


def calibration(view: View) -> Section | None:
    if "calibration" not in view.tables:
        return None
    bins, density = view.tables["calibration"], view.tables["probability_density"]
    model, target = _about(bins)
    ends: list[Any] = [bins["forecast"].min(), bins["forecast"].max()]
    ends = [max(ends[0] - 0.01, 0), min(ends[1] + 0.01, 1)]
    error = whiskers(bins["observed"], bins["low"], bins["high"])
    curve = Chart(
        "Forecast against outcome, with 90% ranges",
        [points(bins["forecast"], bins["observed"], size=8, error_y=error), line(ends, ends, "Honest", CHANCE, "dash")],
        "Forecast probability",
        f"How often {target} happened",
        PERCENT_AXIS,
        PERCENT_AXIS,
    )
    spread = Chart(
        "How bold the forecasts are",
        [bars(density["centre"], density["count"], opacity=0.45), line(density["centre"], density["smooth"])],
        "Forecast probability",
        "Forecasts",
        PERCENT_AXIS,
        layout={"bargap": 0.05},
    )
    parts = view.tables["brier_decomposition"].row(0, named=True)
    brier = pl.DataFrame({"part": list(_BRIER_PARTS.values()), "value": [parts[name] for name in _BRIER_PARTS]})
    return Section(
        "Do the probabilities mean what they say?",
        f"The forecasts of {target} by {model} are grouped from lowest to highest. If they are honest, each group "
        "lies on the dashed line: what is given 60% happens 60% of the time. A flatter row of points is "
        "overconfidence, and a steeper one is timidity.",
        [curve, spread, grid("What makes up the Brier score", brier, {"part": "", "value": ("", "{:.5f}".format)})],
    )


def over_time(view: View) -> Section | None:
    if "rolling" not in view.tables:
        return None
    rolling, trace, lag = view.tables["rolling"], view.tables["probability_trace"], view.tables["rolling_lag"]
    (model, target), when = _about(rolling), "When the forecast was made"

    def pair(title: str, said: tuple[str, str], seen: tuple[str, str]) -> Chart:
        traces = [
            line(rolling["time"], rolling[seen[0]], seen[1], CHANCE),
            line(rolling["time"], rolling[said[0]], said[1]),
        ]
        return Chart(
            title,
            traces,
            when,
            f"Mean of the last {lag['window'][0]:,} times",
            time_axis(rolling["time"]),
            PERCENT_AXIS,
        )

    outcomes = [(trace.filter(actual=1), "It happened", ACTUAL), (trace.filter(actual=0), "It did not", BASELINE)]
    recent = Chart(
        trace_title(trace),
        [
            line(trace["time"], trace["forecast"], color="#c4c8ce"),
            *(points(rows["time"], rows["forecast"], label, color) for rows, label, color in outcomes),
        ],
        when,
        f"Probability of {target}",
        xaxis=time_axis(trace["time"]),
        yaxis=PERCENT_AXIS,
        wide=True,
        height=280,
    )
    return Section(
        "Do the probabilities keep up with events?",
        f"{_lag_in_words(model, lag.row(0, named=True))} Confidence is the probability given to the likelier "
        "outcome; in an honest model, the share of right calls wanders around it.",
        [
            pair(f"Forecast and actual rate of {target}", ("forecast", "Forecast"), ("outcome", "Happened")),
            pair("Confidence and right calls", ("confidence", "Confidence"), ("accuracy", "Right calls")),
            recent,
        ],
    )


def _lag_in_words(model: str, lag: dict[str, Any]) -> str:
    subject, correlation = f"The average forecast of {model}", lag["correlation"]
    if correlation is None or abs(correlation) <= lag["by_chance"]:
        return f"{subject} follows the average outcome no more closely than chance would, at any lag."
    timing = f"{count(abs(lag['lag']), 'time step')} {'late' if lag['lag'] > 0 else 'early'}"
    return (
        f"{subject} moves {'with' if correlation > 0 else 'against'} the average outcome, "
        f"{timing if lag['lag'] else 'with no lag'} (correlation {correlation:.2f}; chance reaches "
        f"{lag['by_chance']:.2f})."
    )


def by_period(view: View) -> Section | None:
    if "auc_spread" not in view.tables:
        return None
    spread = view.tables["auc_spread"]
    model, target = _about(spread)
    charts = [
        Chart(
            f"AUC of each {period}",
            [
                bars(rows["centre"], rows["count"], "Seen", opacity=0.6),
                line(rows["centre"], rows["by_chance"], "Sampling noise alone", ACTUAL),
            ],
            "AUC",
            f"{period.capitalize()}s",
            layout={"bargap": 0.05},
        )
        for (period,), rows in view.tables["auc_histogram"].group_by("period", maintain_order=True)
    ]
    whole = "{:,}".format
    columns: dict = {"period": "Period", "periods": ("Count", whole), "one_class": ("With one outcome only", whole)}
    columns |= {"mean": ("Mean AUC", three_places), "quantile_5": ("Worst 5%", three_places)}
    columns |= {"quantile_5_by_chance": ("Worst 5% from noise alone", three_places)}
    return Section(
        "How bad is a bad spell?",
        f"AUC is how often {model} ranks a case where {target} happened above one where it did not: 0.5 is a coin "
        "toss. A short period has few forecasts, so its AUC swings widely even if the skill never changes; the line "
        "shows that swing. Judge the width, not the centre: a forecast that leans against recent moves looks better "
        "within a period than it is.",
        [*charts, grid("", spread, columns)],
    )


SECTIONS = (thresholds, calibration, over_time, by_period)
