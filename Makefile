PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Compiling every installed module takes a minute. Those that are used are compiled once, on import.
INSTALL := $(BIN)/pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark clean

demo: $(VENV)/.installed
	$(BIN)/python examples/write_demo_csv.py build/breast_cancer.csv
	$(BIN)/softmargin fit build/breast_cancer.csv --target diagnosis -o build/breast_cancer.model

# Idle threads sleep at once, and the two processes start on different folders, which compile
# different loops.
test: lint
	OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive $(BIN)/pytest -q -rfEs -n 2 --dist worksteal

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
