# docs/development.md describes each target. PYTHON, CMAKE_ARGS, ARGS and UV can be set on the command line.

UV ?= uv
BIN := .venv/bin
SETUP := sh packaging/setup/run.sh
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header

.PHONY: setup demo test lint lock train test-train

setup:
	@$(SETUP) .venv

demo: setup
	@$(BIN)/vigil demo $(ARGS)

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy packaging/setup
	$(BIN)/lint-imports

lock:
	@command -v $(UV) >/dev/null || { echo "uv is missing; install it with: pipx install uv" >&2; exit 1; }
	$(COMPILE) $(ARGS) pyproject.toml --extra dev --no-emit-package llama-cpp-python -o requirements/vigil.txt
	$(COMPILE) $(ARGS) --group llama-build -o requirements/llama-build.txt
	grep -o 'llama-cpp-python==[^"]*' pyproject.toml | $(COMPILE) --no-deps - -o requirements/llama.txt

train:
	@$(SETUP) .venv-train --extra train
	.venv-train/bin/vigil model train $(ARGS)

test-train:
	@$(SETUP) .venv-train --extra train
	.venv-train/bin/pytest tests/training $(ARGS)
