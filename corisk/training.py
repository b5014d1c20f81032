"""Kept until bootstrap calls `corisk.api.training.train`."""

from typing import Any

from corisk.api.training import train


def headline(name: str, result: Any) -> str:
    return str(result)


def train_cohort(options: Any, cohort: Any, settings: Any) -> Any:
    return train(cohort.definition.name, preset="quick")
