# Every target sets up what it needs. Builds and installations happen in throw-away chroots.
VENV = .venv
BIN = $(VENV)/bin
PYTEST = tools/as-root $(BIN)/python -m pytest

.PHONY: demo quick test chroots bytecode lint real-builds real-stack test-long fuzz bench generated system clean

demo:
	@tools/install-system-packages demo || true
	@$(MAKE) --silent $(VENV)/dev
	@tools/as-root $(BIN)/python -m tests.demo

quick: lint bytecode
	$(BIN)/python -m pytest -n 2 --dist loadfile -m 'not chroot and not long'

# Three processes keep two cores busy, since one often waits for a download or another's build.
test: system $(VENV)/dev
	$(MAKE) --jobs=2 --output-sync lint chroots bytecode
	$(PYTEST) -n 3 --dist loadfile --no-loadscope-reorder

chroots: system $(VENV)/dev
	tools/as-root $(BIN)/python -m tests.support.prepare

# Tests start debgen hundreds of times, as root, who must leave no files in the checkout.
bytecode: $(VENV)/dev
	$(BIN)/python -m compileall -q debgen
	$(BIN)/python -c 'from debgen.packs import portable; portable.built_in_checkout()'

lint: system $(VENV)/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	shellcheck .ci/run $$(grep -rlE '^#!/bin/(ba)?sh' auto tools debian debian-examples)
	tools/lint-c
	tools/lint-perl

# Upstream rocRAND and rocSPARSE, from source to installed packages.
real-builds: system $(VENV)/dev
	$(PYTEST) -m long tests/source/test_real_builds.py

# Debian's ROCm stack, converted, installed and driven on pretend and emulated GPUs.
real-stack: system $(VENV)/dev
	$(PYTEST) -m long tests/repository/test_real_stack.py tests/emulated_gpu

# All else that is too long for CI: Debian's large packages, arm64, the sweep of the map.
test-long: system $(VENV)/dev
	$(PYTEST) -m long --ignore tests/source/test_real_builds.py \
		--ignore tests/repository/test_real_stack.py --ignore tests/emulated_gpu

fuzz: system $(VENV)/dev
	tools/as-root $(BIN)/python -m tests.formats.fuzz
	$(BIN)/python -m tests.loader.fuzz

bench: system $(VENV)/dev
	tools/as-root $(BIN)/python -m benchmarks $(AREAS)

generated: $(VENV)/dev
	for example in debian-examples/*/; do $(BIN)/debgen generate $$example || exit; done
	$(BIN)/python -m tools.schemas
	$(BIN)/python -m tools.cards
	$(BIN)/python -m debgen.check.manual >docs/tags.md

system:
	@tools/install-system-packages test

$(VENV)/dev: pyproject.toml
	test -x $(BIN)/pip || python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

clean:
	rm -rf $(VENV) build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
