PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
CORE := pyproject.toml CMakeLists.txt $(wildcard native/*)
STDLIB = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('stdlib'))")

.PHONY: demo test test-interop lint format benchmark clean

demo: .venv/core
	$(BIN)/tokenmill build "$(STDLIB)" --include '*.py' --exclude '*-packages' --exclude 'test*' \
		--on-error skip --vocab-size 8k --overwrite -o demo
	@echo
	$(BIN)/tokenmill show -t demo 'def greet(name): return f"Hello, {name}!"'
	@echo
	$(BIN)/tokenmill show demo --count 1

test: .venv/tools
	$(BIN)/pytest -q -n auto --maxprocesses 8

# Readers too heavy for `make test`: torch, and llama.cpp from conda-forge if it is not on the PATH.
test-interop: .venv/tools
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet fasttext-wheel spacy
	PYTHON='$(PYTHON)' TORCH='$(TORCH)' scripts/install_opennmt.sh
	command -v llama-tokenize || test -x .venvs/llama/bin/llama-tokenize || \
		micromamba create --quiet --yes --prefix $(CURDIR)/.venvs/llama --channel conda-forge llama.cpp
	PATH="$$PATH:$(CURDIR)/.venvs/llama/bin" $(BIN)/pytest -q -m interop

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror native/*.h native/*.cpp

format: .venv/tools
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i native/*.h native/*.cpp

benchmark:
	@$(PYTHON) scripts/check_tools.py
	$(PYTHON) benchmarks/run.py $(or $(CORPUS),$(error Name a corpus: make benchmark CORPUS=file.jsonl))

clean:
	rm -rf .venv .venvs build demo dist

$(BIN)/python:
	@$(PYTHON) scripts/check_tools.py
	$(PYTHON) -m venv .venv

.venv/core: $(CORE) | $(BIN)/python
	@$(BIN)/python scripts/check_tools.py
	@echo "Installing tokenmill into .venv and compiling its core; this takes about a minute."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/tools: $(CORE) | $(BIN)/python
	@$(BIN)/python scripts/check_tools.py
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	@touch .venv/core $@
