PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
# Tests start hundreds of processes, and each would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test pytest lint docs bench image

run: .venv/installed-to-run
	$(BIN)/corisk up $(ARGS)

# Side by side, since mypy alone leaves a core idle. Either one fails the target.
test: .venv/installed-to-test
	@$(MAKE) --no-print-directory --jobs=2 lint pytest

# Tests often wait for the processes that they start: hence a spare worker.
pytest: .venv/compiled
	$(BIN)/pytest --numprocesses=3 --dist=loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/installed-to-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Renews the pages that are made from the help texts and docstrings.
docs: .venv/installed-to-run
	$(BIN)/python docs/generate.py

bench: .venv/installed-to-test
	$(BIN)/python -m benchmarks $(ARGS)

# Builds the image with Docker or buildah, and runs the compose file's commands in it.
image: .venv/installed-to-test
	$(BIN)/pytest --capture=no tests/system/check_image.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-to-run: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing corisk in .venv. The first time, this takes a minute or two."
	@$(INSTALL) -e .
	@touch $@

.venv/installed-to-test: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing corisk in .venv with every extra. The first time, this takes a few minutes."
	@$(INSTALL) --no-compile -e ".[boosters,deep,postgres,dask,dev]"
	@touch $@ .venv/installed-to-run

# Compiles only the modules that tests import, and once for all the workers, which report any error.
.venv/compiled: .venv/installed-to-test
	@$(BIN)/pytest --collect-only $(ARGS) >/dev/null || true
	@touch $@
