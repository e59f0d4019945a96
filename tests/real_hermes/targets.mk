.PHONY: test-hermes

test-hermes: build/hermes/.installed
	build/hermes/bin/python -m pytest tests/real_hermes

# Hermes pins its dependencies exactly, so this environment follows its pins and not ours.
build/hermes/.installed: pyproject.toml
	$(PYTHON) -m venv build/hermes
	build/hermes/bin/pip install --quiet --disable-pip-version-check --no-compile \
		hermes-agent==0.19.0 pytest hypothesis --editable .
	touch $@
