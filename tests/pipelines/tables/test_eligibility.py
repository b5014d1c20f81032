"""No patient is scored while their exclusions sit unread in the same table."""

import numpy as np
import pandas as pd
import pytest

from corisk.pyfunc import RiskModel
from pipelines.graphs.equations import load_equation
from pipelines.synthetic import generate
from pipelines.tables import TableSource
from pipelines.tables.batch_scoring.answers import model_answerer
from pipelines.tables.batch_scoring.frames import score_to_frame
from schemas.errors import QuestionsError, UserError
from schemas.options import ModelReading
from scoring.inference.scorer import Scorer

SCORER = Scorer(load_equation("score2"))
EXCLUSIONS = list(SCORER.card.definition.population.exclusions)
PATIENTS = generate(60).at_entry.assign(region="low")


def answers(table, **options):
    source = TableSource.of(table, ModelReading(**options))
    return score_to_frame(model_answerer(SCORER, explain=False), source)[0]


@pytest.mark.parametrize("codes", [(0, 1), ("No", "yes"), ("", "x"), ("Unchecked", "Checked")])
def test_an_unread_yes_or_no_column_is_asked_about(codes):
    with pytest.raises(QuestionsError) as asked:
        answers(PATIENTS.assign(T2DM=np.resize(codes, 60)))
    [question] = asked.value.questions
    assert (question.kind, question.columns) == ("eligibility", ("T2DM",))
    assert all(name in question for name in EXCLUSIONS)
    assert [option.name for option in question.options] == ["map", "all_eligible"]


def test_the_question_names_every_column_that_it_asks_about():
    flags = {f"drug{number}": 0 for number in range(12)}
    with pytest.raises(QuestionsError, match="'prior_mi'"):
        answers(PATIENTS.assign(**flags, prior_mi=1))


def test_a_column_that_is_blank_through_the_first_batch_is_asked_about(monkeypatch):
    monkeypatch.setattr("pipelines.tables.formats.typed.BATCH_CELLS", 1)
    monkeypatch.setattr("pipelines.tables.cells.BATCH_CELLS", 1)
    table = pd.concat([PATIENTS.assign(T2DM="")] * 70 + [PATIENTS.assign(T2DM="yes")])
    with pytest.raises(QuestionsError):
        answers(table)


def test_mlflow_asks_too_and_its_remedies_work():
    table, predict = PATIENTS.assign(T2DM=0, statin=1), RiskModel(SCORER).predict
    with pytest.raises(UserError, match=r"'T2DM', 'statin'.*Rename.*diabetes"):
        predict(table)
    mended = table.rename(columns={"T2DM": "diabetes"}).drop(columns="statin")
    assert list(predict(mended)) == list(answers(PATIENTS)["probability"])


def test_either_answer_scores_the_table_and_says_what_went_unchecked():
    table = PATIENTS.assign(T2DM=np.resize([0, 1, None], 60))
    assert set(answers(table, all_eligible=True)["unchecked"]) == {" | ".join(EXCLUSIONS)}
    mapped = answers(table, map={"diabetes": "T2DM"})
    assert list(mapped["error"].notna()) == list(table["T2DM"] == 1)
    assert ["diabetes" in mapped["unchecked"][row] for row in (0, 2)] == [False, True]


def test_nothing_is_asked_once_every_exclusion_is_known():
    known = answers(PATIENTS.assign(statin=1), set=dict.fromkeys(EXCLUSIONS, False))
    assert known["probability"].notna().all()
    assert known["unchecked"].isna().all()


def test_a_reply_lists_the_exclusions_that_were_not_sent():
    patient = {name: SCORER.card.example[name] for name in SCORER.features}
    none = dict.fromkeys(EXCLUSIONS, False)
    records = [patient, patient | none | {"diabetes": None}, patient | none]
    replies = SCORER.answer(list(map(SCORER.schema.check, records)))
    assert [reply.unchecked or None for reply in replies] == [EXCLUSIONS, ["diabetes"], None]
