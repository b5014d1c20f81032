"""Diamond and Forrester, New England Journal of Medicine 1979;300:1350."""

import numpy as np

from pipelines.clinical_scores.base import NON_ANGINAL, ClinicalScore, Patients, look_up
from schemas.arrays import Floats

# Typical, atypical and non-anginal pain.
_PERCENTAGES = (
    (69.7, 25.8, 21.8, 4.2, 5.2, 0.8),
    (87.3, 55.2, 46.1, 13.3, 14.1, 2.8),
    (92.0, 79.4, 58.9, 32.4, 21.5, 8.4),
    (94.3, 90.6, 67.1, 54.4, 28.1, 18.6),
)


def risk(patients: Patients) -> Floats:
    return look_up(_PERCENTAGES, patients, np.minimum(patients.chest_pain, NON_ANGINAL))


SCORE = ClinicalScore(
    "Diamond-Forrester 1979",
    risk,
    "Its table covers ages 30 to 69; other ages take the nearest row.",
)
