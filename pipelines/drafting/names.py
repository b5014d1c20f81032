"""What a column's name suggests."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_NUMBER = "id|no|nr|nbr|num|number|nummer|code|key|ref"
_PATIENT = re.compile(
    r"(id|nr|no|num|numero)?"
    r"(patient|patienten|paciente|paziente|subject|subj|participant|person|member|nhs)"
    rf"({_NUMBER}|name)?|(pat|pt)({_NUMBER}|name)"
    r"|(患者|病人|病历|환자)(id|号|编号|番号|번호)|(id|номер|код)пациента"
    r"|pid|mrn|ssn|usubjid|empi"
    r"|(medicalrecord|medrec|mr|hospital|hosp|chart|file|unit|reg|chi)(no|nr|num|number)"
)
_NUMBERED = re.compile(
    rf"(record|case|visit|encounter|admission|accession|serial|row|study|account|phone)({_NUMBER})"
    r"|id|row|unnamed|seqn|zip|zipcode|postcode|phone|(first|last|full|sur|family|given)?name|email"
)
_ID_WORDS = frozenset(("id", "ids", "ident", "identifier", "uid", "uuid", "guid", "mrn"))
# PT is also prothrombin time, MPI an index of the heart's performance, and NO nitric oxide.
_MAYBE_AN_IDENTIFIER = re.compile(r"pt|pat|mpi|index|case|record|.*(id|no|nr|num|number|ref)")
_ENDS_IN_ID_BY_CHANCE = re.compile(r"(acid|lipid|oid|fluid|carotid|covid|cuspid|morbid|rid)$")
_DATE = re.compile(r"date|datum|fecha|timestamp|^do[bd]$|(dte?|dat|dtc|dtm|dttm)$")
# As whole names only: a birth weight is no date.
_A_DAY = re.compile(
    r"(day(of)?)?(born|birth|entry|enrol+(ed|ment)|inclusion|admitted|admission|randomi[sz]ed)"
    r"(day|on)?|(visit|exam|index)day"
)
_AMOUNT = re.compile(r"age|old|income|salary|costs?|charges|weight|count|kcal|wbc|steps")
_SITE = re.compile(
    r"(id|study|trial|source|recruit(ing|ment)|enrol+(ing|ment)|treating|admitting|medical|care"
    r"|clinical|nameof)?"
    r"(site|cent(er|re|ro|rum)|ctr|zentrum|hospital|hosp|clinic|klinik|institution|inst|facility"
    r"|practice|location|h[oô]pital|ospedale|krankenhaus|ziekenhuis|sjukhus|医院|病院|병원)"
    rf"({_NUMBER}|name|site|of(enrol+ment|recruitment|care|admission))?"
    r"|study|cohort|registry|(data)?source|dataset|database|redcapdataaccessgroup"
)
_AFTERWARDS = re.compile(
    r"time|futime|follow|death|died|dead|decease|mortal|surviv|censor|event|outcome|discharg"
    r"|readm|hosp|relaps|recurr|postop|future|subsequent|endpoint"
)
_AFTERWARDS_WORDS = frozenset(
    ("fu", "post", "after", "los", "stay", "until", "mace", "dth", "exit")
)
_UNITS = {"days": "days?", "months": "months?|mos?|mths?", "years": "years?|yrs?"}
_TIME = rf"(time|weeks?|{'|'.join(_UNITS.values())})"
_SPAN = rf"({_TIME}|len|length|duration|period)"
# What a follow-up time is about: being watched, or the event that ends it.
_UNTIL = (
    r"((to|until|till)?(follow(ed)?(up)?|fol|fup?|surv(ival|ived)?|os|[pdre]fs|obs(erved|ervation)?"
    r"|person|atrisk|last(contact|seen|visit)?|cens(or(ed|ing)?)?|exit|event|outcome|endpoint"
    r"|death|dth|mace|a?mi|chd|cvd?|stroke|hf|relapse|recurrence|readmission){1,3})"
)
_FIRST_CARE = (
    "balloon|needle|door|treat|therapy|arriv|admi[st]|present|peak|surgery|pci|ecg|reperf|cath|rosc"
    "|lysis|cpr|defib|stdep|cigarette"
)
# How long a patient has had a disease is history.
_HISTORY = re.compile(r"(hf|cvd?|chd|stroke)duration.*|duration(hf|cvd?|chd).*")
_TIME_WORD = re.compile(
    r".*(time|day|week|month|zeit|dauer).*|t|tt.{3,}|dur|end|fu|years?|yrs?|tage|monate|jahre"
    r"|tiempo|tempo|temps|d[ií]as|meses|mesi|mois|jours|giorni|suivi|seguimiento|tijd|tid"
)
_FOLLOW_UP_TIME = re.compile(
    rf"(time|days|months|years){_TIME}?|{_SPAN}{{1,2}}{_UNTIL}{_TIME}?|{_UNTIL}{_SPAN}{{1,2}}"
    rf"|follow(up)?|fup?|survival|(f|s|study)time|tte{_TIME}?|tt?{_UNTIL}|permth(int|exm)|pyears"
    r"|t?stop"
    rf"|duration|{_TIME}(on)?study"
    # The time to anything is follow-up, unless it is a step in the patient's first care.
    rf"|{_TIME}(to|until|till)(?!.*({_FIRST_CARE})).+"
)


def words_of(name: str) -> list[str]:
    """The words in a name, in lower case.

    >>> words_of("patientID (2nd_visit #)")
    ['patient', 'id', 'nd', 'visit', 'no']
    """
    return [word.lower() for word in _WORD.findall(name.replace("#", " no "))]


@lru_cache(maxsize=1024)
def joined(name: str) -> str:
    """A name's letters alone, in lower case."""
    return "".join(words_of(name))


