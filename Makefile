PYTHON ?= python3
BIN := .venv/bin
QUICK := -q --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-slow test-install test-extras test-oldest test-newest lint setup

run: setup
	$(BIN)/sayso run

test: setup
	$(BIN)/pytest $(QUICK)

# Needs Slurm's programs and munge; the tests start a cluster of their own.
test-slow: setup
	$(BIN)/pytest -q -m 'slow or slurm'

test-install: setup
	scripts/check_install.sh

test-extras: .venv-extras/installed
	.venv-extras/bin/pytest -q -m extras

# The ends of the supported range. Each downloads a torch of several gigabytes.
test-oldest: VERSIONS := torch==2.11.0 transformers==5.17.0
test-newest: VERSIONS := --upgrade torch transformers
test-oldest test-newest: test-%:
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --no-compile $(VERSIONS) --editable '.[dev]'
	.venv-$*/bin/pytest $(QUICK)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# SAELens cannot have the newest transformers, so this environment has the oldest that sayso supports.
.venv-extras/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-extras
	.venv-extras/bin/python -m pip install --quiet $(shell grep '^torch==' constraints.txt) transformers==5.17.0 \
		lm-eval --editable '.[dev,saelens]'
	touch $@
