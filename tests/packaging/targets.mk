.PHONY: test-lowest

# One quick file for each library that we depend on.
test-lowest: build/lowest/.installed
	build/lowest/bin/python -m pytest \
		tests/definition/test_errors.py tests/cli/test_schema_and_new.py tests/server/test_routes.py \
		tests/server/test_metrics.py tests/runtime/stores/test_outages.py \
		tests/integrations/notices/test_notifier.py tests/editor/test_navigation.py \
		tests/integrations/test_otel.py tests/server/test_gateway.py::test_protocol_3 \
		tests/integrations/model_tools/test_adapters.py::test_a_model_that_follows_the_refusals_reaches_the_end

build/lowest/.installed: pyproject.toml
	$(call new_venv,build/lowest)
	$(PYTHON) tests/packaging/lowest.py > build/lowest/pins.txt
	$(call install_in,build/lowest) \
		--requirement build/lowest/pins.txt pytest hypothesis jsonschema --editable .
	touch $@
