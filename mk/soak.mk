SOAK_VENV := $(TARGET_DIR)/soak-venv
SOAK = cargo test --locked --test soak -- --ignored --test-threads 1 --nocapture

.PHONY: soak lint-soak

# The limit on open files is for 5,000 blocked clients. The debug library checks for overflow, and
# only there can valgrind check for undefined values: optimised code tests an enum's payload before
# its tag, and then discards the answer.
soak: $(SOAK_VENV)/ready ## Run the long tests: load, resharding, random commands, valgrind
	@bash -c '. scripts/packages.sh; have valgrind || install_packages valgrind'
	@$(SETUP) ulimit -n 12000 && \
		PYTHON='$(SOAK_VENV)/bin/python' VALGRIND_OPTS=--undef-value-errors=no $(SOAK) && \
		cargo build --locked && \
		MODULE='$(subst /release/,/debug/,$(LIBRARY))' $(SOAK) mangled valgrind

lint-soak: $(SOAK_VENV)/ready ## Lint the long tests' Python
	$(SOAK_VENV)/bin/ruff check --no-cache tests/soak
	$(SOAK_VENV)/bin/ruff format --check --no-cache tests/soak

$(SOAK_VENV)/ready: tests/soak/requirements.txt
	@bash -c '. scripts/packages.sh; python3 -c "import ensurepip" || install_packages python3-venv'
	python3 -m venv $(SOAK_VENV)
	$(SOAK_VENV)/bin/pip install --quiet --requirement $<
	touch $@
