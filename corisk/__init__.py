"""The command line, and the loader behind the MLflow pyfunc flavour."""
