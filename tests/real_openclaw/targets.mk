.PHONY: test-openclaw

test-openclaw: $(VENV)/.developing build/openclaw/.installed
	$(BIN)/python -m pytest --capture=no tests/real_openclaw

build/openclaw/.installed:
	@node -e 'process.exit(+(parseInt(process.versions.node) < 24))' \
		|| { echo "OpenClaw needs Node.js 24 or later on PATH"; exit 1; }
	npm install --silent --ignore-scripts --no-package-lock --no-audit --no-fund \
		--prefix build/openclaw openclaw@2026.9.6
	touch $@
