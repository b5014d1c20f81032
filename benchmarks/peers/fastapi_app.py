"""The service one writes by hand: FastAPI, scikit-learn and shap, with no keys or audit."""

import joblib
import numpy as np
import shap
from fastapi import FastAPI
from pydantic import create_model
from sklearn.pipeline import Pipeline

table, model = np.load("table.npz"), joblib.load("model.joblib")
names = table["names"].tolist()
Patient = create_model("Patient", **dict.fromkeys(names, float))
app = FastAPI()

if isinstance(model, Pipeline):
    explainer = shap.LinearExplainer(model[-1], model[0].transform(table["X"]))

    def contributions(row):
        return explainer.shap_values(model[0].transform(row))[0]
else:
    explainer = shap.TreeExplainer(model)

    def contributions(row):
        return explainer.shap_values(row, check_additivity=False)[0, :, 1]


# Async, because on one core a thread pool only adds cost.
@app.post("/predict")
async def predict(patient: Patient, explain: bool) -> dict:
    row = np.array([[getattr(patient, name) for name in names]])
    reply = {"probability": float(model.predict_proba(row)[0, 1])}
    if explain:
        reply["contributions"] = dict(zip(names, contributions(row).tolist(), strict=True))
    return reply
