#!/usr/bin/env bash
# Lints the client examples, then runs each against servers of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/common.sh
source scripts/common.sh

scratch=$PWD/target/client-examples
venv=$scratch/venv

step() { printf '\n== %s\n' "$*"; }

# Starts three primaries, sets cluster_url, and stops them when this script exits.
start_cluster() {
    local port=$((20000 + RANDOM % 10000)) bus_port node addresses=()
    cluster_folder=$(mktemp -d)
    cluster_pids=()
    trap 'kill "${cluster_pids[@]}" 2>/dev/null || true; wait; rm -rf "$cluster_folder"' EXIT
    for node in "$cluster_folder"/{1,2,3}; do
        port=$(first_free_port_from "$port")
        # The default, 10,000 higher, may be taken.
        bus_port=$(first_free_port_from $((port + 1)))
        mkdir "$node"
        launch_server "$node" "$port" --cluster-enabled yes --cluster-port "$bus_port"
        cluster_pids+=($!)
        addresses+=("127.0.0.1:$port")
        port=$((bus_port + 1))
    done
    await_nodes PONG ping
    "$REDIS_CLI" --cluster create "${addresses[@]}" --cluster-yes >"$cluster_folder/log" 2>&1 ||
        cluster_failed
    await_nodes cluster_state:ok cluster info
    cluster_url=redis://${addresses[0]}
}

# Usage: await_nodes TEXT COMMAND...
await_nodes() {
    local text=$1 deadline=$((SECONDS + 30)) node
    shift
    for node in "$cluster_folder"/{1,2,3}; do
        until [[ $("$REDIS_CLI" -s "$node/socket" "$@" 2>/dev/null) == *"$text"* ]]; do
            ((SECONDS < deadline)) || cluster_failed
            sleep 0.05
        done
    done
}

cluster_failed() {
    echo "The cluster did not start:" >&2
    find "$cluster_folder" -name log -exec cat {} + >&2
    exit 1
}

# Distributions often ship older ones, and the clients then fail in obscure ways.
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "The examples need Python 3.11 or later." >&2
    exit 1
fi
if ! node -e 'const [a, b] = process.versions.node.split(".");
              process.exit(a > 20 || (a == 20 && b >= 19) ? 0 : 1)'; then
    echo "The examples need Node.js 20.19 or later: see https://nodejs.org" >&2
    exit 1
fi

step "Install"
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    -r examples/python/requirements-dev.txt
npm --prefix examples/node ci --no-audit --no-fund
cargo build --locked --example semaphore

step "Lint"
"$venv/bin/ruff" check --no-cache examples/python
"$venv/bin/ruff" format --no-cache --check examples/python
"$venv/bin/python" -m mypy --strict --cache-dir "$scratch/mypy" examples/python
npm --prefix examples/node run --silent lint

step "Presence, with redis-py"
scripts/with-server.sh "$venv/bin/python" examples/python/presence.py

step "Rate limit, with node-redis"
scripts/with-server.sh node examples/node/with-node-redis.js

step "Rate limit, with ioredis"
scripts/with-server.sh node examples/node/with-ioredis.js

step "Semaphore, with redis-rs"
scripts/with-server.sh cargo run --quiet --locked --example semaphore

step "ioredis keys, on one server"
scripts/with-server.sh node examples/node/ioredis-keys.js

step "ioredis keys, in a cluster"
start_cluster
REDIS_URL=$cluster_url node examples/node/ioredis-keys.js --cluster

step "All examples passed"
