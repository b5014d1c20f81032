"""From a stored version and a patient's inputs to a probability and its explanation."""
