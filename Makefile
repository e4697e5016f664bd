PYTHON ?= python3
BIN = .venv/bin
CORE = $(wildcard svmqp/_core/*.cpp svmqp/_core/*.hpp)
INSTALL = $(BIN)/python -m pip install --quiet --editable
SANITIZED = build/sanitized
SITE = import sysconfig; print(sysconfig.get_path('purelib'))
NEAR_CORE = tests/core tests/test_oracle.py tests/trust/test_rounding.py tests/solvers/test_small.py tests/kernels/test_local_tiles.py
# The tests start many processes. Under PYTHONDONTWRITEBYTECODE each would compile svmqp and its libraries again.
TEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test docs benchmarks study core widths sanitize lint

demo: .venv/installed
	$(BIN)/svmqp compare breast_cancer --standardize

test: .venv/installed-dev
	$(TEST)

docs: .venv/extra-docs
	$(BIN)/python docs/commands.py
	rm -rf build/docs build/api
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/docs/.doctrees . build/docs

benchmarks: .venv/extra-bench .venv/installed-dev
	$(BIN)/python -m benchmarks

study: .venv/extra-bench .venv/installed-dev
	$(BIN)/python -m benchmarks.study

core: .venv/installed-dev
	$(TEST) $(NEAR_CORE)

# `make test` has run the widest that the processor has.
widths: .venv/installed-dev
	for width in $$($(BIN)/python -c "from svmqp._core import *; print(*WIDTHS[:WIDTHS.index(WIDTH)])"); do \
	    SVMQP_VECTORS=$$width $(TEST) $(NEAR_CORE) tests/test_verify.py || exit 1; done

# It is built in an environment of its own, which borrows the libraries of .venv.
sanitize: .venv/installed-dev
	$(PYTHON) -m venv $(SANITIZED)
	$(BIN)/python -c "$(SITE)" > "$$($(SANITIZED)/bin/python -c "$(SITE)")/borrowed.pth"
	$(SANITIZED)/bin/python -m pip install --quiet --no-deps --ignore-installed --editable . \
	    --config-settings cmake.define.SVMQP_SANITIZE=ON --config-settings cmake.define.SVMQP_WIDTHS=portable
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	    ASAN_OPTIONS=detect_leaks=0 SVMQP_VECTORS=portable $(SANITIZED)/bin/python -m pytest -n 2 $(NEAR_CORE) \
	    tests/training tests/kernels tests/dual tests/solvers/test_linear.py tests/sensitivity/test_path.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CORE)
	printf '%s\n' $(filter %.cpp,$(CORE)) | xargs -P 2 -I {} $(BIN)/clang-tidy --quiet {} -- -std=c++17 -DSVMQP_MODULE=_core \
	    -isystem $$($(BIN)/python -m nanobind --include_dir) -isystem $$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('include'))")

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(INSTALL) . --no-compile
	touch $@

.venv/installed-dev: pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed

.PRECIOUS: .venv/extra-%
.venv/extra-%: .venv/installed
	$(BIN)/python -m pip install --quiet "svmqp[$*]"
	touch $@
