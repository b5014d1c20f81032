"""Published clinical scores, by the names that a definition's `scores` uses."""

from pipelines.clinical_scores import (
    cad_consortium_basic,
    cad_consortium_clinical,
    diamond_forrester,
    esc_2019,
    framingham_2008,
)
from pipelines.clinical_scores.base import ClinicalScore
from schemas.definition import Definition
from schemas.errors import UserError

SCORES = {
    "framingham-2008": framingham_2008.SCORE,
    "diamond-forrester": diamond_forrester.SCORE,
    "cad-consortium-basic": cad_consortium_basic.SCORE,
    "cad-consortium-clinical": cad_consortium_clinical.SCORE,
    "esc-2019": esc_2019.SCORE,
}


def published_scores(definition: Definition) -> dict[str, ClinicalScore]:
    if unknown := [name for name in definition.scores if name not in SCORES]:
        raise UserError(
            f"The definition of {definition.name} lists the unknown score {unknown[0]!r}: "
            f"choose from {', '.join(SCORES)}."
        )
    return {name: SCORES[name] for name in definition.scores}
