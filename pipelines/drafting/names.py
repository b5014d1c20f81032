"""What a column's name suggests."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_PATIENT = re.compile(
    r"(id|nr|no|num|numero)?"
    r"(patient|patienten|paciente|paziente|pat|pt|subject|subj|participant|person|member|nhs)"
    r"(id|no|nr|nbr|num|number|nummer|code|key|ref|name)?"
    r"|(患者|病人|病历|환자)(id|号|编号|番号|번호)|(id|номер|код)пациента"
    r"|pid|mrn|ssn|usubjid|empi|mpi"
    r"|(medicalrecord|medrec|mr|hospital|hosp|chart|file|unit|reg|chi)(no|nr|num|number)"
)
_NUMBERED = re.compile(
    r"(record|case|visit|encounter|admission|accession|serial|row|study|account|phone)"
    r"(no|nr|nbr|num|number)|index|row|no|nr|unnamed|seqn|zip|zipcode|postcode|phone"
    r"|(first|last|full|sur|family|given)?name|email"
)
_ID_WORDS = frozenset(("id", "ids", "identifier", "uid", "uuid", "guid", "mrn"))
_ID_ENDING = re.compile(r"(id|no|nr|num|number|ref)$")
_ENDS_IN_ID_BY_CHANCE = re.compile(r"(acid|lipid|oid|fluid|carotid|covid|cuspid|morbid|rid)$")
_FOLLOW_UP_START = re.compile(
    r"time|futime|follow|death|died|dead|decease|mortal|surviv|censor|event|outcome|discharg"
    r"|readm|hosp|relaps|recurr|postop|future|subsequent|endpoint"
)
_FOLLOW_UP_WORDS = frozenset(("fu", "post", "after", "los", "stay", "until", "mace", "dth"))


def words_of(name: str) -> list[str]:
    """
    >>> words_of("patientID (2nd_visit #)")
    ['patient', 'id', 'nd', 'visit', 'no']
    """
    return [word.lower() for word in _WORD.findall(name.replace("#", " no "))]


def suggests_patient(name: str) -> bool:
    return bool(_PATIENT.fullmatch("".join(words_of(name))))


def suggests_identifier(name: str) -> bool:
    words = words_of(name)
    return bool(
        suggests_patient(name)
        or _ID_WORDS.intersection(words)
        or _NUMBERED.fullmatch("".join(words))
    )


def ends_in_id(name: str) -> bool:
    joined = "".join(words_of(name))
    return joined.endswith("id") and not _ENDS_IN_ID_BY_CHANCE.search(joined)


def ends_like_identifier(name: str) -> bool:
    """RANDID does, but so do LVID and uric acid."""
    return bool(_ID_ENDING.search("".join(words_of(name))))


def suggests_follow_up(name: str) -> bool:
    words = words_of(name)
    return any(word in _FOLLOW_UP_WORDS or _FOLLOW_UP_START.match(word) for word in words)


def suggests_sex(name: str) -> bool:
    return not {"sex", "gender"}.isdisjoint(words_of(name))
