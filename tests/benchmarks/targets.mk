.PHONY: bench

# Name some to run only those, as in: make bench ONLY="peers stores"
bench: $(VENV)/.developing build/peers/.installed build/released
	$(BIN)/python -m tests.benchmarks $(ONLY)

# python-statemachine has our import name, so the other engines get an environment of their own.
build/peers/.installed:
	$(call new_venv,build/peers)
	$(call install_in,build/peers) \
		transitions==0.9.3 sismic==1.6.14 python-statemachine==3.2.2 xstate-statemachine==0.11.0
	npm install --silent --no-package-lock --no-audit --no-fund --prefix build/peers xstate@5.33.4
	touch $@

build/released:
	git archive --prefix=$@/ 56db910 | tar -x
