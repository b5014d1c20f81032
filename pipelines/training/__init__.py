"""One training, from a cohort to a registered version."""
