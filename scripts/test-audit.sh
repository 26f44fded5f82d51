#!/usr/bin/env bash
# Tests expset-audit against real servers. TEST filters by name.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/deps.sh compiler server faketime openssl
cargo test --locked -p expset-audit -- ${TEST:+"$TEST"}
