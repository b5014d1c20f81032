"""The options of the commands that take many, each declared once for the shell and Python.

A field here is a command's option and a function's keyword. They are plain dataclasses, so that
`corisk --help` imports no library; Pydantic holds a call to their annotations. They go without `eq`
and `repr`, which every command would spend time on compiling.
"""

import datetime
import os
from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

FilePath: TypeAlias = str | os.PathLike[str]
TableData: TypeAlias = "FilePath | pd.DataFrame"
Value: TypeAlias = bool | int | float | str
# One or several. A frame's columns may be numbered, and a set will do where order does not matter.
Fields: TypeAlias = str | Sequence[str] | Set[str] | None
Columns: TypeAlias = str | int | Sequence[str | int] | Set[str | int] | None
Values: TypeAlias = Value | Sequence[Value] | Set[Value] | None


class Help(NamedTuple):
    text: str
    # How the value is written in a shell, where its type does not say.
    metavar: str | None = None


Table = Annotated[
    "TableData", Help("The table: CSV, Excel, SPSS, Stata, SAS, Parquet or JSON Lines.", "FILE")
]


def values_of(options: object, group: Any) -> dict[str, Any]:
    """Those of a command's options that one of its groups declares."""
    return {field.name: getattr(options, field.name) for field in fields(group)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reading:
    sheet: Annotated[str | None, Help("The sheet of a workbook to read.")] = None
    encoding: Annotated[str, Help("The encoding of a text file.")] = "utf-8"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MappedReading(Reading):
    map: Annotated[
        Mapping[str, str] | None,
        Help("A field's COLUMN, COLUMN:UNIT or COLUMN:CODE=LABEL,...", "FIELD=COLUMN[:UNIT]"),
    ] = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelReading(MappedReading):
    """How a table is read for a model that exists."""

    set: Annotated[
        Mapping[str, Value | None] | None, Help("A field's value in every row.", "FIELD=VALUE")
    ] = None
    all_eligible: Annotated[
        bool, Help("No patient has an exclusion that the table's other columns might record.")
    ] = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outcome:
    """How a table records the outcome. Each option has a key in the definition's `outcome`."""

    positive: Annotated[Values, Help("The target's values that mean the outcome.")] = None
    negative: Annotated[Values, Help("The target's values that mean no event was seen.")] = None
    time: Annotated[
        str | int | Sequence[str | int] | None,
        Help("The column of follow-up time, or the two of its start and end.", "COLUMN[,END]"),
    ] = None
    time_unit: Annotated[
        Literal["days", "months", "years"] | None, Help("The unit of follow-up time.")
    ] = None
    event_date: Annotated[
        str | None, Help("The event's date, blank where there was none.", "COLUMN")
    ] = None
    events_at_entry: Annotated[
        Literal["drop", "keep"] | None, Help("Whether to leave out events at time 0.")
    ] = None
    horizon: Annotated[float | None, Help("Predict the event within these years.", "YEARS")] = None
    competing: Annotated[Values, Help("The target's values for events that rule it out.")] = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subgroups:
    """How a report divides the patients. Each option is a key of the definition."""

    site: Annotated[str | None, Help("The column of hospitals, to validate on each.")] = None
    date: Annotated[str | None, Help("The column of entry dates, to validate by period.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Help("How to read dates such as 01/02/2024.")
    ] = None
    subgroups: Annotated[Columns, Help("Columns to report on, value by value.")] = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rows:
    """Whose a table's rows are, and what they are. Each option is a key of the definition."""

    group: Annotated[
        str | Literal[False] | None, Help("The column that identifies a patient. Default: found.")
    ] = None
    blank_group: Annotated[
        Literal["above", "alone"] | None,
        Help("Whether a row without an identifier continues the patient above, or stands alone."),
    ] = None
    join_rows: Annotated[
        bool | None, Help("Take inputs from a patient's first row, the outcome from a later one.")
    ] = None
    rows: Annotated[
        Literal["intervals", "visits"] | None,
        Help("A patient's rows are stretches of follow-up, or separate moments of prediction."),
    ] = None
    where: Annotated[
        Mapping[str, Value] | None, Help("Use only the rows with this value.", "COLUMN=VALUE")
    ] = None


@dataclass(frozen=True, eq=False, repr=False)
class Init(MappedReading, Subgroups, Rows, Outcome):
    name: Annotated[str, Help("A name for the dataset and its model.")]
    data: Table
    _: KW_ONLY
    target: Annotated[str | int, Help("The column that holds the outcome or status.")]
    exclude: Annotated[Columns, Help("Columns not known at the moment of prediction.")] = None
    keep: Annotated[Columns, Help("Columns that are inputs, whatever they look like.")] = None
    read_as: Annotated[
        Mapping[str, Value | None] | None,
        Help("What a TEXT or COLUMN:TEXT stands for: a number, or missing.", "COLUMN:TEXT=NUMBER"),
    ] = None
    start_from: Annotated[str | None, Help("An equation or a model for training to extend.")] = None
    force: Annotated[bool, Help("Replace an earlier draft.")] = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Parts:
    """One candidate's parts, which replace those of the recipe or the default."""

    selector: Annotated[str | None, Help("Try only this selector, e.g. bald-eagle.")] = None
    model: Annotated[str | None, Help("Try only this model, e.g. random-forest.")] = None
    fitness: Annotated[str | None, Help("The model that a search scores subsets with.")] = None
    capping: Annotated[str | None, Help("range or iqr.")] = None
    imputer: Annotated[str | None, Help("median or chained.")] = None
    sampler: Annotated[str | None, Help("none, smote, adasyn or random.")] = None
    scaler: Annotated[str | None, Help("standard, min-max or none.")] = None
    tuner: Annotated[str | None, Help("none, optuna, grid or babysitting.")] = None
    trials: Annotated[int | None, Help("The tuner's budget.")] = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Training:
    preset: Annotated[str, Help("quick, standard or thorough.")] = "standard"
    recipe: Annotated[str | None, Help("Try only a paper's proposed model.")] = None
    features: Annotated[Fields, Help("Select only among these fields.")] = None
    always: Annotated[Fields, Help("Fields that every selector keeps.")] = None
    increasing: Annotated[Fields, Help("Fields that can only raise risk.")] = None
    decreasing: Annotated[Fields, Help("Fields that can only lower risk.")] = None
    start_from: Annotated[str | None, Help("Extend this equation or model: NAME[:VERSION].")] = None
    max_features: Annotated[int | None, Help("The most inputs. Default: the dataset's.")] = None
    threshold: Annotated[float | None, Help("The risk at which `prediction` is true.")] = None
    seed: Annotated[int, Help("Same seed, same model.")] = 0
    time_budget: Annotated[float | None, Help("Seconds. Default for thorough: 1800.")] = None
    allow_patient_rows: Annotated[bool, Help("Let k-NN or a kernel SVM be stored.")] = False


@dataclass(frozen=True, eq=False, repr=False)
class Train(Reading, Parts, Training):
    name: Annotated[str, Help("A built-in dataset, or one made by `init`.")]
    data: Annotated["TableData | None", Help("A table to use instead of its own.", "FILE")] = None
    _: KW_ONLY
    dask_scheduler: Annotated[str | None, Help("Spread the fits over this cluster.")] = None
    out_of_fold: Annotated[FilePath | None, Help("A CSV file for the held-out predictions.")] = None
    promote: Annotated[bool, Help("Make it the champion.")] = False
    force: Annotated[bool, Help("Promote it even if callers must change what they send.")] = False
    progress: Annotated[bool, Help("Show progress on standard error.")] = True


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validating(Subgroups, Rows, Outcome):
    target: Annotated[str | None, Help("The column of outcomes, if not the model's own.")] = None
    full_follow_up: Annotated[bool, Help("Everyone was followed for just the horizon.")] = False
    own_keys: Annotated[bool, Help("Its keys are unrelated to the training table's.")] = False
    unseen_only: Annotated[bool, Help("Leave out the patients that it learned from.")] = False
    scores: Annotated[
        Fields, Help("To compare with: NAME[:VERSION], or COLUMN:probability|percent|points.")
    ] = None
    threshold: Annotated[float | None, Help("The risk to act at. Default: the version's.")] = None
    recalibrate: Annotated[bool, Help("Register a version calibrated on this table.")] = False
    as_: Annotated[str | None, Help("Register the recalibration under this name.", "NAME")] = None
    same_outcome: Annotated[bool, Help("The table's outcome is the model's own.")] = False
    outcome_label: Annotated[str | None, Help("What the table's outcome is, if not.", "TEXT")] = (
        None
    )


@dataclass(frozen=True, eq=False, repr=False)
class Validate(ModelReading, Validating):
    name: Annotated[str, Help("The model or equation.")]
    data: Table
    _: KW_ONLY
    version: Annotated[int | None, Help("Default: the version in service.")] = None
    report: Annotated[FilePath | None, Help("Also save the HTML report here.")] = None


@dataclass(frozen=True, eq=False, repr=False)
class Register:
    name: Annotated[str, Help("A built-in equation or pathway, a name for your own, or a dataset.")]
    file: Annotated[
        FilePath | None,
        Help("Your own equation or pathway (.toml), an ONNX model, or an exported version."),
    ] = None
    _: KW_ONLY
    features: Annotated[
        str | Sequence[str] | None, Help("The ONNX model's columns, in order. Default: all fields.")
    ] = None
    threshold: Annotated[float | None, Help("The risk at which the ONNX model says yes.")] = None
    data: Annotated[
        "TableData | None",
        Help("A table to try it on. Default: the dataset's.", "FILE"),
    ] = None


@dataclass(frozen=True, eq=False, repr=False)
class Predict(ModelReading):
    data: Table


@dataclass(frozen=True, eq=False, repr=False)
class Score(Predict):
    output: Annotated[FilePath | None, Help("A CSV file, or None for standard output.")]
    _: KW_ONLY
    explain: Annotated[bool, Help("Whether to give the main reasons.")] = True


@dataclass(frozen=True, eq=False, repr=False)
class Extract:
    # Not a `FilePath`, since a URL is no path.
    source: Annotated[
        str | Path, Help("A folder of FHIR bulk NDJSON or of OMOP tables, or OMOP's database URL.")
    ]
    _: KW_ONLY
    output: Annotated[FilePath | None, Help("A CSV file to save the table in.")] = None
    as_of: Annotated[
        str | datetime.date | None, Help("Read charts as they stood then. Default: today.", "DATE")
    ] = None
    event: Annotated[
        str | None, Help("Follow each patient until this event, e.g. infarction-or-stroke.")
    ] = None
    follow_until: Annotated[
        str | datetime.date | None,
        Help("Until when the source would have recorded every event.", "DATE|last-contact"),
    ] = None
    allow_incomplete: Annotated[
        bool, Help("Go on though the source lacks something. What rests on that is in doubt.")
    ] = False
    dask_scheduler: Annotated[str | None, Help("Spread the patients over this cluster.")] = None
    progress: Annotated[bool, Help("Show progress on standard error.")] = True


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Reading):
    name: Annotated[str, Help("The model or pathway that answered.")]
    data: Table
    _: KW_ONLY
    caller: Annotated[str | None, Help("Only this caller's predictions.", "key:NAME")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Help("How to read a date such as 01/02/2024.")
    ] = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Example:
    patients: Annotated[int, Help("How many.")] = 3000
    seed: Annotated[int, Help("Same seed, same patients.")] = 0
    layout: Annotated[
        Literal[
            "durations",
            "dates",
            "ages",
            "event-date",
            "intervals",
            "endpoints",
            "repeated-rows",
            "redcap",
            "fhir",
            "omop",
        ],
        Help("How the table records follow-up. fhir and omop are folders, for `extract`."),
    ] = "durations"
    output: Annotated[FilePath | None, Help("A CSV file or a new folder to save it in.")] = None
