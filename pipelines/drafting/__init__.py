"""Drafts a dataset's definition from its table, and leaves out columns that would leak."""
