.PHONY: bench

bench: ## Time the core, and server CPU per call (CELL=path adds redis-cell, ONLY=text picks cases)
	@$(SETUP) $(BUILD) --example floor && \
	$(if $(ONLY),,cargo bench --locked --bench core -- --warm-up-time 0.3 --measurement-time 1 &&) \
	cargo bench --locked --bench server
