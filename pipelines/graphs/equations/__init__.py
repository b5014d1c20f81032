"""Published equations: compiling them, and building on them or on any version."""

from pipelines.graphs.equations.applying import Applied, apply_version
from pipelines.graphs.equations.compiler import compile_equation, load_equation
from pipelines.graphs.equations.composing import compose
from pipelines.graphs.equations.extending import extend

__all__ = ["Applied", "apply_version", "compile_equation", "compose", "extend", "load_equation"]
