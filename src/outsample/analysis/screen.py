"""Ready-made columns cannot be rerun, so they are screened: does one all but contain the target?"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample.core.arrays import codes, floats, stable_order
from outsample.core.errors import listing
from outsample.core.notes import Finding
from outsample.core.words import count

_FEWEST_ROWS, _MOST_ROWS = 20, 50_000
_SUSPECT = 0.9
# A persistent target, such as volatility, is close to honest features too. A suspect must also leave less than
# this share of what the last known outcome leaves unexplained.
_SHARE_LEFT = 0.25
# Ranks of two values, such as up and down, can correlate no better than this with those of many.
_BEST_WITH_TIES = 0.866
_LONGEST_MOVE, _MOVES_SAMPLED, _FEWEST_TURNS = 260, 2000, 10


def _closeness(column: pl.Series, target: pl.Series) -> float:
    """The size of the rank correlation, as a share of the most that ties allow."""
    pairs = pl.DataFrame({"x": column, "y": target}).cast(pl.Float64).fill_nan(None).drop_nulls()
    pairs = pairs.gather_every(1 + pairs.height // _MOST_ROWS)
    x, y = (side.rank().to_numpy() for side in pairs)
    if len(x) < _FEWEST_ROWS or not (x.std() and y.std()):
        return 0.0
    most = max(min(x.std(), y.std()) / max(x.std(), y.std()), _BEST_WITH_TIES)
    return min(abs(float(np.corrcoef(x, y)[0, 1])) / most, 1.0)


def forward_moves(columns: pl.DataFrame, price: pl.Series, entity: pl.Series) -> dict[str, int]:
    """The columns that tell which way the price goes over its entity's next rows, and over how many.

    That covers any forward return, direction or later price. The rows are in time order.
    """
    rows = stable_order(series := codes(entity))[:_MOVES_SAMPLED]
    prices, series, most = floats(price[rows]), series[rows], min(_LONGEST_MOVE, len(rows) // 4)
    spans = np.r_[-most:0, 1 : most + 1]
    other = np.arange(len(rows)) + spans[:, None]
    inside = (other >= 0) & (other < len(rows)) & (series.take(other, mode="clip") == series)
    later = prices.take(other, mode="clip")
    moves = ((later > prices).astype(np.float32) - (later < prices)) * inside
    moved, found = np.abs(moves), {}
    for column in columns:
        values = floats(column[rows])
        for level in (0, prices):
            side = (values > level).astype(np.float32) - (values <= level)
            if np.count_nonzero(side[1:] * side[:-1] < 0) >= _FEWEST_TURNS:
                agreement = moves @ side / np.maximum(moved @ np.abs(side), 2 * _FEWEST_ROWS)
                # In prices that repeat in a cycle, an honest column matches the past as well.
                if agreement[most:].max() > 0.96 and np.abs(agreement[:most]).max() < 0.8:
                    found[column.name] = int(agreement[most:].argmax()) + 1
    return found


def screen_against_price(frame: pl.DataFrame, price: pl.Series, target: str, horizon: int) -> list[Finding]:
    """A warning for each feature that holds a later move of the price, and for a target that spans more rows than
    its `horizon`. The frame has `entity`, the target and the features, in time order."""
    texts = []
    for name, span in forward_moves(frame.drop("entity"), price, frame["entity"]).items():
        what = f"Suspect a leak: {name!r} follows the move of {price.name!r} over the next {count(span, 'row')}"
        if name != target:
            texts.append(f"{what}, which was not known at its row's time. Remove it from the features.")
        elif span > horizon:
            texts.append(f"{what}, so with horizon = {horizon} the models learnt it too early. Set horizon = {span}.")
    return [Finding("leak-suspected", text, 0) for text in texts[:3]]


def screen(frame: pl.DataFrame, columns: Sequence[str], target: str, last_known: pl.Series | None) -> list[Finding]:
    """A warning if a column, or its change from the entity's previous row, ranks the rows as the target does.

    The frame is in time order. With unordered ids there is no `last_known` outcome, and the target is taken to be
    a persistent one.
    """
    honest = _SUSPECT if last_known is None else _closeness(last_known, frame[target])
    suspects = {}
    for name in columns:
        forms = {repr(name): frame[name]}
        if last_known is not None:
            change = pl.col(name).cast(pl.Float64).diff().over("entity")
            forms[f"the change in {name!r}"] = frame.select(change).to_series()
        for words, values in forms.items():
            found = _closeness(values, frame[target])
            if found > _SUSPECT and 1 - found**2 < _SHARE_LEFT * (1 - honest**2):
                suspects[words] = found
                break
    if not suspects:
        return []
    worst, *others = sorted(suspects, key=suspects.__getitem__, reverse=True)
    text = (
        f"Suspect a leak: {worst} all but contains the target {target!r} (it ranks the rows {suspects[worst]:.1%} "
        f"alike){', as may ' + listing(others, 5) if others else ''}. If it was not known at its row's time, this "
        "result is false. Remove it, or check the code that made it with outsample audit."
    )
    return [Finding("leak-suspected", text, 0)]
