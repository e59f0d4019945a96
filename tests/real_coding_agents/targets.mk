.PHONY: test-coding-agents

# It needs tmux. With RECORD=1 it rewrites tests/fixtures/coding_agents.
test-coding-agents: $(VENV)/.developing build/coding-agents/.installed
	PATH="$(CURDIR)/build/coding-agents/node_modules/.bin:$$PATH" \
		$(BIN)/python -m pytest --capture=no tests/real_coding_agents

build/coding-agents/.installed:
	npm install --silent --no-package-lock --no-audit --no-fund --prefix build/coding-agents \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
	touch $@
