"""Genders et al., BMJ 2012;344:e3485: the model of age, sex and symptoms."""

import numpy as np
from scipy.special import expit

from pipelines.clinical_scores.base import ClinicalScore, Patients, pain_terms
from schemas.arrays import Floats

CATHETER_SETTING = 1.065


def risk(patients: Patients) -> Floats:
    total = (
        -6.917
        + CATHETER_SETTING
        + 0.063 * patients.age
        + 1.358 * patients.male
        + pain_terms(patients, typical=1.975, atypical=0.658)
    )
    return np.asarray(expit(total))


SCORE = ClinicalScore(
    "CAD Consortium basic",
    risk,
    "It is set for patients referred for catheter angiography.",
)
