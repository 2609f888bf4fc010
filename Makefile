PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= How do I give feedback on a run from Python?

.PHONY: demo test notebooks

demo: .venv/installed-embedded
	$(BIN)/reflexion ask "$(QUESTION)" --docs docs --model embedded

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto

# Runs the notebooks on a real model and saves their outputs.
notebooks: .venv/installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter execute --inplace notebooks/*.ipynb

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[$*]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/installed-%
