"""Made-up patients whose true risks are known, for examples, tests and benchmarks."""

from pipelines.synthetic.exports import EXPORTS
from pipelines.synthetic.histories import histories_of
from pipelines.synthetic.layouts import LAYOUTS, MAP, write
from pipelines.synthetic.patients import HORIZON, SCENARIOS, generate

__all__ = ["EXPORTS", "HORIZON", "LAYOUTS", "MAP", "SCENARIOS", "generate", "histories_of", "write"]
