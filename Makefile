# The server that `run`, `demo`, `test`, `soak` and `examples` use: Redis 7.0.12+ or Valkey 8+.
REDIS_SERVER ?= redis-server
SERVERS ?= redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-8.0 valkey-9.0 valkey-9.1
BENCH_SERVER ?= redis-8.8
MINUTES ?= 5
# The client packages that `clients`, `packages` and `bench-clients` take, if not all four.
LANGUAGES ?=
PREFIX ?= /usr/local
CARGO_TARGET_DIR ?= target

LIBRARY := libexpset.$(if $(filter Darwin,$(shell uname)),dylib,so)
EXPSET_MODULE := $(abspath $(CARGO_TARGET_DIR))/release/$(LIBRARY)
EXPSET_AUDIT := $(abspath $(CARGO_TARGET_DIR))/release/expset-audit
MODULE_DIR := $(PREFIX)/lib/redis/modules
# Many tests wait for a server, so more of them run at once than there are cores.
RUST_TEST_THREADS ?= $(shell echo $$((3 * $$(getconf _NPROCESSORS_ONLN))))
# For each cargo command that builds or lints the tests or the examples.
CARGO_FLAGS ?=
export REDIS_SERVER EXPSET_MODULE EXPSET_AUDIT RUST_TEST_THREADS CARGO_FLAGS

.PHONY: help build audit run demo test test-matrix test-upgrade test-audit test-prometheus test-image \
	examples clients packages presence test-presence lint valgrind soak bench bench-clients bench-redisson bench-audit \
	install install-audit dist deb image clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the module
	@scripts/deps.sh compiler
	cargo build --release --locked

audit: ## Build expset-audit, which finds the sorted sets that a rule could clean
	@scripts/deps.sh compiler
	cargo build --release --locked -p expset-audit

run: ## Start a server with the module (PORT=6390)
	@scripts/deps.sh compiler server
	@$(MAKE) --no-print-directory build
	@scripts/servers/run.sh

demo: build ## Play a short presence example
	@scripts/deps.sh server
	@scripts/servers/with-server.sh scripts/servers/demo.sh

test: ## Run the tests on one server (REDIS_SERVER=, TEST=name filter)
	@scripts/deps.sh compiler server faketime
	@$(MAKE) --no-print-directory build
	cargo test --locked $(CARGO_FLAGS) -- $(TEST)

test-matrix: ## Run the tests on every supported server (SERVERS=)
	@for name in $(SERVERS); do \
		server=$$(scripts/servers/find.sh $$name) && echo "== $$name" && \
		$(MAKE) --no-print-directory test REDIS_SERVER="$$server" || exit 1; \
	done

test-upgrade: build ## Upgrade from the last release and roll back, with live data
	@scripts/test/upgrade.sh

test-audit: build ## Test expset-audit (TEST=)
	@scripts/test/audit.sh

test-prometheus: build ## Test the exporter's script and the alert rules
	@scripts/test/prometheus.sh

test-image: ## Build the Dockerfile with buildah on a base made here, and run it
	@scripts/test/image.sh

examples: build ## Run the client examples
	@scripts/deps.sh server python node
	@scripts/clients/examples.sh

clients: build ## Lint and test the Python, Node.js, Java and Go packages (LANGUAGES=)
	@scripts/deps.sh server python node
	@scripts/clients/all.sh $(LANGUAGES)

packages: ## Build the client packages in dist/ (LANGUAGES=)
	@scripts/deps.sh python node
	@scripts/clients/packages.sh $(LANGUAGES)

presence: build ## Start the presence app and a server for it (PORT=8080)
	@scripts/deps.sh server node
	@scripts/clients/presence.sh

test-presence: build ## Test the presence app in headless Chromium (CHROMIUM=)
	@scripts/deps.sh server node chromium
	@scripts/clients/presence.sh test

lint: ## Check formatting and run the linters
	@scripts/deps.sh compiler shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked $(CARGO_FLAGS) -- -D warnings
	shellcheck -x scripts/*.sh scripts/*/*.sh .ci/run

valgrind: build ## Run all but the large and random tests under valgrind (TEST=)
	@scripts/deps.sh server faketime valgrind
	EXPSET_VALGRIND=1 cargo test --locked $(CARGO_FLAGS) --test server -- \
		--skip scale:: --skip random:: $(TEST)

soak: build ## Run mixed load with kills, failovers and resharding against a model (MINUTES=5)
	@scripts/deps.sh server
	cargo run --locked $(or $(CARGO_FLAGS),--profile bench) -p soak -- $(MINUTES)

bench: build ## Compare with the alternatives, into target/bench (ONLY=section)
	@scripts/deps.sh valgrind etcd python
	@REDIS_SERVER=$$(scripts/servers/find.sh $(BENCH_SERVER)) && \
	VALKEY_SERVER=$$(scripts/servers/find.sh valkey-9.1) && export VALKEY_SERVER && \
	cargo run --locked --profile bench -p compare -- $(ONLY)

bench-clients: build ## Measure each client package as a gateway (LANGUAGES=, HOLDS=50000)
	@REDIS_SERVER=$$(scripts/servers/find.sh $(BENCH_SERVER)) && scripts/bench/clients.sh $(LANGUAGES)

bench-redisson: build ## Compare the Java package's lock with Redisson's
	@REDIS_SERVER=$$(scripts/servers/find.sh $(BENCH_SERVER)) && scripts/bench/redisson.sh

bench-audit: build audit ## Time expset-audit on a million sorted sets (KEYS=)
	@REDIS_SERVER=$$(scripts/servers/find.sh $(BENCH_SERVER)) && scripts/bench/audit.sh

# Under sudo there is often no cargo, so a library that is up to date is not built again.
$(EXPSET_MODULE): Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	@$(MAKE) --no-print-directory build
	@touch "$@"

$(EXPSET_AUDIT): Cargo.lock audit/Cargo.toml $(shell find audit/src -name '*.rs')
	@$(MAKE) --no-print-directory audit
	@touch "$@"

install: $(EXPSET_MODULE) ## Install the library (PREFIX=/usr/local, DESTDIR=)
	install -d "$(DESTDIR)$(MODULE_DIR)"
	install -m 755 "$(EXPSET_MODULE)" "$(DESTDIR)$(MODULE_DIR)/$(LIBRARY)"
	@printf '\nAdd this line to redis.conf:\n\n    loadmodule %s\n\n' "$(MODULE_DIR)/$(LIBRARY)"

install-audit: $(EXPSET_AUDIT) ## Install expset-audit (PREFIX=/usr/local, DESTDIR=)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(EXPSET_AUDIT)" "$(DESTDIR)$(PREFIX)/bin/expset-audit"

dist: build audit ## Make a tarball and its checksum in dist/
	@scripts/release/dist.sh

deb: build audit ## Make a Debian package and its checksum in dist/
	@scripts/deps.sh dpkg
	@scripts/release/deb.sh

image: ## Build a container image (BASE=, TAG=)
	@scripts/release/image.sh

clean: ## Remove what was built
	cargo clean
	rm -rf dist
