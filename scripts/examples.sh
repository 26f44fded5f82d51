#!/usr/bin/env bash
# Lints the examples, then runs each against a server of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

step "Install"
prepare_python
prepare_node
read -ra cargo_flags <<<"--locked ${CARGO_FLAGS:-}"
cargo build "${cargo_flags[@]}" --example semaphore

step "Lint"
lint_python examples/python
lint_node examples
tsc -p examples

step "Presence, with redis-py"
scripts/with-server.sh "$venv/bin/python" examples/python/presence.py

step "Rate limit, with node-redis"
scripts/with-server.sh node examples/node/with-node-redis.js

step "Rate limit, with ioredis"
scripts/with-server.sh node examples/node/with-ioredis.js

step "Semaphore, with redis-rs"
scripts/with-server.sh cargo run --quiet "${cargo_flags[@]}" --example semaphore

step "All examples passed"
