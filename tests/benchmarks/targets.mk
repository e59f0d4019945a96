.PHONY: bench

# Name some to run only those, as in: make bench ONLY="peers stores"
bench: $(VENV)/.developing build/peers/.installed build/durable/.installed build/released
	$(BIN)/python -m tests.benchmarks $(ONLY)

# python-statemachine has our import name, so the other engines get an environment of their own.
build/peers/.installed:
	$(call new_venv,build/peers)
	$(call install_in,build/peers) \
		transitions==0.9.3 sismic==1.6.14 python-statemachine==3.2.2 xstate-statemachine==0.11.0
	npm install --silent --no-package-lock --no-audit --no-fund --prefix build/peers xstate@5.33.4
	touch $@

build/durable/.installed:
	$(call new_venv,build/durable)
	$(call install_in,build/durable) \
		harel==0.9.0 burr==0.42.0 langgraph==1.3.6 langgraph-checkpoint-sqlite==3.2.0 dbos==3.9.0
	touch $@

build/released:
	git archive --prefix=$@/ 73168af | tar -x
