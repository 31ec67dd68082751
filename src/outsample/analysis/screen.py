"""Ready-made columns cannot be rerun, so they are screened: does one all but contain the target?"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample.core.errors import listing
from outsample.core.notes import Finding

_FEWEST_ROWS, _MOST_ROWS = 20, 50_000
_SUSPECT = 0.9
# A persistent target, such as volatility, is close to honest features too. A suspect must also leave less than
# this share of what the last known outcome leaves unexplained.
_SHARE_LEFT = 0.25
# Ranks of two values, such as up and down, can correlate no better than this with those of many.
_BEST_WITH_TIES = 0.866


def _closeness(column: pl.Series, target: pl.Series) -> float:
    """The size of the rank correlation, as a share of the most that ties allow."""
    pairs = pl.DataFrame({"x": column, "y": target}).cast(pl.Float64).fill_nan(None).drop_nulls()
    pairs = pairs.gather_every(1 + pairs.height // _MOST_ROWS)
    x, y = (side.rank().to_numpy() for side in pairs)
    if len(x) < _FEWEST_ROWS or not (x.std() and y.std()):
        return 0.0
    most = max(min(x.std(), y.std()) / max(x.std(), y.std()), _BEST_WITH_TIES)
    return min(abs(float(np.corrcoef(x, y)[0, 1])) / most, 1.0)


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
