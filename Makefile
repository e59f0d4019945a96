PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint serve diagrams pins

demo: $(VENV)/.installed
	$(BIN)/statemachine run office definitions/samples/office-gateway.jsonl --from gateway \
		--until +15m --diagrams build/demo

test: $(VENV)/.developing
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

serve: $(VENV)/.installed
	$(INSTALL) --editable '.[server]'
	$(BIN)/statemachine serve --demo

diagrams: $(VENV)/.installed
	$(BIN)/python -m statemachine.cli.atlas diagrams

pins: $(VENV)/.developing
	$(BIN)/pip freeze --exclude-editable > constraints.txt

include $(wildcard tests/*/targets.mk)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(INSTALL) --editable '.[dev,lsp,notices,otel,postgres,server]'
	touch $@
