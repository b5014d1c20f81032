"""`corisk.init`"""

from corisk.api.arguments import function_of
from pipelines.drafting import Draft, DraftOptions, OutcomeOptions, draft_dataset
from pipelines.tables import TableSource
from schemas.options import Drafting, Init, Outcome, values_of
from scoring.storage.settings import Settings


@function_of(Init)
def init(options: Init) -> Draft:
    """Draft the definition of the dataset `name` from a DataFrame or a file, ready for `train`.

    Returns what was decided about each column. Where a guess could change the result, nothing is
    written, and `QuestionsError` lists every question with the keyword that answers it.
    `group=False` says that every row is another patient.
    """

    outcome = OutcomeOptions(str(options.target), **values_of(options, Outcome))
    drafting = DraftOptions(options.name, outcome, **values_of(options, Drafting))
    source = TableSource.of(options.data, options)
    return draft_dataset(source, drafting, Settings(), force=options.force)
