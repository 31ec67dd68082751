"""Someone's predictions, in any of the usual layouts, as one wide table per target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from outsample.core.arrays import codes
from outsample.core.checks import place, sorted_by_key
from outsample.core.errors import InputError, listing, unknown
from outsample.core.forecasts import FIXED_COLUMNS, PREFIX, Model, bound_column
from outsample.core.notes import Notice
from outsample.core.words import count
from outsample.readers.layouts import key
from outsample.readers.tables import Table, about

_NAMES = {
    "actual": ("actual", "actuals", "y", "ytrue", "target", "label", "reallabel", "observed", "truth", "outcome"),
    "model": ("model", "modelname", "method", "forecaster"),
    "known_at": ("knownat",),
    "lower": ("lower", "yhatlower"),
    "upper": ("upper", "yhatupper"),
}
_FORECAST = re.compile(r"pred|forecast|fcst|yhat|prob|^score$")
_BOOKKEEPING = re.compile(
    r"^(k|cv)?(fold|split|window)(id|no|index)?$|^(index|id|rowid|seed|unnamed\d*|column\d+|duplicated\d+|)$"
    r"|^(abs|sq|squared)?(error|residual|loss)$|^(sample)?weights?$|^(role|metric|horizon|level|sourcefile|cutoff)$"
)
_INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)")
_MOST_CONTEXT = 60


@dataclass(frozen=True)
class Columns:
    """What the user said about the table. `level` is the nominal coverage of `lower` to `upper`, in percent.

    `added` columns came from separate files of predictions, so forecasts are looked for there first.
    """

    actual: str | None = None
    forecasts: Sequence[str] = ()
    baselines: Sequence[str] = ()
    weight: str | None = None
    model: str | None = None
    known_at: str | None = None
    context: Sequence[str] = ()
    lower: str | None = None
    upper: str | None = None
    level: float = 90
    ordered: bool = True
    added: Sequence[str] = ()


@dataclass
class Predictions:
    """`frame` has `time`, `entity`, `target`, `actual`, a column per model, and perhaps `weight`, `known_at`,
    interval bounds and `context`. `leads` is set when the targets are one outcome at several steps ahead."""

    frame: pl.DataFrame
    models: list[Model]
    context: list[str]
    notices: list[Notice] = field(default_factory=list)
    leads: bool = False


def named(table: Table, role: str, given: str | None = None) -> str | None:
    """The column that the user gave for a role, or else one with a usual name."""
    if given is not None:
        return table.column(given)
    present = {key(name): name for name, dtype in table.frame.schema.items() if role != "actual" or dtype != pl.String}
    return next((present[name] for name in _NAMES[role] if name in present), None)


def read_predictions(table: Table, columns: Columns) -> Predictions:
    """Wide tables, long ones with a model column, Nixtla's cross-validation output, and our own files."""
    actual = named(table, "actual", columns.actual)
    if actual is None:
        raise InputError(
            f"{table.source.name}: no column holds the actual outcomes. Name it with --actual, one of: "
            f"{listing(table.frame.columns)}."
        )
    notices = list(table.notices)
    keys, used = _keys(table, columns, actual, notices)
    model = named(table, "model", columns.model)
    if model and not columns.model and table.frame[model].dtype.is_float():
        model = None
    used |= {actual, model}
    result = [*keys, table.numbers(actual).alias("actual")]
    if not result[-1].count():
        raise InputError(
            f"{table.source.name}: column {actual!r} is empty, so there are no actuals to score against. Add the "
            "outcomes once they are known, or name their column with --actual."
        )
    if columns.weight:
        result.append(table.numbers(columns.weight).alias("weight"))
        used.add(table.column(columns.weight))
    bounds = {side: name for side in ("lower", "upper") if (name := named(table, side, getattr(columns, side)))}
    spare = [name for name in table.frame.columns if name not in used and name not in bounds.values()]
    nixtla = "cutoff" in used
    choose = _long if model else _wide
    models, values, spare = choose(table, replace(columns, model=model), spare, bounds, nixtla, notices)
    context = _context(table, columns, spare, notices)
    frame = pl.DataFrame([*result, *values, *context])
    names = [column.name for column in context]
    with about(table.source.name):
        if model:
            frame = _pivot(frame, models, names, columns.level)
            names = [name for name in names if name in frame.columns]
    return Predictions(frame, models, names, notices, leads=nixtla)


