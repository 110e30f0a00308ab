# The archive, and installing.

PREFIX ?= /usr/local
DIST ?= dist

.PHONY: dist install test-packages

dist: build ## Make an archive of the library, and its checksum, in dist/
	@scripts/dist.sh '$(LIBRARY)' '$(DIST)'

# Under sudo there is often no Cargo, and then this installs what `make` built.
install: $(if $(shell command -v cargo),build) ## Install the library under PREFIX (/usr/local)
	@scripts/install.sh '$(LIBRARY)' '$(PREFIX)' '$(DESTDIR)'

test-packages: ## Test the archive, and an install from a clone of the last commit
	@$(SETUP) cargo test --locked --test packages -- --ignored
