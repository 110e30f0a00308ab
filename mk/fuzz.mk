FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))

.PHONY: fuzz

# The fuzzed code is safe Rust, so a sanitizer would only slow it. Overflow checks stay on.
fuzz: ## Fuzz the parsers and the decoders, FUZZ_SECONDS each; needs nightly Rust
	@command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz
	@set -e; for target in $(FUZZ_TARGETS); do \
	    cargo +nightly fuzz run --sanitizer none --release --debug-assertions $$target -- \
	        -max_total_time=$(FUZZ_SECONDS) -timeout=10 -dict=fuzz/words.dict; \
	done
