.PHONY: fuzz

fuzz: $(VENV)/.developing
	$(BIN)/python -m tests.fuzz 600 $(ONLY)
