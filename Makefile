PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmark browser installs limits picture lock

demo: .venv/runtime
	$(BIN)/modelsel advise example:birthwt "low ~ ."

test: .venv/development
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, which opens at site/docs/index.html. Any warning, such as a broken link, fails the build.
docs: .venv/development
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site

benchmark: .venv/runtime
	$(BIN)/python benchmarks/run.py $(ONLY)

# Needs Chromium. With KEEP=folder the reports and their screenshots stay there.
browser: .venv/runtime
	$(BIN)/python checks/browser.py $(KEEP)

# Needs git and a package index, and checks the last commit.
installs:
	$(PYTHON) checks/installs.py

limits: .venv/development
	$(BIN)/python checks/limits.py

picture: .venv/runtime
	$(BIN)/modelsel advise example:birthwt "low ~ ." --plot finding=docs/images/advice.png

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/development: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@
