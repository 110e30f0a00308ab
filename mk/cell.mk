# The comparison with redis-cell, which you build yourself.

.PHONY: test-cell

test-cell: ## Compare CL.THROTTLE with redis-cell; CELL=path names its library
	@test -f "$$CELL" || { echo 'Name a build of redis-cell: make test-cell CELL=path/to/libredis_cell.so' >&2; exit 1; }
	@$(SETUP) cargo test --locked --test migration -- --ignored
