# Cargo builds as you, and starts only the test binaries as another user. Those that mount need root.
CARGO_TEST = cargo test --release --locked --config 'target."cfg(unix)".runner = "scripts/as-root"'
CARGO_UNIT_TEST = cargo test --release --locked --config 'target."cfg(unix)".runner = "scripts/as-user"'

# Contained follows that each of the seven link races must reach in `make soak`.
FOLLOWS ?= 150000

# The series of Linux that `make test-kernels` boots.
KERNELS ?= 6.1 6.12

TOOLS = $${ROOTBOUND_TOOLS:-$${XDG_CACHE_HOME:-$$HOME/.cache}/rootbound-tools}
BINARY = $${CARGO_TARGET_DIR:-target}/release/rootbound
PREFIX ?= /usr/local
DEB_DIR ?= $${CARGO_TARGET_DIR:-target}/debian

.PHONY: build demo install uninstall deb check test test-mounts test-agents test-kernels test-systems lint soak bench

build:
	scripts/setup run
	cargo build --release --locked

demo: build
	scripts/demo "$(BINARY)"

# Under sudo it does not build: root seldom has cargo, and would leave its files in the checkout.
install:
	if [ -z "$$SUDO_USER" ] || [ "$$(id -u)" != 0 ]; then cargo build --release --locked; fi
	scripts/install "$(BINARY)" "$(DESTDIR)$(PREFIX)"

uninstall:
	scripts/install --undo "$(DESTDIR)$(PREFIX)"

deb:
	scripts/setup deb
	cargo build --release --locked
	scripts/deb "$(BINARY)" "$(DEB_DIR)"

# The quick loop. It needs only Rust and git: no root, and no mount.
check:
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	cargo test --locked --lib --test layers --test docs --test scripts

test:
	scripts/setup test
	$(CARGO_UNIT_TEST) --lib
	$(CARGO_TEST) --no-fail-fast --test '*'
	scripts/test-install

# Only the tests that mount, and of those only the ones whose names contain ONLY.
test-mounts:
	$(CARGO_TEST) --test mounts -- $(ONLY)

test-agents:
	scripts/setup agents
	$(CARGO_TEST) --test mounts agents:: -- --include-ignored

test-kernels:
	scripts/setup kernels
	for series in $(KERNELS); do scripts/test-kernels $$series || exit; done

test-systems: deb
	scripts/setup systems
	scripts/as-root tests/systems/debian "$(DEB_DIR)"/rootbound_*.deb
	scripts/as-root tests/systems/kubernetes "$(DEB_DIR)"/rootbound_*.deb

lint:
	scripts/setup lint
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	scripts/test-door
	scripts/shell-scripts | xargs shellcheck
	"$(TOOLS)/bin/ruff" check --config scripts/pyproject.toml .
	"$(TOOLS)/bin/mypy" --config-file scripts/pyproject.toml

soak:
	scripts/setup test
	ROOTBOUND_FOLLOWS=$(FOLLOWS) ROOTBOUND_SEED=$${ROOTBOUND_SEED:-$$(date +%s)} \
		$(CARGO_TEST) --test mounts races:: -- --nocapture

bench:
	scripts/setup bench
	cargo build --release --locked
	scripts/as-root python3 scripts/bench/main.py "$(BINARY)" $(BENCH)
