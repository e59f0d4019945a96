.PHONY: lint-typescript test-claw3d

TYPESCRIPT := build/typescript

# Checks our TypeScript alone, against the versions of the libraries that Claw3D 0.1.4 uses.
lint-typescript: $(TYPESCRIPT)/.installed
	rm -rf $(TYPESCRIPT)/addon
	cp -R statemachine/integrations/claw3d/addon $(TYPESCRIPT)
	cd $(TYPESCRIPT) && node_modules/.bin/tsc --noEmit --strict --noUnusedLocals --skipLibCheck \
		--target es2017 --lib dom,dom.iterable,esnext --module esnext --moduleResolution bundler \
		--jsx react-jsx addon/*/*.ts*

test-claw3d: $(VENV)/.developing
	@test -n "$(CLAW3D)" || { echo "Name a checkout: make test-claw3d CLAW3D=DIR"; exit 1; }
	CLAW3D="$(CLAW3D)" $(BIN)/python -m pytest --capture=no tests/real_claw3d

$(TYPESCRIPT)/.installed: tests/real_claw3d/targets.mk
	npm install --silent --ignore-scripts --no-package-lock --no-audit --no-fund --legacy-peer-deps \
		--prefix $(TYPESCRIPT) typescript@5.9.3 @types/react@19.2.9 @types/three@0.183.1 \
		@react-three/fiber@9.5.0
	touch $@
