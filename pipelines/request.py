"""Kept until bootstrap calls `corisk.api.training.train`."""


def TrainingOptions(name: str, preset: str) -> None:  # noqa: N802
    return None
