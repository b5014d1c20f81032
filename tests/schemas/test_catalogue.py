import pytest

from schemas.catalogue import built_in_names, load_definition
from schemas.errors import NotFoundError, UserError


@pytest.fixture
def define(settings):
    def write(name, text, encoding="utf-8"):
        settings.datasets_dir.mkdir(parents=True, exist_ok=True)
        (settings.datasets_dir / f"{name}.toml").write_text(text, encoding=encoding)
        return load_definition(name, settings.datasets_dir)

    return write


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_dataset_is_complete(name, settings):
    definition = load_definition(name, settings.datasets_dir)
    assert definition.source.credit
    assert definition.source.terms
    assert definition.source.files
    assert all(field.range for field in definition.fields.values() if field.type == "number")
    assert definition.with_role("age") in definition.population.ranges
    assert definition.with_role("sex")


def test_an_unknown_name_lists_the_known_ones(settings):
    with pytest.raises(NotFoundError, match=r"cleveland, .*corisk\.init\(\)"):
        load_definition("../datasets/framingham", settings.datasets_dir)


def test_a_built_in_name_always_means_the_built_in_dataset(define):
    assert define("framingham", 'title = "Mine"').title.startswith("Framingham")


def test_a_definition_extends_another_and_keeps_some_of_its_fields(define):
    text = 'extends = "framingham"\nkeep = ["age", "sex"]\nthreshold = 0.2\n'
    own = define("small", text + '[fields.crp]\ntype = "number"\nlabel = "CRP"', "utf-8-sig")
    assert (own.name, own.threshold, list(own.fields)) == ("small", 0.2, ["age", "sex", "crp"])
    assert own.outcome.horizon_years == 10


def test_an_optional_exclusion_stays_optional_in_an_extension(define):
    exclusion = '[population.exclusions.pregnant]\ntype = "flag"\nlabel = "Pregnant"'
    define("base", f'extends = "framingham"\noptional = ["pregnant", "bmi"]\n{exclusion}')
    assert define("small", 'extends = "base"\nkeep = ["age", "sex"]').optional == ("pregnant",)
    assert define("open", 'extends = "base"\n[population]').optional == ("bmi",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title = ", "line 1|end of document"),
        ('title = "T"', "outcome: Field required"),
        ('extends = "framingham"\nmax_features = 0', "max_features"),
        ('extends = "framingham"\nkeep = ["agee"]', "agee"),
        ('extends = "framingham"\nkeep = 3', "keep"),
        ('extends = "framingham"\nfields = 3', "fields"),
        ('extends = "mine"', "extends"),
        ('extends = "nothing"', "extends"),
    ],
)
def test_a_faulty_definition_names_its_file_and_the_fault(define, text, cause):
    with pytest.raises(UserError, match=rf"mine\.toml.*({cause})"):
        define("mine", text)
