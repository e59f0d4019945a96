.PHONY: test-neovim

# Needs Neovim 0.11 or later on PATH.
test-neovim: $(VENV)/.developing
	PATH="$(abspath $(BIN)):$$PATH" nvim --clean --headless -n -c 'luafile tests/editor/neovim.lua'