def _keys(table: Table, columns: Columns, actual: str, notices: list[Notice]) -> tuple[list[pl.Series], set]:
    frame, lower = table.frame, {key(name): name for name in table.frame.columns}
    time, entity = table.find("time"), table.find("entity") or lower.get("uniqueid")
    known_at, target = named(table, "known_at", columns.known_at), lower.get("target")
    entities = frame[entity] if entity else pl.repeat("all", frame.height, dtype=pl.Categorical, eager=True)
    targets = pl.repeat(actual, frame.height, dtype=pl.Categorical, eager=True)
    used = {time, entity, known_at}
    if {"ds", "cutoff"} <= lower.keys() and table.reading.time in (None, lower["ds"], lower["cutoff"]):
        time, known_at = lower["cutoff"], lower["ds"]
        used |= {"cutoff", time, known_at}
        steps = pl.DataFrame([frame[time], frame[known_at], entities.alias(" entity")])
        lead = steps.select(pl.col(known_at).rank("dense").over(time, " entity")).to_series()
        targets = targets if lead.max() == 1 else f"{actual}+" + lead.cast(pl.String)
        text = "Read as Nixtla's cross-validation output: time is the cutoff, and known_at the forecast date ds."
        notices.append(Notice("layout", text))
    elif target not in (None, actual) and frame[target].dtype == pl.String:
        targets = frame[target]
        used.add(target)
    if time is None:
        notices.append(Notice("no-time", "There is no time column, so the rows are taken to be in time order."))
        times = entities.to_frame("e").select(pl.int_range(1, pl.len() + 1).over("e")).to_series()
    else:
        times = _times(table, time, columns.ordered)
    keys = [times.alias("time"), entities.alias("entity"), targets.alias("target")]
    if known_at and columns.ordered and frame[known_at].count():
        keys.append(_times(table, known_at, True).alias("known_at"))
    return keys, used | {table.clock(time) if time else None}


def _times(table: Table, name: str, ordered: bool) -> pl.Series:
    column = table.frame[name]
    if not ordered or (column.dtype.is_numeric() and not _has_clock(table, name)):
        return column
    try:
        return table.times(name)
    except InputError as error:
        raise InputError(f"{error} If the times are ids with no order, add --unordered.") from error


def _has_clock(table: Table, name: str) -> bool:
    """Whether a number such as 20240131 is a date whose time of day is in another column."""
    return "date" in key(name) and table.clock(name) is not None


def _guess_forecasts(table: Table, spare: list[str], take_all: bool) -> list[str]:
    schema = table.frame.schema
    plain = [name for name in spare if not _BOOKKEEPING.search(key(name)) and not _INTERVAL.fullmatch(name)]
    plain = [name for name in plain if name.removesuffix("-median") not in set(spare) - {name}]
    if take_all:
        return plain
    own = [name for name in plain if name.startswith(PREFIX)]
    likely = [name for name in plain if _FORECAST.search(key(name))]
    return own or likely or [name for name in plain if schema[name].is_float()]


def _resolve(table: Table, name: str) -> str:
    return PREFIX + name if PREFIX + name in table.frame.columns else table.column(name)


Chosen = tuple[list[Model], list[pl.Series], list[str]]


def _wide(
    table: Table, columns: Columns, spare: list[str], bounds: dict[str, str], nixtla: bool, notices: list[Notice]
) -> Chosen:
    baselines = list(dict.fromkeys(_resolve(table, name) for name in columns.baselines))
    forecasts = list(dict.fromkeys(_resolve(table, name) for name in columns.forecasts))
    for name in forecasts + baselines:
        if name not in spare or (name in forecasts and name in baselines):
            raise InputError(
                f"Column {name!r} is given two roles. A column is a key, the actual, a forecast or a baseline."
            )
    if not forecasts:
        free = [name for name in spare if name not in baselines]
        added = [name for name in free if name in columns.added and table.frame[name].dtype.is_numeric()]
        forecasts = _guess_forecasts(table, added or free, take_all=nixtla or bool(added))
        if not forecasts:
            raise InputError(f"{table.source.name}: no column looks like a forecast. Name it with --forecast.")
        text = f"Scored as forecasts: {listing(forecasts)}. Name others with --forecast, so that every try counts."
        notices.append(Notice("forecast-columns", text))
    models = {
        n: Model(n.removeprefix(PREFIX), "baseline" if n in baselines else "candidate") for n in forecasts + baselines
    }
    values = [table.numbers(name).alias(model.column) for name, model in models.items()]
    for name in spare:
        if (found := _INTERVAL.fullmatch(name)) and found[1] in models:
            values.append(
                table.numbers(name).alias(
                    bound_column("lower" if found[2] == "lo" else "upper", float(found[3]), found[1])
                )
            )
    if len(bounds) == 2 and (len(forecasts) == 1 or columns.lower):
        owner = models[forecasts[0]].name
        values += [table.numbers(name).alias(bound_column(side, columns.level, owner)) for side, name in bounds.items()]
    others = _guess_forecasts(table, spare, nixtla) if nixtla else []
    extras = re.compile(rf"^({PREFIX}|lower:|upper:)|-median$|-(lo|hi)-\d")
    return list(models.values()), values, [n for n in spare if n not in (*models, *others) and not extras.search(n)]


