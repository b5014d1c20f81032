"""The FHIR resources that corisk writes."""

from datetime import date
from importlib.metadata import version

from dateutil.relativedelta import relativedelta

from schemas.assessment import Assessment
from schemas.definition import Definition
from schemas.replies import Prediction
from scoring.charts.chart import today
from scoring.charts.documents import Json
from scoring.charts.filling import Filled
from scoring.charts.resources import UCUM
from service.ehr.advice import sections_of, state_advice, state_figure
from service.ehr.wording import as_markdown, list_caveats, list_values, state_risk
from service.models import LoadedModel, LoadedPathway
from service.runtime.problems import ProblemError
from service.wording import band_in_words, list_reasons, reference_in_words

MEDIA_TYPE = "application/fhir+json"
_ISSUE_BY_STATUS = {
    401: "login",
    404: "not-found",
    408: "timeout",
    413: "too-long",
    415: "not-supported",
    429: "throttled",
    503: "transient",
}
_ISSUE_BY_RULE = {
    "required": "required",
    "structure": "structure",
    "code": "code-invalid",
    "population": "business-rule",
    "several_patients": "multiple-matches",
    "idempotency": "conflict",
}


def risk_assessment(model: LoadedModel, filled: Filled, prediction: Prediction, day: date) -> Json:
    """A prediction as a RiskAssessment, whose notes give every value and caveat."""
    definition = model.card.definition
    notes = [
        *list_values(filled, definition),
        reference_in_words(prediction, definition),
        *list_caveats(model, filled, prediction),
    ]
    predicted = _predicted(prediction, definition, state_risk(prediction, model.card), day)
    if prediction.band:
        predicted["qualitativeRisk"] = {"text": band_in_words(prediction.band)}
    method = f"corisk model {model.name}, version {model.version}"
    return _resource(prediction.id, method, filled, day, notes, prediction=[predicted])


def pathway_assessment(
    pathway: LoadedPathway, filled: Filled, assessment: Assessment, day: date
) -> Json:
    """A guideline's advice as a RiskAssessment. Extensions hold what FHIR has no element for."""
    predicted: Json = {}
    if risk := assessment.risk:
        definition = pathway.equations[risk.model].card.definition
        predicted = _predicted(risk, definition, state_figure(risk), day)
    if assessment.category:
        predicted["qualitativeRisk"] = {"text": f"{assessment.category} ({assessment.guideline})"}
    extensions: list[tuple[str, str, object]] = [
        ("advice", "valueCode", assessment.advice.code),
        ("category", "valueString", assessment.category),
        *(("needs", "valueCode", name) for name in assessment.needs),
        *(("unchecked", "valueCode", name) for name in assessment.unchecked),
    ]
    if goal := assessment.ldl_goal:
        quantity = {"value": goal, "comparator": "<", "system": UCUM, "code": "mg/dL"}
        extensions.append(("ldl-goal", "valueQuantity", quantity | {"unit": "mg/dL"}))
    sections = sections_of(pathway, filled, assessment)
    return _resource(
        assessment.id,
        f"{assessment.guideline}, by corisk pathway {pathway.name}, version {pathway.version}",
        filled,
        day,
        [f"{title}. {line}" for title, lines in sections.items() for line in lines if line],
        status="preliminary" if assessment.needs else "final",
        prediction=[predicted] if predicted else [],
        mitigation=state_advice(assessment),
        extension=[{"url": f"urn:corisk:{name}", kind: x} for name, kind, x in extensions if x],
    )


def _predicted(prediction: Prediction, definition: Definition, risk: str, day: date) -> Json:
    reasons = "; ".join(
        f"{reason.label} {reason.words.lower()}"
        for reason in list_reasons(prediction, definition)
        if reason.direction != "neither"
    )
    end = day + relativedelta(months=round(12 * (definition.outcome.horizon_years or 0)))
    return {
        "outcome": {"text": prediction.outcome},
        "probabilityDecimal": 100 * prediction.probability,
        # Without a period, the risk would be read as a lifetime's.
        "whenPeriod": {"start": day, "end": end},
        "rationale": f"{risk}. {reasons}".strip(),
    }


def _resource(
    audit_id: str, method: str, filled: Filled, day: date, notes: list[str], **elements: object
) -> Json:
    addresses = dict.fromkeys(a for found in filled.values.values() for a in found.addresses if a)
    subject = filled.subject
    resource = {
        "resourceType": "RiskAssessment",
        "id": audit_id,
        "status": "final",
        "method": {"text": method},
        "subject": {"reference": subject} if subject else {"display": "The bundle's patient"},
        "occurrenceDateTime": day.isoformat(),
        "basis": [{"reference": address} for address in addresses],
        **elements,
        "note": [{"text": as_markdown(note)} for note in notes if note],
    }
    return {key: value for key, value in resource.items() if value}


def operation_outcome(problem: ProblemError) -> Json:
    """An error as an OperationOutcome, with an issue for each broken rule."""
    issues = [
        (_ISSUE_BY_RULE.get(broken.rule, "value"), str(broken)) for broken in problem.problems
    ] or [(_ISSUE_BY_STATUS.get(problem.status, "invalid"), problem.detail)]
    return {
        "resourceType": "OperationOutcome",
        "issue": [
            {"severity": "error", "code": code, "details": {"text": text}} for code, text in issues
        ],
    }


def capability_statement(base_url: str) -> Json:
    """What the service does in FHIR's terms. It names no model, since it needs no key."""
    about = (
        "`POST /v1/models/{name}/fhir` takes one patient's Bundle, and returns a RiskAssessment "
        "or an OperationOutcome, as does `/v1/pathways/{name}/fhir`. No resource can be read or "
        "searched. CDS Hooks services are listed at `/cds-services`."
    )
    security = {"description": "Send an API key as `Authorization: Bearer KEY`."}
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": today().isoformat(),
        "kind": "instance",
        "software": {"name": "corisk", "version": version("corisk")},
        "implementation": {"description": "Coronary risk predictions", "url": base_url},
        "fhirVersion": "4.0.1",
        "format": ["json", MEDIA_TYPE],
        "rest": [{"mode": "server", "documentation": about, "security": security}],
    }
