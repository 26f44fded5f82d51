#!/usr/bin/env bash
# Audits a server with a million sorted sets (KEYS=), and prints the time and the audit's peak memory.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/deps.sh server python
# shellcheck source=scripts/servers/common.sh
source scripts/servers/common.sh

keys=${KEYS:-1000000}
port=$(first_free_port_from $((30000 + RANDOM % 2000)))
start_server "$port"

# Of every ten keys, four hold deadlines, three sightings, two points, and one is an expiring set.
"$REDIS_CLI" -e -p "$port" EVAL '
    local now = tonumber(redis.call("TIME")[1])
    local function fill(key, score)
        local arguments = {}
        for member = 1, 10 do
            arguments[2 * member - 1], arguments[2 * member] = score(), "member" .. member
        end
        redis.call("ZADD", key, unpack(arguments))
    end
    local function deadline() return now + math.random(-40 * 86400, 10 * 86400) end
    local function sighting() return (now - math.random(0, 3 * 86400)) * 1000 end
    local function points() return math.random(1, 100000) end
    for n = 1, tonumber(ARGV[1]) do
        local name = redis.sha1hex(n):sub(1, 10):gsub("%d", function(d) return string.char(103 + d) end)
        if n % 10 < 4 then fill("tokens:" .. n, deadline)
        elseif n % 10 < 7 then fill("user:" .. name .. ":seen", sighting)
        elseif n % 10 < 9 then fill("game:" .. n .. ":best", points)
        else redis.call("EXPSET.MADD", "room:" .. n, "alice", 3600, "bob", 3600) end
    end' 0 "$keys" >/dev/null

python3 - "${EXPSET_AUDIT:-target/release/expset-audit}" "redis://127.0.0.1:$port" "$keys" <<'END'
import json, resource, subprocess, sys, time
audit, url, keys = sys.argv[1:]
started = time.monotonic()
report = json.loads(subprocess.check_output([audit, url, "--json"]))
seconds = time.monotonic() - started
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
for pattern in report["patterns"]:
    print(f"{pattern['pattern']:<14} {pattern['keys']:>9,} keys  {pattern['verdict']}")
if report["sorted_sets"] != int(keys):
    sys.exit(f"the audit found {report['sorted_sets']} of {keys} sets")
print(f"{int(keys):,} keys in {seconds:.1f} s, with {usage.ru_utime + usage.ru_stime:.1f} s of CPU "
      f"and at most {usage.ru_maxrss / 1024:.0f} MiB in the audit")
END
