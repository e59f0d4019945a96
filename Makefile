PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# With UV=path/to/uv, as in CI, the environments take seconds to build instead of minutes.
ifdef UV
new_venv = $(UV) venv --quiet --seed --allow-existing --python $(PYTHON) $(1)
install_in = $(UV) pip install --quiet --python $(1)
else
new_venv = $(PYTHON) -m venv $(1)
install_in = $(1)/bin/pip install --quiet --disable-pip-version-check --no-compile
endif
INSTALL := $(call install_in,$(VENV)) --constraint constraints.txt

# The tests start hundreds of processes, and with this set each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint serve office docs diagrams pins

demo: $(VENV)/.installed
	$(BIN)/statemachine run office definitions/samples/office-gateway.jsonl --from gateway \
		--until +15m --diagrams build/demo

test: $(VENV)/.developing
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

serve: $(VENV)/.installed
	$(INSTALL) --editable '.[server]'
	$(BIN)/statemachine serve --demo

office: $(VENV)/.installed
	$(INSTALL) --editable '.[pydantic-ai,server]'
	rm -rf build/office
	mkdir -p build/office
	$(BIN)/python docs/examples/office_runtime.py build/office/office.db

MACHINES := $(basename $(notdir $(wildcard definitions/*.yaml)))

docs: build/mkdocs/.installed $(VENV)/.installed
	rm -rf build/pages
	mkdir build/pages
	cp -R README.md CHANGELOG.md definitions diagrams docs build/pages
	cp statemachine/diagram/viewer.js build/pages/docs/site
	for name in $(MACHINES); do \
		$(BIN)/statemachine diagram $$name -o build/pages/diagrams/$$name/README.md \
			--each-state --timeline definitions/samples/$$name.jsonl || exit; \
	done
	PATH="$(CURDIR)/build/mkdocs/bin:$$PATH" mkdocs build

diagrams: $(VENV)/.installed
	rm -rf diagrams
	for name in $(filter-out office,$(MACHINES)); do \
		$(BIN)/statemachine diagram $$name -o diagrams/$$name/README.md || exit; \
	done
	$(BIN)/statemachine diagram office -o diagrams/office/README.md \
		--timeline definitions/samples/office.jsonl
	$(BIN)/statemachine diagram definitions/starter/starter.yaml --bare -o diagrams/starter.svg

pins: $(VENV)/.developing
	$(BIN)/pip freeze --exclude-editable > constraints.txt

include $(wildcard tests/*/targets.mk)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(call new_venv,$(VENV))
	$(INSTALL) --editable .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(INSTALL) --editable '.[dev,langchain,lsp,mcp,notices,otel,postgres,pydantic-ai,server]'
	touch $@

# MkDocs reads the source without importing it. It formats signatures with ruff.
build/mkdocs/.installed: Makefile
	$(call new_venv,build/mkdocs)
	$(call install_in,build/mkdocs) mkdocs==1.6.1 \
		mkdocs-material==9.8.3 mkdocstrings==1.0.8 mkdocstrings-python==2.0.12 ruff
	touch $@
