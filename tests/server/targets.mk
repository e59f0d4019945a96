.PHONY: test-firefox

FIREFOX ?= $(shell command -v firefox-esr || command -v firefox)

test-firefox: $(VENV)/.developing build/firefox/playwright
	STATEMACHINE_TEST_FIREFOX=$(or $(FIREFOX),$(error Firefox is not on PATH)) PYTHONPATH=build/firefox \
		$(BIN)/python -m pytest tests/server/test_*page.py tests/diagram/test_gallery.py

# Playwright 1.66 sends a command that Firefox ESR 153 does not know.
build/firefox/playwright:
	$(BIN)/pip install --quiet --disable-pip-version-check --target build/firefox playwright==1.60.0
