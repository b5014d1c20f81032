"""The commands, which `app` lists. They import the heavy packages only when run."""
