#!/usr/bin/env bash
# Usage: presence.sh [test]
# Runs the presence app until Ctrl-C, or its browser test, on a server of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/clients/tools.sh
source scripts/clients/tools.sh

# shellcheck source=scripts/servers/common.sh
source scripts/servers/common.sh

prepare_node
export PORT=${PORT:-$(first_free_port_from 8080)}
command=(node examples/presence/gateway.js)
if [[ ${1:-} == test ]]; then
    CHROMIUM=$(command -v "${CHROMIUM:-chromium}")
    export CHROMIUM
    command=(node --test --test-reporter spec --test-timeout 600000 examples/presence/presence.test.js)
fi
exec scripts/servers/with-server.sh "${command[@]}"
