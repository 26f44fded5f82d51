#!/usr/bin/env bash
# Usage: client-node.sh build | check | package FOLDER
# Builds the Node.js package; or lints and tests it, and runs its README's example from a fresh
# install; or packs it into FOLDER.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/client-tools.sh
source scripts/client-tools.sh

pack() {
    mkdir -p "$1"
    npm pack --silent --ignore-scripts --workspace clients/node --pack-destination "$1" >/dev/null
}

check() {
    # shellcheck source=scripts/common.sh
    source scripts/common.sh
    # The tests start the server from folders of their own.
    REDIS_SERVER=$(realpath -s "$REDIS_SERVER")
    EXPSET_MODULE=$(realpath -s "$EXPSET_MODULE")
    export REDIS_SERVER EXPSET_MODULE
    outside=$(mktemp -d)
    trap 'wait; rm -rf "$outside"' EXIT

    # The tests mostly wait for servers, so they run side by side, and beside the other steps.
    node --test --test-concurrency 3 --test-reporter spec --test-timeout 180000 \
        clients/node/test/*.test.js >"$outside/tests.log" 2>&1 &
    local tests=$!

    step "Node.js: lint"
    lint_node clients/node

    step "Node.js: the tarball, installed elsewhere"
    pack "$outside"
    npm install --prefix "$outside" --prefer-offline "$outside"/*.tgz \
        "redis@$(node -p 'require("redis/package.json").version')"
    first_block js clients/node/README.md >"$outside/example.mjs"
    check_readme clients/node/README.md node "$outside/example.mjs"
    tsc --ignoreConfig --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext \
        --typeRoots node_modules/@types --types node "$outside/example.mjs"

    step "Node.js: tests"
    wait "$tests" || { cat "$outside/tests.log"; exit 1; }
    tail -n 8 "$outside/tests.log"
}

case ${1:-} in
build) prepare_node ;;
check) prepare_node; check ;;
package) prepare_node; pack "${2:?Name the folder for the tarball.}" ;;
*) echo "Usage: $0 build | check | package FOLDER" >&2; exit 2 ;;
esac
