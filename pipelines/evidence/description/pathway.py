"""A pathway's rules, written out in the order in which they are tried."""

from collections.abc import Iterable, Iterator

from pipelines.evidence.description.describing import meanings
from pipelines.evidence.description.document import heading, table, wrapped
from schemas.base import Document
from schemas.card import Card
from schemas.pathway import Case, Pathway
from scoring.pathways.rules import pathway_of


class PathwayDescription(Document):
    """A pathway in full."""

    pathway: str
    version: int | None
    title: str
    population: str
    source: str
    # What each input is, with its unit or its labels, by name.
    inputs: dict[str, str]
    rules: Pathway
    limits: tuple[str, ...]

    def __str__(self) -> str:
        """The text that `corisk describe` prints."""
        return "\n\n".join(filter(None, _blocks(self)))

    __repr__ = __str__


def describe_pathway(card: Card, version: int | None) -> PathwayDescription:
    """`version` is None for one that is not registered."""
    definition = card.definition
    return PathwayDescription(
        pathway=definition.name,
        version=version,
        title=definition.title,
        population=definition.population.label,
        source=definition.source.credit,
        inputs=meanings(card, card.features),
        rules=pathway_of(card),
        limits=card.limits,
    )


def _blocks(found: PathwayDescription) -> Iterator[str]:
    rules = found.rules
    version = f" version {found.version}" if found.version else ", not registered"
    yield heading(f"{found.title} ({found.pathway}{version})")
    facts = {"Guideline": rules.guideline, "For": found.population, "Source": found.source}
    yield "\n".join(wrapped(fact, f"{name:11}") for name, fact in facts.items() if fact)
    yield f"Inputs\n{table(list(found.inputs.items()))}"
    assumed = (f"{name} = {str(value).lower()}" for name, value in rules.optional.items())
    yield _section("Assumed where missing", assumed)
    yield _section("Variables", (f"{name} = {text}" for name, text in rules.variables.items()))
    if rules.applies != "1":
        yield _section("An equation and a category are given only if", [rules.applies])
    yield _section(
        "Equations",
        (f"{each.name} is the risk by {each.model}, if {each.when}" for each in rules.equations),
    )
    if rules.categories:
        yield heading("Category: the first with a rule that holds")
    for category in rules.categories:
        goal = f", with an LDL goal under {category.ldl_goal:g} mg/dL" if category.ldl_goal else ""
        reasons = (f"If {rule.when}: {rule.text}" for rule in category.rules)
        yield _section(f"{category.label} ({category.name}){goal}", reasons)
    yield heading("Advice: the first that holds")
    for advice in rules.advice:
        condition = "otherwise" if advice.when == "1" else f"if {advice.when}"
        title = wrapped(f"{advice.code}, {condition}")
        worded = [f"If {each.when}: {_words(each)}" for each in advice.cases]
        yield _section(title, [*worded, f"{'Otherwise: ' if worded else ''}{_words(advice)}"])
    yield _section("Notes", (f"If {note.when}: {note.text}" for note in rules.notes))
    if rules.treatments:
        yield heading("Benefit")
        yield wrapped(f"Treated risk = 1 - (1 - risk) ^ hazard ratio. {rules.benefit_limits}")
    for each in rules.treatments:
        lines = f"Shown if {each.when}", f"Hazard ratio = {each.hazard_ratio}", each.harms
        yield _section(f"{each.label} ({each.treatment})", lines)
    yield _section("Limits", found.limits)


def _words(case: Case) -> str:
    return f"{case.label} (urgency {case.urgency}). {case.text}"


def _section(title: str, lines: Iterable[str]) -> str:
    """Empty if there are no lines."""
    items = [wrapped(line, "  - ") for line in lines]
    return "\n".join([title, *items]) if items else ""
