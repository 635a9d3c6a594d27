PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin

# A pyenv shim exists even where it cannot run, so each candidate is executed. The last runs outside
# this directory, where pyenv's python3 does not depend on .python-version.
PRINT_EXECUTABLE := -c 'import os, sys; print(os.path.realpath(sys.executable))'
ifndef PYTHON
PYTHON := $(shell python$(PYTHON_VERSION) $(PRINT_EXECUTABLE) 2>/dev/null \
	|| uv python find --system $(PYTHON_VERSION) 2>/dev/null \
	|| (cd / && python3 $(PRINT_EXECUTABLE)))
endif

# A virtual environment is stale once its interpreter or its location has changed.
VENV_KEY := $(shell "$(PYTHON)" -VV) $(CURDIR)

.PHONY: demo test lint docs benchmarks FORCE

demo: .venv/product
	$(BIN)/kinetract demo -o demo

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/sphinx-build -W -q docs build/manual

benchmarks: .venv/peers
	$(BIN)/python -m benchmarks --publish

.venv/key: FORCE
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
		echo "kinetract requires Python 3.14 or later; install it, or set PYTHON to its path" >&2; \
		exit 1; }
	@if [ ! -x $(BIN)/python ] || [ "$$(cat $@ 2>/dev/null)" != "$(VENV_KEY)" ]; then \
		echo "Creating .venv with $(PYTHON)"; \
		"$(PYTHON)" -m venv --clear .venv && echo "$(VENV_KEY)" > $@; \
	fi

.venv/product: pyproject.toml .venv/key
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev .venv/peers: .venv/%: pyproject.toml .venv/key
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
