.PHONY: test-frameworks

# With RECORD=1 it rewrites their spans in tests/fixtures/otel.
test-frameworks: build/frameworks/.installed
	build/frameworks/bin/python -m pytest tests/real_frameworks

build/frameworks/.installed: pyproject.toml
	$(call new_venv,build/frameworks)
	$(call install_in,build/frameworks) pytest hypothesis --editable '.[otel]' \
		langgraph==1.3.6 langchain==1.7.1 openai-agents==0.30.0 \
		opentelemetry-instrumentation-genai-langchain==1.3b0 \
		opentelemetry-instrumentation-genai-openai-agents==1.3b0 \
		opentelemetry-instrumentation-openai-agents-v2==0.1.0
	touch $@
