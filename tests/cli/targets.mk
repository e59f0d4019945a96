.PHONY: schema

schema: $(VENV)/.installed
	$(BIN)/statemachine schema > definitions/statemachine.schema.json
