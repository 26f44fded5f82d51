#!/usr/bin/env bash
# Runs a server with the module until Ctrl-C.
set -euo pipefail
# shellcheck source=scripts/servers/common.sh
source "$(dirname "$0")/common.sh"

port=${PORT:-$(first_free_port_from 6390)}
if port_is_taken "$port"; then
    echo "Port $port is in use. Choose another: make run PORT=..." >&2
    exit 1
fi
start_server "$port"
trap 'exit 0' INT TERM

cli=$REDIS_CLI
[[ $(command -v "${cli##*/}") != "$cli" ]] || cli=${cli##*/}
cat <<END

expset is running on 127.0.0.1:$port, and saves nothing. In another terminal, try:

    $cli -p $port EXPSET.ADD s foo 10
    $cli -p $port EXPSET.ADD s bar 20
    $cli -p $port EXPSET.MEMBERS s WITHPTTL
    $cli -p $port EXPSET.CARD s

The server's log is $folder/log. Ctrl-C stops it.
END
wait "$server_pid"
