PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
# These variables, where set, pin OpenBLAS to slower kernels.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE NICENESS_DATA=$(DATA) $(BIN)/python -m
# With two test processes, the idle threads of one would take the other's core.
NO_SPINNING := OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive

.PHONY: demo test test-lowest postgres docs wheel fix bench bench-zadu bench-claim

demo: .venv/has-core
	$(BIN)/niceness demo --html demo.html

test: .venv/has-test postgres
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src  # for the many subprocesses, where Python may not write bytecode
	$(NO_SPINNING) $(BIN)/pytest -q --numprocesses 2 --dist worksteal

# The oldest release of each dependency that pyproject.toml admits, beside current test tools.
test-lowest: .venv/has-test
	.ci/check-lowest $(BIN)/python

# Without it or a system's own pgvector, the tests of that store skip.
postgres: | $(BIN)/python
	@if [ ! -d .venv/postgres ] && command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes -p "$$PWD/.venv/postgres" -c conda-forge postgresql pgvector; \
	fi

docs: .venv/has-docs
	$(BIN)/sphinx-build --quiet --fresh-env --nitpicky --fail-on-warning docs site

wheel: .venv/has-core
	.ci/check-wheel $(BIN)/python

fix: .venv/has-test
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: .venv/has-bench postgres
	$(BENCH) benchmarks.audit
	$(BENCH) benchmarks.speed
	$(BENCH) benchmarks.findings
	$(BENCH) benchmarks.learning
	$(BENCH) benchmarks.components
	$(BENCH) benchmarks.check
	$(BENCH) benchmarks.cleaning
	$(BENCH) benchmarks.batches
	$(BENCH) benchmarks.shrink
	$(BENCH) benchmarks.certify
	$(BENCH) benchmarks.index
	$(BENCH) benchmarks.collection
	$(BENCH) benchmarks.coverage
	$(BENCH) benchmarks.changes
	$(BENCH) benchmarks.files
	$(BENCH) benchmarks.scale
	$(BENCH) benchmarks.neighbors
	$(BENCH) benchmarks.labelling
	$(BENCH) benchmarks.durability

bench-zadu: .venv/has-bench
	$(BENCH) benchmarks.against_zadu

bench-claim: .venv/has-bench
	$(BENCH) benchmarks.main_claim

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# hnswlib is compiled for the processor at hand, so a wheel cached on another one can crash.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-cache-dir --editable '.[$*]'
	touch $@
