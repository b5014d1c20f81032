"""What a run found, in counts. It holds no patient's value."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.extraction.plan import Plan
from pipelines.extraction.rows import Tally
from pipelines.extraction.source import Account
from schemas.fields import DOUBT
from scoring.charts.record import charted_fields

# A code or a unit can be free text, and a rare one can point to a person.
FEWEST_PATIENTS = 11
_MOST_CODES = 15
_LONGEST_CODE = 80


class Completeness(NamedTuple):
    """The rows in which a field has a value, and those in which it is in doubt."""

    recorded: int
    in_doubt: int


class Unread(NamedTuple):
    kind: str
    system: str
    code: str
    patients: int


class Summary(NamedTuple):
    rows: int
    # Patients, by the first rule that removed them.
    removed: dict[str, int]
    statuses: dict[str, int]
    fields: dict[str, Completeness]
    unread: list[Unread]
    notes: list[str]


def summarise(table: pa.Table, tally: Tally, plan: Plan, account: Account) -> Summary:
    fields = {}
    for name in charted_fields():
        in_doubt = pc.sum(pc.equal(table[name], DOUBT), min_count=0).as_py()
        fields[name] = Completeness(len(table) - table[name].null_count - in_doubt, in_doubt)
    commonest = sorted(tally.unread.items(), key=lambda item: (-item[1], item[0]))
    unread = [
        Unread(kind, _printable(system), _printable(code), patients)
        for (kind, system, code), patients in commonest[:_MOST_CODES]
        if patients >= FEWEST_PATIENTS
    ]
    notes = [*account.notes, *_notes(tally, plan, account, len(commonest) - len(unread))]
    statuses = Counter(table["status"].to_pylist() if plan.event else ())
    return Summary(len(table), _ranked(tally.removed), _ranked(statuses), fields, unread, notes)


def _ranked(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_CODE])


def _notes(tally: Tally, plan: Plan, account: Account, unlisted: int) -> Iterator[str]:
    if tally.repeats:
        yield f"{tally.repeats:,} resources came again, and the newest of each was used."
    for kind, reason in account.gaps.items():
        yield f"Whatever rests on {kind} is in doubt. {reason}"
    for reason, patients in _ranked(tally.invalid).items():
        yield f"Charts that could not be read ({patients:,}): {reason}"
    if unlisted:
        yield f"Rarer codes and units that could not be read are not listed ({unlisted:,})."
    newest = max(tally.last_seen, default=plan.until.year)
    is_followed_to_a_date = not (plan.ends_at_last_contact or account.has_observation_periods)
    if newest < plan.day.year - 1:
        yield f"The source has nothing after {newest}, so most of its results are too old to use."
    elif plan.event and is_followed_to_a_date and newest < plan.until.year:
        yield f"The source has nothing after {newest}: if it ends there, risks will be too low."
    if plan.ends_at_last_contact and account.has_observation_periods:
        yield "The observation periods ended follow-up, in place of the last contact."
    elif plan.ends_at_last_contact:
        yield "The well are seen less often, so ending at the last contact can overstate risk."
    if plan.event and not account.has_causes_of_death:
        yield (
            "FHIR gives no cause of death: a death is competing, unless the event was recorded too."
        )
