"""How well probabilities match outcomes, and how far inputs have drifted."""
