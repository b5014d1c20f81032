"""`corisk.init`"""

from corisk.api.arguments import function_of
from pipelines.drafting.draft import Draft, draft_dataset
from schemas.options import Init
from scoring.storage.settings import Settings


@function_of(Init)
def init(options: Init) -> Draft:
    """Draft the definition of the dataset `name` from a DataFrame or a file, ready for `train`.

    Returns what was decided about each column. Where a guess could change the result, nothing is
    written, and `QuestionsError` lists every question with the keyword that answers it.
    `group=False` says that every row is another patient.
    """
    return draft_dataset(options, Settings())
