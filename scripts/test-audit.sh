#!/usr/bin/env bash
# Tests expset-audit against real servers. TEST filters by name.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/deps.sh compiler server faketime openssl
# These tests are too short to repay optimising.
cargo test --locked --config profile.dev.opt-level=0 -p expset-audit -- ${TEST:+"$TEST"}
