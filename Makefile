PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Compiling every installed module takes a minute. Those that are used are compiled once, on import.
INSTALL := $(BIN)/pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE
# The two processes start on different folders, which compile different loops.
PYTEST := pytest -q -rfEs -n 2 --dist worksteal
# Every seventh test, without scikit-learn's own suite.
QUICK := --sample 7 -k 'not its_own_suite'

# Idle threads sleep at once, and leave the cores to the other process.
test quick: export OPENBLAS_THREAD_TIMEOUT := 4
test quick: export OMP_WAIT_POLICY := passive

.PHONY: demo test quick lint benchmark clean

demo: $(VENV)/.installed
	$(BIN)/python examples/write_demo_csv.py build/breast_cancer.csv
	$(BIN)/softmargin fit build/breast_cancer.csv --target diagnosis -o build/breast_cancer.model

test: lint
	$(BIN)/$(PYTEST)

quick: lint
	$(BIN)/$(PYTEST) $(QUICK)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks.kernel_fit $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
