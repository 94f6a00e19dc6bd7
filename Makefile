# Each target sets up all that it needs in .venv, with no root.

PYTHON ?= python3
VENV := .venv
# Tests start hundreds of processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: demo test quick lint benchmark

demo: $(VENV)/for-use
	$(VENV)/bin/kerneldrift demo $(ARGS)

test: $(VENV)/for-tests $(VENV)/tools
	$(VENV)/bin/pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

quick: $(VENV)/for-tests
	$(VENV)/bin/pytest -n auto --maxprocesses 4 -m "not slow" $(ARGS)

lint: $(VENV)/for-tests
	ruff check . && ruff format --check . && mypy && lint-imports

benchmark: $(VENV)/for-tests $(VENV)/tools
	$(VENV)/bin/python -m tests.benchmarks $(ARGS)

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/for-use: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/pip install -q -e ".[opencl]" && touch $@

$(VENV)/for-tests: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/pip install -q -e ".[dev]" && touch $@

# LNT needs an old SQLAlchemy, so the outside programs that tests run have an environment apart.
$(VENV)/tools: | $(VENV)/bin/python
	$(PYTHON) -m venv $@-venv
	$@-venv/bin/pip install -q "llvm-lnt==0.4.21" "nvidia-cuda-nvcc==13.0.88"
	cd $(VENV)/bin && ln -sf ../tools-venv/bin/lnt ../tools-venv/lib/*/site-packages/nvidia/cu13/bin/ptxas .
	touch $@
