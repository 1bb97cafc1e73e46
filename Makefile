PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PEERS_READY := .venv-peers/.ready
BENCHMARKS ?= $(filter-out peers,$(basename $(notdir $(wildcard benchmarks/[a-z]*.py))))
STUDIES ?= $(filter-out reference,$(basename $(notdir $(wildcard studies/[a-z]*.py))))

.PHONY: demo test test-newest lint wheel-check docs figures papers bench validate

demo: $(READY)
	$(BIN)/neutronid demo

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet ".[dev]"
	.venv-newest/bin/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(READY)
	$(BIN)/python tools/check_wheel.py

docs: $(READY)
	$(BIN)/mkdocs build --strict

figures: $(READY)
	$(BIN)/python -m tools.manual.figures

papers: $(READY)
	$(BIN)/python examples/pulse_shape.py build/papers/pulse-shape
	$(BIN)/python examples/identification.py build/papers/identification

bench: $(READY) $(PEERS_READY)
	@failed=; for name in $(BENCHMARKS); do \
		echo "== $$name"; start=$$(date +%s); \
		$(BIN)/python -u -m benchmarks.$$name || failed="$$failed $$name"; \
		echo "== $$name took $$(($$(date +%s) - start)) s"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; false; }

validate: $(STUDIES:%=study-%)

study-%: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m studies.$*

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(PEERS_READY): benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
