#!/usr/bin/env bash
# Usage: node.sh build | check | package FOLDER
# Builds the Node.js package; or lints and tests it, and runs its README's example from a fresh
# install; or packs it into FOLDER.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

pack() {
    mkdir -p "$1"
    npm pack --silent --ignore-scripts --workspace clients/node --pack-destination "$1" >/dev/null
}

version_of() { node -p "require('$1/package.json').version"; }

run_tests() {
    node --disable-warning=ExpsetWarning --test --test-concurrency 2 --test-reporter spec \
        --test-timeout 180000 clients/node/test/*.test.js
}

check() {
    # shellcheck source=scripts/servers/common.sh
    source scripts/servers/common.sh
    export REDIS_SERVER EXPSET_MODULE
    outside=$(mktemp -d)
    trap 'wait; rm -rf "$outside"' EXIT

    # The tests mostly wait for servers, so they run beside the other steps.
    local -A tests
    run_tests >"$outside/newest.log" 2>&1 &
    tests[newest]=$!
    NODE_OPTIONS=--import=$PWD/clients/node/test/libraries.js LIBRARIES=oldest \
        run_tests >"$outside/oldest.log" 2>&1 &
    tests[oldest]=$!

    step "Node.js: lint"
    lint_node clients/node

    step "Node.js: the tarball, installed elsewhere beside the oldest libraries"
    pack "$outside"
    npm install --prefix "$outside" --prefer-offline "$outside"/*.tgz \
        "redis@$(version_of redis-oldest)" "ioredis@$(version_of ioredis-oldest)"
    first_block js clients/node/README.md >"$outside/example.mjs"
    check_readme clients/node/README.md node "$outside/example.mjs"
    tsc --ignoreConfig --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext \
        --typeRoots node_modules/@types --types node "$outside/example.mjs"

    for libraries in newest oldest; do
        step "Node.js: tests, with the $libraries libraries"
        wait "${tests[$libraries]}" || { cat "$outside/$libraries.log"; exit 1; }
        tail -n 8 "$outside/$libraries.log"
    done
}

case ${1:-} in
build) prepare_node ;;
check) prepare_node; check ;;
package) prepare_node; pack "${2:?Name the folder for the tarball.}" ;;
*) echo "Usage: $0 build | check | package FOLDER" >&2; exit 2 ;;
esac
