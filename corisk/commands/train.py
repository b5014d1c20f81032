"""`corisk train`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from corisk.console import AsJson, Encoding, Force
from schemas.errors import UserError

app = typer.Typer()


def _part(text: str) -> Any:
    return typer.Option(help=text, show_default=False)


@app.command()
def train(
    name: Annotated[str, typer.Argument(help="A built-in dataset, or one made by `corisk init`.")],
    data: Annotated[Path | None, typer.Option(help="A table to use instead of its own.")] = None,
    encoding: Encoding = "utf-8",
    preset: Annotated[str, typer.Option(help="quick, standard or thorough.")] = "standard",
    recipe: Annotated[str | None, _part("Try only a paper's proposed model.")] = None,
    selector: Annotated[str | None, _part("Try only this selector, e.g. bald-eagle.")] = None,
    model: Annotated[str | None, _part("Try only this model, e.g. random-forest.")] = None,
    fitness: Annotated[str | None, _part("The model that a search scores subsets with.")] = None,
    capping: Annotated[str | None, _part("range or iqr.")] = None,
    imputer: Annotated[str | None, _part("median or chained.")] = None,
    sampler: Annotated[str | None, _part("none, smote, adasyn or random.")] = None,
    scaler: Annotated[str | None, _part("standard, min-max or none.")] = None,
    tuner: Annotated[str | None, _part("none, optuna, grid or babysitting.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="The tuner's budget.")] = None,
    features: Annotated[list[str] | None, _part("Select only among these fields: A,B.")] = None,
    max_features: Annotated[
        int | None, typer.Option(min=1, help="The most inputs. Default: the dataset's limit.")
    ] = None,
    threshold: Annotated[float | None, _part("The risk at which `prediction` is true.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 2, help="Same seed, same model.")] = 0,
    time_budget: Annotated[float | None, _part("Seconds. Default for thorough: 1800.")] = None,
    allow_patient_rows: Annotated[
        bool, typer.Option("--allow-patient-rows", help="Let k-NN or a kernel SVM be stored.")
    ] = False,
    dask_scheduler: Annotated[str | None, _part("Spread the fits over this cluster.")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it the champion.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Compare candidates by nested cross-validation, and register the winner."""
    from corisk.training import print_result, run_training
    from pipelines.request import TrainingOptions
    from scoring.storage.settings import Settings

    parts = {
        "selector": selector,
        "model": model,
        "fitness": fitness,
        "capping": capping,
        "imputer": imputer,
        "sampler": sampler,
        "scaler": scaler,
        "tuner": tuner,
        "trials": trials,
    }
    request = TrainingOptions(
        name=name,
        data=data,
        encoding=encoding,
        preset=preset,
        recipe=recipe,
        parts={part: choice for part, choice in parts.items() if choice is not None},
        features=features or (),
        max_features=max_features,
        threshold=threshold,
        seed=seed,
        time_budget=time_budget,
        allow_patient_rows=allow_patient_rows,
        dask_scheduler=dask_scheduler,
    )
    settings = Settings()
    trained = run_training(request, settings)
    try:
        if trained.version is None:
            raise UserError(_why_not_stored(trained.leaderboard[0].result.candidate))
        if promote and trained.alias != "champion":
            from corisk.promotion import Promotion

            Promotion(settings, name, trained.version).carry_out(force=force)
            trained.alias = "champion"
    finally:
        print_result(name, trained, as_json=as_json)


def _why_not_stored(candidate: Any) -> str:
    if candidate.comparison_only:
        return (
            f"{candidate.name} is for comparison only, so it was evaluated but not registered; "
            "to register a model, select fields and use a soft vote."
        )
    return (
        f"{candidate.name} keeps patients' rows, so it was evaluated but not registered; "
        "pass --allow-patient-rows to store them."
    )
