PYTHON ?= python3
BIN = .venv/bin
CORE = $(wildcard svmqp/_core/*.cpp svmqp/_core/*.hpp)
INSTALL = $(BIN)/python -m pip install --quiet --editable
TEST = $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/svmqp compare breast_cancer --standardize

# The tests start many processes. Under PYTHONDONTWRITEBYTECODE each would compile the source again.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q svmqp
	$(TEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(INSTALL) . --no-compile
	touch $@

.venv/installed-dev: pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
