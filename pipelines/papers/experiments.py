"""Runs every experiment of a recipe, under each protocol and seed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.graphs.equations import load_equation
from pipelines.papers import protocols
from pipelines.papers.protocols import MODEL_PARTS, Figures, Holdout, Part
from pipelines.papers.results import LEAK_FREE, DatasetResults, ExperimentResult, Reproduction
from pipelines.recipes.recipe import Budget, Experiment, Recipe
from pipelines.training.search.workers import Workers
from schemas.errors import UserError
from schemas.text.messages import for_shell

DEFAULT_LABEL = "corisk's default model"


class _Job(NamedTuple):
    """One holdout, which gives the figures of each of `labels`."""

    protocol: str
    labels: Sequence[str]
    run: Callable[[], list[Figures]]


# By the holdout and the fields that they share, the experiments' candidates by label.
_Families: TypeAlias = dict[tuple[Holdout, tuple[str, ...]], dict[str, Candidate]]


def reproduce(
    recipe: Recipe, budget: Budget, cohorts: Mapping[str, Cohort | UserError], workers: Workers
) -> Reproduction:
    """`cohorts` has, for each of the recipe's datasets, its patients or why they are missing."""
    tables: list[DatasetResults] = []
    skipped: list[str] = []
    for dataset in recipe.datasets:
        cohort = cohorts[dataset]
        if isinstance(cohort, UserError):
            skipped.append(f"Skipped {dataset}. {for_shell(cohort)}")
            continue
        experiments = recipe.experiments_on(dataset)
        families: _Families = defaultdict(dict)
        for experiment in experiments:
            try:
                candidate = recipe.candidate_for(experiment, budget)
                shared = _shared(recipe, experiment, candidate, cohort)
                families[shared][experiment.label] = candidate
            except UserError as error:
                skipped.append(f'Skipped "{experiment.label}". {for_shell(error)}')
        jobs = list(_jobs(recipe, families, cohort, budget.seeds))
        results = workers.map(f"{recipe.name}: {cohort.definition.name}", [job.run for job in jobs])
        tables.append(_table(experiments, cohort, jobs, results))
    return Reproduction(
        paper=recipe.name,
        title=recipe.title,
        budget=budget,
        test_share=recipe.test_share,
        protocols=recipe.protocols,
        tables=tables,
        skipped=skipped,
    )


def _shared(
    recipe: Recipe, experiment: Experiment, candidate: Candidate, cohort: Cohort
) -> tuple[Holdout, tuple[str, ...]]:
    fields = recipe.feature_lists[experiment.features] if experiment.features else tuple(cohort.X)
    if absent := [field for field in fields if field not in cohort.X]:
        raise UserError(f"{cohort.definition.name} has no field {absent[0]}, which is on the list.")
    preparation = Candidate(**candidate.model_dump(exclude=MODEL_PARTS))
    limit = experiment.max_features or recipe.max_features
    return Holdout(preparation, limit, recipe.test_share, seed=0), fields


def _jobs(recipe: Recipe, families: _Families, cohort: Cohort, seeds: int) -> Iterator[_Job]:
    definition, everyone = cohort.definition, Part(cohort.X, cohort.y, cohort.patient)
    scores = [name for name in definition.scores if isinstance(name, str)]
    for seed in range(seeds):
        for (shared, fields), family in families.items():
            holdout, members = shared._replace(seed=seed), list(family.values())
            table = everyone._replace(X=cohort.X[list(fields)])
            for protocol in recipe.protocols:
                run = partial(protocols.as_published, holdout, table, protocol.steps, members)
                yield _Job(protocol.label, list(family), run)
            run = partial(protocols.leak_free, holdout, table, definition.levels, members)
            yield _Job(LEAK_FREE, list(family), run)
        split = Holdout(Candidate(), None, recipe.test_share, seed), everyone, definition
        yield _Job(LEAK_FREE, [DEFAULT_LABEL], partial(protocols.by_default, *split))
        if recipe.clinical_scores and scores:
            titles = [load_equation(name).card.definition.title for name in scores]
            yield _Job(LEAK_FREE, titles, partial(protocols.by_scores, *split, scores))


def _table(
    experiments: Sequence[Experiment],
    cohort: Cohort,
    jobs: Sequence[_Job],
    results: Sequence[list[Figures]],
) -> DatasetResults:
    claims = {experiment.label: experiment.claimed for experiment in experiments}
    # By label, then by protocol: the figures of each seed.
    runs: dict[str, dict[str, list[Figures]]] = {label: {} for label in claims}
    for job, result in zip(jobs, results, strict=True):
        for label, figures in zip(job.labels, result, strict=True):
            runs.setdefault(label, {}).setdefault(job.protocol, []).append(figures)
    return DatasetResults(
        dataset=cohort.definition.name,
        sha256=cohort.sha256,
        patients=len(cohort.y),
        prevalence=cohort.y.mean(),
        rows=[ExperimentResult.of(x, claims.get(x, {}), run) for x, run in runs.items() if run],
    )
