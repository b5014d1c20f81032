"""Where things are kept: the home folder, a version's files and the registry."""
