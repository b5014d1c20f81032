"""What a Bundle holds, and whether that is all there is."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from schemas.errors import Problem, RefusedError

Json: TypeAlias = dict[str, Any]


def resources_in(document: object, url: object = "") -> Iterator[tuple[str, Json]]:
    """Each resource with its full URL. `document` is a Bundle, nested or not, or one resource."""
    if not (isinstance(document, dict) and isinstance(document.get("resourceType"), str)):
        raise refusal("structure", "Something in it is not a FHIR resource: send R4 JSON.")
    if document["resourceType"] != "Bundle":
        yield url if isinstance(url, str) else "", document
        return
    entries = document.get("entry", [])
    if objects_at(document, "entry") != entries:
        raise refusal("structure", "Bundle.entry is not a list of entries: send R4 JSON.")
    for entry in entries:
        if "resource" in entry:
            yield from resources_in(entry["resource"], entry.get("fullUrl"))


def may_lack_conditions(document: Json) -> bool:
    """Whether a search in it failed or was cut short, other than one of Observations."""
    if document.get("resourceType") == "OperationOutcome":
        return not _is_a_notice(document)
    if document.get("resourceType") != "Bundle":
        return False
    entries = objects_at(document, "entry")
    inner = [entry["resource"] for entry in entries if isinstance(entry.get("resource"), dict)]
    found = [each for each in inner if each.get("resourceType") != "OperationOutcome"]
    if found and all(each.get("resourceType") == "Observation" for each in found):
        return False
    total = document.get("total")
    return (
        (isinstance(total, int) and total > len(found))
        or any(link.get("relation") == "next" for link in objects_at(document, "link"))
        or any(map(_has_failed, entries))
        or any(map(may_lack_conditions, inner))
    )


def objects_at(element: Json, key: str) -> list[Json]:
    listed = element.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def refusal(rule: str, message: str) -> RefusedError:
    return RefusedError([Problem("", rule, message)])


def _is_a_notice(outcome: Json) -> bool:
    """Health records add such notices to searches that went well."""
    issues = objects_at(outcome, "issue")
    return bool(issues) and all(
        issue.get("severity") in ("information", "warning")
        and issue.get("code") not in ("incomplete", "timeout", "too-costly")
        for issue in issues
    )


def _has_failed(entry: Json) -> bool:
    response = entry.get("response")
    return isinstance(response, dict) and not str(response.get("status")).startswith("2")
