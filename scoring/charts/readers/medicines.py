"""Whether the patient takes a kind of medicine."""

from schemas.chart import ChartSource
from schemas.fields import ClinicalField
from scoring.charts.chart import Chart
from scoring.charts.codes import CodeSet
from scoring.charts.medicines import Medicine, medicines_of
from scoring.charts.readers.coverage import coverage_in, require_conditions, require_whole
from scoring.charts.readers.values import ChartValue, UnreadableError, assumed_no
from scoring.charts.searches import Coverage
from scoring.charts.topics import MEDICATION, Scope


def read_medication(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """A medicine that has other uses counts only beside the disease that it may be treating."""
    usual, other = chart.terminology.of(source), chart.terminology.named(*source.doubtful)
    disease, medicines = chart.terminology.named(*source.disease), medicines_of(chart)
    suggesting = [c for c in chart.current_conditions if c.code.is_like(disease)]
    has_disease = any(each.code.is_in(disease) and not each.is_unsure for each in suggesting)
    listed = [each for each in medicines if each.is_like(usual) or each.is_like(other)]
    for_it = (it for it in listed if has_disease or it.is_like(usual) or it.is_given_for(disease))
    if taken := [each.use.address for each in for_it if each.state == "current"]:
        return ChartValue(True, "among the current medicines", tuple(taken))
    states = {each.state for each in listed}
    if "current" in states:
        raise UnreadableError("A current medicine may be for this, or for something else.")
    if "unsure" in states:
        raise UnreadableError("The chart does not show whether such a medicine is being taken.")
    current = [each for each in medicines if each.may_be_taken]
    if any(each.is_given_for(disease) for each in current):
        raise UnreadableError("A medicine is given for this, but is not a listed one.")
    coverage = coverage_in(chart, Scope(MEDICATION), (c for it in medicines for c in it.concepts))
    require_whole(chart, coverage, "medicines")
    if not all(any(map(chart.can_read, each.concepts)) for each in current):
        raise UnreadableError("A current medicine has no readable name, and no listed code.")
    # Later medicines must not be all that shows that medicines were looked for.
    is_searched = medicines or any(each.scope.topic == MEDICATION for each in chart.searches)
    if coverage is not Coverage.COMPLETE or (chart.is_past and not is_searched):
        require_conditions(chart)
        if suggesting:
            fault = "The chart lists a disease that they treat, and no medicines at all."
            raise UnreadableError(fault)
        return assumed_no("the chart lists no medicines, nor a need for them")
    is_asked = suggesting and source.asks_about_unknown
    if is_asked and not all(_is_known(chart, each, disease) for each in current):
        raise UnreadableError("A current medicine is not a known one, and may be for this.")
    by_name = sum(not any(map(chart.has_known_system, each.concepts)) for each in current)
    return assumed_no("no current medicine is of that kind", by_name)


def _is_known(chart: Chart, medicine: Medicine, disease: CodeSet) -> bool:
    """A name such as "tablets for hypertension" fits a list too, but not one of medicines."""
    is_listed = medicine.is_like(chart.terminology.everything) and not medicine.is_like(disease)
    return is_listed or any(map(chart.understands, medicine.concepts))
