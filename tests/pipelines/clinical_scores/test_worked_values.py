"""Cases worked by the scores' own tables or by independent implementations (CVrisk, pretestcad)."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from pipelines.clinical_scores import SCORES, published_scores
from pipelines.clinical_scores.base import Patients
from pipelines.tables import load_cohort
from schemas.catalogue import load_definition
from schemas.errors import UserError
from schemas.fields import normalise
from scoring.storage.settings import Settings

PAIN = {
    "typical": {"typical_chest_pain": 1},
    "atypical": {"atypical_chest_pain": 1},
    "non-anginal": {"nonanginal_chest_pain": 1},
    "dyspnoea": {"dyspnoea": 1},
    "none": {},
}


@pytest.fixture(scope="module")
def definitions(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    names = ("framingham", "z-alizadeh-sani", "cleveland")
    return {name: load_definition(name, settings.datasets_dir) for name in names}


def risk_of(score, definition, **values):
    """Whatever is not given is 0."""
    row = dict.fromkeys(definition.fields, 0.0) | {
        name: definition.fields[name].positions[normalise(x)] if isinstance(x, str) else x
        for name, x in values.items()
    }
    return SCORES[score].risk(Patients(definition, pd.DataFrame([row], dtype=float))).item()


@pytest.mark.parametrize(
    ("sex", "age", "bmi", "pressure", "factors", "percent"),
    [
        ("male", 55, 30, 140, [], 16.7483),
        ("female", 45, 27, 125, ["bp_medication"], 4.9075),
        ("female", 60, 35, 160, ["bp_medication", "current_smoker", "diabetes"], 64.4649),
    ],
)
def test_framingham_2008(definitions, sex, age, bmi, pressure, factors, percent):
    values = {"sex": sex, "age": age, "bmi": bmi, "systolic_bp": pressure}
    risk = risk_of(
        "framingham-2008", definitions["framingham"], **values, **dict.fromkeys(factors, 1)
    )
    assert 100 * risk == pytest.approx(percent, abs=1e-4)


@pytest.mark.parametrize(
    ("score", "sex", "age", "pain", "percent"),
    [
        ("diamond-forrester", "female", 35, "typical", 25.8),
        ("diamond-forrester", "male", 65, "non-anginal", 28.1),
        ("diamond-forrester", "male", 85, "none", 28.1),
        ("diamond-forrester", "female", 22, "typical", 25.8),
        ("esc-2019", "male", 45, "typical", 22),
        ("esc-2019", "male", 75, "dyspnoea", 32),
        ("esc-2019", "male", 75, "none", 24),
    ],
)
def test_tables(definitions, score, sex, age, pain, percent):
    risk = risk_of(score, definitions["z-alizadeh-sani"], sex=sex, age=age, **PAIN[pain])
    assert 100 * risk == pytest.approx(percent)


@pytest.mark.parametrize(
    ("model", "sex", "age", "pain", "factors", "in_ct_setting"),
    [
        ("basic", "male", 70, "typical", [], 0.69550849),
        ("basic", "female", 49, "atypical", [], 0.04023312),
        ("clinical", "female", 45, "typical", ["diabetes"], 0.089073528),
        ("clinical", "male", 60, "typical", ["hypertension"], 0.462321565),
        ("clinical", "female", 65, "atypical", ["dyslipidaemia"], 0.079146529),
        ("clinical", "male", 70, "non-anginal", ["current_smoker"], 0.196865728),
        ("clinical", "male", 70, "non-anginal", ["former_smoker"], 0.196865728),
        ("clinical", "male", 60, "typical", ["diabetes"], expit(0.986 - 1.049)),
    ],
)
def test_cad_consortium(definitions, model, sex, age, pain, factors, in_ct_setting):
    values = {"sex": sex, "age": age} | PAIN[pain] | dict.fromkeys(factors, 1)
    risk = risk_of(f"cad-consortium-{model}", definitions["z-alizadeh-sani"], **values)
    catheter_setting = {"basic": 1.065, "clinical": 1.049}[model]
    assert expit(logit(risk) - catheter_setting) == pytest.approx(in_ct_setting, abs=1e-7)


def test_chest_pain_is_read_from_a_category_too(definitions):
    patient = {"sex": "female", "age": 35, "chest_pain": "atypical angina"}
    assert risk_of("diamond-forrester", definitions["cleveland"], **patient) == pytest.approx(0.042)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("unknown", ["age", "sex"])
def test_an_unknown_input_gives_no_score(definitions, score, unknown):
    dataset = "framingham" if score == "framingham-2008" else "z-alizadeh-sani"
    patient = {"age": 60, "bmi": 25, "systolic_bp": 130, unknown: np.nan}
    assert np.isnan(risk_of(score, definitions[dataset], **patient))


def test_an_unknown_score_is_named(definitions):
    with pytest.raises(UserError, match=r"'timi'.*esc-2019"):
        published_scores(definitions["cleveland"].model_copy(update={"scores": ("timi",)}))


@pytest.mark.parametrize(
    ("dataset", "score", "rows", "auroc", "mean_risk"),
    [
        ("framingham", "framingham-2008", 4168, 0.719, 0.124),
        ("z-alizadeh-sani", "diamond-forrester", 303, 0.838, 0.655),
        ("z-alizadeh-sani", "cad-consortium-basic", 303, 0.848, 0.489),
        ("z-alizadeh-sani", "cad-consortium-clinical", 303, 0.879, 0.479),
        ("z-alizadeh-sani", "esc-2019", 303, 0.831, 0.219),
        ("cleveland", "diamond-forrester", 303, 0.557, 0.275),
        ("cleveland", "cad-consortium-basic", 303, 0.628, None),
        ("cleveland", "esc-2019", 303, 0.626, 0.112),
    ],
)
def test_known_figures_on_the_public_tables(
    definitions, shared_data, tmp_path, dataset, score, rows, auroc, mean_risk
):
    cohort = load_cohort(definitions[dataset], Settings(home=tmp_path, data_dir=shared_data))
    # The known figure for ESC 2019 was worked out without its dyspnoea column.
    risk = SCORES[score].risk(Patients(cohort.definition, cohort.X.assign(dyspnoea=0.0)))
    scored = ~np.isnan(risk)
    assert scored.sum() == rows
    assert roc_auc_score(cohort.y[scored], risk[scored]) == pytest.approx(auroc, abs=1e-3)
    if mean_risk:
        assert risk[scored].mean() == pytest.approx(mean_risk, abs=1e-3)
