"""The momentum study as a careful user would script it: RollingOLS, both ways, then arch's SPA. No report."""

import json
import sys
from itertools import product

import numpy as np
import pandas as pd
from arch.bootstrap import SPA
from statsmodels.regression.rolling import RollingOLS

SPANS, TRAINS, STEPS = (3, 6, 9, 12), (3, 5, 8, 13, 21), (1, 2, 3, 4)

table = pd.read_csv(sys.argv[1])
closes = pd.Series(table["Adj Close"].to_numpy(), table["Date"].to_numpy(dtype="datetime64[s]"))
logs = np.log(closes.resample("W-FRI").last().dropna()).reset_index(drop=True)
gains, skills, unpurged = {}, {}, {}
for lookback, horizon, train in product(SPANS, SPANS, TRAINS):
    x, y = logs.diff(lookback), logs.diff(horizon).shift(-horizon)
    design = pd.DataFrame({"const": 1.0, "x": x})
    fits = RollingOLS(y, design, window=train).fit(params_only=True).params
    for step in STEPS:
        row = np.arange(len(logs))
        origin = np.maximum(row - (row - (lookback + horizon + train - 1)) % step, 0)
        honest, leaked = (
            ((y - (fits.shift(lag).to_numpy()[origin] * design).sum(axis=1, skipna=False)) ** 2)[48:-12]
            for lag in (horizon, 1)
        )
        key, zero = (lookback, horizon, train, step), y[48:-12] ** 2
        gains[key] = honest - zero
        skills[key] = 1 - np.sqrt(honest.mean() / zero.mean())
        unpurged[key] = np.sqrt(leaked.mean()) / y.mean()
losses = pd.DataFrame(gains).dropna()
test = SPA(np.zeros(len(losses)), losses.to_numpy(), block_size=48, reps=1000, seed=0)
test.compute()
print(json.dumps({"best_skill": max(skills.values()), "p_value": test.pvalues["consistent"]}))
