"""`corisk.example`"""

from pathlib import Path

import pandas as pd

from corisk.api.arguments import function_of
from pipelines.synthetic import EXPORTS, generate, histories_of, write
from schemas.errors import UserError
from schemas.options import Example
from schemas.text.messages import Option
from scoring.storage.atomic import new_folder, replacing

MOST_PATIENTS = 5_000_000


@function_of(Example)
def example(options: Example) -> pd.DataFrame:
    """A made-up cohort to try corisk on, from a registry that closed at the end of 2024.

    The layouts fhir and omop run to the end of 2025, and return what was true on 2015-01-01.
    """
    if not 0 < options.patients <= MOST_PATIENTS:
        raise UserError(Option("patients"), f" is from 1 to {MOST_PATIENTS:,}.")
    if options.seed < 0:
        raise UserError(Option("seed"), " cannot be negative.")
    output = Path(options.output) if options.output else None
    if options.layout not in EXPORTS:
        table = write(generate(options.patients, options.seed), options.layout).table
        if output:
            with replacing(output) as file:
                table.to_csv(file, index=False)
        return table
    if output is None:
        raise UserError("This layout is a folder: name it with ", Option("output"), ".")
    with new_folder(output) as folder:
        patients = generate(options.patients, options.seed, censoring="none")
        histories = histories_of(patients, options.seed)
        EXPORTS[options.layout](histories, folder)
    return histories.truth
