"""From a record to a stored answer."""
