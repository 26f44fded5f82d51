#!/usr/bin/env bash
# Usage: with-server.sh COMMAND...
# Runs COMMAND against a server of its own, which it finds by REDIS_PORT or REDIS_URL.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

REDIS_PORT=$(first_free_port_from $((20000 + RANDOM % 10000)))
export REDIS_PORT REDIS_URL=redis://127.0.0.1:$REDIS_PORT
start_server "$REDIS_PORT"
"$@"
