"""Scores a table as the service would, gathers the same evidence as training, and records it."""

import re
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from pipelines.cohort import Cohort
from pipelines.evidence.conclusions import conclude
from pipelines.evidence.gather import gather_evidence
from pipelines.evidence.report import in_a_notebook, render_report
from pipelines.evidence.verdict import with_verdict
from pipelines.tables import TableSource
from pipelines.tables.overlap.records import remember_patients
from pipelines.training.tracking import Run, start_run, uninterrupted
from pipelines.validation.comparators import fetch_comparator
from pipelines.validation.options import ValidationOptions
from pipelines.validation.reading import read_table
from pipelines.validation.recalibration import SEED, recalibrated
from schemas.card import Card
from schemas.evidence import Evidence
from schemas.figures import Conclusion
from scoring.inference.scorer import Scorer
from scoring.storage.changes import RegistryEditor
from scoring.storage.files import REPORT_FILE, StoredModel
from scoring.storage.settings import Settings
from scoring.storage.validations import keep_validation


@dataclass(frozen=True, eq=False)
class Measured:
    """A version's figures on a table. A notebook shows its report."""

    model: str
    # None for a built-in equation that is not registered.
    version: int | None
    evidence: Evidence = field(repr=False)
    # One HTML file.
    report: str = field(repr=False)

    @property
    def metrics(self) -> dict[str, float]:
        """The headline figures. `evidence` has their intervals, and all else."""
        return {name: figure.value for name, figure in self.evidence.metrics.items()}

    @property
    def verdict(self) -> str:
        """`use`, `recalibrate`, `do-not-use` or `unclear`."""
        assert self.evidence.verdict
        return self.evidence.verdict.code

    def summary(self) -> dict[str, Any]:
        """Every figure, as `corisk validate --json` prints it."""
        return {"model": self.model, "version": self.version} | self.evidence.summary()

    def _repr_html_(self) -> str:
        return in_a_notebook(self.report)


@dataclass(frozen=True, eq=False)
class Recalibrated(Measured):
    """A version that recalibration registered, with its cross-validated figures."""

    # "champion" or "challenger".
    alias: str
    run_id: str

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"alias": self.alias}


@dataclass(frozen=True, eq=False)
class Validation(Measured):
    """The figures of a version as it stands.

    Its risks are never compared with outcomes at another horizon. There, these are the copy's.
    """

    # The figures on its own card, if it has any.
    on_card: Evidence | None = field(repr=False)
    conclusions: list[Conclusion] = field(repr=False)
    # What was found or assumed on reading the table.
    notes: list[str] = field(repr=False)
    run_id: str
    recalibrated: Recalibrated | None

    @property
    def whole_report(self) -> str:
        """The report, followed in the same page by that of the recalibration."""
        if not self.recalibrated or self.recalibrated.evidence is self.evidence:
            return self.report
        after = self.recalibrated.report.partition("<body>")[2]
        after = re.sub(r'( id="|href="#|url\(#|aria-labelledby=")', r"\1after-", after)
        return self.report.rpartition("</body>")[0] + after

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "run_id": self.run_id,
            "conclusions": [each.model_dump(mode="json") for each in self.conclusions],
            "notes": self.notes,
            **({"recalibrated": self.recalibrated.summary()} if self.recalibrated else {}),
        }


def validate_version(
    settings: Settings,
    stored: StoredModel,
    version: int | None,
    source: TableSource,
    options: ValidationOptions,
) -> Validation:
    """Nothing is written to MLflow until everything has been worked out."""
    registry = RegistryEditor(settings)
    on_card, name = stored.card.evidence, stored.card.definition.name
    options.check(stored.card)
    if options.as_:
        registry.require_own_name(options.as_)
    card = stored.card.model_copy(update={"threshold": options.threshold_of(stored.card)})
    stored = StoredModel.of(stored.graph, card)
    rivals = {each: fetch_comparator(registry, each) for each in options.comparators}
    cohort, validated, comparators = read_table(settings, card, version, source, options, rivals)
    gather = partial(
        gather_evidence, seed=SEED, site_values=settings.site_values, comparators=comparators
    )
    title = f"{name} version {version}" if version else name
    notes, local = [*cohort.notes, *validated.notes], None
    if options.recalibrate:
        # It brings in scikit-learn, which takes half a second to import.
        from pipelines.validation.claims import claims_of_copy, require_same_outcome

        claims = claims_of_copy(card, cohort, options)
        if claims.definition.name != name:
            require_same_outcome(registry, claims.definition)
        local = recalibrated(stored, cohort, validated, claims, gather)
        if (population := claims.definition.population) != card.definition.population:
            notes.append(f"The copy answers for: {population.label}.")
    if local and options.changes_horizon(card.definition.outcome):
        copy = _register(settings, registry, local, cohort, card, title)
        return Validation(
            model=copy.model,
            version=copy.version,
            evidence=copy.evidence,
            report=copy.report,
            on_card=None,
            conclusions=conclude(copy.evidence, local.card.definition),
            notes=[*notes, f"{title} is for another horizon, so the figures are the copy's alone."],
            run_id=copy.run_id,
            recalibrated=copy,
        )

    scores = Scorer(stored).score(cohort.X[card.features].to_numpy(), explain=False)
    evidence = gather(cohort, scores.probability, scores.prediction, threshold=card.threshold.value)
    evidence = with_verdict(evidence, name, options.rerun(card, version, source, "TABLE"))
    evidence = evidence.model_copy(update={"validated": validated})
    # The report names the model's own outcome, and the subgroups that were asked for.
    shown = cohort.definition.model_copy(update={"outcome": card.definition.outcome})
    measured = card.model_copy(update={"evidence": evidence, "definition": shown})
    report = render_report(StoredModel.of(stored.graph, measured), version, on_card)
    with start_run(registry, settings, name, f"validation of {title}") as run:
        _log(run, "validation", measured)
        run.log_file(REPORT_FILE, report)
        with uninterrupted():
            notes += keep_validation(registry, name, version, run.id, evidence)
    if source.path:  # the path is for the caller alone, and is never kept
        rerun = options.rerun(card, version, source, str(source.path))
        evidence = with_verdict(evidence, name, rerun)
    return Validation(
        model=name,
        version=version,
        evidence=evidence,
        report=report.decode(),
        on_card=on_card,
        conclusions=conclude(evidence, shown, on_card),
        notes=notes,
        run_id=run.id,
        recalibrated=_register(settings, registry, local, cohort, card, title) if local else None,
    )


def _register(
    settings: Settings,
    registry: RegistryEditor,
    local: StoredModel,
    cohort: Cohort,
    parent: Card,
    title: str,
) -> Recalibrated:
    name, report = local.card.definition.name, cache(partial(render_report, local))
    assert local.card.evidence
    remember_patients(settings, local.card, cohort, parent)
    with start_run(registry, settings, name, f"recalibration of {title}") as run, uninterrupted():
        _log(run, "recalibration", local.card)
        version, alias = registry.register(local, run.id, report)
        run.end()
    return Recalibrated(name, version, local.card.evidence, report(version).decode(), alias, run.id)


def _log(run: Run, role: str, card: Card) -> None:
    evidence = card.evidence
    assert evidence
    assert evidence.validated
    run.log(
        {
            "dataset": card.definition.name,
            "version": evidence.validated.version,
            "data_sha256": evidence.validated.data_sha256,
            "rows": evidence.rows,
            "refused_rows": evidence.validated.refused.rows,
        },
        {name: figure.value for name, figure in evidence.metrics.items()},
        {"role": role},
    )
