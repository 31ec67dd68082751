"""Which columns of someone's table are models, which explain them, and which are neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from outsample.core.errors import InputError, listing
from outsample.core.forecasts import PREFIX
from outsample.core.notes import Notice
from outsample.readers.layouts import key
from outsample.readers.tables import Table

INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)")
_FORECAST = re.compile(r"pred(?!ictor)|forecast|fcst|yhat|prob|^score$")
_MODEL = re.compile(
    r"model|ensemble|blend|ridge|lasso|elasticnet|xgb|lgb|lightgbm|catboost|forest|arima|garch|prophet|lstm"
    r"|^(ols|rf|gbm|svm|svr|mlp|nn|knn|har|ets|linear|logistic|oof)\d*$"
)
_BASELINE = re.compile(r"baseline|^naive|naive$|^benchmark(pred\w*|forecast)?$")
# Errors are computed from the outcome, so as a model or as context they would bring it in.
_BOOKKEEPING = re.compile(
    r"^(k|cv)?(fold|split|window)(id|no|index)?$|^(index|id|rowid|seed|unnamed\d*|column\d+|duplicated\d+|)$"
    r"|error|residual|^(abs|sq|squared)?(err|resid)|(err|resid|horizon)$|^(abs|sq|squared)?loss$"
    r"|^(sample)?weights?$|^(role|metric|level|sourcefile|cutoff)$"
)
_ABOUT_A_FORECAST = re.compile(r"(lower|upper|std|date|time|version|modelid)$")
_OF_A_MODEL = re.compile(rf"^({PREFIX}|lower:|upper:)|-median$|-(lo|hi)-\d")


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
class Roles:
    """Column names by role. `others` may serve as context."""

    forecasts: list[str]
    baselines: list[str]
    others: list[str]
    notices: list[Notice] = field(default_factory=list)


def plain(names: Sequence[str]) -> list[str]:
    """The names that are not folds, ids, weights or errors."""
    return [name for name in names if name.startswith(PREFIX) or not _BOOKKEEPING.search(key(name))]


def guess_forecasts(table: Table, spare: Sequence[str], take_all: bool) -> list[str]:
    """The columns named like forecasts or models; and, unless one calls itself a forecast, all with decimals."""
    names = [name for name in plain(spare) if not INTERVAL.fullmatch(name)]
    names = [name for name in names if name.removesuffix("-median") not in set(spare) - {name}]
    if take_all:
        return names
    likely = _named_like_forecasts(table, names)
    if any(_FORECAST.search(key(name)) for name in likely):
        return likely
    return [name for name in names if name in likely or table.frame[name].dtype.is_float()]


def _named_like_forecasts(table: Table, names: Sequence[str]) -> list[str]:
    def fits(name: str) -> bool:
        column = table.frame[name].drop_nulls()
        # Text counts if it starts with numbers, so that a mistyped cell is refused and hides no model.
        numeric = not column.dtype.is_temporal() and (column.is_empty() or column[:9].cast(float, strict=False).count())
        return bool(numeric and not _ABOUT_A_FORECAST.search(key(name)))

    own = [name for name in names if name.startswith(PREFIX)]
    return own or [name for name in names if (_FORECAST.search(key(name)) or _MODEL.search(key(name))) and fits(name)]


def wide_roles(table: Table, columns: Columns, spare: Sequence[str], all_models: bool) -> Roles:
    """The roles of the `spare` columns of a table with a column per model. With `all_models`, none is context."""
    baselines, forecasts = (
        list(dict.fromkeys(PREFIX + n if PREFIX + n in table.frame.columns else table.column(n) for n in names))
        for names in (columns.baselines, columns.forecasts)
    )
    for name in forecasts + baselines:
        if name not in spare or (name in forecasts and name in baselines):
            raise two_roles(name)
    context = {table.column(name) for name in columns.context}
    free = [name for name in spare if name not in {*baselines, *forecasts, *context}]
    if forecasts:
        notices = unscored(
            guess_forecasts(table, free, True) if all_models else _named_like_forecasts(table, plain(free))
        )
    else:
        forecasts, rivals = _guessed(table, free, columns.added, all_models)
        baselines += rivals
        notices = [_guess_notice(forecasts, rivals, free)]
    others = [name for name in free if name not in (*forecasts, *baselines) and not _OF_A_MODEL.search(name)]
    return Roles(forecasts, baselines, [] if all_models else others, notices)


def _guessed(table: Table, free: list[str], added: Sequence[str], all_models: bool) -> tuple[list[str], list[str]]:
    """The forecasts, and the columns that call themselves baselines."""
    numeric = [name for name in plain(free) if table.frame[name].dtype.is_numeric()]
    rivals = [] if all_models else [name for name in numeric if _BASELINE.search(key(name))]
    joined = [name for name in numeric if name in added]
    found = guess_forecasts(table, joined or free, all_models or bool(joined))
    if joined:
        found += _named_like_forecasts(table, [name for name in numeric if name not in joined])
    if not found:
        raise InputError(f"{table.source.name}: no column looks like a forecast. Name it with --forecast.")
    forecasts = [name for name in found if name not in rivals]
    return (forecasts, rivals) if forecasts else (found, [])


def _guess_notice(forecasts: list[str], rivals: list[str], free: list[str]) -> Notice:
    rest = [name for name in free if name not in forecasts + rivals and not _OF_A_MODEL.search(name)]
    text = f"Scored as forecasts: {listing(forecasts)}."
    text += f" Added to the baselines: {listing(rivals)}." if rivals else ""
    text += f" Not scored: {listing(rest)}. Name every model with --forecast, so that each try counts." if rest else ""
    return Notice("forecast-columns", text)


def unscored(models: Sequence[str]) -> list[Notice]:
    """Picking the winner by hand and scoring it alone would let luck pass as skill."""
    text = (
        f"In the file but not counted as tries: {listing(models)}. If you chose among them, add them with "
        f"--forecast, or give --prior-trials {len(models)}."
    )
    return [Notice("uncounted-models", text)] if models else []


def two_roles(name: str) -> InputError:
    return InputError(
        f"Column {name!r} is given two roles. A column is a key, the actual, a forecast, a baseline or context."
    )
