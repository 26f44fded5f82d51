# The server that `run`, `demo`, `test`, `soak` and `examples` use: Redis 7.0.3+ or Valkey 8+.
REDIS_SERVER ?= redis-server
SERVERS ?= redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-8.0 valkey-9.0 valkey-9.1
BENCH_SERVER ?= redis-8.8
MINUTES ?= 5
VALGRIND_TESTS := add:: algebra:: allow:: announce:: feed:: feed_resets:: holders:: lifecycle:: links:: \
	listing:: metadata:: native_commands:: operators:: records_native:: rules:: values:: windows::
PREFIX ?= /usr/local
CARGO_TARGET_DIR ?= target

LIBRARY := libexpset.$(if $(filter Darwin,$(shell uname)),dylib,so)
EXPSET_MODULE := $(abspath $(CARGO_TARGET_DIR))/release/$(LIBRARY)
MODULE_DIR := $(PREFIX)/lib/redis/modules
# Many tests wait for a server, so more of them run at once than there are cores.
RUST_TEST_THREADS ?= $(shell echo $$((3 * $$(getconf _NPROCESSORS_ONLN))))
# For each cargo command that builds or lints the tests or the examples.
CARGO_FLAGS ?=
export REDIS_SERVER EXPSET_MODULE RUST_TEST_THREADS CARGO_FLAGS

.PHONY: help build run demo test test-matrix examples clients packages presence test-presence lint valgrind soak bench install dist deb clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the module
	@scripts/deps.sh compiler
	cargo build --release --locked

run: ## Start a server with the module (PORT=6390)
	@scripts/deps.sh compiler server
	@$(MAKE) --no-print-directory build
	@scripts/run.sh

demo: build ## Play a short presence example
	@scripts/deps.sh server
	@scripts/with-server.sh scripts/demo.sh

test: ## Run the tests on one server (REDIS_SERVER=, TEST=name filter)
	@scripts/deps.sh compiler server faketime
	@$(MAKE) --no-print-directory build
	cargo test --locked $(CARGO_FLAGS) -- $(TEST)

test-matrix: ## Run the tests on every supported server (SERVERS=)
	@for name in $(SERVERS); do \
		server=$$(scripts/find-server.sh $$name) && echo "== $$name" && \
		$(MAKE) --no-print-directory test REDIS_SERVER="$$server" || exit 1; \
	done

examples: build ## Run the client examples
	@scripts/deps.sh server python node
	@scripts/examples.sh

clients: build ## Lint and test the Python and Node.js packages
	@scripts/deps.sh server python node
	@scripts/clients.sh

packages: ## Build the Python wheel and the npm tarball in dist/
	@scripts/deps.sh python node
	@scripts/packages.sh

presence: build ## Start the presence app and a server for it (PORT=8080)
	@scripts/deps.sh server node
	@scripts/presence.sh

test-presence: build ## Test the presence app in headless Chromium (CHROMIUM=)
	@scripts/deps.sh server node chromium
	@scripts/presence.sh test

lint: ## Check formatting and run the linters
	@scripts/deps.sh compiler shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked $(CARGO_FLAGS) -- -D warnings
	shellcheck -x scripts/*.sh .ci/run

valgrind: build ## Run part of the tests with each server under valgrind (TEST=)
	@scripts/deps.sh server faketime valgrind
	EXPSET_VALGRIND=1 cargo test --locked $(CARGO_FLAGS) --test server -- \
		$(or $(TEST),$(VALGRIND_TESTS))

soak: build ## Run mixed load with kills, failovers and resharding against a model (MINUTES=5)
	@scripts/deps.sh server
	cargo run --locked --profile bench -p soak -- $(MINUTES)

bench: build ## Compare with the alternatives, into target/bench (ONLY=section)
	@REDIS_SERVER=$$(scripts/find-server.sh $(BENCH_SERVER)) && \
	VALKEY_SERVER=$$(scripts/find-server.sh valkey-9.1) && export VALKEY_SERVER && \
	cargo run --locked --profile bench -p compare -- $(ONLY)

# Under sudo there is often no cargo, so a library that is up to date is not built again.
$(EXPSET_MODULE): Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	@$(MAKE) --no-print-directory build
	@touch "$@"

install: $(EXPSET_MODULE) ## Install the library (PREFIX=/usr/local, DESTDIR=)
	install -d "$(DESTDIR)$(MODULE_DIR)"
	install -m 755 "$(EXPSET_MODULE)" "$(DESTDIR)$(MODULE_DIR)/$(LIBRARY)"
	@printf '\nAdd this line to redis.conf:\n\n    loadmodule %s\n\n' "$(MODULE_DIR)/$(LIBRARY)"

dist: build ## Make a tarball and its checksum in dist/
	@scripts/dist.sh

deb: build ## Make a Debian package and its checksum in dist/
	@scripts/deps.sh dpkg
	@scripts/deb.sh

clean: ## Remove what was built
	cargo clean
	rm -rf dist
