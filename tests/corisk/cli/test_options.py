import inspect
from dataclasses import fields

import pytest
import typer

import corisk
from benchmarks.testbed.commands import corisk as run
from corisk.cli.app import application
from schemas import options


@pytest.mark.parametrize("name", ["init", "train", "validate", "score"])
def test_a_declared_option_is_in_the_shell_and_in_python(name):
    function = corisk.Model.score if name == "score" else getattr(corisk, name)
    declared = {field.name for field in fields(getattr(options, name.capitalize()))}
    in_shell = {each.name for each in typer.main.get_command(application()).commands[name].params}
    assert declared - in_shell <= {"progress"}
    assert set(inspect.signature(function).parameters) - {"self"} == declared
    assert all(f"\n    {keyword}: " in function.__doc__ for keyword in declared)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("init x --data x.csv --target y --time-unit Okafor", "`--time-unit` takes 'days' or"),
        ("validate x x.csv --date-order Okafor", "`--date-order` takes 'dmy' or 'mdy'."),
        ("validate x x.csv --set Okafor", "`--set` takes a field"),
        ("train framingham --trials 0", "trials"),
        ("train framingham --seed -1", "`--seed` takes"),
    ],
)
def test_a_wrong_option_is_named_without_its_value(settings, command, cause):
    result = run(*command.split())
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert cause in result.err
    assert "Okafor" not in result.err
