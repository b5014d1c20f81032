"""A stored model version, and the metrics that judge one."""
