PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Without kept bytecode, each process that a test starts compiles its imports again.
unexport PYTHONDONTWRITEBYTECODE
# A worker that runs out of tests takes some of the other's.
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: install demo test test-slow test-cluster lint cluster bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_OPTIONS) -e '.[dev]'
	touch $@

demo: install
	$(BIN)/scen demo

test: install
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

test-cluster: install
	$(BIN)/pytest -m cluster tests/cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

cluster: install
	$(BIN)/python -m infra.native

bench: install
	$(BIN)/python -m benchmarks
