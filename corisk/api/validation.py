"""`corisk.validate`"""

from contextlib import nullcontext
from pathlib import Path

from corisk.api.arguments import function_of
from corisk.api.description import fetch_version
from corisk.output import require_another_file
from pipelines.tables import TableSource
from pipelines.validation.options import ValidationOptions
from pipelines.validation.validating import Validation, validate_version
from schemas.options import Validate, Validating, values_of
from scoring.storage.atomic import replacing
from scoring.storage.settings import Settings


@function_of(Validate)
def validate(options: Validate) -> Validation:
    """Measure a version, by default the one in service, on patients whose outcomes are known.

    `data` is a DataFrame or a file. Where it records the outcome in another way than the model's
    definition says, `target` to `competing` describe it, as they do for `init`. `recalibrate` fits
    a new slope and intercept to these patients. With `target`, it also needs `same_outcome` or
    `outcome_label`.

    Raises `UserError` if the version learned from any of these patients, unless `unseen_only`
    leaves them out.
    """
    validating = ValidationOptions(**values_of(options, Validating))
    settings, source, report = Settings(), TableSource.of(options.data, options), options.report
    if report and source.path:
        require_another_file(Path(report), source.path)
    stored, version = fetch_version(settings, options.name, options.version)
    stored.require_model()
    # Opened first, so that a report that cannot be saved stops it before anything is registered.
    with replacing(Path(report)) if report else nullcontext() as file:
        found = validate_version(settings, stored, version, source, validating)
        if file:
            file.write(found.whole_report.encode())
    return found
