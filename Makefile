# Every target sets up what it needs in .venv. It takes Python 3.11+ and Rust.
PYTHON ?= python3
BIN := .venv/bin
RUST := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
KERNEL := $(BIN)/python -c 'import linbandit_fast as lb; print(lb.build_info()["kernel"])'
# Each worker of the tests and each side of a benchmark has one core.
export OPENBLAS_NUM_THREADS := 1
# The tests start many interpreters, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test test-oldest lint bench docs

demo: .venv/built
	$(BIN)/linbandit compare --plot regret.png

# The searches run again under each other kernel that the processor has.
test: .venv/built .venv/group-test
	cargo test -p linbandit-core
	for kernel in portable avx2 avx512; do \
		[ "$$(LINBANDIT_KERNEL=$$kernel $(KERNEL))" = "$$($(KERNEL))" ] || \
		LINBANDIT_KERNEL=$$kernel cargo test -p linbandit-core --lib -q search || exit; \
	done
	$(BIN)/pytest -q -n auto --dist worksteal

# The tables and commands again, on the lowest versions that pyproject.toml declares.
test-oldest: .venv/built .venv/oldest/installed
	PYTHONPATH=$(abspath python) .venv/oldest/bin/pytest -q -n auto --dist worksteal tests/tables tests/cli

lint: .venv/built .venv/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest linbandit_fast._native
	cargo fmt --check
	cargo clippy --workspace --all-targets -- -D warnings

bench: .venv/built .venv/group-bench
	$(BIN)/pytest benches/

docs: .venv/built .venv/group-docs
	$(BIN)/zensical build --strict --clean

# Dependency groups came with pip 25.1.
.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"
	touch $@

.venv/built: .venv/created pyproject.toml $(RUST)
	$(BIN)/pip install -q -e ".[all]"
	touch $@

# Those versions have wheels for Python 3.11 and 3.12 only. A newer pyparsing warns of that matplotlib.
.venv/oldest/installed: .venv/created pyproject.toml
	$(BIN)/python -m venv --clear .venv/oldest
	.venv/oldest/bin/pip install -q $$($(BIN)/python .ci/oldest.py) "pyparsing<3.3" pytest pytest-xdist polars psutil
	touch $@

.venv/group-%: .venv/created pyproject.toml
	$(BIN)/pip install -q --group $*
	touch $@
