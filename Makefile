PYTHON ?= python3
TORCH ?= torch==2.13.0
# `make test` needs only its chat templates.
TRL := trl==1.20.0
FUZZ_SECONDS ?= 600
BIN := .venv/bin
NATIVE := $(wildcard native/*/*)
CORE := pyproject.toml CMakeLists.txt $(NATIVE)
# These also run under tokenizers 1.0, which cannot be installed beside transformers.
BOTH_VERSIONS := tests/tokenizer/test_library_engine.py tests/test_stored.py
# Neighbouring tests share fixtures and imports, so each process takes a long stretch of them.
IN_PARALLEL := -q -n auto --maxprocesses 8 --dist worksteal
STDLIB = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('stdlib'))")
# Compiling only what is imported, once, is much quicker than compiling all that is installed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-lowest test-wheel test-platforms test-interop sanitize fuzz test-neon lint format benchmark clean

demo: .venv/core
	$(BIN)/tokenmill build "$(STDLIB)" --include '*.py' --exclude '*-packages' --exclude 'test*' \
		--on-error skip --vocab-size 8k --overwrite -o demo
	@echo
	$(BIN)/tokenmill show -t demo 'def greet(name): return f"Hello, {name}!"'
	@echo
	$(BIN)/tokenmill show demo --count 1

test: .venv/tools
	$(BIN)/pytest $(IN_PARALLEL)

# Longer runs of the same kind: more kills, seeds, combinations and examples, and real text.
test-slow: .venv/tools
	$(BIN)/pytest $(IN_PARALLEL) -m slow
	HYPOTHESIS_PROFILE=full $(BIN)/pytest $(IN_PARALLEL) -m 'hypothesis and not slow and not interop'

# With the oldest version that pyproject.toml allows of each package that it names.
test-lowest:
	$(PYTHON) -m venv .venvs/lowest
	.venvs/lowest/bin/pip install --quiet uv
	.venvs/lowest/bin/python -m uv pip install --quiet --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --extra test
	.venvs/lowest/bin/pip install --quiet --no-deps .
	.venvs/lowest/bin/pytest $(IN_PARALLEL)

# As a user gets it: built from the source archive, with the newest dependencies and no extras.
test-wheel:
	$(PYTHON) -m venv --clear .venvs/wheel
	.venvs/wheel/bin/pip install --quiet build
	.venvs/wheel/bin/python -m build --outdir .venvs/wheel/dist > /dev/null
	.venvs/wheel/bin/pip install --quiet --no-compile .venvs/wheel/dist/*.whl
	.venvs/wheel/bin/python scripts/smoke_test.py
	.venvs/wheel/bin/pip install --quiet --no-compile pytest hypothesis sentencepiece
	.venvs/wheel/bin/pytest -q $(BOTH_VERSIONS)

# That a plain install finds a wheel of every dependency, on each platform that the README names.
test-platforms: .venv/tools
	$(BIN)/python scripts/check_platforms.py

# What is too heavy for `make test`: torch and the trainers' readers, OpenNMT, llama.cpp, an S3
# server, and the system's Chromium, which Playwright only drives.
test-interop: .venv/tools .venvs/olmo/ready
	@command -v chromium || { echo 'Install Chromium first: apt-get install chromium'; exit 1; }
	$(BIN)/pip install --quiet $(TORCH) datatrove==0.10.1 $(TRL) fasttext-wheel spacy playwright s3fs
	$(BIN)/pip install --quiet --no-deps megatron-core==0.16.1
	PYTHON='$(PYTHON)' TORCH='$(TORCH)' scripts/install_opennmt.sh
	command -v weed || test -x .venvs/s3/bin/weed || \
		micromamba create --quiet --yes --prefix $(CURDIR)/.venvs/s3 --channel conda-forge seaweedfs
	command -v llama-tokenize || test -x .venvs/llama/bin/llama-tokenize || \
		micromamba create --quiet --yes --prefix $(CURDIR)/.venvs/llama --channel conda-forge llama.cpp
	PATH="$$PATH:$(CURDIR)/.venvs/llama/bin:$(CURDIR)/.venvs/s3/bin" $(BIN)/pytest -q -m interop

# The tests of the native core, with the core built for each sanitizer in turn.
sanitize: .venv/tools
	$(BIN)/pip install --quiet nanobind
	$(BIN)/python scripts/sanitize.py address,undefined thread

# Needs Clang. `make -j fuzz` runs the targets side by side.
fuzz: fuzz-native $(addprefix fuzz-,inputs records tokenizers models stored languages chats)

fuzz-native: build/fuzz build/seeded
	mkdir -p build/fuzz-corpus && build/seeded build/fuzz-corpus
	cd build && ./fuzz fuzz-corpus -max_len=1500 -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_final_stats=1

fuzz-%: .venv/tools
	$(BIN)/pip install --quiet atheris
	PYTHONPATH=tests/support $(BIN)/python fuzz/parsers.py $* $(FUZZ_SECONDS)

# Compares the NEON path with the portable one. Debian: apt install g++-aarch64-linux-gnu qemu-user
test-neon: build/seeded-arm64
	qemu-aarch64 $<

FUZZED := $(filter-out native/bindings/% fuzz/seeded.cpp,$(wildcard native/*/*.cpp fuzz/*.cpp))
SANITIZED := clang++ -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
ARM64 := aarch64-linux-gnu-g++
FUZZ_FLAGS := -std=c++20 -O1 -ffp-contract=off -Inative -MMD -MP

build/fuzz: $(FUZZED:%.cpp=build/sanitized/%.o)
	$(SANITIZED) -fsanitize=fuzzer -o $@ $^

build/seeded: $(FUZZED:%.cpp=build/sanitized/%.o) build/sanitized/fuzz/seeded.o
	$(SANITIZED) -o $@ $^

build/seeded-arm64: $(FUZZED:%.cpp=build/arm64/%.o) build/arm64/fuzz/seeded.o
	$(ARM64) -static -o $@ $^

build/sanitized/%.o: %.cpp
	@mkdir -p $(@D)
	$(SANITIZED) -fsanitize=fuzzer-no-link $(FUZZ_FLAGS) -c -o $@ $<

build/arm64/%.o: %.cpp
	@mkdir -p $(@D)
	$(ARM64) $(FUZZ_FLAGS) -c -o $@ $<

-include $(wildcard $(foreach kind,sanitized arm64,build/$(kind)/*/*.d build/$(kind)/*/*/*.d))

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/check_private_names.py src
	$(BIN)/clang-format --dry-run --Werror $(filter %.h %.cpp,$(NATIVE)) fuzz/*.cpp fuzz/*.h

format: .venv/tools
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(filter %.h %.cpp,$(NATIVE)) fuzz/*.cpp fuzz/*.h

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
	@echo "Installing the tools into .venv and compiling the core; this takes about a minute."
	$(BIN)/python scripts/install_tools.py $(TRL)
	@touch .venv/core $@

# OLMo-core needs an older huggingface_hub than transformers does.
.venvs/olmo/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(TORCH) ai2-olmo-core==3.0.0
	@touch $@
