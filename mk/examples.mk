# The HTTP examples. They and their tests are crates of their own, so that `make test` stays light.

EXAMPLES_DIR := $(TARGET_DIR)/http-examples
VENV := $(EXAMPLES_DIR)/venv
EXAMPLE_CRATES := examples/axum tests/integrations

# Runs the Cargo command $1 on the crate in the folder $2.
example_cargo = cargo $1 --locked --manifest-path $2/Cargo.toml --target-dir '$(EXAMPLES_DIR)'

.PHONY: test-examples lint-examples

test-examples: ## Install what the HTTP examples need, and test them over HTTP
	@$(SETUP) scripts/setup-examples.sh '$(VENV)' && \
	$(call example_cargo,build,examples/axum) && \
	PYTHON='$(VENV)/bin/python' AXUM_APP='$(EXAMPLES_DIR)/debug/redis-rl-axum-example' \
	PATH="$$PATH:/usr/sbin" $(call example_cargo,test,tests/integrations)

lint-examples: ## Lint and type-check the HTTP examples and their tests
	@scripts/setup-examples.sh '$(VENV)'
	cd examples/fastapi && '$(VENV)/bin/ruff' check --no-cache
	cd examples/fastapi && '$(VENV)/bin/ruff' format --check --no-cache
	cd examples/fastapi && '$(VENV)/bin/mypy' --cache-dir '$(EXAMPLES_DIR)/mypy' app.py
	cd examples/express && npm run --silent lint
	luacheck --std ngx_lua --max-line-length 100 examples/nginx/*.lua
	for crate in $(EXAMPLE_CRATES); do \
	  cargo fmt --check --manifest-path $$crate/Cargo.toml && \
	  $(call example_cargo,clippy,$$crate) --all-targets -- -D warnings || exit; \
	done
