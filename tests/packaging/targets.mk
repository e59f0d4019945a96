.PHONY: test-lowest

# One quick file for each library that we depend on.
test-lowest: build/lowest/.installed
	build/lowest/bin/python -m pytest \
		tests/definition/test_errors.py tests/cli/test_run.py tests/server/test_routes.py \
		tests/server/test_metrics.py tests/runtime/stores/test_outages.py \
		tests/integrations/notices/test_notifier.py tests/editor/test_navigation.py \
		$(wildcard tests/integrations/*otel*) tests/server/test_gateway.py::test_protocol_3

build/lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/pip install --quiet --disable-pip-version-check --no-compile \
		$$($(PYTHON) tests/packaging/lowest.py) pytest pytest-xdist hypothesis --editable .
	touch $@
