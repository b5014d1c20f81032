"""Runs in a peer's environment: fits the model named by the argument on table.npz."""

import sys

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    # The settings of corisk's random-forest.
    "forest": RandomForestClassifier(100, max_depth=8, min_samples_leaf=5, random_state=0),
}

table = np.load("table.npz")
joblib.dump(MODELS[sys.argv[1]].fit(table["X"], table["y"]), "model.joblib")
