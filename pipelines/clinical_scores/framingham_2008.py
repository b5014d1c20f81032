"""D'Agostino et al., Circulation 2008;117:743: general cardiovascular risk, from BMI."""

import numpy as np

from pipelines.clinical_scores.base import ClinicalScore, Patients
from schemas.arrays import Floats

# Women, then men.
_COEFFICIENTS = {
    "age": (2.72107, 3.11296),
    "bmi": (0.51125, 0.79277),
    "untreated": (2.81291, 1.85508),
    "treated": (2.88267, 1.92672),
    "smoker": (0.61868, 0.70953),
    "diabetes": (0.77763, 0.53160),
    "mean": (26.0145, 23.9388),
    "survival": (0.94833, 0.88431),
}


def risk(patients: Patients) -> Floats:
    male, treated = patients.male, patients["bp_medication"]
    beta = {term: women + male * (men - women) for term, (women, men) in _COEFFICIENTS.items()}
    pressure = treated * beta["treated"] + (1 - treated) * beta["untreated"]
    total = (
        beta["age"] * np.log(patients.age)
        + beta["bmi"] * np.log(patients["bmi"])
        + pressure * np.log(patients["systolic_bp"])
        + beta["smoker"] * patients["current_smoker"]
        + beta["diabetes"] * patients["diabetes"]
    )
    return np.asarray(1 - beta["survival"] ** np.exp(total - beta["mean"]))


SCORE = ClinicalScore(
    "Framingham 2008 (BMI form)",
    risk,
    "It predicts any cardiovascular disease within 10 years, which is not this model's outcome, "
    "so its ranking can be compared more fairly than its probabilities.",
    needs_symptoms=False,
)
