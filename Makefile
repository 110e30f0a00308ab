# `make help` lists the targets. SERVER=path picks the server's binary.

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
LIBRARY := $(TARGET_DIR)/release/libredis_rl.$(if $(filter Darwin,$(shell uname)),dylib,so)

# Starts a recipe: installs what is missing, builds, and tells tests what to run.
SETUP = SERVER=$$(scripts/setup.sh) && export SERVER MODULE='$(LIBRARY)' && $(BUILD) &&
BUILD = cargo build --release --locked

.DEFAULT_GOAL := build
.PHONY: build run test help

build: ## Build the release library
	$(BUILD)

run: ## Install what is missing, and start a server with the module
	@$(SETUP) exec scripts/run.sh "$$SERVER" "$$MODULE"

test: ## Install what is missing, and run the tests
	@$(SETUP) cargo test --locked

include $(wildcard mk/*.mk)

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18
