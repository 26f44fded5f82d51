#!/usr/bin/env bash
# Lints the examples, then runs each against a server of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

step "Install"
prepare_python
prepare_node
read -ra cargo_flags <<<"--locked ${CARGO_FLAGS:-}"
cargo build "${cargo_flags[@]}" --examples

step "Lint"
lint_python examples/python
lint_node examples
tsc -p examples

step "Presence, with redis-py"
scripts/servers/with-server.sh "$venv/bin/python" examples/python/presence.py

step "Rate limit, with node-redis"
scripts/servers/with-server.sh node examples/node/with-node-redis.js

step "Rate limit, with ioredis"
scripts/servers/with-server.sh node examples/node/with-ioredis.js

step "Semaphore, with redis-rs"
scripts/servers/with-server.sh cargo run --quiet "${cargo_flags[@]}" --example semaphore

step "A client of the inbox, with redis-rs"
scripts/servers/with-server.sh cargo run --quiet "${cargo_flags[@]}" --example inbox

step "All examples passed"
