# `make compare SVG=docs/algorithms.svg` redraws the picture in the manual.

SVG ?= $(TARGET_DIR)/compare.svg

.PHONY: compare

compare: ## Run rules over the same traffic; RULES="rule, rule, ..." picks your own
	@scripts/setup.sh >/dev/null && cargo run --locked --example compare -- '$(SVG)' "$$RULES"
