"""Knuuti et al., European Heart Journal 2020;41:407, table 5: pre-test probability."""

import numpy as np

from pipelines.clinical_scores.base import NO_PAIN, NON_ANGINAL, ClinicalScore, Patients, look_up
from schemas.arrays import Floats

# Typical, atypical and non-anginal pain, then dyspnoea without pain.
_PERCENTAGES = (
    (3, 5, 4, 3, 1, 1, 0, 3),
    (22, 10, 10, 6, 3, 2, 12, 3),
    (32, 13, 17, 6, 11, 3, 20, 9),
    (44, 16, 26, 11, 22, 6, 27, 14),
    (52, 27, 34, 19, 24, 10, 32, 12),
)


def risk(patients: Patients) -> Floats:
    pain = patients.chest_pain
    symptom = np.where((pain == NO_PAIN) & (patients["dyspnoea"] != 1), NON_ANGINAL, pain)
    return look_up(_PERCENTAGES, patients, symptom)


SCORE = ClinicalScore(
    "ESC 2019",
    risk,
    "It was made for outpatients, among whom disease is far rarer than at angiography. "
    "Its dyspnoea column is used for breathless patients without pain, where that is recorded.",
)
