.PHONY: test-lowest

# One quick file for each library that we depend on.
test-lowest: build/lowest/.installed
	build/lowest/bin/python -m pytest --numprocesses auto --maxprocesses 4 LOWEST

build/lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/pip install --quiet --disable-pip-version-check --no-compile \
		$$($(PYTHON) tests/packaging/lowest.py) pytest pytest-xdist hypothesis --editable .
	touch $@
