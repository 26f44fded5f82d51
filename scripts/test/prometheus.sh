#!/usr/bin/env bash
# Tests the alert rules with promtool, and the exporter's script on a real server and exporter.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/deps.sh server python prometheus
# shellcheck source=scripts/servers/common.sh
source scripts/servers/common.sh

fail() { echo "test-prometheus: $*" >&2; exit 1; }
redis() { "$REDIS_CLI" -e -s "$folder/socket" "$@"; }

# Usage: eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null; do
        ((SECONDS < deadline)) || fail "timed out on: $*"$'\n'"$(scrape; cat "$folder"/*log)"
        sleep 0.1
    done
}

# Prints what the script gave, as INFO would: field:value
scrape() {
    python3 - "$exporter_port" <<'END'
import http.client, re, sys
exporter = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30)
exporter.request("GET", "/metrics")
page = exporter.getresponse().read().decode()
for field, value in re.findall(r'^redis_script_values\{.*key="(\w+)".*\} (\S+)', page, re.M):
    print(f"{field}:{int(float(value))}")
END
}
exports() { scrape | grep -x "$1"; }
exports_all_of_info() {
    diff <({ redis INFO expset | tr -d '\r' | grep ^expset_; echo expset_loaded:1; } | sort) <(scrape | sort)
}

promtool check rules prometheus/alerts.yml
promtool test rules prometheus/alerts.test.yml

# shellcheck disable=SC2016 # The backticks are the manual's.
to_alert_on=$(sed -n 's/^| `\(expset_[a-z_]*\)` |.*| [^|]\{1,\} |$/\1/p' docs/operations.md)
[[ -n $to_alert_on ]] || fail "docs/operations.md has no 'Alert when' column"
for field in $to_alert_on; do
    grep -q "key=\"$field\"" prometheus/alerts.yml || fail "no alert rule for $field"
done

folder=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$folder"' EXIT
# Port 0 leaves only the socket file.
launch_server "$folder" 0
eventually test -S "$folder/socket"
exporter_port=$(first_free_port_from $((32000 + RANDOM % 700)))
prometheus-redis-exporter -redis.addr "unix://$folder/socket" -script prometheus/expset.lua \
    -web.listen-address "127.0.0.1:$exporter_port" >"$folder/exporter.log" 2>&1 &
eventually port_is_taken "$exporter_port"

redis CONFIG SET expset.rules "room:* PUBLISH" >/dev/null
redis EXPSET.MADD room:1 alice 0.01 bob 0.01 carol 600 >/dev/null
eventually exports expset_expired_members:2
redis ZPOPMIN room:1 >/dev/null
eventually exports expset_headers_lost:1
eventually exports_all_of_info
exported=$(scrape)
for field in $(grep -o 'expset_[a-z_]*' prometheus/alerts.yml) expset_waiting; do
    [[ $exported == *"$field:"* ]] || fail "$field is not exported"
done

# The figures matter most when the server refuses writes.
redis CONFIG SET maxmemory 1 min-replicas-to-write 1 >/dev/null
eventually exports_all_of_info

# The exporter finds a server without the module at the same socket.
redis SHUTDOWN NOSAVE
eventually test ! -S "$folder/socket"
"$REDIS_SERVER" --port 0 --unixsocket "$folder/socket" --dir "$folder" --save "" >"$folder/plain.log" &
eventually exports expset_loaded:0
echo "The exporter gives all $(wc -l <<<"$exported") fields."
