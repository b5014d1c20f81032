"""The functions behind `import corisk`, which the commands call too."""
