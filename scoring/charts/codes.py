"""Code systems, and sets of codes to match a chart's against."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from schemas.chart import SYSTEMS, CodeList

SYSTEM_URLS = {"loinc": "http://loinc.org", "snomed": "http://snomed.info/sct"}

# A system goes by a URL or an OID, which may be bare. Each country's edition of ICD has a URL of
# its own, and keeps the international categories.
_OID = r"^(urn:oid:)?2\.16\.840\.1\.113883\.6\."
_ADDRESSES = {
    "loinc": rf"^https?://loinc\.org(/|$)|{_OID}1$",
    "snomed": rf"^https?://(www\.)?snomed\.(info|org)(/|$)|{_OID}96$",
    "icd10pcs": rf"icd-?10-?pcs|procedure-icd10|cms\.gov/medicare/coding/icd10|{_OID}4$",
    "icd9 procedures": rf"procedure-icd9|{_OID}104$",
    "icd9": rf"\bicd-?9|{_OID}(2|42|103)$",
    "icd10": rf"\b(icd|cim|cie)-?10|{_OID}(3|90)$|{_OID}3\.",
    "icpc": rf"\bicpc-?[12]|{_OID}139$",
    "cpt": rf"/go/cpt$|{_OID}12$",
    "rxnorm": rf"/rxnorm$|{_OID}88$",
    "atc": rf"\batc\b|{_OID}73$",
}
HIERARCHICAL = frozenset({"icd10", "icd9", "icpc", "icd10pcs", "atc"})
# Old problem lists keep their codes under the new address, so a code's form tells the edition.
_ICD9_FORM = re.compile(r"\d|V\d\d\.?\d\d$")
_ICD10_FORM = re.compile(r"[A-DF-UW-Z]|E\d\d(\.|$)")

# How far from a word its context is read, in characters.
_CONTEXT = 80
_DENIAL = r"(?:normal|negative|excluded|ruled out)\b"
_CLAUSE_END = re.compile(
    rf"(?:[;,/\n]|\.\s|\s(?:-|and|but|with)\s)(?!\s*{_DENIAL}\W*$)", re.IGNORECASE
)
# Only the rest of the disease's name, or of the denial, may come between the two. Otherwise
# "no chest pain since MI" and "CAD stress test negative" would clear the patient.
_BETWEEN = (
    r"(?:known|past|prior|previous|personal|history|hx|evidence|signs?|significant|of|for|was"
    r"|acute|isch\w+|coronary|arter\w+|heart|disease|mellitus|syndrome|pectoris|type|\d|angiogra\w+)"
)
_NOT_BEFORE = re.compile(
    r"\b(?:family h|fhx?\b|(?:father|mother|brother|sister)(?: had| has|:))"
    r"|\b(?:no|not|without|normal|negative for|at risk|risk (?:of|for|factors? for)|screening"
    rf"|(?<!secondary )prevention of)(?:\s+{_BETWEEN})*\s$",
    re.IGNORECASE,
)
_NOT_AFTER = re.compile(
    rf"\w*(?:\W+{_BETWEEN})*\W+(?:{_DENIAL}|screening|risk(?: assessment| factors?| score)?)"
    r"(?: arteries)?\W*(?:\(\w+\))?$",
    re.IGNORECASE,
)
_ACCENT = re.compile("[\u0300-\u036f]")


class Code(NamedTuple):
    """`system` is one of `schemas.chart.SYSTEMS`, or else the address that the chart gave."""

    system: str
    code: str


def code_of(address: str, code: str) -> Code:
    """A coding in the form in which it is compared.

    >>> code_of("http://hl7.org/fhir/sid/icd-10-cm", "4011")
    Code(system='icd9', code='401.1')
    """
    system, code = _system_at(address[:200]), code.strip()
    if system == "snomed":  # An expression refines the concept with which it begins.
        return Code(system, re.split(r"[:|\s]", code, maxsplit=1)[0])
    if system == "icd9 procedures":
        return Code("icd9", _dotted(code, 2))
    if system not in ("icd9", "icd10"):
        return Code(system, code)
    code = code.upper()
    edition = "icd9" if _ICD9_FORM.match(code) else "icd10" if _ICD10_FORM.match(code) else system
    return Code(edition, _dotted(code, 3))


@lru_cache(maxsize=256)
def _system_at(address: str) -> str:
    fitting = (name for name, form in _ADDRESSES.items() if re.search(form, address, re.IGNORECASE))
    return next(fitting, address)


def _dotted(code: str, place: int) -> str:
    return code if "." in code or len(code) <= place else f"{code[:place]}.{code[place:]}"


class CodeSet:
    """The union of some code lists and of a site's own codes."""

    def __init__(self, lists: Iterable[CodeList], added: Iterable[Code] = ()) -> None:
        self._lists = list(lists)
        listed = [Code(s, c) for each in self._lists for s in SYSTEMS for c in getattr(each, s)]
        # In order, so that a search's text is always the same.
        self.codes = dict.fromkeys([*listed, *sorted(added)])
        self.bare = frozenset(each.code for each in self.codes)
        self._beginnings = {
            system: tuple(code for its, code in listed if its == system) for system in HIERARCHICAL
        }
        self._exceptions = {"icd10": tuple(c for each in self._lists for c in each.except_icd10)}

    def holds(self, codes: Iterable[Code]) -> bool:
        """Whether any of the codes is in the set."""
        return any(
            each in self.codes
            or (
                each.code.startswith(self._beginnings.get(each.system, ()))
                and not each.code.startswith(self._exceptions.get(each.system, ()))
            )
            for each in codes
        )

    def fits(self, names: Iterable[str]) -> bool:
        """Whether any of the names affirms one of the lists' words.

        >>> diabetes = CodeSet([CodeList(words=("diabet",))])
        >>> diabetes.fits(["Family history of diabetes"]), diabetes.fits(["Diabetes, no ulcer"])
        (False, True)
        """
        return any(is_affirmed for name in names for is_affirmed in self.mentions(name))

    def mentions(self, name: str) -> Iterator[bool]:
        """For each of the words in a name, whether it is affirmed there, and of the patient.

        >>> list(CodeSet([CodeList(words=("angina", "MI"))]).mentions("Angina, MI ruled out"))
        [True, False]
        """
        for words, unless in self._words:
            for before, word, after in _clauses(words, _without_accents(name)):
                if not unless.search(before + word + after):
                    yield not (_NOT_BEFORE.search(before) or _NOT_AFTER.match(after))

    @cached_property
    def _words(self) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
        return [(_any_of(each.words), _any_of(each.unless)) for each in self._lists if each.words]


def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    """An abbreviation, which is in capitals, is a whole word. Any other may begin one."""
    forms = (
        r"[\s-]?".join(map(re.escape, re.split("[ -]", word))) + (r"\b" if word.isupper() else "")
        for word in map(_without_accents, words)
    )
    return re.compile(rf"\b(?:{'|'.join(forms) or '(?!)'})", re.IGNORECASE)


def _clauses(words: re.Pattern[str], name: str) -> Iterator[tuple[str, str, str]]:
    """Each word that is found, between what comes before and after it in its clause."""
    for found in words.finditer(name):
        start, end = found.span()
        before = _CLAUSE_END.split(name[max(0, start - _CONTEXT) : start])[-1]
        yield before, found[0], _CLAUSE_END.split(name[end : end + _CONTEXT])[0]


def _without_accents(text: str) -> str:
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", text))
