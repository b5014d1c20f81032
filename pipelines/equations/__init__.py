"""Published equations: compiling them, writing them out, and building on them or on any version."""

from pipelines.equations.applying import Applied, apply_version
from pipelines.equations.compiler import compile_equation, load_equation
from pipelines.equations.composing import Composed, compose
from pipelines.equations.counterparts import without_chest_pain
from pipelines.equations.extending import ExtendedDataset, extend
from pipelines.equations.writing import Passage, write_out

__all__ = [
    "Applied",
    "Composed",
    "ExtendedDataset",
    "Passage",
    "apply_version",
    "compile_equation",
    "compose",
    "extend",
    "load_equation",
    "without_chest_pain",
    "write_out",
]
