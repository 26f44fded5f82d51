#!/usr/bin/env bash
# Usage: with-server.sh COMMAND...
# Runs COMMAND against a server of its own, which it finds by REDIS_PORT or REDIS_URL.
set -euo pipefail
# shellcheck source=scripts/servers/common.sh
source "$(dirname "$0")/common.sh"

# Above the ports that the tests take, and below those that the kernel gives clients.
REDIS_PORT=$(first_free_port_from $((30000 + RANDOM % 2000)))
export REDIS_PORT REDIS_URL=redis://127.0.0.1:$REDIS_PORT
start_server "$REDIS_PORT"
# As a job, it is stopped with the server if this script is. A job would ignore Ctrl-C and its input.
(trap - INT && exec "$@") <&0 &
wait $!
