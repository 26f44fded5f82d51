# shellcheck shell=bash
# What the scripts that start servers share.

REDIS_SERVER=$(command -v "${REDIS_SERVER:-redis-server}")
EXPSET_MODULE=${EXPSET_MODULE:-$PWD/target/release/libexpset.so}
# The client that came with the server: redis-cli or valkey-cli.
export REDIS_CLI=${REDIS_SERVER%-server}-cli

port_is_taken() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

first_free_port_from() {
    local port=$1
    while port_is_taken "$port"; do port=$((port + 1)); done
    echo "$port"
}

# Usage: launch_server FOLDER PORT [OPTION...]
# Runs a server that keeps nothing, on loopback, in the background. Its process id is in $!.
launch_server() {
    local folder=$1 port=$2
    shift 2
    "$REDIS_SERVER" --bind 127.0.0.1 --port "$port" --dir "$folder" --save '' "$@" \
        --unixsocket "$folder/socket" --loadmodule "$EXPSET_MODULE" >"$folder/log" 2>&1 &
}

# Launches a server, waits for it, and stops it and any other job when this script exits.
start_server() {
    local port=$1
    folder=$(mktemp -d)
    launch_server "$folder" "$port"
    server_pid=$!
    trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$folder"' EXIT
    # The socket file is ours alone, so an answer there cannot be another server's.
    for _ in $(seq 200); do
        [[ $("$REDIS_CLI" -s "$folder/socket" ping 2>/dev/null) == PONG ]] && return
        kill -0 "$server_pid" 2>/dev/null || break
        sleep 0.05
    done
    echo "The server did not start:" >&2
    cat "$folder/log" >&2
    exit 1
}
