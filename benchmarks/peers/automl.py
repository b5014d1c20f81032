"""Runs in a peer's environment: PEER FOLDER CORES. Fits train.csv and writes risks for test.csv."""

import sys
import time
from pathlib import Path

import pandas as pd

FLAML_SECONDS = 20


def autogluon(folder, cores):
    from autogluon.tabular import TabularPredictor

    def fit(train):
        predictor = TabularPredictor("y", eval_metric="log_loss", path=folder / "ag", verbosity=0)
        predictor.fit(train, excluded_model_types=["NN_TORCH", "FASTAI"], num_cpus=cores)
        return lambda test: predictor.predict_proba(test)[1].to_numpy()

    return fit


def flaml(folder, cores):
    from flaml import AutoML

    def fit(train):
        search = AutoML(task="classification", metric="log_loss", n_jobs=cores, seed=0, verbose=0)
        search.fit(dataframe=train, label="y", time_budget=FLAML_SECONDS)
        return lambda test: search.predict_proba(test)[:, 1]

    return fit


def interpret(folder, cores):
    from interpret.glassbox import ExplainableBoostingClassifier

    def fit(train):
        machine = ExplainableBoostingClassifier(n_jobs=cores, random_state=0)
        machine.fit(train.drop(columns="y"), train["y"])
        return lambda test: machine.predict_proba(test)[:, 1]

    return fit


peer, folder, cores = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
fit = {"autogluon": autogluon, "flaml": flaml, "interpret": interpret}[peer](folder, cores)
started = time.perf_counter()
risks = fit(pd.read_csv(folder / "train.csv"))(pd.read_csv(folder / "test.csv"))
pd.DataFrame({"probability": risks}).to_csv(folder / "risks.csv")
(folder / "seconds").write_text(str(time.perf_counter() - started))
