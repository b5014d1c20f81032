"""The observed rate and a trained model's risks, against the truth in made-up cohorts."""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from corisk.console import print_table, remark
from pipelines.candidate import Candidate, log_odds
from pipelines.evidence.measuring import observed_rate
from pipelines.synthetic.patients import HORIZON, SCENARIOS, generate
from pipelines.tables import TableSource, load_cohort
from pipelines.training.search.nested import search
from pipelines.training.search.splitters import design_of
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from schemas.definition import Definition
from scoring.statistics.calibration import calibrated_risk
from scoring.storage.settings import Settings

PATIENTS = 3000
INPUTS = [
    "age",
    "sex",
    "current_smoker",
    "systolic_bp",
    "total_cholesterol",
    "hdl",
    "calcium_score",
]
MOST_BIAS, COVERAGE = 0.015, (0.92, 0.98)


class Run(NamedTuple):
    """One cohort's figures. `truth` is the mean of its patients' true risks."""

    truth: float
    observed: float
    low: float
    high: float
    trained: float


def table_of(patients):
    return patients.at_entry.join(patients.seen[["status", "days"]])


def cohort_of(table, **keys):
    """With its site and date of entry. `deprivation` is in the table, but is no field."""
    outcome = {"label": "The event", "columns": ["status"], "horizon_years": HORIZON}
    outcome |= {"positive": ["event"], "negative": ["censored"], "competing": ["death"]}
    definition = Definition(
        name="known-truth",
        title="Known truth",
        outcome=outcome | {"time": "days", "time_unit": "days"},
        fields={name: {"standard": name} for name in INPUTS if name in table},
        **{"site": "hospital", "date": "entered"} | keys,
    )
    return load_cohort(definition, Settings(), TableSource(table))


def trained_risks(cohort, seed):
    """From the default candidate and its calibration, fitted as `train` fits the stored model."""
    study, splits = Study(cohort, list(cohort.X), seed), design_of(cohort, seed).final
    choice = search(study, [Candidate()], splits, Workers()).choice(splits)
    pipeline = study.fit(Candidate(), study.weigh())
    return calibrated_risk(choice.calibration, log_odds(pipeline, study.X))


def run(scenario, seed, size=PATIENTS, *, train=True):
    patients = generate(size, seed, **SCENARIOS[scenario])
    cohort = cohort_of(table_of(patients))
    rate = observed_rate(cohort)
    trained = trained_risks(cohort, seed).mean() if train else np.nan
    return Run(patients.risk[cohort.position].mean(), rate.value, rate.low, rate.high, trained)


def summarise(runs):
    """The truth is the mean over all the cohorts, which is the population's to within 0.2%."""
    runs = pd.DataFrame(runs)
    truth = runs.truth.mean()
    errors = runs[["observed", "trained"]].sub(runs.truth, axis=0) / truth
    coverage = ((runs.low <= truth) & (truth <= runs.high)).mean()
    return truth, errors.mean(), errors.sem(), coverage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--no-training", action="store_true", help="Only the observed rate.")
    options, rows = parser.parse_args(), []
    for number, scenario in enumerate(SCENARIOS):
        # Seeds of its own, so that the scenarios do not share one run of luck.
        seeds = range(number * options.seeds, (number + 1) * options.seeds)
        with threadpool_limits(1):
            runs = [run(scenario, seed, train=not options.no_training) for seed in seeds]
        truth, bias, error, coverage = summarise(runs)
        is_met = bias.abs().max() <= MOST_BIAS and COVERAGE[0] <= coverage <= COVERAGE[1]
        observed, trained = (f"{bias[x]:+.1%} ({error[x]:.1%})" for x in bias.index)
        verdict = "met" if is_met else "MISSED"
        rows.append([scenario, f"{truth:.2%}", observed, f"{coverage:.1%}", trained, verdict])
        remark(", ".join(rows[-1]))
    header = ["Scenario", "Truth", "Observed rate", "Interval holds it", "Mean risk", "Targets"]
    print_table(header, rows, f"Relative errors over {options.seeds} seeds, with standard errors")


if __name__ == "__main__":
    main()
