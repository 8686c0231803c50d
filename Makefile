# The tests need root. Cargo builds as you, and starts only the test binaries through scripts/as-root.
CARGO_TEST = cargo test --release --locked --config 'target."cfg(unix)".runner = "scripts/as-root"'

# Contained follows that each of the seven link races must reach in `make soak`.
FOLLOWS ?= 150000

.PHONY: build demo test lint soak bench

build:
	scripts/setup run
	cargo build --release --locked

demo: build
	scripts/demo "$${CARGO_TARGET_DIR:-target}/release/rootbound"

test:
	scripts/setup test
	$(CARGO_TEST) --no-fail-fast

lint:
	scripts/setup lint
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	scripts/shell-scripts | xargs shellcheck

soak:
	scripts/setup test
	ROOTBOUND_FOLLOWS=$(FOLLOWS) ROOTBOUND_SEED=$${ROOTBOUND_SEED:-$$(date +%s)} \
		$(CARGO_TEST) --test mounts races:: -- --nocapture

bench:
	scripts/setup bench
	cargo build --release --locked
	scripts/as-root python3 scripts/bench/main.py "$${CARGO_TARGET_DIR:-target}/release/rootbound" $(BENCH)
