.PHONY: test-hermes

test-hermes: build/hermes/.installed
	build/hermes/bin/python -m pytest tests/real_hermes

# Hermes pins its dependencies exactly, so this environment follows its pins and not ours.
build/hermes/.installed: pyproject.toml
	$(call new_venv,build/hermes)
	$(call install_in,build/hermes) \
		hermes-agent==0.19.0 pytest hypothesis --editable .
	touch $@