def _long(
    table: Table, columns: Columns, spare: list[str], bounds: dict[str, str], nixtla: bool, notices: list[Notice]
) -> Chosen:
    assert columns.model is not None
    who = table.frame[columns.model].cast(pl.String)
    if who.null_count():
        notices.append(Notice("no-model", f"{count(who.null_count(), 'row')} without a model name.", who.null_count()))
    names = who.drop_nulls().unique().sort().to_list()
    wanted = [name for name in columns.forecasts if name in names]
    given = [table.column(name) for name in columns.forecasts if name not in names]
    baseline_columns = [name for name in columns.baselines if name not in names]
    for name in set(baseline_columns) - set(spare):
        raise unknown("baseline", name, [*names, *spare])
    value = given or _guess_forecasts(table, [name for name in spare if name not in baseline_columns], nixtla)
    if len(value) != 1:
        raise InputError(
            f"{table.source.name}: column {columns.model!r} names the models, so one column must hold their "
            f"forecasts. Name it with --forecast, one of: {listing(spare)}."
        )
    baselines = set(columns.baselines)
    if not baselines and "role" in table.frame.columns:
        baselines = set(who.filter(table.frame["role"] == "baseline"))
    chosen = [name for name in names if not wanted or name in wanted or name in baselines] + baseline_columns
    values = [who.alias(" model"), table.numbers(value[0]).alias(" forecast")]
    values += [table.numbers(name).alias(f" {side}") for side, name in bounds.items() if len(bounds) == 2]
    values += [table.numbers(name).alias(PREFIX + name) for name in baseline_columns]
    models = [Model(name, "baseline" if name in baselines else "candidate") for name in chosen]
    return models, values, [name for name in spare if name not in (*value, *baseline_columns)]


def _pivot(frame: pl.DataFrame, models: list[Model], context: list[str], level: float) -> pl.DataFrame:
    """One row per key. Context that differs between the models describes the model, not the row, and goes."""
    keys = ["time", "entity", "target"]
    shared = [name for name in frame.columns if name not in keys and not name.startswith(" ")]
    groups = frame.group_by(keys, maintain_order=True)
    varies = groups.agg(pl.col(name).drop_nulls().n_unique() > 1 for name in shared)
    for name in (name for name in shared if varies[name].any()):
        if name not in context:
            where = place(varies, varies[name].arg_true()[0])
            raise InputError(
                f"The models' rows disagree on the {name.removeprefix(PREFIX)} at {where}. Make them agree."
            )
        shared = [other for other in shared if other != name]
    wide = groups.agg(pl.col(name).drop_nulls().first() for name in shared)
    parts = frame.partition_by(" model", as_dict=True)
    for model in (model for model in models if (model.name,) in parts):
        rows = parts[model.name,]
        for one_target in rows.partition_by("target"):
            sorted_by_key(one_target)
        columns = {model.column: pl.col(" forecast")}
        if " lower" in rows.columns and rows[" lower"].count():
            columns |= {bound_column(side, level, model.name): pl.col(f" {side}") for side in ("lower", "upper")}
        wide = wide.join(rows.select(*keys, **columns), on=keys, how="left")
    return wide


def _context(table: Table, columns: Columns, spare: list[str], notices: list[Notice]) -> list[pl.Series]:
    schema = table.frame.schema
    usable = [name for name in spare if schema[name].is_numeric() or schema[name] in (pl.String, pl.Boolean)]
    names = [table.column(name) for name in columns.context]
    if not names:
        names = [name for name in usable if not _BOOKKEEPING.search(key(name))]
        if len(names) > _MOST_CONTEXT:
            text = f"Only the first {_MOST_CONTEXT} of {len(names):,} other columns are context. Choose with --context."
            notices.append(Notice("context", text))
            names = names[:_MOST_CONTEXT]
    return [table.frame[name].alias(f"{name} (context)" if name in FIXED_COLUMNS else name) for name in names]


def steps_until_known(frame: pl.DataFrame) -> int:
    """How many of the table's times an outcome spans, for all but the slowest twentieth of the rows."""
    clock = pl.concat([frame.select("time"), frame.select(time="known_at")], how="vertical_relaxed")["time"]
    times, known = clock[: frame.height], clock[frame.height :]
    steps = times.unique().sort().search_sorted(known).cast(pl.Int64) - pl.Series(codes(times))
    return max(1, int(steps.filter(known.is_not_null()).quantile(0.95, "higher") or 1))
