#!/usr/bin/env bash
# A presence example. Run it through with-server.sh.
set -euo pipefail

say() { printf '\n# %s\n' "$*"; }
run() {
    local word shown=()
    for word; do [[ $word == *" "* ]] && shown+=("\"$word\"") || shown+=("$word"); done
    echo "> ${shown[*]}"
    "$REDIS_CLI" -p "$REDIS_PORT" --no-raw "$@"
}

say "Leavers go to a stream. Alice and Bob join, each for 2 seconds."
run CONFIG SET expset.rules "online STREAM left"
run EXPSET.ADD online alice 2
run EXPSET.ADD online bob 2
say "Alice sends a heartbeat. The 0 says that she was already there."
run EXPSET.ADD online alice 4
run EXPSET.MEMBERS online WITHPTTL
say "Bob does not. Wait for the server to say so."
run XREAD BLOCK 10000 STREAMS left 0
run EXPSET.MEMBERS online
say "When Alice goes too, so does the key."
run XREAD BLOCK 10000 STREAMS left '$'
run EXISTS online
