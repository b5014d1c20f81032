"""A prediction from a chart, in the sentences that both adapters use."""

import re

from schemas.definition import Definition
from schemas.replies import Prediction
from service.ehr.reading import Reading
from service.wording import percent

_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#@$]|^[-+=]|(?<=www)\.|:(?=//)", re.IGNORECASE)


def state_risk(prediction: Prediction) -> str:
    risk, threshold = prediction.probability, prediction.threshold
    side = "at or above" if prediction.prediction else "below"
    return f"{percent(risk, threshold)}, {side} the threshold of {percent(threshold, risk)}"


def list_values(readings: dict[str, Reading], definition: Definition) -> list[str]:
    lines = []
    for name, (value, origin, _) in readings.items():
        field = definition.accepted[name]
        lines.append(f"{field.label}: {field.in_words(value)} ({origin})")
    return lines


def as_markdown(text: str) -> str:
    r"""Text that Markdown shows as it is: no tag, link, emphasis or new block.

    >>> as_markdown("<b>5.2</b> [x](www.y.org)")
    '\\<b\\>5.2\\</b\\> \\[x\\](www\\.y.org)'
    """
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