def suggests_patient(name: str) -> bool:
    """Whether the name is one for a patient's key, such as "Patient ID" or "MRN"."""
    return bool(_PATIENT.fullmatch(joined(name)))


def states_identifier(name: str) -> bool:
    """Whether only an identifier could have this name, such as "record_id"."""
    return suggests_patient(name) or bool(_NUMBERED.fullmatch(joined(name)))


def suggests_identifier(name: str) -> bool:
    """Whether the name has "id" as a word or an ending, as RANDID has, but also LVID."""
    ends_in_id = joined(name).endswith("id") and not _ENDS_IN_ID_BY_CHANCE.search(joined(name))
    return ends_in_id or not _ID_WORDS.isdisjoint(words_of(name))


def allows_identifier(name: str) -> bool:
    """Whether an identifier could have this name as well as a measurement, as with "PT"."""
    return bool(_MAYBE_AN_IDENTIFIER.fullmatch(joined(name)))


def suggests_date(name: str) -> bool:
    """Whether the name is one for a date, such as "admdte"."""
    return any(map(_DATE.search, words_of(name))) or bool(_A_DAY.fullmatch(joined(name)))


def suggests_amount(name: str) -> bool:
    """Whether the name is one for a large quantity, such as an age in days, rather than a date."""
    return any(map(_AMOUNT.fullmatch, words_of(name)))


def suggests_site(name: str) -> bool:
    """Whether the name is one for a hospital. "Infarct site" is not."""
    return bool(_SITE.fullmatch(joined(name)))


def suggests_afterwards(name: str) -> bool:
    """Whether the name is one for something that is known only after the prediction."""
    return any(word in _AFTERWARDS_WORDS or _AFTERWARDS.match(word) for word in words_of(name))


def suggests_follow_up_time(name: str) -> bool:
    """Whether the name is one for the time until an event or the last contact.

    >>> list(map(suggests_follow_up_time, ["lenfol", "OS (months)", "pack years", "PT time"]))
    [True, True, False, False]
    """
    words = [word for word in words_of(name) if word not in ("of", "in", "or", "total", "overall")]
    if _HISTORY.fullmatch("".join(words)):
        return False
    # The Framingham study's files have TIMECHD, TIMESTRK and so on.
    return bool(_FOLLOW_UP_TIME.fullmatch("".join(words)) or re.fullmatch(r"TIME[A-Z]{2,5}", name))


def mentions_time(name: str) -> bool:
    """Whether a word of the name is one for time, as in "week" but also in "exercise time"."""
    return any(map(_TIME_WORD.fullmatch, words_of(name)))


def unit_of_time(name: str) -> str | None:
    found = [u for u, form in _UNITS.items() if any(re.fullmatch(form, w) for w in words_of(name))]
    return found[0] if len(found) == 1 else None


def suggests_censoring(name: str) -> bool:
    return any(re.fullmatch(r"cens(or(ed|ing)?)?|cnsr", word) for word in words_of(name))


def suggests_sex(name: str) -> bool:
    return not {"sex", "gender"}.isdisjoint(words_of(name))
