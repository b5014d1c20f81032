"""Genders et al., BMJ 2012;344:e3485: the model that adds risk factors."""

import numpy as np
from scipy.special import expit

from pipelines.clinical_scores.base import ClinicalScore, Patients, pain_terms
from schemas.arrays import Floats

CATHETER_SETTING = 1.049


def risk(patients: Patients) -> Floats:
    total = (
        -7.539
        + CATHETER_SETTING
        + 0.062 * patients.age
        + 1.332 * patients.male
        + pain_terms(patients, typical=1.998, atypical=0.633)
        + patients["diabetes"] * (0.828 + pain_terms(patients, typical=-0.402, atypical=0))
        + 0.338 * patients["hypertension"]
        + 0.422 * patients["dyslipidaemia"]
        + 0.461 * np.maximum(patients["current_smoker"], patients["former_smoker"])
    )
    return np.asarray(expit(total))


SCORE = ClinicalScore(
    "CAD Consortium clinical",
    risk,
    "It is set for patients referred for catheter angiography.",
)
