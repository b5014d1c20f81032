"""Runs in a peer's environment: PEER FILE HORIZON. Adds each row's out-of-fold risk to the table.

The table has the inputs, `years`, `status` and `fold`. The CPU seconds of one fit are printed.
"""

import sys
import time

import numpy as np
import pandas as pd


def survival_cox(X, years, status):
    """A ridge Cox model for each cause. Their hazards are combined into a cumulative incidence."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    def prepared(table):
        return ((table.fillna(X.median()) - X.mean()) / X.std()).to_numpy()

    models = [
        CoxPHSurvivalAnalysis(alpha=1.0).fit(prepared(X), Surv.from_arrays(status == cause, years))
        for cause in range(1, status.max() + 1)
    ]

    def risk(test, horizon):
        baselines = [model.cum_baseline_hazard_ for model in models]
        steps = [np.diff(each.y[each.x <= horizon], prepend=0) for each in baselines]
        ratios = [np.exp(model.predict(prepared(test))) for model in models]
        hazards = list(map(np.outer, ratios, steps))
        either = sum(hazards)
        return (np.exp(either / 2 - either.cumsum(axis=1)) * hazards[0]).sum(axis=1)

    return risk


def survival_boost(X, years, status):
    from hazardous import SurvivalBoost

    model = SurvivalBoost(show_progressbar=False, random_state=0)
    model.fit(X, pd.DataFrame({"event": status, "duration": years}))
    return lambda test, horizon: model.predict_cumulative_incidence(test, [horizon])[:, 1, 0]


peer, path, horizon = sys.argv[1], sys.argv[2], float(sys.argv[3])
fit = {"survival_cox": survival_cox, "survival_boost": survival_boost}[peer]
table = pd.read_csv(path)
inputs, seconds = table.drop(columns=["years", "status", "fold"]), []
for fold in np.unique(table.fold):
    train = table.fold != fold
    started = time.process_time()
    risk = fit(inputs[train], table.years[train].to_numpy(), table.status[train].to_numpy())
    seconds.append(time.process_time() - started)
    table.loc[~train, "risk"] = risk(inputs[~train], horizon)
table.to_csv(path, index=False)
# The median leaves out the first fit's imports.
print(np.median(seconds))
